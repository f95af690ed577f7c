"""Scoring a damage detector or classifier on a labelled set."""

import warnings
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd
from sklearn.base import clone

from windml import splits, vision
from windml.damage.classifier import DamageClassifier
from windml.damage.detector import DamageDetector
from windml.damage.inspection.flight import inspect_flight
from windml.damage.inspection.severity import key_of
from windml.damage.scoring import BoxScores, score_findings
from windml.datasets import read_boxes, read_images
from windml.datasets.labels.box_sets import BoxSources
from windml.datasets.labels.findings import DAMAGE
from windml.datasets.tables.read import TableOptions
from windml.errors import DataWarning, InputError, OnError, check_range, warn
from windml.files import PathLike
from windml.vision.samples.sources import fingerprints

LOW_THRESHOLD = 0.01  # Average precision needs the unlikely findings too.
HELD_OUT = 4  # One part in so many, if a detector is fitted once.


@dataclass(frozen=True)
class DetectorEvaluation(BoxScores):
    """The result of `evaluate` for a detector: `BoxScores`, and what was scored.

    Attributes
    ----------
    findings : pandas.DataFrame
        At the model's own threshold, as in `Inspection`.
    photos : pandas.DataFrame
        The photos that were scored, as in `Inspection`.
    folds : int
        How many models were fitted; 0 if a fitted one was scored.
    seen_in_training : int or None
        How many of the photos the model was trained on, if it lists them.

    Examples
    --------
    >>> DetectorEvaluation({}, *[pd.DataFrame()] * 5, folds=1).seen_in_training
    0
    """

    findings: pd.DataFrame
    photos: pd.DataFrame
    folds: int = 0
    seen_in_training: int | None = 0


def evaluate(
    model: DamageDetector | DamageClassifier,
    source: BoxSources,
    *,
    patches: bool = True,
    patch_size: int | None = None,
    n_splits: int | None = None,
    flight: PathLike | None = None,
    on_error: OnError | None = None,
    **options: Unpack[TableOptions],
) -> DetectorEvaluation | vision.Evaluation:
    """Score a fitted model as it is, or an unfitted one with whole turbines or photos held out.

    A detector is scored on what `inspect_flight` finds, by `score_findings`. If the model or the
    set has only the class ``damage``, all classes count as that one. A classifier is scored on
    its labels, by `windml.vision.evaluate`.

    Parameters
    ----------
    model : DamageDetector or DamageClassifier
        The model.
    source, flight, on_error, **options
        As for `windml.datasets.read_boxes`, or for a classifier `windml.datasets.read_images`.
    patches, patch_size
        For a classifier, as for `windml.datasets.read_images`. For a fitted one, patches have the
        size of those that it was trained on.
    n_splits : int, optional
        Number of folds. By default a classifier gets five. A detector takes minutes to fit, so it
        is fitted once, and scored on a quarter of the groups.

    Examples
    --------
    >>> from windml.damage import simulate_surfaces
    >>> _ = simulate_surfaces(18, size=32, folder="labelled")
    >>> model = DamageClassifier("lacb_ecbam", image_size=32).set_params(epochs=1)
    >>> evaluate(model, "labelled", n_splits=2).folds
    2
    """
    fitted = model.__sklearn_is_fitted__()
    if not isinstance(model, DamageClassifier):
        if patch_size or not patches:
            raise InputError("A detector is scored on boxes. Leave out patches and patch_size.")
        boxes = read_boxes(source, flight=flight, on_error=on_error, **options)
        return _score_fitted(model, boxes) if fitted else _hold_out(model, boxes, n_splits)
    if patch_size is None and fitted:
        patch_size = model.trained_on_.get("patch_size", max(model.trained_on_["image_size"]))
    photos = read_images(
        source, patches=patches, patch_size=patch_size, on_error=on_error, **options
    )
    given = photos["path"], photos["label"], photos["group"]
    return vision.evaluate(model, *given, n_splits=5 if n_splits is None else n_splits)


def _score_fitted(model: DamageDetector, boxes: pd.DataFrame) -> DetectorEvaluation:
    paths, seen = boxes["path"].unique().tolist(), None
    if len(known := getattr(model, "seen_", ())):
        seen = int(np.isin(fingerprints(paths), known).sum())
    if seen:
        warn(
            f"The model was trained on {seen:,} of these {len(paths):,} photos, so the scores "
            "flatter it. Score it on others, or let a new model be fitted."
        )
    return _score([(model, boxes)], 0, seen)


def _hold_out(
    model: DamageDetector, boxes: pd.DataFrame, n_splits: int | None
) -> DetectorEvaluation:
    check_range("n_splits", 2 if n_splits is None else n_splits, 2)
    photos = boxes.drop_duplicates("path")
    count = max(min(n_splits or HELD_OUT, photos["group"].nunique()), 2)
    folds, runs = splits.by_group(photos["group"], n_splits=count), []
    for _, test in folds if n_splits else folds[:1]:
        held = boxes["path"].isin(photos["path"].iloc[test])
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            runs.append((clone(model).fit(boxes[~held]), boxes[held]))
    return _score(runs, len(runs), 0)


def _score(
    runs: list[tuple[DamageDetector, pd.DataFrame]], folds: int, seen: int | None
) -> DetectorEvaluation:
    """Inspect each model's photos, and score all findings together."""
    candidates, inspections = [], []
    for model, boxes in runs:
        paths = boxes["path"].unique().tolist()
        inspections.append(inspect_flight(model, paths, pictures=False))
        low = inspect_flight(model, paths, threshold=LOW_THRESHOLD, pictures=False)
        candidates.append(low.findings)
    boxes = pd.concat([boxes for _, boxes in runs])
    reported = pd.concat([each.findings for each in inspections], ignore_index=True)
    photos = pd.concat([each.photos for each in inspections], ignore_index=True)
    classes = {label for each in inspections for label in each.classes}
    tables = [pd.concat(candidates), boxes, reported]
    spelling = {key_of(label): label for label in classes}
    tables[1] = boxes.assign(label=[spelling.get(key_of(each), each) for each in boxes["label"]])
    if _is_one_class(classes, set(tables[1]["label"][boxes["role"] == "damage"])):
        tables = [table.assign(label=DAMAGE) for table in tables]
    scores = vars(score_findings(*tables))
    return DetectorEvaluation(
        **scores, findings=reported, photos=photos, folds=folds, seen_in_training=seen
    )


def _is_one_class(known: Collection[Hashable], labelled: set[Hashable]) -> bool:
    if {DAMAGE} in (known, labelled):
        return True
    if new := sorted(map(str, labelled.difference(known))):
        warn(f"The model does not know {new}, which score 0 except where any label counts.")
    return False
