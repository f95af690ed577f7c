"""Scoring an image classifier on groups that it has not seen."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from windml import metrics, splits
from windml.arrays import Array, Floats, Rows
from windml.datasets.images.decode import ImageLike, Images, is_path
from windml.errors import DataWarning, InputError, OnError, check_range, warn
from windml.vision.labeller import Labeller
from windml.vision.samples.labelled import check_count
from windml.vision.samples.labels import GivenLabels, Labels, headline_scores
from windml.vision.samples.sources import fingerprints


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`.

    Attributes
    ----------
    predictions : pandas.DataFrame
        ``sample``, ``actual``, ``predicted``, and each class's probability.
    by_class : pandas.DataFrame
        From `windml.metrics.class_report`.
    folds : int
        How many folds were used; 0 if a fitted model was scored.
    seen_in_training : int or None
        How many of the samples, or of the photos that they are cut from, the model was trained on.
        None for a model file of windml 0.1, which does not list them.

    Examples
    --------
    >>> Evaluation(pd.DataFrame(), metrics.class_report(["a", "b"], ["a", "b"])).scores
    {'macro_f1': 1.0, 'accuracy': 1.0}
    """

    predictions: pd.DataFrame
    by_class: pd.DataFrame
    folds: int = 0
    seen_in_training: int | None = 0

    @property
    def scores(self) -> dict[str, float]:
        """Macro F1 and accuracy."""
        return headline_scores(self.by_class)


def predict_table(
    model: Labeller, X: Images, *, probabilities: bool = True, on_error: OnError | None = None
) -> pd.DataFrame:
    """Name each sample, beside its prediction and each class's probability.

    Parameters
    ----------
    model : ImageClassifier
        Any fitted image model.
    X : path or sequence
        Samples, or a folder of them.
    probabilities : bool
        Whether to give them. Labels alone are often much quicker.
    on_error : callable, optional
        Gets the error for each sample that cannot be read, and lets the rest go on.

    Examples
    --------
    >>> from windml.vision import ImageClassifier
    >>> images = np.random.default_rng(0).random((8, 32, 32, 3))
    >>> model = ImageClassifier("resnet18", image_size=32, pretrained=False).set_params(epochs=1)
    >>> list(predict_table(model.fit(images, list("abababab")), images))
    ['sample', 'predicted', 'p_a', 'p_b']
    """
    samples = model.source.list(X)
    if not probabilities:
        return _name_labels(samples, *model.label(samples, on_error)).reset_index(drop=True)
    batches = [(batch.rows, batch.probabilities) for batch in model.analyse(samples, on_error)]
    rows, found = map(np.concatenate, zip(*batches, strict=True))
    return _tabulate(model, samples, rows, found).reset_index(drop=True)


def _name_labels(samples: Sequence[ImageLike], rows: Rows, labels: Array) -> pd.DataFrame:
    names = [str(samples[row]) if is_path(samples[row]) else row for row in rows]
    return pd.DataFrame({"sample": names, "predicted": pd.Series(list(labels), rows)}, rows)


def _tabulate(
    model: Labeller, samples: Sequence[ImageLike], rows: Rows, probabilities: Floats
) -> pd.DataFrame:
    table = pd.DataFrame(probabilities, rows, [f"p_{label}" for label in model.classes_])
    return pd.concat([_name_labels(samples, rows, model.decide(probabilities)), table], axis=1)


def evaluate(
    model: Labeller,
    X: Images,
    y: GivenLabels,
    groups: ArrayLike | None = None,
    *,
    n_splits: int = 5,
) -> Evaluation:
    """Score a fitted model as it is, or an unfitted one by stratified group folds.

    Parameters
    ----------
    model : ImageClassifier
        Any of the image models.
    X, y, groups
        As for ``fit``. Without groups, the copies of one photo are held out together, and so are
        stretches of a camera's frames, and a tower radar's passes in bands of rotor speed.
    n_splits : int
        Number of folds. Fewer are used if the groups are too few.

    Warns
    -----
    windml.errors.DataWarning
        If a fitted model was trained on some of the samples.

    Examples
    --------
    >>> from windml.vision import ImageClassifier
    >>> images = np.random.default_rng(0).random((12, 32, 32, 3))
    >>> model = ImageClassifier("resnet18", image_size=32, pretrained=False).set_params(epochs=1)
    >>> len(evaluate(model, images, list("ab" * 6), n_splits=2).predictions)
    12
    """
    samples, fitted = model.source.list(X), model.__sklearn_is_fitted__()
    given = y if getattr(y, "ndim", 1) == 2 else list(y)
    labels = model.labels_ if fitted else Labels.learn(given)
    targets = labels.encode(given, model.refusal)
    check_count(targets, "labels", samples)
    folds = []
    seen: int | None = 0
    if fitted:
        table = predict_table(model, samples)
        if not len(model.seen_):
            seen = None
        elif seen := int(np.isin(fingerprints(samples), model.seen_).sum()):
            warn(
                f"The model was trained on {seen:,} of these {len(samples):,} samples, so the "
                "scores flatter it. Score it on others, or cross-validate a new model."
            )
    else:
        if groups is None:
            described = X if isinstance(X, pd.DataFrame) else samples
            groups = model.source.test_groups(described, labels.strata(targets), n_splits)
        check_count(groups := np.asarray(groups), "groups", samples)
        folds, parts = _folds(labels, targets, groups, n_splits), []
        for train, test in folds:
            known = [samples[row] for row in train], labels.name(targets[train]), groups[train]
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                fold = clone(model).fit(*known)
            found = fold.predict_proba([samples[row] for row in test])
            parts.append(_tabulate(fold, samples, test, found))
        table = pd.concat(parts).sort_index()
    actual = labels.decode(targets) if labels.multilabel else np.ravel(np.array(given, object))
    table.insert(1, "actual", pd.Series(list(actual)))
    return Evaluation(table, _by_class(labels, targets, table), len(folds), seen)


def _folds(labels: Labels, targets: Floats, groups: Array, most: int) -> list[tuple[Rows, Rows]]:
    """Return the most folds in each of which every class has two samples to train on."""
    check_range("n_splits", most, 2)
    strata = labels.strata(targets)
    scarce = int(np.argmin([len(set(groups[column > 0])) for column in targets.T]))
    for count in range(min(most, len(set(groups)), np.bincount(strata).max()), 1, -1):
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            folds = splits.by_group(groups, strata, n_splits=count)
        folds = [(train, test) for train, test in folds if len(test)]
        fewest = np.min([targets[train].sum(0) for train, _ in folds], axis=0)
        if fewest.min() >= 2:
            return folds
        scarce = int(fewest.argmin())
    raise InputError(
        f"The class {labels.classes.tolist()[scarce]!r} has too few photos or groups to hold any "
        "out. Add samples from another group, or leave the class out."
    )


def _by_class(labels: Labels, targets: Floats, table: pd.DataFrame) -> pd.DataFrame:
    actual, predicted = table["actual"].tolist(), table["predicted"].tolist()
    classes = labels.classes.tolist()
    if labels.multilabel:
        return metrics.class_report(targets > 0, labels.encode(predicted) > 0, labels=classes)
    # A refusal counts as a miss, and is no class of its own.
    scored = sorted({*actual, *set(predicted) & set(classes)})
    return metrics.class_report(actual, predicted, labels=scored)
