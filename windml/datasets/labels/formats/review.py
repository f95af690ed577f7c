"""The decisions that a reviewer saved from an inspection's report."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import TypedDict

import numpy as np
import pandas as pd

from windml.datasets.labels.annotations import Annotation, ImageLabels, collect_problems, read_text
from windml.datasets.labels.boxes import BoxReader
from windml.datasets.labels.findings import digest
from windml.errors import InputError, MissingDataError

ROLES = {"accepted": "damage", "rejected": "rejected", "undecided": "ignore"}


class Decision(TypedDict):
    """A finding, with the label that the reviewer left it with, and a key of `ROLES`."""

    label: str
    box: list[int]
    decision: str


class ReviewedPhoto(TypedDict):
    """A photo's entry in the file."""

    name: str
    absolute_path: str
    relative_path: str  # From the report.
    sha256: str
    turbine: str | None
    verdict: str  # "complete" if it has no damage without a box, "missed" if it has, or "".
    findings: list[Decision]


def read_review(file: Path, problems: list[str]) -> pd.DataFrame:
    """Return ``path``, ``label``, ``box``, ``role`` and ``group`` for the photos that were judged.

    Training takes all that has no box for undamaged. So a photo counts only if somebody decided
    on one of its findings or called it complete, and not if they saw damage that was missed.
    """
    try:
        document = json.loads(read_text(file))
        judged = [photo for photo in document["photos"] if _is_judged(photo)]
        flight = _Flight(file, str(document.get("report_folder", "")))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} is damaged ({error!r}). Save it from the report again.") from None
    if not judged:
        raise InputError(f"{file} has no decisions to learn from. Accept or reject some findings.")
    rows: list[tuple[object, ...]] = []
    for photo in judged:
        with collect_problems(file, problems):
            rows += list(_rows(file, flight.find(photo), photo, problems))
    return pd.DataFrame(rows, columns=["path", "label", "box", "role", "group"])


def _is_judged(photo: ReviewedPhoto) -> bool:
    decided = any(finding["decision"] != "undecided" for finding in photo["findings"])
    return photo["verdict"] == "complete" or (decided and photo["verdict"] != "missed")


def _rows(
    file: Path, path: Path, photo: ReviewedPhoto, problems: list[str]
) -> Iterator[tuple[object, ...]]:
    findings, reader = photo["findings"], BoxReader([], problems)
    drawn = [Annotation(each["label"], np.array(each["box"], float)) for each in findings]
    reader.add(path, ImageLabels(file, path, drawn))
    if not findings:
        yield str(path), None, None, "clear", photo["turbine"]
    if path in reader.boxes:
        for (label, box, _), finding in zip(reader.boxes[path], findings, strict=True):
            yield str(path), label, box, ROLES[finding["decision"]], photo["turbine"]


class _Flight:
    """Finds a review's photos. Cameras reuse their names, so the content has to match."""

    def __init__(self, file: Path, report_folder: str) -> None:
        self._file = file
        self._report_folders = file.resolve().parent, Path(report_folder)

    def find(self, photo: ReviewedPhoto) -> Path:
        name = PureWindowsPath(photo["name"]).name
        for place in self._places(photo, name):
            if os.path.isfile(place) and digest(place) == photo["sha256"]:
                return place.resolve()
        raise MissingDataError(
            f"{self._file} is about {photo['name']}, which has been moved or changed. Work in "
            "a folder that holds the flight, or put the file beside its report."
        )

    def _places(self, photo: ReviewedPhoto, name: str) -> Iterator[Path]:
        if relative := photo.get("relative_path"):
            yield from (folder / relative for folder in self._report_folders)
        yield Path(photo["absolute_path"])
        yield from self._nearby[name]

    @cached_property
    def _nearby(self) -> dict[str, list[Path]]:
        by_name = defaultdict(list)
        for top in (self._report_folders[0], Path.cwd()):
            for folder, below, names in os.walk(top):
                below[:] = [name for name in below if not name.startswith(".")]
                for name in names:
                    by_name[name].append(Path(folder, name))
        return by_name
