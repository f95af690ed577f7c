"""Neural style transfer by optimisation: the paper's, and a quicker way to the same loss."""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor, nn
from torch.nn import functional
from torchvision.transforms import v2

from windml.core.devices import half_precision, pick_device
from windml.datasets.images.decode import ImageLike, open_image
from windml.errors import InputError, check_choice, check_range
from windml.vision.networks import backbones
from windml.vision.networks.prepare import channels_last

STYLE_WEIGHT, CONTENT_WEIGHT, VARIATION_WEIGHT = 1e-2, 1e4, 30.0
# The weights assume Keras's VGG-19, whose layers have roughly these mean outputs on a photo.
KERAS_STYLE_MEANS, KERAS_CONTENT_MEAN = (35, 200, 230, 800, 55), 14
STEPS = {"paper": 4000, "quick": 300}


class VGGFeatures(nn.Module):
    """The first layer of each of a VGG's blocks and, with all five, the next after the last."""

    def __init__(self, network: str, blocks: int = 5, pretrained: bool = True) -> None:
        super().__init__()
        if not str(network).startswith(("vgg16", "vgg19")) or "_bn" in network:
            raise InputError(f"network must be a VGG-16 or VGG-19 of timm's; got {network!r}.")
        layers = backbones.vgg_convolutions(network, pretrained)
        pools = [at for at, layer in enumerate(layers) if isinstance(layer, nn.MaxPool2d)]
        self.taps = [1, *(at + 2 for at in pools[:4])][:blocks]
        if blocks == 5:
            self.taps.append(pools[3] + 4)  # For the content.
        self.layers = (
            layers[: self.taps[-1] + 1].requires_grad_(False).to(memory_format=torch.channels_last)
        )
        self.standardize = v2.Normalize(*backbones.IMAGENET)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the maps for images with values from 0 to 1."""
        maps, values = [], channels_last(self.standardize(images))
        for at, layer in enumerate(self.layers):
            values = layer(values)
            if at in self.taps:
                maps.append(values)
        return maps


def gram(maps: Tensor, weights: Tensor | None = None) -> Tensor:
    """Return the mean product of each pair of channels, over all places or weighted ones."""
    flat = maps.permute(0, 2, 3, 1).flatten(1, 2)
    if weights is None:
        return (flat.mT @ flat).float() / flat.shape[1]
    shares = functional.adaptive_avg_pool2d(weights, (maps.shape[2], maps.shape[3])).flatten(1)[
        ..., None
    ]
    return (flat.mT @ (flat * shares)).float() / shares.sum(1, keepdim=True)


def to_tensor(image: Image.Image) -> Tensor:
    """Return an image as a batch of one, with values from 0 to 1."""
    return v2.functional.pil_to_tensor(image)[None] / 255


def to_pixels(images: Tensor) -> NDArray[np.uint8]:
    """Return a batch with values from 0 to 1 as uint8 on (image, row, column, channel)."""
    return (
        (255 * images.detach().float().clamp(0, 1)).round().byte().permute(0, 2, 3, 1).cpu().numpy()
    )


def descend(
    start: Tensor, loss: Callable[[Tensor], Tensor], steps: int, quick: bool
) -> tuple[Tensor, float]:
    """Optimise an image's pixels, and return it with its loss.

    The paper's constant step never lets the image settle. The quick one has less momentum,
    and fades.
    """
    image = start.clone().requires_grad_()
    if quick:
        optimizer = torch.optim.Adam([image], 0.02, betas=(0.9, 0.9))
    else:
        optimizer = torch.optim.Adam([image], 0.02, betas=(0.99, 0.999), eps=0.1)
    for step in range(steps):
        if quick:
            optimizer.param_groups[0]["lr"] = 0.03 * min(1, 1.5 * (1 - step / steps))
        optimizer.zero_grad()
        with half_precision(image.device) if quick else nullcontext():
            value = loss(image)
        value.backward()
        optimizer.step()
        image.data.clamp_(0, 1)
    with torch.no_grad():
        return image.detach(), float(loss(image))


class StyleTransfer:
    """Optimises an image for the paper's losses on content, style and total variation.

    Parameters
    ----------
    network : str
        ``"vgg19.tv_in1k"`` as in the paper, or ``"vgg16.tv_in1k"``.
    schedule : {"paper", "quick"}
        The paper's 4,000 steps of Adam, or 300 that fade.
    steps : int, optional
        Another number of steps.
    size : int
        The long side at which both images are taken.
    pretrained : bool
        Whether the network has downloaded weights, or random ones.
    device : {"auto", "cpu", "cuda"}
        Where to compute.

    Examples
    --------
    >>> content, style = np.random.default_rng(0).random((2, 32, 48, 3))
    >>> transfer = StyleTransfer("vgg16.tv_in1k", "quick", steps=2, size=48)
    >>> transfer(content, style).shape, transfer.loss > 0
    ((32, 48, 3), True)
    """

    def __init__(
        self,
        network: str = "vgg19.tv_in1k",
        schedule: str = "paper",
        *,
        steps: int | None = None,
        size: int = 512,
        pretrained: bool = True,
        device: str = "auto",
    ) -> None:
        check_choice("schedule", schedule, STEPS)
        check_range("size", size, 32, 4096)
        self.quick, self.size, self.device = schedule == "quick", size, pick_device(device)
        self.steps = STEPS[schedule] if steps is None else steps
        self.features = VGGFeatures(network, pretrained=pretrained).to(self.device)
        self.loss = float("nan")

    def __call__(self, content: ImageLike, style: ImageLike) -> NDArray[np.uint8]:
        """Return the whole content image in the style, at its own size, and set ``loss``."""
        original = open_image(content)
        start, example = (self._fit(image) for image in (original, open_image(style)))
        wanted, examples = self.features(start)[-1], self.features(example)[:-1]
        grams = [gram(each) for each in examples]
        means = torch.stack([each.mean() for each in (*examples, wanted)]) + 1e-9
        scales = means.new_tensor([*KERAS_STYLE_MEANS, KERAS_CONTENT_MEAN]) / means

        def loss(image: Tensor) -> Tensor:
            *styles, seen = self.features(image)
            errors = [functional.mse_loss(gram(s), g) for s, g in zip(styles, grams, strict=True)]
            return (
                STYLE_WEIGHT * (scales[:-1] ** 4 * torch.stack(errors)).mean()
                + CONTENT_WEIGHT * scales[-1] ** 2 * functional.mse_loss(seen.float(), wanted)
                + VARIATION_WEIGHT * (image.diff(dim=2).abs().sum() + image.diff(dim=3).abs().sum())
            )

        result, self.loss = descend(start, loss, self.steps, self.quick)
        return np.asarray(Image.fromarray(to_pixels(result)[0]).resize(original.size))

    def _fit(self, image: Image.Image) -> Tensor:
        fitted = ImageOps.contain(image, (self.size, self.size))
        return to_tensor(fitted.resize((max(fitted.width, 16), max(fitted.height, 16)))).to(
            self.device
        )
