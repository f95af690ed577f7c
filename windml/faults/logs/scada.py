"""Wind speed and power from a SCADA or mast table, joined to events without looking ahead."""

import re
from typing import Unpack

import numpy as np
import pandas as pd

from windml.datasets.tables import values
from windml.datasets.tables.quantities import NO_READING
from windml.datasets.tables.read import Table, TableOptions
from windml.datasets.tables.schema import mapping_hint
from windml.datasets.tables.units import QUANTITIES, find_unit, stated_unit
from windml.errors import InputError, OnError, TableError, check_choice, counted, warn
from windml.faults.logs.columns import SCADA_COLUMNS
from windml.faults.logs.identity import UNNAMED
from windml.faults.logs.read import as_log
from windml.faults.logs.sources import OtherTableError, Sources, join_tables, read_sources

SIGNALS = ("wind_speed", "power")
MAX_AGE = 3  # Intervals after which a value is too old to describe an event.


def read_scada(
    source: Sources,
    *,
    stamps: str = "start",
    signals: bool = False,
    on_error: OnError | None = None,
    **options: Unpack[TableOptions],
) -> pd.DataFrame:
    """Read tables of wind speed in m/s, power in kW, or both.

    Parameters
    ----------
    source : path, list of paths, or pandas.DataFrame
        Averages over 10 minutes or another regular interval. A table that names no turbine,
        such as a mast's, serves all turbines.
    stamps : {"start", "end"}
        Which end of its interval a row's time marks. The default can never let later data
        in, but makes the values one interval older than need be if the stamps mark the end.
    signals : bool
        Whether to keep every other column of numbers too, under its own header. Temperatures
        whose header states °F or K are converted to °C.
    on_error : callable, optional
        Gets the error of a file that cannot be read, and lets the others go on.
    **options
        ``columns`` and the other options of `windml.datasets.read_table`.

    Returns
    -------
    pandas.DataFrame
        ``turbine``, the interval's start ``time`` and its ``end``, and the signals. Values
        that are impossible, such as a logger's -999, are missing.

    Examples
    --------
    >>> mast = pd.DataFrame({"Timestamp": ["2024-02-13 08:00"], "Wind speed (m/s)": [7.5]})
    >>> read_scada(mast).end.tolist()
    [Timestamp('2024-02-13 08:10:00')]
    """
    check_choice("stamps", stamps, ("start", "end"))

    def check(table: Table) -> None:
        _check_signals(table)
        if signals:
            _add_numbers(table, options.get("decimal"))

    scada = join_tables(read_sources(source, SCADA_COLUMNS, check, on_error, options))
    # Where exports overlap, an interval's lost energy must not count twice.
    scada = scada.drop_duplicates(
        scada.columns.intersection(["turbine", "time", *SIGNALS]), keep="last", ignore_index=True
    )
    if "power" in scada:
        # The largest turbines can make 9999 kW, so only the other values show that it is a code.
        nines = scada["power"].between(9999, 9999.999)
        if nines.any() and not (scada["power"][~nines] > 9000).any():
            warn(f"Took {counted(nines.sum(), 'power value')} of 9999 kW as missing.")
            scada["power"] = scada["power"].mask(nines)
    steps = scada.groupby("turbine")["time"].diff()
    steps = steps[steps > pd.Timedelta(0)]
    interval = steps.mode().iloc[0] if len(steps) else pd.Timedelta("10min")
    start = scada["time"] - interval if stamps == "end" else scada["time"]
    return scada.assign(time=start, end=start + interval)


def _add_numbers(table: Table, decimal: str | None) -> None:
    """Add those of a table's other columns that hold numbers."""
    kept, degrees = {}, QUANTITIES["temperature"]
    for header, cells in table.others.drop(columns=["end", *table.frame], errors="ignore").items():
        numbers = cells
        if cells.dtype.kind not in "fiu":
            text = values.trimmed(cells)
            readings = (values.to_numbers(text, mark, "°?[CF]") for mark in decimal or ".,")
            numbers = max(readings, key=pd.Series.count)
            if numbers.count() <= text.count() / 2:
                continue
        factor, offset = find_unit(stated_unit(str(header), degrees), degrees) or (1, 0)
        if not re.search("(?i)temp|°|deg", str(header)):  # The F of "Phase_F" is no unit.
            factor, offset = 1, 0
        numbers = numbers.astype(np.float32)
        # A fleet's signals fill gigabytes, so a column is copied only if it changes.
        if (is_code := numbers.isin(np.array(NO_READING, np.float32))).any():
            numbers = numbers.mask(is_code)
        kept[header] = (
            numbers if (factor, offset) == (1, 0) else (numbers + offset) * factor
        ).rename(header)
    table.understanding.unused_columns = [name for name in table.others if name not in kept]
    table.frame, table.others = (
        pd.concat([table.frame, *kept.values()], axis=1),
        table.others.drop(columns=list(kept)),
    )


