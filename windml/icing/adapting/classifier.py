"""Adapting a classifier of squeezed frames, as the paper does."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from windml.arrays import Array, Flags
from windml.datasets.images.decode import ImageLike, open_image
from windml.datasets.images.pixels import resized
from windml.icing.detector import IceDetector
from windml.icing.park import BACKGROUND, BLADE, ICE
from windml.icing.synthesis.synthesizer import IceSynthesizer


def fit_classifier(
    detector: IceDetector,
    synthesizer: IceSynthesizer,
    empty: list[ImageLike],
    clean: list[ImageLike],
    marked: list[Flags],
    n_synthetic: int,
) -> None:
    """Train on the frames, on iced copies, and on half as many copies with a smooth film."""
    rng, size = np.random.default_rng(detector.random_state), detector.image_size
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
    images, labels, grouped, shares = map(list, zip(*made, strict=True))
    iced = np.flatnonzero(np.array(labels) == ICE)
    detector.fit(images, labels, grouped).fit_share(
        [images[row] for row in iced], np.array(shares)[iced]
    )
    # Synthetic ice is easy to tell from its own kind, so those scores would flatter.
    detector.scores_ = {}
    detector.trained_on_["synthetic"] = {ICE: n_synthetic, BLADE: n_synthetic // 2}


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
