"""Each unplanned stoppage as it looked one minute after its first alarm, and how it ended."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from windml.arrays import Flags, Floats, Integers
from windml.faults.fleet.silence import last_moment
from windml.faults.logs.read import Time, as_time
from windml.faults.seconds import DAY, HOUR, MINUTE, to_seconds
from windml.faults.stoppages.grouping import join_alarms, stop_alarms
from windml.faults.stoppages.kinds import FORCED
from windml.faults.stoppages.marking import Patterns, marked_rows

CENTURY = 36_500 * DAY  # Added for each group, it sorts times group by group.
WAIT = MINUTE  # After the first alarm. Nothing later goes into the description.
EDGES = np.array([WAIT, 10 * MINUTE, HOUR, 4 * HOUR, DAY, 4 * DAY])  # Of the durations.
N_NUMBERS = 89
LOOK_BACK = 60  # Events before the stoppage.


@dataclass(frozen=True)
class Cases:
    """A log's unplanned stoppages, in order of time."""

    table: pd.DataFrame  # From `join_alarms`.
    lasted: Floats  # Seconds; so far, if it is still open.
    is_open: Flags
    answers: Floats  # On (case, question): 1 or 0, and NaN where it cannot be known yet.
    tokens: pd.DataFrame  # ``case``, ``token``, and whether that is ``of_shower``.
    numbers: Floats

    @classmethod
    def gather(
        cls,
        log: pd.DataFrame,
        stops: Patterns,
        exclude: Patterns,
        restarts: Patterns,
        at: Time | None = None,
    ) -> Self:
        """Describe the stoppages of a log that ends at a moment, or else where it does."""
        alarms = stop_alarms(log, stops, exclude, restarts, marked_rows(log, stops))
        table = join_alarms(alarms[alarms["state"] == FORCED])
        [now] = to_seconds([last_moment(log) if at is None else as_time(at, log)])
        start, is_open = to_seconds(table["start"]), table["end"].isna().to_numpy()
        end = np.where(is_open, now, to_seconds(table["end"]))
        turbine, _ = pd.factorize(log["turbine"])
        own, (cause, _) = turbine[table["row"]], pd.factorize(table["first_alarm"])
        following = pd.Series(start).groupby(own).shift(-1).to_numpy()
        answers = np.c_[(end - start)[:, None] > EDGES, following - end <= DAY].astype(float)
        # An answer counts only once either one could have been seen. Else the short stoppages
        # of the last hours would count, and the long ones not.
        answers[np.c_[start[:, None] + EDGES >= now, end + DAY > now]] = np.nan
        tokens, counts = _shower(log, turbine, alarms, table)
        pasts = _history(own, cause, start, end), _fleet(cause, start, end)
        numbers = np.column_stack([counts, *pasts, _clock(table["start"])])
        return cls(table, end - start, is_open, answers, tokens, numbers.astype(np.float32))

    def marks(self, tokens: list[str]) -> sparse.csr_array:
        """Mark which of some tokens each case has."""
        column = pd.Index(tokens).get_indexer(self.tokens["token"])
        places = self.tokens["case"].to_numpy()[column >= 0], column[column >= 0]
        return sparse.csr_array((np.ones(len(places[0])), places), (len(self.table), len(tokens)))


