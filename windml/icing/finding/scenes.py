"""Endless training scenes: close views and whole frames, clean or iced, in any weather."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image

from windml.arrays import Floats
from windml.icing.finding import obstacles, winter
from windml.icing.synthesis.accretion import accrete
from windml.icing.synthesis.noise import blend, lumps
from windml.icing.synthesis.outline import outlines
from windml.vision.segmentation import surfaces
from windml.vision.segmentation.scenes import Scene, Scenes
from windml.vision.segmentation.weather import clouds, log_uniform, relight

# How often each kind of weather is drawn. Several can meet, and a third of the scenes get none.
WEATHER = {
    "snowy ground": 0.22,
    "fog": 0.14,
    "snowfall": 0.22,
    "droplets": 0.16,
    "frost on the lens": 0.2,
    "dusk": 0.08,
    "infrared": 0.08,
}
HIDDEN, ICED, WHOLE = 0.06, 0.55, 0.3  # Shares of the scenes.
COVERAGE = (0.03, 0.9)


class Example(NamedTuple):
    """Pixels, and maps from 0 to 255 of the blade, the ice, and what is hidden."""

    pixels: NDArray[np.uint8]
    maps: NDArray[np.uint8]
    whole: bool  # A close view may be featureless, so only a whole frame can be called hidden.


class IceScenes:
    """Draws examples from masked frames of clean blades, and from textures of ice."""

    def __init__(self, frames: Sequence[Scene], textures: Sequence[Floats]) -> None:
        self.frames, self.textures = list(frames), textures
        self._whole = Scenes([Scene(*(_halved(image) for image in each)) for each in frames])
        self._blades = [4 * np.argwhere(np.asarray(mask.reduce(4)) > 60) for _, mask in frames]

    def draw(self, side: int, rng: Generator) -> Example:
        """Return a square example."""
        is_hidden = rng.random() < HIDDEN
        whole = is_hidden or rng.random() < WHOLE
        photo, mask = self._whole.compose(side, rng) if whole else self._close_view(side, rng)
        pixels, blade = np.asarray(photo, np.float32), np.asarray(mask) / np.float32(255)
        ice, hidden = np.zeros((2, side, side), np.float32)
        hidden += pixels.std((0, 1)).max() < 2
        kinds = [kind for kind, share in WEATHER.items() if rng.random() < share][:3]
        if "snowy ground" in kinds:  # It lies behind the ice.
            pixels = winter.snowy_ground(pixels, blade, self._texture(rng), rng)
        if (blade > 0.5).sum() > 60:
            pixels = _worn(pixels, blade, rng) if rng.random() < 0.15 else pixels
            if (is_iced := rng.random() < ICED) or rng.random() < 0.15:
                pixels, ice = self._grow(pixels, blade, is_iced, rng)
        pixels = weather(pixels, kinds, self._texture(rng), rng)
        if is_hidden:
            pixels, hidden = obstacles.hide(pixels, self._texture(rng), rng)
        photo = winter.as_photo(pixels)
        if len(kinds) < 2 and "dusk" not in kinds and rng.random() < 0.6:
            photo = relight(photo, rng)
        if rng.random() < 0.06:
            obstacles.stamp(photo, rng)
        maps = np.stack([np.maximum(blade, ice) * (1 - hidden), ice * (1 - hidden), hidden])
        return Example(np.asarray(winter.record(photo, rng)), (255 * maps).astype(np.uint8), whole)

    def _grow(
        self, pixels: Floats, blade: Floats, is_ice: bool, rng: Generator
    ) -> tuple[Floats, Floats]:
        """Add ice. On a wide blade it is often grown on a small copy, and so is coarse and soft."""
        side = len(blade)
        zoom = rng.uniform(1, 1 + 6 * min(blade.mean(), 0.35)) if rng.random() < 0.6 else 1
        size = (round(side / zoom),) * 2
        small = np.asarray(winter.as_photo(pixels).resize(size))
        mask = np.asarray(Image.fromarray(blade).resize(size)) > 0.5
        coverage = log_uniform(rng, *COVERAGE)
        grown = accrete(small, mask, self._texture(rng), coverage, None, rng, ice=is_ice)
        change = np.dstack([grown.image - small.astype(np.float32), grown.ice]).astype(np.float32)
        planes = (Image.fromarray(change[..., n]).resize((side, side)) for n in range(4))
        change = np.dstack([np.asarray(plane) for plane in planes])
        return pixels + change[..., :3], (change[..., 3] > 0.5).astype(np.float32)

    def _close_view(self, side: int, rng: Generator) -> Scene:
        """Cut a square from a frame, often with its pixels just as the camera gave them."""
        row = rng.integers(len(self.frames))
        frame, blade = self.frames[row], self._blades[row]
        extent = side if rng.random() < 0.45 else round(side * log_uniform(rng, 0.5, 2.2))
        extent = min(extent, *frame.photo.size)
        room = np.array(frame.photo.size) - extent
        corner = rng.random(2) * room
        if len(blade) and rng.random() < 0.9:
            corner = (rng.choice(blade)[::-1] - extent * rng.uniform(0.1, 0.9, 2)).clip(0, room)
        box = (*corner.astype(int).tolist(), *(corner.astype(int) + extent).tolist())
        turn = int(rng.integers(8))
        cut = [image.resize((side, side), Image.Resampling.BICUBIC, box) for image in frame]
        photo, mask = (
            image.transpose(Image.Transpose(turn)) if turn < 7 else image for image in cut
        )
        if rng.random() < 0.12:
            photo = Image.composite(photo, self._whole.background(side, rng), mask)
        return Scene(surfaces.vary(photo, mask, rng), mask)

    def _texture(self, rng: Generator) -> Floats:
        """Return one of the textures, or plain noise of some roughness."""
        if rng.random() < 0.75:
            return self.textures[int(rng.integers(len(self.textures)))] * rng.choice([-1, 1]).item()
        noise = sum(rng.random() * lumps((128, 128), size, rng) for size in (1.5, 3, 6))
        noise = np.abs(noise) if rng.random() < 0.4 else np.asarray(noise)
        return (noise - noise.mean()) / noise.std()


def weather(pixels: Floats, kinds: Sequence[str], texture: Floats, rng: Generator) -> Floats:
    """Add what comes between the blade and the sensor, in that order."""
    if "fog" in kinds:
        pixels = winter.fog(pixels, rng.uniform(0.15, 0.8), rng)
    if "snowfall" in kinds:
        pixels = winter.snowfall(pixels, rng)
    if "droplets" in kinds:
        pixels = winter.droplets(pixels, rng)
    if "frost on the lens" in kinds:
        patches = log_uniform(rng, 0.1, 2) * clouds(len(pixels), rng, rng.uniform(0.4, 0.9))
        density = rng.uniform(0.2, 0.7) * (patches + rng.uniform(0, 1.6)).clip(0, 1)
        pixels = winter.lens_frost(pixels, texture, density, rng)
    if "dusk" in kinds:
        pixels = winter.dusk(pixels, rng.uniform(0.14, 0.5), rng)
    return winter.infrared(pixels, rng) if "infrared" in kinds else pixels


def _halved(image: Image.Image) -> Image.Image:
    return image.reduce(2) if max(image.size) > 700 else image


def _worn(pixels: Floats, blade: Floats, rng: Generator) -> Floats:
    """Give one edge erosion, insects or the regular teeth of a serration. None of them is ice."""
    for outline in outlines(blade > 0.5, None, rng):
        shape, ahead = outline.blade.shape, outline.ahead.clip(-1e4, 1e4)
        if rng.random() < 0.18:
            tooth = np.clip(outline.width * rng.uniform(0.04, 0.15), 3, 12)
            saw = np.abs(outline.along / tooth % 1 - 0.5) * tooth * rng.uniform(2, 4)
            opacity = (saw - ahead).clip(0, 1) * (ahead > -1) * (outline.span > rng.uniform(0, 0.6))
            colour = np.median(pixels[outline.box][outline.blade], 0) * rng.uniform(0.8, 1.05)
        else:
            band = 1 + ahead / (outline.width * log_uniform(rng, 0.05, 0.5) + 1)
            spots = rng.uniform(0.2, 1) * lumps(shape, log_uniform(rng, 1.5, 10), rng)
            opacity = (rng.uniform(1, 4) * (band + spots - 0.4)).clip(0, 1) * outline.blade
            opacity *= rng.uniform(0.3, 1)
            colour = pixels[outline.box] * rng.uniform(0.15, 0.65) * rng.uniform((1, 0.9, 0.6), 1)
        pixels[outline.box] = blend(pixels[outline.box], colour, opacity)
    return pixels
