"""The paper's three experiments, as tables."""

import time
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from torch import nn

from windml import metrics, splits
from windml.arrays import Array, Rows
from windml.core.devices import seeded
from windml.core.estimator import Setting
from windml.damage.classifier import DamageClassifier
from windml.damage.paper.networks import ALEXNETS
from windml.damage.paper.prepare import PaperPhotos
from windml.datasets.images.copies import find_copies
from windml.datasets.images.decode import ImageLike, Images, list_images
from windml.errors import MissingDataError, check_choice, check_range, warn
from windml.vision.networks import backbones
from windml.vision.networks.prepare import Photos, PreparedSet, even_batches

RIVALS = (
    "resnext50_32x4d.tv_in1k",
    "legacy_xception.tf_in1k",
    "mobilenetv2_100.ra_in1k",
    backbones.SHUFFLENET,
    "efficientnet_b0.ra_in1k",
)
COPIES = 4729 / 1074  # By which the paper enlarged its set before it split it.


def compare_settings(
    X: Images,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    learning_rates: Sequence[float] = (0.0005, 0.001, 0.0015),
    batch_sizes: Sequence[int] = (16, 32, 64),
    **options: Setting,
) -> pd.DataFrame:
    """Train LACB_ECBAM Net with each learning rate and batch size.

    Parameters
    ----------
    X, y, groups
        As for ``fit``, with one label to an image.
    learning_rates, batch_sizes : sequence
        What to try.
    **options
        ``runs``, which are averaged; ``protocol``, which is ``"group"`` to hold out a third of
        the groups or ``"paper"`` to augment and then split 7:3 at random; ``random_state``; and
        any setting of the model, such as ``epochs``, or ``image_size``, which is 112 unless
        ``full_size=True`` asks for the paper's 224 and its number of runs.

    Returns
    -------
    pandas.DataFrame
        Accuracy, macro recall, precision and F1, F1's spread over the runs, millions of
        parameters, and the seconds of training and the milliseconds of one prediction.

    Examples
    --------
    >>> from windml.damage import simulate_surfaces
    >>> quick = {"epochs": 1, "runs": 1, "image_size": 32, "batch_sizes": [8]}
    >>> compare_settings(*simulate_surfaces(18, size=32), **quick).learning_rate.tolist()
    [0.0005, 0.001, 0.0015]
    """
    grid = product(learning_rates, batch_sizes)
    variants = [{"learning_rate": rate, "batch_size": size} for rate, size in grid]
    return _compare(X, y, groups, variants, 1, **options)


def compare_alexnets(
    X: Images,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    networks: Sequence[str] = tuple(ALEXNETS),
    **options: Setting,
) -> pd.DataFrame:
    """Train the six AlexNets of Table 2 for 15 epochs. All else is as in `compare_settings`.

    Examples
    --------
    >>> from windml.damage import simulate_surfaces
    >>> quick = {"epochs": 1, "runs": 1, "image_size": 67, "networks": ["alexnet_lac"]}
    >>> compare_alexnets(*simulate_surfaces(12, size=67), **quick).network.tolist()
    ['alexnet_lac']
    """
    variants = [{"network": name} for name in networks]
    return _compare(X, y, groups, variants, 10, **{"epochs": 15, **options})


def compare_networks(
    X: Images,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    networks: Sequence[str] = RIVALS,
    **options: Setting,
) -> pd.DataFrame:
    """Set LACB_ECBAM Net beside pretrained networks. All else is as in `compare_settings`.

    A network whose weights cannot be downloaded gets a warning and an empty row.

    Examples
    --------
    >>> from windml.damage import simulate_surfaces
    >>> quick = {"epochs": 1, "runs": 1, "image_size": 32, "pretrained": False}
    >>> table = compare_networks(*simulate_surfaces(18, size=32), networks=["resnet18"], **quick)
    >>> table.parameters.round(1).tolist()
    [11.2, 0.6]
    """
    variants = [{"network": name} for name in (*networks, "lacb_ecbam")]
    return _compare(X, y, groups, variants, 15, **options)


class _PreparedPhotos(DamageClassifier):
    """Takes the paper's augmented images as they are."""

    def _make_preparation(self, network: nn.Module) -> Photos:
        preparation = Photos(self.image_size, backbones.statistics(network))
        preparation.transforms = []
        return preparation


def _compare(
    X: Images,
    y: ArrayLike,
    groups: ArrayLike | None,
    variants: Sequence[Mapping[str, Setting]],
    paper_runs: int,
    *,
    runs: int | None = None,
    protocol: str = "group",
    full_size: bool = False,
    random_state: int = 0,
    **settings: Setting,
) -> pd.DataFrame:
    check_choice("protocol", protocol, ("group", "paper"))
    runs = (paper_runs if full_size else 2) if runs is None else runs
    check_range("runs", runs, 1)
    settings = {"image_size": 224 if full_size else 112, **settings}
    images, labels, kind = list_images(X), np.asarray(y), DamageClassifier
    if protocol == "paper":
        kind, (images, labels) = _PreparedPhotos, _enlarge(images, labels, settings, random_state)
        groups = np.arange(len(labels))
    groups = find_copies(images) if groups is None else np.asarray(groups)
    rows = []
    for variant in variants:
        results = []
        try:
            for seed in range(random_state, random_state + runs):
                if protocol == "paper":
                    train, test = splits.stratified(labels, (0.7, 0.3), random_state=seed)
                else:
                    train, test = splits.by_group(groups, labels, n_splits=3, random_state=seed)[0]
                model = kind.paper(**settings | dict(variant), random_state=seed)
                results.append(_run(model, images, labels, groups, train, test))
        except MissingDataError as error:
            if "network" not in variant or "pretrained weights" not in str(error):
                raise
            warn(str(error))
        table = pd.DataFrame(results)
        rows.append(
            {**variant, **table.mean(), "f1_spread": table["f1"].std() if results else np.nan}
        )
    return pd.DataFrame(rows)


def _enlarge(
    images: list[ImageLike], labels: Array, settings: Mapping[str, Setting], seed: int
) -> tuple[list[ImageLike], Array]:
    preparation = PaperPhotos(settings["image_size"], backbones.IMAGENET)
    prepared, rows = (
        PreparedSet(preparation, images),
        np.arange(round(COPIES * len(images))) % len(images),
    )
    with seeded(seed):
        batches = [preparation.augment(prepared.take(part)) for part in even_batches(rows, 64)]
    return [image for batch in batches for image in batch.permute(0, 2, 3, 1).numpy()], labels[rows]


def _run(
    model: DamageClassifier,
    images: list[ImageLike],
    labels: Array,
    groups: Array,
    train: Rows,
    test: Rows,
) -> dict[str, float]:
    start = time.perf_counter()
    model.fit([images[row] for row in train], labels[train], groups[train])
    trained = time.perf_counter()
    report = metrics.class_report(labels[test], model.predict([images[row] for row in test]))
    return {
        "accuracy": report.loc["total", "accuracy"],
        "recall": report.loc["macro", "pod"],
        "precision": report.loc["macro", "precision"],
        "f1": report.loc["macro", "f1"],
        "parameters": sum(weights.numel() for weights in model.network_.parameters()) / 1e6,
        "training_s": trained - start,
        "prediction_ms": 1000 * (time.perf_counter() - trained) / len(test),
    }
