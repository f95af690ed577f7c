"""A trained network with its cleaning and its codes: all that it takes to name the next events."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd

from windml.arrays import Floats, Rows
from windml.core.model_file import Arrays
from windml.errors import InputError, check_range, warn
from windml.faults.logs.clean import Cleaning, Events, Vocabulary
from windml.faults.next_event import answers
from windml.faults.next_event.task import Task
from windml.faults.seconds import to_seconds

CODES_CHECKED = 200


class Network(Protocol):
    """What a trained network has to do."""

    @property
    def lookback(self) -> int:
        """How many events before the latest one can bear on a prediction."""

    def predict(self, weights: Arrays, task: Task, events: Events, origins: Rows) -> Floats:
        """Return probabilities on (origin, output, code)."""


@dataclass(frozen=True)
class NextEventModel:
    """The part of `FaultForecaster` that predicts codes. It takes logs from `as_log`."""

    network: Network
    weights: Arrays
    task: Task
    cleaning: Cleaning
    vocabulary: Vocabulary
    threshold: float | None

    def check_codes(self, log: pd.DataFrame) -> None:
        """Warn if hardly any of a log's codes occurred in training."""
        known = {*self.vocabulary.codes, *self.vocabulary.merged}
        sample = log["code"].array[:: len(log) // CODES_CHECKED + 1].tolist()
        unknown = [code for code in sample if code not in known]
        if (share := len(unknown) / len(sample)) > 0.9:
            warn(
                f"The model does not know the codes of {share:.0%} of the events, such as "
                f"{unknown[0]!r}, so its answers mean little. Check the code column "
                "(--column code=HEADER), or train on this kind of log."
            )

    def clean(self, log: pd.DataFrame, latest: int | None = None) -> Events:
        """Clean a log as in training, or just what bears on each turbine's ``latest`` events."""
        if absent := [name for name in self.vocabulary.signals if name not in log]:
            warn(
                f"The model was trained with {' and '.join(absent)}, which this log lacks, so it "
                "is less accurate. Add SCADA data with join_scada (--scada)."
            )
        needed = latest and latest + self.network.lookback
        return self.vocabulary.clean(log, self.cleaning, needed)

    def predict(self, events: Events, origins: Rows) -> Floats:
        """Return probabilities on (origin, output, code)."""
        return self.network.predict(self.weights, self.task, events, origins)

    def forecast(self, log: pd.DataFrame, top: int) -> pd.DataFrame:
        """List the likeliest codes after each turbine's latest event."""
        check_range("top", top, 1)
        self.check_codes(log)
        events = self.clean(log, 1)
        probabilities, rows = self.predict(events, events.latest), events.row[events.latest]
        return answers.rank_codes(
            probabilities, log, rows, self.task, self.vocabulary, top, self.threshold
        )

    def explain(self, log: pd.DataFrame, n_events: int) -> pd.DataFrame:
        """Hide each recent event's code in turn, and measure what the likeliest code loses."""
        check_range("n_events", n_events, 1, 400)
        events, codes = self.clean(log, n_events), np.array(self.vocabulary.codes)
        before = self.predict(events, events.latest)[:, 0]
        best, parts = before.argmax(axis=1), []
        for back in range(n_events):
            turbines = np.flatnonzero(events.latest - back >= events.bounds[:-1])
            hidden, code = events.latest[turbines] - back, events.code.copy()
            code[hidden] = len(codes)
            after = self.predict(replace(events, code=code), events.latest)[:, 0]
            rows = log[["turbine", "time", "code"]].take(events.row[hidden])
            effect = (before - after)[turbines, best[turbines]].astype(float)
            parts.append(rows.assign(forecast=codes[best[turbines]], effect=effect))
        table = pd.concat(parts)[["turbine", "forecast", "time", "code", "effect"]]
        return table.sort_values(["turbine", "effect"], ascending=[True, False], ignore_index=True)

    def backtest(self, log: pd.DataFrame, since: pd.Timestamp) -> pd.DataFrame:
        """Predict each event from ``since`` on."""
        events = self.clean(log)
        _, origins = self.task.split_in_time(events, to_seconds([since])[0])
        if not len(origins):
            raise InputError(
                f"The log has no events to test from {since} on. Use an earlier since."
            )
        return self.answer(log, events, origins)

    def answer(self, log: pd.DataFrame, events: Events, origins: Rows) -> pd.DataFrame:
        """Set what is predicted at each origin beside what happened."""
        predict = partial(self.predict, events)
        return answers.answer_events(
            predict, log, events, origins, self.task, self.vocabulary, self.threshold
        )
