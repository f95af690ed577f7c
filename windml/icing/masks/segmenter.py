"""A blade segmenter that learns from a few masks."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from windml.core import training
from windml.core.devices import half_precision, placed, seeded
from windml.core.estimator import Model
from windml.core.model_file import Arrays, State
from windml.datasets.images.decode import ImageLike, Images, image_size, list_images
from windml.datasets.images.pixels import stream_pixels
from windml.datasets.labels.masks import read_masks
from windml.errors import check_range
from windml.vision import backbones
from windml.vision.classifier import DEFAULT_NETWORK
from windml.vision.learners import descent
from windml.vision.prepare import Photos, channels_last
from windml.vision.recipe import Recipe

MAX_FRAMES, WIDTH = 100, 16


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


class BladeSegmenter(Model):
    """Marks the blades in a frame: a small decoder on a pretrained network that stays as it is.

    Parameters
    ----------
    network : str
        A timm name.
    image_size : int
        The side of the square into which a frame is squeezed.
    steps : int
        Training steps, each of four frames.
    device : {"auto", "cpu", "cuda"}
        Where to compute.
    random_state : int, optional
        Seed.

    Examples
    --------
    >>> from windml.icing import simulate_park
    >>> park = simulate_park(n_blades=4)
    >>> model = BladeSegmenter("resnet18.tv_in1k", image_size=64, steps=5)
    >>> model.fit(park.blades, park.masks).predict(park.blades)[0].shape
    (96, 128)
    """

    _libraries = ("numpy", "torch", "timm")

    def __init__(
        self,
        network: str = DEFAULT_NETWORK,
        *,
        image_size: int = 448,
        steps: int = 600,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.network = network
        self.image_size = image_size
        self.steps = steps
        self.device = device
        self.random_state = random_state

    def fit(self, X: Images, masks: Images) -> Self:
        """Learn from up to 100 frames and their masks, which are given as to `read_masks`."""
        check_range("steps", self.steps, 1)
        frames, seed = list_images(X), self._draw_seed()
        marked = read_masks(masks, frames, allow_empty=True)
        if not any(mask.any() for mask in marked):
            read_masks(masks, frames)
        chosen = np.random.default_rng(seed).permutation(len(frames))[:MAX_FRAMES]
        self._build(True, seed)
        half = (self.image_size // 2,) * 2
        shares = (
            Image.fromarray(marked[row].astype(np.float32)).resize(half, Image.Resampling.BOX)
            for row in chosen
        )
        targets = torch.tensor(np.array(list(shares)))[:, None]
        encoded = list(self._encode([frames[row] for row in chosen], mirror=True))
        features, images = (torch.cat(part) for part in zip(*encoded, strict=True))
        targets = torch.stack([targets, targets.flip(-1)], 1).flatten(0, 1)

        def loss(decoder: nn.Module, maps: Tensor, pixels: Tensor, wanted: Tensor) -> Tensor:
            with half_precision(maps.device):
                logits = decoder(maps, pixels.float())
            found = logits.float().sigmoid()
            overlap = (2 * (found * wanted).sum() + 1) / (found.sum() + wanted.sum() + 1)
            return functional.binary_cross_entropy_with_logits(logits.float(), wanted) + 1 - overlap

        rows = np.arange(len(targets))
        recipe = Recipe(max(1, round(4 * self.steps / len(rows))), 4, 0.004)
        plan = descent.plan(
            recipe, rows, lambda some: (features[some], images[some], targets[some]), loss
        )
        training.train(self.parts_["decoder"], plan, self._start_run(seed, None, ()))
        self.trained_on_ = {"frames": len(chosen)}
        return self

    def predict(self, X: Images) -> list[NDArray[np.bool_]]:
        """Return each frame's mask, as booleans of its size."""
        self.check_fitted()
        frames, masks = list_images(X), []
        for frame, (features, image) in zip(frames, self._encode(frames), strict=True):
            with torch.no_grad():
                logits = self.parts_["decoder"](features, image.float())
            masks.append(
                (functional.interpolate(logits, image_size(frame)[::-1], mode="bilinear") > 0)[
                    0, 0
                ].numpy()
            )
        return masks

    def _build(self, pretrained: bool, seed: int = 0) -> None:
        check_range("image_size", self.image_size, 32, 2048)
        with seeded(seed):
            probe = backbones.Probe(self.network, 1, self.image_size, pretrained)
            decoder = _Decoder(probe.channels)
        self.probe_, self.parts_ = probe, nn.ModuleDict({"probe": probe, "decoder": decoder}).eval()

    def _encode(
        self, frames: list[ImageLike], mirror: bool = False
    ) -> Iterator[tuple[Tensor, Tensor]]:
        probe = self.probe_
        photos = Photos(self.image_size, backbones.statistics(probe))
        with placed(probe, self.device) as where:
            for raw in stream_pixels(frames, self.image_size, 1):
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

    def _get_state(self) -> tuple[State, Arrays]:
        return {}, training.to_arrays(self.parts_)

    def _set_state(self, state: State, arrays: Arrays) -> None:
        self._build(pretrained=False)
        training.from_arrays(self.parts_, arrays)
