"""Training an image network by gradient descent, on the shared loop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from windml.arrays import Rows
from windml.core import training
from windml.core.devices import half_precision
from windml.core.run import Run
from windml.vision.learners.examples import Examples, Outcome
from windml.vision.learners.features import apply
from windml.vision.networks.pipeline import Pipeline
from windml.vision.networks.prepare import even_batches
from windml.vision.recipe import EPOCHS, Recipe


def plan(
    recipe: Recipe,
    rows: Rows,
    load: Callable[[Rows], training.Batch],
    loss: Callable[..., Tensor],
    validation: Callable[[], Iterator[training.Batch]] | None = None,
) -> training.Plan:
    """Spell a recipe out for the training loop."""

    def optimizer(network: nn.Module) -> torch.optim.Optimizer:
        weights, rate = network.parameters(), recipe.learning_rate
        if recipe.optimizer == "sgd":
            return torch.optim.SGD(weights, rate, momentum=0.9)
        decay = 0.05 if recipe.optimizer == "adamw" else 0
        return torch.optim.AdamW(weights, rate, weight_decay=decay, foreach=True)

    epochs = recipe.epochs or EPOCHS
    return training.Plan(
        lambda rng: map(load, even_batches(rng.permutation(rows), recipe.batch_size)),
        len(even_batches(rows, recipe.batch_size)),
        loss,
        optimizer,
        epochs,
        training.step_decay(*recipe.decay) if recipe.decay else training.rise_and_fall(epochs),
        validation,
        recipe.patience,
    )


@dataclass(frozen=True)
class Descent:
    """Trains by a recipe, on all groups but those that it holds out for validation."""

    recipe: Recipe

    def __call__(self, pipeline: Pipeline, examples: Examples, run: Run) -> Outcome:
        """Train the pipeline's network."""
        recipe, samples, every = self.recipe, examples.samples, np.arange(len(examples))
        folds = examples.folds(round(1 / recipe.validation), run.seed) if recipe.validation else []
        held = folds[0][1] if folds else every[:0]
        trained, pooled = pipeline.network, None
        if recipe.frozen:
            trained = pipeline.network.head[-1]
            pooled = apply(pipeline, pipeline.pooled, samples, every, run.device)

        def load(rows: Rows, augment: bool = True) -> training.Batch:
            inputs = samples.inputs(rows, augment) if pooled is None else pooled[rows]
            return inputs, examples.targets[rows], examples.weights[rows]

        def loss(network: nn.Module, batch: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
            with half_precision(batch.device):
                logits = network(batch)
            return pipeline.loss(logits.float(), targets, weights)

        def validation() -> Iterator[training.Batch]:
            return (load(rows, False) for rows in even_batches(held, recipe.batch_size))

        watch = validation if recipe.patience and len(held) else None
        steps = plan(recipe, np.setdiff1d(every, held), load, loss, watch)
        history = training.train(trained, steps, run)
        if not len(held):
            return Outcome(history)
        return Outcome(history, held, apply(pipeline, pipeline.network, samples, held, run.device))
