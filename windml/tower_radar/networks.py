"""The network that tells blades apart."""

from torch import Tensor, nn

from windml.vision.networks.backbones import pooled_head


class StripNet(nn.Module):
    """The default network. It pools along the strip, so a mark counts wherever the beam puts it.

    Examples
    --------
    >>> import torch
    >>> StripNet(3)(torch.zeros(2, 1, 256, 32)).shape
    torch.Size([2, 3])
    """

    def __init__(self, num_classes: int = 3) -> None:
        super().__init__()
        self.features = nn.Sequential()
        for inputs, outputs, kernel, stride in (
            (1, 16, (7, 3), (4, 1)),
            (16, 32, (3, 3), (1, 2)),
            (32, 48, (3, 3), (2, 2)),
            (48, 64, (3, 3), (1, 2)),
            (64, 96, (5, 3), (2, 1)),
        ):
            padding = (kernel[0] // 2, kernel[1] // 2)
            convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
            self.features += nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())
        self.head = pooled_head(96, num_classes)

    def forward(self, strips: Tensor) -> Tensor:
        """Return logits."""
        return self.head(self.features(strips))
