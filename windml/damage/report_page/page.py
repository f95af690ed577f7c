"""An inspection as one HTML file, by turbine and blade."""

import base64
import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from importlib.resources import files
from itertools import takewhile
from pathlib import Path
from urllib.parse import quote

import jinja2
import numpy as np
import pandas as pd

import windml
from windml.damage.inspection.examiners import CLEAR, HAS_FINDINGS, NOT_EXAMINED
from windml.damage.inspection.results import Inspection, by_asset
from windml.damage.inspection.severity import Rating, rating_of
from windml.datasets.labels.findings import REVIEW, digest, whereabouts
from windml.errors import InputError, counted
from windml.files import PathLike, atomic_path
from windml.reporting.page import data_uri

Record = Mapping[str, object]
NEAR = 0.04  # The share of an overview's width that a box's number covers.


@dataclass
class _Blade:
    """A section of the report."""

    turbine: str | None
    blade: str | None
    photos: dict[str, list[Record]] = field(default_factory=lambda: defaultdict(list))  # By status.
    labels: Counter[Hashable] = field(default_factory=Counter)
    worst: Rating | None = None
    unrated: int = 0

    @property
    def title(self) -> str:
        if not (self.turbine or self.blade):
            return "Turbine and blade not known"
        return f"Turbine {self.turbine or 'not known'}, blade {self.blade or 'not known'}"

    def count(self, label: Hashable, rating: Rating) -> None:
        self.labels[label] += 1
        self.unrated += not rating.severity
        if rating.severity and (self.worst is None or rating.weight > self.worst.weight):
            self.worst = rating


def write_report(inspection: Inspection, path: PathLike) -> None:
    """Write one HTML file with every photo and finding, which needs no other and no network.

    In a browser, each finding can be accepted, rejected or relabelled, and the decisions saved
    as a file that `DamageDetector.fit` learns from.

    Examples
    --------
    >>> from windml import damage
    >>> images, labels = damage.simulate_surfaces(12, size=32)
    >>> model = damage.DamageClassifier("lacb_ecbam", image_size=32).set_params(epochs=1)
    >>> write_report(damage.inspect_flight(model.fit(images, labels), images[:2]), "report.html")
    """
    if not isinstance(inspection, Inspection):
        raise InputError("A report needs the result of inspect_flight, which keeps the pictures.")
    findings = defaultdict(list)
    for row, finding in (
        _with_none(inspection.findings.sort_values("number")).to_dict("index").items()
    ):
        pictures = {"crop": inspection.crops.get(row), "heat": inspection.heat_maps.get(row)}
        rating = rating_of(finding["label"], inspection.ratings)
        findings[finding["photo"]].append({**finding, **pictures, "rating": rating})
    photos = _with_none(inspection.photos).to_dict("records")
    names = _short_names(inspection.photos["photo"].tolist())
    blades: dict[tuple[str | None, str | None], _Blade] = {}
    entries: list[Record] = []
    for row in by_asset(inspection.photos):
        photo, own = photos[row], findings[photos[row]["photo"]]
        entry = _identity(photo["photo"], path) if photo["width"] else {}
        asset = photo["turbine"], photo["blade"]
        blade = blades.setdefault(asset, _Blade(*asset))
        shown = {
            "id": len(entries),
            "name": names[row],
            "link": quote(entry.get("relative_path", ""), errors="replace"),
            "overview": inspection.overviews.get(row),
            "found": _with_crowding(own, photo["width"]),
        }
        blade.photos[photo["status"]].append({**photo, **shown})
        for each in own:
            blade.count(each["label"], each["rating"])
        marks = [{"number": e["number"], "label": str(e["label"]), "box": e["box"]} for e in own]
        entries.append({**entry, "name": names[row], "turbine": asset[0], "findings": marks})
    _render(inspection, list(blades.values()), entries, path)


def _render(
    inspection: Inspection, blades: list[_Blade], entries: list[Record], path: PathLike
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "uri": lambda each: data_uri(each.jpeg, "jpeg")}
    script = (files(__package__) / "review.js").read_text(encoding="utf-8")
    # The same findings in the same photos are the same review, wherever the report lies.
    content = [(entry.get("sha256"), entry["findings"]) for entry in entries]
    review = {
        "description": REVIEW,
        "id": hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16],
        "photos": entries,
        "ratings": [[key, rating._asdict()] for key, rating in inspection.ratings.items()],
    }
    times = pd.to_datetime(inspection.photos["time"], errors="coerce").dropna()
    page = environment.get_template("page.html").render(
        inspection=inspection,
        summary=inspection.summary(),
        blades=blades,
        days=sorted({f"{time:%Y-%m-%d}" for time in times}),
        review=review,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        today=date.today(),
        version=windml.__version__,
        HAS_FINDINGS=HAS_FINDINGS,
        CLEAR=CLEAR,
        NOT_EXAMINED=NOT_EXAMINED,
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _with_crowding(findings: Sequence[Record], width: int) -> list[Record]:
    """Count the earlier boxes that start at about the same place, whose numbers would be hidden."""
    corners = np.array([each["box"] for each in findings]).reshape(-1, 4)[:, :2]
    return [
        {**each, "crowding": int((np.abs(corners[:n] - corners[n]) < NEAR * width).all(1).sum())}
        for n, each in enumerate(findings)
    ]


def _with_none(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).where(table.notna(), None)


def _short_names(photos: list[str | int]) -> list[str]:
    """Name the photos from the folder that they share, which keeps the sender's folders out."""
    paths = {photo: Path(photo).absolute() for photo in photos if isinstance(photo, str)}
    levels = zip(*(path.parent.parts for path in paths.values()), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return [
        "/".join(paths[photo].parts[depth:]) if isinstance(photo, str) else f"Photo {photo}"
        for photo in photos
    ]


def _identity(photo: str | int, report: PathLike) -> dict[str, str]:
    """Return what training needs to find a photo again, if it is a file."""
    if not (isinstance(photo, str) and Path(photo).expanduser().is_file()):
        return {}
    relative = whereabouts(photo, report).get("relative_path", Path(photo).name)
    return {"relative_path": relative, "sha256": digest(photo)}
