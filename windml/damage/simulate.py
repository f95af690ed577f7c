"""Generated blade surfaces with damage, for tests and the demo."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw
from scipy import ndimage

from windml.arrays import Floats
from windml.errors import check_range
from windml.files import PathLike, atomic_path

CLASSES = ("crack", "erosion", "normal")


def simulate_surfaces(
    n_images: int = 90,
    *,
    size: int = 96,
    folder: PathLike | None = None,
    random_state: int | None = 0,
) -> tuple[NDArray[np.uint8], NDArray[np.str_]]:
    """Generate close-ups of a painted blade: cracked, eroded or normal, in turn.

    Parameters
    ----------
    n_images : int
        Number of images.
    size : int
        Their side in pixels.
    folder : path, optional
        Where to write them as well, in class folders.
    random_state : int, optional
        Seed.

    Returns
    -------
    images, labels : numpy.ndarray

    Examples
    --------
    >>> images, labels = simulate_surfaces(3)
    >>> images.shape, labels.tolist()
    ((3, 96, 96, 3), ['crack', 'erosion', 'normal'])
    """
    check_range("n_images", n_images, 1)
    check_range("size", size, 16)
    rng, labels, images = np.random.default_rng(random_state), np.resize(CLASSES, n_images), []
    for number, label in enumerate(labels):
        image = _scene((size, size), rng.uniform(0.7, 2.2) * size, rng.uniform(0, np.pi), rng)
        _draw_damage(image, label, size * rng.uniform(0.35, 0.65, 2), size, rng)
        images.append(np.asarray(image))
        if folder is not None:
            with atomic_path(Path(folder) / label / f"surface_{number:04d}.png") as temporary:
                image.save(temporary)
    return np.stack(images), labels


def simulate_flight(
    n_photos: int = 2, *, patch_size: int = 96, random_state: int | None = 0
) -> tuple[NDArray[np.uint8], pd.DataFrame]:
    """Generate photos of a blade over a meadow, each with a crack and an eroded spot.

    Returns
    -------
    photos : numpy.ndarray
        Each is 8 by 12 patches of `simulate_surfaces` in size.
    defects : pandas.DataFrame
        ``photo``, ``label``, the centre ``x`` and ``y``, and the ``box``.

    Examples
    --------
    >>> photos, defects = simulate_flight(1)
    >>> photos.shape, defects.label.tolist()
    ((1, 768, 1152, 3), ['crack', 'erosion'])
    """
    rng, photos, defects = np.random.default_rng(random_state), [], []
    for number in range(n_photos):
        angle = rng.uniform(-0.4, 0.4)
        photo = _scene((8 * patch_size, 12 * patch_size), 2 * patch_size, angle, rng)
        for label, side in zip(CLASSES, rng.permutation([-1, 1]), strict=False):
            along = side * rng.uniform(1.5, 4) * np.array([np.cos(angle), np.sin(angle)])
            x, y = centre = patch_size * (np.array([6, 4]) + along)
            before = photo.copy()
            _draw_damage(photo, label, centre, patch_size, rng)
            box = ImageChops.difference(before, photo).getbbox()
            defects.append({"photo": number, "label": label, "x": x, "y": y, "box": box})
        photos.append(np.asarray(photo))
    return np.stack(photos), pd.DataFrame(defects)


def simulate_boxes(
    n_photos: int = 12, *, folder: PathLike, patch_size: int = 64, random_state: int | None = 0
) -> pd.DataFrame:
    """Write the photos of `simulate_flight` as a COCO set, each of another turbine.

    Returns
    -------
    pandas.DataFrame
        ``path``, ``label`` and ``box``.

    Examples
    --------
    >>> simulate_boxes(1, folder="boxes").label.tolist()
    ['crack', 'erosion']
    """
    photos, defects = simulate_flight(n_photos, patch_size=patch_size, random_state=random_state)
    names = [f"WTG{number + 1:02d}BladeA.png" for number in range(n_photos)]
    for name, photo in zip(names, photos, strict=True):
        with atomic_path(Path(folder) / name) as temporary:
            Image.fromarray(photo).save(temporary)
    size = {"height": photos.shape[1], "width": photos.shape[2]}
    coco = {
        "images": [{"id": at, "file_name": name, **size} for at, name in enumerate(names)],
        "categories": [{"id": at, "name": name} for at, name in enumerate(CLASSES[:2])],
        "annotations": [
            {
                "id": at,
                "image_id": defect.photo,
                "category_id": CLASSES.index(defect.label),
                "bbox": [*defect.box[:2], *np.subtract(defect.box[2:], defect.box[:2]).tolist()],
            }
            for at, defect in enumerate(defects.itertuples())
        ],
    }
    with atomic_path(Path(folder) / "annotations.json") as temporary:
        temporary.write_text(json.dumps(coco))
    paths = [str(Path(folder) / names[number]) for number in defects["photo"]]
    return defects.assign(path=paths)[["path", "label", "box"]]


def _scene(
    shape: tuple[int, int], width: float, angle: float, rng: np.random.Generator
) -> Image.Image:
    rows, columns = np.indices(shape, np.float32) - np.reshape(shape, (2, 1, 1)) / 2
    across = (rows * np.cos(angle) - columns * np.sin(angle)) / (width / 2)
    paint = rng.uniform(175, 235) * (1 - 0.12 * (across + rng.uniform(-0.5, 0.5)) ** 2)
    blade = paint[..., None] * rng.uniform(0.97, 1.02, 3) + rng.normal(0, 1.5, (*shape, 1))
    grass = 1 + 0.7 * ndimage.gaussian_filter(rng.normal(size=shape), 1)
    ground = grass[..., None] * rng.uniform([50, 85, 25], [80, 115, 45])
    pixels = np.where(np.abs(across)[..., None] < 1, blade, ground)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _draw_damage(
    image: Image.Image, label: str, centre: Floats, size: int, rng: np.random.Generator
) -> None:
    draw = ImageDraw.Draw(image)
    if label == "crack":
        headings = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.4, 10))
        path = np.cumsum(np.c_[np.cos(headings), np.sin(headings)], axis=0) * size / 22
        points = [tuple(point) for point in path - path.mean(0) + centre]
        draw.line(points, (int(rng.uniform(30, 90)),) * 3, max(1, size // 48))
    elif label == "erosion":
        for point in centre + rng.normal(0, size / 16, (35, 2)):
            shade = rng.uniform(0.7, 1.2) * np.array([150, 125, 90])
            draw.circle(
                tuple(point), size * rng.uniform(0.01, 0.035), tuple(shade.astype(int).tolist())
            )
