"""Frames that say nothing about the blade, so that the right answer is "unusable".

Each kind is called as those of `weather` are.
"""

import io
from functools import partial

import numpy as np
from PIL import Image, ImageDraw

from benchmarks.winter.paint import blend, blur, encode, grain, noise, pixels, ramp, tinted
from benchmarks.winter.weather import crystals, fog


def snow_on_lens(image, spell, moment):
    """Pack the lens with snow, which daylight shines through."""
    level = spell.uniform(120, 215) + sum(
        depth * noise(image.shape, cell, spell) for depth, cell in ((16, 260), (6, 50), (3, 10))
    )
    return grain(blend(blur(image, 40), tinted(level, (0.93, 0.98, 1.05)), 0.92), 1.5, moment)


def thick_frost(image, spell, moment):
    """Frost the whole lens, so that only patches of colour come through."""
    frost = tinted(135 + 110 * crystals(image.shape, spell), (0.94, 0.98, 1.03))
    return grain(blend(blur(image, 45), blur(frost, spell.uniform(0.5, 2)), 0.8), 1.5, moment)


def hand_or_tape(image, spell, moment):
    """Cover the lens with fingers or strips of tape, with light leaking between them."""
    rows, columns = np.indices(image.shape[:2], np.float32) / image.shape[1]
    across = rows + spell.uniform(-0.6, 0.6) * columns + 0.01 * noise(image.shape, 200, spell)
    seams = ramp(np.cos(across * spell.uniform(15, 30)), 0.6, 1)
    colour = ((1.5, 0.7, 0.55), (1, 1, 1.05), (1.3, 1.05, 0.6))[spell.integers(3)]
    level = spell.uniform(60, 120) * (1 + spell.choice((-0.4, 0.5)) * seams)
    return grain(tinted(level + 8 * noise(image.shape, 300, spell), colour), 2.5, moment)


def night(image, spell, moment):
    """Leave the sensor's noise, and a few far lamps."""
    pen = ImageDraw.Draw(lamps := Image.new("RGB", image.shape[1::-1]))
    for place in spell.uniform((0, 0.5), 1, (spell.integers(5), 2)) * lamps.size:
        pen.circle(tuple(place), 2.5, (255, int(spell.integers(40, 220)), 40))
    dark = image * np.float32(spell.uniform(0.002, 0.012)) + spell.uniform(3, 14)
    return grain(pixels(dark + blur(np.asarray(lamps), 2)), spell.uniform(2, 6), moment)


def static(image, spell, moment):
    """Return noise, in grey or in colour."""
    shape = (*image.shape[:2], spell.choice((1, 3)))
    return np.broadcast_to(moment.integers(256, size=shape, dtype=np.uint8), image.shape).copy()


def no_signal(image, spell, moment):
    """Return a recorder's card: a message on a plain screen, or on colour bars."""
    bars = [(r, g, b) for g in (191, 0) for r in (191, 0) for b in (191, 0)]
    colours = (bars, [(10, 20, 190)], [(70, 70, 70)])[spell.integers(3)]
    card = Image.fromarray(np.uint8([colours])).resize(image.shape[1::-1], Image.NEAREST)
    centre, size = (card.width / 2, card.height / 2), card.height * spell.uniform(0.07, 0.16)
    ImageDraw.Draw(card).text(centre, "NO SIGNAL", "white", anchor="mm", font_size=size)
    return np.asarray(card)


def broken_jpeg(image, spell, moment):
    """Decode a file whose transfer broke off in its first rows; the decoder fills in the rest."""
    # A cut by the file's length would leave the blade in sight under a plain sky, which is short.
    rows = 16 * max(1, int(spell.uniform(0.03, 0.1) * len(image) / 16))
    sent = encode(image, 85)[: len(encode(image[:rows], 85)) + int(spell.integers(200))]
    return np.asarray(Image.open(io.BytesIO(sent.rstrip(b"\xff") + b"\xff\xd9")))


BLIND = {
    "snow on lens": snow_on_lens,
    "thick frost": thick_frost,
    "hand or tape": hand_or_tape,
    "night": night,
    "dense fog": partial(fog, density=(0.988, 0.998)),
    "noise": static,
    "no signal": no_signal,
    "broken JPEG": broken_jpeg,
}
