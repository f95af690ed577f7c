"""Real photos with blade masks. All of them may go into shipped weights."""

import os
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from rich.progress import track

from benchmarks import damage_sets
from windml.datasets import Patch, data_home, open_image, read_masks

CACHE = data_home() / "blade_masks"
PARKS, CLOSE_UPS = ("envA", "envB"), ("fans", "iliad")
SITES = PARKS + CLOSE_UPS


def masked_photos(sites=SITES):
    """Return (photo path, boolean mask) for each photo of some sites that has a mask.

    The masks of ``envA`` and ``envB`` are their authors'. The others are model-labelled: they
    are made once, which needs the extra ``rebuild``, and then read from ``WINDML_DATA``.
    """
    pairs = []
    for site in sites:
        folder = data_home() / "icing/blades" if site in PARKS else CACHE / site
        if site in CLOSE_UPS and not (folder / "index.csv").exists():
            _label(site, folder)
        index = pd.read_csv(folder / "index.csv")
        index = index[index.site == site]
        photos = [(folder / name).resolve() for name in index.image]
        masks = read_masks([folder / name for name in index["mask"]], photos)
        pairs += zip(photos, masks, strict=True)
    return pairs


def _label(site, folder):
    from benchmarks.blades import sam

    model, rows = sam.load_sam(), []
    folder.mkdir(parents=True, exist_ok=True)
    photos, is_right = {"fans": (_fans, _is_central), "iliad": (_iliad, _is_large)}[site]
    for number, (source, boxes) in enumerate(track(photos(), f"Masking {site}")):
        photo = open_image(source)
        mask = sam.find_blade(model, sam.embed(model, photo), photo, boxes)
        if mask is None or not is_right(mask):
            continue
        if isinstance(source, Patch):
            photo.save(folder / (name := f"{number}.photo.png"))
        else:
            name = os.path.relpath(source, folder)
        Image.fromarray(mask).save(folder / f"{number}.png")
        rows.append((name, f"{number}.png", site))
    pd.DataFrame(rows, columns=["image", "mask", "site"]).to_csv(folder / "index.csv", index=False)


def _is_central(mask):
    # The drone keeps the blade in the middle, so what is boxed at the side is the tower.
    return abs(np.nonzero(mask)[1].mean() / mask.shape[1] - 0.5) < 0.25


def _is_large(mask):
    # In these close-ups, a small mask is mostly of the damage alone.
    return mask.mean() > 0.07


def _fans():
    """Return one copy of each photo, with its boxes."""
    folder, boxes = damage_sets.DATA / "fans", damage_sets.fans().dropna(subset="box")
    files = pd.read_csv(folder / "photos.csv").drop_duplicates("photo").file
    return [(folder / file, list(boxes.box[boxes.path == str(folder / file)])) for file in files]


def _iliad():
    """Return the photos that are not DTU's, with their boxes. Mosaics are taken apart."""
    boxes, found = damage_sets.iliad().query("not dtu").dropna(subset="box"), []
    boxes = boxes[~boxes.path.str.contains("scratch-")]  # SAM takes their patch of sky as well.
    for path, rows in boxes.groupby("path"):
        photo, corners = open_image(path), np.array(list(rows.box))
        columns, lines = [0, photo.width], [0, photo.height]
        if Path(path).parts[-3] == "train":
            pixels = np.asarray(photo, float)
            columns.insert(1, _seam(pixels))
            lines.insert(1, _seam(pixels.swapaxes(0, 1)))
        centres = (corners[:, :2] + corners[:, 2:]) / 2
        for (left, right), (top, bottom) in product(pairwise(columns), pairwise(lines)):
            inside = ((centres > (left, top)) & (centres < (right, bottom))).all(1)
            if inside.any() and min(right - left, bottom - top) > 150:
                tile = Patch(path, (left, top, right, bottom))
                found.append((tile, corners[inside] - (left, top, left, top)))
    return found


def _seam(pixels):
    """Return the column at which most rows have a step that is one pixel wide."""
    steps = np.abs(np.diff(pixels, axis=1)).sum(2)
    sharp = steps[:, 1:-1] > 2 * np.maximum(steps[:, :-2], steps[:, 2:]) + 3
    return int(sharp.mean(0).argmax()) + 2
