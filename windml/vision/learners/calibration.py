"""A scale and an offset for each class, which turn logits into honest probabilities."""

from collections.abc import Callable

import torch
from torch import Tensor

from windml.arrays import Floats
from windml.vision.networks.pipeline import Pipeline


def calibrate(pipeline: Pipeline, logits: Tensor, targets: Floats, weights: Floats) -> float:
    """Fit the pipeline's scale and offsets to held-out logits, and return the loss."""
    wanted, weight = torch.tensor(targets), torch.tensor(weights)

    def loss(values: Tensor) -> Tensor:
        fit = pipeline.loss(logits * values[0].exp() + values[1:], wanted, weight)
        return fit + values.square().sum() / len(logits)  # A few samples move it little.

    values = _minimize(loss, torch.zeros(1 + targets.shape[1]))
    pipeline.scale, pipeline.offset = values[0].exp(), values[1:]
    return float(loss(values))


def _minimize(loss: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
    values = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS(
        [values], max_iter=80, tolerance_change=1e-6, history_size=10, line_search_fn="strong_wolfe"
    )

    def step() -> Tensor:
        optimizer.zero_grad()
        (value := loss(values)).backward()
        return value.detach()

    optimizer.step(step)
    return values.detach()
