"""The U-Net that marks the blade, its ice, and what is hidden."""

import torch
from torch import Tensor

from windml.vision.segmentation.unet import BladeNet

FEATURES = 320  # Of the encoder's coarsest maps.
BLADE, ICE, HIDDEN = range(3)


class IceNet(BladeNet):
    """The segmenter's network with three maps, and a memory of how frames usually look."""

    usual: Tensor
    whitening: Tensor

    def __init__(self) -> None:
        super().__init__(maps=3)
        self.register_buffer("usual", torch.zeros(FEATURES))
        self.register_buffer("whitening", torch.zeros(FEATURES, FEATURES))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        """Return logits on (photo, map, row, column), and each photo's features."""
        maps = self.encode(pixels)
        return self.decode(maps), maps[-1].mean((2, 3))

    def strangeness(self, features: Tensor) -> Tensor:
        """Return each frame's Mahalanobis distance from training, where 1 is the limit."""
        return ((features - self.usual) @ self.whitening).square().sum(1).sqrt()
