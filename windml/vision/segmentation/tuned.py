"""The shipped network as a segmenter's method. Predicting with it imports no torch."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from windml.arrays import Flags, Floats
from windml.core.model_file import Arrays, State
from windml.core.run import Run
from windml.core.runtime import Runtime
from windml.datasets.images.decode import ImageLike
from windml.datasets.images.pixels import stream_pixels

if TYPE_CHECKING:
    from windml.vision.segmentation.unet import BladeNet


class TunedNetwork:
    """Learns masks by training the U-Net, from ImageNet's weights or from stored ones."""

    max_frames = 1000

    def __init__(self, runtime: "Runtime[BladeNet]", rate: float = 1e-3) -> None:
        self.runtime, self._rate = runtime, rate

    @classmethod
    def from_imagenet(cls, seed: int) -> "TunedNetwork":
        """Return a network that has seen no blade."""
        return cls(Runtime(partial(_build, True, seed)), rate=3e-3)

    @classmethod
    def unpack(cls, state: State, arrays: Arrays) -> "TunedNetwork":
        """Take back what `pack` gave."""
        return cls(Runtime.unpack(_build, state["graph"], with_kernels_as(np.float32, arrays)))

    @property
    def network(self) -> "BladeNet":
        """The torch module, to compute with and not to change."""
        return self.runtime.module

    def pack(self) -> tuple[State, Arrays]:
        """Return what a model file stores, with the kernels in half precision."""
        graph, arrays = self.runtime.pack()
        return {"graph": graph}, with_kernels_as(np.float16, arrays)

    def learn(
        self, frames: Sequence[ImageLike], masks: Sequence[Flags], size: int, steps: int, run: Run
    ) -> None:
        """Train the network on scenes that are made from the frames."""
        from windml.vision.segmentation.learning import train_unet
        from windml.vision.segmentation.scenes import Scenes, reduced

        photos = [reduced(*pair, (2 * size,) * 2) for pair in zip(frames, masks, strict=True)]
        train_unet(self.runtime.edit(), Scenes(photos), size, steps, self._rate, run)

    def logits(self, frames: Sequence[ImageLike], size: int, device: str) -> Iterator[Floats]:
        """Yield each frame's square map."""
        predict = self.runtime.predictor(device)
        for pixels in stream_pixels(frames, size, 8):
            yield from predict([pixels])[0]


def with_kernels_as(kind: type[np.floating], arrays: Arrays) -> Arrays:
    """Convert the kernels among a network's weights."""
    return {name: each.astype(kind) if each.ndim == 4 else each for name, each in arrays.items()}


def _build(imagenet: bool = False, seed: int = 0) -> "BladeNet":
    from windml.vision.segmentation.unet import BladeNet

    return BladeNet(imagenet, seed)
