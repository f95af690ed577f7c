"""How long a log may be quiet before nothing can be said of its turbine."""

import pandas as pd

from windml.errors import InputError
from windml.faults.logs.read import Time, as_time, log_until
from windml.faults.logs.sources import Sources
from windml.reporting.words import spell_duration

DAY = pd.Timedelta(days=1)
FEW_EVENTS, UNTOLD = 50, 30 * DAY  # So few events do not tell what is usual, and get this limit.
STALE = 3 * DAY  # The least age at which a log is too old to forecast from.


def quiet_limit(times: pd.Series) -> pd.Timedelta:
    """Return twice what 98% of the pauses of over an hour stay under, and at least a day."""
    if len(times) < FEW_EVENTS:
        return UNTOLD
    pauses = times.diff()
    pauses = pauses[pauses > DAY / 24]
    # The longest is left out, so that one outage of the log does not count as usual.
    usual = pauses.drop(pauses.nlargest(1).index).quantile(0.98)
    return DAY if pd.isna(usual) else min(max(2 * usual, DAY), UNTOLD)


def quiet_limits(log: pd.DataFrame) -> pd.Series:
    """Return each turbine's `quiet_limit`."""
    return log.groupby("turbine")["time"].agg(quiet_limit)


def last_moment(log: pd.DataFrame) -> pd.Timestamp:
    """Return a log's last event, or an alarm's end soon after it.

    An export of a period also states ends long after that period, of which it knows nothing else.
    """
    last = log["time"].iloc[-1]
    if "end" not in log:
        return last
    ends = log["end"][log["end"].between(last, last + (UNTOLD if len(log) < FEW_EVENTS else DAY))]
    return ends.max() if len(ends) else last


def has_ended(log: pd.DataFrame, moment: pd.Timestamp) -> bool:
    """Tell whether the whole log ends long before a moment."""
    age = moment - last_moment(log)
    return bool(age > STALE and age > quiet_limit(log["time"]))


def check_fresh(log: pd.DataFrame, at: Time | None) -> None:
    """Refuse to look ahead from a time at which the log had long ended."""
    if at is not None and has_ended(log, moment := as_time(at, log)):
        age = spell_duration((moment - last_moment(log)).total_seconds())
        raise InputError(
            f"The log ends at {last_moment(log)}, {age} before {moment}, so it says nothing of "
            "that time. Export the newer events, or give an earlier time with at= (--at)."
        )


def fresh_until(log: Sources, at: Time | None) -> pd.DataFrame:
    """Return `log_until`, unless the log had long ended by then."""
    check_fresh(past := log_until(log, at), at)
    return past