def _shower(
    log: pd.DataFrame, turbine: Integers, alarms: pd.DataFrame, table: pd.DataFrame
) -> tuple[pd.DataFrame, Floats]:
    """Return the tokens, and counts of the alarms in the first minute and before it."""
    order, seconds = np.argsort(turbine, kind="stable"), to_seconds(log["time"])
    until, stop = _ends(log["end"]) if "end" in log else seconds.copy(), np.zeros(len(log), bool)
    until[alarms["row"]], stop[alarms["row"]] = _ends(alarms["end"]), True
    start, own = seconds[table["row"]], turbine[table["row"]]
    keys, began = (seconds + turbine * CENTURY)[order], start + own * CENTURY
    first, last = np.searchsorted(keys, began), np.searchsorted(keys, began + WAIT, side="right")
    earliest = np.maximum(first - LOOK_BACK, np.searchsorted(turbine[order], own))
    sizes, cases = last - earliest, np.arange(len(table))
    case = np.repeat(cases, sizes)
    row = order[np.arange(len(case)) - np.repeat(np.cumsum(sizes) - last, sizes)]
    age = start[case] - seconds[row]
    is_new, is_on = age <= 0, (until[row] > start[case] + WAIT) & (age < 3 * DAY)
    views = {
        "on": is_new & is_on,
        "over": is_new & ~is_on,
        "on before": ~is_new & is_on,
        "just before": ~is_new & ~is_on & (age <= HOUR),
    }
    parts = {name: (case[view], log["code"].iloc[row[view]]) for name, view in views.items()}
    parts["first"], parts["turbine"] = (cases, table["first_alarm"]), (cases, table["turbine"])
    parts["last time"] = cases, table.groupby(own)["first_alarm"].shift()
    tokens = pd.concat(
        pd.DataFrame({"case": which, "token": (f"{name}: " + codes).to_numpy()}).assign(
            of_shower=name in ("first", "on", "over")
        )
        for name, (which, codes) in parts.items()
    )
    groups = [views["on"] & stop[row], is_new & stop[row], is_new, *views.values()]
    counts = [np.bincount(case, group, len(table)) for group in groups]
    counts += [first - np.searchsorted(keys, began - length) for length in (MINUTE, DAY, 7 * DAY)]
    quiet = np.where(first > earliest, began - keys[first - 1], 30 * DAY)
    numbers = np.column_stack([*np.log1p([*counts, quiet]), counts[0] > 0])
    return tokens.dropna().drop_duplicates(ignore_index=True), numbers


def _ends(ends: pd.Series) -> Floats:
    return np.where(ends.isna(), np.inf, to_seconds(ends))


def _history(own: Integers, cause: Integers, start: Floats, end: Floats) -> Floats:
    """Return numbers on the turbine's earlier stoppages, all of which are over."""
    lasted, columns = end - start, []
    for key in (own, own + cause * (own.max(initial=0) + 1)):
        previous = pd.DataFrame({"end": end, "lasted": lasted}).groupby(key).shift()
        pause = (start - previous["end"]).fillna(1000 * DAY).to_numpy()
        columns += [np.log(pause) / 3, pause <= DAY, np.log1p(previous["lasted"].fillna(0)) / 4]
        facts = np.column_stack([lasted[:, None] > EDGES[:4], pause <= DAY])
        for length in (DAY / 2, 3 * DAY, 21 * DAY, 180 * DAY):
            count, sums = _recent(key, start, facts, start - 1, length)
            columns += [np.log1p(count), *(sums / (count[:, None] + 1)).T]
    return np.column_stack(columns)


def _fleet(cause: Integers, start: Floats, end: Floats) -> Floats:
    """Return how many of the fleet's stoppages have just begun, and how its last ones went."""
    columns, nothing = [], np.zeros((len(start), 0))
    for key in (0 * cause, cause):
        for length in (2 * MINUTE, HOUR, DAY, 7 * DAY):
            columns.append(np.log(_recent(key, start, nothing, start + WAIT, length)[0]) / 2)
        for edge, length in product(EDGES[2:4], (2 * DAY, 30 * DAY)):
            settled = start + edge + HOUR  # By then it is known whether it outlasted the edge.
            count, longer = _recent(key, settled, (end - start > edge)[:, None], start, length)
            columns.append((longer[:, 0] + 1) / (count + 3))
    return np.column_stack(columns)


def _recent(
    key: Integers, known: Floats, facts: Floats, asked: Floats, length: float
) -> tuple[Integers, Floats]:
    """Count and sum the facts of each case's group that became known shortly before it asked."""
    offset = key * CENTURY
    order = np.argsort(known + offset, kind="stable")
    totals = np.cumsum(np.r_[np.zeros((1, facts.shape[1])), facts[order]], axis=0)
    first, last = np.searchsorted(
        (known + offset)[order], [asked - length + offset, asked + offset], side="right"
    )
    return last - first, totals[last] - totals[first]


def _clock(start: pd.Series) -> Floats:
    """Return the time of day and the weekend, on which it depends when a crew can come."""
    hour = 2 * np.pi * (start.dt.hour + start.dt.minute / 60) / 24
    waves = [wave(turns * hour) for wave in (np.sin, np.cos) for turns in (1, 2, 3)]
    return np.column_stack([*waves, start.dt.day_of_week >= 5])
