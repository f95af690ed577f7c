"""Drawn turbines, which show the segmenter more rotors, towers and viewpoints than photos do."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw

from windml.arrays import Floats
from windml.vision.segmentation.weather import as_grey, clouds, log_uniform

STATIONS = np.array([0, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 0.85, 0.93, 0.97, 0.99, 1])
ROUND = np.linspace(0, 1, 14)
STRIPS = 24


class _Canvas:
    """Shaded bodies and the blades' mask, drawn at twice the size for smooth edges."""

    def __init__(self, side: int, rng: Generator) -> None:
        self.side, self.rng = side, rng
        self.layer, self.blades = (Image.new(mode, (2 * side,) * 2) for mode in ("RGBA", "L"))
        brightness = rng.uniform(30, 130) if rng.random() < 0.2 else rng.uniform(150, 255)
        self.colour = brightness * (1 + rng.normal(0, 0.035) * np.array([-1, 0, 1]))

    def body(self, spine: Floats, before: Floats, behind: Floats, blade: bool = False) -> None:
        """Draw a body from its spine and its widths to either side, in shares of the canvas."""
        rng, direction = self.rng, spine[-1] - spine[0]
        normal = np.array([-direction[1], direction[0]]) / np.hypot(*direction)
        first = 2 * self.side * (spine + before[:, None] * normal)
        last = 2 * self.side * (spine - behind[:, None] * normal)
        shares = np.linspace(0, 1, int(np.clip(np.abs(first - last).max() / 2, 2, STRIPS)) + 1)
        edges = first + shares[:, None, None] * (last - first)
        facing = np.cos(np.arcsin(2 * shares - 1) - rng.uniform(-1.4, 1.4)).clip(0)
        light = rng.uniform(0.85, 1.05) - rng.uniform(0.05, 0.65) * (1 - facing)
        pen = ImageDraw.Draw(self.layer)
        for edge, following, shade in zip(edges, edges[1:], light, strict=False):
            colour = tuple((self.colour * shade).clip(0, 255).astype(int).tolist())
            pen.polygon(np.r_[edge, following[::-1]].ravel().tolist(), colour)
        ImageDraw.Draw(self.blades).polygon(np.r_[first, last[::-1]].ravel().tolist(), 255 * blade)

    def blade(self, root: Floats, tip: Floats, chord: float) -> None:
        """Draw a blade, which has a round root, a shoulder, and a taper to its tip."""
        rng, span = self.rng, tip - root
        neck, end = rng.uniform(0.45, 0.9), rng.uniform(0.15, 0.45)
        blunt = rng.uniform(0.4, 0.95)
        widths = chord * np.interp(
            STATIONS,
            [0, 0.04, 0.17, 0.22, 0.93, 0.985, 1],
            [neck, neck, 1, 1, end, end * blunt, end * blunt**3],
        )
        bend = rng.normal(0, 0.025) * STATIONS[:, None] ** 2 * (span[1], -span[0])
        leading = np.minimum(widths, chord * neck) / 2
        sides = (leading, widths - leading)[:: rng.choice([-1, 1])]
        self.body(root + STATIONS[:, None] * span + bend, sides[0], sides[1], blade=True)

    def rounded(self, start: Floats, end: Floats, radius: float, squareness: float) -> None:
        """Draw a hub or a nacelle."""
        radii = radius * (1 - np.abs(2 * ROUND - 1) ** squareness) ** (1 / squareness)
        self.body(start + ROUND[:, None] * (end - start), radii, radii)

    def fitting(self, near: Floats, size: float) -> None:
        """Draw a dark stroke, as of lettering or a hatch."""
        ends = 2 * self.side * (near + size * self.rng.uniform(-1, 1, (3, 2)))
        ink, width = tuple(self.rng.integers(10, 110, 3).tolist()), self.rng.uniform(0.1, 0.6)
        ImageDraw.Draw(self.layer).line(ends.ravel().tolist(), ink, round(width * size * self.side))

    def finish(self) -> tuple[Image.Image, Image.Image]:
        """Return the bodies in RGBA, in uneven light, and the blades' mask."""
        layer = self.layer.reduce(2)
        uneven = clouds(self.side, self.rng, self.rng.uniform(0.4, 0.95))
        light = as_grey(0.95 + self.rng.uniform(0.005, 0.04) * uneven).convert("RGBA")
        return ImageChops.multiply(layer, light), self.blades.reduce(2)


