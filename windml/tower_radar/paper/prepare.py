"""Radargrams as the paper gives them to a network: whole, or cropped."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms import v2

from windml.errors import check_choice
from windml.tower_radar.fmcw import RAMPS
from windml.vision.networks.prepare import Preparation

CENTRE_ROWS, CROP = (150, 600), 224


class PaperRadargrams(Preparation):
    """Amplitudes as they are. ``crop`` keeps the central ramps, and may take a square of those."""

    def __init__(self, shape: tuple[int, int], crop: str | None = None) -> None:
        super().__init__()
        check_choice("crop", crop, (None, "centre", "random"))
        self.raw_shape = shape
        self.rows = slice(
            *(row * shape[0] // RAMPS for row in (CENTRE_ROWS if crop else (0, RAMPS)))
        )
        kept = self.rows.stop - self.rows.start, shape[1]
        self.shape = (min(kept[0], CROP), min(kept[1], CROP)) if crop == "random" else kept
        self.top, self.left = (
            (whole - part) // 2 for whole, part in zip(kept, self.shape, strict=True)
        )

    def forward(self, raw: Tensor) -> Tensor:
        """Keep the wanted ramps."""
        return raw[:, None, self.rows]

    def augment(self, prepared: Tensor) -> Tensor:
        """Take each pass's square at random."""
        return torch.stack([v2.RandomCrop(self.shape)(each) for each in prepared])

    def view(self, prepared: Tensor) -> Tensor:
        """Take the central square."""
        return prepared[
            ..., self.top : self.top + self.shape[0], self.left : self.left + self.shape[1]
        ]

    def to_source(self, maps: Tensor, raw: Tensor) -> Tensor:
        """Add what was cropped away."""
        top, spare = self.rows.start + self.top, np.subtract(self.raw_shape, self.shape).tolist()
        return functional.pad(maps, (self.left, spare[1] - self.left, top, spare[0] - top))
