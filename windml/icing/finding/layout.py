"""How a frame is cut into tiles, and how their marks are put together again."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from windml.arrays import Floats

SQUARE = 320  # The side of the small copy in which the blade is found.
TILE, CORE, MAX_TILES = 256, 216, 14  # A tile's side, that of the part which counts, and how many.
DOUBTS = ("covered, dark or fogged", "unlike any frame in training")


class Verdict(NamedTuple):
    """What the search finds in one frame."""

    probabilities: Floats  # Of background, blade and ice. They are equal if it is unusable.
    share: Floats
    doubts: Floats  # For each of DOUBTS. One above 1 makes the frame unusable.
    marks: NDArray[np.uint8]  # On (tile, row, column): 1 for the blade and 2 for ice.
    corners: Floats  # The top and left of each tile in the frame.
    stride: Floats

    def pasted(self, size: tuple[int, int]) -> NDArray[np.uint8]:
        """Return the marks over a frame of some width and height."""
        whole, side = Image.new("L", size), round(CORE * float(self.stride))
        for marks, (top, left) in zip(self.marks, self.corners.astype(int).tolist(), strict=True):
            if marks.any():
                tile = Image.fromarray(marks).resize((side, side), Image.Resampling.NEAREST)
                whole.paste(tile, (left, top))
        return np.asarray(whole)
