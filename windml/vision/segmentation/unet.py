"""The shipped network, a U-Net on MobileNetV2, and how it is trained."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

from windml.core import training
from windml.core.devices import half_precision, seeded
from windml.core.run import Run
from windml.vision import backbones
from windml.vision.segmentation.scenes import Scenes

ENCODER = "mobilenetv2_100.ra_in1k"
WIDTHS = (16, 24, 48, 96, 128)  # Of the decoder, from the finest maps to the coarsest.
HEADS, STEPS_PER_EPOCH = 4, 50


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
    """From uint8 photos on (photo, row, column, RGB) to logits at half their resolution."""

    free_axes = ({1: Dim.DYNAMIC, 2: Dim.DYNAMIC},)

    def __init__(self, imagenet: bool = False, seed: int = 0) -> None:
        super().__init__()
        with seeded(seed):
            self.encoder = backbones.create(ENCODER, 0, imagenet, features_only=True)
            channels = self.encoder.feature_info.channels()
            self.skips = nn.ModuleList(map(_convolution, channels, WIDTHS, [1] * 5))
            self.context = nn.Sequential(*(_Context(WIDTHS[-1]) for _ in range(3)))
            self.stages = nn.ModuleList(map(_convolution, WIDTHS[1:], WIDTHS[:-1], [3] * 4))
            self.head = nn.Conv2d(WIDTHS[0], 1, 3, padding=1)
        for stage in self.encoder.blocks[2:]:
            if stage[0].conv_dw.stride == (2, 2):
                stage[0].conv_dw = _InFloat32(stage[0].conv_dw)
        self.tuning = not imagenet
        # Edges and colours need no relearning, and their large maps are the costliest to train.
        self.fixed = [self.encoder.conv_stem, self.encoder.bn1, *self.encoder.blocks[:2]]
        for layer in self.fixed:
            layer.requires_grad_(False)
        # The coarse maps lead at first, so that colour is not learned in place of shape.
        for skip in self.skips[:-1]:
            nn.init.constant_(skip[1].weight, 0.2)
        self.eval()

    def train(self, mode: bool = True) -> "BladeNet":
        """Set the mode. A few frames of one park must not replace the batch statistics."""
        super().train(mode and not self.tuning)
        for layer in self.fixed:
            layer.eval()
        return self

    def examples(self) -> tuple[Tensor]:
        """Return an input to trace the network with."""
        return (torch.zeros(1, 128, 160, 3, dtype=torch.uint8),)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        """Return logits on (photo, row, column)."""
        mean, deviation = (255 * torch.tensor(x, device=pixels.device) for x in backbones.IMAGENET)
        maps = self.encoder(((pixels.float() - mean) / deviation).permute(0, 3, 1, 2))
        joined = self.context(self.skips[-1](maps[-1]))
        for depth in reversed(range(len(self.stages))):
            coarse = self.stages[depth](joined)
            joined = self.skips[depth](maps[depth]) + functional.interpolate(
                coarse, maps[depth].shape[2:], mode="bilinear"
            )
        return (self.head(joined)[:, 0],)


def train_unet(network: BladeNet, scenes: Scenes, steps: int, run: Run) -> None:
    """Train in place, and round the kernels to the half precision in which they are stored."""
    epochs = -(-steps // STEPS_PER_EPOCH)
    n_batches, rate = round(steps / epochs), 2e-4 if network.tuning else 3e-3

    def batches(rng: np.random.Generator) -> Iterator[training.Batch]:
        for step in range(n_batches):
            # Small views are cheaper, and so show more scenes. Whole ones teach the context.
            count, side = (3, scenes.side) if step % 4 == 3 else (8, scenes.side * 4 // 7)
            drawn = [scenes.draw(side, rng) for _ in range(count)]
            yield (
                np.stack([scene.photo for scene in drawn]),
                np.stack([scene.mask.reduce(2) for scene in drawn]),
            )

    def optimizer(_: nn.Module) -> torch.optim.Optimizer:
        groups = [
            {"params": network.encoder.parameters(), "lr": rate / 4},
            {"params": [w for n, w in network.named_parameters() if not n.startswith("encoder")]},
        ]
        return torch.optim.AdamW(groups, rate, weight_decay=0.02, fused=True)

    schedule = training.rise_and_fall(epochs, 0.05)
    network.to(memory_format=torch.channels_last)
    training.train(
        network, training.Plan(batches, n_batches, _loss, optimizer, epochs, schedule), run
    )
    for weight in network.parameters():
        if weight.ndim == 4:
            weight.data = weight.data.half().float()


def _loss(network: nn.Module, pixels: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy, and each view's Dice loss, in which a thin blade counts as a wide one."""
    with half_precision(pixels.device):
        logits = network(pixels)[0].float()
    found, wanted = logits.sigmoid(), masks / 255
    overlap = (2 * (found * wanted).mean((1, 2)) + 0.002) / ((found + wanted).mean((1, 2)) + 0.002)
    return functional.binary_cross_entropy_with_logits(logits, wanted) + 1 - overlap.mean()
