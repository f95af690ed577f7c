"""An inspection's own findings, and the way back from them to the flight's photos."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from windml.datasets.file_tables import ImageFinder
from windml.datasets.images.decode import IMAGE_SUFFIXES
from windml.datasets.labels.annotations import read_text
from windml.errors import InputError
from windml.files import PathLike, list_files

TABLE, COCO = "findings.csv", "findings.coco.json"
PHOTOS, REPORT = "photos.csv", "report.html"
DESCRIPTION = "Model-labelled findings from windml"
REVIEW = "Decisions on findings from windml"
UNFAMILIAR = "unfamiliar"  # The label of a finding that is like no class in training.
DAMAGE = "damage"  # The class of damage whose kind is not known.


def is_findings(file: Path) -> bool:
    """Tell whether a file holds a model's findings, by its name or its description."""
    return file.name in (TABLE, COCO) or _is_described(file, DESCRIPTION, REVIEW)


def review_at(path: Path) -> Path | None:
    """Return a file of decisions, or the one that lies in an inspection's folder."""
    if not path.is_dir():
        return path if _is_described(path, REVIEW) else None
    files = sorted(path.iterdir()) if findings_to_read(path) else []
    reviews = [file for file in files if _is_described(file, REVIEW)]
    if len(reviews) > 1:
        raise InputError(f"{reviews[0]} and {reviews[1]} both hold decisions. Name the file.")
    return reviews[0] if reviews else None


def findings_to_read(path: Path) -> Path | None:
    """Return the findings in an inspection's folder, unless anything else there may be labels."""
    findings = next((path / name for name in (TABLE, COCO) if (path / name).is_file()), None)
    if findings is None:
        return None
    for file in list_files(path):
        if file.suffix.lower() in IMAGE_SUFFIXES:
            if file.parent != path:
                return None
        elif not (is_findings(file) or file.name in (PHOTOS, REPORT) or file.suffix == ".pdf"):
            return None
    return findings


def _is_described(file: Path, *descriptions: str) -> bool:
    if file.suffix.lower() != ".json" or not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(200)
    return any(description.encode() in start for description in descriptions)


def digest(photo: PathLike) -> str:
    """Return the SHA-256 by which a review knows a photo again."""
    with Path(photo).expanduser().open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def whereabouts(photo: object, results: PathLike) -> dict[str, str]:
    """Return a photo's path in full, and from the folder of a file of results."""
    if not isinstance(photo, str):
        return {}
    file = Path(photo).expanduser().resolve()
    paths = {"absolute_path": str(file)}
    with suppress(ValueError):  # Windows has no path from one drive to another.
        relative = os.path.relpath(file, Path(results).expanduser().resolve().parent)
        paths["relative_path"] = Path(relative).as_posix()
    return paths


class PhotoLocator:
    """Finds the photos that findings name, from any working folder and after a move."""

    def __init__(self, file: Path) -> None:
        self._folder = folder = file.resolve().parent
        self._below = ImageFinder(
            lambda: [each for each in folder.rglob("*") if each.suffix.lower() in IMAGE_SUFFIXES]
        )
        self._recorded: dict[str, list[str]] = {}
        # The table names photos as they were given, and the COCO file says where those were.
        with suppress(OSError, ValueError, KeyError, TypeError):
            coco = file if file.suffix.lower() == ".json" else folder / COCO
            for image in json.loads(read_text(coco))["images"]:
                keys = [key for key in ("relative_path", "absolute_path") if key in image]
                self._recorded[image["file_name"]] = [image[key] for key in keys]

    def find(self, name: str) -> Path | None:
        """Return the photo, trying the surest places first."""
        places = [self._folder / path for path in self._recorded.get(name, [])]
        parts = Path(PureWindowsPath(name).as_posix()).parts
        if len(parts) == 1 and (below := self._below.find(name)):
            places.append(below)
        # Cameras reuse their names, so a photo's own folder has to match as well.
        for start in range(max(1, len(parts) - 1)):
            places += [up.joinpath(*parts[start:]) for up in (self._folder, *self._folder.parents)]
        found = next((place for place in [*places, Path(name)] if place.is_file()), None)
        return Path(os.path.normpath(found)) if found else self._below.find(name)
