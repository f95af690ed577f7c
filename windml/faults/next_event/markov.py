"""A Markov chain: the baseline to beat, and the prior that the default network starts from."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple, Self

import numba
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from windml.arrays import Floats, Integers, Rows
from windml.core.model_file import Arrays, take
from windml.faults.logs.clean import Events
from windml.faults.next_event.task import Task

ORDER = 2


class Counts(NamedTuple):
    """The sorted contexts of one length, how often each occurred, and what followed, as CSR."""

    keys: Integers
    totals: Integers
    data: Integers
    indices: Integers
    indptr: Integers


@dataclass
class Markov:
    """What followed the last few codes in training, smoothed with the shorter contexts."""

    task: Task
    tables: list[Counts]

    @classmethod
    def fit(cls, events: Events, train: Rows, task: Task, order: int = ORDER) -> Self:
        """Count. Order 0 gives the most frequent code."""
        seen, tables = _outcomes(events, train, task), []
        for each in islice(_contexts(events, train, task), order + 1):
            context, keys = pd.factorize(each, sort=True)
            starts = np.arange(len(train) + 1)
            members = sparse.csc_array((np.ones(len(train), np.float32), context, starts))
            counts = (members @ seen).tocsr()
            parts = keys, np.bincount(context), counts.data, counts.indices, counts.indptr
            tables.append(Counts(*(part.astype(np.int64) for part in parts)))
        return cls(task, tables)

    def predict(self, events: Events, origins: Rows, *, leave_out: bool = False) -> Floats:
        """Return probabilities on (origin, output, code).

        For training origins, ``leave_out`` takes each one's own outcome out of the counts.
        """
        task = self.task
        probability = np.full((len(origins), task.outputs * task.n_codes), 1 / task.n_codes, "f4")
        own = _outcomes(events, origins, task).toarray() if leave_out else None
        for table, context in zip(self.tables, _contexts(events, origins, task), strict=False):
            _update(probability, context, own, *table)
        return probability.reshape(len(origins), task.outputs, -1)

    def arrays(self) -> Arrays:
        """Return what `from_arrays` takes."""
        return {
            f"markov.{length}.{name}": array
            for length, table in enumerate(self.tables)
            for name, array in zip(Counts._fields, table, strict=True)
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays, task: Task) -> Self:
        """Take stored counts. Those from a file have to be `checked`."""
        names = [[f"markov.{n}.{name}" for name in Counts._fields] for n in range(ORDER + 1)]
        return cls(task, [Counts(*(take(arrays, n, np.int64, (None,)) for n in t)) for t in names])

    def checked(self) -> Self:
        """Raise if an index is out of bounds."""
        for keys, totals, data, indices, indptr in self.tables:
            shape = (len(keys), self.task.outputs * self.task.n_codes)
            sparse.csr_array((data, indices, indptr), shape, copy=True).check_format()
            if len(totals) != len(keys) or min(totals.min(), data.min()) < 0:
                raise ValueError("the Markov counts are not valid")
        return self


@numba.njit(cache=True, nogil=True)
def _update(
    probability: Floats,
    context: Integers,
    own: Floats | None,
    keys: Integers,
    totals: Integers,
    data: Integers,
    indices: Integers,
    indptr: Integers,
) -> None:
    """Add each known context's counts, beside which the probabilities so far weigh as one."""
    for origin, row in enumerate(np.searchsorted(keys, context)):
        if row < len(keys) and keys[row] == context[origin]:
            counts, total = np.zeros_like(probability[origin]), totals[row] + 1
            for entry in range(indptr[row], indptr[row + 1]):
                counts[indices[entry]] = data[entry]
            if own is not None:
                counts -= own[origin]
                total -= 1
            probability[origin] = (counts + probability[origin]) / np.float32(total)


def _contexts(events: Events, origins: Rows, task: Task) -> Iterator[NDArray[np.int64]]:
    """Yield a key for the last 0, 1, 2 and more codes at each origin."""
    key, first = np.zeros(len(origins), np.int64), events.first(origins)
    for back in count():
        yield key
        key = key * (task.n_codes + 1) + events.code[np.maximum(origins - back, first)]


def _outcomes(events: Events, origins: Rows, task: Task) -> sparse.csr_array:
    """Mark what followed each origin, on (origin, output × code)."""
    columns = task.targets(events, origins)
    if not task.multilabel:
        columns += task.n_codes * np.arange(task.steps)
    parts = (
        np.ones(columns.size, bool),
        columns.ravel(),
        np.arange(0, columns.size + 1, task.steps),
    )
    marks = sparse.csr_array(parts, (len(origins), task.outputs * task.n_codes))
    marks.sum_duplicates()
    return marks
