"""The paper's random forest: fit on all features, keep the best, and fit again."""

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import NDArray

from windml.arrays import Flags, Floats
from windml.clutter.paper.block_classifier import BlockClassifier
from windml.core.model_file import Arrays, State
from windml.cores import count_cores
from windml.errors import check_choice, check_range
from windml.weighting import ClassWeight

# The paper's Model-1, which only ranks the features.
RANKING_FOREST = {"criterion": "entropy", "n_estimators": 233, "max_features": 10}


class ClutterForest(BlockClassifier):
    """The paper's random forest (WTCDA-RF), for a table of features.

    Parameters
    ----------
    n_estimators : int
        Number of trees.
    max_features : int
        Features tried at each split.
    criterion : {"entropy", "gini"}
        Measure of a split's quality.
    n_selected : int or None
        How many of the most important features to keep. None keeps all.
    importance : {"impurity", "permutation"}
        What ranks the features: the mean decrease in impurity, or the loss of out-of-bag
        accuracy when a feature is shuffled.
    search : bool
        Whether to find the first three settings by a coarse and then a fine grid search,
        before and again after the selection. Each is scored by its out-of-bag accuracy.
    threshold : float
        The probability above which a row counts as clutter.
    class_weight : str or dict, optional
        A scheme of `windml.weighting.class_weights`.
    random_state : int, optional
        Seed.

    Attributes
    ----------
    features_ : list of str
        The features that were kept.
    importances_ : pandas.DataFrame
        Every feature's importance, best first: by impurity and, if asked for, by permutation.
    forest_settings_ : dict
        The final forest's criterion, number of trees and features a split.

    Examples
    --------
    >>> table = pd.DataFrame({"r_max": [5, 8, 9, 40, 45, 50], "w_max": [1, 2, 1, 8, 9, 7]})
    >>> forest = ClutterForest.paper(random_state=0).fit(table, [0, 0, 0, 1, 1, 1])
    >>> forest.predict(pd.DataFrame({"r_max": [48], "w_max": [8]})).tolist()
    [1]
    """

    def __init__(
        self,
        n_estimators: int = 109,
        *,
        max_features: int = 6,
        criterion: str = "entropy",
        n_selected: int | None = 25,
        importance: str = "impurity",
        search: bool = False,
        threshold: float = 0.6,
        class_weight: ClassWeight = None,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.criterion = criterion
        self.n_selected = n_selected
        self.importance = importance
        self.search = search
        self.threshold = threshold
        self.class_weight = class_weight
        self.random_state = random_state

    def inputs(self, available: list[str]) -> list[str]:
        """Return all the features, as the forest selects among them itself."""
        return available

    def _fit(self, table: pd.DataFrame, clutter: Flags, weights: Floats) -> None:
        from windml.clutter.paper.tuning import ForestGrower

        check_choice("criterion", self.criterion, ("entropy", "gini"))
        check_choice("importance", self.importance, ("impurity", "permutation"))
        check_range("threshold", self.threshold, 0, 1)
        for name in ("n_estimators", "max_features", "n_selected"):
            if (value := getattr(self, name)) is not None:
                check_range(name, value, 1)

        grower = ForestGrower(table.to_numpy(), clutter, weights, self.random_state)
        ranking = grower.grow(**(grower.search() if self.search else RANKING_FOREST))
        importances = pd.DataFrame({"impurity": ranking.feature_importances_}, index=table.columns)
        if self.importance == "permutation":
            importances["permutation"] = grower.permutation_importance(ranking)
        self.importances_ = importances.sort_values(self.importance, ascending=False, kind="stable")
        self.features_ = self.importances_.index[: self.n_selected].tolist()

        grower = ForestGrower(table[self.features_].to_numpy(), clutter, weights, self.random_state)
        given = {name: getattr(self, name) for name in RANKING_FOREST}
        self.forest_settings_ = grower.search() if self.search else given
        from windml.clutter.paper.trees import Votes

        self.trees_ = Votes.from_sklearn(grower.grow(**self.forest_settings_))
        self.threshold_ = self.threshold

    def _probability(self, samples: NDArray[np.float32]) -> Floats:
        parts = np.array_split(samples, min(count_cores(), 1 + len(samples) // 1000))
        threads = Parallel(len(parts), require="sharedmem")
        return np.concatenate(threads(delayed(self.trees_.predict)(part) for part in parts))

    def _get_state(self) -> tuple[State, Arrays]:
        state = {
            "features": self.features_,
            "importances": self.importances_.to_dict("split"),
            "forest_settings": self.forest_settings_,
        }
        return state, self.trees_.arrays()

    def _set_state(self, state: State, arrays: Arrays) -> None:
        self.features_ = [str(name) for name in state["features"]]
        self.importances_ = pd.DataFrame(**state["importances"])
        self.forest_settings_ = state["forest_settings"]
        from windml.clutter.paper.trees import Votes

        self.trees_ = Votes.from_arrays(arrays, len(self.features_))
