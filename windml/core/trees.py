"""Fitted trees as flat arrays, which are stored without pickle and walked quickly."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Self

import numba
import numpy as np
from numpy.typing import NDArray

from windml.arrays import Floats, Integers
from windml.core.model_file import Arrays, take
from windml.cores import on_threads

if TYPE_CHECKING:
    from sklearn.tree import BaseDecisionTree

CHUNK = 1024  # Samples that a thread takes at once.


@dataclass(frozen=True)
class Trees:
    """All nodes of some trees. A leaf is its own child, so a walk may overrun it."""

    roots: NDArray[np.int32]
    children: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: NDArray[np.float32]

    @classmethod
    def from_sklearn(cls, estimators: Sequence["BaseDecisionTree"]) -> Self:
        """Flatten fitted trees. The nodes keep their order, tree after tree."""
        trees = [estimator.tree_ for estimator in estimators]
        roots = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
        pairs = [np.c_[tree.children_left, tree.children_right] for tree in trees]
        children = np.concatenate([pair + root for pair, root in zip(pairs, roots, strict=True)])
        leaves = np.flatnonzero(np.concatenate(pairs)[:, 0] < 0)
        children[leaves] = leaves[:, None]
        exact = np.concatenate([tree.threshold for tree in trees])
        # Rounded down, a threshold splits single-precision features just as it did before.
        threshold = exact.astype(np.float32)
        threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
        return cls(
            roots.astype(np.int32),
            children.astype(np.int32),
            np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int32),
            threshold,
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, n_features: int) -> Self:
        """Take stored arrays, after checking that every walk stays inside them and ends."""
        roots = take(arrays, "roots", np.int32, (None,))
        children = take(arrays, "children", np.int32, (None, 2))
        size = len(children)
        feature = take(arrays, "feature", np.int32, (size,))
        threshold = take(arrays, "threshold", np.float32, (size,))
        node = np.arange(size)[:, None]
        forward = (children == node).all(axis=1) | (children > node).all(axis=1)
        limits = (
            (roots, size - 1),
            (children, size - 1),
            (feature, n_features - 1),
        )
        if not forward.all() or any(a.min() < 0 or a.max() > most for a, most in limits):
            raise ValueError("the trees' indices are out of bounds")
        return cls(roots, children, feature, threshold)

    def arrays(self) -> Arrays:
        """Return what `from_arrays` takes."""
        return asdict(self)

    def total(self, samples: Floats, values: NDArray[np.float32]) -> NDArray[np.float64]:
        """Return the sum over the trees of each sample's leaf, given a value for each node."""
        links = self.children.ravel().view(np.uint32), self.feature.view(np.uint32)
        rows = np.require(samples, np.float32, ["C", "W"])
        totals = on_threads(
            lambda part: _sum_leaves(part, self.roots, *links, self.threshold, values),
            np.split(rows, range(CHUNK, len(rows), CHUNK)),
        )
        return np.concatenate(totals)


@numba.njit(cache=True, nogil=True)
def _sum_leaves(
    samples: Floats,
    roots: Integers,
    children: Integers,
    feature: Integers,
    threshold: Floats,
    values: Floats,
) -> Floats:
    total = np.zeros(len(samples))
    nodes = np.empty(256, np.uint32)
    waiting = np.empty(256, np.uint32)
    for start in range(0, len(samples), 256):
        block = samples[start : start + 256]
        for root in roots:
            # Samples step down together and without branches, so that their loads overlap.
            count = len(block)
            for i in range(count):
                nodes[i], waiting[i] = root, i
            while count:
                moved = 0
                for slot in range(count):
                    row = waiting[slot]
                    node = nodes[row]
                    right = block[row, feature[node]] > threshold[node]
                    nodes[row] = children[np.uint32(2) * node + np.uint32(right)]
                    waiting[moved] = row
                    moved += nodes[row] != node
                count = moved
            for i in range(len(block)):
                total[start + i] += values[nodes[i]]
    return total
