"""A two-class forest, as a model file stores it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from windml.arrays import Floats
from windml.core.model_file import Arrays, take
from windml.core.trees import Trees

if TYPE_CHECKING:
    from sklearn.ensemble import RandomForestClassifier


@dataclass(frozen=True)
class Votes:
    """Trees, and each node's probability of the second class."""

    trees: Trees
    probability: NDArray[np.float32]

    @classmethod
    def from_sklearn(cls, forest: "RandomForestClassifier") -> Self:
        """Flatten a fitted ``RandomForestClassifier``."""
        shares = np.concatenate([tree.tree_.value[:, 0, 1] for tree in forest.estimators_])
        return cls(Trees.from_sklearn(forest.estimators_), shares.astype(np.float32))

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int) -> Self:
        """Take stored arrays, after checking them."""
        trees = Trees.from_arrays(arrays, n_features)
        probability = take(arrays, "probability", np.float32, trees.feature.shape)
        if probability.min() < 0 or probability.max() > 1:
            raise ValueError("the trees' probabilities are out of bounds")
        return cls(trees, probability)

    def arrays(self) -> Arrays:
        """Return what `from_arrays` takes."""
        return {**self.trees.arrays(), "probability": self.probability}

    def predict(self, samples: Floats) -> NDArray[np.float64]:
        """Return the second class's probability, as the mean over the trees."""
        return self.trees.total(samples, self.probability) / len(self.trees.roots)
