"""Rime and glaze on a blade's leading edge, as a layer to lay over the frame."""

from functools import cache
from types import SimpleNamespace

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.icing_test_set import ice_photos
from benchmarks.winter.paint import grey, noise, pixels, ramp, tinted

# How far the ice sticks out at the tip, and how far back it covers the blade, in chords.
ICES = {
    "thin rime": ((0.04, 0.11), (0.08, 0.2)),
    "thick rime": ((0.18, 0.35), (0.3, 0.7)),
    "glaze": ((0.06, 0.12), (0.4, 0.9)),
}
SMALLEST = 2500  # Pixels. Smaller parts of a mask are far turbines, or slivers behind the tower.
MARGIN = 70  # Pixels round a blade that its ice may reach.


@cache
def textures():
    """Return the fine detail of the test photos' ice, with a deviation of 1."""
    found = [np.asarray(photo.convert("L"), np.float32) for photo in ice_photos("test")]
    found = [each - ndimage.gaussian_filter(each, 5) for each in found]
    return [(each / each.std()).clip(-2.5, 2.5) for each in found]


def _axes(blade, tower, rng):
    """Place each pixel along the span, and by its depth behind the leading edge."""
    rows, columns = np.indices(blade.shape, np.float32)
    x, y = np.float32(np.linalg.eigh(np.cov(columns[blade], rows[blade]))[1][:, 1])
    along, across = columns * x + rows * y, rows * x - columns * y
    along -= along[blade].min()
    length = int(along[blade].max()) + 1
    station = along.astype(int).clip(0, length - 1)
    low, high = np.full(length, np.inf), np.full(length, -np.inf)
    np.minimum.at(low, station[blade], across[blade])
    np.maximum.at(high, station[blade], across[blade])
    known = np.flatnonzero(np.isfinite(low))
    low, high = (np.interp(np.arange(length), known, edge[known]) for edge in (low, high))
    low, high = (np.float32(ndimage.uniform_filter1d(edge, 5)) for edge in (low, high))
    width = high - low
    # The root is the end by the nacelle or, with none in sight, the wider one.
    if tower.sum() > 300:
        backwards = np.median(along[tower]) > length / 2
    else:
        backwards = np.median(width[: length // 2]) < np.median(width[length // 2 :])
    along = length - along if backwards else along
    depth = across - low[station] if rng.random() < 0.5 else high[station] - across
    # Close-ups get no more ice than this chord would, or it would fill the frame.
    chord = float(min(np.quantile(width, 0.7), 130))
    return SimpleNamespace(
        along=along, depth=depth, length=length, chord=chord, width=width[station]
    )


def _wave(position, cell, rng):
    """Return noise from -1 to 1 along a line. It is joined by straight lines, so it has corners."""
    knots = rng.uniform(-1, 1, 512).astype(np.float32)
    step, rest = np.divmod(position / np.float32(cell), 1)
    step = step.astype(int)
    return knots[step % 512] * (1 - rest) + knots[(step + 1) % 512] * rest


def _texture(axes, rng):
    """Lay a photo's ice along the blade."""
    photo, zoom = textures()[rng.integers(len(textures()))], rng.uniform(0.8, 1.5)
    places = [each * zoom + rng.integers(500) for each in (axes.along, axes.depth)]
    rows, columns = (
        np.abs(place.astype(int) % (2 * side - 2) - side + 1)
        for place, side in zip(places, photo.shape, strict=True)
    )
    return photo[rows, columns]


def _icicles(axes, rng):
    """Return how far icicles reach, from 0 to 1. Spin slants them towards the tip."""
    slanted = axes.along + rng.uniform(0, 0.7) * axes.depth.clip(max=0)
    slot, rest = np.divmod(slanted / max(7, axes.chord / 7), 1)
    lengths = (rng.random(512) ** 2 * (rng.random(512) < 0.7)).astype(np.float32)
    return lengths[slot.astype(int) % 512] * (1 - np.abs(rest - 0.5) / 0.35).clip(0)


def _shape(axes, blade, kind, growth, rng):
    """Return where the ice is, and its texture."""
    out, back = (rng.uniform(*limits) * axes.chord * growth for limits in ICES[kind])
    along, depth, chord = axes.along, axes.depth, axes.chord
    start = rng.uniform(-0.1, 0.4) * axes.length
    amount = ramp(along, start, start + 25) * (0.35 + 0.65 * ramp(along, start, axes.length))
    amount *= ramp(-along, -axes.length - 3, -axes.length + 3) * (along > 0)
    if rng.random() < 0.4:  # A piece has broken off.
        gap = rng.uniform(0.3, 0.8) * axes.length
        amount *= np.abs(along + 0.4 * depth - gap) > rng.uniform(0.02, 0.07) * axes.length
    texture = _texture(axes, rng)
    feathers = along + rng.uniform(0, 0.6) * depth
    jagged = 0.3 * _wave(along, chord / 2, rng) + 0.45 * _wave(feathers, max(3, chord / 14), rng)
    reach = max(out, 4) * amount * (1 + jagged * (0.5 if kind == "glaze" else 1))
    if kind == "glaze":
        reach += min(0.6 * chord * growth, 55) * amount * _icicles(axes, rng)
    patchy = noise(blade.shape, max(4, chord / 8), rng)
    cover = max(back, 6) * amount * (1 + 0.3 * _wave(along, chord / 2, rng) + 0.15 * patchy)
    runback = _wave(along - 0.3 * depth, max(2.5, chord / 25), rng) > 0.55
    runback &= depth < cover * (1.7 + _wave(along, 9, rng))
    patches = patchy + 0.4 * texture > 0.5 + 0.45 * depth / (cover + 0.01)
    ridge = (depth > -reach) & (depth < np.minimum(cover, axes.width))
    return (ridge | blade & (runback | patches)) & (amount > 0.02), texture


def _surface(axes, ice, texture, light, kind, rng):
    """Light the ice's relief, and return its brightness and opacity."""
    body = ndimage.gaussian_filter(np.float32(ice), 1.5)
    lumps = noise(ice.shape, max(3.5, axes.chord / 14), rng)
    down, right = np.gradient(body * (3.5 + 0.9 * lumps))
    slope = down + rng.uniform(-0.8, 0.8) * right  # The light comes from above.
    if kind == "glaze":
        # Clear ice shows what is behind it, but for dark rims and the glints of the sky.
        glint = ramp(slope + 0.25 * texture, 0.45, 0.8)
        rim = ramp(-slope + 0.1 * texture, 0.1, 0.8)
        level = light * (0.8 - 0.4 * rim) * (1 - glint) + min(1.4 * light, 265) * glint
        return level, 0.35 + 0.55 * np.maximum(glint, rim) + 0.15 * (axes.depth < 0)
    shade = 0.96 + 0.15 * slope.clip(-2, 0.6) + rng.uniform(0.03, 0.06) * texture
    return min(light * rng.uniform(1, 1.15), 250) * shade, rng.uniform(0.88, 1)


def _softness(level, blade):
    """Estimate the blur of a blade's outline, as a Gaussian's deviation in pixels."""
    outline = np.argwhere((blade ^ ndimage.binary_erosion(blade, border_value=1))[6:-6, 6:-6])
    windows = np.lib.stride_tricks.sliding_window_view(level, (13, 13))[*outline[::10].T]
    steepest = np.hypot(*np.gradient(windows, axis=(1, 2))).max((1, 2))
    seen = np.median(np.ptp(windows, axis=(1, 2)) / (steepest + 1)) / np.sqrt(2 * np.pi)
    return float(np.sqrt(np.clip(seen**2 - 0.6, 0.36, 4)))  # Differences add a blur of their own.


def ice_layer(image, parts, kind, rng, growth=1.0):
    """Return ice for each blade of a frame, as an RGBA picture, and its mask.

    ``parts`` is 1 on blades and 2 on the tower. The same seed with more ``growth`` gives the same
    ice, thicker.
    """
    layer, mask = np.zeros((*parts.shape, 4), np.uint8), np.zeros(parts.shape, bool)
    numbers = ndimage.label(parts == 1)[0]
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        box = tuple(slice(max(side.start - MARGIN, 0), side.stop + MARGIN) for side in box)
        blade, tower = numbers[box] == number, parts[box] == 2
        if blade.sum() < SMALLEST:
            continue
        axes = _axes(blade, tower, rng)
        ice, texture = _shape(axes, blade, kind, growth, rng)
        ice &= ~tower
        light = float(np.quantile(grey(image[box])[blade], 0.75))
        level, opacity = _surface(axes, ice, texture, light, kind, rng)
        # Ice that was sharper than the blade would give itself away.
        softness = _softness(grey(image[box]), blade)
        level = ndimage.gaussian_filter(level, softness - 0.3)
        alpha = ndimage.gaussian_filter(np.float32(ice * opacity), softness)
        # Ice is lit as the blade is, and is a little bluer.
        colour = image[box][blade].mean(0)
        colour = (colour / colour.mean()) ** 0.7 * [0.98, 1, 1.01]
        piece = np.dstack([tinted(level, colour), pixels(255 * alpha)])
        np.copyto(layer[box], piece, where=piece[..., 3:] > layer[box][..., 3:])
        mask[box] |= ice
    return Image.fromarray(layer), mask


def overlay(image, layer):
    """Lay an RGBA picture over a frame."""
    frame = Image.fromarray(image)
    frame.paste(layer, mask=layer)
    return np.asarray(frame)
