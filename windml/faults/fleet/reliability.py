"""Availability, failures and their cost."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from windml.errors import InputError, check_choice, check_range
from windml.faults.fleet.accounts import NO_DATA, UP, causes, divide_time, is_state
from windml.faults.fleet.moment import Fleet
from windml.faults.logs.read import Time, as_time
from windml.faults.logs.sources import Sources
from windml.faults.stoppages.energy import lost_energy
from windml.faults.stoppages.marking import Patterns

PERIODS = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y", "period": "M"}
OF_STOPS = ("kind", "cause", "component")  # Time in which a turbine runs has none of these.


def reliability(
    log: Sources,
    since: Time | None = None,
    until: Time | None = None,
    by: str | Sequence[str] = "turbine",
    *,
    stops: Patterns = None,
    exclude: Patterns = None,
    restarts: Patterns = None,
    scada: Sources | None = None,
    price: float | None = None,
) -> pd.DataFrame:
    """Account for a fleet's time. Stops of every kind count, and no moment counts twice.

    Parameters
    ----------
    log : pandas.DataFrame or path
        As for `read_log`.
    since, until : datetime-like, optional
        By default, the first and the last time in the log.
    by : str or list of str
        Any of ``"turbine"``, ``"kind"``, ``"cause"`` and ``"component"``, and one of ``"day"``,
        ``"week"``, ``"month"`` (or ``"period"``), ``"quarter"`` and ``"year"``; or ``"fleet"``.
    stops, exclude, restarts, scada : optional
        As for `find_stoppages`.
    price : float, optional
        The price of one MWh.

    Returns
    -------
    pandas.DataFrame
        The columns of ``by``; the ``known_hours`` and ``unknown_hours``; the ``downtime_hours``;
        the operator's ``availability`` and the maker's ``technical_availability``; the unplanned
        stoppages that began, as ``failures``, with ``mtbf_hours`` and ``mttr_hours``; and
        ``lost_kwh``, which is NaN if a part of it is unknown, beside ``lost_kwh_at_least``. With
        a price, ``lost_money`` too. The row of a kind, cause or component sets its own downtime
        against all of the time.

    Examples
    --------
    >>> day = pd.Timestamp("2024-02-13")
    >>> times = {"time": [day + pd.Timedelta("8h")], "end": [day + pd.Timedelta("14h")]}
    >>> log = pd.DataFrame({"turbine": "T1", "code": "Gearbox trip", "stop": True, **times})
    >>> reliability(log, day, "2024-02-14")[["availability", "mtbf_hours", "mttr_hours"]]
       availability  mtbf_hours  mttr_hours
    0          0.75        18.0         6.0
    """
    return Accounts(Fleet.at(log, until, stops, exclude, restarts), since, by, scada, price).table(
        by
    )


class Accounts:
    """A fleet's divided time with its lost energy, to sum up by some of the keys."""

    def __init__(
        self,
        fleet: Fleet,
        since: Time | None,
        keys: str | Sequence[str],
        scada: Sources | None,
        price: float | None,
        until: pd.Timestamp | None = None,
    ) -> None:
        end = until or fleet.now
        if price is not None:
            check_range("price", price, 0)
        begin = fleet.log["time"].iloc[0] if since is None else as_time(since, fleet.log)
        if begin >= end:
            raise InputError(f"The period from {begin} to {end} is empty. Start it earlier.")
        cuts, periods = (
            pd.DatetimeIndex([begin, end]),
            [k for k in _keys(keys) if k in PERIODS],
        )
        starts = {key: _period_starts(begin, end, PERIODS[key]) for key in periods}
        for each in starts.values():
            cuts = cuts.union(each[1:])
        spans, failures = (
            divide_time(fleet, cuts),
            fleet.failures[fleet.failures["start"].between(begin, end, inclusive="left")],
        )
        failures = failures.join(causes(fleet, failures["row"]))
        for key, each in starts.items():
            for table in (spans, failures):
                table[key] = each[each.searchsorted(table["start"], side="right") - 1]
        is_down = spans["state"] >= 0
        spans.loc[is_down, "kwh"] = lost_energy(spans[is_down], fleet.log, scada)
        self.spans, self.failures = spans, failures
        self.has_energy, self.price = bool(scada is not None and spans["kwh"].count()), price

    def table(self, by: str | Sequence[str]) -> pd.DataFrame:
        """Return what `reliability` describes."""
        keys, spans = _keys(by) or ["fleet"], self.spans.assign(fleet="all")
        hours, is_down = spans["hours"], spans["state"] >= 0
        in_time = {
            "known": spans["state"] != NO_DATA,
            "unknown": spans["state"] == NO_DATA,
            "up": spans["state"] == UP,
            "excused": is_state(spans, "scheduled maintenance", "suspended", "force majeure"),
        }
        in_stops = {
            "down": is_down,
            "unavailable": is_down & ~is_state(spans, "out of environmental specification"),
            "broken": is_state(spans, "forced outage", "planned corrective action"),
            "unpriced": is_down & spans["kwh"].isna(),
        }
        own = pd.DataFrame(in_stops).mul(hours, axis=0).assign(kwh=spans["kwh"]).join(spans[keys])
        sums = own.groupby(keys, as_index=False).sum()
        wider = [key for key in keys if key not in OF_STOPS]
        whole = pd.DataFrame(in_time).mul(hours, axis=0).join(spans[list({*wider, "fleet"})])
        whole = whole.groupby(wider or ["fleet"], as_index=False)[list(in_time)].sum()
        sums = sums.merge(whole, on=wider) if wider else sums.merge(whole[list(in_time)], "cross")
        repairs = self.failures.assign(
            fleet="all", repair=self.failures["duration"].dt.total_seconds()
        )
        counts = repairs.groupby(keys, as_index=False)["repair"].agg(failures="size", repair="mean")
        sums = sums.merge(counts.astype(sums[keys].dtypes), "left", keys)
        known, failures = sums["known"].where(sums["known"] > 0), sums["failures"].fillna(0)
        kwh = sums["kwh"].where(self.has_energy & known.notna())
        table = sums[keys].assign(
            known_hours=sums["known"],
            unknown_hours=sums["unknown"],
            downtime_hours=sums["down"],
            availability=1 - sums["unavailable"] / known,
            technical_availability=1 - sums["broken"] / (known - sums["excused"]),
            failures=failures.astype(int),
            mtbf_hours=sums["up"] / failures.replace(0, np.nan),
            mttr_hours=sums["repair"] / 3600,
            lost_kwh=kwh.where(sums["unpriced"] <= 0.01 * sums["down"]),
            lost_kwh_at_least=kwh.where((sums["unpriced"] < sums["down"]) | (sums["down"] == 0)),
        )
        if self.price is not None:
            table["lost_money"] = table["lost_kwh"] * self.price / 1000
        if wider != keys:
            order = [*wider, "downtime_hours"]
            table = table.sort_values(order, ascending=[*[True] * len(wider), False])
        return table.reset_index(drop=True)


def _keys(by: str | Sequence[str]) -> list[str]:
    keys = [by] if isinstance(by, str) else list(by)
    for key in keys:
        check_choice("by", key, ["turbine", *OF_STOPS, *PERIODS, "fleet"])
    return [key for key in dict.fromkeys(keys) if key != "fleet"]


def _period_starts(begin: pd.Timestamp, end: pd.Timestamp, unit: str) -> pd.DatetimeIndex:
    """Return the start of each period, on the log's clock. The first may be before ``begin``."""
    clock = pd.period_range(begin.tz_localize(None), end.tz_localize(None), freq=unit).start_time
    starts = clock.tz_localize(begin.tz, np.ones(len(clock), bool), "shift_forward")
    return starts[starts < end].as_unit("us")
