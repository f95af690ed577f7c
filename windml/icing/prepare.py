"""Camera frames for a network, and the check for night and fog."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms import v2

from windml.arrays import Flags
from windml.errors import check_choice
from windml.vision.networks.backbones import Statistics
from windml.vision.networks.prepare import Photos

ROTATION = v2.RandomRotation((-36, 36), v2.InterpolationMode.BILINEAR)  # A tenth of a turn.
NIGHT, FOG, GREY = 45.0, 60.0, 0.12  # Levels of brightness and of contrast, and a saturation.


class Frames(Photos):
    """Photos, of which those that are too dark, or too grey and flat, are refused."""

    refuses = True
    limits: Tensor

    def __init__(self, size: int, statistics: Statistics, augmentation: str | None) -> None:
        super().__init__(size, statistics)
        check_choice("augmentation", augmentation, ("default", "rotation", None))
        if augmentation != "default":
            self.transforms = [ROTATION] if augmentation else []
        self.register_buffer("limits", torch.tensor([NIGHT, FOG]))

    def measure(self, viewed: Tensor) -> Tensor:
        """Return each frame's greatest brightness, its contrast, and its saturation."""
        small = functional.avg_pool2d(viewed.float(), max(viewed.shape[-1] // 28, 1))
        grey = small.mean(1).flatten(1).sort(1).values
        # The extremes are left out, as a clock or a lamp in the picture would hide the night.
        low, high = grey[:, grey.shape[1] // 50], grey[:, -1 - grey.shape[1] // 50]
        colour = small.mean((2, 3))
        saturation = (colour.amax(1) - colour.amin(1)) / (colour.amax(1) + 1)
        return torch.stack([high, high - low, saturation], 1)

    def usable(self, viewed: Tensor) -> Tensor:
        """Tell which frames are neither dark nor fogged."""
        brightness, contrast, saturation = self.measure(viewed).unbind(1)
        return (brightness >= self.limits[0]) & ((contrast >= self.limits[1]) | (saturation > GREY))

    def fit_limits(self, batches: Iterable[Tensor], with_blade: Flags) -> None:
        """Lower the limits, where the training frames are darker or flatter than is usual."""
        found = torch.cat([self.measure(batch) for batch in batches]).numpy()
        usual = np.quantile(found[:, 0], 0.01), np.quantile(found[with_blade, 1], 0.02)
        self.limits = torch.tensor(np.minimum([NIGHT, FOG], 0.6 * np.array(usual))).float()
