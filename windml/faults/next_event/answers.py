"""Probabilities for many events, turned into rows that name codes."""

from collections.abc import Callable
from itertools import chain
from typing import TypeVar

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from windml.arrays import Floats, Rows
from windml.cores import on_threads
from windml.datasets.tables.values import TEXT
from windml.faults.logs.clean import Events, Vocabulary
from windml.faults.next_event.task import Task

CHUNK = 1024
Summary = TypeVar("Summary")
Predict = Callable[[Rows], Floats]


def answer_events(
    predict: Predict,
    log: pd.DataFrame,
    events: Events,
    origins: Rows,
    task: Task,
    vocabulary: Vocabulary,
    threshold: float | None,
) -> pd.DataFrame:
    """Set what was predicted at each origin beside what happened, in order of time."""
    origins = origins[np.argsort(events.row[origins + task.lookforward])]

    def summarize(summary: Callable[[Floats], Summary]) -> list[Summary]:
        chunks = np.split(origins, range(CHUNK, len(origins), CHUNK))
        with threadpool_limits(1, "blas"):  # Each chunk has a core to itself.
            return on_threads(lambda chunk: summary(predict(chunk)), chunks)

    codes = np.array(vocabulary.codes, object)
    rows = events.row[origins[:, None] + task.offsets]
    actual = vocabulary.name(log["code"].take(rows.ravel())).to_numpy()
    if task.multilabel:
        cut = 0.5 if threshold is None else threshold
        listed = summarize(
            lambda p: [(tuple(codes[row > cut]), tuple(row[row > cut].tolist())) for row in p[:, 0]]
        )
        picks = chain.from_iterable(listed)
        actual = pd.Series([tuple(dict.fromkeys(row)) for row in actual.reshape(rows.shape)])
        predicted, probability = (pd.Series(part) for part in zip(*picks, strict=True))
        rows = rows[:, :1]
    else:
        best = summarize(lambda p: (p.argmax(-1).ravel(), p.max(-1).ravel()))
        choice, probability = (np.concatenate(part) for part in zip(*best, strict=True))
        predicted = pd.Series(codes[choice]).where(probability >= (threshold or 0))
    table = log[["turbine", "time"]].take(rows.ravel()).reset_index(drop=True)
    table = table.assign(actual=actual, predicted=predicted, probability=probability)
    if task.kind == "sequence":
        table["step"] = np.tile(task.offsets, len(origins))
    made_at = np.repeat(events.row[origins], task.outputs)
    return table.assign(notice=table["time"] - log["time"].take(made_at).reset_index(drop=True))


def rank_codes(
    probabilities: Floats,
    log: pd.DataFrame,
    latest: Rows,
    task: Task,
    vocabulary: Vocabulary,
    top: int,
    threshold: float | None,
) -> pd.DataFrame:
    """List the likeliest codes after each of the log's ``latest`` rows."""
    best = np.argsort(-probabilities, axis=-1, kind="stable")[..., :top]
    chances = np.take_along_axis(probabilities, best, -1).astype(float)
    turbine, step, rank = listed = np.nonzero(chances >= (threshold or 0))
    codes = [vocabulary.codes[code] for code in best[listed]]
    columns = {name: log[name].array.take(latest[turbine]) for name in ("turbine", "time")}
    if task.kind == "sequence":
        columns["step"] = task.offsets[step]
    columns |= {"rank": rank + 1, "code": pd.array(codes, TEXT), "probability": chances[listed]}
    if vocabulary.messages:
        columns["message"] = pd.array(list(map(vocabulary.messages.get, codes)), TEXT)
    return pd.DataFrame(columns, copy=False)
