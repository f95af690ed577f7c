"""How the U-Net is trained."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from windml.core import training
from windml.core.devices import half_precision
from windml.core.run import Run
from windml.vision.segmentation.scenes import Scenes
from windml.vision.segmentation.unet import BladeNet

STEPS_PER_EPOCH = 50
# For each quarter of the steps, the scenes in a batch and their share of the full size.
# Small scenes teach the shapes of a turbine four times as fast, and large ones its edges.
QUARTERS = ((16, 0.5), (16, 0.5), (10, 0.7), (7, 1.0))


def train_unet(
    network: BladeNet, scenes: Scenes, size: int, steps: int, rate: float, run: Run
) -> None:
    """Train the segmenter in place."""
    epochs, done = -(-steps // STEPS_PER_EPOCH), count()
    n_batches = round(steps / epochs)

    def batches(rng: np.random.Generator) -> Iterator[training.Batch]:
        for _ in range(n_batches):
            n_scenes, share = QUARTERS[4 * next(done) // (epochs * n_batches)]
            side = 32 * max(2, round(share * size / 32))
            drawn = [scenes.draw(side, rng) for _ in range(n_scenes)]
            yield np.array([each.photo for each in drawn]), np.array([each.mask for each in drawn])

    descend(network, batches, n_batches, epochs, _loss, rate, run)


def descend(
    network: BladeNet,
    batches: Callable[[np.random.Generator], Iterable[training.Batch]],
    n_batches: int,
    epochs: int,
    loss: Callable[..., Tensor],
    rate: float,
    run: Run,
) -> None:
    """Train in place, and round the kernels to the half precision in which they are stored."""
    schedule = training.rise_and_fall(epochs, 0.05)
    plan = training.Plan(batches, n_batches, loss, lambda _: _Muon(network, rate), epochs, schedule)
    training.train(network.to(memory_format=torch.channels_last), plan, run)
    for weight in network.parameters():
        if weight.ndim == 4:
            weight.data = weight.data.half().float()


def overlap_loss(logits: Tensor, wanted: Tensor, slack: float = 0.01) -> Tensor:
    """Cross-entropy, and each scene's Dice loss, in which a thin blade counts as a wide one."""
    found = logits.sigmoid()
    both, either = (found * wanted).mean((1, 2)), (found + wanted).mean((1, 2))
    overlap = (2 * both + slack) / (either + slack)
    return functional.binary_cross_entropy_with_logits(logits, wanted) + 1 - overlap.mean()


def _loss(network: nn.Module, pixels: Tensor, masks: Tensor) -> Tensor:
    with half_precision(pixels.device):
        logits = network(pixels)[0].float()
    return overlap_loss(logits, masks / 255)


class _Muon(torch.optim.AdamW):
    """Muon for the kernels that mix channels, and AdamW for the rest.

    It needs about half the steps of AdamW alone. torch's own Muon takes no kernels.
    """

    def __init__(self, network: BladeNet, rate: float) -> None:
        self.weights = [weight for weight in network.parameters() if weight.requires_grad]
        pretrained = set(network.encoder.parameters())
        groups: list[dict[str, object]] = [
            {"params": [weight for weight in self.weights if weight in pretrained], "lr": rate / 2},
            {"params": [weight for weight in self.weights if weight not in pretrained]},
        ]
        super().__init__(groups, rate, betas=(0.9, 0.98), fused=True)
        kernels = [each for each in self.weights if each.ndim == 4 and min(each.shape[:2]) > 4]
        self.momenta = {kernel: torch.zeros_like(kernel) for kernel in kernels}
        self.register_step_pre_hook(lambda *_: self._move_kernels())

    @torch.no_grad()
    def _move_kernels(self) -> None:
        nn.utils.clip_grad_norm_(self.weights, 1)
        for group in self.param_groups:
            for kernel in filter(self.momenta.__contains__, group["params"]):
                momentum = self.momenta[kernel].lerp_(kernel.grad, 0.1)
                kernel -= group["lr"] * _orthogonal(kernel.grad.lerp(momentum, 0.9))
                kernel.grad = None  # AdamW then passes it by.


def _orthogonal(step: Tensor) -> Tensor:
    """Even out a step's singular values by Newton-Schulz iteration, at the size of Adam's steps."""
    matrix = step.flatten(1) / (step.norm() + 1e-7)
    tall = matrix.shape[0] > matrix.shape[1]
    matrix = matrix.T if tall else matrix
    with half_precision(step.device):
        for _ in range(5):
            gram = matrix @ matrix.T
            polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
            matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return (matrix.T if tall else matrix).reshape(step.shape) * 0.2 * matrix.shape[1] ** 0.5
