"""The paper's preparation of photos, in operations that can be exported."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms import v2

from windml.vision.networks.backbones import Statistics
from windml.vision.networks.prepare import Photos, turn_and_mirror

NOISE_SHARE = 0.01


def equalize(images: Tensor) -> Tensor:
    """Flatten the histogram of each channel of uint8 images."""
    levels = images.flatten(2).long()
    empty = torch.zeros(*levels.shape[:2], 256, device=images.device)
    below = empty.scatter_add(2, levels, torch.ones_like(levels, dtype=empty.dtype)).cumsum(2)
    darkest = below.gather(2, levels.amin(2, keepdim=True))
    table = (255 * (below - darkest) / (below[..., -1:] - darkest).clamp(min=1)).round()
    return table.gather(2, levels).reshape(images.shape)


def median_filter(images: Tensor) -> Tensor:
    """Take the median of each 3×3 neighbourhood."""

    def in_order(a: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        low, high = a.minimum(b), a.maximum(b)
        return low.minimum(c), low.maximum(high.minimum(c)), high.maximum(c)

    padded = functional.pad(images, (1, 1, 1, 1), "replicate")
    rows = in_order(padded[:, :, :-2], padded[:, :, 1:-1], padded[:, :, 2:])
    low, middle, high = (in_order(row[..., :-2], row[..., 1:-1], row[..., 2:]) for row in rows)
    return in_order(low[2], middle[1], high[0])[1]


def salt_and_pepper(image: Tensor) -> Tensor:
    """Turn a few pixels white or black."""
    draw = torch.rand(image.shape[1:])
    return image.masked_fill(draw < NOISE_SHARE / 2, 0).masked_fill(draw > 1 - NOISE_SHARE / 2, 255)


class PaperPhotos(Photos):
    """Photos at 1.5 times the network's size, equalised and filtered, from which it sees a crop."""

    def __init__(self, size: int, statistics: Statistics) -> None:
        super().__init__(size * 3 // 2, statistics)
        self.size, self.margin = size, size // 4
        self.transforms = [v2.RandomCrop(size), turn_and_mirror, salt_and_pepper]

    def forward(self, raw: Tensor) -> Tensor:
        """Equalise and filter."""
        return median_filter(equalize(super().forward(raw))).to(torch.uint8)

    def view(self, prepared: Tensor) -> Tensor:
        """Cut out the centre."""
        inside = slice(self.margin, self.margin + self.size)
        return prepared[:, :, inside, inside]

    def to_source(self, maps: Tensor, raw: Tensor) -> Tensor:
        """Add the margin that the network did not see."""
        return functional.pad(maps, (self.margin, raw.shape[1] - self.size - self.margin) * 2)
