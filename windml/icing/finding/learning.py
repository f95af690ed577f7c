"""How the network learns ice: from the segmenter's weights, or a little more at one park."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from windml.arrays import Array
from windml.core import training
from windml.core.devices import half_precision, infer, pick_device
from windml.core.run import Run
from windml.cores import count_cores
from windml.icing.finding.layout import SQUARE
from windml.icing.finding.network import BLADE, HIDDEN, ICE, IceNet
from windml.icing.finding.scenes import IceScenes
from windml.vision.segmentation.learning import descend, overlap_loss
from windml.vision.segmentation.unet import BladeNet

STRANGE = 1.25  # Times the distance within which 99% of the training frames lie.


class _Examples(Dataset[tuple[Array, Array, bool]]):
    """Each example has a seed of its own, so the number of processes changes nothing."""

    def __init__(self, scenes: IceScenes, side: int, count: int, seed: int) -> None:
        self.scenes, self.side, self.count, self.seed = scenes, side, count, seed

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, number: int) -> tuple[Array, Array, bool]:
        pixels, maps, whole = self.scenes.draw(
            self.side, np.random.default_rng([self.seed, number])
        )
        return pixels.copy(), maps, whole


def _loader(examples: _Examples, size: int, run: Run) -> DataLoader[tuple[Array, Array, bool]]:
    # A GPU leaves the cores free to draw scenes.
    on_gpu = pick_device(run.device).type == "cuda"
    workers = min(count_cores() - 1, len(examples) // 200) if on_gpu else 0
    return DataLoader(examples, size, num_workers=workers, generator=torch.Generator())


def learn_afresh(segmenter: BladeNet, scenes: IceScenes, steps: int, run: Run) -> IceNet:
    """Train all of a network that starts from the segmenter's weights."""
    network, weights = IceNet(), dict(segmenter.state_dict())
    for name in ("head.0.weight", "head.0.bias"):
        others = weights[name].repeat(2, *[1] * (weights[name].ndim - 1))
        weights[name] = torch.cat([weights[name], others * 0 - 3 * name.endswith("bias")])
    network.load_state_dict(weights, strict=False)
    network.fixed = []
    _train(network.requires_grad_(True), scenes, steps, 32, 256, 2e-3, run)
    _remember(network, scenes, 64 + steps, run)
    return network


def _remember(network: IceNet, scenes: IceScenes, count: int, run: Run) -> None:
    """Learn how whole frames usually look from half of some, and the limit from the rest."""
    batches = _loader(_Examples(scenes, SQUARE, count, run.seed + 1), 32, run)
    seen = [pixels[whole & (maps[:, HIDDEN].amax((1, 2)) == 0)] for pixels, maps, whole in batches]
    known, held = _features(network, list(torch.cat(seen).numpy()), run).chunk(2)
    spread = torch.cov(known.T)
    values, vectors = torch.linalg.eigh(spread + spread.diag().mean() * torch.eye(len(spread)))
    network.usual, network.whitening = known.mean(0), (vectors / values.sqrt()).contiguous()
    network.whitening /= STRANGE * network.strangeness(held).quantile(0.99)


def learn_park(
    network: IceNet, scenes: IceScenes, squares: Sequence[Array], steps: int, run: Run
) -> None:
    """Tune the decoder in place, and make the park's frames familiar.

    The encoder stays, and with it what the network knows of dirt and damage elsewhere.
    """
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    network.fixed = [network.encoder.requires_grad_(False), *norms]
    _train(network, scenes, steps, 8, 192, 1.5e-4, run)
    usual = network.strangeness(_features(network, squares, run)).quantile(0.9)
    network.whitening = network.whitening / max(STRANGE * float(usual), 1)


def _train(
    network: IceNet, scenes: IceScenes, steps: int, size: int, side: int, rate: float, run: Run
) -> None:
    epochs = -(-steps // 25)
    per_epoch = round(steps / epochs)
    stream = iter(_loader(_Examples(scenes, side, epochs * per_epoch * size, run.seed), size, run))

    def batches(_: np.random.Generator) -> Iterator[training.Batch]:
        return (next(stream) for _ in range(per_epoch))

    descend(network, batches, per_epoch, epochs, _loss, rate, run)


def _loss(network: nn.Module, pixels: Tensor, maps: Tensor, whole: Tensor) -> Tensor:
    with half_precision(pixels.device):
        logits = network(pixels)[0].float()
    wanted, entropy = maps / 255, functional.binary_cross_entropy_with_logits
    hidden = entropy(logits[:, HIDDEN], wanted[:, HIDDEN], whole[:, None, None].float())
    # One false patch stops a turbine, so the surest places of a scene answer for all of it.
    surest = functional.avg_pool2d(logits[:, ICE, None], 4).flatten(1).topk(6).values.mean(1)
    area = wanted[:, ICE].sum((1, 2))
    verdict = entropy(surest, (area > 0).float(), ((area == 0) | (area > 150)).float())
    blade, ice = (overlap_loss(logits[:, each], wanted[:, each], 0.004) for each in (BLADE, ICE))
    return 0.5 * blade + 2 * ice + hidden + 0.25 * verdict


def _features(network: IceNet, squares: Sequence[Array], run: Run) -> Tensor:
    batches = (np.stack(squares[start : start + 8]) for start in range(0, len(squares), 8))
    return torch.tensor(np.concatenate([infer(network, [each], run.device)[1] for each in batches]))
