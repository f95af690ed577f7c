"""A generated month from one fixed camera: a real blade that turns before a real background."""

from functools import lru_cache

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.icing_test_set import frames
from benchmarks.winter.blind import BLIND
from benchmarks.winter.frames import QUALITY, generator, visible_ice
from benchmarks.winter.ice import ICES, ice_layer, overlay
from benchmarks.winter.paint import blur, encode, pixels
from benchmarks.winter.weather import WEATHER, snowy_ground
from windml.datasets import open_image

# For each side of envA: a frame and its part that shows no turbine, and a frame with one blade.
SCENES = {
    "train": ("envA_32", (360, 150, 960, 510), "envA_14"),
    "test": ("envA_10t", (0, 180, 640, 540), "envA_05"),
}
FIRST_DAY, STEP = pd.Timestamp("2024-01-01"), pd.Timedelta("10min")
DAWN, DARK, DAY = 48, 96, 144  # In steps: there is daylight from 08:00 to 16:00.
STAGES = 6  # Of growth, after which half of the ice is shed, and then the rest.
ABSENT = 0.15  # The share of frames that fall between two blades.


def _weather(table, kinds, rng):
    """Fill the days with spells of one to five hours, a third of them fair."""
    kinds, row = [kind for kind in kinds if kind not in ("fair", "dusk", "snowy ground")], 0
    while row < len(table):
        kind = "fair" if rng.random() < 1 / 3 or not kinds else str(rng.choice(kinds))
        table.loc[row:, ["kind", "spell"]] = kind, row
        row += rng.integers(6, 31)


def plan(days=30, events=6, kinds=tuple(WEATHER), seed=0):
    """Return each frame's time, weather and ice. The last third of the days is the control.

    An event starts in daylight, on a frame that shows the blade, and may last through a night.
    """
    rng, steps = generator(seed, "month"), np.arange(days * DAY)
    clock, icy = steps % DAY, days - max(days // 3, 1)
    table = pd.DataFrame({"time": FIRST_DAY + steps * STEP, "kind": "fair", "spell": 0})
    table = table.assign(event=-1, stage=0, control=steps >= icy * DAY)
    table["blade"] = rng.random(len(table)) > ABSENT
    table["snow"] = np.repeat(rng.random(days) < 0.4, DAY) & ("snowy ground" in kinds)
    _weather(table, kinds, rng)
    if "dusk" in kinds:
        table.loc[(clock < DAWN + 2) | (clock >= DARK - 2), "kind"] = "dusk"
    light = np.flatnonzero((clock >= DAWN) & (clock < DARK))
    for event, share in enumerate(np.array_split(np.arange(icy), events)):
        # It starts a day before its share of the days ends, so that a clean blade follows it.
        first = rng.choice(share[:-1]) * DAY + rng.integers(DAWN + 3, DARK - 10)
        rows = light[light >= first][: rng.integers(12, 45)]
        stages = np.minimum(np.linspace(0, STAGES + 1, len(rows)).astype(int), STAGES)
        table.loc[rows, "event"], table.loc[rows, "stage"] = event, stages
        table.loc[first, "blade"] = True
    for number, kind in enumerate(("snow on lens", "thick frost", "dense fog") * 2):
        # Hours of blindness, on days of both parts, but never over an event: none could find it.
        free = table[(clock >= DAWN) & (clock < DARK - 12) & (table.control == (number >= 3))]
        free = free[~free.time.dt.date.isin(table.time.dt.date[table.event >= 0])]
        if len(free) and number % 3 < days // 3:
            first = rng.choice(free.index)
            table.loc[first : first + rng.integers(12, 24), ["kind", "spell"]] = kind, first
    dark = ~table.index.isin(light)
    table.loc[dark, ["kind", "spell"]] = "night", 0
    return table[~dark | (clock % 6 == 0)].reset_index(drop=True)  # Nights are sampled hourly.


class Camera:
    """Renders the rows of `plan`."""

    def __init__(self, side="test", seed=0):
        scene, box, blade = SCENES[side]
        known = {row.image.stem: row for row in frames().query("side == @side").itertuples()}
        self.seed, self.ground = seed, np.asarray(open_image(known[scene].image).crop(box))
        nothing = np.zeros(self.ground.shape[:2], np.uint8)
        self.snow = snowy_ground(self.ground, nothing, generator(seed, "ground"))
        self.photo = np.asarray(open_image(known[blade].image))
        self.parts = np.uint8(np.asarray(Image.open(known[blade].mask)) == 1)
        self.root = 0, np.flatnonzero(self.parts[:, 2]).mean()
        self.sprite = lru_cache(2)(self._sprite)

    def _sprite(self, event, stage):
        """Cut out the blade, with the ice of some stage of an event."""
        # The mask is a little wide, and would bring a fringe of its own background.
        alpha = pixels(2.0 * blur(255 * self.parts, 1.5) - 255)
        sprite = Image.fromarray(np.dstack([self.photo, alpha]))
        if event >= 0:
            kind, key = list(ICES)[event % len(ICES)], (self.seed, "event", event)
            if stage:
                growth = 1 + 0.15 * stage
                layer = ice_layer(self.photo, self.parts, kind, generator(*key), growth)[0]
            else:
                layer = visible_ice(self.photo, self.parts, kind, generator(*key))[0]
            if stage == STAGES:
                iced = np.flatnonzero(np.asarray(layer)[..., 3].any(0))
                layer.paste((0, 0, 0, 0), (int(np.quantile(iced, 0.6)), 0, *layer.size))
            sprite.alpha_composite(layer)
        return sprite

    def frame(self, row):
        """Return the picture for a row of `plan`."""
        moment, image = generator(self.seed, row.time), self.snow if row.snow else self.ground
        if row.blade and row.kind != "night":
            # The hub is out of the picture, on the left, and so is the cut end of the blade.
            angle, zoom = moment.uniform(-0.5, 0.05), 1.15
            cos, sin, (x, y) = zoom * np.cos(angle), zoom * np.sin(angle), (-45, 190)
            turn = (
                *(cos, sin, self.root[0] - cos * x - sin * y),
                *(-sin, cos, self.root[1] + sin * x - cos * y),
            )
            sprite = self.sprite(row.event, row.stage)
            size = image.shape[1::-1]
            image = overlay(image, sprite.transform(size, Image.AFFINE, turn, Image.BILINEAR))
        image = pixels(image * np.float32(moment.uniform(0.9, 1.04)))  # The exposure wanders.
        spell = generator(self.seed, row.kind, row.spell)
        return (WEATHER | BLIND)[row.kind](image, spell, moment)

    def write(self, table, folder):
        """Write a JPEG for each row, named by its time, and return the paths."""
        paths = [folder / f"{time:%Y-%m-%d_%H-%M-%S}.jpg" for time in table.time]
        for path, row in zip(paths, table.itertuples(), strict=True):
            path.write_bytes(encode(self.frame(row), QUALITY))
        return paths
