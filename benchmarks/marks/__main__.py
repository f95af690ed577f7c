"""Rebuild the shipped damage detector: ``python -m benchmarks.marks``."""

import argparse
import tempfile
import warnings
from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from rich.progress import track

from benchmarks import damage_sets
from benchmarks.blades.photos import masked_photos
from benchmarks.marks import scenes
from windml import damage
from windml.datasets import data_home, open_image
from windml.errors import DataWarning
from windml.vision import BladeSegmenter

GENERATED, EPOCHS = 950, 16
COLUMNS = ["path", "label", "box", "role", "group"]


def real_boxes():
    """Return the real marks that may be shipped. Dirt is no damage."""
    fans = damage_sets.fans()
    originals = pd.read_csv(damage_sets.DATA / "fans/photos.csv").drop_duplicates("photo").file
    fans = fans[fans.path.isin([str(damage_sets.DATA / "fans" / file) for file in originals])]
    marks = fans[fans.label != "Dirt"]
    clear = fans[~fans.path.isin(marks.path)].drop_duplicates("path").assign(role="clear", box=None)
    iliad = damage_sets.iliad().query("not dtu")
    blades = dict(
        zip(paths := iliad.path.unique(), BladeSegmenter.pretrained().predict(paths), strict=True)
    )
    # Its stains on hubs and nacelles are neither what the detector is for, nor undamaged paint.
    elsewhere = [
        box is not None and blades[path][box[1] : box[3], box[0] : box[2]].mean() < 0.3
        for path, box in zip(iliad.path, iliad.box, strict=True)
    ]
    boxes = pd.concat([marks, clear, iliad.assign(role=iliad.role.mask(elsewhere, "ignore"))])[
        COLUMNS
    ]
    return boxes.assign(label=np.where(boxes.role == "clear", None, "damage"))


def generate(blades, count, folder):
    """Write photos, most of them damaged, and yield a row for each box."""
    for number in track(range(count), "Generating"):
        rng = np.random.default_rng(number)
        path, mask, group = blades[rng.integers(len(blades))]
        # Mirrored, the black corners of turned copies would look like splits.
        inner = np.s_[:] if "env" in Path(path).name else np.s_[75:-75, 75:-75]
        photo, mask = Image.fromarray(np.asarray(open_image(path))[inner]), mask[inner]
        if number % 2 and mask.mean() > 0.01:
            pixels, mask = scenes.real_blade(photo, mask, rng)
        else:
            pixels, mask = scenes.drawn_blade(_background(photo, mask, rng), rng)
        pixels, boxes = scenes.add_harmless(pixels, mask, rng), []
        if rng.random() < 0.2:
            pixels, box = scenes.add_vortex_generators(pixels, mask, rng)
            boxes += [] if box is None else [box]
        for _ in range(rng.choice(4, p=[0.2, 0.35, 0.3, 0.15])):
            painted, box = scenes.add_damage(pixels, mask, rng)
            if box is not None and not any(_near(box, other) for other in boxes):
                pixels, boxes = painted, [*boxes, box]
        file = str(folder / f"{number}.jpg")
        scenes.photograph(pixels, rng).save(file, quality=int(rng.integers(55, 95)))
        yield from ((file, "damage", tuple(box.tolist()), "damage", group) for box in boxes)
        if not boxes:
            yield file, None, None, "clear", group


def _near(box, other):
    return (box[:2] < other[2:] + 25).all() and (other[:2] < box[2:] + 25).all()


def _background(photo, mask, rng):
    """Return the part of a photo with the least blade, of a few that are tried."""
    side = min(mask.shape) // 3
    corners = rng.integers(np.subtract(mask.shape, side), size=(12, 2)).tolist()
    y, x = min(corners, key=lambda at: mask[at[0] : at[0] + side, at[1] : at[1] + side].sum())
    part = photo.crop((x, y, x + side, y + side))
    return np.asarray(part.resize(scenes.SHAPE, Image.Resampling.BICUBIC), np.float32)


def clean_turbines(far, folder):
    """Yield a row for each of some whole turbines with no damage."""
    for number, (path, _, group) in enumerate(far):
        turbine = np.asarray(Image.open(path.parents[1] / "masks" / f"{path.stem}.png")) > 0
        rng, file = np.random.default_rng(number), str(folder / f"clean_{number}.jpg")
        scenes.against_the_light(open_image(path), turbine, rng).save(file)
        yield (file if number % 3 else str(path)), None, None, "clear", group
    for path in sorted((data_home() / "icing/fixed_camera").glob("*.jpg"))[::4]:
        yield str(path), None, None, "clear", path.stem


def training_set(folder, count=GENERATED):
    """Return all boxes. The site ``envB`` is left out, so that false findings can be counted."""
    real = real_boxes()
    unmarked = real[real.role == "clear"].set_index("path").group
    unmarked.index = [Path(path).resolve() for path in unmarked.index]
    blades = [
        (path, mask, unmarked[path]) for path, mask in masked_photos(["fans"]) if path in unmarked
    ]
    # The site's nearest views show repairs and stains, so only its further ones count as clean.
    far = [(path, mask, path.stem) for path, mask in masked_photos(["envA"]) if mask.mean() < 0.08]
    blades += [each for each in far if each[1].mean() > 0.01]
    clean = clean_turbines(far, folder)
    return pd.concat(
        [real, pd.DataFrame([*clean, *generate(blades, count, folder)], columns=COLUMNS)],
        ignore_index=True,
    )


def main():
    """Train, and write the file into the package."""
    parser = argparse.ArgumentParser(description=__doc__)
    shipped = resources.files("windml.damage.detection") / "pretrained.windml"
    parser.add_argument("-o", "--output", default=shipped)
    output = parser.parse_args().output
    model = damage.DamageDetector(epochs=EPOCHS, join=True, unfamiliar=False, random_state=0)
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore", category=DataWarning),
    ):
        model.fit(training_set(Path(folder)))
    model.save_head(output)
    print(model.thresholds_, model.scores_)


if __name__ == "__main__":
    main()
