"""Showers of alarms, grouped into stoppages with their duration and lost energy."""

import numpy as np
import pandas as pd

from windml.arrays import Flags, Integers
from windml.errors import InputError, as_seconds
from windml.faults.logs.read import STILL_ON, as_log
from windml.faults.logs.scada import scada_for
from windml.faults.logs.sources import Sources
from windml.faults.seconds import to_seconds
from windml.faults.stoppages.energy import lost_energy
from windml.faults.stoppages.kinds import FORCED, KIND_OF_STATE, STATES
from windml.faults.stoppages.marking import Patterns, as_list, matches, require_marked, stop_states

GAP = "10min"
# A turbine that stops anew so long after a stop has run in between.
RAN_SINCE = pd.Timedelta(days=7)


def find_stoppages(
    log: Sources,
    *,
    stops: Patterns = None,
    exclude: Patterns = None,
    restarts: Patterns = None,
    gap: str = GAP,
    scada: Sources | None = None,
) -> pd.DataFrame:
    """Group stop alarms that overlap or follow each other closely.

    Parameters
    ----------
    log : pandas.DataFrame or path
        As for `read_log`.
    stops, exclude : list of str, optional
        As for `FaultForecaster`. Excluded stops are listed too, but not as unplanned.
    restarts : list of str, optional
        Codes or patterns that end a stop which has no end time. By default such a stop is
        still open if the log states the ends of its stops, and else ends with the next event
        that is no stop.
    gap : str
        The longest pause within one stoppage.
    scada : pandas.DataFrame or path, optional
        As for `join_scada`. If it has each turbine's power, lost energy is estimated: from the
        turbine's own power curve if it has wind speed too, else from the power before the stop.

    Returns
    -------
    pandas.DataFrame
        ``turbine``, ``start``, ``end`` (NaT if still stopped), ``duration``, ``first_alarm``,
        the number of stop ``alarms``, the first one's ``kind`` (``"unplanned"``, ``"planned"``,
        ``"manual"``, ``"grid"`` or ``"weather"``), and perhaps ``lost_kwh``.

    Examples
    --------
    >>> times = pd.to_datetime(["2024-02-13 08:00", "2024-02-13 08:01", "2024-02-13 09:00"])
    >>> log = pd.DataFrame({"turbine": "T1", "time": times, "code": ["Grid", "Brake", "Run"]})
    >>> find_stoppages(log, stops=["Grid", "Brake"])[["first_alarm", "alarms", "duration"]]
      first_alarm  alarms        duration
    0        Grid       2 0 days 01:00:00
    """
    log = as_log(log)
    table = join_alarms(stop_alarms(log, stops, exclude, restarts), gap)
    table = table.drop(columns=["row", "state"])
    if scada is not None and "power" in (power := scada_for(log, scada)):
        table["lost_kwh"] = lost_energy(table, log, power)
    return table


def stop_alarms(
    log: pd.DataFrame,
    stops: Patterns,
    exclude: Patterns,
    restarts: Patterns = None,
    stop: Flags | None = None,
) -> pd.DataFrame:
    """Return each stop's ``turbine``, ``time``, ``code``, ``end``, IEC ``state`` and ``row``."""
    stop = require_marked(log, stops) if stop is None else stop
    resumes, state = ~stop, stop_states(log, stop, exclude)
    if as_list(restarts):
        resumes = matches(log, restarts, [name for name in ("code", "message") if name in log])
        if not resumes.any():
            raise InputError(f"No event matches restarts={as_list(restarts)}.")
    alarms = pd.merge_asof(
        log.loc[stop, ["turbine", "time", "code"]],
        log.loc[resumes, ["turbine", "time"]].assign(end=log["time"][resumes]),
        on="time",
        by="turbine",
        direction="forward",
        allow_exact_matches=False,
    )
    if "end" in log:
        stated = log.loc[stop, "end"].reset_index(drop=True)
        if not as_list(restarts):
            alarms["end"] = alarms["end"].mask(_still_open(alarms, stated, state))
        if STILL_ON in log:
            alarms["end"] = alarms["end"].mask(log[STILL_ON].to_numpy(bool)[stop])
        alarms["end"] = stated.where(stated >= alarms["time"]).fillna(alarms["end"])
    return alarms.assign(state=state, row=np.flatnonzero(stop))


def join_alarms(alarms: pd.DataFrame, gap: str = GAP) -> pd.DataFrame:
    """Join some of `stop_alarms` into stoppages, with the ``state`` and ``row`` of the first."""
    turbine = pd.factorize(alarms["turbine"])[0]
    until = pd.Series(to_seconds(alarms["end"])).mask(alarms["end"].isna().to_numpy(), np.inf)
    stopped_until = until.groupby(turbine).cummax().groupby(turbine).shift()
    begins = ~(to_seconds(alarms["time"]) <= stopped_until + as_seconds("gap", gap))
    number = begins.cumsum().where(begins).groupby(turbine).ffill().to_numpy()
    groups, firsts = alarms.groupby(number), alarms[begins.to_numpy()].reset_index(drop=True)
    count = groups.size().to_numpy()
    end = groups["end"].max().where(groups["end"].count() == count).reset_index(drop=True)
    return pd.DataFrame(
        {
            "turbine": firsts["turbine"],
            "start": firsts["time"],
            "end": end,
            "duration": end - firsts["time"],
            "first_alarm": firsts["code"],
            "alarms": count,
            "kind": pd.Series(KIND_OF_STATE[firsts["state"]], dtype=str),
            "state": firsts["state"],
            "row": firsts["row"],
        }
    )


def _still_open(alarms: pd.DataFrame, ends: pd.Series, state: Integers) -> pd.Series:
    """Find the stops that have no end because they are not over."""
    # A crew or the grid can stop a turbine that stands already.
    of_running = np.isin(state, [FORCED, STATES.index("technical standby")])
    last_stop = alarms["time"].where(of_running).groupby(alarms["turbine"]).transform("max")
    is_over = alarms.duplicated(["turbine", "code"], keep="last")
    is_over |= last_stop - alarms["time"] > RAN_SINCE
    # Any log loses an end now and then. One that lacks many does not state them.
    states_ends = (ends.isna() & is_over).sum() <= ends.count() / 10
    return ends.isna() & ~is_over & states_ends
