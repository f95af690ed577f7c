"""Teaching a small network what a large one has learned."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from windml.arrays import Rows
from windml.core import training
from windml.core.devices import half_precision, seeded
from windml.core.run import Run
from windml.vision.learners.descent import plan
from windml.vision.learners.examples import Examples, Outcome
from windml.vision.learners.features import pooled_features
from windml.vision.networks.pipeline import Pipeline
from windml.vision.networks.prepare import PreparedSet
from windml.vision.recipe import Recipe

HINTS = 64  # Directions of the teacher's features that the student has to reproduce.


class _Student(nn.Module):
    def __init__(self, pipeline: Pipeline, hints: int) -> None:
        super().__init__()
        self.network = pipeline.network
        self.hint = nn.Linear(self.network.head[-1].in_features, hints)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        pooled = self.network.head[:-1](self.network.features(images))
        return self.network.head[-1](pooled), self.hint(pooled)


@dataclass(frozen=True)
class Distillation:
    """Trains on the labels, and on a teacher's probabilities and features for the same photos."""

    teacher: Pipeline
    recipe: Recipe

    def __call__(self, pipeline: Pipeline, examples: Examples, run: Run) -> Outcome:
        """Train the pipeline's network."""
        teacher, every = self.teacher, np.arange(len(examples))
        seen = PreparedSet(teacher.preparation, examples.samples.samples)
        features = torch.tensor(pooled_features(teacher, seen, every, run.device))
        logits = teacher.network.head[-1](features).detach()
        soft = (teacher.probabilities(logits) + torch.tensor(examples.targets)) / 2
        features = (features - features.mean(0)) / (features.std(0) + 1e-4)
        directions, strengths, _ = torch.linalg.svd(features, full_matrices=False)
        hints = (directions * strengths.sqrt())[:, :HINTS]
        hints /= hints.std() + 1e-6

        def load(rows: Rows) -> training.Batch:
            images = examples.samples.inputs(rows, True)
            return images, soft[rows], hints[rows], examples.weights[rows]

        def loss(
            network: nn.Module, images: Tensor, wanted: Tensor, hint: Tensor, weights: Tensor
        ) -> Tensor:
            with half_precision(images.device):
                logits, guess = network(images)
            hint_loss = functional.mse_loss(guess.float(), hint)
            return pipeline.loss(logits.float(), wanted, weights) + 2 * hint_loss

        with seeded(run.seed):
            student = _Student(pipeline, hints.shape[1])
        return Outcome(training.train(student, plan(self.recipe, every, load, loss), run))
