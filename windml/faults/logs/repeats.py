"""Alarms that a log holds more than once, as it does where exports overlap."""

import numpy as np
import pandas as pd

from windml.arrays import Flags, Integers, Rows
from windml.cores import on_threads
from windml.errors import counted, warn
from windml.faults.logs.sources import in_order

SOURCE = "\0source"  # The number of a row's table, under a name that no export has.


def without_repeats(log: pd.DataFrame) -> pd.DataFrame:
    """Keep each alarm once, with its latest end. The log is in order of time."""
    keys = [name for name in ("turbine", "time", "code", "message") if name in log]
    if log[SOURCE].any():
        for unit in ("s", "min"):
            log = _with_finer_times(log, keys, unit)
    twins, log = _sharing(log, keys), log.drop(columns=SOURCE)
    if twins.empty:
        return log
    equal = twins.duplicated(log.columns)
    # Within one export, rows that differ are two alarms, and the next export has both again.
    twins = twins[~twins.duplicated()]
    alarm = twins.groupby(keys, dropna=False, sort=False).ngroup()
    occurrence = alarm.groupby([alarm, twins[SOURCE]]).cumcount()
    best = twins.index.to_series()
    if "end" in log:
        # Exports may have been joined into one table. Where an alarm is bound to get an end,
        # an open row beside a closed one is its earlier state.
        superseded = twins["end"].isna() & twins["end"].notna().groupby(alarm).transform("any")
        if log["end"].count() < len(log) / 2:
            superseded &= twins["stop"].eq(True) if "stop" in log else False
        closed = alarm[~superseded]
        occurrence = closed.groupby([closed, twins[SOURCE]]).cumcount()
        occurrence = occurrence.reindex(twins.index, fill_value=0)
        best = best.loc[twins["end"].sort_values(kind="stable", na_position="first").index]
    best = best.groupby([alarm, occurrence]).transform("last").sort_index()
    taken = np.arange(len(log))
    taken[best.index] = best
    dropped = equal.index[equal].union(best.index[best.duplicated()])
    if not len(dropped):
        return log
    first = log.loc[dropped[0]]
    how = "equal to another in every column"
    if len(dropped) > equal.sum():
        how = "with an alarm that another row or export has too, and kept its latest end"
    warn(
        f"Left out {counted(len(dropped), 'row')}, {how}. "
        f"The first is {first['code']!r} of {first['turbine']} at {first['time']}."
    )
    return _rows(log, np.delete(taken, dropped)).reset_index(drop=True)


def _with_finer_times(log: pd.DataFrame, keys: list[str], unit: str) -> pd.DataFrame:
    """Give alarms the exact times that another export has, where a spreadsheet has cut theirs."""
    cut = log["time"].dt.floor(unit)
    is_coarse = (cut == log["time"]).groupby(log[SOURCE]).transform("all")
    if is_coarse.all() or not is_coarse.any():
        return log
    alarms = log[[*keys, SOURCE]].assign(time=cut, exact=log["time"])
    alarms["occurrence"] = alarms.groupby([*keys, SOURCE], dropna=False).cumcount()
    same = [*keys, "occurrence"]
    fine = alarms[~is_coarse].drop_duplicates(same)
    exact = alarms.loc[is_coarse, same].reset_index().merge(fine, on=same).set_index("index")
    log = log.assign(time=exact["exact"].reindex(log.index).fillna(log["time"]))
    if "end" in log:
        ends_early = (log["end"] == cut) & log.index.isin(exact.index)
        log["end"] = log["end"].mask(ends_early, log["time"])
    return in_order(log)


def _sharing(log: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return the rows that agree with another in all keys. Few even share their time."""
    times = pd.DatetimeIndex(log["time"], copy=False).asi8
    rows = np.flatnonzero(_beside_equal(times))
    alarm = np.cumsum(np.diff(times[rows], prepend=0) != 0)
    for codes, names in on_threads(pd.factorize, (log["turbine"], log["code"])):
        alarm = alarm * len(names) + codes[rows]
    order = np.argsort(alarm, kind="stable")
    rivals = _rows(log, np.sort(rows[order[_beside_equal(alarm[order])]]))
    return rivals[rivals.duplicated(keys, keep=False)]


def _beside_equal(ordered: Integers) -> Flags:
    equal = ordered[1:] == ordered[:-1]
    return (np.r_[equal, False] | np.r_[False, equal])[: len(ordered)]


def _rows(log: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    """Take rows. If they are in order, Arrow filters them without first joining its blocks."""
    if (np.diff(rows) <= 0).any():
        return log.take(rows)
    wanted = np.zeros(len(log), bool)
    wanted[rows] = True
    columns = on_threads(lambda name: log[name].array[wanted], log)
    return pd.DataFrame(dict(zip(log, columns, strict=True)), rows, copy=False)
