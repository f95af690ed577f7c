"""The times that are known to be faulty, and the parts that are new."""

import numpy as np
import pandas as pd

from windml.arrays import Flags
from windml.errors import warn
from windml.faults.health.series import Series
from windml.faults.health.signals import Roles, names_part, says
from windml.faults.logs.identity import UNNAMED
from windml.faults.logs.read import as_log
from windml.faults.logs.sources import Sources
from windml.faults.seconds import DAY, to_seconds
from windml.faults.stoppages.grouping import find_stoppages
from windml.faults.stoppages.kinds import UNPLANNED
from windml.faults.stoppages.marking import Patterns

BEFORE_FAILURE, AFTER_FAILURE = 30 * DAY, 2 * DAY
LONG_STOPPAGE, BEFORE_STOPPAGE = pd.Timedelta(hours=4), 2 * DAY
COLUMNS = ["turbine", "signal", "start", "end", "is_new"]


def faulty_periods(
    scada: pd.DataFrame,
    roles: Roles,
    logbook: Sources | None,
    log: Sources | None = None,
    stops: Patterns = None,
) -> pd.DataFrame:
    """Return for each turbine and signal the seconds to leave out, and if a new part ends them."""
    rows = []
    if logbook is not None and not getattr(logbook, "empty", False):
        entries = _of_fleet(as_log(logbook), scada, "logbook")
        texts = (
            entries.reindex(columns=["component", "message", "code"])
            .astype(object)
            .fillna("")
            .astype(str)
        )
        for turbine, time, words in zip(
            entries["turbine"], to_seconds(entries["time"]), texts.to_numpy(), strict=True
        ):
            remark = " ".join(words)
            is_new = says("replaced", remark) and not says("not_new", remark)
            period = (
                time - BEFORE_FAILURE,
                time + AFTER_FAILURE,
                is_new and bool(names_part(remark)),
            )
            rows += [(turbine, signal, *period) for signal in roles.concerned(remark)]
    if log is not None:
        found = find_stoppages(_of_fleet(as_log(log), scada, "alarm log"), stops=stops)
        found = found[(found["kind"] == UNPLANNED) & ~(found["duration"] <= LONG_STOPPAGE)]
        starts, ends = to_seconds(found["start"]), to_seconds(found["end"].fillna(found["start"]))
        for turbine, start, end in zip(found["turbine"], starts, ends, strict=True):
            rows += [(turbine, name, start - BEFORE_STOPPAGE, end, False) for name in roles.signals]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"is_new": bool})


def _of_fleet(log: pd.DataFrame, scada: pd.DataFrame, name: str) -> pd.DataFrame:
    ours, theirs = (table["turbine"].unique().tolist() for table in (scada, log))
    if len(ours) == len(theirs) == 1 and UNNAMED in (*ours, *theirs):
        return log.assign(turbine=ours[0])
    if not set(ours) & set(theirs):
        warn(
            f"The {name} is of the turbines {theirs[:5]}, and the SCADA data of {ours[:5]}. "
            "It has no effect, unless they are named alike."
        )
    return log


def is_faulty(series: Series, signals: list[str], periods: pd.DataFrame) -> Flags:
    """Mark on (point, signal) what is faulty, or is of a part that has since been replaced."""
    faulty = np.zeros(series.signals.shape, bool)
    for period in periods[periods["turbine"] == series.turbine].itertuples():
        first, last = np.searchsorted(series.seconds, [period.start, period.end])
        # The old part is all that there is to learn from, until the new one has run for a month.
        is_known = period.is_new and period.end + BEFORE_FAILURE < series.seconds[-1]
        faulty[0 if is_known else first : last, signals.index(period.signal)] = True
    return faulty
