"""What the network is shown of a photo: the whole of it, then windows at two closer ranges."""

from types import ModuleType

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from windml.damage.detection.geometry import Values, share_on
from windml.datasets.images.pixels import resized

CELL = 20  # A token's side, in a view's pixels.
WHOLE, WINDOW = 640, 320  # The sides of the views.
OVERLAP = 0.1  # The least share of a window that its neighbour sees too.
CLOSER_FROM, BETWEEN_FROM = 1.6, 3.5  # By how much the whole view shrinks a photo's longer side.
SEEN_FROM = 32  # A box this wide in a view's pixels needs no closer look.
MAX_WINDOWS = 4096  # At one range, which is more than the largest photo that opens has.


def plan_views(size: Values, blade: Values, xp: ModuleType) -> Values:
    """Return a row for each view of a photo of a width and height.

    A row has the view's box in the photo, its side, and the width from which a defect is left to
    the range before. Windows that miss the blade are left out.
    """
    shrunk = xp.amax(size, 0) / WHOLE
    between = xp.where(shrunk > BETWEEN_FROM, shrunk**0.5, shrunk)
    one = xp.ones_like(shrunk)
    whole = xp.stack([0 * one, 0 * one, size[0], size[1], WHOLE * one, xp.amax(size, 0) + 1])
    rows, wanted = [whole[None]], [one[None] > 0]
    for scale, before, start in ((between, shrunk, BETWEEN_FROM), (one, between, CLOSER_FROM)):
        boxes, exists = _grid(size, scale, xp)
        about = xp.stack([WINDOW * one, SEEN_FROM * before]) * xp.ones_like(boxes[:, :2])
        rows.append(xp.concat([boxes, about], axis=1))
        wanted.append(exists & (shrunk > start) & (share_on(blade, boxes, size, xp) > 0))
    return xp.concat(rows)[xp.concat(wanted)]


def _grid(size: Values, scale: Values, xp: ModuleType) -> tuple[Values, Values]:
    """Return a fixed number of windows, and mark those that cover the photo."""
    extent = xp.minimum(xp.floor(WINDOW * scale), size)
    steps = xp.ceil((size - extent) / ((1 - OVERLAP) * extent))
    number = xp.arange(MAX_WINDOWS) + 0 * scale
    row = xp.floor((number + 0.5) / (steps[0] + 1))
    place = xp.stack([number - row * (steps[0] + 1), row], axis=1)
    corners = xp.floor(place * (size - extent) / steps.clip(1) + 0.01)
    return xp.concat([corners, corners + extent], axis=1), row <= steps[1]


def cut_view(photo: Image.Image, view: Values) -> NDArray[np.uint8]:
    """Return the pixels of a row of `plan_views`."""
    *box, side = map(int, view[:5])
    whole = box == [0, 0, *photo.size]
    return resized(photo if whole else photo.crop((box[0], box[1], box[2], box[3])), side)
