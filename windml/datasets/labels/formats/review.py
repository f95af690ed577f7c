"""The decisions that a reviewer saved from an inspection's report."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TypedDict

import pandas as pd

from windml.datasets.images.decode import image_size
from windml.datasets.labels.annotations import collect_problems, read_text
from windml.datasets.labels.findings import COCO, digest
from windml.errors import InputError, MissingDataError
from windml.files import PathLike

ROLES = {"accepted": "damage", "rejected": "rejected", "undecided": "ignore"}


class Decision(TypedDict):
    """A finding, with the label that the reviewer left it with, and a key of `ROLES`."""

    label: str
    box: list[int]
    decision: str


class ReviewedPhoto(TypedDict):
    """A photo's entry in the file."""

    name: str
    relative_path: str  # From the report.
    sha256: str
    turbine: str | None
    verdict: str  # "complete" if it has no damage without a box, "missed" if it has, or "".
    findings: list[Decision]


def read_review(file: Path, flight: PathLike | None, problems: list[str]) -> pd.DataFrame:
    """Return ``path``, ``label``, ``box``, ``role`` and ``group`` for the photos that were judged.

    Training takes all that has no box for undamaged. So a photo counts only if somebody decided
    on one of its findings or called it complete, and not if they saw damage that was missed.
    """
    try:
        document = json.loads(read_text(file))
        judged = [photo for photo in document["photos"] if _is_judged(photo)]
        finder = _PhotoFinder(file, str(document.get("report_folder", "")), flight)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} is damaged ({error!r}). Save it from the report again.") from None
    if not judged:
        raise InputError(f"{file} has no decisions to learn from. Accept or reject some findings.")
    rows: list[tuple[object, ...]] = []
    for photo in judged:
        with collect_problems(file, problems):
            rows += list(_rows(file, finder.find(photo), photo))
    return pd.DataFrame(rows, columns=["path", "label", "box", "role", "group"])


def _is_judged(photo: ReviewedPhoto) -> bool:
    decided = any(finding["decision"] != "undecided" for finding in photo["findings"])
    return photo["verdict"] == "complete" or (decided and photo["verdict"] != "missed")


def _rows(file: Path, path: Path, photo: ReviewedPhoto) -> Iterator[tuple[object, ...]]:
    width, height = image_size(path)
    if not photo["findings"]:
        yield str(path), None, None, "clear", photo["turbine"]
    for finding in photo["findings"]:
        left, top, right, bottom = map(round, finding["box"])
        box = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
        if not (box[0] < box[2] and box[1] < box[3]):
            raise InputError(
                f"{file} has a box outside {path.name}. Save it from the report again."
            )
        yield str(path), finding["label"], box, ROLES[finding["decision"]], photo["turbine"]


class _PhotoFinder:
    """Finds a review's photos. Cameras reuse their names, so the content has to match."""

    def __init__(self, file: Path, report_folder: str, flight: PathLike | None) -> None:
        self._file = file
        self._tops = [Path(flight).expanduser()] if flight else [Path.cwd(), file.parent]
        self._below: dict[Path, dict[str, list[Path]]] = {}
        self._report_folders = file.resolve().parent, Path(report_folder)

    def find(self, photo: ReviewedPhoto) -> Path:
        name = PureWindowsPath(photo["name"]).name
        for place in self._places(photo, name):
            if os.path.isfile(place) and digest(place) == photo["sha256"]:
                return place.resolve()
        raise MissingDataError(
            f"{self._file} is about {photo['name']}, which has been moved or changed. Name the "
            "folder that holds it with flight= (--flight)."
        )

    def _places(self, photo: ReviewedPhoto, name: str) -> Iterator[Path]:
        yield from (folder / photo["relative_path"] for folder in self._report_folders)
        yield from self._recorded[name]
        for top in self._tops:
            if top not in self._below:
                self._below[top] = _by_name(
                    Path(folder, each) for folder, _, names in os.walk(top) for each in names
                )
            yield from self._below[top][name]

    @cached_property
    def _recorded(self) -> dict[str, list[Path]]:
        """The photos' full paths, which the report leaves out as it goes to customers."""
        paths: list[Path] = []
        for folder in self._report_folders:
            with suppress(OSError, ValueError, KeyError, TypeError):
                images = json.loads(read_text(folder / COCO))["images"]
                paths += [Path(image["absolute_path"]) for image in images]
        return _by_name(paths)


def _by_name(files: Iterable[Path]) -> dict[str, list[Path]]:
    by_name = defaultdict(list)
    for file in files:
        by_name[file.name].append(file)
    return by_name
