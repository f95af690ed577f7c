"""Each turbine's time, divided into the states of IEC 61400-26-1."""

import numpy as np
import pandas as pd

from windml.faults.fleet.moment import Fleet
from windml.faults.logs.categories import no_data_rows
from windml.faults.logs.read import STILL_ON, described
from windml.faults.seconds import from_seconds, to_seconds
from windml.faults.stoppages.grouping import join_alarms
from windml.faults.stoppages.kinds import KIND_OF_STATE, STATES

UP, NO_DATA = -2, -1  # In place of a state's position. Any stop overrules both.
UNSTATED = "not stated"
HOLE = 3  # Times a turbine's limit of silence, from which a pause within its log is unknown time.


def divide_time(fleet: Fleet, cuts: pd.DatetimeIndex) -> pd.DataFrame:
    """Return spans that fill the time from the first of some cuts to the last, and cross none.

    Each has a ``turbine``, ``start``, ``end``, ``hours`` and ``state``, and for a stop its
    ``kind``, ``cause`` and ``component``. Of overlapping stops, the higher state counts.
    """
    spells = [_without_data(fleet, cuts[0]).assign(state=NO_DATA, row=-1)]
    spells += [join_alarms(alarms) for _, alarms in _with_ends(fleet).groupby("state")]
    every = pd.concat([each[["turbine", "start", "end", "state", "row"]] for each in spells])
    bounds = to_seconds(cuts)
    start = to_seconds(every["start"]).clip(bounds[0], bounds[-1])
    end = to_seconds(every["end"].fillna(cuts[-1])).clip(bounds[0], bounds[-1])
    states, rows, parts = every["state"].to_numpy(), every["row"].to_numpy(), []
    places = every.reset_index(drop=True).groupby("turbine").indices
    for turbine in fleet.spans.index:
        own = places.get(turbine, np.arange(0))
        own = own[end[own] > start[own]]
        edges = np.unique(np.r_[bounds, start[own], end[own]])
        state, row = np.full(len(edges) - 1, UP), np.full(len(edges) - 1, -1)
        firsts, lasts = np.searchsorted(edges, [start[own], end[own]])
        for spell, first, last in zip(own, firsts, lasts, strict=True):  # By rising priority.
            state[first:last], row[first:last] = states[spell], rows[spell]
        columns = {"start": edges[:-1], "end": edges[1:], "state": state, "row": row}
        parts.append(pd.DataFrame({"turbine": turbine, **columns}))
    table = pd.concat(parts, ignore_index=True)
    table["hours"] = (table["end"] - table["start"]) / 3600
    for name in ("start", "end"):
        table[name] = from_seconds(table[name], cuts.tz)
    stops = table[table["state"] >= 0]
    kinds = pd.Series(KIND_OF_STATE[stops["state"]], stops.index, str)
    return table.assign(kind=kinds).join(causes(fleet, stops["row"])).drop(columns="row")


def causes(fleet: Fleet, rows: pd.Series) -> pd.DataFrame:
    """Return the ``cause`` and ``component`` of the alarms in some rows of the log."""
    alarms = fleet.log.iloc[rows].set_axis(rows.index)
    component = alarms.get("component", pd.Series(index=rows.index, dtype=str))
    return pd.DataFrame({"cause": described(alarms), "component": component.fillna(UNSTATED)})


def is_state(spans: pd.DataFrame, *names: str) -> pd.Series:
    """Mark the spans that are in any of some states."""
    return spans["state"].isin([STATES.index(name) for name in names])


def _with_ends(fleet: Fleet) -> pd.DataFrame:
    """Return the stop alarms. An open one lasts as long as the log vouches for it."""
    ends = fleet.alarms["end"]
    ends_later = STILL_ON in fleet.log and fleet.log[STILL_ON].to_numpy(bool)[fleet.alarms["row"]]
    ends = ends.mask(ends.isna() & ends_later, fleet.now)
    return fleet.alarms.assign(end=ends.fillna(fleet.known_until))


def _without_data(fleet: Fleet, since: pd.Timestamp) -> pd.DataFrame:
    """Return the long silences, and the times for which the log says that it has no data."""
    log, spans = fleet.log, fleet.spans.reset_index()
    before = spans.assign(start=since, end=spans["first"])
    after = spans.assign(start=spans["last"], end=fleet.now)
    silent = [each[each["end"] - each["start"] > each["limit"]] for each in (before, after)]
    silent.append(spans.assign(start=fleet.known_until, end=fleet.now))
    heard = fleet.heard.groupby(log["turbine"]).cummax()
    pauses = log[["turbine"]].assign(start=heard.groupby(log["turbine"]).shift(), end=log["time"])
    limit = log["turbine"].map(fleet.spans["limit"])
    silent.append(pauses[pauses["end"] - pauses["start"] > HOLE * limit])
    if "end" in log and (is_cut_off := no_data_rows(log)).any():
        # Events that arrive all the same show that the turbine is heard.
        resumed = log["time"].mask(is_cut_off).groupby(log["turbine"]).bfill()
        until = pd.concat([log["end"], resumed], axis=1).min(axis=1)
        silent.append(log.assign(start=log["time"], end=until)[is_cut_off])
    return pd.concat([each[["turbine", "start", "end"]] for each in silent])
