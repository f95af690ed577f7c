"""The result of an inspection, and how it is gathered photo by photo."""

import heapq
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from windml.damage.findings import UNFAMILIAR
from windml.damage.inspection import pictures as drawing
from windml.damage.inspection.examiners import CLEAR, HAS_FINDINGS, NOT_EXAMINED, Examination
from windml.damage.inspection.pictures import Picture
from windml.damage.inspection.search import TileClassifier, TileFinding
from windml.damage.inspection.severity import Rating, rating_of

ABOUT = ["turbine", "blade", "time", "latitude", "longitude", "altitude"]
FINDING = ["photo", "label", "probability", "box", *ABOUT]
PHOTO = ["photo", "status", "note", "findings", "unfamiliar", "blade_found"]
PHOTO += ["width", "height", "tiles", "examined", *ABOUT]
MAX_HEAT_MAPS = 200


@dataclass
class Inspection:
    """The result of `inspect_flight`.

    Attributes
    ----------
    findings : pandas.DataFrame
        Worst first: ``photo``, ``label``, ``probability``, the ``box`` (left, top, right, bottom)
        in the upright photo, ``turbine``, ``blade``, the EXIF ``time``, ``latitude``,
        ``longitude`` and ``altitude``, the ``number`` in the report, ``severity``, and
        ``width_px`` and ``height_px``; given a scale, ``width_mm`` and ``height_mm`` too.
    photos : pandas.DataFrame
        Every photo, with its ``status``: ``"has findings"``, ``"clear"`` or ``"not examined"``.
        ``note`` says what hindered the search, and ``blade_found`` is false if the photo was
        searched whole for want of a blade. Then its size, the share ``examined``, and its number
        of ``findings``, of ``unfamiliar`` ones, and of a classifier's ``tiles``.
    classes : list
        The kinds of damage that were looked for.
    problems : list of str
        Why a file could not be read.
    crops, overviews, heat_maps : dict
        Pictures for the report. Overviews go by row of ``photos``, the others of ``findings``.
    limits : list of str
        What was not looked for.
    ratings : dict
        The severity of each class.
    method : str
        The model and its threshold, in words.

    Examples
    --------
    >>> Inspection(pd.DataFrame(), pd.DataFrame(), ["crack"]).problems
    []
    """

    findings: pd.DataFrame
    photos: pd.DataFrame
    classes: list[Hashable]
    problems: list[str] = field(default_factory=list)
    crops: dict[int, Picture] = field(default_factory=dict, repr=False)
    overviews: dict[int, Picture] = field(default_factory=dict, repr=False)
    heat_maps: dict[int, Picture] = field(default_factory=dict, repr=False)
    limits: list[str] = field(default_factory=list)
    ratings: dict[str, Rating] = field(default_factory=dict, repr=False)
    method: str = ""

    def summary(self) -> dict[str, int]:
        """Count the findings, and the photos of each status."""
        status = self.photos["status"]
        return {
            "photos": len(status),
            "has_findings": int((status == HAS_FINDINGS).sum()),
            "clear": int((status == CLEAR).sum()),
            "not_examined": int((status == NOT_EXAMINED).sum()),
            "no_blade_found": int(self.photos["blade_found"].eq(False).sum()),
            "findings": len(self.findings),
            "unfamiliar": int((self.findings["label"] == UNFAMILIAR).sum()),
        }

    def labels(self) -> pd.DataFrame:
        """Return each photo's labels and status, and each class's highest reported probability."""
        by_photo = self.findings.groupby("photo")["label"]
        found = {photo: tuple(sorted(set(labels), key=str)) for photo, labels in by_photo}
        photos = self.photos["photo"]
        found |= dict.fromkeys(photos[self.photos["status"] == NOT_EXAMINED], (NOT_EXAMINED,))
        table = pd.DataFrame({"sample": photos, "predicted": [found.get(p, ()) for p in photos]})
        table["status"] = self.photos["status"]
        for label in [*self.classes, UNFAMILIAR]:
            best = (
                self.findings[self.findings["label"] == label].groupby("photo")["probability"].max()
            )
            table[f"p_{label}"] = photos.map(best).astype(float)
        return table


