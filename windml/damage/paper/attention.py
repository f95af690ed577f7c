"""The paper's attention modules: CBAM, and its enhanced form."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from windml.vision.networks.backbones import GlobalMean


def _pool_space(features: Tensor) -> tuple[Tensor, Tensor]:
    return GlobalMean()(features), functional.max_pool2d(features, features.shape[2:]).flatten(1)


def _pool_channels(features: Tensor) -> Tensor:
    last = features.permute(0, 2, 3, 1)
    return torch.stack([last.mean(3), last.max(3).values], dim=3).permute(0, 3, 1, 2)


class CBAM(nn.Module):
    """The convolutional block attention module: channel attention, then a 7×7 spatial one.

    Examples
    --------
    >>> CBAM(32)(torch.ones(2, 32, 8, 8)).shape
    torch.Size([2, 32, 8, 8])
    """

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(channels // reduction, 1)
        self.shared = nn.Sequential(
            nn.Linear(channels, hidden, bias=False),
            nn.ReLU(),
            nn.Linear(hidden, channels, bias=False),
        )
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        """Reweigh the channels, then the places."""
        mean, peak = _pool_space(features)
        features = features * torch.sigmoid(self.shared(mean) + self.shared(peak))[..., None, None]
        return features * torch.sigmoid(self.spatial(_pool_channels(features)))


class DPCISE(nn.Module):
    """DPCI_SE: squeeze and excitation, from mean and maximum side by side, with GELU.

    Examples
    --------
    >>> DPCISE(32)(torch.ones(2, 32, 8, 8)).shape
    torch.Size([2, 32, 8, 8])
    """

    def __init__(self, channels: int, reduction: int = 8) -> None:
        super().__init__()
        hidden = max(channels // reduction, 1)
        self.excite = nn.Sequential(
            nn.Linear(2 * channels, hidden), nn.GELU(), nn.Linear(hidden, channels)
        )

    def forward(self, features: Tensor) -> Tensor:
        """Reweigh the channels."""
        return (
            features
            * torch.sigmoid(self.excite(torch.cat(_pool_space(features), 1)))[..., None, None]
        )


class SKSAM(nn.Module):
    """SK_SAM: spatial attention that chooses between a 5×5 and a 7×7 receptive field.

    Examples
    --------
    >>> SKSAM()(torch.ones(2, 32, 8, 8)).shape
    torch.Size([2, 32, 8, 8])
    """

    def __init__(self, hidden: int = 4) -> None:
        super().__init__()

        def stack(depth: int) -> nn.Sequential:
            widths = [2] * (depth - 1) + [1]
            return nn.Sequential(*(nn.Conv2d(2, width, 3, padding=1) for width in widths))

        self.narrow, self.wide = stack(2), stack(3)
        self.squeeze = nn.Linear(1, hidden)
        self.norm = nn.BatchNorm1d(hidden)
        self.select = nn.Linear(hidden, 2)

    def forward(self, features: Tensor) -> Tensor:
        """Reweigh the places."""
        pooled = _pool_channels(features)
        narrow, wide = self.narrow(pooled), self.wide(pooled)
        summary = self.norm(self.squeeze((narrow + wide).amax((2, 3)))).relu()
        shares = self.select(summary).softmax(1)[..., None, None]
        return features * torch.sigmoid(shares[:, :1] * narrow + shares[:, 1:] * wide)


class ECBAM(nn.Sequential):
    """E_CBAM: `DPCISE`, then `SKSAM`.

    Examples
    --------
    >>> ECBAM(32)(torch.ones(2, 32, 8, 8)).shape
    torch.Size([2, 32, 8, 8])
    """

    def __init__(self, channels: int, reduction: int = 8) -> None:
        super().__init__(DPCISE(channels, reduction), SKSAM())
