"""A labelled set of images, from class folders, a table, or boxes."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from windml.arrays import Rows
from windml.datasets.file_tables import MAX_SHOWN, report_problems
from windml.datasets.images.copies import find_copies, find_leaks, original_name
from windml.datasets.images.decode import open_image
from windml.datasets.labels import label_tables
from windml.datasets.labels.annotations import (
    Annotation,
    ImageLabels,
    usual_spellings,
)
from windml.datasets.labels.boxes import Boxes, BoxReader, tidied
from windml.datasets.labels.findings import findings_to_read, review_at
from windml.datasets.labels.formats.yolo import YAML_SUFFIXES
from windml.datasets.labels.patches import cut_patches, usual_patch_size
from windml.datasets.labels.set_folders import SetFolder
from windml.datasets.labels.table_columns import SIDES
from windml.datasets.tables.read import TableOptions, TableSource
from windml.errors import InputError, OnError, TableError, WindmlError, check_range, counted, warn
from windml.files import PathLike

BoxesToRows = Callable[[Boxes], pd.DataFrame]


def read_images(
    source: TableSource | Sequence[TableSource],
    *,
    patches: bool = True,
    patch_size: int | None = None,
    backgrounds: int = 6,
    copies: bool = True,
    on_error: OnError | None = None,
    **options: Unpack[TableOptions],
) -> pd.DataFrame:
    """List a set of labelled images.

    Parameters
    ----------
    source : path, pandas.DataFrame, or a sequence of them
        A folder of class folders, with or without train, valid and test above them; a table of
        paths and labels; a folder with COCO, Label Studio, CVAT, VOC, YOLO or LabelMe labels, or
        its JSON, XML or YAML file; or the findings of an inspection.
    patches : bool
        Whether boxes give patches. If not, each photo gets the tuple of its boxes' labels.
    patch_size : int, optional
        A patch's side in pixels, unless its box is larger. By default it suits the median box.
    backgrounds : int
        Patches without a box to cut from each photo, which are labelled ``"background"``.
    copies : bool
        Whether copies share a group. If not, ``group`` is as the set states it, or absent.
    on_error : callable, optional
        Gets the error for each image or label that cannot be used, and lets the rest go on.
    **options
        For a table, ``columns`` and the other options of `read_table`. ``encoding`` holds for
        label files too.

    Returns
    -------
    pandas.DataFrame
        ``path``, ``label`` and ``group``; ``split`` if the set has one; ``box`` for boxes, whose
        paths are `Patch` objects. Copies of one photo share a group, and so do the photos of
        one group, turbine or photo in a table. If a photo has several labels, all are tuples.

    Warns
    -----
    windml.errors.DataWarning
        If the set's own split has a group on two sides, or images have no label.

    Examples
    --------
    >>> from windml.damage import simulate_surfaces
    >>> _ = simulate_surfaces(6, folder="surfaces")
    >>> read_images("surfaces").label.unique().tolist()
    ['crack', 'erosion', 'normal']
    """
    check_range("backgrounds", backgrounds, 0)
    check_range("patch_size", patch_size or 8, 8)
    to_rows = partial(_box_rows, patches=patches, size=patch_size, backgrounds=backgrounds)
    sources, problems = as_list(source), list[str]()
    parts = [list_set(each, to_rows, problems, options) for each in sources]
    photos = parts[0] if len(parts) == 1 else _joined(parts)
    return with_groups(photos, copies, name_of(sources), problems, on_error)


def as_list(sources: TableSource | Sequence[TableSource]) -> list[TableSource]:
    """Return one set, or several, as a list."""
    if isinstance(sources, str | os.PathLike | pd.DataFrame):
        return [sources]
    if not sources:
        raise InputError("The list of labelled sets is empty. Name at least one.")
    return list(sources)


def name_of(sources: Sequence[TableSource]) -> str:
    """Name some sets in a message."""
    return ", ".join("the table" if isinstance(s, pd.DataFrame) else str(s) for s in sources)


def list_set(
    source: TableSource, to_rows: BoxesToRows, problems: list[str], options: TableOptions
) -> pd.DataFrame:
    """List a set in any layout. ``to_rows`` makes the rows of one that has boxes."""
    path = Path() if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    name = name_of([source])
    if not isinstance(source, pd.DataFrame):
        if review := review_at(path):
            raise InputError(f"{review} holds a review, which only a detector learns from.")
        if findings := findings_to_read(path):
            source = path = findings
    describes_boxes = path.suffix.lower() in (".json", ".xml", *YAML_SUFFIXES) and path.is_file()
    if isinstance(source, pd.DataFrame) or not (path.is_dir() or describes_boxes):
        rows = label_tables.read_rows(source, path.parent, problems, options)
        return _from_table(rows, name, to_rows, problems)
    return _from_folder(path, name, to_rows, problems, options)


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Join sets, whose labels get one spelling, and are all tuples if any is."""
    photos = pd.concat(parts, ignore_index=True)
    labelled = [
        ImageLabels(
            Path(), str(row), list(map(Annotation, cell if type(cell) is tuple else [cell]))
        )
        for row, cell in enumerate(photos["label"])
    ]
    return photos.assign(label=_whole_image_labels(labelled))


