"""The damage detector."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from PIL import Image

from windml import splits, weighting
from windml.arrays import Array, Flags
from windml.core import model_file
from windml.core.estimator import Model
from windml.core.loading import load, shipped_file
from windml.core.model_file import Arrays, State, take
from windml.core.runtime import Runtime
from windml.damage.detection import thresholds
from windml.damage.detection.backbone import PREFIX, download_backbone
from windml.damage.detection.merging import Rules
from windml.damage.detection.searching import find_boxes
from windml.damage.findings import UNFAMILIAR, Finding
from windml.damage.inspection.blades import find_blade
from windml.damage.inspection.flight import inspect_flight, list_findings
from windml.damage.scoring import score_findings
from windml.datasets.images.decode import Images, open_image
from windml.datasets.labels.box_sets import BoxSources, read_boxes
from windml.errors import InputError, check_range
from windml.files import PathLike
from windml.reporting.progress import track
from windml.vision.samples.sources import fingerprints

if TYPE_CHECKING:
    from windml.damage.detection.network import Network

FOLDS = 7  # One of them is held out, to set the thresholds.
REJECTED_WEIGHT = 2.0  # Rejections are few, and a user notices each one that comes back.
MIN_GROUPS = 4  # With fewer, all photos are needed for training.


class DamageDetector(Model):
    """Draws a box round each defect, from a pin hole to a stain as long as the blade.

    A small head learns from the tokens of a pretrained DINOv2 transformer, and from the pixels.
    It looks at the whole photo, and in a large one again along the blade, down to single pixels.
    ``DamageDetector.pretrained()`` needs no labels.

    Parameters
    ----------
    recall : float, optional
        The share of each class's defects to find, at an IoU of 0.5. By default, each class's
        threshold is the one with the best F1. Both are set on a seventh of the groups, held out.
    epochs : int
        Passes over the views of the photos.
    join : bool
        Whether boxes of one class that touch become one, as along a crack.
    unfamiliar : bool
        Whether the pretrained head searches too. What it alone finds is labelled ``unfamiliar``.
    class_weight : {"log", "mean", "mix"} or dict, optional
        How much each class's boxes count, as in `windml.weighting.class_weights`.
    device : {"auto", "cpu", "cuda"}
        Where to compute.
    random_state : int, optional
        Seed.

    Examples
    --------
    >>> from windml.damage import simulate_boxes
    >>> photo = simulate_boxes(1, folder="flight").path[0]
    >>> DamageDetector.pretrained().predict(photo)[0]
    ('damage',)
    """

    _libraries = ("numpy", "torch", "timm", "onnxruntime")

    classes_: Array
    rules_: Rules
    runtime_: Runtime[Network]

    def __init__(
        self,
        *,
        recall: float | None = None,
        epochs: int = 16,
        join: bool = False,
        unfamiliar: bool = True,
        class_weight: weighting.ClassWeight = None,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.recall = recall
        self.epochs = epochs
        self.join = join
        self.unfamiliar = unfamiliar
        self.class_weight = class_weight
        self.device = device
        self.random_state = random_state

    @classmethod
    def pretrained(cls) -> Self:
        """Return the detector that ships with windml, whose one class is ``damage``."""
        return load(shipped_file("windml.damage.detection"))

    @property
    def thresholds_(self) -> dict[Hashable, float]:
        """The probability from which a box of each class is a finding."""
        return dict(zip(self.classes_.tolist(), self.rules_.threshold.tolist(), strict=False))

    @property
    def output_labels_(self) -> list[Hashable]:
        """The label of each of the network's classes. Each head's last is for rejected marks."""
        return [*self.classes_.tolist(), *[UNFAMILIAR] * 3][: len(self.rules_.threshold)]

    def fit(self, boxes: BoxSources, checkpoint: PathLike | None = None) -> Self:
        """Learn from labelled boxes.

        Parameters
        ----------
        boxes : path, pandas.DataFrame, or a sequence of them
            Sets and reviews, as for `windml.datasets.read_boxes`, or its result.
        checkpoint : path, optional
            A file from which an interrupted training goes on.
        """
        from windml.damage.detection import learning

        check_range("epochs", self.epochs, 1)
        check_range("recall", 1 if self.recall is None else self.recall, 0.01, 1)
        table, seed = read_boxes(boxes), self._draw_seed(checkpoint)
        labels = table["label"][table["role"] == "damage"]
        if labels.empty:
            raise InputError("No box marks damage, so there is nothing to learn. Add a set.")
        weights = weighting.class_weights(labels, self.class_weight)
        self.classes_ = np.array(sorted(set(labels)))
        known, held = _hold_out(table, seed)
        if held.empty and self.recall is not None:
            raise InputError(
                f"recall needs held-out photos, and so {MIN_GROUPS} turbines or photos at least."
            )
        photos = learning.number_boxes(known, self.classes_.tolist())
        run = self._start_run(seed, checkpoint, learning.identify(photos))
        shipped = self.pretrained() if self.unfamiliar else None
        network = learning.start(len(self.classes_), shipped and shipped.runtime_.weights, seed)
        by_class = [weights[label] for label in self.classes_.tolist()]
        learning.learn(network, photos, np.r_[by_class, REJECTED_WEIGHT], self.epochs, run)
        self.runtime_ = Runtime(partial(_same, network))
        self.rules_ = learning.first_rules(
            photos, len(self.classes_), self.join, shipped and shipped.rules_
        )
        self.scores_ = {} if held.empty else self._validate(held)
        self.seen_ = np.unique(fingerprints([photo.path for photo in photos]))
        self.trained_on_ = {
            "photos": len(photos),
            "held_out_photos": held["path"].nunique(),
            "boxes": known["label"][known["role"] == "damage"].value_counts().to_dict(),
            "rejected": int((known["role"] == "rejected").sum()),
        }
        return self

    def inspect(self, photos: Images, **options: Any) -> pd.DataFrame:
        """Find damage in photos of any size.

        Parameters
        ----------
        photos : path or sequence
            Files, folders, PIL images or arrays.
        **options
            ``threshold`` and the others of `inspect_flight`, which also gives each photo's
            status, and keeps what a report needs.

        Returns
        -------
        pandas.DataFrame
            The findings, worst first, as in `Inspection`.
        """
        return list_findings(self, photos, **options)

    def predict(self, X: Images) -> Array:
        """Return each photo's tuple of labels: ``()`` if it is clear, or ``("not examined",)``."""
        return inspect_flight(self, X, pictures=False).labels()["predicted"].to_numpy()

    def save_head(self, path: PathLike) -> None:
        """Write a model file without the backbone, which `windml.load` then downloads."""
        manifest, arrays = self.pack()
        own = {name: array for name, array in arrays.items() if not name.startswith(PREFIX)}
        model_file.write(path, manifest, own)

    def export_onnx(self, path: PathLike) -> None:
        """Write one ONNX graph that finds the blade, looks closer, and gives `inspect`'s boxes.

        It takes an upright ``image`` of any size, as uint8 on (row, column, RGB), and gives each
        finding's row of ``boxes``, ``probabilities`` and ``labels``.
        """
        from windml.damage.detection.export import write_graph

        self.check_fitted()
        write_graph(self.runtime_, self.rules_, list(map(str, self.output_labels_)), path)

    def search(
        self, photo: Image.Image, blade: Flags | None, threshold: float | None = None
    ) -> list[Finding]:
        """Return one photo's findings, given a coarse mask of its blade if it has one."""
        predict = self.runtime_.predictor(self.device)
        found = find_boxes(predict, photo, blade, self.rules_, threshold)
        labels = self.output_labels_
        return [
            Finding(label=labels[int(number)], probability=score, box=tuple(map(round, box)))
            for *box, score, number in found.tolist()
        ]

    def _validate(self, held: pd.DataFrame) -> State:
        """Set the thresholds on held-out photos, and return the scores there."""
        rows = []
        for path in track(held["path"].unique(), "Validating"):
            photo = open_image(path)
            findings = self.search(photo, find_blade(photo), thresholds.LOWEST)
            rows += [{"photo": path, **finding} for finding in findings]
        found = pd.DataFrame(rows, columns=["photo", "label", "probability", "box"])
        chosen = self.rules_.threshold.copy()
        for number, label in enumerate(self.classes_.tolist()):
            chosen[number] = thresholds.choose(label, found, held, self.recall)
        self.rules_ = self.rules_._replace(threshold=chosen)
        reported = found[found["probability"] >= found["label"].map(self.thresholds_)]
        scores = score_findings(found, held, reported).scores
        return {name: score for name, score in scores.items() if np.isfinite(score)}

    def _get_state(self) -> tuple[State, Arrays]:
        about, arrays = self.runtime_.pack()
        return {"runtime": about, "heads": self._heads()}, {
            **arrays,
            "rules": np.array(self.rules_),
            "seen": self.seen_,
        }

    def _heads(self) -> list[int]:
        own = len(self.classes_) + 1
        return [own] if len(self.rules_.threshold) == own else [own, 2]

    def _set_state(self, state: State, arrays: Arrays) -> None:
        shape = len(Rules._fields), sum(state["heads"])
        self.rules_ = Rules(*take(arrays, "rules", np.float32, shape).copy())
        if not any(name.startswith(PREFIX) for name in arrays):
            arrays = arrays | download_backbone()
        self.seen_ = take(arrays, "seen", np.uint64, (None,))
        if state["heads"] != self._heads():
            raise ValueError("the heads do not fit the classes")
        self.runtime_ = Runtime.unpack(partial(_build, state["heads"]), state["runtime"], arrays)


def _build(heads: list[int]) -> Network:
    from windml.damage.detection.network import Network

    return Network(heads)


def _same(network: Network) -> Network:
    return network


def _hold_out(boxes: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hold out a fold of groups that takes no more than half of any class from training."""
    groups, damage = boxes["group"].nunique(), boxes["role"] == "damage"
    if groups >= MIN_GROUPS:
        kinds, n_splits = boxes["label"].where(damage, ""), min(FOLDS, groups)
        # A rejection is about one photo, and would be lost with it.
        corrected = boxes["group"].isin(boxes["group"][boxes["role"] == "rejected"])
        for _, rows in splits.by_group(boxes["group"], n_splits=n_splits, random_state=seed):
            held = pd.Series(np.isin(np.arange(len(boxes)), rows), boxes.index) & ~corrected
            if (held & damage).any() and held[damage].groupby(kinds[damage]).mean().max() <= 0.5:
                return boxes[~held], boxes[held]
    return boxes, boxes[:0]
