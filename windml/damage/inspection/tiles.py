"""The tiles of a full-size photo that a classifier is shown."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from windml.arrays import Flags, Floats
from windml.datasets.images.decode import Box

CELLS = 16  # Along a tile's side.
FLAT = 3.0  # Grey levels of detail, under which there is nothing to see.


@dataclass
class Layout:
    """The tiles to classify, and for each cell of the photo whether one of them covers it."""

    windows: list[Box]
    covered: Flags


def is_one_tile(photo: Image.Image, tile: tuple[int, int]) -> bool:
    """Tell whether a photo is so small that it is classified whole."""
    return bool((np.multiply(tile, 1.2) >= photo.size).all())


def lay_tiles(photo: Image.Image, tile: tuple[int, int], blade: Flags | None) -> Layout:
    """Cover what could be damage with tiles, each centred on the strongest detail left.

    Training patches are centred on their defects, so these tiles resemble them more than a
    grid's would. Given a map of the blade, all else is skipped, and so is featureless paint.
    """
    size = np.minimum(tile, photo.size)
    if is_one_tile(photo, tile):
        return Layout([(0, 0, *photo.size)], np.ones((1, 1), bool))
    step = max(int(size.min()) // CELLS // 4, 1)
    detail = _detail(photo, step)
    wanted = paint = np.ones(detail.shape, bool)
    if blade is not None:
        rows, columns = np.shape(detail)
        shares = Image.fromarray(blade.astype(np.float32)).resize(
            (columns, rows), Image.Resampling.BOX
        )
        # Damage may be missing from the map, but it has blade around it.
        paint = ndimage.binary_fill_holes(np.asarray(shares) > 0)
        wanted = ndimage.binary_dilation(paint, iterations=2) & (detail > FLAT)
    # A blade's outline is its strongest detail, but a mark inside it is the likelier defect.
    urgency = detail * np.where(ndimage.binary_erosion(paint, border_value=1), 1, 0.1)
    cell, windows, covered = 4 * step, [], np.zeros_like(paint)
    for index in np.flatnonzero(wanted)[np.argsort(-urgency[wanted], kind="stable")].tolist():
        if wanted.flat[index]:
            row, column = divmod(index, detail.shape[1])
            centre = (np.array([column, row]) + 0.5) * cell
            corner = np.clip(centre - size / 2, 0, photo.size - size).astype(int)
            windows.append((*corner.tolist(), *(corner + size).tolist()))
            covered[_cells(corner + size / 2, size / 2, cell)] = True
            wanted[_cells(centre, size * 0.42, cell)] = False
    return Layout(windows, covered)


def _cells(centre: Floats, reach: Floats, cell: int) -> tuple[slice, slice]:
    (left, top), (right, bottom) = (
        np.rint(np.array([centre - reach, centre + reach]) / cell).clip(0).astype(int)
    )
    return slice(top, bottom), slice(left, right)


def _detail(photo: Image.Image, step: int) -> NDArray[np.float32]:
    """Return the strongest detail in each cell of 4×4 steps."""
    grey = np.asarray(photo.reduce(step).convert("L"), np.float32)
    fine = np.abs(grey - ndimage.uniform_filter(grey, 5))
    fine = np.pad(fine, [(0, -side % 4) for side in fine.shape], "edge")
    return fine.reshape(len(fine) // 4, 4, -1, 4).max(1).max(2)
