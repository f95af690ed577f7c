"""A small decoder on any pretrained network, which stays as it is."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from windml.arrays import Flags, Floats
from windml.core import training
from windml.core.devices import half_precision, placed, seeded
from windml.core.model_file import Arrays, State
from windml.core.run import Run
from windml.datasets.images.decode import ImageLike
from windml.datasets.images.pixels import stream_pixels
from windml.vision.learners import descent
from windml.vision.networks import backbones
from windml.vision.networks.prepare import Photos, channels_last
from windml.vision.recipe import Recipe

WIDTH = 16


class _Decoder(nn.Module):
    """Turns coarse features into a mask, whose edges it takes from the image."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.coarse = nn.Sequential(
            nn.Dropout2d(0.2),
            nn.Conv2d(channels, 64, 1),
            nn.GELU(),
            nn.Conv2d(64, WIDTH, 3, padding=1),
        )
        self.colour = nn.Conv2d(3, WIDTH, 4, stride=2, padding=1)
        self.fine = nn.Sequential(
            *(
                nn.ReLU(),
                nn.Conv2d(WIDTH, WIDTH, 3, padding=2, dilation=2),
                nn.ReLU(),
                nn.Conv2d(WIDTH, 1, 3, padding=1),
            )
        )

    def forward(self, features: Tensor, images: Tensor) -> Tensor:
        colour = self.colour(channels_last(images))
        coarse = functional.interpolate(
            self.coarse(features.float()), colour.shape[2:], mode="bilinear"
        )
        return self.fine(colour + coarse) + coarse[:, :1]


class FrozenEncoder:
    """Learns masks from the maps of one of timm's networks."""

    max_frames = 100  # Their maps are held in memory.

    def __init__(self, network: str, size: int, pretrained: bool, seed: int = 0) -> None:
        with seeded(seed):
            self.probe = backbones.Probe(network, 1, size, pretrained)
            self.decoder = _Decoder(self.probe.channels)
        self.parts = nn.ModuleDict({"probe": self.probe, "decoder": self.decoder}).eval()

    @classmethod
    def unpack(cls, network: str, size: int, arrays: Arrays) -> "FrozenEncoder":
        """Take back what `pack` gave."""
        method = cls(network, size, pretrained=False)
        training.from_arrays(method.parts, arrays)
        return method

    def pack(self) -> tuple[State, Arrays]:
        """Return what a model file stores."""
        return {}, training.to_arrays(self.parts)

    def learn(
        self, frames: Sequence[ImageLike], masks: Sequence[Flags], size: int, steps: int, run: Run
    ) -> None:
        """Train the decoder, on four frames a step."""
        half = (size // 2,) * 2
        shares = [
            Image.fromarray(mask.astype(np.float32)).resize(half, Image.Resampling.BOX)
            for mask in masks
        ]
        targets = torch.tensor(np.array(shares))[:, None]
        encoded = list(self._encode(frames, size, run.device, mirror=True))
        features, images = (torch.cat(part) for part in zip(*encoded, strict=True))
        targets = torch.stack([targets, targets.flip(-1)], 1).flatten(0, 1)

        def loss(decoder: nn.Module, maps: Tensor, pixels: Tensor, wanted: Tensor) -> Tensor:
            with half_precision(maps.device):
                logits = decoder(maps, pixels.float())
            found = logits.float().sigmoid()
            overlap = (2 * (found * wanted).sum() + 1) / (found.sum() + wanted.sum() + 1)
            return functional.binary_cross_entropy_with_logits(logits.float(), wanted) + 1 - overlap

        rows = np.arange(len(targets))
        recipe = Recipe(max(1, round(4 * steps / len(rows))), 4, 0.004)
        plan = descent.plan(
            recipe, rows, lambda some: (features[some], images[some], targets[some]), loss
        )
        training.train(self.decoder, plan, run)

    def logits(self, frames: Sequence[ImageLike], size: int, device: str) -> Iterator[Floats]:
        """Yield each frame's square map."""
        for features, image in self._encode(frames, size, device):
            with torch.no_grad():
                logits = self.decoder(features, image.float())
            yield logits[0, 0].numpy()

    def _encode(
        self, frames: Sequence[ImageLike], size: int, device: str, mirror: bool = False
    ) -> Iterator[tuple[Tensor, Tensor]]:
        probe = self.probe
        photos = Photos(size, backbones.statistics(probe))
        with placed(probe, device) as where:
            for raw in stream_pixels(frames, size, 1):
                images = photos.standardize(photos(torch.as_tensor(raw)))
                images = torch.cat([images, images.flip(-1)]) if mirror else images
                with torch.no_grad(), half_precision(where) if mirror else nullcontext():
                    maps = probe.features(images.to(where))
                joined = torch.cat(
                    [
                        functional.interpolate(m.float(), maps[1].shape[2:], mode="bilinear")
                        for m in maps
                    ],
                    1,
                )
                yield channels_last(functional.group_norm(joined, 1).cpu().half()), images.half()
