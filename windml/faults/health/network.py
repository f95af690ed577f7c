"""The GRU that gives each temperature from the operating conditions, and its training."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from windml.arrays import Array, Floats
from windml.core import training
from windml.core.devices import infer
from windml.core.run import Run

UNITS, HEAD, OWN = 32, 96, 4  # Of the GRU, of the layer after it, and of a turbine's embedding.
WARM_UP, SCORED, BATCH = 12, 24, 64  # Points before and in a window, and windows in a step.
STEPS_PER_EPOCH = 50
AT_ONCE = 128  # Windows. Larger tensors fragment the heap, by megabytes for each turbine.


class HeatNet(nn.Module):
    """One network for the fleet, with an embedding and an offset for each turbine."""

    def __init__(self, inputs: int, signals: int, turbines: int) -> None:
        super().__init__()
        self.own, self.offset = nn.Embedding(turbines, OWN), nn.Embedding(turbines, signals)
        self.gru = nn.GRU(inputs, UNITS, batch_first=True)
        self.head = nn.Sequential(
            nn.Linear(UNITS + inputs + OWN, HEAD), nn.Tanh(), nn.Linear(HEAD, signals)
        )
        # The saturating layers cannot follow a hotter day than any in training. This one can.
        self.linear = nn.Linear(inputs, signals)
        for weight in (self.own.weight, self.offset.weight, self.linear.weight):
            nn.init.zeros_(weight)

    def forward(self, inputs: Tensor, turbine: Tensor) -> tuple[Tensor]:
        """Return standardised temperatures on (window, point after the warm-up, signal)."""
        state, inputs = self.gru(inputs)[0][:, WARM_UP:], inputs[:, WARM_UP:]
        own = self.own(turbine)[:, None].expand(-1, inputs.shape[1], -1)
        shared = self.head(torch.cat([state, inputs, own], 2)) + self.linear(inputs)
        return (shared + self.offset(turbine)[:, None],)


def teach(
    network: HeatNet,
    inputs: Sequence[Array],
    targets: Sequence[Array],
    steps: int,
    rate: float,
    run: Run,
) -> None:
    """Train in place on each turbine's arrays, in which a NaN target teaches nothing."""
    usable = [np.flatnonzero(np.isfinite(each).any(1)).astype(np.int32) for each in targets]
    shares = np.array([len(points) for points in usable]) / sum(map(len, usable))
    offsets, epochs = np.arange(-WARM_UP, SCORED) - SCORED // 2, -(-steps // STEPS_PER_EPOCH)

    def batches(rng: np.random.Generator) -> Iterator[training.Batch]:
        for _ in range(steps // epochs):
            turbines = rng.choice(len(usable), BATCH, p=shares)
            middles = [usable[turbine][rng.integers(len(usable[turbine]))] for turbine in turbines]
            windows = [
                [
                    each[turbine].take(middle + offsets, 0, mode="clip")
                    for turbine, middle in zip(turbines, middles, strict=True)
                ]
                for each in (inputs, targets)
            ]
            yield *(np.array(each, np.float32) for each in windows), turbines

    plan = training.Plan(
        batches,
        steps // epochs,
        _loss,
        lambda model: torch.optim.AdamW(model.parameters(), rate, (0.9, 0.95), fused=True),
        epochs,
        training.rise_and_fall(epochs),
    )
    training.train(network, plan, run)


def _loss(network: nn.Module, inputs: Tensor, targets: Tensor, turbines: Tensor) -> Tensor:
    """Return nearly the absolute error, which a fault that nobody logged hardly bends."""
    wanted = targets[:, WARM_UP:]
    errors = (network(inputs, turbines)[0] - wanted.nan_to_num()) * wanted.isfinite()
    return functional.smooth_l1_loss(errors, torch.zeros_like(errors), beta=0.05)


def expect(network: HeatNet, inputs: Array, turbine: int, device: str) -> Floats:
    """Return the network's output for each of a turbine's points."""
    starts, parts = np.arange(0, len(inputs), SCORED), []
    for some in np.array_split(starts, 1 + len(starts) // AT_ONCE):
        windows = inputs.take(some[:, None] + np.arange(-WARM_UP, SCORED), 0, mode="clip")
        parts += infer(network, [windows.astype(np.float32), np.full(len(some), turbine)], device)
    return np.concatenate(parts).reshape(len(starts) * SCORED, -1)[: len(inputs)]
