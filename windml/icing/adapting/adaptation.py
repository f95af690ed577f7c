"""A model for a park that has never been photographed with ice."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
from sklearn.base import clone

from windml.arrays import Rows
from windml.datasets.images.decode import ImageLike, Images, is_path, list_images
from windml.errors import InputError, check_range
from windml.files import PathLike, check_writable
from windml.icing.adapting.classifier import fit_classifier
from windml.icing.adapting.trial import score_in_weather, write_sheet
from windml.icing.detector import IceDetector
from windml.icing.finder import IceFinder
from windml.icing.masks.choice import blade_masks
from windml.icing.source import STRETCHES, FrameSource
from windml.icing.synthesis.synthesizer import IceSynthesizer
from windml.vision.segmentation.segmenter import BladeSegmenter

MAX_FRAMES = 300  # Of each kind. Further frames of one camera add little.
ICED_PER_STEP = 4
Item = TypeVar("Item")


def adapt(
    background: Images | None = None,
    blades: Images | None = None,
    ice: Images | None = None,
    masks: Images | BladeSegmenter | None = None,
    *,
    ice_masks: Images | None = None,
    n_synthetic: int | None = None,
    synthesizer: IceSynthesizer | None = None,
    detector: IceFinder | IceDetector | None = None,
    sheet: PathLike | None = None,
    random_state: int | None = None,
) -> IceFinder | IceDetector:
    """Tune a model on a park's clean frames, with synthetic ice and weather.

    A fifth of the frames is held out. An `IceFinder`'s ``scores_`` say how it does on them, clean
    and iced, in each kind of weather.

    Parameters
    ----------
    background : path or sequence, optional
        The park's frames without a blade.
    blades : path or sequence
        Its frames with a clean one: a folder, paths or arrays.
    ice : path or sequence
        Photos of ice from elsewhere.
    masks : path, sequence or BladeSegmenter, optional
        The blade in each of ``blades``, as for `read_masks`, on which the segmenter is then tuned.
        By default the shipped segmenter finds it.
    ice_masks : path or sequence, optional
        The ice in each ice photo.
    n_synthetic : int, optional
        About how many iced images to make: by default 600, or 400 for a classifier.
    synthesizer : IceSynthesizer, optional
        One with other settings.
    detector : IceFinder or IceDetector, optional
        By default an `IceFinder`, or the classifier if the synthesizer stylises whole images.
    sheet : path, optional
        A PNG file in which to show some of the synthetic ice.
    random_state : int, optional
        Seed.

    Examples
    --------
    >>> from windml.icing import simulate_park
    >>> park = simulate_park(2)
    >>> model = adapt(blades=park.blades, ice=park.ice[:1], n_synthetic=4, sheet="ice.png")
    >>> model.predict(park.blades).tolist(), model.scores_["held_out"][0]["weather"]
    (['blade', 'blade'], 'fair')
    """
    if n_synthetic is not None:
        check_range("n_synthetic", n_synthetic, 4)
    if sheet is not None:
        check_writable(sheet)
    maker: IceSynthesizer = clone(synthesizer or IceSynthesizer())
    model: IceFinder | IceDetector = clone(
        detector or (IceFinder() if maker.method == "texture" else IceDetector())
    )
    if random_state is not None:
        model.random_state = maker.random_state = random_state
    empty, clean = ([] if given is None else list_images(given) for given in (background, blades))
    if len(clean) < 2:
        raise InputError(f"Two or more frames of clean blades are needed; got {len(clean)}.")
    rng = np.random.default_rng(model.random_state)
    empty = _take(empty, np.sort(rng.permutation(len(empty))[:MAX_FRAMES]))
    rows = np.sort(rng.permutation(len(clean))[:MAX_FRAMES])
    if isinstance(masks, Iterable) and not is_path(masks):
        if len(masks := list(masks)) != len(clean):
            raise InputError(f"There are {len(masks)} masks for {len(clean)} blade images.")
        masks = _take(masks, rows)
    clean = _take(clean, rows)
    marked = blade_masks(clean, masks, empty or None)
    found = np.flatnonzero([mask.any() for mask in marked])
    maker.fit([] if ice is None else ice, ice_masks)
    if isinstance(model, IceDetector):
        fit_classifier(model, maker, empty, clean, marked, n_synthetic or 400)
    else:
        held = found[_held_out(_take(clean, found))]
        known = np.setdiff1d(found, held)
        model.set_params(steps=n_synthetic // ICED_PER_STEP if n_synthetic else model.steps)
        frames, own = _take(clean, known), _take(marked, known)
        model.fit(frames, maker, own, empty or None, tune_segmenter=masks is not None)
        scores = score_in_weather(model, maker, _take(clean, held), _take(marked, held), rng)
        model.scores_ = {"held_out": scores}
    if sheet is not None:
        write_sheet(maker, _take(clean, found), _take(marked, found), sheet)
    return model


def _take(items: Sequence[Item], rows: Rows) -> list[Item]:
    return [items[row] for row in rows]


def _held_out(frames: list[ImageLike]) -> Rows:
    """Return the last stretch of the frames, with its copies, if any others are left."""
    stretches = FrameSource().test_groups(frames, np.zeros(len(frames), int), STRETCHES)
    return np.flatnonzero((stretches == stretches.max()) & (stretches > stretches.min()))
