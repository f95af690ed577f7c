"""A fleet's log as it stood at one moment, with its stops worked out once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from windml.arrays import Flags
from windml.faults.fleet.silence import has_ended, last_moment, quiet_limits
from windml.faults.logs.read import Time, as_log, as_time, log_until
from windml.faults.logs.sources import Sources
from windml.faults.stoppages.grouping import join_alarms, stop_alarms
from windml.faults.stoppages.kinds import FORCED
from windml.faults.stoppages.marking import (
    Patterns,
    as_list,
    marked_rows,
    require_marked,
    stop_states,
)


@dataclass(frozen=True)
class Fleet:
    """The ``log`` up to ``now``, and its `stop_alarms`."""

    log: pd.DataFrame
    now: pd.Timestamp
    known_until: pd.Timestamp  # Earlier than now if the whole export had long ended by then.
    alarms: pd.DataFrame

    @classmethod
    def at(
        cls, log: Sources, at: Time | None, stops: Patterns, exclude: Patterns, restarts: Patterns
    ) -> Self:
        """Cut a log at a moment; by default, the last that it knows of."""
        whole = as_log(log)
        now = last_moment(whole) if at is None else as_time(at, whole)
        past = log_until(whole, now)
        stop = require_marked(past, stops)
        # Who names only maintenance and its like does not mean that nothing ever fails.
        if as_list(stops) and FORCED not in stop_states(past, stop, exclude):
            stop = stop | marked_rows(past, None)
        known_until = last_moment(whole) if has_ended(whole, now) else now
        return cls(past, now, known_until, stop_alarms(past, stops, exclude, restarts, stop))

    @cached_property
    def stop(self) -> Flags:
        """Which of the log's rows are stops."""
        return np.isin(np.arange(len(self.log)), self.alarms["row"])

    @cached_property
    def stoppages(self) -> pd.DataFrame:
        """Those of every kind."""
        return join_alarms(self.alarms)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """The unplanned stoppages."""
        return join_alarms(self.alarms[self.alarms["state"] == FORCED])

    @cached_property
    def heard(self) -> pd.Series:
        """The last time that each row vouches for, within the period that was exported."""
        times = self.log[self.log.columns.intersection(["time", "end"])].max(axis=1)
        return times.clip(upper=last_moment(self.log))

    @cached_property
    def spans(self) -> pd.DataFrame:
        """Each turbine's ``first`` event, the ``last`` time it was heard of, and its ``limit``."""
        turbines = self.heard.groupby(self.log["turbine"])
        first, last = self.log.groupby("turbine")["time"].min(), turbines.max()
        limit = quiet_limits(self.log)
        return pd.DataFrame({"first": first, "last": last, "limit": limit})
