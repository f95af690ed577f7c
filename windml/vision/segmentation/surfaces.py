"""Paint and damage on a training scene's blades. Both belong to the blade."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw

from windml.arrays import Integers
from windml.vision.segmentation.weather import as_grey, clouds

# Soot, oil, bare laminate, rust, dirt and fresh filler.
STAINS = ((15, 14, 14), (50, 38, 22), (175, 145, 90), (130, 70, 35), (95, 95, 90), (230, 228, 215))


def vary(photo: Image.Image, mask: Image.Image, rng: Generator) -> Image.Image:
    """Paint or damage the blades, or leave them."""
    if rng.random() < 0.12:
        photo = paint(photo, mask, rng)
    if rng.random() < (0.9 if np.asarray(mask).mean() > 200 else 0.25):
        photo = damage(photo, mask, rng)
    return photo


def paint(photo: Image.Image, mask: Image.Image, rng: Generator) -> Image.Image:
    """Give the blades red, orange or dark bands."""
    colour = rng.integers((190, 25, 20), (256, 110, 70))
    colour = np.full(3, rng.integers(40, 130)) if rng.random() < 0.2 else colour
    painted = ImageChops.multiply(photo, Image.new("RGB", photo.size, tuple(colour.tolist())))
    # Bands run across the blade, whose direction is that of its pixels' greatest spread.
    points = np.argwhere(np.asarray(mask.reduce(4)) > 127)
    if len(points) < 3:
        return photo
    down, right = np.linalg.eigh(np.cov(points.T))[1][:, 1]
    steps = np.linspace(0, rng.uniform(1, 10), photo.width)
    bands = np.sin(down * steps[:, None] + right * steps + rng.uniform(0, 2 * np.pi)) > 0
    return Image.composite(painted, photo, ImageChops.multiply(mask, as_grey(bands * 1.0)))


def damage(photo: Image.Image, mask: Image.Image, rng: Generator) -> Image.Image:
    """Put burns, stains, splits and cracks on the blades."""
    points = 4 * np.argwhere(np.asarray(mask.reduce(4)) > 200)[:, ::-1]
    if len(points) < 20:
        return photo
    size, side = 4 * np.sqrt(len(points)), photo.width
    for _ in range(rng.integers(1, 4)):
        draw = _blotch if rng.random() < 0.55 else _crack
        cover = draw(side, rng.choice(points), size, rng)
        colour = STAINS[rng.choice(len(STAINS), p=[0.35, 0.15, 0.15, 0.1, 0.15, 0.1])]
        grain = as_grey(0.8 + 0.07 * clouds(side, rng, 1.0)).convert("RGB")
        stain = ImageChops.multiply(grain, Image.new("RGB", photo.size, colour))
        photo = Image.composite(stain, photo, ImageChops.multiply(cover, mask))
    return photo


def _blotch(side: int, centre: Integers, size: float, rng: Generator) -> Image.Image:
    angle, steps = rng.uniform(0, np.pi), np.arange(side, dtype=np.float32)
    x, y = steps - centre[0], steps[:, None] - centre[1]
    length = size * rng.uniform(0.04, 0.45)
    along = (x * np.cos(angle) + y * np.sin(angle)) / length
    across = (y * np.cos(angle) - x * np.sin(angle)) / (length * rng.uniform(0.12, 0.8))
    depth = 1 - np.sqrt(along**2 + across**2) + 0.15 * clouds(side, rng, 0.95)
    return as_grey(np.minimum(depth * rng.choice([1.5, 4, 20]), rng.uniform(0.55, 1.2)))


def _crack(side: int, centre: Integers, size: float, rng: Generator) -> Image.Image:
    pen = ImageDraw.Draw(cover := Image.new("L", (side, side)))
    angles = rng.uniform(0, 2 * np.pi) + rng.normal(0, rng.uniform(0.05, 0.5), 16)
    path = np.cumsum(np.c_[np.cos(angles), np.sin(angles)], 0) * size * rng.uniform(0.01, 0.08)
    path += centre - path[8]
    gape = 1 + size * rng.choice([0, 0.01, 0.05]) * np.sin(np.linspace(0, np.pi, 15))
    for start, end, width in zip(path, path[1:], gape, strict=False):
        pen.line([*start, *end], int(rng.integers(150, 256)), round(width))
    return cover
