"""Users' labels, one or several to a sample, as a one-hot matrix and back."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np
import pandas as pd

from windml import weighting
from windml.arrays import Array, Floats, Integers
from windml.errors import InputError, warn

if TYPE_CHECKING:
    from torch import Tensor

COLLECTIONS = (tuple, list, set, frozenset)
GivenLabels = Iterable[object]  # A label for each sample, or a tuple, or a row of 0 and 1.
Values = TypeVar("Values", Array, "Tensor")


@dataclass(frozen=True)
class Labels:
    """The classes, and whether a sample has a ``"single"`` one, ``"tuples"`` or ``"columns"``."""

    classes: Array
    form: str = "single"

    @classmethod
    def learn(cls, y: GivenLabels) -> Self:
        """Find the classes and the form of some labels."""
        if isinstance(y, np.ndarray | pd.DataFrame) and y.ndim == 2 and y.shape[1] > 1:
            return cls(np.array(list(pd.DataFrame(y).columns)), "columns")
        entries = _entries(y)
        several = any(isinstance(entry, COLLECTIONS) for entry in entries)
        flat = pd.Series([label for entry in entries for label in _members(entry)], dtype=object)
        if flat.hasnans:
            raise InputError(f"{flat.isna().sum()} labels are missing. Leave those samples out.")
        try:
            classes = np.array(sorted(set(flat)))
        except TypeError:
            raise InputError("The labels mix text and numbers. Use one or the other.") from None
        if len(classes) < (1 if several else 2):
            raise InputError(f"Training needs two classes or more; got {classes.tolist()}.")
        return cls(classes, "tuples" if several else "single")

    @property
    def multilabel(self) -> bool:
        """Whether a sample may have several classes."""
        return self.form != "single"

    def column(self, label: Hashable) -> int:
        """Return a class's position."""
        self._check_known([label])
        return int(self.classes.tolist().index(label))

    def encode(self, y: GivenLabels, refusal: str | None = None) -> Floats:
        """Return a one-hot matrix on (sample, class), in which a refusal marks nothing."""
        if self.form == "columns":
            if isinstance(y, pd.DataFrame) and self.classes.dtype.kind == "U":
                self._check_known(y.columns)
                y = y[[name for name in self.classes.tolist() if name in y]]
            marks = np.asarray(y, np.float32)
            if marks.shape[1:] != self.classes.shape:
                raise InputError(f"The labels need a column for each of {self.classes.tolist()}.")
            return marks
        column = {label: number for number, label in enumerate(self.classes.tolist())}
        entries, refusals = _entries(y), {refusal, -1} if refusal else set()
        self._check_known({label for entry in entries for label in _members(entry)} - refusals)
        marks = np.zeros((len(entries), len(column)), np.float32)
        for row, entry in enumerate(entries):
            marks[row, [column[label] for label in _members(entry) if label in column]] = 1
        return marks

    def _check_known(self, labels: Iterable[object]) -> None:
        classes = self.classes.tolist()
        if unknown := sorted(set(labels) - set(classes), key=str):
            shown = ", ".join(repr(np.asarray(label).tolist()) for label in unknown[:10])
            raise InputError(
                f"The model's classes are {classes}, and do not include {shown}. Rename such "
                "labels, or leave their samples out."
            )

    def decode(self, chosen: Array, refusal: str | None = None) -> Array:
        """Turn class numbers, or indicators, back into labels of the form that was given.

        The number past the last class becomes ``refusal``, or -1 among numbers.
        """
        if self.form == "single" and (chosen == len(self.classes)).any():
            return np.array(
                [*self.classes.tolist(), refusal if self.classes.dtype.kind in "UO" else -1]
            )[chosen]
        if self.form == "columns":
            return chosen.astype(int)
        if self.form == "single":
            return self.classes[chosen]
        return pd.Series([tuple(self.classes[row].tolist()) for row in chosen > 0]).to_numpy()

    def name(self, marks: Floats) -> GivenLabels:
        """Undo `encode`."""
        if self.form == "columns":
            return pd.DataFrame(marks, columns=self.classes)
        return self.decode(marks if self.multilabel else marks.argmax(1))

    def strata(self, marks: Floats) -> Integers:
        """Return each sample's rarest class, by which a split is stratified."""
        return np.asarray((marks / np.maximum(marks.sum(0), 1)).argmax(1))

    def weights(self, marks: Floats, scheme: weighting.ClassWeight) -> Floats:
        """Return each sample's weight, which is that of its heaviest class, with a mean of 1."""
        labels = pd.Categorical.from_codes(marks.nonzero()[1], self.classes)
        by_class = weighting.class_weights(labels, scheme)
        table = np.array([by_class.get(label, 1) for label in self.classes.tolist()])
        weights = np.where(marks.any(1), (marks * table).max(1), table.min())
        return np.asarray(weights / weights.mean(), np.float32)

    def check_spread(self, marks: Floats, groups: Array) -> None:
        """Refuse a class of one sample, and warn of one that lies in a single group."""
        for label, column in zip(self.classes.tolist(), marks.T > 0, strict=True):
            if column.sum() < 2:
                raise InputError(
                    f"The class {label!r} has {column.sum()} sample, too few to split into "
                    "training and validation. Add samples, or leave the class out."
                )
            if len(np.unique(groups[column])) < 2:
                warn(
                    f"All of the class {label!r} comes from one photo or group, so its "
                    "probabilities could not be checked. Add samples from others."
                )


def choose(
    probabilities: Values, threshold: Values, negative: Values, multilabel: bool, refuses: bool
) -> Values:
    """Return each sample's indicators; or its class, which is one past the last if it is refused.

    With several labels to a sample, a class is chosen from its ``threshold``. With one label,
    the likeliest is, except that a class marked ``negative`` is chosen exactly if all others
    together stay under the threshold. Equal probabilities stand for a refusal. It is written
    once for arrays and for the tensors of an export.
    """
    if multilabel:
        return probabilities >= threshold
    push = 4 * (1 - probabilities < threshold) - 2
    choice = (probabilities + negative * push).argmax(1)
    if not refuses:
        return choice
    equal = (probabilities == probabilities[:, :1]).all(1)
    return choice + equal * (len(threshold) - choice)


def headline_scores(report: pd.DataFrame) -> dict[str, float]:
    """Return macro F1 and accuracy from a `windml.metrics.class_report`."""
    f1, accuracy = report.loc["macro", "f1"], report.loc["total", "accuracy"]
    return {"macro_f1": float(f1), "accuracy": float(accuracy)}


def _entries(y: GivenLabels) -> list[object]:
    return np.asarray(y).ravel().tolist() if getattr(y, "ndim", 1) == 2 else list(y)


def _members(entry: object) -> Iterable[object]:
    return entry if isinstance(entry, COLLECTIONS) else (entry,)
