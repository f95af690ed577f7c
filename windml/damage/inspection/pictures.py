"""The small pictures of an inspection's report. Boxes are drawn over them later."""

import io
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from windml.arrays import Flags
from windml.damage.inspection.search import TileClassifier
from windml.datasets.images.decode import Box
from windml.vision.heat import overlay

CROP_SIDE, OVERVIEW_SIDE, THUMBNAIL_SIDE = 320, 1000, 420
LEAST_CONTEXT, MARGIN = 96, 1.5  # A crop's side: in pixels, and over that of its box.


@dataclass(frozen=True)
class Picture:
    """A window of a photo. It is kept as a JPEG, as a flight has thousands."""

    jpeg: bytes
    window: Box

    @classmethod
    def of(cls, image: Image.Image, window: Box) -> Self:
        """Compress an image that shows a window."""
        image.save(buffer := io.BytesIO(), "jpeg", quality=80)
        return cls(buffer.getvalue(), window)

    def image(self) -> Image.Image:
        """Decode it."""
        return Image.open(io.BytesIO(self.jpeg))


def crop(photo: Image.Image, box: Box) -> Picture:
    """Return a finding with its surroundings."""
    low, high = np.array(box[:2]), np.array(box[2:])
    extent = np.minimum(max(MARGIN * (high - low).max(), LEAST_CONTEXT), photo.size).astype(int)
    left, top = np.clip((low + high - extent) // 2, 0, photo.size - extent).tolist()
    window = left, top, left + int(extent[0]), top + int(extent[1])
    return Picture.of(_reduced(photo.crop(window), CROP_SIDE), window)


def heat_map(model: TileClassifier, tile: Image.Image, window: Box, label: Hashable) -> Picture:
    """Return a tile with a class's Grad-CAM."""
    shown = ImageOps.contain(tile, (CROP_SIDE // 2, CROP_SIDE // 2))
    return Picture.of(overlay(shown, model.explain([tile], label)[0]), window)


def overview(photo: Image.Image, searched: Flags, has_findings: bool) -> Picture:
    """Return the whole photo, with the blade outlined, as shading would look like a stain."""
    small = _reduced(photo, OVERVIEW_SIDE if has_findings else THUMBNAIL_SIDE)
    shares = Image.fromarray(searched.astype(np.uint8) * 255)
    inside = np.asarray(shares.resize(small.size, Image.Resampling.BILINEAR)) > 127
    edge = ndimage.binary_dilation(inside, iterations=2) & ~inside
    small.paste("#22d3ee", mask=Image.fromarray(edge.astype(np.uint8) * 170))
    return Picture.of(small, (0, 0, *photo.size))


def _reduced(image: Image.Image, side: int) -> Image.Image:
    small = image.reduce(max(max(image.size) // side, 1))
    small.thumbnail((side, side))
    return small
