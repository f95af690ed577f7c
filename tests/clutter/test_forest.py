import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from windml import clutter
from windml.clutter.paper import tuning
from windml.clutter.paper.trees import Votes


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 6)).astype(np.float32), columns=list("abcdef"))
    return X, (X.b + X.e + rng.normal(size=400) / 2 > 0).to_numpy()


def test_flat_trees_match_scikit_learn_even_at_the_thresholds(table):
    X, y = table
    forest = RandomForestClassifier(20, random_state=0).fit(X.to_numpy(), y)
    edges = np.repeat(forest.estimators_[0].tree_.threshold.astype(np.float32)[:, None], 6, axis=1)
    samples = np.r_[X.to_numpy(), edges]
    expected = forest.predict_proba(samples)[:, 1]
    np.testing.assert_allclose(Votes.from_sklearn(forest).predict(samples), expected, atol=1e-7)


@pytest.mark.parametrize("importance", ["impurity", "permutation"])
def test_selection_finds_the_informative_features(table, importance):
    forest = clutter.ClutterForest(n_selected=2, importance=importance, random_state=0).fit(*table)
    assert set(forest.features_) == {"b", "e"}
    if importance == "permutation":
        assert forest.importances_.permutation[2:].abs().max() < 0.02


def test_search_picks_what_scikit_learns_out_of_bag_score_picks(table):
    X, y = table[0].to_numpy(), table[1]

    def accuracy(**settings):
        return (
            RandomForestClassifier(oob_score=True, random_state=0, **settings).fit(X, y).oob_score_
        )

    best = tuning.ForestGrower(X, y, np.ones(400), 0).best_of(range(25, 46, 20), [1, 4])
    grid = [(c, n, m) for c in ("gini", "entropy") for n in (25, 45) for m in (1, 4)]
    assert accuracy(**best) == max(
        accuracy(criterion=c, n_estimators=n, max_features=m) for c, n, m in grid
    )


def test_search_is_fine_around_the_coarse_result(table, monkeypatch):
    monkeypatch.setattr(tuning, "COARSE_TREES", range(20, 21))
    monkeypatch.setattr(tuning, "COARSE_FEATURES", [2])
    settings = clutter.ClutterForest(search=True, random_state=0).fit(*table).forest_settings_
    assert 10 <= settings["n_estimators"] <= 30
    assert 1 <= settings["max_features"] <= 3


def test_published_settings(detector):
    forest = detector.classifier_
    assert forest.forest_settings_ == {
        "criterion": "entropy",
        "n_estimators": 109,
        "max_features": 6,
    }
    assert (len(forest.trees_.trees.roots), len(forest.features_), detector.threshold_) == (
        109,
        25,
        0.6,
    )
