"""Real photos with blade masks. All of them may go into shipped weights."""

from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from rich.progress import track

from benchmarks import damage_sets
from windml.datasets import Patch, data_home, open_image, read_masks

CACHE = data_home() / "blade_masks"
SITES = ("envA", "envB", "fans")


def masked_photos(sites=SITES):
    """Return (photo path, boolean mask) for each photo of some sites that has a mask.

    The masks of ``envA`` and ``envB`` are their authors'. The others are model-labelled: they
    are made once, which needs the extra ``rebuild``, and then read from ``WINDML_DATA``.
    """
    pairs = []
    for site in sites:
        folder = data_home() / "icing/blades" if site.startswith("env") else CACHE / site
        if not site.startswith("env") and not (folder / "index.csv").exists():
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
    for number, (path, boxes) in enumerate(track(_fans(), f"Masking {site}")):
        photo = open_image(path)
        mask = sam.find_blade(model, sam.embed(model, photo), photo, boxes)
        # The drone keeps the blade in the middle. What is boxed at the side is the tower.
        if mask is not None and abs(np.nonzero(mask)[1].mean() / photo.width - 0.5) < 0.25:
            Image.fromarray(mask).save(folder / f"{number}.png")
            rows.append((f"../../{path.relative_to(data_home())}", f"{number}.png", site))
    pd.DataFrame(rows, columns=["image", "mask", "site"]).to_csv(folder / "index.csv", index=False)


def _fans():
    """Return one copy of each photo, with its boxes."""
    folder, boxes = damage_sets.DATA / "fans", damage_sets.fans().dropna(subset="box")
    files = pd.read_csv(folder / "photos.csv").drop_duplicates("photo").file
    return [(folder / file, list(boxes.box[boxes.path == str(folder / file)])) for file in files]


def _iliad():
    """Return the photos that are not DTU's, with their boxes. Mosaics are taken apart."""
    boxes, found = damage_sets.iliad().query("not dtu").dropna(subset="box"), []
    for path, rows in boxes.groupby("path"):
        photo, corners = open_image(path), np.array(list(rows.box))
        columns, lines = [0, photo.width], [0, photo.height]
        if Path(path).parts[-3] == "train" and not Path(path).name.startswith("scratch"):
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
