"""Training photos: real and drawn blades, with harmless features and with generated damage."""

import string
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage

from benchmarks.marks.defects import PAINTERS, Site, noise, teeth

SIDE = 640
SHAPE = (SIDE, SIDE)
ROWS, COLUMNS = np.indices(SHAPE, np.float32)


def _site(centre, heading, width):
    x, y = COLUMNS - np.float32(centre[0]), ROWS - np.float32(centre[1])
    cos, sin = float(np.cos(heading)), float(np.sin(heading))
    return Site(x * cos + y * sin, y * cos - x * sin, np.array(centre, float), heading, width)


def _heading(rng):
    return (
        rng.uniform(0, 2 * np.pi)
        if rng.random() < 0.5
        else rng.integers(4) * np.pi / 2 + rng.normal(0, 0.15)
    )


def real_blade(photo, mask, rng):
    """Return a turned close-up of a real blade, and its mask."""
    depth = ndimage.distance_transform_edt(mask)
    y, x = rng.choice(np.argwhere(depth > 0.3 * depth.max()))
    zoom = np.clip(SIDE * rng.uniform(0.15, 0.6) / (2 * depth.max()), 1, 3.5)
    site = _site(SIDE * rng.uniform(0.35, 0.65, 2), _heading(rng), 0)
    where = [y + site.across / zoom, x + site.along / zoom]
    planes = [*np.asarray(photo, np.float32).transpose(2, 0, 1), mask.astype(np.float32)]
    *colours, cover = (
        ndimage.map_coordinates(plane, where, order=1, mode="mirror") for plane in planes
    )
    return np.stack(colours, 2), cover > 0.5


def against_the_light(photo, turbine, rng):
    """Return a whole turbine in other light, often as a silhouette."""
    shade = ndimage.gaussian_filter(turbine.astype(np.float32), 0.7) * rng.uniform(0, 0.9)
    image = Image.fromarray((np.asarray(photo) * (1 - shade[..., None])).astype(np.uint8))
    return image.rotate(rng.normal(0, 4), Image.Resampling.BILINEAR).transpose(rng.integers(2))


def drawn_blade(background, rng):
    """Return a sharp blade, or its tip, before a background or the sky, and its mask."""
    width = SIDE * np.exp(rng.uniform(np.log(0.12), np.log(1.0)))
    site = _site(SIDE * rng.uniform(0.4, 0.6, 2), _heading(rng), width)
    half = width / 2 * (1 - site.along * rng.uniform(0, 0.35) / SIDE)
    if rng.random() < 0.65:
        to_tip = (SIDE * rng.uniform(0.15, 0.45) - site.along) / (width * rng.uniform(0.5, 2.5))
        half = half * np.sqrt(1 - (1 - to_tip.clip(0, 1)) ** 2)
    across = site.across - rng.uniform(-0.9, 0.9) * (width / 2 - half)
    cover, chord = (half - np.abs(across)).clip(0, 1), (across / (half + 1)).clip(-1, 1)
    light = 1 + rng.uniform(-0.2, 0.2) * chord - rng.uniform(0, 0.35) * chord**4
    light = light + rng.uniform(0, 0.025) * noise(SHAPE, 150, rng, 7)
    paint = (
        rng.uniform(70, 250)
        * (1 + np.array([-1, 0, 1]) * rng.uniform(-0.03, 0.12))
        * np.ones((*SHAPE, 1))
    )
    if rng.random() < 0.2:
        band = (site.along / rng.uniform(200, 900) + rng.random()) % 1 < 0.5
        paint[band] = rng.uniform([150, 30, 25], [220, 80, 60])
    if rng.random() < 0.5:
        clouds = (0.4 * noise(SHAPE, 250, rng, 6) + rng.uniform(-0.6, 1.2)).clip(0, 1)[..., None]
        blue = rng.uniform(0.7, 1.1) * np.array([rng.uniform(70, 150), 165, 230])
        background = blue + clouds * (rng.uniform(170, 250) - blue)
    pixels = background + cover[..., None] * (paint * light[..., None] - background)
    return pixels.astype(np.float32), cover > 0.5


