"""Alarm logs as vendors' systems export them, read into one table in order of time."""

from dataclasses import replace
from datetime import date
from typing import TypeAlias, Unpack

import numpy as np
import pandas as pd

from windml.datasets.tables import values
from windml.datasets.tables.read import Table, TableOptions
from windml.datasets.tables.rows import describe_rows
from windml.datasets.tables.schema import Schema, mapping_hint
from windml.datasets.tables.units import find_unit, stated_unit
from windml.errors import InputError, OnError, TableError, warn
from windml.faults.logs.categories import stops_by_category
from windml.faults.logs.codes import mask_readings
from windml.faults.logs.columns import DURATION, LOG_COLUMNS
from windml.faults.logs.identity import named_by_farm
from windml.faults.logs.repeats import SOURCE, without_repeats
from windml.faults.logs.sources import (
    OtherTableError,
    Sources,
    in_order,
    join_tables,
    oldest_first,
    read_sources,
)

Time: TypeAlias = str | date | np.datetime64

KEYS = ["turbine", "time", "code"]
STILL_ON = "still_on"  # A column of a log that was cut: the alarm's end is not lost, but to come.
OWN_RESULTS = (
    {"effect", "forecast"},
    *({"probability", other} for other in ("rank", "horizon", "predicted")),
)


def read_log(
    source: Sources,
    *,
    turbine: str | None = None,
    on_error: OnError | None = None,
    **options: Unpack[TableOptions],
) -> pd.DataFrame:
    """Read one or more alarm logs.

    Parameters
    ----------
    source : path, list of paths, or pandas.DataFrame
        Tables, folders of tables, or patterns.
    turbine : str, optional
        The turbine's name, for tables that give it neither in a column nor above the header.
        By default, such files count as one turbine if they follow each other in time, and as
        a turbine each, named after the file, if they overlap.
    on_error : callable, optional
        Gets the error of a file that cannot be read, and lets the others go on.
    **options
        ``columns``, ``dayfirst``, ``timezone`` and the other options of
        `windml.datasets.read_table`.

    Returns
    -------
    pandas.DataFrame
        ``turbine``, ``time`` and ``code`` (text; made by `mask_readings` if the log has only
        messages), then whichever of ``message``, ``end``, ``category``, ``iec_category``,
        ``component``, ``farm``, ``stop``, ``wind_speed`` and ``power`` the log has, then its
        other columns. A name that turbines of two farms share gets the farm before it. Events
        of one time keep their order. ``attrs["rows"]`` counts the rows read and left out,
        and ``attrs["unread"]`` has the errors that went to ``on_error``, if any did.

    Warns
    -----
    windml.errors.DataWarning
        For repeated alarms, and rows without a time, a turbine or any text, which are left out.

    Examples
    --------
    >>> table = pd.DataFrame({"WTG": "T1", "Start": ["13.02.2024 08:00"], "Text": "Oil 61°C"})
    >>> read_log(table)[["turbine", "time", "code"]]
      turbine                time     code
    0      T1 2024-02-13 08:00:00  Oil #°C
    """
    unread: list[str] = []

    def note(error: Exception) -> None:
        unread.append(str(error))
        if on_error:
            on_error(error)

    tables = read_sources(source, LOG_COLUMNS, _check_is_log, on_error and note, options, turbine)
    read = sum(len(table.frame) + len(table.skipped_rows) for table in tables)
    tables = [replace(t, frame=_events(t).assign(**{SOURCE: n})) for n, t in enumerate(tables)]
    log = join_tables(tables)
    complete = len(log)
    source_name = tables[0].name
    del tables
    log = without_repeats(log)
    if log.empty:
        raise TableError(source_name, ["no row has a time, a turbine, and a code or message."])
    log = log[[*KEYS, *log.columns.drop(KEYS)]]
    log.attrs["rows"] = {
        "read": read,
        "incomplete": read - complete,
        "duplicate": complete - len(log),
    }
    if unread:
        log.attrs["unread"] = unread
    return log


def as_log(log: Sources) -> pd.DataFrame:
    """Take a DataFrame with the three key columns as it is, in time order; read anything else."""
    if not isinstance(log, pd.DataFrame) or not set(KEYS) <= set(log.columns) or log.empty:
        return read_log(log)
    keys = {key: log[key] for key in KEYS}
    if keys["time"].dtype.kind != "M" or any(map(values.has_gaps, keys.values())):
        return read_log(log)
    texts = {
        key: values.to_text(keys[key])
        for key in ("turbine", "code")
        if not values.is_text(keys[key])
    }
    if "end" in log and log["end"].dtype != log["time"].dtype:
        if log["end"].dtype.kind != "M" and log["end"].count():
            return read_log(log)
        ends, zone = pd.to_datetime(log["end"]).dt, log["time"].dt.tz
        zoned = ends.tz_convert(zone) if ends.tz else ends.tz_localize(zone)
        texts["end"] = zoned.dt.as_unit(log["time"].dt.unit)
    return in_order(oldest_first(named_by_farm(log.assign(**texts) if texts else log)))


def as_time(moment: Time, log: pd.DataFrame) -> pd.Timestamp:
    """Convert a moment so that it compares with a log's times."""
    try:
        time = pd.to_datetime(moment, format="ISO8601")
    except (ValueError, TypeError):
        raise InputError(f"{moment!r} is not a time such as '2024-02-13 08:00'.") from None
    zone = log["time"].dt.tz
    return time.tz_convert(zone) if time.tz and zone else time.tz_localize(None).tz_localize(zone)


