"""From a flight's full-size photos to findings."""

import os
import warnings
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from windml.damage.inspection.assets import find_assets
from windml.damage.inspection.examiners import (
    NOT_EXAMINED,
    BoxExaminer,
    Examination,
    Examiner,
    TileExaminer,
)
from windml.damage.inspection.results import FINDING as FINDING
from windml.damage.inspection.results import Gatherer
from windml.damage.inspection.results import Inspection as Inspection
from windml.damage.inspection.search import BoxFinder, TileClassifier
from windml.damage.inspection.severity import read_ratings
from windml.datasets.images.decode import (
    UNREAD_SUFFIXES,
    ImageLike,
    Images,
    is_path,
    list_images,
    open_image,
    unread,
)
from windml.datasets.images.exif import read_exif
from windml.datasets.tables.read import TableSource
from windml.errors import (
    DataWarning,
    InputError,
    MissingDataError,
    OnError,
    WindmlError,
    check_range,
    counted,
    warn,
)
from windml.files import list_files
from windml.reporting.progress import track


def inspect_flight(
    model: BoxFinder | TileClassifier,
    photos: Images,
    *,
    assets: TableSource | None = None,
    tile_size: int | None = None,
    threshold: float | None = None,
    severity: Mapping[Hashable, float] | TableSource | None = None,
    mm_per_pixel: float | None = None,
    skip: bool = True,
    unfamiliar: bool = True,
    pictures: bool = True,
    on_error: OnError | None = None,
) -> Inspection:
    """Find the blade in each photo, and search it for damage.

    Each photo ends as "has findings", "clear" or "not examined". One without a finding is not
    examined if it is unreadable, black, blown out, blank, blurred or tiny, or shows no blade.

    Parameters
    ----------
    model : DamageDetector or DamageClassifier
        A fitted model. One of a classifier's classes means no damage, unless it gives several
        labels.
    photos : path or sequence
        Files, folders, PIL images or arrays.
    assets : path or pandas.DataFrame, optional
        A table of each photo's turbine and blade. By default they come from names such as
        ``WTG07/Blade A/`` or ``WTG40BladeA17.jpg``.
    tile_size : int, optional
        A classifier's tile's side in pixels. By default, that of the training images.
    threshold : float, optional
        The probability from which damage is reported. By default the model decides.
    severity : path, pandas.DataFrame or dict, optional
        A table with the columns class, severity and perhaps action, or a number for each class.
        Higher is worse, and multiplies the probability in the order of the findings.
    mm_per_pixel : float, optional
        The size of a pixel on the blade, which gives sizes in millimetres.
    skip : bool
        Whether to look for the blade, and leave out the rest. If not, each photo is searched
        whole, and taken to show a blade.
    unfamiliar : bool
        Whether `DamageDetector.pretrained` looks for the damage that a classifier never learned.
        If its backbone cannot be downloaded, no photo is called clear.
    pictures : bool
        Whether to keep crops and overviews for `write_report`.
    on_error : callable, optional
        Gets the error for each photo that cannot be read. By default, one bad photo among
        several gives a warning.

    Examples
    --------
    >>> from windml.damage import DamageClassifier, simulate_surfaces
    >>> images, labels = simulate_surfaces(12, size=32)
    >>> model = DamageClassifier("lacb_ecbam", image_size=32).set_params(epochs=1)
    >>> inspect_flight(model.fit(images, labels), images[0] * 0).photos[["status", "note"]]
             status                 note
    0  not examined  The photo is black.
    """
    if not hasattr(model, "check_fitted"):
        raise InputError(f"{model!r} is no damage model. Open a model file with windml.load.")
    model.check_fitted()
    check_range("tile_size", 16 if tile_size is None else tile_size, 16)
    check_range("threshold", threshold or 0, 0, 1)
    check_range("mm_per_pixel", 1 if mm_per_pixel is None else mm_per_pixel, 0.001, 1000)
    sources, problems = _list_photos(photos), []
    examiner: Examiner
    if not isinstance(model, BoxFinder):
        examiner = TileExaminer(model, threshold, skip, tile_size, unfamiliar)
    elif tile_size is None and unfamiliar:
        examiner = BoxExaminer(model, threshold, skip)
    else:
        option = "tile_size (--tile-size)" if tile_size else "unfamiliar=False (--no-unfamiliar)"
        raise InputError(f"{option} is for a classifier, and this is a detector. Leave it out.")
    gatherer = Gatherer(read_ratings(severity, examiner.classes), pictures)
    named = zip(sources, find_assets(sources, assets), strict=True)
    for number, (source, asset) in enumerate(track(list(named), "Photos")):
        about = {"photo": str(source) if is_path(source) else number, **asset}
        try:
            _check_format(source)
            photo, exif = open_image(source), read_exif(source)
        except (WindmlError, OSError) as error:
            if on_error is None and len(sources) == 1:
                raise
            problems.append(str(error))
            gatherer.add(about, None, Examination(doubts=["The file cannot be read."]))
            if on_error:
                on_error(error)
            else:
                warn(f"Not inspected: {error}")
        else:
            gatherer.add({**about, **exif}, photo, examiner.examine(photo))
    classifier = None if isinstance(model, BoxFinder) else model
    result = gatherer.finish(examiner.classes, mm_per_pixel, classifier)
    result.problems, result.limits = problems, examiner.limits
    least = "its own threshold" if threshold is None else f"a threshold of {threshold:g}"
    result.method = f"{type(model).__name__}, at {least}"
    return result


def list_findings(
    model: BoxFinder | TileClassifier, photos: Images, **options: Any
) -> pd.DataFrame:
    """Return the findings of `inspect_flight`, and warn where their lack is no all-clear."""
    result = inspect_flight(model, photos, pictures=False, **options)
    read = result.photos[result.photos["width"].notna()]
    if len(unjudged := read[read["status"] == NOT_EXAMINED]):
        first = unjudged.iloc[0]
        warn(
            f"{counted(len(unjudged), 'photo')} could not be examined, such as {first['photo']}. "
            f"{first['note']} inspect_flight gives each photo's status."
        )
    return result.findings


def _list_photos(photos: Images) -> list[ImageLike]:
    """List each photo once, with those in a folder whose format is not read."""
    given = [photos] if is_path(photos) else photos
    if isinstance(given, Iterator):
        given = list(given)
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        sources = list_images(given)
    for each in given if isinstance(given, list | tuple) else ():
        if is_path(each) and os.path.isdir(each):
            sources += unread(list_files(each))
    if not sources:
        raise InputError("There are no photos to inspect. Name files or a folder.")
    if all(is_path(each) and not Path(each).expanduser().exists() for each in sources):
        raise MissingDataError(f"{sources[0]} does not exist. Check the path.")
    once = {str(each) if is_path(each) else row: each for row, each in enumerate(sources)}
    return list(once.values())


def _check_format(source: ImageLike) -> None:
    if is_path(source) and Path(source).suffix.lower() in UNREAD_SUFFIXES:
        raise InputError(f"{source} is in a format that is not read. Convert it to JPEG or TIFF.")
