"""From what is measured less what is expected, to the episodes in which that persists."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from windml.arrays import Floats
from windml.faults.health.series import Series
from windml.faults.health.signals import POWER

SHIFT = 6 * 3600  # Seconds over which residuals are averaged.
DAILY_SHIFTS, LEAST_ROWS = 4, 6
PERSISTING = 8  # Shifts of production, whose median is the excess.
# The shifts that give a signal's own recent level.
BASELINE, UNTIL = 45 * DAILY_SHIFTS, 10 * DAILY_SHIFTS
LEEWAY = 0.75  # The share of a limit by which that level may differ from the model's.
SETTLING = 7 * DAILY_SHIFTS  # Shifts in which a new part shows its level.
QUIET = 10 * DAILY_SHIFTS  # Shifts that part two episodes.
SPIKE = 15.0  # Degrees.
MOST_SHARED = (
    10.0  # Degrees. What most of a fleet has beyond that is no weather, but a serial fault.
)
STALE = 7 * DAILY_SHIFTS  # Shifts without production, after which a signal is not assessed.


class Episode(NamedTuple):
    """The shifts in which an alert began and last held, its greatest excess, and its manner."""

    first: int
    last: int
    excess: float
    is_jump: bool
    is_open: bool


def by_shift(
    series: Series, values: Floats, names: list[str], spike: float = np.inf
) -> pd.DataFrame:
    """Return the means while producing, in each shift that has enough rows.

    A temperature counts only as far as ``spike`` from its shift's median.
    """
    table = pd.DataFrame(values[series.producing], columns=names)
    shift = (series.seconds[series.producing] // SHIFT).astype(np.int64)
    if spike < np.inf:
        heat = table.iloc[:, :-1]
        middle = heat.groupby(shift).transform("median").to_numpy()
        table.iloc[:, :-1] = heat.to_numpy().clip(middle - spike, middle + spike)
    return table.groupby(shift).mean().where(table.groupby(shift).count() >= LEAST_ROWS)


def without_shared(turbines: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Take out of each turbine's residuals what the others have too."""
    if len(turbines) < 2:
        return dict(turbines)
    every = pd.concat(turbines, names=["turbine", "shift"])
    result = every.copy()
    for name in every:
        table = every[name].unstack("turbine")
        own, count = table.to_numpy(), table.count(axis=1).to_numpy()[:, None]
        # The median of all turbines, with a zero if they are even: so one fault among two or
        # three is neither halved nor mirrored.
        zeros = np.where((count % 2 == 0) | (count == 1), 0, np.nan)
        shared = np.nanmedian(np.c_[own, zeros, np.where(count == 1, 0, np.nan)], axis=1)
        shared = shared if name == POWER else shared.clip(-MOST_SHARED, MOST_SHARED)
        result[name] -= pd.Series(shared, table.index)[every.index.get_level_values(1)].to_numpy()
    return {name: result.loc[name] if len(own) else own for name, own in turbines.items()}


def excess(residuals: pd.Series, limit: float, renewed: list[int]) -> pd.Series:
    """Return the lasting excess in each shift, from that shift and earlier ones only.

    ``renewed`` are the shifts from which the part is a new one, whose own level then counts.
    """
    known, parts = residuals.dropna(), []
    for number, own in known.groupby(np.searchsorted(sorted(renewed), known.index, side="right")):
        if number:
            own = (own - own.iloc[:SETTLING].median()).iloc[SETTLING:]
        level = own.rolling(BASELINE - UNTIL, min_periods=UNTIL).median().shift(UNTIL).fillna(0)
        lasting = own.rolling(PERSISTING).median()
        parts.append((lasting - level.clip(-LEEWAY * limit, LEEWAY * limit)).dropna())
    return pd.concat(parts) if parts else known


def episodes(lasting: pd.Series, residuals: pd.Series, limit: float) -> Iterator[Episode]:
    """Yield the times from a day over a limit until ten days under half of it.

    Half as much again needs no such day. A fall counts too if it is a jump of twice the limit, or
    reaches five times it.
    """
    for sign, level in ((1, limit), (-1, 2 * limit)):
        values = sign * lasting.to_numpy()
        raised = np.flatnonzero(values > level / 2)
        for run in np.split(raised, np.flatnonzero(np.diff(raised) > QUIET) + 1):
            is_over = values[run] > level
            over = run[(is_over & (is_over.cumsum() >= DAILY_SHIFTS)) | (values[run] > 1.5 * level)]
            if not len(over):
                continue
            first, last = lasting.index[[over[0], run[-1]]]
            is_jump = _is_jump(sign * residuals.dropna().loc[:first].to_numpy()[-3 * PERSISTING :])
            if sign > 0 or is_jump or values[run].max() > 2.5 * level:
                peak = sign * values[run].max()
                yield Episode(first, last, peak, is_jump, run[-1] >= len(values) - 2 * DAILY_SHIFTS)


def _is_jump(before: Floats) -> bool:
    """Tell whether the rise before an alert came within a shift or two, and then held."""
    steps = [
        (np.median(before[at + 1 :]) - np.median(before[:at]), at)
        for at in range(max(len(before) - PERSISTING - DAILY_SHIFTS, 2), len(before) - 2)
    ]
    for rise, at in steps:
        low, high = before[:at][-PERSISTING:], before[at + 1 :]
        if high.min() - low.max() > 0.6 * rise > 0 and np.ptp(high) < 0.5 * rise:
            return True
    return False


def set_limits(
    held_out: Mapping[str, pd.DataFrame], floors: pd.Series, rate: float
) -> pd.DataFrame:
    """Return limits on (turbine, signal) at which healthy time gives a rate of alerts a year.

    A limit is a multiple of the signal's scatter, on its turbine or else in the fleet, whichever is
    greater, and at least its floor.
    """
    lasting = {
        (turbine, name): excess(table[name], floors[name], [])
        for turbine, table in held_out.items()
        for name in floors.index
    }
    own = pd.Series({key: each.abs().quantile(0.8) for key, each in lasting.items()}).unstack()
    own = own[floors.index].astype(float) / 1.28  # As a standard deviation.
    usual = own.median().fillna(floors / 2)
    scatter = own.fillna(usual).clip(lower=usual, axis=1)
    years = (
        sum(np.ptp(table.index) for table in held_out.values() if len(table)) / DAILY_SHIFTS / 365
    )
    for multiple in np.arange(5, 8.1, 0.25):
        limits = (multiple * scatter).clip(lower=floors, axis=1)
        alerts = (
            len(list(episodes(each, held_out[key[0]][key[1]], limits.at[key])))
            for key, each in lasting.items()
        )
        if sum(alerts) <= rate * years:
            break
    return limits
