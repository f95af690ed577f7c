"""A detector for a park that has never been photographed with ice."""

from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image
from sklearn.base import clone

from windml.arrays import Array, Flags
from windml.datasets.images.decode import ImageLike, Images, is_path, list_images, open_image
from windml.datasets.images.pixels import resized
from windml.datasets.labels.masks import read_masks
from windml.errors import InputError, check_range, warn
from windml.icing.detector import IceDetector
from windml.icing.masks.unlabelled import find_masks
from windml.icing.park import BACKGROUND, BLADE, ICE
from windml.icing.synthesis.synthesizer import IceSynthesizer
from windml.vision.segmentation.segmenter import BladeSegmenter

MAX_FRAMES = 300  # Of each kind. Further frames of one camera add little.


def adapt(
    background: Images,
    blades: Images,
    ice: Images,
    masks: Images | BladeSegmenter | None = None,
    *,
    ice_masks: Images | None = None,
    n_synthetic: int = 400,
    synthesizer: IceSynthesizer | None = None,
    detector: IceDetector | None = None,
    random_state: int | None = None,
) -> IceDetector:
    """Train a detector on a park's own frames, and on its blades with synthetic ice.

    Parameters
    ----------
    background, blades : path or sequence
        The park's frames without a blade, and with a clean one: folders, paths or arrays.
    ice : path or sequence
        Photos of ice from elsewhere.
    masks : path, sequence or BladeSegmenter, optional
        The blade in each of ``blades``, as for `read_masks`. By default `find_masks` looks.
    ice_masks : path or sequence, optional
        The ice in each ice photo.
    n_synthetic : int
        Iced images to make. Half as many clean ones go through the same steps without ice.
    synthesizer, detector : optional
        Models with other settings.
    random_state : int, optional
        Seed.

    Examples
    --------
    >>> from windml.icing import simulate_park
    >>> park = simulate_park(8)
    >>> quick = {"n_synthetic": 16, "detector": IceDetector("resnet18.tv_in1k", image_size=64)}
    >>> adapt(park.background, park.blades, park.ice[:1], **quick).classes_.tolist()
    ['background', 'blade', 'ice']
    """
    check_range("n_synthetic", n_synthetic, 4)
    detector = clone(detector or IceDetector())
    synthesizer = clone(synthesizer or IceSynthesizer())
    for model in (detector, synthesizer):
        model.set_params(random_state=model.random_state if random_state is None else random_state)
    empty, clean = list_images(background), list_images(blades)
    if min(len(empty), len(clean)) < 2:
        raise InputError(
            f"Two or more frames of each kind are needed; got {len(empty)} backgrounds and "
            f"{len(clean)} blades."
        )
    rng, size = np.random.default_rng(detector.random_state), detector.image_size
    empty = [empty[row] for row in np.sort(rng.permutation(len(empty))[:MAX_FRAMES])]
    rows = np.sort(rng.permutation(len(clean))[:MAX_FRAMES])
    if isinstance(masks, Iterable) and not is_path(masks):
        if len(masks := list(masks)) != len(clean):
            raise InputError(f"There are {len(masks)} masks for {len(clean)} blade images.")
        masks = [masks[row] for row in rows]
    clean = [clean[row] for row in rows]
    marked = blade_masks(clean, masks, empty)
    synthesizer.fit(ice, ice_masks)
    groups = detector.source.find_groups([*empty, *clean])
    sources = np.flatnonzero([mask.any() for mask in marked])
    # Ice is made at up to twice the network's size, which is all that it can see.
    working = [_reduce(clean[row], marked[row], 2 * size) for row in sources]
    made = [(image, BACKGROUND, group, 0.0) for image, group in zip(empty, groups, strict=False)]
    made += [
        (image, BLADE, group, 0.0) for image, group in zip(clean, groups[len(empty) :], strict=True)
    ]
    for label, count in ((ICE, n_synthetic), (BLADE, n_synthetic // 2)):
        photos, outlines = zip(*_vary(working, count, rng), strict=True)
        results = synthesizer.generate(photos, outlines, ice=label == ICE)
        for number, (image, share) in enumerate(results):
            group = groups[len(empty) + sources[number % len(sources)]]
            made.append((resized(Image.fromarray(image), size), label, group, share))
    images, labels, groups, shares = map(list, zip(*made, strict=True))
    iced = np.flatnonzero(np.array(labels) == ICE)
    detector.fit(images, labels, groups).fit_share(
        [images[row] for row in iced], np.array(shares)[iced]
    )
    # Synthetic ice is easy to tell from its own kind, so those scores would flatter.
    detector.scores_ = {}
    detector.trained_on_["synthetic"] = {ICE: n_synthetic, BLADE: n_synthetic // 2}
    return detector


def blade_masks(
    blades: list[ImageLike], masks: Images | BladeSegmenter | None, background: Images | None
) -> list[Flags]:
    """Read masks, or get them from a segmenter, or find them. The last two may give empty ones."""
    if masks is not None and not isinstance(masks, BladeSegmenter):
        return read_masks(masks, blades)
    found = find_masks(blades, background) if masks is None else masks.predict(blades)
    missed = [b if is_path(b) else f"image {n}" for n, b in enumerate(blades) if not found[n].any()]
    if len(missed) == len(blades):
        raise InputError("No blade was found in any of the blade images. Give masks.")
    if missed:
        warn(
            f"No blade was found in {len(missed)} blade images, such as {missed[0]}; they "
            "get no ice."
        )
    return found


def _reduce(image: ImageLike, mask: Flags, side: int) -> tuple[Array, Flags]:
    photo = open_image(image)
    scale = min(side / np.sqrt(photo.width * photo.height), 1)
    size = round(photo.width * scale), round(photo.height * scale)
    small = np.asarray(Image.fromarray(np.uint8(255) * mask).resize(size, Image.Resampling.BOX))
    return np.asarray(photo.resize(size, Image.Resampling.BILINEAR)), small > small.max() / 2


def _vary(
    pairs: list[tuple[Array, Flags]], count: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Flags]]:
    """Go round the blades, each time in another light."""
    for number in range(count):
        image, mask = pairs[number % len(pairs)]
        table = (np.arange(256) * rng.uniform(0.75, 1.1)).clip(0, 255).astype(np.uint8)
        yield table[image], mask
