"""Class folders: an image's label is the name of a folder that it lies in."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from windml.datasets.images.asset_names import TURBINE
from windml.datasets.labels.annotations import (
    Annotation,
    ImageLabels,
    usual_spellings,
)
from windml.datasets.labels.findings import is_findings
from windml.datasets.labels.formats.label_files import FORMAT_NAMES, format_of
from windml.datasets.labels.stated_splits import side_named
from windml.datasets.tables.sheets import TABLE_SUFFIXES
from windml.errors import InputError, warn

SHAPE_WORDS = re.compile(
    rb'(?i)\b(?:x_?min|bbox|bounding_?box|shape_attributes)\b|"(?:points|coordinates|polygon)"\s*:'
)


def parse(root: Path, images: Sequence[Path], files: Sequence[Path]) -> list[ImageLabels]:
    """Return the label of each image in a class folder. A turbine's folder gives its group."""
    levels, turbines = _folders_above(root, images), {}
    for image, folders in levels.items():
        if len(folders) > 1 and (turbine := next(filter(TURBINE.fullmatch, folders), None)):
            turbines[image] = turbine
            folders.remove(turbine)
    spelling = usual_spellings(folders[0] for folders in levels.values())
    labels = {image: spelling[folders[0]] for image, folders in levels.items()}
    classes = sorted(set(labels.values()))
    nested = {(labels[image], folders[1]) for image, folders in levels.items() if len(folders) > 1}
    if repeated := sorted(name for name, n in Counter(name for _, name in nested).items() if n > 1):
        warn(
            f"{root}: the classes are taken to be {classes[:5]}, and not the folders in them, "
            f"such as {repeated[0]!r}. If that is wrong, give a table of labels."
        )
    drawn = next(filter(_holds_unread_shapes, files), None)
    if len(classes) < 2:
        table = next((file for file in files if file.suffix.lower() in TABLE_SUFFIXES), None)
        found = f"only the class folder {classes[0]!r}" if classes else "no labels"
        remedy = (
            f"If {table} has the labels, give that file." if table else "Add one for each class."
        )
        if drawn and drawn.suffix.lower() != ".csv":
            remedy = f"{drawn} is in another format: export it as COCO."
        raise InputError(
            f"{root} has {len(images):,} images and {found}, where two or more class folders or "
            f"label files ({FORMAT_NAMES}) are needed. {remedy}"
        )
    if drawn:
        warn(
            f"{root}: the folders {classes[:5]} are taken for classes, and the shapes in {drawn} "
            f"are left out. For those, give a table itself, or export to one of {FORMAT_NAMES}."
        )
    return [
        ImageLabels(root, str(image), [Annotation(label)], group=turbines.get(image))
        for image, label in labels.items()
    ]


def _holds_unread_shapes(file: Path) -> bool:
    if file.suffix.lower() not in (".json", ".jsonl", ".xml", ".csv") or is_findings(file):
        return False
    with file.open("rb") as stream:
        start = stream.read(1 << 16)
    return bool(SHAPE_WORDS.search(start)) and not format_of(file, start)


def _folders_above(root: Path, images: Sequence[Path]) -> dict[Path, list[str]]:
    """Return each image's folders that could name its class, from the top down."""
    levels = {}
    for image in images:
        folders = image.relative_to(root).parent.parts
        if named := [name for name in folders if name.lower() != "images" and not side_named(name)]:
            levels[image] = named
    # A folder around all the others, as unzipping leaves, is no class.
    if len({named[0] for named in levels.values()}) == 1 and min(map(len, levels.values())) > 1:
        return {image: named[1:] for image, named in levels.items()}
    return levels
