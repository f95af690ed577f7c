"""How a body of ice looks in the light that falls on its blade."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from windml.arrays import Flags, Floats
from windml.icing.synthesis.noise import blend, lumps
from windml.vision.segmentation.weather import log_uniform

COARSE = 4  # Light varies slowly, so it is worked out on every fourth pixel.


class Body(NamedTuple):
    """How many pixels inside the ice each place lies, the surface's relief, and its grain."""

    depth: Floats
    relief: Floats
    grain: float


def rime(pixels: Floats, blade: Flags, body: Body, rng: Generator) -> Floats:
    """Return the image with white, opaque ice, which is rough and casts a shadow."""
    light = _light(pixels, blade)
    grey = light.mean(2, keepdims=True)
    # Rime scatters the sky's light too, so it is brighter than a blade in the shade.
    sky = float(np.quantile(pixels[::COARSE, ::COARSE].mean(2), 0.9))
    level = grey * rng.uniform(0.97, 1.25) + rng.uniform(0, 0.7) * (sky - grey).clip(15)
    level += rng.uniform(0, 110) * (rng.random() < 0.25)  # The sun may reach only the ice.
    level = np.minimum(level, rng.uniform(225, 262))
    tint = (1 + rng.uniform(0.5, 1) * (light / (grey + 1) - 1).clip(-0.2, 0.2)) * (
        1 + rng.uniform(0, 0.025) * np.array([-1, 0, 1], np.float32)
    )
    sun = _sun(rng)
    roughness = log_uniform(rng, 0.018, 0.17)
    hollows = -rng.uniform(0, 0.8) * (-body.relief - 0.4).clip(0)
    shade = roughness * (0.5 * body.relief + hollows + rng.uniform(0.3, 1.3) * _slope(body, sun))
    ice = level * tint * np.exp(shade.clip(-0.8, 0.15))[..., None]
    opacity = _opacity(body, rng)
    away = tuple(np.rint(-sun * (1 + body.grain * rng.uniform(0, 2.5))).astype(int))
    shadow = ndimage.uniform_filter(np.roll(opacity, away, (0, 1)), 3) * blade
    shaded = pixels * (1 - rng.uniform(0, 0.35) * shadow)[..., None]
    if rng.random() < 0.4:  # Thin rime lets the paint show through.
        thin = rng.uniform(0.6, 0.9) + rng.uniform(0, 0.3) * body.relief
        opacity = opacity * np.where(blade, thin.clip(0.15, 1), 1)
    return blend(shaded, ice, opacity)


def glaze(pixels: Floats, blade: Flags, body: Body, rng: Generator) -> Floats:
    """Return the image with clear ice, which bends what lies behind it, and glints."""
    sun = _sun(rng)
    slope, side = _slope(body, sun), _slope(body, sun[::-1] * (1, -1))
    bent = np.indices(blade.shape) + rng.uniform(0.5, 2.5) * body.grain * np.stack([slope, side])
    rows, columns = (
        axis.round().astype(int).clip(0, size - 1)
        for axis, size in zip(bent, blade.shape, strict=True)
    )
    light = _light(pixels, blade)
    milky = np.where(blade, rng.uniform(0, 0.4), rng.uniform(0.2, 0.85))
    ice = blend(pixels[rows, columns], light * rng.uniform(0.85, 1.15) + 15, milky)
    rim = np.exp(-body.depth.clip(0) / (0.5 + body.grain)) * rng.uniform(-0.3, 0.15)
    ice *= (rng.uniform(0.86, 1.03) + log_uniform(rng, 0.04, 0.15) * slope + rim)[..., None]
    ice *= 1 + rng.uniform(0, 0.07) * np.array([-1, 0, 1], np.float32)
    glints = (slope - rng.uniform(0.8, 1.8)) * rng.uniform(1, 3)
    ice = blend(ice, np.minimum(light * 1.3 + 70, 255), glints.clip(0, 1))
    return blend(pixels, ice, _opacity(body, rng))


def film(pixels: Floats, blade: Flags, body: Body, rng: Generator) -> Floats:
    """Return the image with a smooth patch that is no ice."""
    paint = _light(pixels, blade) * rng.uniform(0.88, 1.1)
    return blend(pixels, paint, rng.uniform(0.3, 0.9) * (body.depth / 12).clip(0, 1))


def _sun(rng: Generator) -> Floats:
    angle = rng.uniform(0, 2 * np.pi)
    return np.array([np.sin(angle), np.cos(angle)], np.float32)


def _slope(body: Body, towards: Floats) -> Floats:
    """Return how much each place faces a direction, with a deviation of about one."""
    rounded = np.sqrt(body.depth.clip(0, 6 * body.grain) / body.grain)
    height = ndimage.gaussian_filter(body.relief + rounded, 0.6 * body.grain, truncate=2.5)
    slope = -ndimage.sobel(height, 0) * towards[0] - ndimage.sobel(height, 1) * towards[1]
    return slope / (slope[body.depth > -1].std() + 1e-3) if body.depth.max() > -1 else slope


def _opacity(body: Body, rng: Generator) -> Floats:
    ragged = body.depth + 0.3 * lumps(body.depth.shape, 2, rng).clip(-1.5, 1.5)
    opacity = (0.5 + ragged / rng.uniform(0.8, 2)).clip(0, 1).astype(np.float32)
    return ndimage.gaussian_filter(opacity, rng.uniform(0.3, 0.7), truncate=2)


def _light(pixels: Floats, blade: Flags) -> Floats:
    """Return the blade's colour without its detail, carried on beyond its edges."""
    inner = ndimage.binary_erosion(blade, iterations=2, border_value=1)
    known = (inner if inner[::COARSE, ::COARSE].any() else blade)[::COARSE, ::COARSE]
    if not known.any():
        return np.broadcast_to(pixels[blade].mean(0), pixels.shape)
    nearest = ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True)
    spread = ndimage.uniform_filter(pixels[::COARSE, ::COARSE][tuple(nearest)], (5, 5, 1))
    return spread.repeat(COARSE, 0).repeat(COARSE, 1)[: blade.shape[0], : blade.shape[1]]
