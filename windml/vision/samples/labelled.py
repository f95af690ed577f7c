"""A user's samples, labels and groups, checked against each other."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from windml.arrays import Array, Floats, Integers
from windml.datasets.images.decode import ImageLike, Images, Patch
from windml.errors import InputError
from windml.vision.samples.labels import GivenLabels, Labels
from windml.vision.samples.sources import Source, fingerprints


@dataclass(frozen=True)
class LabelledSet:
    """Samples with their one-hot ``targets`` on (sample, class), and groups numbered from 0."""

    samples: Sequence[ImageLike]
    labels: Labels
    targets: Floats
    groups: Integers

    @classmethod
    def gather(
        cls, source: Source, X: Images, y: GivenLabels, groups: ArrayLike | None, labels: Labels
    ) -> Self:
        """Take the arguments of ``fit``."""
        samples, targets = source.list(X), labels.encode(y)
        check_count(targets, "labels", samples)
        groups = source.find_groups(samples) if groups is None else np.asarray(groups)
        check_count(groups, "groups", samples)
        return cls(samples, labels, targets, pd.factorize(groups, use_na_sentinel=False)[0])

    @cached_property
    def fingerprints(self) -> NDArray[np.uint64]:
        """A digest of each sample's file or array."""
        return fingerprints(self.samples)

    def content(self) -> Iterator[Array]:
        """Yield all that tells this set from another."""
        yield from (self.fingerprints, self.labels.classes.astype(str), self.targets, self.groups)
        yield np.array([sample.window for sample in self.samples if isinstance(sample, Patch)])

    def class_counts(self) -> dict[str, int]:
        """Count each class's samples."""
        counts = self.targets.sum(0).astype(int).tolist()
        return dict(zip(map(str, self.labels.classes), counts, strict=True))


def check_count(values: Array, name: str, samples: Sequence[ImageLike]) -> None:
    """Raise unless there are samples, and one of the values for each."""
    if len(values) != len(samples) or not len(samples):
        raise InputError(f"There are {len(values)} {name} for {len(samples)} samples.")
