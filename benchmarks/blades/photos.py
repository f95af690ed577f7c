"""Real photos with blade masks. All of them may go into shipped weights."""

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks import damage_sets
from windml.datasets import data_home, open_image, read_masks
from windml.files import atomic_path
from windml.reporting.progress import track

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
    with atomic_path(folder / "index.csv") as temporary:
        pd.DataFrame(rows, columns=["image", "mask", "site"]).to_csv(temporary, index=False)


def _fans():
    """Return one copy of each photo, with its boxes."""
    folder, boxes = damage_sets.DATA / "fans", damage_sets.fans().dropna(subset="box")
    files = pd.read_csv(folder / "photos.csv").drop_duplicates("photo").file
    return [(folder / file, list(boxes.box[boxes.path == str(folder / file)])) for file in files]
