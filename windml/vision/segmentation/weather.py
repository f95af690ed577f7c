"""Skies, light and cameras for the segmenter's training scenes."""

import io

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps

from windml.arrays import Floats

BILINEAR = Image.Resampling.BILINEAR
SKIES = ((25, 65, 150), (95, 150, 220), (165, 195, 230), (175, 180, 190), (245, 246, 250))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a size, for which half and double are equally likely."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def clouds(side: int, rng: Generator, roughness: float = 0.55) -> Floats:
    """Return smooth noise with detail at several scales, and a deviation of about one."""
    total = np.zeros((2, 2), np.float32)
    for octave, cells in enumerate((3, 6, 12, 24, 48)):
        total = np.asarray(Image.fromarray(total).resize((cells, cells), Image.Resampling.BICUBIC))
        total = total + roughness**octave * rng.standard_normal((cells, cells), np.float32)
    return np.asarray(Image.fromarray(total).resize((side, side), BILINEAR))


def as_grey(shares: Floats) -> Image.Image:
    """Turn shares from 0 to 1 into an 8-bit image."""
    return Image.fromarray((255 * shares.clip(0, 1)).astype(np.uint8))


def sky(side: int, rng: Generator) -> Image.Image:
    """Return a clear, cloudy or overcast sky, or a blank frame."""
    if rng.random() < 0.12:
        return Image.new(
            "RGB", (side, side), (int(rng.choice([0, 255, int(rng.integers(256))])),) * 3
        )
    top = int(rng.integers(len(SKIES)))
    ends = np.array([[SKIES[top]], [SKIES[min(top + int(rng.integers(2)), len(SKIES) - 1)]]])
    ends = (ends * rng.uniform(0.7, 1.05) + rng.normal(0, 4, ends.shape)).clip(0, 255)
    clear = Image.fromarray(ends.astype(np.uint8)).resize((side, side), BILINEAR)
    if rng.random() < 0.35:
        return clear
    cloud = as_grey(rng.uniform(0.6, 0.95) + 0.08 * clouds(side, rng)).convert("RGB")
    cover = as_grey(rng.uniform(0.3, 2) * (clouds(side, rng) + rng.uniform(-0.5, 1)))
    return Image.composite(cloud, clear, cover)


def field(side: int, rng: Generator) -> Image.Image:
    """Return rough ground in a colour of earth or plants."""
    cells = int(rng.integers(side // 8, side))
    grain = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    rough = np.asarray(grain.resize((side, side), Image.Resampling.BICUBIC))
    shade = as_grey(0.7 + rng.uniform(0.05, 0.2) * rough + 0.06 * clouds(side, rng, 0.9))
    colour = rng.uniform(70, 220) * rng.uniform((0.6, 0.8, 0.3), (1.1, 1, 0.8))
    earth = Image.new("RGB", (side, side), tuple(colour.astype(int).tolist()))
    return ImageChops.multiply(earth, shade.convert("RGB"))


def under_sky(ground: Image.Image, rng: Generator) -> Image.Image:
    """Add a sky above hills. It is as smooth and as sharply outlined as a blade."""
    side = ground.width
    hills = rng.uniform(0.01, 0.08) * clouds(side, rng, rng.uniform(0.4, 0.8))[0]
    horizon = side * (rng.uniform(0.25, 0.8) + hills)
    return Image.composite(sky(side, rng), ground, as_grey(horizon - np.arange(side)[:, None]))


def snow_over(photo: Image.Image, rng: Generator) -> Image.Image:
    """Whiten all but the darkest parts of a landscape."""
    grey = np.asarray(ImageOps.equalize(photo.convert("L"))) / 255
    cover = as_grey((grey - rng.uniform(0, 0.3)) * rng.uniform(3, 8))
    snow = as_grey(rng.uniform(0.65, 0.85) + 0.15 * grey).convert("RGB")
    return Image.composite(snow, photo, cover)


def relight(photo: Image.Image, rng: Generator) -> Image.Image:
    """Show a scene in other light and weather."""
    side = photo.width
    if rng.random() < 0.25:  # Shadows, with soft or hard edges.
        light = 0.85 + (rng.choice([0.15, 3]) * clouds(side, rng, 0.3)).clip(-0.3, 0.15)
        photo = ImageChops.multiply(photo, as_grey(light).convert("RGB"))
    if rng.random() < 0.15:
        fog = Image.new("RGB", photo.size, (int(rng.integers(130, 240)),) * 3)
        density = as_grey(rng.uniform(0.25, 0.7) + 0.06 * clouds(side, rng))
        photo = Image.composite(fog, photo, density)
    if rng.random() < 0.07:
        _add_flakes(photo := photo.copy(), rng)
    saturation = 0 if rng.random() < 0.15 else rng.uniform(0.5, 1.4)
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.55, 0.15])
    photo = photo.convert("RGB", tuple(np.c_[mixing, np.zeros(3)].ravel()))
    cast = np.exp(rng.normal(0, rng.choice([0.03, 0.2], p=[0.75, 0.25]), (3, 1)))
    gain = rng.uniform(0.15, 0.5) if rng.random() < 0.12 else rng.uniform(0.75, 1.25)
    curves = 255 * gain * cast * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.22))
    return photo.point(curves.clip(0, 255).astype(int).ravel().tolist())


def expose(photo: Image.Image, rng: Generator) -> Image.Image:
    """Show a scene in other light and weather, through another camera."""
    photo, side = relight(photo, rng), photo.width
    if rng.random() < 0.08:  # A small photo, enlarged.
        photo = photo.reduce(int(rng.integers(2, 4))).resize(photo.size, BILINEAR)
    if rng.random() < 0.25:
        photo = photo.filter(ImageFilter.BoxBlur((rng.uniform(0, 1.5), rng.uniform(0, 1.5))))
    if rng.random() < 0.3:
        noise = rng.uniform(1, 7) * rng.standard_normal((side, side, 1), np.float32)
        photo = Image.fromarray((np.asarray(photo) + noise).clip(0, 255).astype(np.uint8))
    if rng.random() < 0.5:
        photo = compressed(photo, int(rng.integers(30, 95)))
    return photo


def compressed(photo: Image.Image, quality: int) -> Image.Image:
    """Return a photo after it was saved as a JPEG."""
    photo.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def _add_flakes(photo: Image.Image, rng: Generator) -> None:
    pen, fall = ImageDraw.Draw(photo, "RGBA"), rng.normal(0, 4, 2)
    for start in rng.uniform(0, photo.width, (rng.integers(30, 300), 2)):
        white = (245, 245, 250, int(rng.integers(80, 230)))
        pen.line([*start, *(start + fall)], white, int(rng.integers(1, 4)))
