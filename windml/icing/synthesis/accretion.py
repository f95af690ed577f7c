"""The shape in which ice grows on a blade."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from windml.arrays import Flags, Floats
from windml.icing.synthesis import surface
from windml.icing.synthesis.noise import lumps, profile, tiled
from windml.icing.synthesis.outline import Outline, outlines
from windml.vision.segmentation.weather import log_uniform

GLAZE = 0.3  # The share of the blades whose ice is clear.
FLAT = 0.15  # The share that is seen from where no ridge shows against the background.


class Iced(NamedTuple):
    """An image, and which of its pixels are ice."""

    image: NDArray[np.uint8]
    ice: Flags


def accrete(
    image: NDArray[np.uint8],
    mask: Flags,
    texture: Floats,
    coverage: float,
    leading_edge: str | None,
    rng: Generator,
    *,
    ice: bool = True,
) -> Iced:
    """Grow rime or glaze over a share of each blade, and out from its leading edge.

    The texture, of deviation up to 1, gives the surface. Without ``ice``, the same share gets a
    smooth film, which leaves only the traces of the pasting.
    """
    result, covered = image.copy(), np.zeros(mask.shape, bool)
    is_glaze, has_ridge = ice and rng.random() < GLAZE, ice and rng.random() > FLAT
    for outline in outlines(mask, leading_edge, rng):
        grain = max(outline.width / 90, 0.7) * log_uniform(rng, 0.6, 1.8)
        relief = _relief(texture, outline.blade.shape, grain, rng) * ice
        depth = _crust(outline, coverage, relief, grain, rng)
        if has_ridge:
            depth = np.maximum(depth, _ridge(outline, coverage, relief, is_glaze, rng))
        depth = np.where(outline.ahead <= outline.reach, depth, -2)
        if is_glaze:  # It ranges from pebbled to as smooth as glass.
            relief = relief * rng.choice([0.1, 0.4, 1]).item()
        look = surface.glaze if is_glaze else surface.rime if ice else surface.film
        pixels = result[outline.box].astype(np.float32)
        painted = look(pixels, outline.blade, surface.Body(depth, relief, grain), rng)
        near = outline.ahead <= outline.reach
        result[outline.box][near] = np.rint(painted[near].clip(0, 255))
        covered[outline.box] |= (depth > 0) & ice
    return Iced(result, covered)


def _relief(texture: Floats, shape: tuple[int, ...], grain: float, rng: Generator) -> Floats:
    """Lay the texture at two scales, as ice has lumps as well as grain."""
    fine, coarse = (tiled(texture, shape, size, rng) for size in (grain, grain * rng.uniform(2, 4)))
    mix = rng.uniform(0.2, 1.2)
    return float(np.cos(mix)) * fine + float(np.sin(mix)) * coarse


def _crust(
    outline: Outline, coverage: float, relief: Floats, grain: float, rng: Generator
) -> Floats:
    """Return about how many pixels inside the ice on the blade's surface each place lies."""
    blade, width = outline.blade, max(outline.width, 4)
    behind = np.where(blade, -outline.ahead, 0)
    chord = width * (1 - 0.5 * outline.span)
    growth = rng.uniform(0, 0.5) * outline.span - behind / chord
    patchy = rng.uniform(0.02, 0.12) if rng.random() < 0.6 else rng.uniform(0.12, 0.6)
    growth = growth + patchy * lumps(blade.shape, width * log_uniform(rng, 0.12, 0.9), rng)
    growth += rng.uniform(0.01, 0.06) * (relief + lumps(blade.shape, 4 * grain, rng))
    if rng.random() < 0.5:  # Water that ran back, and froze in streaks.
        slanted = outline.along - rng.uniform(0, 0.7) * behind
        growth += rng.uniform(0.1, 0.5) * profile(slanted, grain * rng.uniform(1.5, 5), rng) ** 4
    excess = growth - np.quantile(growth[blade], 1 - coverage)
    return np.where(blade, excess * width / (1 + 4 * patchy), -2).astype(np.float32)


def _ridge(
    outline: Outline, coverage: float, relief: Floats, is_glaze: bool, rng: Generator
) -> Floats:
    """Return the same for the ice that sticks out, which is thickest at the tip."""
    ahead = np.where(np.isfinite(outline.ahead), outline.ahead, 1e4)
    tallest = outline.width * log_uniform(rng, 0.07, 0.4) * (0.6 + coverage)
    # On a distant blade, heavy ice can be wider than the blade itself.
    least = rng.uniform(2.5, 6) if rng.random() < 0.7 else rng.uniform(6, 16)
    tallest = float(np.clip(tallest, least, outline.reach - 1))
    start = rng.uniform(-1, 0.4)
    height = tallest * ((outline.span - start) / (1 - start)).clip(0, 1) ** rng.uniform(0.5, 1.3)
    if rng.random() < 0.3:  # Pieces have been shed.
        height *= profile(outline.along, outline.width * rng.uniform(0.3, 1.5) + 4, rng) > 0.3
    leaning = outline.along - rng.uniform(-0.5, 0.9) * ahead.clip(0, tallest)
    step = max(tallest * log_uniform(rng, 0.1, 1.3), 1.2)
    jagged = 0.65 * profile(leaning, step, rng) + 0.35 * profile(leaning, 1 + step / 3, rng)
    if is_glaze:
        icicles = (profile(leaning, max(step / 2, 1.5), rng) - rng.uniform(0.45, 0.75)).clip(0)
        height = height * (0.25 + 0.3 * jagged + rng.uniform(2, 9) * icicles)
    else:
        height = height * (1 + rng.uniform(0.6, 2.2) * (jagged - 0.65) + 0.08 * relief)
    height = height.clip(0, outline.reach - 1)
    foot = np.minimum(height, 1 + outline.width * coverage / 4)  # It grips the blade.
    return np.where(height > 0.5, np.minimum(height - ahead, ahead + foot + 1), -2)
