"""A fleet's alerts, and which of its signals could be assessed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd

from windml.faults.health import residuals
from windml.faults.health.model import NormalBehaviour, departures
from windml.faults.health.power_curve import icing_spells
from windml.faults.health.residuals import DAILY_SHIFTS, SHIFT, STALE
from windml.faults.health.series import STEP, Series
from windml.faults.health.signals import POWER
from windml.faults.seconds import HOUR, from_seconds

ALERT, NORMAL, NOT_ASSESSED = "alert", "normal", "not assessed"
DRIFT, JUMP, SHORTFALL, ICING = "drift", "jump", "shortfall", "possible icing"
ALERTS = ["turbine", "signal", "start", "end", "excess", "kind", "open", "lost_kwh"]

STATUSES = ["turbine", "signal", "status", "reason"]
ABSENT = "it is not in the SCADA data"


@dataclass
class Health:
    """What `HealthMonitor.assess` found.

    Attributes
    ----------
    alerts : pandas.DataFrame
        As from `HealthMonitor.alerts`.
    signals : pandas.DataFrame
        For each ``turbine`` and ``signal``, its ``status`` at the end of the data, which is
        ``"alert"``, ``"normal"`` or ``"not assessed"``, with the ``reason`` for the last.
    measured, expected : pandas.DataFrame
        Means over six hours of production, by turbine and time.

    Examples
    --------
    >>> Health(*4 * [pd.DataFrame()]).alerts.empty
    True
    """

    alerts: pd.DataFrame
    signals: pd.DataFrame
    measured: pd.DataFrame = field(repr=False)
    expected: pd.DataFrame = field(repr=False)


Alert = tuple[str, str, float, float, float, str, bool, float]  # The columns of ALERTS.


@dataclass
class _Comparison:
    """One turbine beside its model, by shift, and the spells of icing that were set aside."""

    turbine: str
    measured: pd.DataFrame
    expected: pd.DataFrame
    departures: pd.DataFrame
    lost_kwh: pd.Series
    icing: list[Alert]


def _compare(model: NormalBehaviour, series: Series, now: float, device: str) -> _Comparison:
    normal, names, icing = model.expected(series, device), model.monitored, []
    found = departures(series, normal)
    curves = model.arrays["curves"][model.turbines.index(series.turbine)]
    for first, last, lost in icing_spells(series, model.roles, curves, model.rated):
        start, end = series.seconds[first], min(series.seconds[last] + STEP, now)
        excess, is_open = -lost * HOUR / max(end - start, STEP), last >= len(found) - 3
        icing.append((series.turbine, POWER, start, end, excess, ICING, is_open, lost))
        found[first : last + 1, -1] = np.nan
    lacking = pd.Series(found[series.producing, -1] * STEP / HOUR)
    return _Comparison(
        series.turbine,
        residuals.by_shift(series, np.c_[series.signals, series.conditions[:, 0]], names),
        residuals.by_shift(series, normal, names),
        residuals.by_shift(series, found, names, residuals.SPIKE),
        lacking.groupby(series.seconds[series.producing] // SHIFT).sum(),
        icing,
    )


def _judge(
    compared: _Comparison, own: pd.Series, limit: float, renewed: list[int], now: float
) -> tuple[list[Alert], str, str]:
    """Return a signal's alerts, its status, and the reason for it, from its ``own`` departures."""
    name, present = str(own.name), int(now // SHIFT)
    lasting, alerts, any_open = residuals.excess(own, limit, renewed), [], False
    for episode in residuals.episodes(lasting, own, limit):
        is_open = episode.is_open and episode.last >= max(renewed, default=0)
        any_open |= is_open
        start, end = (min((at + 1) * SHIFT, now) for at in episode[:2])
        about = compared.turbine, name, start, end
        if name != POWER:
            kind = JUMP if episode.is_jump else DRIFT
            alerts.append((*about, episode.excess, kind, is_open, np.nan))
        elif episode.excess > 0:
            lost = compared.lost_kwh.loc[episode.first - residuals.PERSISTING : episode.last].sum()
            alerts.append((*about, -episode.excess, SHORTFALL, is_open, lost))
    if any_open:
        return alerts, ALERT, ""
    is_fresh = len(lasting) and lasting.index[-1] >= max([present - STALE, *renewed])
    # A day of production without a usable reading leaves the signal unknown.
    if is_fresh and compared.measured[POWER].loc[lasting.index[-1] + 1 :].count() < DAILY_SHIFTS:
        return alerts, NORMAL, ""
    why = _why_not(name, compared.measured, compared.expected, present, bool(renewed))
    return alerts, NOT_ASSESSED, why


def assess(
    model: NormalBehaviour,
    turbines: Iterator[Series],
    renewals: pd.DataFrame,
    now: pd.Timestamp,
    device: str,
) -> Health:
    """Compare each turbine with its model, and then with the fleet."""
    names, compared, strangers, statuses = model.monitored, {}, [], []
    for series in turbines:
        if series.turbine in model.turbines:
            compared[series.turbine] = _compare(model, series, now.timestamp(), device)
        else:
            strangers.append(series.turbine)
    alerts = [spell for each in compared.values() for spell in each.icing]
    own = residuals.without_shared({name: each.departures for name, each in compared.items()})
    for turbine, name in product(own, names):
        new = renewals["end"][(renewals["turbine"] == turbine) & (renewals["signal"] == name)]
        limit, renewed = model.limits.at[turbine, name], (new // SHIFT).astype(int).tolist()
        found, *status = _judge(
            compared[turbine], own[turbine][name], limit, renewed, now.timestamp()
        )
        alerts += found
        statuses.append((turbine, name, *status))
    table = pd.DataFrame(alerts, columns=ALERTS).astype(
        {"excess": float, "open": bool, "lost_kwh": float}
    )
    table = table.assign(**{edge: from_seconds(table[edge], now.tz) for edge in ("start", "end")})
    others = (
        not_assessed(strangers, names, "it has no history in the model"),
        not_assessed(sorted(set(model.turbines) - set(compared)), names, ABSENT),
    )
    signals = pd.concat([pd.DataFrame(statuses, columns=STATUSES), *others], ignore_index=True)
    is_iced = signals["turbine"].isin(table["turbine"][table["open"] & (table["kind"] == ICING)])
    signals.loc[is_iced & (signals["signal"] == POWER), ["status", "reason"]] = ALERT, ""
    return Health(
        table.sort_values(["start", "turbine"], ignore_index=True),
        signals,
        _by_time({name: each.measured for name, each in compared.items()}, now),
        _by_time({name: each.expected for name, each in compared.items()}, now),
    )


def not_assessed(turbines: list[str], signals: list[str], reason: str) -> pd.DataFrame:
    """Return the rows of `Health.signals` for turbines of which nothing can be said."""
    rows = [(turbine, signal, NOT_ASSESSED, reason) for turbine in turbines for signal in signals]
    return pd.DataFrame(rows, columns=STATUSES, dtype=str)


def _why_not(
    name: str, measured: pd.DataFrame, expected: pd.DataFrame, present: int, is_renewed: bool
) -> str:
    produced = measured[POWER].dropna().loc[present - STALE :].index[-DAILY_SHIFTS:]
    readings, normal = measured.loc[produced], expected.loc[produced]
    if not len(produced):
        return "the data shows no production in kW in the last week"
    if not readings[name].count():
        return "the sensor is stuck or missing"
    if not normal[name].count():
        return "the model lacks this signal's history, or the data its conditions"
    return "the part is new" if is_renewed else "it has produced for under two days"


def _by_time(means: dict[str, pd.DataFrame], like: pd.Timestamp) -> pd.DataFrame:
    timed = {
        name: table.set_axis(from_seconds(table.index * SHIFT, like.tz))
        for name, table in means.items()
    }
    return pd.concat(timed, names=["turbine", "time"])