def _from_table(
    rows: pd.DataFrame, name: str, to_rows: BoxesToRows, problems: list[str]
) -> pd.DataFrame:
    labelled = label_tables.parse(Path(name), rows)
    photos = rows.drop_duplicates("path")
    if not label_tables.has_boxes(rows):
        return photos.assign(label=_whole_image_labels(labelled))
    reader = BoxReader([], problems)
    for labels in labelled:
        reader.add(Path(labels.image), labels)
    about = photos.drop(columns=["label", *SIDES, "width", "height"], errors="ignore").set_index(
        "path"
    )
    photos = to_rows(reader.boxes)
    return photos.join(about.loc[photos["path"].map(os.fspath)].reset_index(drop=True))


def _from_folder(
    path: Path, name: str, to_rows: BoxesToRows, problems: list[str], options: TableOptions
) -> pd.DataFrame:
    """Read a folder, or the one that a label file or a YAML file describes."""
    folder = SetFolder(path)
    reader = folder.read_drawn(problems, options.get("encoding"))
    if any(reader.boxes.values()) or (reader.boxes and not reader.tags):
        photos = to_rows(reader.boxes)
        labelled_images = set(reader.boxes)
    elif problems and not reader.tags:
        raise TableError(name, problems[:MAX_SHOWN])
    elif not reader.tags and (tables := folder.exported_tables()):
        parts = [label_tables.read_rows(each, each.parent, problems, options) for each in tables]
        photos = _from_table(pd.concat(parts, ignore_index=True), name, to_rows, problems)
        labelled_images = {Path(each) for part in parts for each in part["path"]}
    else:
        labelled = [
            ImageLabels(path, str(image), [Annotation(tag) for tag in tags])
            for image, tags in reader.tags.items()
        ] or folder.read_class_folders()
        paths = [labels.image for labels in labelled]
        photos = pd.DataFrame({"path": paths, "label": _whole_image_labels(labelled)})
        if any(groups := [labels.group for labels in labelled]):
            photos["group"] = groups
        labelled_images = set(map(Path, paths))
    unlabelled = set(folder.images) - labelled_images - reader.faulty - folder.left_out
    if unlabelled and not folder.label_file:
        remedy = " Give a photo without damage an empty label file." if reader.boxes else ""
        count = counted(len(unlabelled), "image")
        warn(f"Left out {count} with no label, like {min(unlabelled)}.{remedy}")
    splits = [folder.side(image) or reader.splits.get(image) for image in map(Path, photos["path"])]
    return photos.assign(split=splits) if any(splits) else photos


def _box_rows(boxes: Boxes, patches: bool, size: int | None, backgrounds: int) -> pd.DataFrame:
    """Return a row for each patch, or else for each photo."""
    boxes = tidied(boxes)
    if patches:
        if crowds := sum(each.crowd for found in boxes.values() for each in found):
            warn(f"Left out {counted(crowds, 'region')} marked as a crowd, or to be ignored.")
        rows = cut_patches(boxes, size or usual_patch_size(boxes), backgrounds)
        return pd.DataFrame(rows, columns=["path", "label", "box"])
    labels = [
        tuple(sorted({each.label for each in found} - {"__ignore__"})) for found in boxes.values()
    ]
    return pd.DataFrame({"path": map(str, boxes), "label": labels})


def _whole_image_labels(labelled: Sequence[ImageLabels]) -> list[str] | list[tuple[str, ...]]:
    """Return each distinct image's label or, unless every image has just one, their tuple."""
    by_image: dict[PathLike, list[str]] = defaultdict(list)
    for labels in labelled:
        by_image[labels.image] += [annotation.label for annotation in labels.annotations]
    spelling = usual_spellings(label for found in by_image.values() for label in found)
    tuples = [tuple(sorted({spelling[label] for label in found})) for found in by_image.values()]
    if all(len(found) == 1 for found in tuples):
        return [found[0] for found in tuples]
    return tuples


def _number_groups(photos: pd.DataFrame) -> Rows:
    return find_copies(photos["path"], photos.get("group")) if len(photos) else np.arange(0)


def with_groups(
    photos: pd.DataFrame, copies: bool, name: str, problems: list[str], on_error: OnError | None
) -> pd.DataFrame:
    """Check that every image decodes, and group the copies."""
    try:
        numbers = _number_groups(photos)
    except WindmlError:
        broken = set()
        for file in dict.fromkeys(map(Path, photos["path"])):
            try:
                open_image(file, at_least=64)
            except WindmlError as error:
                broken.add(file)
                problems.append(str(error))
        photos = photos[[Path(each) not in broken for each in photos["path"]]]
        numbers = _number_groups(photos)
    report_problems(name, problems, photos.empty, on_error)
    photos = photos.reset_index(drop=True)
    if not copies:
        return photos
    names = photos["path"].map(original_name)
    names = photos.get("group", names).fillna(names).groupby(numbers).first()
    names = names.mask(names.duplicated(), names + " #" + names.index.astype(str))
    photos = photos.assign(group=names[numbers].to_numpy())
    if "split" in photos and len(leaks := find_leaks(photos)):
        warn(
            f"{name}: {leaks['group'].nunique()} photos or groups, such as "
            f"{leaks['group'].iloc[0]}, are on more than one side of its split, which flatters "
            "scores. windml's own splits keep them together; find_leaks lists them."
        )
    first = ["path", "label", "group"]
    return photos[[*first, *photos.columns.drop(first)]]
