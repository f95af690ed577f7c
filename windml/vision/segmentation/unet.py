"""The shipped network, a U-Net on MobileNetV2."""

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

from windml.core.devices import seeded
from windml.vision.networks import backbones

ENCODER = "mobilenetv2_100.ra_in1k"
WIDTHS = (16, 24, 48, 96, 128)  # Of the decoder, from the finest maps to the coarsest.
HEADS = 4


def _convolution(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(
            inputs, outputs, kernel, padding=kernel // 2 * dilation, dilation=dilation, bias=False
        ),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _InFloat32(nn.Module):
    """A strided depthwise convolution, whose gradient takes ten times as long in bfloat16."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, maps: Tensor) -> Tensor:
        if maps.dtype == torch.float32:
            return self.layer(maps)
        with torch.autocast(maps.device.type, enabled=False):
            return self.layer(maps.float()).to(maps.dtype)


class _Context(nn.Module):
    """Lets each place see the whole scene, which alone tells a blade from a tower or a pale sky."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(width)
        self.parts, self.joined = nn.Conv2d(width, 3 * width, 1), nn.Conv2d(width, width, 1)
        self.around = nn.Sequential(_convolution(width, width, 3, 2), nn.Conv2d(width, width, 1))

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps + self.around(maps)
        parts = self.parts(self.norm(maps)).flatten(2).unflatten(1, (3, HEADS, -1))
        query, key, value = parts.unbind(1)
        attention = (key.mT @ query / key.shape[2] ** 0.5).softmax(2)
        return maps + self.joined((value @ attention).reshape(maps.shape))


class BladeNet(nn.Module):
    """From uint8 photos on (photo, row, column, RGB) to a logit for each pixel."""

    free_axes = ({1: Dim.DYNAMIC, 2: Dim.DYNAMIC},)

    def __init__(self, imagenet: bool = False, seed: int = 0, maps: int = 1) -> None:
        super().__init__()
        with seeded(seed):
            self.encoder = backbones.create(ENCODER, 0, imagenet, features_only=True)
            channels = self.encoder.feature_info.channels()
            self.skips = nn.ModuleList(map(_convolution, channels, WIDTHS, [1] * 5))
            self.context = nn.Sequential(*(_Context(WIDTHS[-1]) for _ in range(3)))
            self.stages = nn.ModuleList(map(_convolution, WIDTHS[1:], WIDTHS[:-1], [3] * 4))
            self.head = nn.Sequential(
                nn.Conv2d(WIDTHS[0], 4 * maps, 3, padding=1), nn.PixelShuffle(2)
            )
        for stage in self.encoder.blocks[2:]:
            if stage[0].conv_dw.stride == (2, 2):
                stage[0].conv_dw = _InFloat32(stage[0].conv_dw)
        # Edges and colours need no relearning, and their large maps are the costliest to train.
        self.fixed = [self.encoder.conv_stem, self.encoder.bn1, *self.encoder.blocks[:2]]
        for layer in self.fixed:
            layer.requires_grad_(False)
        # The coarse maps lead at first, so that colour is not learned in place of shape.
        for skip in self.skips[:-1]:
            nn.init.constant_(skip.get_parameter("1.weight"), 0.2)
        self.eval()

    def train(self, mode: bool = True) -> "BladeNet":
        """Set the mode of the layers that learn."""
        super().train(mode)
        for layer in self.fixed:
            layer.eval()
        return self

    def examples(self) -> tuple[Tensor]:
        """Return an input to trace the network with."""
        return (torch.zeros(1, 128, 160, 3, dtype=torch.uint8),)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        """Return logits on (photo, row, column)."""
        return (self.decode(self.encode(pixels))[:, 0],)

    def encode(self, pixels: Tensor) -> list[Tensor]:
        """Return the encoder's maps, from the finest to the coarsest."""
        images = pixels.float().permute(0, 3, 1, 2)
        # Each photo gets the same brightness and contrast, so dusk and fog look like day.
        images = images - images.mean((1, 2, 3), keepdim=True)
        return self.encoder(images / (images.square().mean((1, 2, 3), keepdim=True) + 64).sqrt())

    def decode(self, maps: list[Tensor]) -> Tensor:
        """Return logits on (photo, map, row, column)."""
        joined = self.context(self.skips[-1](maps[-1]))
        for depth in reversed(range(len(self.stages))):
            coarse = self.stages[depth](joined)
            joined = self.skips[depth](maps[depth]) + functional.interpolate(
                coarse, maps[depth].shape[2:], mode="bilinear"
            )
        return self.head(joined)
