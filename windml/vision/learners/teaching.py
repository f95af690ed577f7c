"""Letting a learner train a pipeline, and then calibrating it."""

from dataclasses import dataclass

import numpy as np

from windml.arrays import Flags, Floats
from windml.core.progress import History
from windml.core.run import Run
from windml.vision.learners.calibration import calibrate
from windml.vision.learners.descent import Descent
from windml.vision.learners.examples import Examples, Learner
from windml.vision.learners.features import pooled_features
from windml.vision.learners.probe import probe
from windml.vision.networks.backbones import Probe
from windml.vision.networks.pipeline import Pipeline
from windml.vision.novelty import MAX_EXAMPLES, Familiarity
from windml.vision.recipe import Recipe


@dataclass(frozen=True)
class Validation:
    """The one-hot targets of the held-out examples, and their calibrated probabilities."""

    targets: Floats
    probabilities: Floats


def usual_learner(pipeline: Pipeline, recipe: Recipe) -> Learner:
    """Return the regression for a probe, and gradient descent for any other network."""
    return probe if isinstance(pipeline.network, Probe) else Descent(recipe)


def teach(
    pipeline: Pipeline, examples: Examples, learner: Learner, run: Run
) -> tuple[History, Validation | None]:
    """Train a pipeline, and calibrate it if the learner held examples out."""
    outcome = learner(pipeline, examples, run)
    if outcome.logits is None:
        return outcome.history, None
    targets = examples.targets[outcome.held]
    calibrate(pipeline, outcome.logits, targets, examples.weights[outcome.held])
    return outcome.history, Validation(targets, pipeline.probabilities(outcome.logits).numpy())


def learn_familiarity(
    pipeline: Pipeline, examples: Examples, known: Flags, share: float, device: str
) -> Familiarity:
    """Remember the features of some of the known examples."""
    order = np.random.default_rng(0).permutation(len(known))
    rows = np.r_[order[known[order]][:MAX_EXAMPLES], order[~known[order]][:MAX_EXAMPLES]]
    features = pooled_features(pipeline, examples.samples, rows, device)
    return Familiarity.fit(features, known[rows], examples.groups[rows], share)
