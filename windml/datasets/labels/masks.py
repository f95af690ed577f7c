"""Users' masks: images, arrays, and the outlines that labelling tools export."""

import csv
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageOps

from windml.arrays import Array
from windml.datasets.images.decode import (
    IMAGE_SUFFIXES,
    MASK_ENDING,
    ImageLike,
    Images,
    Patch,
    image_size,
    is_path,
    list_images,
    opened,
)
from windml.datasets.labels.annotations import (
    HOLE,
    SHARES,
    Annotation,
    ImageLabels,
    collect_problems,
    read_text,
    turn_needed,
    uploaded_stem,
)
from windml.datasets.labels.formats.label_files import (
    FORMAT_NAMES,
    LABEL_SUFFIXES,
    read_label_files,
)
from windml.datasets.labels.formats.yolo import ClassLists
from windml.datasets.labels.shapes import check_size
from windml.errors import InputError, TableError, WindmlError
from windml.files import PathLike, list_files

Mask = NDArray[np.bool_]
MaskSource: TypeAlias = ImageLike | ImageLabels
UPRIGHT = {  # By EXIF orientation.
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class _Candidate(NamedTuple):
    """A mask file or polygons under some photo's name."""

    file: Path
    folder: Path  # Where it places its photo, which tells equal names apart.
    source: Path | ImageLabels


def read_masks(
    source: Images, images: Images, label: str = "blade", *, allow_empty: bool = False
) -> list[Mask]:
    """Return each image's mask, as booleans of its size.

    Parameters
    ----------
    source : path or sequence
        Arrays or files in the images' order; or a folder of mask images, LabelMe or YOLO files
        that are named as the images, with or without ``_mask``; or a COCO, CVAT or Label Studio
        file. In a mask with several small values, such as 0, 1 and 2, the 1 counts, unless a
        ``_classes.csv`` beside it gives the label another.
    images : path or sequence
        The images.
    label : str
        Where polygons have several labels, those that contain this word count.
    allow_empty : bool
        Whether a mask may mark nothing.

    Examples
    --------
    >>> read_masks([np.array([[0, 1, 2]])], [np.zeros((1, 3))])[0].tolist()
    [[False, True, False]]
    """
    photos, problems, masks = list_images(images), [], []
    entries = _sources(source, photos, label)
    for number, (photo, entry) in enumerate(zip(photos, entries, strict=True)):
        name = str(photo) if is_path(photo) else f"image {number}"
        size = image_size(photo)
        try:
            if entry is None:
                raise InputError(f"{name} has no mask. Add one of the same name.")
            mask = _to_mask(entry, photo, label, name)
            if mask.shape != size[::-1]:
                raise InputError(
                    f"The mask of {name} has {mask.shape[::-1]} pixels, and the image {size}."
                )
            if not (mask.any() or allow_empty):
                raise InputError(f"The mask of {name} is empty. Mark the {label}, or leave it out.")
            masks.append(mask)
        except WindmlError as error:
            problems.append(str(error))
    if problems:
        raise TableError(str(source) if is_path(source) else "The masks", problems[:20])
    return masks


def _sources(source: Images, photos: list[ImageLike], label: str) -> Sequence[MaskSource | None]:
    """Return what each photo's mask is made from, or None."""
    if is_path(source) and (len(photos) > 1 or Path(source).suffix.lower() not in IMAGE_SUFFIXES):
        files = [Path(photo).expanduser().absolute() for photo in photos if is_path(photo)]
        if len(files) < len(photos):
            raise InputError("Images in memory have no names, so give their masks as a list.")
        return _match(source, files, label)
    entries: list[ImageLike]
    if isinstance(source, str | os.PathLike | Patch | Image.Image):
        entries = [source]
    elif getattr(source, "ndim", 0) == 2:
        entries = [np.asarray(source)]
    else:
        entries = list(source)
    if len(entries) != len(photos):
        raise InputError(f"There are {len(entries)} masks for {len(photos)} images.")
    return entries


def _match(source: PathLike, photos: list[Path], label: str) -> list[MaskSource | None]:
    """Return each photo's mask file or polygons, or None. Folders tell equal names apart."""
    by_name = _candidates(source, photos, label)
    entries: list[MaskSource | None] = []
    taken_by: dict[tuple[Path, str], Path] = {}
    for photo in photos:
        candidates = by_name.get(photo.stem.casefold(), [])
        top = max((_rank(each, photo) for each in candidates), default=None)
        best = {each.folder: each.source for each in candidates if _rank(each, photo) == top}
        folder = next(iter(best), photo.parent)
        first = taken_by.setdefault((folder, photo.stem.casefold()), photo)
        if len(best) > 1 or first.parent != photo.parent:
            raise InputError(
                f"It is unclear which mask in {source} belongs to {photo}, as its name occurs "
                "in several folders. Give the masks the same subfolders as the images."
            )
        entries.append(best.get(folder))
    return entries


def _rank(candidate: _Candidate, photo: Path) -> tuple[bool, bool, bool, int]:
    """Polygons and masks beat the photos beside them; then the most similar folder wins."""
    suffix = candidate.file.suffix.lower()
    named_as_mask = bool(MASK_ENDING.search(candidate.file.stem))
    shared_folders = len(set(candidate.folder.parts) & set(photo.parent.parts))
    return suffix in LABEL_SUFFIXES, named_as_mask, suffix == ".png", shared_folders


def _candidates(source: PathLike, photos: list[Path], label: str) -> dict[str, list[_Candidate]]:
    """List what could be a mask, by the name of its photo."""
    found: dict[str, list[_Candidate]] = defaultdict(list)

    own, stems = {photo.resolve() for photo in photos}, {photo.stem.casefold() for photo in photos}
    files = [file.absolute() for file in list_files(source)]
    folders = {file.parent.name for file in files}
    for file in files:
        if file.parent.name == "SegmentationObject" and "SegmentationClass" in folders:
            continue  # VOC's masks of single objects repeat those of the classes.
        if file.suffix.lower() in IMAGE_SUFFIXES and file.resolve() not in own:
            name = Path(MASK_ENDING.sub("", file.stem))
            stem = name.stem if name.suffix.lower() in IMAGE_SUFFIXES else name.name
            found[stem.casefold()].append(_Candidate(file, file.parent, file))
    outlined = _read_outlines(Path(source).expanduser(), files, stems)
    # Where other images have a "blade", one that has only a "tower" has no blade.
    label_is_used = any(_with_word(labels, label) for labels in outlined)
    known = {uploaded_stem(stem): stem for stem in stems} | {stem: stem for stem in stems}
    for labels in outlined:
        if label_is_used and not _with_word(labels, label):
            labels.annotations = []
        stem = next((known[stem] for stem in labels.stems() if stem in known), "")
        folder = labels.file.parent / PureWindowsPath(labels.image).parent.as_posix()
        found[stem].append(_Candidate(labels.file, folder, labels))
    return found


def _with_word(labels: ImageLabels, word: str) -> list[Annotation]:
    return [each for each in labels.annotations if _has_word(each.label, word)]


def _has_word(label: str, word: str) -> bool:
    denied = rf"(?<![a-z])no[nt]?[-_ ]?{re.escape(word)}"
    return word in re.sub(denied, "", label.casefold())


def _read_outlines(source: Path, files: list[Path], stems: set[str]) -> list[ImageLabels]:
    """Return the labels in the first format that has outlines, and not just boxes."""
    root = source if source.is_dir() else source.parent
    for labelled in read_label_files(files, stems, ClassLists(root, files)).values():
        for labels in labelled:
            if labels.problems:
                raise InputError(labels.problems[0])
        if any(_has_outline(each) for labels in labelled for each in labels.annotations):
            return labelled
        if source.is_file() and not any(labels.annotations for labels in labelled):
            return labelled
    if source.suffix.lower() in LABEL_SUFFIXES:
        raise InputError(f"{source} holds no polygons or brush masks ({FORMAT_NAMES}).")
    return []


def _has_outline(annotation: Annotation) -> bool:
    return bool(annotation.polygons or annotation.bitmap)


def _to_mask(entry: MaskSource, photo: ImageLike, label: str, name: str) -> Mask:
    if is_path(entry) and (file := Path(entry).expanduser()).suffix.lower() in LABEL_SUFFIXES:
        stem = Path(name).stem.casefold()
        listed = _read_outlines(file, [file], {file.stem.casefold()})
        own = listed if len(listed) == 1 else [each for each in listed if stem in each.stems()]
        if len(own) != 1:
            raise InputError(f"{file} has no single entry for {name}. Give the file that has.")
        entry = own[0]
    if isinstance(entry, ImageLabels):
        problems: list[str] = []
        with collect_problems(entry.file, problems):
            return _fit(_fill(entry, image_size(photo), label), photo, name)
        raise InputError(problems[0])
    if not is_path(entry):
        return _from_pixels(np.asarray(entry), label, name)
    with opened(entry) as picture:
        values = np.asarray(ImageOps.exif_transpose(picture))
    if values.ndim == 2 and (numbers := _class_numbers(Path(entry).expanduser().parent, label)):
        values = np.isin(values, numbers)
    return _fit(Image.fromarray(_from_pixels(values, label, name)), photo, name)


def _class_numbers(folder: Path, label: str) -> list[int]:
    """Return the label's pixel values, if Roboflow's list of them lies beside the masks."""
    if not (file := folder / "_classes.csv").is_file():
        return []
    rows = csv.reader(read_text(file).decode(errors="replace").splitlines())
    return [int(row[0]) for row in rows if row and row[0].isdecimal() and _has_word(row[-1], label)]


def _fit(mask: Image.Image, photo: ImageLike, name: str) -> Mask:
    """Scale and turn a mask that was drawn at another size, or before the photo was turned."""
    if (turn := turn_needed(mask.size, photo, f"The mask of {name}")) > 1:
        mask = mask.transpose(UPRIGHT[turn])
    return np.asarray(mask.resize(image_size(photo), Image.Resampling.NEAREST))


def _fill(labels: ImageLabels, size: tuple[int, int], label: str) -> Image.Image:
    """Draw the outlines at the size that they were drawn at."""
    wanted = _with_word(labels, label) or [a for a in labels.annotations if a.label != HOLE]
    if not _with_word(labels, label) and len(names := {each.label for each in wanted}) > 1:
        raise InputError(f"None of the polygons' labels {sorted(names)} has the word {label!r}.")
    if wanted and not any(map(_has_outline, wanted)):
        raise InputError(
            f"{labels.file} has only a box or a line for {wanted[0].label!r} in {labels.image}. "
            "Draw a polygon, or use a brush."
        )
    scale = size if labels.size == SHARES else (1, 1)
    width, height = np.multiply(labels.size or size, scale).round().astype(int).tolist()
    check_size(width, height)
    canvas = Image.new("1", (width, height))
    names = {each.label for each in wanted} | {HOLE}
    for annotation in (each for each in labels.annotations if each.label in names):
        ink = int(annotation.label != HOLE)
        if bitmap := annotation.bitmap:
            canvas.paste(ink, (bitmap.left, bitmap.top), Image.fromarray(bitmap.decode()))
        for points in annotation.polygons:
            if len(points) > 2:
                ImageDraw.Draw(canvas).polygon((points * scale).ravel().tolist(), ink)
    return canvas


def _from_pixels(values: Array, label: str, photo: str) -> Mask:
    if values.ndim == 3:
        channels = values.shape[2]
        if channels in (2, 4) and np.ptp(values[..., -1]) > 0:
            values = values[..., -1]  # What is opaque is marked.
        elif channels < 3:
            values = values[..., 0]
        elif _has_two_colours(values[..., :3]):
            raise InputError(
                f"The mask of {photo} has several colours besides black. Keep only the {label}'s."
            )
        else:
            values = values[..., :3].max(2)
    top = values.max(initial=0)
    highest = values.max(initial=0, where=values != 255)  # Beside classes, 255 is "unlabelled".
    numbered = values.dtype.kind in "iu" and top > 1 and 0 < highest < 16
    return np.asarray(values == 1 if numbered else values > top / 2)


def _has_two_colours(pixels: Array) -> bool:
    """Tell classes in several colours from one colour with soft or compressed edges."""
    sample = pixels[::4, ::4].reshape(-1, 3).astype(float)
    colours, counts = np.unique(sample[sample.max(1) > 63], axis=0, return_counts=True)
    common = colours[counts > counts.sum() / 20]
    hues = common / common.max(1, keepdims=True)
    return len(hues) > 1 and bool(np.ptp(hues, axis=0).max() > 0.25)
