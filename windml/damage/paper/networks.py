"""LACB_ECBAM Net, and the six AlexNets with which the paper tests its blocks."""

import copy
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval, fuse_linear_bn_eval

from windml.damage.paper.attention import CBAM, ECBAM, SKSAM
from windml.damage.paper.blocks import ACBlock, LACBlock
from windml.vision.networks.backbones import pooled_head


class LACBECBAMNet(nn.Module):
    """The paper's lightweight network, of 0.6 million parameters.

    Examples
    --------
    >>> import torch
    >>> LACBECBAMNet(num_classes=3)(torch.zeros(2, 3, 224, 224)).shape
    torch.Size([2, 3])
    """

    def __init__(self, num_classes: int = 3) -> None:
        super().__init__()
        pool = partial(nn.MaxPool2d, 3, stride=2, padding=1)
        self.features = nn.Sequential(
            nn.Conv2d(3, 16, 3, stride=2, padding=1, bias=False),
            nn.BatchNorm2d(16),
            pool(),
            LACBlock(16, 32, groups=16),
            ECBAM(32),
            pool(),
            LACBlock(32, 256, groups=128),
            ECBAM(256),
            pool(),
            LACBlock(256, 512, groups=256),
            ECBAM(512),
        )
        # Pooling first gives the same as the paper's 1×1 convolution followed by pooling.
        self.head = pooled_head(512, num_classes)

    def forward(self, images: Tensor) -> Tensor:
        """Return logits."""
        return self.head(self.features(images))


class AlexNet(nn.Module):
    """AlexNet, with the paper's blocks for its last four convolutions and attention after them.

    Parameters
    ----------
    num_classes : int
        Number of classes.
    block : {None, "ac", "lac"}
        What replaces the convolutions.
    attention : {None, "cbam", "ecbam"}
        What follows the last of them.

    Examples
    --------
    >>> round(sum(p.numel() for p in AlexNet().parameters()) / 1e6, 4)
    58.2936
    """

    def __init__(
        self, num_classes: int = 3, block: str | None = None, attention: str | None = None
    ) -> None:
        super().__init__()

        def layer(inputs: int, outputs: int, size: int) -> list[nn.Module]:
            if block == "lac":
                return [LACBlock(inputs, outputs, 128, size)]
            if block == "ac":
                return [ACBlock(inputs, outputs, size), nn.ReLU()]
            return [nn.Conv2d(inputs, outputs, size, padding=size // 2), nn.ReLU()]

        pool = partial(nn.MaxPool2d, 3, stride=2)
        self.features = nn.Sequential(
            nn.Conv2d(3, 96, 11, stride=4, padding=2),
            nn.ReLU(),
            pool(),
            *layer(96, 256, 5),
            pool(),
            *layer(256, 384, 3),
            *layer(384, 384, 3),
            *layer(384, 256, 3),
            {None: nn.Identity, "cbam": CBAM, "ecbam": ECBAM}[attention](256),
        )
        self.head = nn.Sequential(
            pool(),
            nn.AdaptiveAvgPool2d(6),
            nn.Flatten(),
            nn.Dropout(),
            nn.Linear(256 * 36, 4096),
            nn.ReLU(),
            nn.Dropout(),
            nn.Linear(4096, 4096),
            nn.ReLU(),
            nn.Linear(4096, num_classes),
        )

    def forward(self, images: Tensor) -> Tensor:
        """Return logits."""
        return self.head(self.features(images))


ALEXNETS: dict[str, Callable[[int], nn.Module]] = {
    "alexnet": AlexNet,
    "alexnet_ac": partial(AlexNet, block="ac"),
    "alexnet_lac": partial(AlexNet, block="lac"),
    "alexnet_cbam": partial(AlexNet, attention="cbam"),
    "alexnet_ecbam": partial(AlexNet, attention="ecbam"),
    "alexnet_lac_ecbam": partial(AlexNet, block="lac", attention="ecbam"),
}
NETWORKS = {"lacb_ecbam": LACBECBAMNet, **ALEXNETS}


def fold(network: nn.Module) -> nn.Module:
    """Return a copy for inference, with batch normalisation folded and AC branches merged.

    Examples
    --------
    >>> any(isinstance(m, nn.BatchNorm2d) for m in fold(LACBECBAMNet()).modules())
    False
    """
    return _fold(copy.deepcopy(network).eval())


def _fold(module: nn.Module) -> nn.Module:
    if isinstance(module, ACBlock | LACBlock):
        return module.fold()
    if isinstance(module, SKSAM) and isinstance(module.norm, nn.BatchNorm1d):
        module.squeeze = fuse_linear_bn_eval(module.squeeze, module.norm)
        module.add_module("norm", nn.Identity())
    for name, child in module.named_children():
        module.add_module(name, _fold(child))
    if isinstance(module, nn.Sequential):
        for at, (before, layer) in enumerate(pairwise(list(module))):
            if isinstance(before, nn.Conv2d) and type(layer) is nn.BatchNorm2d:
                module[at], module[at + 1] = fuse_conv_bn_eval(before, layer), nn.Identity()
    return module
