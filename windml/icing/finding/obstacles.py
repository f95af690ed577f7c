"""Training frames in which the blade cannot be judged."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from windml.arrays import Floats
from windml.icing.finding import winter
from windml.icing.synthesis.noise import blend, lumps
from windml.vision.segmentation.weather import clouds, log_uniform


def hide(pixels: Floats, texture: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """Return a frame of which most or all is hidden, and how much each pixel is."""
    everywhere = np.ones(pixels.shape[:2], np.float32)
    kind = rng.choice(["night", "fog", "blur", "foreign", "broken", *2 * ["cover", "frost"]])
    if kind == "night":
        return _with_lamps(winter.dusk(pixels, rng.uniform(0, 0.03), rng), rng), everywhere
    if kind == "fog":
        return winter.fog(pixels, rng.uniform(0, 0.03), rng), everywhere
    if kind == "blur":
        return winter.blurred(pixels, rng.uniform(10, 40)), everywhere
    if kind == "foreign":
        return _foreign(len(pixels), rng), everywhere
    if kind == "broken":  # A transfer that ended early leaves the rest of a frame flat.
        everywhere[: int(len(pixels) * rng.uniform(0, 0.4))] = 0
        return blend(pixels, rng.choice([(128, 128, 128), (0, 135, 0)]), everywhere), everywhere
    patch = clouds(len(pixels), rng, rng.uniform(0.3, 0.7)) + rng.uniform(0, 3.5)
    density = (patch * log_uniform(rng, 0.8, 6)).clip(0, 1)
    if kind == "frost":
        frosted = winter.lens_frost(pixels, texture, density * rng.uniform(0.9, 1), rng)
        return frosted, (density > 0.9).astype(np.float32)
    return blend(pixels, _cover(len(pixels), rng), density), (density > 0.85).astype(np.float32)


def stamp(photo: Image.Image, rng: Generator) -> None:
    """Write on a frame, as a camera writes its clock."""
    text = "".join(rng.choice(list("0123456789:-/ ACEGILMNOS"), rng.integers(4, 22)))
    ink = (int(rng.choice([0, 255, 255])),) * 3
    place = tuple(rng.uniform(-0.1, 0.9, 2) * photo.width)
    ImageDraw.Draw(photo).text(place, text, ink, font_size=int(rng.integers(7, 32)))


def _cover(side: int, rng: Generator) -> Floats:
    """Return snow, dirt or tape on the lens, which is out of focus."""
    colour = winter.white(rng, 90, 250) if rng.random() < 0.5 else rng.uniform(0, 190, 3)
    rough = rng.uniform(0, 0.1) * lumps((side, side), log_uniform(rng, 2, 30), rng)
    folds = np.abs(lumps((side, side), side * rng.uniform(0.2, 1), rng))
    if rng.random() < 0.5:  # As between fingers or strips.
        down, right = rng.normal(0, 6, 2) / side
        folds = np.abs(
            np.sin(down * np.arange(side)[:, None] + right * np.arange(side) + folds / 6)
        )
    rough += rng.choice([0, 0.6]) * rng.uniform(-1, 1) * np.exp(-4 * folds)
    return colour * (1 + rng.uniform(0, 0.15) * clouds(side, rng) + rough)[..., None]


def _with_lamps(pixels: Floats, rng: Generator) -> Floats:
    rows, columns = np.ogrid[: len(pixels), : len(pixels)]
    for row, column in rng.uniform(0, len(pixels), (rng.integers(3), 2)):
        glow = np.exp(-np.hypot(rows - row, columns - column) / rng.uniform(1, 6))
        pixels = blend(pixels, rng.uniform((200, 30, 30), 255), glow)
    return pixels


def _foreign(side: int, rng: Generator) -> Floats:
    """Return noise, colour bars or a card with words."""
    if rng.random() < 0.6:
        cells = [int(log_uniform(rng, 1, 2 * side)) for _ in range(2)]
        levels = rng.integers(0, 256, (*cells, rng.choice([1, 3])), np.uint8)
        pattern = Image.fromarray(np.broadcast_to(levels, (*cells, 3)))
        return np.asarray(pattern.resize((side, side), int(rng.choice([0, 2]))), np.float32)
    card = Image.new("RGB", (side, side), tuple(rng.choice([0, 30, 128, 255], 3).tolist()))
    for _ in range(rng.integers(8)):
        stamp(card, rng)
    return np.asarray(card, np.float32)
