"""Whole frames of real blades, each once clean and once iced, in the same weather."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
from PIL import Image

from benchmarks.icing_test_set import frames
from benchmarks.winter.blind import BLIND
from benchmarks.winter.ice import ICES, ice_layer, overlay
from benchmarks.winter.paint import grey, jpeg
from benchmarks.winter.weather import WEATHER, snowy_ground
from windml.datasets import open_image

LARGE_ENOUGH = 0.03  # The share of a frame that has to be blade.
VISIBLE = 600, 25  # In fair weather, ice changes at least so many pixels by so many grey levels.
QUALITY = 90  # Every frame ends as a JPEG, so that no trace of rendering marks the iced ones.


@dataclass
class Case:
    """A frame and its truth. ``ice_kind`` is empty, and so is ``ice_mask``, if it is clean."""

    image: np.ndarray
    kind: str
    ice_kind: str
    ice_mask: np.ndarray
    blade_mask: np.ndarray
    name: str

    @property
    def iced(self):
        """Whether the blade has ice."""
        return bool(self.ice_kind)

    @property
    def share(self):
        """The share of the blade's own pixels that ice covers."""
        return self.ice_mask[self.blade_mask].mean()


def site_frames(site, side=None):
    """Return a site's frames of the ``"train"`` or ``"test"`` side, or of both."""
    table = frames()[frames().site == site]
    return table if side is None else table[table.side == side]


def generator(*keys):
    """Return a generator that follows from some numbers and words alone."""
    return np.random.default_rng([crc32(str(key).encode()) for key in keys])


def visible_ice(image, parts, kind, rng):
    """Render ice until it can be seen. A draw may fall outside the frame, or white on white."""
    for attempt in range(20):
        layer, mask = ice_layer(image, parts, kind, rng, growth=1 + attempt / 10)
        if (np.abs(grey(overlay(image, layer)) - grey(image)) >= VISIBLE[1]).sum() >= VISIBLE[0]:
            return layer, mask
    raise RuntimeError(f"No {kind} shows on this blade.")


def _draw(site, side, count, rng):
    """Take the groups of near-duplicates in turn, and any frame of each."""
    table = site_frames(site, side)
    table = table[table.blade_fraction >= LARGE_ENOUGH]
    for group in np.resize(rng.permutation(table.group.unique()), count):
        row = table.loc[rng.choice(table.index[table.group == group])]
        yield row.image.stem, np.asarray(open_image(row.image)), np.asarray(Image.open(row["mask"]))


def cases(site, side, kinds=tuple(WEATHER), count=20, seed=0):
    """Yield ``count`` pairs of a clean frame and an iced one for each kind of `WEATHER`.

    A kind of `BLIND` gives ``count`` single frames. No frame depends on which other kinds, or how
    many frames, were asked for.
    """
    for kind in kinds:
        drawn = _draw(site, side, count, generator(seed, site, kind))
        for number, (stem, image, parts) in enumerate(drawn):
            key, name = (seed, site, kind, number), f"{stem} {kind} {number}"
            scene = image
            if kind == "snowy ground":
                scene = snowy_ground(image, parts, generator(*key, "ground"))
            versions = [(scene, "", np.zeros(parts.shape, bool))]
            if kind not in BLIND:
                ice_kind = list(ICES)[number % len(ICES)]
                layer, mask = visible_ice(image, parts, ice_kind, generator(*key, "ice"))
                versions.append((overlay(scene, layer), ice_kind, mask))
            for picture, ice_kind, mask in versions:
                rng = generator(*key, "weather")
                picture = jpeg((WEATHER | BLIND)[kind](picture, rng, rng), QUALITY)
                yield Case(picture, kind, ice_kind, mask, parts == 1, f"{name} {ice_kind}".strip())