def _check_signals(table: Table) -> None:
    if not table.frame.columns.isin(SIGNALS).any():
        problem = f"there is no wind_speed or power column. {mapping_hint('wind_speed')}"
        raise OtherTableError(table.name, [problem])
    # A logger's code stands apart from the true values. These run on past what is possible.
    impossible = table.understanding.impossible_values.get("power", 0)
    if impossible > len(table.frame) / 10 and table.frame["power"].max() > 20_000:
        problem = (
            f"the values of {table.headers['power']!r} are too large for a turbine's power in kW. "
            "State their unit in the header, as in 'Power (W)', or give each turbine's own power."
        )
        raise TableError(table.name, [problem])


def scada_for(log: pd.DataFrame, scada: Sources, signals: bool = False) -> pd.DataFrame:
    """Read SCADA data if need be, and check that it belongs to a log."""
    if isinstance(scada, pd.DataFrame) and {"turbine", "time", "end"} <= set(scada.columns):
        table = scada
    else:
        table = read_scada(scada, signals=signals)
    zone = log["time"].dt.tz
    if (zone is None) != (table["time"].dt.tz is None):
        raise InputError(
            f"Only the {'log' if zone else 'SCADA table'} states its time zone. Give the other's "
            "with timezone= (--timezone)."
        )
    times = {name: table[name].astype(log["time"].dtype) for name in ("time", "end")}
    if times["time"].min() > log["time"].max() or times["end"].max() < log["time"].min():
        raise InputError(
            f"The SCADA data ({_period(table)}) does not overlap the log ({_period(log)}). Use "
            "the export of the same period, check dayfirst= (--dayfirst), or leave it out."
        )
    if "farm" in table and "farm" in log:
        # The log may tell two farms' T01 apart, although this table has only one of them.
        full = table["farm"] + " " + table["turbine"]
        table = table.assign(
            turbine=full.where(full.isin(log["turbine"].unique()), table["turbine"])
        )
    theirs, ours = table["turbine"].unique().tolist(), log["turbine"].unique().tolist()
    if ours == [UNNAMED] and len(theirs) == 1:
        return table.assign(**times, turbine=UNNAMED)
    if theirs != [UNNAMED] and not set(theirs) & set(ours):
        raise InputError(
            f"The SCADA data is of the turbines {theirs[:5]}, and the log of {ours[:5]}. "
            "Name them alike, or pick another column with columns= (--scada-column)."
        )
    return table.assign(**times)


def _period(table: pd.DataFrame) -> str:
    return f"{table['time'].min():%Y-%m-%d} to {table['time'].max():%Y-%m-%d}"


def join_scada(log: Sources, scada: Sources) -> pd.DataFrame:
    """Give each event the wind speed and power of the last interval that ended before it.

    Parameters
    ----------
    log : pandas.DataFrame or path
        As for `read_log`.
    scada : pandas.DataFrame or path
        From `read_scada`, or anything that it reads without options.

    Returns
    -------
    pandas.DataFrame
        The log with ``wind_speed``, ``power`` or both; NaN where the last value is over three
        intervals old.

    Examples
    --------
    >>> log = pd.DataFrame({"turbine": "T1", "time": ["2024-02-13 08:15"], "code": "E1"})
    >>> mast = pd.DataFrame({"time": ["2024-02-13 08:00", "2024-02-13 08:10"], "wind": [7, 9]})
    >>> join_scada(log, mast).wind_speed.tolist()
    [7.0]
    """
    log = as_log(log)
    table = scada_for(log, scada)
    signals = [name for name in SIGNALS if name in table]
    table = table[["turbine", "time", "end", *signals]].sort_values("end", kind="stable")
    joined = pd.merge_asof(
        log[["turbine", "time"]],
        table[["turbine", "end", *signals]].astype({"turbine": log["turbine"].dtype}),
        left_on="time",
        right_on="end",
        by=None if (table["turbine"] == UNNAMED).all() else "turbine",
        tolerance=MAX_AGE * (table["end"] - table["time"]).iloc[0],
    )
    if (share := joined[signals].isna().all(axis=1).mean()) > 0.5:
        warn(f"The SCADA data has no values for {share:.0%} of the events.")
    return log.assign(**{name: joined[name] for name in signals})
