"""Random fields, from which ice and weather take their shapes."""

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from windml.arrays import Floats


def lumps(shape: tuple[int, ...], size: float, rng: Generator) -> Floats:
    """Return smooth noise with features of so many pixels, and a deviation of about one."""
    extent = [side / max(size, 1) for side in shape[:2]]
    coarse = rng.standard_normal([int(each) + 2 for each in extent], np.float32)
    box = (0, 0, extent[1], extent[0])
    resized = Image.fromarray(coarse).resize((shape[1], shape[0]), Image.Resampling.BICUBIC, box)
    return 1.2 * np.asarray(resized)


def tiled(texture: Floats, shape: tuple[int, ...], grain: float, rng: Generator) -> Floats:
    """Tile a texture over a shape, enlarged by ``grain``, at a random angle and offset."""
    angle = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    turn *= np.exp(rng.normal(0, 0.25, (2, 1))) / grain
    offset = rng.uniform(0, len(texture), 2)
    return ndimage.affine_transform(texture, turn, offset, shape[:2], order=1, mode="grid-wrap")


def profile(positions: Floats, step: float, rng: Generator) -> Floats:
    """Return a jagged line from 0 to 1 at some positions, with corners about ``step`` apart."""
    start, count = positions.min(), int(np.ptp(positions) / step) + 3
    corners = start + step * (np.arange(count) + rng.uniform(-0.45, 0.45, count) - 0.5)
    return np.interp(positions, corners, rng.random(count)).astype(np.float32)


def blend(under: Floats, over: Floats | float, opacity: Floats) -> Floats:
    """Lay colours over an image on (row, column, RGB), with an opacity for each pixel."""
    return under + opacity[..., None].astype(np.float32) * (np.asarray(over, np.float32) - under)
