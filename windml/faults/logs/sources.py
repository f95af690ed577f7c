"""The tables of a fleet, read together and joined in order of time."""

import os
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import TypeAlias

import pandas as pd

from windml.datasets.tables import values
from windml.datasets.tables.read import Table, TableOptions
from windml.datasets.tables.schema import Column
from windml.datasets.tables.sheets import TABLE_SUFFIXES
from windml.errors import InputError, OnError, TableError, WindmlError, warn
from windml.faults.logs.identity import UNNAMED, identify, named_by_farm
from windml.faults.logs.wide import read_stacked
from windml.files import PathLike, list_files

Sources: TypeAlias = PathLike | pd.DataFrame | Iterable[PathLike | pd.DataFrame]


class OtherTableError(TableError):
    """A table is sound, but of another kind than the one that is being read."""


def read_sources(
    source: Sources,
    wanted: Sequence[Column],
    check: Callable[[Table], None],
    on_error: OnError | None,
    options: TableOptions,
    turbine: str | None = None,
) -> list[Table]:
    """Read files that belong together. One file's dates may settle the order of another's."""
    given = [source] if isinstance(source, str | os.PathLike | pd.DataFrame) else list(source)
    sources: list[PathLike | pd.DataFrame] = []
    for entry in given:
        sources += [entry] if isinstance(entry, pd.DataFrame) else list_files(entry, TABLE_SUFFIXES)
    if not sources:
        raise InputError("No files were given.")
    mapping = options.get("columns") or {}
    absent = {name for name in ("turbine", "farm") if mapping.get(name) == ""}
    wanted = [column for column in wanted if column.name not in absent]
    named = {name: header for name, header in mapping.items() if name not in absent}

    def attempt(entry: PathLike | pd.DataFrame, dayfirst: bool | None) -> list[Table] | WindmlError:
        try:
            chosen: TableOptions = {**options, "dayfirst": dayfirst, "columns": named}
            tables = read_stacked(entry, wanted, chosen)
            for table in tables:
                check(table)
                identify(table, turbine, set(mapping))
        except WindmlError as error:
            return error
        for table in tables if not isinstance(entry, pd.DataFrame) else ():
            table.understanding.announce()
        return tables

    results = [attempt(entry, options.get("dayfirst")) for entry in sources]
    orders = {t.dayfirst for result in results if isinstance(result, list) for t in result} - {None}
    if len(orders) == 1 and options.get("dayfirst") is None:
        [dayfirst] = orders
        results = [
            attempt(entry, dayfirst) if isinstance(result, TableError) else result
            for entry, result in zip(sources, results, strict=True)
        ]
    tables = [table for result in results if isinstance(result, list) for table in result]
    errors = [result for result in results if isinstance(result, WindmlError)]
    for error in errors:
        if tables and isinstance(error, OtherTableError):
            warn(f"{error.source} was left out, as it holds another kind of data.")
        elif tables and on_error:
            on_error(error)
        elif len(errors) == 1:
            raise error
        else:
            raise TableError("The set of files", [str(each) for each in errors])
    return tables


def join_tables(tables: Sequence[Table]) -> pd.DataFrame:
    """Join tables in order of time, giving each row its turbine."""
    zoned = {table.frame["time"].dt.tz is not None: table.name for table in tables}
    if len(zoned) == 2:
        raise InputError(
            f"{zoned[True]} states its time zone, but {zoned[False]} does not. "
            "Give the latter's with timezone= (--timezone)."
        )
    nameless = [table for table in tables if "turbine" not in table.frame]
    spans = sorted((table.frame["time"].min(), table.frame["time"].max()) for table in nameless)
    overlap = any(later[0] < earlier[1] for earlier, later in pairwise(spans))
    if len(nameless) > 1:
        warn(
            f"{len(nameless)} tables name no turbine. They count as "
            + ("a turbine each, as they overlap" if overlap else "one, as they follow each other")
            + " in time. If that is wrong, use turbine= (--turbine) or add a turbine column."
        )
    unique = len({table.label for table in nameless}) == len(nameless)
    frames = []
    for table in tables:
        own = (table.label if unique else table.name) if overlap else UNNAMED
        frames.append(table.frame if "turbine" in table.frame else table.frame.assign(turbine=own))
    joined = pd.concat(frames, ignore_index=True).astype({"turbine": values.TEXT})
    return in_order(named_by_farm(joined))


def in_order(log: pd.DataFrame) -> pd.DataFrame:
    """Sort rows by time. Those of one time keep their order."""
    if not _is_sorted(log):
        log = log.sort_values("time", kind="stable")
    return log.reset_index(drop=True)


def oldest_first(log: pd.DataFrame) -> pd.DataFrame:
    """Reverse a table that has each turbine's newest event first, which sorting would not undo."""
    if _is_sorted(log):
        return log
    for rows in (log.head(1000), log):  # The first rows mostly settle it.
        times = rows["time"]
        steps = times.groupby(rows["turbine"]).diff() if "turbine" in log else times.diff()
        if (steps > pd.Timedelta(0)).any():
            return log
    return log[::-1] if (steps < pd.Timedelta(0)).any() else log


def _is_sorted(log: pd.DataFrame) -> bool:
    times = pd.DatetimeIndex(log["time"], copy=False).asi8
    return bool((times[1:] >= times[:-1]).all())
