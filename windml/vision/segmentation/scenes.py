"""Endless training scenes from a few masked photos: cut, turned, pasted, damaged and weathered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops

from windml.arrays import Flags, Floats
from windml.datasets.images.decode import ImageLike, open_image
from windml.vision.segmentation import surfaces, turbines, weather

BILINEAR = Image.Resampling.BILINEAR
GRID = 48  # The side of the coarse mask by which views are aimed.


class Scene(NamedTuple):
    """An RGB photo, and its mask from 0 to 255."""

    photo: Image.Image
    mask: Image.Image


def reduced(photo: ImageLike, mask: Flags, side: int) -> Scene:
    """Return a photo and its mask with no side over ``side``."""
    image = open_image(photo, at_least=side)
    size = min(image.width, side), min(image.height, side)
    marked = Image.fromarray(np.uint8(255) * mask)
    return Scene(image.resize(size, BILINEAR), marked.resize(size, BILINEAR))


@dataclass
class Scenes:
    """Draws scenes for a network that sees whole photos at ``side`` pixels.

    ``invented`` is the share that are pasted together or drawn, and not views of one photo.
    """

    photos: Sequence[Scene]
    side: int
    invented: float

    def __post_init__(self) -> None:
        coarse = (scene.mask.resize((GRID, GRID), Image.Resampling.BOX) for scene in self.photos)
        self._blades = [
            (np.argwhere(np.asarray(mask) > 20)[:, ::-1] + 0.5) / GRID for mask in coarse
        ]

    def draw(self, side: int, rng: Generator) -> Scene:
        """Return a square scene."""
        if rng.random() < self.invented:
            photo, mask = self._invent(side, rng)
        else:
            photo, mask = self._view(side, rng)
        if rng.random() < 0.12:
            photo = surfaces.paint(photo, mask, rng)
        if rng.random() < (0.9 if np.mean(mask) > 200 else 0.25):
            photo = surfaces.damage(photo, mask, rng)
        return Scene(weather.expose(photo, rng), mask)

    def _invent(self, side: int, rng: Generator) -> Scene:
        photo, mask = self._background(side, rng)
        kind = rng.choice(["empty", "pasted", "turbine", "close-up"], p=[0.12, 0.22, 0.51, 0.15])
        if kind == "pasted":
            blade, outline = self._view(side, rng, upright=0.1)
            return Scene(Image.composite(blade, photo, outline), ImageChops.lighter(mask, outline))
        if kind != "empty":
            draw = turbines.draw_turbines if kind == "turbine" else turbines.draw_close_up
            layer, blades = draw(side, rng)
            photo.paste(layer, mask=layer)
            mask.paste(0, mask=layer)
            mask = ImageChops.lighter(mask, blades)
        return Scene(photo, mask)

    def _background(self, side: int, rng: Generator) -> Scene:
        """Return a view with no blade, or else a sky."""
        for _ in range(8 if rng.random() < 0.75 else 0):
            source = self.photos[rng.integers(len(self.photos))]
            window = _window(rng.uniform(0.2, 0.55), rng.random(2), 0.8, rng)
            if not _cut(source.mask, window, GRID).getbbox():
                photo = _cut(source.photo, window, side)
                photo = weather.snow_over(photo, rng) if rng.random() < 0.15 else photo
                return Scene(photo, Image.new("L", photo.size))
        return Scene(weather.sky(side, rng), Image.new("L", (side, side)))

    def _view(self, side: int, rng: Generator, upright: float = 0.55) -> Scene:
        row = rng.integers(len(self.photos))
        source, blade = self.photos[row], self._blades[row]
        centre = rng.random(2)
        extent = side / self.side * np.exp(rng.uniform(np.log(0.4), np.log(2.2)))
        if len(blade) and rng.random() < 0.8:
            extent *= rng.uniform(0.15, 0.5) if rng.random() < 0.12 else 1
            centre = rng.choice(blade) + extent * rng.uniform(-0.35, 0.35, 2)
        window = _window(extent, centre, upright, rng)
        return Scene(_cut(source.photo, window, side), _cut(source.mask, window, side))


def _window(extent: float, centre: Floats, upright: float, rng: Generator) -> Floats:
    """Return the affine map from a view to its photo, each as a unit square, which it stays in."""
    if rng.random() < upright:
        angle = rng.normal(0, 0.06)
    elif rng.random() < 0.4:
        angle = rng.integers(4) * np.pi / 2
    else:
        angle = rng.uniform(0, 2 * np.pi)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    axes = turn * extent * np.exp(rng.uniform(-0.3, 0.3, 2)) * (rng.choice([-1, 1]), 1)
    axes /= np.maximum(np.abs(axes).sum(1, keepdims=True), 1)
    reach = np.abs(axes).sum(1) / 2
    return np.c_[axes, centre.clip(reach, 1 - reach) - axes.sum(1) / 2]


def _cut(image: Image.Image, window: Floats, side: int) -> Image.Image:
    in_pixels = window * np.array(image.size)[:, None] / (side, side, 1)
    return image.transform(
        (side, side), Image.Transform.AFFINE, in_pixels.ravel().tolist(), BILINEAR
    )
