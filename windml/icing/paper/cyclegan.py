"""CycleGAN, the paper's baseline."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import safetensors.torch
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn
from torchvision.transforms import v2

from windml.core import training
from windml.core.devices import half_precision, placed, seeded
from windml.core.estimator import Model, Setting
from windml.core.model_file import Arrays, State
from windml.datasets.images.decode import Images, image_size, list_images
from windml.datasets.images.pixels import stream_pixels
from windml.errors import InputError, check_file, check_range
from windml.files import PathLike
from windml.icing.paper.cyclegan_networks import Generator, Networks
from windml.icing.synthesis.style import to_pixels
from windml.vision.networks.prepare import Photos, PreparedSet


class CycleGAN(Model):
    """Learns to turn clean blades into iced ones from unpaired photos, with the paper's settings.

    At their full size they need a GPU. The whole image changes, and not only the blade.

    Parameters
    ----------
    image_size : int
        The side of the square at which it works, a multiple of 4.
    width, blocks : int
        The first layer's channels, and the number of residual blocks.
    epochs : int
        The learning rate of 0.0002 holds for half of them, and then falls to zero.
    batch_size : int
        Images of each kind in a step.
    device : {"auto", "cpu", "cuda"}
        Where to compute.
    random_state : int, optional
        Seed.

    Examples
    --------
    >>> clean, iced = np.random.default_rng(0).random((2, 4, 32, 32, 3))
    >>> model = CycleGAN(image_size=32, width=4, blocks=1, epochs=1).fit(clean, iced)
    >>> model.transform(clean)[0].shape
    (32, 32, 3)
    """

    _libraries = ("numpy", "torch")

    def __init__(
        self,
        *,
        image_size: int = 256,
        width: int = 64,
        blocks: int = 9,
        epochs: int = 200,
        batch_size: int = 16,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.image_size = image_size
        self.width = width
        self.blocks = blocks
        self.epochs = epochs
        self.batch_size = batch_size
        self.device = device
        self.random_state = random_state

    @classmethod
    def from_generator(cls, path: PathLike, **settings: Setting) -> Self:
        """Use a pretrained generator, such as Summer2Winter, from safetensors or ``.pth``."""
        check_file(Path(path), 1 << 30)
        try:
            safe = Path(path).suffix == ".safetensors"
            weights = (
                safetensors.torch.load_file(path)
                if safe
                else torch.load(path, "cpu", weights_only=True)
            )
            blocks = sum(name.endswith("conv_block.1.weight") for name in weights)
            model = cls(width=len(weights["model.1.weight"]), blocks=blocks, **settings)
            model._set_state({}, {name: value.numpy() for name, value in weights.items()})
        except Exception as error:  # Either format's reader, or a missing or misshapen weight.
            raise InputError(
                f"{path} holds no residual CycleGAN generator ({error!r:.200})."
            ) from error
        model.trained_on_ = {"generator": Path(path).name}
        return model

    def fit(self, clean: Images, iced: Images) -> Self:
        """Learn from photos of clean blades and photos of iced ones."""
        check_range("batch_size", self.batch_size, 1)
        sides, seed = (list_images(clean), list_images(iced)), self._draw_seed()
        if not all(sides):
            raise InputError("CycleGAN needs both clean and iced photos.")
        sets, size = [PreparedSet(self._photos(), side) for side in sides], max(map(len, sides))
        count = math.ceil(size / self.batch_size)

        def batches(rng: np.random.Generator) -> Iterator[training.Batch]:
            orders = [np.array_split(rng.permutation(size) % len(each), count) for each in sets]
            for rows in zip(*orders, strict=True):
                yield [
                    each.inputs(some, augment=True) for each, some in zip(sets, rows, strict=True)
                ]

        def loss(networks: nn.Module, first: Tensor, second: Tensor) -> Tensor:
            with half_precision(first.device):
                return networks(first, second)

        with seeded(seed):
            networks = Networks(self.width, self.blocks)
        plan = training.Plan(
            batches,
            count,
            loss,
            lambda network: torch.optim.Adam(network.parameters(), 2e-4, (0.5, 0.999)),
            self.epochs,
            lambda epoch: min(1, 2 * (1 - int(epoch) / self.epochs)),
        )
        self.history_ = pd.DataFrame(
            training.train(networks, plan, self._start_run(seed, None, ()))
        )
        self.generator_ = networks.generators[0]
        self.trained_on_ = {"clean": len(sides[0]), "iced": len(sides[1])}
        return self

    def transform(self, X: Images) -> list[NDArray[np.uint8]]:
        """Return each photo iced, at its own size."""
        self.check_fitted()
        images, photos, iced = list_images(X), self._photos(), []
        with placed(self.generator_, self.device) as where, torch.no_grad():
            for image, raw in zip(images, stream_pixels(images, self.image_size, 1), strict=True):
                result = self.generator_(photos.standardize(photos(torch.as_tensor(raw))).to(where))
                iced.append(
                    np.asarray(
                        Image.fromarray(to_pixels(result / 2 + 0.5)[0]).resize(image_size(image))
                    )
                )
        return iced

    def _photos(self) -> Photos:
        if self.image_size < 32 or self.image_size % 4:
            raise InputError(f"image_size must be a multiple of 4 from 32; got {self.image_size}.")
        photos = Photos(self.image_size, ((0.5,) * 3,) * 2)
        photos.transforms = [v2.RandomHorizontalFlip()]
        return photos

    def _get_state(self) -> tuple[State, Arrays]:
        return {}, training.to_arrays(self.generator_)

    def _set_state(self, state: State, arrays: Arrays) -> None:
        check_range("width", self.width, 1, 256)
        check_range("blocks", self.blocks, 0, 32)
        self.generator_ = Generator(self.width, self.blocks).eval()
        training.from_arrays(self.generator_, arrays)
