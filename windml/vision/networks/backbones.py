"""Networks by name. Each has ``features``, which gives maps, and ``head``, which gives logits."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import timm
import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

from windml.errors import InputError, MissingDataError, quietly

Statistics = Sequence[Sequence[float]]  # Each colour's mean and standard deviation.
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SHUFFLENET = "shufflenet_v2_x1_0"  # timm has none.


@contextmanager
def _downloading(name: str, pretrained: bool) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hubs' clients each fail in their own way.
        if not pretrained:
            raise InputError(f"The network {name!r} cannot be built so ({error}).") from error
        cause = str(error).strip().partition("\n")[0][:200]
        raise MissingDataError(
            f"The pretrained weights of {name!r} could not be loaded ({cause}). Check the "
            "connection to the model hub, copy its cache from another machine, or train from "
            "scratch with pretrained=False (--from-scratch)."
        ) from error


def create(name: str, size: int, pretrained: bool, **options: Any) -> Any:
    """Build one of timm's networks. Only names in its registry pass, never an address."""
    if not (isinstance(name, str) and timm.is_model(name)) or ":" in name:
        raise InputError(f"There is no network {name!r}. See timm.list_models() for the names.")
    with _downloading(name, pretrained), quietly():
        if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            options["img_size"] = size
        return timm.create_model(name, pretrained, **options)


def vgg_convolutions(name: str, pretrained: bool) -> nn.Sequential:
    """Return a VGG without its dense layers, which take seconds and half a gigabyte to build."""
    body = create(name, 224, False, mlp_ratio=1 / 4096)

    def fitting(stored: dict[str, Tensor], _: nn.Module) -> dict[str, Tensor]:
        own = body.state_dict()
        return own | {key: stored[key] for key in own if key.startswith("features.")}

    if pretrained:
        with _downloading(name, pretrained), quietly():
            timm.models.load_pretrained(body, filter_fn=fitting)
    return body.features


def statistics(network: nn.Module) -> Statistics:
    """Return the mean and the standard deviation by which a network's input is standardised."""
    stated = getattr(getattr(network, "body", None), "pretrained_cfg", None)
    return (stated["mean"], stated["std"]) if stated else IMAGENET


def _as_maps(body: nn.Module, output: Tensor) -> Tensor:
    """Lay a transformer's output out as a convolution's, on (image, channel, row, column)."""
    if output.ndim == 3:
        tokens = output[:, getattr(body, "num_prefix_tokens", 0) :]
        side = round(tokens.shape[1] ** 0.5)
        return tokens.transpose(1, 2).unflatten(2, (side, side))
    last = str(getattr(body, "output_fmt", "")).endswith("NHWC")
    return output.permute(0, 3, 1, 2) if last else output


class GlobalMean(nn.Module):
    """Each channel's mean. Unlike torch's own pooling, it keeps the gradient channels-last."""

    def forward(self, maps: Tensor) -> Tensor:
        """Return the means on (image, channel)."""
        if torch.compiler.is_exporting():
            return functional.adaptive_avg_pool2d(maps, 1).flatten(1)
        return maps.permute(0, 2, 3, 1).mean((1, 2))


def pooled_head(channels: int, num_classes: int) -> nn.Sequential:
    """Return global average pooling, then one dense layer."""
    return nn.Sequential(GlobalMean(), nn.Linear(channels, num_classes))


class Backbone(nn.Module):
    """A named network without its own classifier, under a `pooled_head`."""

    def __init__(
        self, name: str, num_classes: int, size: int, pretrained: bool, channels: int = 3
    ) -> None:
        super().__init__()
        self.body: Any  # timm's networks share methods, but no base class.
        if name == SHUFFLENET:
            with _downloading(name, pretrained):
                whole = torchvision.models.get_model(
                    name, weights="DEFAULT" if pretrained else None
                )
            self.body, width = nn.Sequential(*list(whole.children())[:-1]), whole.fc.in_features
        else:
            self.body = create(name, size, pretrained, num_classes=0, in_chans=channels)
            width = self.body.num_features
            for unused in ("pre_logits", "head"):
                setattr(self.body, unused, nn.Identity())
        self.head = pooled_head(width, num_classes)

    def features(self, images: Tensor) -> Tensor:
        """Return the last maps."""
        return _as_maps(self.body, getattr(self.body, "forward_features", self.body)(images))

    def forward(self, images: Tensor) -> Tensor:
        """Return logits."""
        return self.head(self.features(images))


class MeanAndPeak(nn.Module):
    """Each channel's mean and maximum. A small defect shows in the second."""

    def forward(self, maps: list[Tensor]) -> Tensor:
        """Pool and join maps of any sizes."""
        return torch.cat([part for m in maps for part in (m.mean((2, 3)), m.amax((2, 3)))], 1)


class Probe(nn.Module):
    """A dense layer over several depths of a network that stays as it was pretrained.

    The middle layers describe surfaces. A transformer's own summary of the image is added, as it
    carries over to new sites better than they do.
    """

    def __init__(self, name: str, num_classes: int, size: int, pretrained: bool) -> None:
        super().__init__()
        with torch.device("meta"):
            outline = create(name, size, False)
        self.key = (name, size)
        self.transformer = isinstance(outline, timm.models.VisionTransformer)
        if self.transformer:
            self.taps = [len(outline.blocks) * quarter // 4 - 1 for quarter in (1, 2, 3)]
            self.body = create(name, size, pretrained, num_classes=0)
            width = 4 * self.body.num_features
        else:
            self.body = create(name, size, pretrained, features_only=True, out_indices=(-3, -2, -1))
            width = sum(self.body.feature_info.channels())
        # The summary, which is the last quarter, counts as much as all the rest.
        self.emphasis = [2 / 3] * 3 + [2.0] if self.transformer else [1.0]
        self.channels = width
        self.head = nn.Sequential(MeanAndPeak(), nn.Linear(2 * width, num_classes))

    def features(self, images: Tensor) -> list[Tensor]:
        """Return the maps of each depth."""
        if not self.transformer:
            return [_as_maps(self.body, output) for output in self.body(images)]
        tokens, maps = self.body.forward_intermediates(images, self.taps, norm=True)
        return [*maps, self.body.pool(tokens)[..., None, None]]

    def forward(self, images: Tensor) -> Tensor:
        """Return logits."""
        return self.head(self.features(images))
