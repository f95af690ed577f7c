"""Endless training scenes from a few masked photos: cut, turned, pasted, damaged and weathered."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from windml.arrays import Flags, Floats
from windml.datasets.images.decode import ImageLike, open_image
from windml.vision.segmentation import surfaces, turbines, weather

BILINEAR = Image.Resampling.BILINEAR
GRID = 48  # The side of the coarse mask by which views are aimed.


class Scene(NamedTuple):
    """An RGB photo, and its mask from 0 to 255."""

    photo: Image.Image
    mask: Image.Image


def reduced(photo: ImageLike, mask: Flags, most: tuple[int, int]) -> Scene:
    """Return a photo and its mask, squeezed to at most some width and height."""
    image = open_image(photo, at_least=max(most))
    size = min(image.width, most[0]), min(image.height, most[1])
    marked = Image.fromarray(np.uint8(255) * mask)
    return Scene(image.resize(size, BILINEAR), marked.resize(size, BILINEAR))


@dataclass
class Scenes:
    """Draws scenes: views of one photo, or in half the cases pasted together or drawn."""

    photos: list[Scene]

    def __post_init__(self) -> None:
        coarse = (scene.mask.resize((GRID, GRID), Image.Resampling.BOX) for scene in self.photos)
        self._blades = [
            (np.argwhere(np.asarray(mask) > 20)[:, ::-1] + 0.5) / GRID for mask in coarse
        ]

    def draw(self, side: int, rng: Generator) -> Scene:
        """Return a square scene."""
        photo, mask = self.compose(side, rng)
        scene = Scene(weather.expose(photo, rng), mask)
        if rng.random() < 0.04:  # The black margins of a turned or letterboxed photo.
            angle = rng.choice([0, rng.uniform(-45, 45)])
            right, down = rng.uniform(-0.25, 0.25, 2) * side
            return Scene(*(image.rotate(angle, translate=(right, down)) for image in scene))
        return scene

    def compose(self, side: int, rng: Generator) -> Scene:
        """Return a square scene before its weather."""
        scene = self._invent(side, rng) if rng.random() < 0.5 else self._view(side, rng)
        return Scene(surfaces.vary(*scene, rng), scene.mask)

    def _invent(self, side: int, rng: Generator) -> Scene:
        photo = self.background(side, rng)
        kind = rng.choice(["empty", "pasted", "turbine", "close-up"], p=[0.2, 0.19, 0.44, 0.17])
        if kind == "empty":
            return Scene(photo, Image.new("L", photo.size))
        if kind == "pasted":
            blade, mask = self._view(side, rng, upright=0.1)
            return Scene(Image.composite(blade, photo, mask), mask)
        draw = turbines.draw_turbines if kind == "turbine" else turbines.draw_close_up
        layer, mask = draw(side, rng)
        return Scene(Image.composite(layer.convert("RGB"), photo, layer), mask)

    def background(self, side: int, rng: Generator) -> Image.Image:
        """Return a sky or a landscape with no blade."""
        if rng.random() < 0.18:
            return weather.sky(side, rng)
        ground = self._landscape(side, rng)
        ground = weather.snow_over(ground, rng) if rng.random() < 0.15 else ground
        return weather.under_sky(ground, rng) if rng.random() < 0.35 else ground

    def _landscape(self, side: int, rng: Generator) -> Image.Image:
        """Return a view with no blade, or else a drawn field."""
        for _ in range(8 if rng.random() < 0.8 else 0):
            source = self.photos[rng.integers(len(self.photos))]
            window = _window(rng.uniform(0.2, 0.6), rng.random(2), 0.8, rng)
            if not _cut(source.mask, window, GRID).getbbox():
                return _cut(source.photo, window, side)
        return weather.field(side, rng)

    def _view(self, side: int, rng: Generator, upright: float = 0.55) -> Scene:
        row = rng.integers(len(self.photos))
        source, blade = self.photos[row], self._blades[row]
        centre = rng.random(2)
        extent = weather.log_uniform(rng, 0.35, 1.3)
        if len(blade) and rng.random() < 0.8:
            extent *= rng.uniform(0.25, 0.6) if rng.random() < 0.1 else 1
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
