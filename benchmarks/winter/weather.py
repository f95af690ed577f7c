"""Weather through which a person still sees the blade.

Each kind takes a picture and two generators. ``spell`` draws what lasts, such as the strength and
what sits on the lens, and ``moment`` what changes from frame to frame. No draw depends on the
picture, so a clean frame and an iced one get the same weather from the same seeds.
"""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from benchmarks.icing_test_set import DATA
from benchmarks.winter.paint import (
    blend,
    blur,
    grain,
    grey,
    jpeg,
    noise,
    pixels,
    ramp,
    stretch,
    tinted,
)
from windml.datasets import open_image


def snowy_ground(image, parts, spell):
    """Whiten the ground but for its darkest bushes. It needs the mask, and comes before the ice."""
    level, small = grey(image), image[::4, ::4]
    around = blur(small, 1.5).astype(np.float32)
    blue = (around[..., 2] - around[..., 0]) / (around.mean(2) + 20)
    ground = stretch(ramp(-blue, -0.36, -0.22), level.shape).clip(0, 1)
    # The masks are a pixel or two wide of the turbine; snow has to reach right up to it.
    ground *= 1 - ramp(blur(np.uint8(255) * (parts > 0), 1.2), 130, 240)
    behind = np.float32(parts[::4, ::4] == 0)
    local = blur(pixels(grey(small) * behind), 8) / (blur(pixels(255 * behind), 8) / 255 + 0.01)
    relief = (level + 8) / (stretch(local, level.shape).clip(0) + 8)
    bare = spell.uniform(0.45, 0.75)
    snow = spell.uniform(185, 225) * (0.85 + 0.15 * relief.clip(0, 1.6))
    snow += 5 * noise(level.shape, 90, spell)
    alpha = ground * (0.2 + 0.8 * ramp(relief, bare - 0.15, bare + 0.2))
    return blend(image, tinted(snow, (0.95, 0.98, 1.04)), alpha)


def snowfall(image, spell, moment):
    """Draw far flakes small and sharp, and near ones large and blurred, under a grey sky."""
    size, strength, wind = image.shape[1::-1], spell.uniform(0.4, 1), spell.uniform(-1.2, 1.2)
    streak = spell.uniform(0.3, 3) * np.array([wind, 1])
    image = blend(image, tinted(grey(image), (1, 1, 1)), 0.5)
    image = blend(image, (195, 199, 206), 0.3 * strength)
    flakes = np.zeros(image.shape[:2], np.uint8)
    for count, radius, softness in ((2600, 0.7, 0.6), (450, 1.6, 1.1), (35, 4.5, 3)):
        pen = ImageDraw.Draw(sheet := Image.new("L", size))
        count = int(count * strength * flakes.size / (960 * 540))
        for x, y, scale, level in moment.uniform((0, 0, 0.6, 130), (*size, 1.4, 255), (count, 4)):
            r = radius * scale
            ends = (x, y), (x + streak[0] * r, y + streak[1] * r)
            pen.line(ends, int(level), max(1, round(2 * r)))
            for end in ends if r > 1.5 else ():
                pen.circle(end, r, int(level))
        flakes = np.maximum(flakes, blur(np.asarray(sheet), softness))
    return blend(image, (244, 246, 250), flakes / np.float32(255))


