"""Gradient boosting of several yes-or-no questions with one set of trees.

The questions are alike, so shared splits need fewer stoppages, and a sixth of the time.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from windml.arrays import Floats
from windml.core.trees import Trees

MAX_TREES, TOTAL_RATE, DAMPING, BAGGED = 300, 13.0, 8.0, 0.6
MAX_BAG = 4000  # Samples from which one tree chooses its splits.


def boost(
    features: Floats, answers: Floats, weights: Floats, start: Floats, seed: int
) -> tuple[Trees, NDArray[np.float32]]:
    """Return trees, and on (question, node) what each leaf adds to the logits at the start."""
    from sklearn.tree import DecisionTreeRegressor

    rng, count = np.random.default_rng(seed), min(len(features) // 3, MAX_TREES)
    logits, trees, steps = np.tile(start, (len(features), 1)), [], []
    for number in range(count):
        probability = expit(logits)
        slope, curvature = (
            (answers - probability) * weights,
            probability * (1 - probability) * weights,
        )
        # Best and random splits take turns, as their errors differ.
        how = ("best", 5, 0.15) if number % 2 else ("random", 7, 0.3)
        settings = dict(zip(("splitter", "max_depth", "max_features"), how, strict=True))
        tree = DecisionTreeRegressor(
            min_samples_leaf=6, random_state=(seed + number) % 2**32, **settings
        )
        bag = rng.permutation(len(features))[: min(int(BAGGED * len(features)), MAX_BAG)]
        leaves = tree.fit(features[bag], slope[bag]).apply(features, check_input=False)
        above, below = (
            np.array([np.bincount(leaves, column, tree.tree_.node_count) for column in each.T])
            for each in (slope, curvature)
        )
        steps.append(TOTAL_RATE / count * above / (below + DAMPING))
        logits += steps[-1][:, leaves].T
        trees.append(tree)
    return Trees.from_sklearn(trees), np.hstack(steps).astype(np.float32)