def draw_turbines(side: int, rng: Generator) -> tuple[Image.Image, Image.Image]:
    """Return a turbine from near or far, and perhaps others behind it, and their blades' mask."""
    canvas, length = _Canvas(side, rng), log_uniform(rng, 0.25, 4)
    for _ in range(rng.integers(3) if length < 0.6 else 0):
        _turbine(canvas, rng.uniform(0.1, 0.9, 2), length * rng.uniform(0.25, 0.6), rng)
    _turbine(canvas, 0.5 + rng.uniform(-1, 1, 2) * (0.25 + 0.08 * length), length, rng)
    return canvas.finish()


def draw_close_up(side: int, rng: Generator) -> tuple[Image.Image, Image.Image]:
    """Return a stretch of one blade, which may fill the frame, and its mask."""
    canvas, angle = _Canvas(side, rng), rng.uniform(0, 2 * np.pi)
    chord = log_uniform(rng, 0.4, 5)
    span = chord * rng.uniform(5, 12) * np.array([np.cos(angle), np.sin(angle)])
    root = rng.uniform(0.3, 0.7, 2) - span * min(rng.uniform(0.3, 1.2), 0.97)
    canvas.blade(root, root + span, chord)
    return canvas.finish()


def _turbine(canvas: _Canvas, hub: Floats, length: float, rng: Generator) -> None:
    yaw, from_below = rng.uniform(0, 2 * np.pi), rng.random() < 0.15
    # Photos are squeezed into squares, mostly from the sides.
    squeeze = np.array([rng.uniform(0.55, 1.1), rng.uniform(0.25, 0.7) if from_below else 1])
    unit = length * rng.uniform(0.028, 0.075)
    axis = unit * np.array([np.sin(yaw), rng.normal(0, 0.25)])
    phase = rng.uniform(0, 2 * np.pi)

    def tower() -> None:
        top = hub - 2.2 * axis
        spine = np.array(
            [top, top + max(length, 0.5 * from_below) * np.array([rng.normal(0, 0.04), 1.7])]
        )
        foot = rng.uniform(4, 25) if from_below else rng.uniform(1.2, 1.8)
        radii = unit * squeeze[0] * rng.uniform(0.65, 1.25) * np.array([1, foot])
        canvas.body(spine, radii, radii)

    def nacelle() -> None:
        reach = unit * np.array([np.sign(axis[0]), 0])
        back = hub - rng.uniform(3, 5) * axis - reach
        front = hub - 1.5 * axis + reach
        canvas.rounded(back, front, unit * rng.uniform(0.9, 1.6), rng.uniform(3, 9))
        for share in rng.uniform(0.15, 0.85, rng.integers(9)):
            canvas.fitting(back + share * (front - back), unit * 0.5)

    def rotor() -> None:
        chord = unit * rng.uniform(1.0, 2.2)
        for angle in phase + np.arange(3) * 2 * np.pi / 3:
            arm = squeeze * (np.cos(angle) * max(abs(np.cos(yaw)), 0.15), np.sin(angle))
            root = hub + 0.8 * unit * arm / np.hypot(*arm)
            canvas.blade(root, root + length * arm, chord * rng.uniform(0.7, 1))
        nose = np.array([np.sign(axis[0]) * unit, 0]) + 0.4 * axis
        canvas.rounded(hub - nose * 0.9, hub + nose, unit, 2.2)

    for part in (tower, nacelle, rotor) if np.cos(yaw) > -0.3 else (rotor, tower, nacelle):
        part()
