"""From parsed labels to checked boxes, in the pixels of the images that they belong to."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from windml.arrays import Floats
from windml.datasets.images.decode import Box, image_size
from windml.datasets.labels.annotations import (
    HOLE,
    ImageLabels,
    collect_problems,
    turn_needed,
    uploaded_stem,
    usual_spellings,
)
from windml.datasets.labels.shapes import box_around
from windml.datasets.labels.stated_splits import side_named, side_of
from windml.errors import InputError, counted, warn

MAX_OVERHANG = 0.05  # Share of the image by which a box may stick out, and is then trimmed.


class LabelledBox(NamedTuple):
    """A box with its label. A crowd's gives no patch."""

    label: str
    box: Box
    crowd: bool


Boxes = dict[Path, list[LabelledBox]]


def tidied(boxes: Boxes) -> Boxes:
    """Give each label its usual spelling, and keep a repeated box once."""
    spelling = usual_spellings(each.label for found in boxes.values() for each in found)
    return {
        image: list(dict.fromkeys(each._replace(label=spelling[each.label]) for each in found))
        for image, found in boxes.items()
    }


class BoxReader:
    """Matches labels with images, and collects every problem that it meets."""

    def __init__(self, images: Sequence[Path], problems: list[str]) -> None:
        self.boxes: Boxes = {}
        self.tags: dict[Path, list[str]] = {}
        self.splits: dict[Path, str] = {}  # As the label files state them.
        self.problems = problems
        self.faulty: set[Path] = set()  # Images with a label that cannot be used.
        self._by_stem = defaultdict(list)
        for image in images:
            self._by_stem[image.stem.casefold()].append(image)
        for stem, named in list(self._by_stem.items()):
            self._by_stem.setdefault(uploaded_stem(stem), named)

    def match(self, labelled: Iterable[ImageLabels], left_out: Collection[Path] = ()) -> None:
        """Find the image that each entry names, and take its boxes."""
        for labels in labelled:
            if not labels.image:
                self.problems += labels.problems
                continue
            with collect_problems(labels.file, self.problems):
                if (image := self._find_image(labels)) not in left_out:
                    self.add(image, labels)

    def add(self, image: Path, labels: ImageLabels) -> None:
        """Take an image's boxes, or leave the image out if one of them cannot be used."""
        boxes, problems = [], list(labels.problems)
        with collect_problems(labels.file, problems):
            for annotation in (each for each in labels.annotations if each.label != HOLE):
                box = _in_pixels(annotation.bounds(), labels, image)
                boxes.append(LabelledBox(annotation.label.strip(), box, annotation.crowd))
        if problems:
            # With a box missing, a photo's damage would be cut out as background.
            self.problems += [problem for problem in problems if problem not in self.problems]
            self.faulty.add(image)
            self.boxes.pop(image, None)
        elif image not in self.faulty:
            self.boxes.setdefault(image, []).extend(boxes)
            if labels.tags:
                self.tags[image] = labels.tags
            if side := side_named(labels.split or labels.file.stem):
                self.splits[image] = side

    def drop_unlocated(self) -> None:
        """Leave out photos that are tagged with a damage but have no box around it."""
        drawn = {each.label.casefold() for found in self.boxes.values() for each in found}
        unlocated = [
            image
            for image, tags in self.tags.items()
            if self.boxes.get(image) == [] and drawn.intersection(map(str.casefold, tags))
        ]
        for image in unlocated:
            del self.boxes[image]
            self.faulty.add(image)
        if unlocated:
            count = counted(len(unlocated), "image")
            warn(f"Left out {count} with a class's tag but no box, like {unlocated[0]}. Draw it.")

    def _find_image(self, labels: ImageLabels) -> Path:
        """Find the image of a name. Of several, it is the one whose path is most alike."""
        file, wanted = labels.file, PureWindowsPath(labels.image)
        options = next(filter(None, map(self._by_stem.get, labels.stems())), None)
        if not options:
            raise InputError(f"{file} labels {wanted.name}, which is not there. Add the image.")
        hints = {*file.parent.parts, *wanted.parts}
        side = side_named(labels.split or file.stem)
        # Most parts in common first, then the same side of a split, then the shortest path.
        likeness = [
            (len(hints & set(each.parts)), bool(side and side == side_of(each)), -len(each.parts))
            for each in options
        ]
        if likeness.count(max(likeness)) > 1:
            raise InputError(f"{file} fits both {options[0]} and {options[1]}. Rename one.")
        return options[likeness.index(max(likeness))]


def _in_pixels(box: Floats, labels: ImageLabels, image: Path) -> Box:
    """Scale and turn a box from the stated size to the image's own, and trim it to the image."""
    file, actual = labels.file, image_size(image)
    if not np.isfinite(box).all():
        raise InputError(f"{file} has a box in {image.name} that lacks a side. Fill in all four.")
    shares = box / np.tile(labels.size or actual, 2)
    if (turn := turn_needed(labels.size, image, f"The label of {image.name} in {file}")) > 1:
        # Each of these orientations swaps x and y, and then mirrors some of them.
        mirrored = np.array([turn in (6, 7), turn in (7, 8)])
        swapped = shares.reshape(2, 2)[:, ::-1]
        shares = box_around(np.where(mirrored, 1 - swapped, swapped))
    inside = shares.clip(0, 1)
    if not (np.abs(shares - inside).max() <= MAX_OVERHANG and (inside[2:] > inside[:2]).all()):
        raise InputError(
            f"{file} has a box that is empty or outside {image.name} ({actual[0]}×{actual[1]} "
            f"pixels): {np.round(box, 3).tolist()}. Correct or remove it."
        )
    left, top = np.floor(inside[:2] * actual + 1e-6).astype(int).tolist()
    right, bottom = np.ceil(inside[2:] * actual - 1e-6).astype(int).tolist()
    return left, top, right, bottom
