"""Winter weather for training scenes. It falls on clean and iced blades alike.

Glare and motion blur are left out on purpose, to measure the model on weather that is new to it.
"""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from windml.arrays import Floats
from windml.icing.synthesis.noise import blend, lumps, tiled
from windml.vision.segmentation.weather import as_grey, clouds, compressed, log_uniform


def as_photo(pixels: Floats) -> Image.Image:
    """Turn levels from 0 to 255 into an image."""
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def blurred(pixels: Floats, radius: float) -> Floats:
    """Put an image out of focus."""
    return np.asarray(as_photo(pixels).filter(ImageFilter.GaussianBlur(radius)), np.float32)


def white(rng: Generator, low: float, high: float) -> Floats:
    """Draw a grey that tends to blue."""
    cold = 1 + rng.uniform(-0.01, 0.07) * np.array([-1, -0.2, 1], np.float32)
    return rng.uniform(low, high) * cold


def snowy_ground(pixels: Floats, blade: Floats, texture: Floats, rng: Generator) -> Floats:
    """Lay snow behind the blade. It has the texture of ice, which thus proves nothing alone."""
    shape, grey = blade.shape, pixels.mean(2)
    detail = grey - ndimage.uniform_filter(grey, int(rng.choice([9, 25, 99])))
    detail /= detail.std() + 1
    rough = tiled(texture, shape, log_uniform(rng, 0.6, 5), rng)
    drifts = lumps(shape, log_uniform(rng, 4, 60), rng)
    shade = 1 + rng.uniform(0, 0.1, 3) @ np.stack([detail, rough, drifts], 1)
    bare = detail * rng.choice([1, 1, -1]) + rng.uniform(0, 1) * rough + 0.4 * drifts
    cover = (log_uniform(rng, 0.7, 5) * (bare + rng.uniform(-0.2, 2.5))).clip(0, 1)
    if rng.random() < 0.3:  # Only below a horizon.
        cover *= (np.arange(len(grey))[:, None] + 12 * drifts - rng.uniform(0, len(grey))).clip(
            0, 1
        )
    snow = white(rng, 150, 250) * shade[..., None]
    return blend(pixels, snow, cover * (1 - blade) * rng.uniform(0.7, 1))


def snowfall(pixels: Floats, rng: Generator) -> Floats:
    """Let flakes fall at several distances, as dots or streaks."""
    side, angle = len(pixels), rng.normal(np.pi / 2, 0.8)
    fall = np.array([np.cos(angle), np.sin(angle)]) * rng.choice([0, 1, 1]) * rng.uniform(0, 9)
    colour = white(rng, 190, 265) if rng.random() < 0.88 else white(rng, 90, 170)
    for _ in range(rng.integers(1, 4)):
        radius = log_uniform(rng, 0.5, 6)
        count = int(min(side**2 * log_uniform(rng, 0.001, 0.045) / radius**2, side**2 / 44)) + 1
        pen = ImageDraw.Draw(layer := Image.new("L", (2 * side, 2 * side)))
        sizes, levels = 2 * radius * rng.uniform(0.5, 1.3, count), rng.integers(110, 256, count)
        starts = rng.uniform(0, 2 * side, (count, 2))
        ends = starts + (fall + rng.normal(0, 0.5, (count, 2))) * sizes[:, None] ** 0.7
        for (x, y), end, size, level in zip(
            starts.tolist(), ends.tolist(), sizes.tolist(), levels.tolist(), strict=True
        ):
            pen.line([x, y, *end], level, round(1.6 * size))
            pen.ellipse([x - size, y - size, x + size, y + size], level)
        soft = layer.reduce(2).filter(ImageFilter.GaussianBlur(radius * rng.uniform(0, 0.7)))
        pixels = blend(pixels, colour, np.asarray(soft) / 255)
    return pixels


