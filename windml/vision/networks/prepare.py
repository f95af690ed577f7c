"""From a user's samples to a network's input, the same in training, prediction and export."""

import copy
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.transforms import v2

from windml.arrays import Rows
from windml.datasets.images.decode import ImageLike
from windml.vision.networks.backbones import IMAGENET, Statistics
from windml.vision.samples.sources import PhotoSource, Source

MAX_CACHE_BYTES = 768 << 20


class Preparation(nn.Module):
    """The steps ahead of a network.

    Decoded samples have ``raw_shape``. `forward` does what is the same in every epoch.
    Then comes `augment` in training, or else `view`, and last `standardize`.
    """

    raw_shape: tuple[int, ...]
    raw_dtype = torch.float32
    cache_dtype: torch.dtype | None = None  # A smaller type that is precise enough to train on.
    refuses = False  # Whether some samples are not `usable`.

    def augment(self, prepared: Tensor) -> Tensor:
        """Vary a batch at random."""
        return self.view(prepared)

    def view(self, prepared: Tensor) -> Tensor:
        """Return what the network sees of a batch outside training."""
        return prepared

    def usable(self, viewed: Tensor) -> Tensor:
        """Tell which samples deserve a class."""
        raise NotImplementedError

    def standardize(self, viewed: Tensor) -> Tensor:
        """Scale the values for the network."""
        return viewed.float()

    def to_source(self, maps: Tensor, raw: Tensor) -> Tensor:
        """Lay maps over the network's input onto the decoded samples."""
        return maps


class Photos(Preparation):
    """RGB photos, squeezed into a square. Training shifts, turns, mirrors and relights them."""

    raw_dtype = torch.uint8
    mean: Tensor
    spread: Tensor  # The standard deviation, under its name in model files.

    def __init__(self, size: int, statistics: Statistics = IMAGENET) -> None:
        super().__init__()
        self.raw_shape = (size, size, 3)
        for name, values in zip(("mean", "spread"), statistics, strict=True):
            self.register_buffer(name, 255 * torch.tensor(values).view(1, 3, 1, 1))
        margin = size // 8
        self.transforms: list[Callable[[Tensor], Tensor]] = [
            v2.Pad(margin, padding_mode="reflect"),
            v2.RandomResizedCrop(size, scale=(0.5, 0.8), ratio=(0.9, 1.1)),
            turn_and_mirror,
            v2.ColorJitter(brightness=0.25, contrast=0.2),
        ]

    def forward(self, raw: Tensor) -> Tensor:
        """Put the channels first."""
        return raw.permute(0, 3, 1, 2)

    def augment(self, prepared: Tensor) -> Tensor:
        """Vary each image on its own."""
        vary = v2.Compose(self.transforms or [v2.Identity()])
        return torch.stack([vary(image) for image in prepared])

    def standardize(self, viewed: Tensor) -> Tensor:
        """Scale the colours as in the network's pretraining."""
        return (viewed.float() - self.mean) / self.spread


def turn_and_mirror(image: Tensor) -> Tensor:
    """Return one of a square's eight poses."""
    pose = int(torch.randint(8, ()))
    return (image.flip(-1) if pose >= 4 else image).rot90(pose % 4, (-2, -1))


class PreparedSet:
    """Prepared samples: held in memory if they fit, and else decoded whenever they are needed.

    They are photos, unless ``source`` says otherwise.
    """

    def __init__(
        self, preparation: Preparation, samples: Sequence[ImageLike], source: Source | None = None
    ) -> None:
        self.preparation, self.samples = preparation, samples
        self.source = source or PhotoSource()
        self._cache: Tensor | None = None
        first = self._load(np.arange(1))[:0]
        self.extra = first = first.to(preparation.cache_dtype or first.dtype)
        self.rows = np.arange(len(samples))  # Those past the samples' end are extra ones.
        if first.shape[1:].numel() * first.itemsize * len(samples) <= MAX_CACHE_BYTES:
            cache = first.new_empty((len(samples), *first.shape[1:]))
            batches = self.source.decode(samples, preparation.raw_shape, 8)
            for part, raw in zip(cache.split(8), batches, strict=True):
                part[:] = preparation(torch.as_tensor(raw))
            self._cache = cache

    def __len__(self) -> int:
        return len(self.rows)

    def rearranged(self, rows: Rows, extra: Tensor | None = None) -> "PreparedSet":
        """Return some of the samples. Positions past the end refer to ``extra`` prepared ones."""
        other = copy.copy(self)
        other.extra = self.extra if extra is None else extra.to(self.extra.dtype)
        other.rows = np.r_[self.rows, len(self.samples) + np.arange(len(other.extra))][rows]
        return other

    def take(self, rows: Rows) -> Tensor:
        """Return the samples at some positions."""
        wanted = self.rows[rows]
        own = wanted < len(self.samples)
        if own.all():
            return self._load(wanted)
        batch = self.extra[(wanted - len(self.samples)).clip(0)]
        if own.any():
            batch[torch.tensor(own)] = self._load(wanted[own]).to(batch.dtype)
        return batch

    def _load(self, rows: Rows) -> Tensor:
        if self._cache is not None:
            return self._cache[rows]
        wanted = [self.samples[row] for row in rows]
        batches = self.source.decode(wanted, self.preparation.raw_shape, 8)
        return torch.cat([self.preparation(torch.as_tensor(raw)) for raw in batches])

    def inputs(self, rows: Rows, augment: bool = False) -> Tensor:
        """Return the network's input for the samples at some positions."""
        choose = self.preparation.augment if augment else self.preparation.view
        return channels_last(self.preparation.standardize(choose(self.take(rows))))


def even_batches(rows: Rows, size: int) -> list[Rows]:
    """Cut rows into batches of about one size, so that none is a lone sample."""
    return np.array_split(rows, max(1, min(math.ceil(len(rows) / size), len(rows) // 2)))


def channels_last(batch: Tensor) -> Tensor:
    """Use the memory layout in which convolutions are fastest."""
    return batch.contiguous(memory_format=torch.channels_last)