def droplets(image, spell, moment):
    """Put drops on the lens. Each shows the scene upside down, small and out of focus."""
    height, width = image.shape[:2]
    scene, frame = blur(image[::2, ::2], 1.5), blur(image, spell.uniform(0.3, 0.9)).copy()
    softness = spell.uniform(0.12, 0.45)
    for _ in range(spell.integers(25, 90)):
        x, y = spell.integers((width, height))
        radius = width / 960 * min(4 + spell.exponential(9), 42)
        tall = radius * spell.uniform(1, 1.5)
        box = tuple(
            slice(max(int(centre - 1.2 * reach), 0), min(int(centre + 1.2 * reach) + 1, limit))
            for centre, reach, limit in ((y, tall, height), (x, radius, width))
        )
        rows, columns = np.ogrid[box]
        down, right = (rows - y) / tall, (columns - x) / radius
        out = np.hypot(down, right) * (
            1 + 0.07 * np.sin(3 * np.arctan2(down, right) + spell.uniform(0, 7))
        )
        rows = ((y - 4 * (rows - y)) // 2).clip(0, len(scene) - 1)
        columns = ((x - 4 * (columns - x)) // 2).clip(0, scene.shape[1] - 1)
        shade = 1.05 - ramp(out, 0.6, 1) * (0.2 - 0.25 * down)
        glint = 130 * np.exp(-((down + 0.45) ** 2 + (right + 0.3) ** 2) / 0.03)
        drop = scene[rows, columns] * shade[..., None] + (8 + glint)[..., None]
        alpha = 0.92 * ramp(-out, -1.05, softness - 1.05)[..., None]
        frame[box] = pixels(frame[box] * (1 - alpha) + drop * alpha)
    return frame


@cache
def _frost_photo(name):
    photo = open_image(DATA / "frost" / name).convert("L")
    return ImageOps.autocontrast(photo.crop((0, 0, 0.85 * photo.width, 0.85 * photo.height)), 1)


def crystals(shape, spell):
    """Return a photo of frost on glass that training never sees, from 0 to 1."""
    photo = _frost_photo(("frost4.jpg", "frost6.jpg")[spell.integers(2)])
    left, top = spell.uniform(0, 0.2, 2) * photo.size
    box = left, top, left + 0.8 * photo.width, top + 0.8 * photo.height
    field = np.asarray(photo.resize(shape[1::-1], Image.BILINEAR, box), np.float32) / 255
    return field[:: spell.choice((-1, 1)), :: spell.choice((-1, 1))]


def lens_frost(image, spell, moment):
    """Grow frost in from the rim of the lens, with a thin veil of it over the middle."""
    frost = crystals(image.shape, spell)
    rows, columns = np.ogrid[-1:1:27j, -1:1:48j]
    rim = np.hypot(rows, columns) + 0.2 * noise((27, 48), 8, spell)
    clear = spell.uniform(0.4, 0.85)
    thick = stretch(spell.uniform(0.15, 0.35) + 0.6 * ramp(rim, clear, clear + 0.6), frost.shape)
    image = blend(image, blur(image, 3), 0.8 * thick)
    return blend(image, tinted(165 + 85 * frost, (0.94, 0.98, 1.03)), thick * (0.35 + 0.75 * frost))


def fog(image, spell, moment, density=(0.4, 0.72)):
    """Veil the scene unevenly, and most towards the horizon."""
    alpha, level = spell.uniform(*density), spell.uniform(165, 215)
    uneven = 0.15 * noise(image.shape, 250, moment) + np.linspace(-0.2, 0.2, len(image))[:, None]
    veiled = blend(blur(image, 0.8), (level, level + 2, level + 6), 1 - (1 - alpha) * (1 + uneven))
    return grain(veiled, 1.2, moment)


def dusk(image, spell, moment):
    """Dim the scene to blue or to orange, with the noise of a high gain."""
    colour = ((0.8, 0.92, 1.2), (1.2, 0.92, 0.78))[int(spell.random() < 0.35)]
    gains = np.float32(spell.uniform(0.25, 0.5) * np.array(colour))
    return grain(pixels(blur(image, 0.6) * gains), spell.uniform(2, 4.5), moment)


def glare(image, spell, moment):
    """Shine a low sun into the lens: a bloom, rays, a veil and a row of ghosts."""
    height, width = image.shape[:2]
    rows, columns = np.mgrid[0:height:3, 0:width:3] / width
    x, y = spell.uniform(0.05, 0.95), spell.uniform(-0.03, 0.14)
    out, angle = np.hypot(columns - x, rows - y), np.arctan2(rows - y, columns - x)
    rays = np.cos(spell.integers(3, 8) * angle + spell.uniform(0, 7)) ** 24
    light = 1.3 / (1 + (out / spell.uniform(0.07, 0.16)) ** 2) + spell.uniform(0.05, 0.2)
    light += 0.4 * rays * np.exp(-out / 0.28)
    image = blend(image, (255, 250, 232), stretch(light, image.shape))
    ghosts = np.zeros_like(light)
    for step, radius in spell.uniform((0.5, 0.012), (2, 0.06), (5, 2)):
        centre = x + step * (0.5 - x), y + step * (0.5 * height / width - y)
        ghosts += ramp(-np.hypot(columns - centre[0], rows - centre[1]) / radius, -1, -0.8)
    return blend(image, spell.uniform(150, 255, 3), stretch(0.2 * ghosts, image.shape))


def motion_blur(image, spell, moment):
    """Smear the frame along a line, as a shaking camera does."""
    length, angle = spell.uniform(5, 15) * image.shape[1] / 960, moment.uniform(0, np.pi)
    padded = np.pad(image, ((16, 16), (16, 16), (0, 0)), "edge")
    total = np.zeros(image.shape, np.uint16)
    for step in np.linspace(-length / 2, length / 2, 15):
        top, left = 16 + round(step * np.sin(angle)), 16 + round(step * np.cos(angle))
        total += padded[top : top + image.shape[0], left : left + image.shape[1]]
    return np.uint8(total // 15)


def infrared(image, spell, moment):
    """Turn the scene grey as near infrared does: plants are bright, and sky and water dark."""
    level = blur(image, spell.uniform(0.5, 1)) @ np.float32([0.65, 0.75, -0.4])
    level = 255 * (level.clip(0, 255) / 255) ** spell.uniform(0.7, 1.1)
    rows, columns = np.ogrid[-1:1:27j, -1:1:48j]
    level *= stretch(1 - spell.uniform(0.05, 0.25) * (rows**2 + columns**2), level.shape)
    return grain(tinted(level, (1, 1, 1)), spell.uniform(2, 6), moment)


def heavy_jpeg(image, spell, moment):
    """Compress the frame for a slow link."""
    return jpeg(image, spell.integers(7, 18))


def _unchanged(image, spell, moment):
    return image


WEATHER = {
    "fair": _unchanged,
    "snowfall": snowfall,
    "snowy ground": _unchanged,  # The scene has it already, from `snowy_ground`.
    "droplets": droplets,
    "lens frost": lens_frost,
    "fog": fog,
    "dusk": dusk,
    "glare": glare,
    "motion blur": motion_blur,
    "infrared": infrared,
    "heavy JPEG": heavy_jpeg,
}
HELD_OUT = ("glare", "motion blur")  # No training, and no choice of settings, may see these.
FAMILIAR = tuple(kind for kind in WEATHER if kind not in HELD_OUT)