def by_asset(photos: pd.DataFrame) -> list[int]:
    """Return the rows by turbine and blade, with WTG9 before WTG10 and the unknown ones last."""

    def natural(name: object) -> tuple[bool, str, str]:
        padded = re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name).casefold())
        return (False, padded, name) if isinstance(name, str) else (True, "", "")

    keys = [tuple(map(natural, names)) for names in photos[["turbine", "blade"]].to_numpy()]
    return sorted(range(len(keys)), key=keys.__getitem__)


class _Tile(NamedTuple):
    rank: float
    position: int  # Among the findings, as they were gathered.
    image: Image.Image
    finding: TileFinding


class Gatherer:
    """Keeps what a result needs of each photo, so that no photo has to be kept."""

    def __init__(self, ratings: dict[str, Rating], pictures: bool) -> None:
        self._ratings, self._pictures = ratings, pictures
        self._photos: list[dict[str, object]] = []
        self._findings: list[dict[str, object]] = []
        self._crops: list[Picture] = []
        self._overviews: dict[int, Picture] = {}
        self._worst_tiles: list[_Tile] = []

    def add(
        self, about: Mapping[str, object], photo: Image.Image | None, seen: Examination
    ) -> None:
        """Take a photo, which is None if it could not be read."""
        row, first, ranks = len(self._photos), len(self._findings), []
        for finding in seen.findings:
            rating = rating_of(finding["label"], self._ratings)
            ranks.append(finding["probability"] * rating.weight)
            rated = {"severity": rating.severity, "rank": ranks[-1], "row": row}
            self._findings.append({**about, **finding, **rated})
        self._photos.append(
            {
                **about,
                "status": seen.status,
                "note": " ".join(seen.doubts),
                "findings": len(seen.findings),
                "unfamiliar": sum(each["label"] == UNFAMILIAR for each in seen.findings),
                "blade_found": seen.blade_found,
                "width": photo and photo.width,
                "height": photo and photo.height,
                "tiles": seen.tiles,
                "examined": seen.searched.mean(),
            }
        )
        if photo and self._pictures:
            self._overviews[row] = drawing.overview(photo, seen.searched, bool(seen.findings))
            self._crops += [drawing.crop(photo, each["box"]) for each in seen.findings]
            tiles = self._worst_tiles + [
                _Tile(ranks[number], first + number, photo.crop(each["tile"]), each)
                for number, each in enumerate(seen.tiled)
            ]
            self._worst_tiles = heapq.nlargest(MAX_HEAT_MAPS, tiles, key=lambda tile: tile.rank)

    def finish(
        self, classes: list[Hashable], mm_per_pixel: float | None, classifier: TileClassifier | None
    ) -> Inspection:
        """Return the findings worst first, with numbers that go by turbine and blade."""
        types = {"width": "Int64", "height": "Int64", "blade_found": "boolean"}
        photos = pd.DataFrame(self._photos, columns=PHOTO).astype(types)
        table = pd.DataFrame(self._findings, columns=[*FINDING, "severity", "rank", "row"])
        table = table.sort_values("rank", ascending=False, kind="stable")
        place = np.argsort(by_asset(photos))[table["row"].to_numpy(int)]
        sides = np.array(table["box"].tolist(), int).reshape(-1, 4)
        width, height = (sides[:, 2:] - sides[:, :2]).T
        findings = table[FINDING].assign(
            number=np.argsort(np.argsort(place, kind="stable")) + 1,
            severity=table["severity"],
            width_px=width,
            height_px=height,
        )
        if mm_per_pixel:
            findings = findings.assign(
                width_mm=width * mm_per_pixel, height_mm=height * mm_per_pixel
            )
        result = Inspection(findings.reset_index(drop=True), photos, classes, ratings=self._ratings)
        row_of = np.argsort(table.index).tolist()
        result.crops = {row_of[position]: crop for position, crop in enumerate(self._crops)}
        result.overviews = self._overviews
        if classifier is not None:
            for _, position, image, finding in self._worst_tiles:
                heat = drawing.heat_map(classifier, image, finding["tile"], finding["resembles"])
                result.heat_maps[row_of[position]] = heat
        return result
