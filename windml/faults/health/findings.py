"""A fleet's alerts, and which of its signals could be assessed."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from windml.faults.health import residuals
from windml.faults.health.model import NormalBehaviour, departures
from windml.faults.health.power_curve import icing_spells
from windml.faults.health.residuals import PER_DAY, SHIFT, STALE
from windml.faults.health.series import STEP, Series
from windml.faults.health.signals import POWER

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


def assess(
    model: NormalBehaviour,
    turbines: Iterator[Series],
    renewals: pd.DataFrame,
    now: pd.Timestamp,
    device: str,
) -> Health:
    """Compare each turbine with its model, and then with the fleet."""
    names, limits = model.monitored, model.limits
    measured, expected, raw, losses, statuses, strangers = {}, {}, {}, {}, [], []
    alerts: list[tuple[object, ...]] = []
    for series in turbines:
        turbine = series.turbine
        if turbine not in model.turbines:
            strangers.append(turbine)
            continue
        normal = model.expected(series, device)
        found = departures(series, normal)
        curves = model.arrays["curves"][model.turbines.index(turbine)]
        for first, last, lost in icing_spells(series, model.roles, curves, model.rated):
            start, end = series.seconds[first], min(series.seconds[last] + STEP, now.timestamp())
            is_open = last >= len(found) - 3
            alerts.append(
                (
                    turbine,
                    POWER,
                    start,
                    end,
                    -lost * 3600 / max(end - start, STEP),
                    ICING,
                    is_open,
                    lost,
                )
            )
            found[first : last + 1, -1] = np.nan
        raw[turbine] = residuals.by_shift(series, found, names, residuals.SPIKE)
        readings = np.c_[series.signals, series.conditions[:, 0]]
        measured[turbine] = residuals.by_shift(series, readings, names)
        expected[turbine] = residuals.by_shift(series, normal, names)
        lacking = pd.Series(found[series.producing, -1] * STEP / 3600)
        losses[turbine] = lacking.groupby(series.seconds[series.producing] // SHIFT).sum()
    present = int(now.timestamp() // SHIFT)
    for turbine, table in residuals.without_shared(raw).items():
        for name in names:
            new = renewals["end"][(renewals["turbine"] == turbine) & (renewals["signal"] == name)]
            renewed = (new // SHIFT).astype(int).tolist()
            lasting = residuals.excess(table[name], limits.at[turbine, name], renewed)
            is_fresh = len(lasting) and lasting.index[-1] >= max([present - STALE, *renewed])
            # A day of production without a usable reading leaves the signal unknown.
            is_fresh = (
                is_fresh and measured[turbine][POWER].loc[lasting.index[-1] + 1 :].count() < PER_DAY
            )
            status = NORMAL if is_fresh else NOT_ASSESSED
            for episode in residuals.episodes(lasting, table[name], limits.at[turbine, name]):
                is_open = episode.is_open and episode.last >= max(renewed, default=0)
                status = ALERT if is_open else status
                times = (min((at + 1) * SHIFT, now.timestamp()) for at in episode[:2])
                if name != POWER:
                    manner = JUMP if episode.is_jump else DRIFT
                    alerts.append((turbine, name, *times, episode.excess, manner, is_open, np.nan))
                elif episode.excess > 0:
                    lost = (
                        losses[turbine]
                        .loc[episode.first - residuals.PERSISTING : episode.last]
                        .sum()
                    )
                    alerts.append(
                        (turbine, name, *times, -episode.excess, SHORTFALL, is_open, lost)
                    )
            why = _why_not(name, measured[turbine], expected[turbine], present, bool(renewed))
            statuses.append((turbine, name, status, why if status == NOT_ASSESSED else ""))
    table = pd.DataFrame(alerts, columns=ALERTS).astype(
        {"excess": float, "open": bool, "lost_kwh": float}
    )
    table = table.assign(**{edge: _times(table[edge], now) for edge in ("start", "end")})
    others = (
        not_assessed(strangers, names, "it has no history in the model"),
        not_assessed(sorted(set(model.turbines) - set(raw)), names, ABSENT),
    )
    signals = pd.concat([pd.DataFrame(statuses, columns=STATUSES), *others], ignore_index=True)
    is_iced = signals["turbine"].isin(table["turbine"][table["open"] & (table["kind"] == ICING)])
    signals.loc[is_iced & (signals["signal"] == POWER), ["status", "reason"]] = ALERT, ""
    return Health(
        table.sort_values(["start", "turbine"], ignore_index=True),
        signals,
        *(_by_time(means, now) for means in (measured, expected)),
    )


def not_assessed(turbines: list[str], signals: list[str], reason: str) -> pd.DataFrame:
    """Return the rows of `Health.signals` for turbines of which nothing can be said."""
    rows = [(turbine, signal, NOT_ASSESSED, reason) for turbine in turbines for signal in signals]
    return pd.DataFrame(rows, columns=STATUSES, dtype=str)


def _why_not(
    name: str, measured: pd.DataFrame, expected: pd.DataFrame, present: int, is_renewed: bool
) -> str:
    produced = measured[POWER].dropna().loc[present - STALE :].index[-PER_DAY:]
    readings, normal = measured.loc[produced], expected.loc[produced]
    if not len(produced):
        return "the data shows no production in kW in the last week"
    if not readings[name].count():
        return "the sensor is stuck or missing"
    if not normal[name].count():
        return "the model lacks this signal's history, or the data its conditions"
    return "the part is new" if is_renewed else "it has produced for under two days"


def _times(seconds: pd.Series | pd.Index, like: pd.Timestamp) -> pd.DatetimeIndex:
    return (
        pd.to_datetime(np.asarray(seconds, np.int64), unit="s", utc=True)
        .tz_convert(like.tz)
        .as_unit("us")
    )


def _by_time(means: dict[str, pd.DataFrame], like: pd.Timestamp) -> pd.DataFrame:
    timed = {
        name: table.set_axis(_times(table.index * SHIFT, like)) for name, table in means.items()
    }
    return pd.concat(timed, names=["turbine", "time"])
