"""Generated damage. A painter takes a site on a blade, and returns layers of colour and cover."""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

# Laminate, filler, primer and bare resin.
UNDERNEATH = [(165, 135, 85), (190, 170, 110), (120, 130, 85), (115, 105, 95), (105, 70, 45)]
UNDERNEATH += [(70, 70, 72), (200, 185, 160), (150, 95, 70)]


@dataclass
class Site:
    """Each pixel's place along and across the blade, from a point on it."""

    along: np.ndarray
    across: np.ndarray
    centre: np.ndarray
    heading: float
    width: float  # The blade's, in pixels.
    depth: np.ndarray | None = None  # Each pixel's distance from the blade's edge.


def noise(shape, grain, rng, octaves=4):
    """Return fractal noise with a standard deviation of one."""
    total = np.zeros(shape, np.float32)
    for octave in range(octaves):
        cells = np.ceil(np.divide(shape, max(grain / 2**octave, 1))).astype(int) + 2
        coarse = Image.fromarray(rng.standard_normal(cells, np.float32))
        total += 0.6**octave * np.asarray(coarse.resize(shape[::-1], Image.Resampling.BICUBIC))
    return total / total.std()


def _ragged(site, length, breadth, rng, roughness=0.25):
    """Return a field that is one in the middle of a ragged patch, and zero on its outline."""
    field = 1 - np.hypot(2 * site.along / length, 2 * site.across / breadth)
    return field + roughness * noise(field.shape, min(length, breadth) / 2, rng) * (field > -0.6)


def _fibres(site, rng, contrast):
    """Return the streaks of bare laminate, as a factor on its colour."""
    turn = rng.choice([0, 0, 0.8, 1.57]) + rng.normal(0, 0.1)
    across = site.across * np.cos(turn) + site.along * np.sin(turn)
    streaks = rng.normal(size=997)[(across / rng.uniform(1, 3)).astype(int) % 997]
    mottle = noise(across.shape, rng.uniform(5, 25), rng)
    return np.exp(contrast * (0.6 * streaks * (mottle > -0.3) + 0.7 * mottle))[..., None]


def _underneath(rng):
    return rng.choice(UNDERNEATH) * rng.uniform(0.6, 1.15) + rng.normal(0, 5, 3)


def _line(site, length, thickness, wander, turn, rng, branches=0):
    """Return the cover of a jagged line that tapers towards its ends."""
    sheet = Image.new("L", (2 * site.along.shape[1], 2 * site.along.shape[0]))
    draw, start = ImageDraw.Draw(sheet), None
    for _ in range(1 + branches):
        headings = (
            site.heading + turn + rng.normal(0, wander, 30) + rng.normal(0, wander / 5, 30).cumsum()
        )
        path = np.c_[np.cos(headings), np.sin(headings)].cumsum(0) * length / 30
        path += site.centre - path[15] if start is None else start - path[0]
        widths = thickness * np.sin(np.linspace(0.25, 2.9, 29)) * rng.uniform(0.5, 1.4, 29)
        for at, width in enumerate(widths):
            draw.line((2 * path[at : at + 2]).ravel().tolist(), 255, max(round(2 * width), 1))
        start, length, thickness = rng.choice(path), length * rng.uniform(0.2, 0.5), thickness * 0.7
        turn += rng.normal(0, 0.8)
    return np.asarray(sheet.reduce(2), np.float32) / 255


def _fringe(cover, reach, rng):
    """Return the paint that has flaked off beside a line."""
    near = ndimage.gaussian_filter(cover, reach)
    return (
        8 * (near / (near.max() + 1e-6) * (1 + 0.7 * noise(near.shape, 5 * reach, rng)) - 0.5)
    ).clip(0, 1)


def crack(site, rng):
    """Paint a hairline, mostly along the blade."""
    turn = rng.normal(0, 0.08) if rng.random() < 0.6 else rng.uniform(0, np.pi)
    length = site.width * rng.uniform(0.35, 1 + 1.5 * np.cos(turn) ** 8)
    cover = _line(
        site, length, rng.uniform(0.9, 3), rng.uniform(0.03, 0.45), turn, rng, rng.poisson(0.6)
    )
    layers = [(rng.uniform(0.1, 0.7) * _underneath(rng), cover * rng.uniform(0.4, 1))]
    if rng.random() < 0.4:
        layers.insert(
            0, (_underneath(rng), _fringe(cover, rng.uniform(1.5, 4), rng) * rng.uniform(0.4, 1))
        )
    return layers


def split(site, rng):
    """Paint shells that have come apart, with a dark gap and torn lips."""
    thickness = max(site.width * rng.uniform(0.015, 0.09), 2.5)
    length = site.width * rng.uniform(0.6, 3)
    cover = _line(
        site, length, thickness, rng.uniform(0.02, 0.2), rng.normal(0, 0.06), rng, rng.poisson(0.4)
    )
    lips = (
        _underneath(rng) * _fibres(site, rng, 0.2),
        _fringe(cover, thickness * rng.uniform(0.4, 1.2), rng),
    )
    return [lips, (rng.uniform(0.05, 0.4) * _underneath(rng), cover)][rng.random() < 0.25 :]


