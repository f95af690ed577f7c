"""The folder of a labelled set: its images, its label files and its split."""

import os
from pathlib import Path

from windml.datasets.images.decode import IMAGE_SUFFIXES, warn_of_unread, without_masks
from windml.datasets.labels import class_folders, stated_splits
from windml.datasets.labels.annotations import ImageLabels
from windml.datasets.labels.boxes import BoxReader
from windml.datasets.labels.findings import PhotoLocator, is_findings
from windml.datasets.labels.formats.label_files import (
    FORMAT_NAMES,
    LABEL_SUFFIXES,
    read_label_files,
)
from windml.datasets.labels.formats.yolo import YAML_SUFFIXES, ClassLists
from windml.errors import InputError, counted, warn
from windml.files import list_files

ROBOFLOW_TABLES = ("_annotations.csv", "_classes.csv")


class SetFolder:
    """What lies in a folder, or in the one that a label file or a YAML file describes."""

    def __init__(self, path: Path) -> None:
        self.yaml = path if path.is_file() and path.suffix.lower() in YAML_SUFFIXES else None
        self.label_file = path if path.is_file() and not self.yaml else None
        sources = stated_splits.sources_in_yaml(path) if self.yaml else []
        self.root = _root(path, [source for _, source in sources])
        listed = list_files(self.root)
        # An inspection's findings are a model's guesses, and count only if they are named.
        self.findings = [file for file in listed if is_findings(file)]
        self.files = [file for file in listed if file not in self.findings]
        self.images = without_masks([f for f in self.files if f.suffix.lower() in IMAGE_SUFFIXES])
        warn_of_unread(self.files)
        if not self.yaml:
            yamls = [f for f in self.files if f.parent == self.root and f.suffix in YAML_SUFFIXES]
            sources = stated_splits.sources_in_yaml(yamls[0]) if len(yamls) == 1 else []
        self._sides = stated_splits.sides_from(sources, self.images)
        self.left_out = self._not_in_yaml() if self.yaml and self._sides else set()
        lists = stated_splits.sources_in_lists(self.files)
        self._sides = stated_splits.sides_from(lists, self.images) | self._sides

    def side(self, image: Path) -> str | None:
        """Return the side of the set's split that an image is on."""
        if image in self._sides or not image.is_relative_to(self.root):
            return self._sides.get(image)
        return stated_splits.side_of(image.relative_to(self.root))

    def read_drawn(self, problems: list[str], encoding: str | None = None) -> BoxReader:
        """Read the label files, in the first format that holds any label."""
        files = [self.label_file] if self.label_file else self.files
        stems = {image.stem.casefold() for image in self.images}
        lists = ClassLists(self.root, self.files, self.yaml, encoding)
        formats = read_label_files(files, stems, lists)
        if self.label_file and not formats:
            raise InputError(f"{self.label_file} is in none of the formats {FORMAT_NAMES}.")
        folders = {image.parent.name.lower().removesuffix("s") for image in self.images}
        if folders >= {"background", "blade"} and not self.label_file:
            formats.pop("LabelMe", None)  # These are classes of frames, beside their masks.
        filled = (found for found in formats.values() if any(map(_says_something, found)))
        labelled = next(filled, None) or next(iter(formats.values()), [])
        reader = BoxReader(self.images, problems)
        if not (self.label_file and is_findings(self.label_file)):
            reader.match(labelled, self.left_out)
            reader.drop_unlocated()
            return reader
        locator = PhotoLocator(self.label_file)
        # A photo in which a model found nothing is unknown, and no example of background.
        for labels in filter(_says_something, labelled):
            if labels.image and (photo := locator.find(str(labels.image))):
                reader.add(photo, labels)
            else:
                reader.match([labels])
        if not (reader.boxes or problems):
            raise InputError(f"{self.label_file} has no findings, and so no labels.")
        return reader

    def exported_tables(self) -> list[Path]:
        """Return the tables that Roboflow puts beside the images of each side."""
        return [file for file in self.files if file.name in ROBOFLOW_TABLES]

    def read_class_folders(self) -> list[ImageLabels]:
        """Return each image's class, from its folder."""
        images = [image for image in self.images if image not in self.left_out]
        return class_folders.parse(self.root, images, [*self.files, *self.findings])

    def _not_in_yaml(self) -> set[Path]:
        """Return the images that the YAML file leaves out. A side that it omits is kept."""
        stated = {None, *self._sides.values()}
        rest = {
            each for each in self.images if each not in self._sides and self.side(each) in stated
        }
        if rest:
            count = counted(len(rest), "image")
            warn(f"Left out {count} that {self.yaml} does not list, like {min(rest)}.")
        return rest


def _says_something(labels: ImageLabels) -> bool:
    return bool(labels.annotations or labels.tags or labels.problems)


def _root(path: Path, sources: list[Path]) -> Path:
    """Return the folder that holds both the images and their labels."""
    if path.is_dir():
        return path
    folder = path.resolve().parent
    if not all(source.resolve().is_relative_to(folder) for source in sources):
        # Labels lie beside the folder of images, or else among the images.
        tops = [
            next((up.parent for up in (source, *source.parents) if up.name == "images"), source)
            for source in (each if each.is_dir() else each.parent for each in sources)
        ]
        return Path(os.path.commonpath([top.absolute() for top in tops]))
    if path.suffix.lower() in LABEL_SUFFIXES and folder.name.lower() in ("annotations", "labels"):
        return folder.parent
    return path.parent