def droplets(pixels: Floats, rng: Generator) -> Floats:
    """Wet the lens. Each drop shows the scene upside down, with a dark rim and a glint."""
    side, radius, focus = len(pixels), log_uniform(rng, 2, 28), log_uniform(rng, 0.3, 5)
    seen, wet = blurred(pixels, focus), pixels.copy()
    wobble = 1 + rng.uniform(0, 0.2) * lumps(pixels.shape, radius, rng)
    rim, glint, haze = rng.uniform(0, 0.55), rng.uniform(0, 1), rng.uniform(0, 0.35)
    zoom = rng.uniform(-4, -0.8) if rng.random() < 0.7 else rng.uniform(0.3, 0.9)
    opacity = np.zeros((side, side), np.float32)
    for _ in range(int(min(side**2 * log_uniform(rng, 0.01, 0.16) / radius**2, side**2 / 550)) + 1):
        centre = rng.uniform(0, side, 2)
        axes = radius * rng.uniform(0.4, 1.3) * np.array([log_uniform(rng, 0.9, 1.8), 1])
        start, stop = ((centre + reach * axes).clip(0, side).astype(int) for reach in (-1.5, 1.5))
        box = slice(start[0], stop[0]), slice(start[1], stop[1])
        down, right = (
            (at - mid) / a for at, mid, a in zip(np.ogrid[box], centre, axes, strict=True)
        )
        out = np.hypot(down, right) * wobble[box]
        rows, columns = (
            (mid + zoom * offset * axis).clip(0, side - 1).astype(int)
            for mid, offset, axis in zip(centre, (down, right), axes, strict=True)
        )
        drop = seen[rows, columns] * (1 - haze) + 215 * haze
        drop *= (1 - rim * out.clip(0, 1) ** 4 * (0.7 - 0.4 * down))[..., None]
        drop = blend(drop, 255, glint * np.exp(-25 * ((down + 0.4) ** 2 + (right + 0.3) ** 2)))
        wet[box] = blend(wet[box], drop, out < 1)
        opacity[box] = np.maximum(opacity[box], out < 1)
    soft = min(focus * rng.uniform(0, 1.2), radius / 2)
    edge = np.asarray(as_grey(opacity).filter(ImageFilter.GaussianBlur(soft)), np.float32) / 255
    return blend(pixels, blurred(wet, soft), (1.5 * edge).clip(0, 1))


def lens_frost(pixels: Floats, texture: Floats, density: Floats, rng: Generator) -> Floats:
    """Frost the lens, from not at all at a density of 0 to opaquely at 1."""
    crystals = tiled(texture, pixels.shape, log_uniform(rng, 0.5, 6), rng)
    if rng.random() < 0.25:
        crystals = ndimage.gaussian_filter(crystals, rng.uniform(0.5, 4))
    opacity = (density * (1 + rng.uniform(0.1, 0.9) * crystals * (1.1 - density))).clip(0, 1)
    behind = blend(pixels, blurred(pixels, log_uniform(rng, 0.3, 4)), (2 * density).clip(0, 1))
    frost = white(rng, 140, 245) * (1 + rng.uniform(0.01, 0.2) * crystals)[..., None]
    if rng.random() < 0.4:  # An even film, through which everything stays sharp.
        frost = white(rng, 120, 230) * (1 + rng.uniform(0.08, 0.3) * crystals)[..., None]
        return blend(pixels, frost, density)
    return blend(behind, frost, opacity)


def fog(pixels: Floats, passing: float, rng: Generator) -> Floats:
    """Let only a share of the light through."""
    uneven = 1 + rng.uniform(0, 0.25) * clouds(len(pixels), rng)
    return blend(pixels, white(rng, 110, 235), (1 - passing * uneven).clip(0, 1))


def dusk(pixels: Floats, gain: float, rng: Generator) -> Floats:
    """Dim a scene, in blue or red light, and add the sensor's noise."""
    cast = 1 + rng.uniform(-0.25, 0.3) * np.array([-1, -0.2, 1], np.float32)
    return _noisy(pixels * gain * cast, rng.uniform(1, 8), rng)


def infrared(pixels: Floats, rng: Generator) -> Floats:
    """Show a scene in grey, in which plants may be bright and the sky dark."""
    weights = rng.uniform((0.2, 0.3, -0.7), (0.9, 1.2, 0.3))
    grey = (pixels @ (weights / max(weights.sum(), 0.5)).astype(np.float32)).clip(0, 255)
    grey = 255 * (grey / 255) ** log_uniform(rng, 0.6, 1.4)
    return (grey + rng.normal(0, rng.uniform(0, 8), grey.shape))[..., None].repeat(3, 2)


def record(photo: Image.Image, rng: Generator) -> Image.Image:
    """Pass a scene through a camera, which may be a poor one."""
    if rng.random() < 0.3:
        photo = photo.filter(ImageFilter.GaussianBlur(log_uniform(rng, 0.3, 1.6)))
    if rng.random() < 0.25:
        photo = as_photo(_noisy(np.asarray(photo), log_uniform(rng, 1, 10), rng))
    if rng.random() < 0.1:
        photo = photo.filter(ImageFilter.UnsharpMask(rng.uniform(1, 3), int(rng.integers(50, 200))))
    if rng.random() < 0.75:
        quality = rng.integers(5, 30) if rng.random() < 0.2 else rng.integers(45, 96)
        photo = compressed(photo, int(quality))
    return photo


def _noisy(pixels: Floats, level: float, rng: Generator) -> Floats:
    return pixels + level * rng.standard_normal((*pixels.shape[:2], rng.choice([1, 3])), np.float32)