def burn(site, rng):
    """Paint a lightning strike: soot, and often torn laminate and a hole in its middle."""
    length = site.width * np.exp(rng.uniform(np.log(0.2), np.log(2.4)))
    field = _ragged(
        site, length, min(length, site.width) * rng.uniform(0.3, 1.1), rng, rng.uniform(0.05, 0.3)
    )
    soot = (field * rng.uniform(1.5, 6)).clip(0, 1) * rng.uniform(0.55, 0.97)
    layers = [
        (
            rng.uniform(15, 60) * np.array([rng.uniform(1, 1.5), 1, 0.9]) * _fibres(site, rng, 0.2),
            soot,
        )
    ]
    for level, shade in ((rng.uniform(0.1, 0.6), 1), (rng.uniform(0.6, 0.85), 0.15)):
        if rng.random() < 0.6:
            torn = (15 * (field + 0.15 * noise(field.shape, length / 8, rng) - level)).clip(
                0, 1
            ) * (field > 0)
            layers.append((shade * _underneath(rng) * _fibres(site, rng, 0.35), torn))
    return layers


def peeling(site, rng):
    """Paint a patch where the coating is gone."""
    length = site.width * np.exp(rng.uniform(np.log(0.12), np.log(1.6)))
    breadth = max(min(length * rng.uniform(0.25, 1), 0.8 * site.width), 5)
    field = _ragged(site, length, breadth, rng, rng.uniform(0.12, 0.35))
    inner = _underneath(rng) * _fibres(site, rng, rng.uniform(0.03, 0.25))
    return [
        (_underneath(rng), (breadth * field / 2).clip(0, 1)),
        (inner, (breadth * (field - rng.uniform(0.03, 0.4)) / 2).clip(0, 1)),
    ]


def erosion(site, rng):
    """Paint a band of pits, which run together in its middle."""
    breadth = max(site.width * rng.uniform(0.06, 0.3), 6)
    field = _ragged(site, site.width * rng.uniform(0.5, 3), breadth, rng, 0.15)
    pits = (field + 0.35 * noise(field.shape, rng.uniform(3, 12), rng, 2) - 0.35) * (field > 0)
    return [(0.8 * _underneath(rng) * _fibres(site, rng, 0.2), (10 * pits).clip(0, 1))]


def chip(site, rng):
    """Paint a hole or chip of a few pixels."""
    length = rng.uniform(5, 22)
    field = _ragged(site, length, max(length * rng.uniform(0.4, 1), 4), rng)
    return [(_underneath(rng) * rng.uniform(0.1, 0.8), (4 * field).clip(0, 1))]


def open_seam(site, rng):
    """Paint a bond line that has opened. It follows the blade's outline, with grime beside it."""
    reach = site.width * rng.uniform(0.3, 1.3)
    taper = (1 - (site.along**2 + (2 * site.across) ** 2 * 0.4) / reach**2).clip(0, 1)
    wobble = noise(taper.shape, 40, rng)
    aside = np.abs(site.depth - site.width * rng.uniform(0.01, 0.1) - rng.uniform(0, 1.5) * wobble)
    gap = rng.uniform(1, 1.5 + 0.02 * site.width) * np.sqrt(taper) * (1 + 0.25 * wobble)
    grime = taper * np.exp(-aside / (site.width * rng.uniform(0.02, 0.12))) * rng.uniform(0, 0.9)
    dark = rng.uniform(0.08, 0.4) * _underneath(rng)
    return [(dark, grime), (0.6 * dark, (gap - aside).clip(0, 1) * rng.uniform(0.6, 1))]


def scuffing(site, rng):
    """Paint wear that the air has drawn out into streaks from the blade's edge."""
    reach, breadth = site.width * rng.uniform(0.4, 1.6), site.width * rng.uniform(0.06, 0.3)
    taper = (1 - (site.along**2 + (2 * site.across) ** 2) / reach**2).clip(0, 1)
    place = (site.along + rng.normal(0, 0.4) * site.depth) / rng.uniform(1.5, 5)
    lengths = breadth * rng.random(997)[place.astype(int) % 997] ** 2
    cover = ((lengths * taper - site.depth) / 3 + 0.7 * noise(taper.shape, 6, rng, 2)).clip(0, 1)
    return [(rng.uniform(0.2, 0.7) * _underneath(rng), cover * (site.depth < breadth * taper))]


def teeth(site, rng, gap):
    """Return the shading of a strip of vortex generators, with a gap of so many teeth."""
    pitch = np.exp(rng.uniform(np.log(3.5), np.log(30)))
    height, phase = pitch * rng.uniform(0.5, 1.1), site.along / pitch + gap / 2
    across = np.abs(site.across) / height
    lean = (phase + rng.uniform(0.1, 0.5) * site.across / height * (np.floor(phase) % 2 - 0.5)) % 1
    fins = (1.5 - np.abs(lean - 0.4) * 8).clip(0, 1) - 0.35 * (1.5 - np.abs(lean - 0.7) * 8).clip(
        0, 1
    )
    missing = (phase > 0) & (phase < gap)
    shade = np.where(missing, rng.uniform(0.02, 0.25), fins * rng.uniform(0.15, 0.55)) * (
        across < 0.5
    )
    shade += rng.uniform(0.05, 0.3) * (1 - np.abs(site.across - height / 2)).clip(0, 1)
    return shade, missing & (across < 0.5 + 5 / height)


# Each painter's share of all defects, and its chance of lying on the blade's edge.
PAINTERS = {crack: (0.17, 0.15), split: (0.12, 0.6), burn: (0.19, 0.4), peeling: (0.12, 0.5)}
PAINTERS |= {erosion: (0.07, 0.9), chip: (0.06, 0.2), open_seam: (0.19, 1), scuffing: (0.08, 1)}