def log_until(log: Sources, at: Time | None) -> pd.DataFrame:
    """Return a log as it stood at a moment; all of it for None."""
    log = as_log(log)
    if at is None:
        return log
    moment = as_time(at, log)
    past = log[log["time"] <= moment]
    if past.empty:
        raise InputError(f"The log has no events up to {at}. Give a later time with at= (--at).")
    if "end" not in past:
        return past
    is_on = (past["end"] > moment) | past.get(STILL_ON, False)
    return past.assign(end=past["end"].mask(is_on), **{STILL_ON: is_on})


def described(log: pd.DataFrame) -> pd.Series:
    """Return each row's code with its message, as a report shows it."""
    if "message" not in log:
        return log["code"]
    codes, messages = log["code"].astype(str), log["message"].astype(str)
    # A code that was made from its message says the same.
    plain = log["message"].isna() | (codes == messages) | codes.str.contains("#", regex=False)
    return codes.where(plain, messages + " (" + codes + ")")


def last_tenth_from(log: pd.DataFrame) -> pd.Timestamp:
    """Return when the last tenth of a log's rows begins, which tests use by default."""
    return log["time"].iloc[int(0.9 * len(log))]


def _check_is_log(table: Table) -> None:
    if any(set(table.others) >= columns for columns in OWN_RESULTS):
        raise OtherTableError(table.name, ["it holds windml's results. Give the alarm log."])
    found = set(table.frame.columns)
    is_scada = bool(found & {"wind_speed", "power"})
    if not found & {"code", "message"} and (is_scada or not found & {"category", "stop"}):
        headers = ", ".join(map(repr, [*table.headers.values(), *table.others.columns][:30]))
        problem = f"there is no code or message column among {headers}. {mapping_hint('code')}"
        if is_scada:
            raise OtherTableError(table.name, [problem])
        raise TableError(table.name, [problem])


def _events(table: Table) -> pd.DataFrame:
    frame = table.frame.copy(deep=False)
    if "stop" in frame:
        words = frame.pop("stop")
        flags = values.to_flags(words)
        if flags.count() == words.count():
            frame["stop"] = flags.to_numpy(bool, na_value=False)
        else:  # A column called "Fault" may just as well hold the fault's name.
            frame[table.headers["stop"] if "message" in frame else "message"] = words
    if "stop" not in frame and (stop := stops_by_category(frame)) is not None:
        frame["stop"] = stop
    if "end" not in frame and (lasted := _durations(table.others)) is not None:
        frame["end"] = frame["time"] + lasted
    frame["code"] = _codes(frame)
    others = table.others.drop(columns=[*frame.columns, *KEYS], errors="ignore")
    frame = pd.concat([frame.drop(columns="subcode", errors="ignore"), others], axis=1)
    for key, what in (("code", "neither a code nor a message"), ("turbine", "no turbine")):
        if key in frame and frame[key].hasnans:
            rows = describe_rows(frame.index[frame[key].isna()])
            warn(f"{table.name}: left out {rows}, with {what}.")
            frame = frame.dropna(subset=key)
    return oldest_first(frame)


def _durations(others: pd.DataFrame) -> pd.Series | None:
    """Read how long each alarm lasted, from a column that leaves no doubt about its unit."""
    for position in Schema([DURATION], {}).candidates(list(others)).get("duration", []):
        cells = values.without_placeholders(values.to_text(others.iloc[:, position]))
        if cells.dropna().str.fullmatch(r"\d+:\d\d:\d\d(?:\.\d+)?").all():
            lasted = pd.to_timedelta(cells)
        elif unit := find_unit(
            stated_unit(others.columns[position], DURATION.units), DURATION.units
        ):
            if cells.str.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", na=False).any():
                continue  # The mark could group thousands.
            lasted = pd.to_timedelta(values.to_numbers(cells.str.replace(",", ".")) * unit[0], "s")
        else:
            continue
        if lasted.count():
            return lasted.dt.as_unit("us")
    return None


def _codes(frame: pd.DataFrame) -> pd.Series:
    codes = frame.get("code", pd.Series(index=frame.index, dtype=values.TEXT))
    codes = _whole_numbers(codes)
    if "subcode" in frame:
        # The joined status is rebuilt, since spreadsheets turn "8 : 0" into the time 8:00.
        codes = (codes + " : " + _whole_numbers(frame["subcode"])).fillna(codes)
    text = frame.get("message", frame.get("category"))
    if text is None:
        return codes
    if len(codes) > 200 and codes.head(2000).is_unique:  # It numbers the rows, and is no code.
        codes = codes.where(codes.isna())
    if not codes.hasnans:
        return codes
    derived = values.by_distinct(
        text[codes.isna()], lambda m: m.map(mask_readings).astype(values.TEXT)
    )
    return codes.fillna(derived)


def _whole_numbers(codes: pd.Series) -> pd.Series:
    """Undo a spreadsheet's 12.0 for 12, unless the codes really have decimals."""
    if not codes.str.endswith(".0").any():
        return codes
    are_whole = codes.drop_duplicates().dropna().str.fullmatch(r"\d+(\.0)?").all()
    return codes.str.removesuffix(".0") if are_whole else codes
