"""What a learner gets, and what it gives back."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import torch
from torch import Tensor

from windml import splits, weighting
from windml.arrays import Floats, Integers, Rows
from windml.core.progress import History
from windml.core.run import Run
from windml.vision.networks.pipeline import Pipeline
from windml.vision.networks.prepare import PreparedSet
from windml.vision.samples.labelled import LabelledSet


@dataclass
class Examples:
    """Prepared samples with their one-hot targets, weights, groups and rarest classes."""

    samples: PreparedSet
    targets: Floats
    weights: Floats
    groups: Integers
    strata: Integers

    @classmethod
    def of(cls, samples: PreparedSet, data: LabelledSet, scheme: weighting.ClassWeight) -> Self:
        """Join prepared samples with their labels."""
        weights = data.labels.weights(data.targets, scheme)
        return cls(samples, data.targets, weights, data.groups, data.labels.strata(data.targets))

    def __len__(self) -> int:
        return len(self.groups)

    def subset(self, rows: Rows) -> "Examples":
        """Return the examples at some positions."""
        return Examples(
            self.samples.rearranged(rows),
            self.targets[rows],
            self.weights[rows],
            self.groups[rows],
            self.strata[rows],
        )

    def extended(self, prepared: Floats, classes: Integers, rows: Rows) -> "Examples":
        """Add the given rows of some prepared samples, each of which has one class."""
        count, one_hot = len(self), np.eye(self.targets.shape[1], dtype=np.float32)
        return Examples(
            self.samples.rearranged(np.r_[np.arange(count), count + rows], torch.tensor(prepared)),
            np.r_[self.targets, one_hot[classes[rows]]],
            np.r_[self.weights, np.ones(len(rows), np.float32)],
            np.r_[self.groups, self.groups.max() + 1 + rows],
            np.r_[self.strata, classes[rows]],
        )

    def folds(self, count: int, seed: int) -> list[tuple[Rows, Rows]]:
        """Split by group. A class that lies in a single group is never held out."""
        groups, strata = self.groups, self.strata
        by_class = [np.unique(groups[column > 0]) for column in self.targets.T]
        [free] = np.nonzero(~np.isin(groups, [own[0] for own in by_class if len(own) == 1]))
        count = min(count, len({*groups[free]}), np.bincount(strata[free], minlength=1).max())
        if count < 2:
            return []
        # scikit-learn would warn of a fold without a class.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            parts = splits.by_group(groups[free], strata[free], n_splits=count, random_state=seed)
        every = np.arange(len(groups))
        return [(np.setdiff1d(every, free[held]), free[held]) for _, held in parts if len(held)]


@dataclass(frozen=True)
class Outcome:
    """The loss of each epoch, and the rows that were held out with the logits that they got."""

    history: History
    held: Rows = field(default_factory=lambda: np.arange(0))
    logits: Tensor | None = None


Learner = Callable[[Pipeline, Examples, Run], Outcome]  # Trains the pipeline's network in place.
