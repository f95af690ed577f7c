"""Reading and cleaning an alarm log with pandas, on pyarrow where the dates allow it."""

import pandas as pd

TEXTS = ["turbine", "code", "message", "category", "iec_category"]


def read(path, sep=",", date_format=None):
    """Return what `read_log` does for a log with the usual headers."""
    log = pd.read_csv(path, sep=sep, engine="pyarrow")
    if date_format:
        log["time"] = pd.to_datetime(log["time"], format=date_format)
    texts = log.filter(TEXTS).select_dtypes("str")
    log = log.assign(**{name: cells.str.strip() for name, cells in texts.items()})
    log = log.dropna(subset=["turbine", "time", "code"]).drop_duplicates()
    return log.sort_values("time", kind="stable", ignore_index=True)
