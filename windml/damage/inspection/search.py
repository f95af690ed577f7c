"""The two kinds of model, and how a classifier's flagged tiles become findings."""

from collections.abc import Hashable, Iterator
from itertools import product
from typing import Protocol, runtime_checkable

import numpy as np
from PIL import Image
from scipy.sparse.csgraph import connected_components

from windml.arrays import Array, Flags, Floats, Integers
from windml.core.model_file import State
from windml.damage.findings import UNFAMILIAR, Finding
from windml.datasets.images.decode import Box, Images
from windml.vision.analysis import Analysis
from windml.vision.novelty import Familiarity
from windml.vision.samples.labels import Labels


@runtime_checkable
class BoxFinder(Protocol):
    """What an inspection needs of a `DamageDetector`."""

    classes_: Array

    def check_fitted(self) -> None:
        """Raise unless it is fitted."""

    def search(
        self, photo: Image.Image, blade: Flags | None, threshold: float | None
    ) -> list[Finding]:
        """Return the findings on a map of the blade, or in the whole photo."""


class TileClassifier(Protocol):
    """What an inspection needs of a `DamageClassifier`."""

    classes_: Array
    labels_: Labels
    trained_on_: State
    familiar_: Familiarity | None

    @property
    def screen_(self) -> "TileClassifier | None":
        """A quicker model that is asked first."""

    def check_fitted(self) -> None:
        """Raise unless it is fitted."""

    def damage_columns(self, required: bool = False) -> Flags:
        """Mark the classes that are damage."""

    def analyse(self, X: Images) -> Iterator[Analysis]:
        """Yield probabilities and features."""

    def decide(self, probabilities: Floats) -> Array:
        """Turn probabilities into labels."""

    def explain(self, X: Images, label: Hashable | None = None) -> Floats:
        """Return heat maps."""

    def general_detector(self) -> BoxFinder:
        """Return a model that finds damage of any kind."""


class TileFinding(Finding):
    """Overlapping tiles of one class: their outline, and the likeliest of them."""

    tile: Box
    resembles: Hashable  # The class, even if the label is unfamiliar.


def search_tiles(
    model: TileClassifier, photo: Image.Image, windows: list[Box], threshold: float | None
) -> list[TileFinding]:
    """Return the findings. Tiles that are like no damage in training give unfamiliar ones."""
    boxes, damage = np.array(windows, int).reshape(-1, 4), model.damage_columns()
    familiar, whole = np.ones(len(boxes), bool), windows == [(0, 0, *photo.size)]
    for stage in [model] if whole or model.screen_ is None else [model.screen_, model]:
        found, distance = _classify(stage, photo, boxes)
        flagged = _flag(stage, found, damage, threshold)
        kept, familiar = flagged.any(1), familiar & (distance <= 1)
        boxes, found, flagged, familiar = boxes[kept], found[kept], flagged[kept], familiar[kept]
    return list(_merge(model.classes_.tolist(), boxes, found, flagged, familiar))


def _classify(model: TileClassifier, photo: Image.Image, boxes: Integers) -> tuple[Floats, Floats]:
    """Return the tiles' probabilities, and their distances from the known damage."""
    found, distance = np.empty((len(boxes), len(model.classes_))), np.zeros(len(boxes))
    for start in range(0, len(boxes), 256):
        tiles = [photo.crop(box) for box in boxes[start : start + 256].tolist()]
        for batch in model.analyse(tiles):
            found[start + batch.rows] = batch.probabilities
            if model.familiar_:
                distance[start + batch.rows] = model.familiar_.distance(batch.features)
    return found, distance


def _flag(model: TileClassifier, found: Floats, damage: Flags, threshold: float | None) -> Flags:
    """Mark the kinds of damage that each tile shows."""
    if threshold is None:
        flagged = model.labels_.encode(model.decide(found)) > 0
    elif model.labels_.multilabel:
        flagged = found >= threshold
    else:
        likeliest = (found * damage).argmax(1)[:, None] == np.arange(len(damage))
        flagged = likeliest & (found @ damage >= threshold)[:, None]
    return flagged & damage


def _merge(
    classes: list[Hashable], boxes: Integers, found: Floats, flagged: Flags, familiar: Flags
) -> Iterator[TileFinding]:
    """Yield a finding for each cluster of overlapping tiles of one class, and one familiarity."""
    along_axes = (boxes[:, None, :2] < boxes[:, 2:]) & (boxes[:, None, 2:] > boxes[:, :2])
    overlap = along_axes[..., 0] & along_axes[..., 1]
    for column, known in product(np.flatnonzero(flagged.any(0)), (True, False)):
        # A tile that overlaps a familiar one sees the same damage, only off its centre.
        near_familiar = overlap[:, flagged[:, column] & familiar].any(1)
        chosen = flagged[:, column] & (near_familiar == known)
        own, scores = boxes[chosen], found[chosen, column]
        count, cluster = connected_components(overlap[np.ix_(chosen, chosen)], directed=False)
        for members in (cluster == number for number in range(count)):
            yield {
                "label": classes[column] if known else UNFAMILIAR,
                "resembles": classes[column],
                "probability": float(scores[members].max()),
                "box": (*own[members, :2].min(0).tolist(), *own[members, 2:].max(0).tolist()),
                "tile": tuple(own[members][scores[members].argmax()].tolist()),
            }
