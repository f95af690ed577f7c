"""Textures besides the learned ones. A network that meets only a few knows frost by them alone."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from windml.arrays import Array, Floats
from windml.icing.synthesis.noise import lumps
from windml.vision.segmentation.weather import log_uniform

SIDE = 128


def of_photo(photo: Array) -> Floats:
    """Return a photo's detail, mirrored so that it tiles."""
    grey = photo.mean(2, dtype=np.float32)
    detail = grey - ndimage.gaussian_filter(grey, 20)
    return _standardised(np.pad(detail, [(0, side) for side in detail.shape], "symmetric"))


def grains(rng: Generator) -> Floats:
    """Return noise of some roughness."""
    noise = np.sum([rng.random() * lumps((SIDE, SIDE), size, rng) for size in (1.5, 3, 6)], 0)
    return _standardised(np.abs(noise) if rng.random() < 0.4 else noise)


def crystals(rng: Generator) -> Floats:
    """Return frost as it grows on glass: needles, or stems with barbs."""
    pen = ImageDraw.Draw(sheet := Image.new("L", (2 * SIDE, 2 * SIDE)))
    length, barbs = log_uniform(rng, 8, 120), int(rng.choice([0, 6, 16]))
    heading, spread = rng.uniform(0, 2 * np.pi), log_uniform(rng, 0.3, 4)
    count = int(rng.uniform(1500, 9000) / length / (1 + barbs / 5)) + 1
    # Places are complex numbers, which a product turns. Each row is a stem and then its barbs.
    roots = rng.uniform(0, 2 * SIDE, (count, 1, 2)) @ np.array([1, 1j])
    stems = length * rng.uniform(0.4, 1.4, (count, 1))
    stems = stems * np.exp(1j * rng.normal(heading, spread, (count, 1)))
    shares = rng.random((count, 1 + barbs))
    turns = np.exp(1j * rng.choice([-1, 1], shares.shape) * np.pi / 3)
    reaches = rng.uniform(0.1, 0.5, (count, 1)) * (1.1 - shares) * turns
    shares[:, 0], reaches[:, 0] = 0, 1
    starts = roots + stems * shares
    ends = starts + stems * reaches
    for lines in np.dstack([starts.real, starts.imag, ends.real, ends.imag]).tolist():
        level, width = int(rng.integers(90, 256)), int(rng.integers(1, 4))
        for line in lines:
            pen.line(line, level, width)
    soft = np.asarray(sheet.filter(ImageFilter.BoxBlur(rng.uniform(0.3, 1.2))), np.float32)
    return _standardised(soft + rng.uniform(0, 25) * lumps(soft.shape, rng.uniform(2, 40), rng))


def _standardised(texture: Floats) -> Floats:
    return (texture - texture.mean()) / (texture.std() + 1e-3)
