"""One turbine's rows on a regular grid, without the values that its sensors only repeated."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from windml.arrays import Flags, Floats, Rows
from windml.datasets.tables import values
from windml.datasets.tables.quantities import NO_READING
from windml.errors import InputError
from windml.faults.health.signals import POWER, WIND, Roles
from windml.faults.logs.identity import UNNAMED
from windml.faults.logs.scada import read_scada
from windml.faults.logs.sources import Sources
from windml.faults.seconds import to_seconds

STEP, PER_DAY = 600, 144  # Seconds between the grid's points, and their number in a day.
BRIDGED = 6  # Points. A longer gap is taken as a stop, in which the turbine cools.
PRODUCING = 0.02  # Of the rated power.
MEMORIES = (3, 12, 48, 200)  # Points over which load and air are averaged.


def as_scada(scada: Sources) -> pd.DataFrame:
    """Take a DataFrame that has times and power as it is, and read anything else."""
    if isinstance(scada, pd.DataFrame) and {"time", POWER} <= set(scada.columns):
        if scada.empty:
            raise InputError("The SCADA data has no rows. Check the period that was exported.")
        if scada["time"].dtype.kind == "M" and scada[POWER].dtype.kind in "fiu":
            names = scada.get("turbine", pd.Series(UNNAMED, scada.index))
            return scada.assign(turbine=values.by_distinct(names, values.to_text))
    return read_scada(scada, signals=True)


@dataclass(frozen=True)
class Series:
    """A turbine's ``signals`` and ``conditions`` on (point, column), with NaN where unknown."""

    turbine: str
    rows: Rows  # In the table.
    points: Rows  # Of those rows.
    seconds: Floats
    signals: Floats
    conditions: Floats
    producing: Flags

    @property
    def days(self) -> float:
        """For how long its power is known."""
        return float(np.isfinite(self.conditions[:, 0]).sum() / PER_DAY)


def each_turbine(scada: pd.DataFrame, roles: Roles, rated: float) -> Iterator[Series]:
    """Yield the turbines one by one, so that memory follows one of them."""
    if absent := [name for name in roles.conditions if name not in scada]:
        raise InputError(f"The SCADA data lacks {absent}, on which the model relies. Export them.")
    seconds, timed = to_seconds(scada["time"]), scada["time"].notna().to_numpy()
    for turbine, rows in scada.groupby("turbine").indices.items():
        if not len(rows := rows[timed[rows]]):
            continue
        slots, place = np.unique((seconds[rows] // STEP).astype(np.int64), return_inverse=True)
        if len(slots) > 1 and np.diff(slots).min() > 1:
            raise InputError(
                f"The rows of {turbine} are {np.diff(slots).min() * STEP / 60:g} minutes or more "
                "apart. Export averages over 10 minutes or less."
            )
        # Nothing is remembered across two days, so a longer gap needs no more room.
        used = np.r_[0, np.cumsum(np.diff(slots).clip(max=2 * PER_DAY))]
        own = scada.iloc[rows].reindex(columns=[*roles.conditions, *roles.signals])
        own = own.apply(pd.to_numeric, errors="coerce")
        cells = own.to_numpy(np.float32, na_value=np.nan)
        grid = np.full((used[-1] + 1, cells.shape[1]), np.nan, np.float32)
        grid[used] = (
            pd.DataFrame(cells).groupby(place).mean()
            if len(slots) < len(rows)
            else cells[place.argsort()]
        )
        grid[~np.isfinite(grid)] = np.nan
        # A logger that has lost its link repeats the last row.
        grid[1:][((grid[1:] == grid[:-1]) | np.isnan(grid[1:])).all(1)] = np.nan
        conditions, signals = np.hsplit(grid, [len(roles.conditions)])
        load = conditions[:, 0] / rated
        signals[np.isin(signals, np.array(NO_READING, np.float32))] = np.nan
        outside = [roles.conditions.index(n) for n in (WIND, roles.air) if n in roles.conditions]
        for column in (*signals.T, *(conditions[:, number] for number in outside)):
            column[_stuck(column, load)] = np.nan
        times = np.interp(np.arange(len(grid)), used, slots * STEP)
        yield Series(str(turbine), rows, used[place], times, signals, conditions, load > PRODUCING)


def _stuck(readings: Floats, load: Floats) -> Flags:
    """Mark the runs of one value that last a day's readings, while the load changes by half."""
    known = np.flatnonzero(np.isfinite(readings) & np.isfinite(load))
    stuck = np.zeros(len(readings), bool)
    bounds = np.r_[0, np.flatnonzero(np.diff(readings[known])) + 1, len(known)]
    for run in np.flatnonzero(np.diff(bounds) >= PER_DAY):
        points = known[bounds[run] : bounds[run + 1]]
        stuck[points] = np.ptp(load[points]) > 0.5
    return stuck


def describe(series: Series, roles: Roles, rated: float) -> Floats:
    """Return the network's inputs on (point, input), before they are standardised."""
    table = pd.DataFrame(series.conditions, columns=roles.conditions)
    known, points = np.flatnonzero(table[POWER].notna()), np.arange(len(table))
    table = table.interpolate(limit_direction="both")
    after = np.searchsorted(known, points).clip(0, max(len(known) - 1, 0))
    gaps = np.diff(known, prepend=-np.inf)[after] if len(known) else np.full(len(table), np.inf)
    is_bridged = np.isin(points, known) | (gaps <= BRIDGED + 1)
    runs = is_bridged & (table[POWER] > PRODUCING * rated).to_numpy()
    # Exports often leave out calm hours, so a gap and a stop have to look alike.
    table.loc[~runs, table.columns.drop(roles.air or [])] = 0
    load = table[POWER].to_numpy() / rated
    slow = np.column_stack([runs, load, load**2, *([table[roles.air]] if roles.air else [])])
    averages = [
        lfilter([1 / n], [1, 1 / n - 1], slow - slow[0], axis=0) + slow[0] for n in MEMORIES
    ]
    return np.column_stack([table, runs, load**2, *averages]).astype(np.float32)
