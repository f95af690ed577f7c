"""A blade's own coordinates: along its span, and across it from the leading edge."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from windml.arrays import Flags, Floats

EDGES = {"left": (0, -1), "right": (0, 1), "top": (-1, 0), "bottom": (1, 0)}
MIN_REACH = 20  # Pixels. Ice may stick out so far, or a quarter of the blade's width.
MIN_PART = 0.03  # Of the largest blade in a mask. Smaller parts are specks or distant turbines.


@dataclass(frozen=True)
class Outline:
    """One blade, with maps over the ``box`` of the image that holds it and its margin."""

    box: tuple[slice, slice]
    blade: Flags
    width: float  # Where it is widest.
    along: Floats  # Pixels towards the tip.
    span: Floats  # The same, from 0 at the root to 1 at the tip.
    ahead: Floats  # Pixels ahead of the leading edge, negative on the blade; else infinite.

    @property
    def reach(self) -> float:
        """How many pixels ice may stick out."""
        return max(MIN_REACH, self.width / 4)


def outlines(mask: Flags, leading_edge: str | None, rng: Generator) -> Iterator[Outline]:
    """Yield each blade of a mask. Its leading edge is the given side, or either long one."""
    parts, _ = ndimage.label(mask, np.ones((3, 3)))
    areas = np.bincount(parts.ravel())[1:]
    for number, tight in enumerate(ndimage.find_objects(parts)):
        if areas[number] >= MIN_PART * areas.max():
            margin = max(MIN_REACH, min(side.stop - side.start for side in tight) // 4) + 2
            rows, columns = (slice(max(s.start - margin, 0), s.stop + margin) for s in tight)
            yield _outline((rows, columns), parts[rows, columns] == number + 1, leading_edge, rng)


def _outline(box: tuple[slice, slice], blade: Flags, edge: str | None, rng: Generator) -> Outline:
    points = np.argwhere(blade).astype(np.float32)
    points -= points.mean(0)
    across, axis = np.linalg.eigh(points.T @ points)[1].T
    # A blade tapers, so its area trails off towards the tip.
    axis = axis if ((points @ axis) ** 3).sum() > 0 else -axis
    forward = np.array(EDGES[edge]) if edge else across * rng.choice([-1, 1])
    rows, columns = np.ogrid[: blade.shape[0], : blade.shape[1]]
    along = (rows * axis[0] + columns * axis[1]).astype(np.float32)
    along -= along[blade].min()
    length = float(along[blade].max()) + 1
    smooth = ndimage.uniform_filter(blade.astype(np.float32), 7, mode="nearest")
    down, right = ndimage.sobel(smooth, 0), ndimage.sobel(smooth, 1)
    facing = down * forward[0] + right * forward[1] < -0.3 * np.hypot(down, right)
    leading = facing & blade & ~ndimage.binary_erosion(blade, border_value=1)
    width = 2 * float(ndimage.distance_transform_edt(np.pad(blade, 1)).max()) - 1
    if leading.any():
        distance = ndimage.distance_transform_edt(~leading)
        in_front = distance <= ndimage.distance_transform_edt(~blade) + 0.5
        ahead = np.where(blade, -distance, np.where(in_front, distance, np.inf))
    else:  # The edge is out of view.
        distance = rows * forward[0] + columns * forward[1]
        ahead = np.where(blade, distance - distance[blade].max(), np.inf)
    return Outline(box, blade, width, along, (along / length).clip(0, 1), ahead.astype(np.float32))
