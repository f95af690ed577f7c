"""Fitting only the last layer, as a ridge regression on a network that stays as it is."""

from itertools import product

import numpy as np
import torch
from sklearn.linear_model import Ridge

from windml.arrays import Rows
from windml.core.run import Run
from windml.vision.learners.calibration import calibrate
from windml.vision.learners.examples import Examples, Outcome
from windml.vision.learners.features import pooled_features
from windml.vision.networks.pipeline import Pipeline

PENALTIES = (30.0, 150.0, 750.0)
MARGIN = 3.0  # The logit that stands for a sure class.


def probe(pipeline: Pipeline, examples: Examples, run: Run) -> Outcome:
    """Set the last layer, with the penalty that does best in five group folds."""
    every, targets = np.arange(len(examples)), examples.targets
    pooled = pooled_features(pipeline, examples.samples, every, run.device)
    mean, scale = pooled.mean(0), (pooled.std(0) + 1e-4) * (pooled.shape[1] / 1000) ** 0.5
    emphasis = np.array(pipeline.network.emphasis, np.float32)
    scale /= np.sqrt(emphasis).repeat(len(scale) // len(emphasis))
    features, wanted = (pooled - mean) / scale, MARGIN * (2 * targets - 1)
    # Every class counts alike here. The calibration then puts the wanted weights back.
    balance = np.ones(len(every)) if pipeline.multilabel else (targets / targets.mean(0)).max(1)
    balance = (balance / balance.mean()).astype(np.float32)

    def solve(rows: Rows, penalty: float) -> Ridge:
        return Ridge(penalty).fit(features[rows], wanted[rows], balance[rows])

    outcome, best = Outcome([]), 1
    if folds := examples.folds(5, run.seed):
        held = np.concatenate([test for _, test in folds])
        logits = np.zeros((len(PENALTIES), *targets.shape), np.float32)
        for (train, test), (number, penalty) in product(folds, enumerate(PENALTIES)):
            found = solve(train, penalty).predict(features[test])
            logits[number, test] = found.reshape(len(test), -1)
        candidates = torch.tensor(logits[:, held])
        losses = [calibrate(pipeline, each, targets[held], balance[held]) for each in candidates]
        best = int(np.argmin(losses))
        outcome = Outcome([], held, candidates[best])
    ridge, last = solve(every, PENALTIES[best]), pipeline.network.head[-1]
    last.weight.data[:] = torch.tensor(ridge.coef_ / scale)
    last.bias.data[:] = torch.tensor(ridge.intercept_ - ridge.coef_ @ (mean / scale))
    return outcome