def add_harmless(pixels, mask, rng):
    """Add shadows, lettering, seams and faint grime, none of which is damage."""
    site, shade = _place(mask, 0, rng), np.zeros(SHAPE, np.float32)
    if rng.random() < 0.25:
        turned = _site(site.centre, rng.uniform(0, np.pi), 0)
        shade += rng.uniform(0.15, 0.5) * (
            (rng.uniform(25, 200) - np.abs(turned.across)) / rng.uniform(2, 25)
        ).clip(0, 1)
    if rng.random() < 0.3:
        streaks = ndimage.gaussian_filter1d(rng.normal(size=2000), rng.uniform(1, 4))
        shade += (0.2 * streaks[site.along.astype(int)] * noise(SHAPE, 120, rng).clip(0, 1)).clip(
            0, 0.1
        )
    if rng.random() < 0.15:
        shade += rng.uniform(0.05, 0.2) * (rng.uniform(1, 3) - np.abs(site.along)).clip(0, 1)
    if rng.random() < 0.15:
        text, sheet = (
            "".join(rng.choice([*string.ascii_uppercase, *string.digits], rng.integers(2, 8))),
            Image.new("L", SHAPE),
        )
        font = ImageFont.load_default(max(site.width * rng.uniform(0.1, 0.4), 9))
        ImageDraw.Draw(sheet).text(
            site.centre.tolist(), text, 255, font, "mm", stroke_width=int(rng.integers(2))
        )
        sheet = sheet.rotate(
            -np.degrees(site.heading), Image.Resampling.BILINEAR, center=site.centre.tolist()
        )
        shade += np.asarray(sheet) / 255 * rng.uniform(0.5, 0.9)
    return pixels * (1 - shade.clip(0, 0.9) * mask)[..., None]


def _place(mask, on_edge, rng):
    """Choose a site, with the blade's width and heading there."""
    coarse = mask[::4, ::4]
    depth = ndimage.distance_transform_edt(coarse)
    wanted = (depth > 0) & (depth < 2.5) if rng.random() < on_edge else depth > 0.3 * depth.max()
    wanted[:8] = wanted[-8:] = wanted[:, :8] = wanted[:, -8:] = False
    y, x = rng.choice(np.argwhere(wanted if wanted.any() else coarse))
    around = np.s_[max(y - 12, 0) : y + 13, max(x - 12, 0) : x + 13]
    down, right = (slope[around] for slope in np.gradient(depth))
    heading = np.arctan2(2 * (down * right).sum(), (right**2 - down**2).sum()) / 2 + np.pi / 2
    width = 8 * np.sqrt(depth[around].max() * depth.max())
    site = _site((4 * x, 4 * y), heading, float(np.clip(width, 40, 400)))
    return replace(site, depth=ndimage.distance_transform_edt(mask).astype(np.float32))


def add_damage(pixels, mask, rng):
    """Paint a defect, lit as the blade is. Return the pixels, and its box if it can be seen."""
    painter = rng.choice(list(PAINTERS), p=[share for share, _ in PAINTERS.values()])
    site, painted = _place(mask, PAINTERS[painter][1], rng), pixels
    light = np.clip(np.median(pixels[mask][::20].max(1)) / 200, 0.3, 1.15)
    for colour, cover in painter(site, rng):
        painted = painted + (cover * mask)[..., None] * (colour * light - painted)
    return painted, _box(np.abs(painted - pixels).max(2) > 22 * light)


def add_vortex_generators(pixels, mask, rng):
    """Add a strip of them. Return the pixels, and the box of a gap in it if there is one."""
    site = _place(mask, 0, rng)
    shade, missing = teeth(site, rng, rng.integers(3, 8) if rng.random() < 0.7 else 0)
    return pixels * (1 - shade * mask)[..., None], _box(missing & mask)


def _box(changed):
    rows, columns = np.nonzero(changed)
    if len(rows) < 14:
        return None
    return np.array([columns.min() - 3, rows.min() - 3, columns.max() + 4, rows.max() + 4]).clip(
        0, SIDE
    )


def photograph(pixels, rng):
    """Return the scene as a camera would give it."""
    exposed = pixels * rng.uniform(0.75, 1.1) * rng.uniform(0.93, 1.07, 3)
    image = Image.fromarray(exposed.clip(0, 255).astype(np.uint8))
    image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.3)))
    grain = rng.uniform(0, 3) * rng.standard_normal((*SHAPE, 1), np.float32)
    return Image.fromarray((np.asarray(image) + grain).clip(0, 255).astype(np.uint8))
