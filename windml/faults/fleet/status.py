"""Each turbine's state now, and whether it needs a visit."""

from typing import NamedTuple

import pandas as pd

from windml.faults.fleet.moment import Fleet
from windml.faults.fleet.silence import has_ended
from windml.faults.fleet.warning_signs import WEEK, open_warnings, rising_warnings, warning_rows
from windml.faults.logs.categories import no_data_rows
from windml.faults.logs.read import Time, described
from windml.faults.logs.sources import Sources
from windml.faults.stoppages.kinds import FORCED, KIND_OF_STATE, UNPLANNED
from windml.faults.stoppages.marking import Patterns
from windml.reporting.words import spell_duration

RUNNING, STOPPED, UNKNOWN = "running", "stopped", "unknown"
ACTIONS = ("visit", "check the link", "plan a visit", "watch", "wait", "none")  # By need.
VISIT, LINK, PLAN, WATCH, WAIT, NONE = ACTIONS
HOUR = pd.Timedelta(hours=1)
SOON, OVERDUE = HOUR, 12 * HOUR  # When an unplanned stop needs a crew, and any other at the least.
REPEATS = 3  # Unplanned stoppages in a week.
LISTED = 4  # Alarms in one sentence.


class Finding(NamedTuple):
    """One reason for an action. A greater weight comes first among equal actions."""

    action: str
    weight: float
    text: str


def fleet_status(
    log: Sources,
    at: Time | None = None,
    *,
    stops: Patterns = None,
    exclude: Patterns = None,
    restarts: Patterns = None,
) -> pd.DataFrame:
    """Say what each turbine is doing and what it needs, the neediest first.

    Parameters
    ----------
    log : pandas.DataFrame or path
        As for `read_log`. Rising warnings take three weeks of it, and are best told from 13.
    at : datetime-like, optional
        By default, the last time in the log. Later events and ends are ignored.
    stops, exclude, restarts : list of str, optional
        As for `find_stoppages`.

    Returns
    -------
    pandas.DataFrame
        ``turbine``; its ``state``, which is ``"running"``, ``"stopped"``, or ``"unknown"`` if
        its log has gone silent; ``since`` when; a stop's ``kind`` and ``cause``; the
        ``open_alarms`` and ``rising_warnings``, as tuples of text; an ``action``, from
        ``"visit"`` to ``"none"``; and the ``reason`` in words.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> fleet_status(simulate_log(2, 5), at="2024-02-01").state.tolist()
    ['unknown', 'unknown']
    """
    return status_of(Fleet.at(log, at, stops, exclude, restarts))


def status_of(fleet: Fleet, more: dict[str, list[Finding]] | None = None) -> pd.DataFrame:
    """Return the table of `fleet_status`, with further findings for some turbines."""
    log, now = fleet.log, fleet.now
    warnings = log[warning_rows(log, fleet.stop)]
    stopping = fleet.alarms[fleet.alarms["end"].isna()]
    tables = {
        "on": pd.concat([log.iloc[stopping["row"]], open_warnings(warnings)]),
        "cut_off": _cut_off(fleet),
        "stopping": stopping,
        "rising": rising_warnings(warnings, fleet.spans["first"], now),
        "stoppages": fleet.stoppages,
        "failures": fleet.failures[fleet.failures["start"] > now - WEEK],
    }
    groups = {name: dict(list(table.groupby("turbine"))) for name, table in tables.items()}
    is_stale, rows = has_ended(log, now), []
    for turbine, span in fleet.spans.iterrows():
        own = {name: groups[name].get(turbine, table[:0]) for name, table in tables.items()}
        row, findings = _state(fleet, span, own, is_stale)
        findings += _signs(fleet, own) + (more or {}).get(turbine, [])
        best = min(findings, key=lambda found: (ACTIONS.index(found.action), -found.weight))
        row |= {
            "open_alarms": tuple(described(own["on"])),
            "rising_warnings": tuple(own["rising"]["alarm"]),
            "action": best.action,
            "reason": " ".join(found.text for found in findings),
        }
        rows.append((ACTIONS.index(best.action), -best.weight, {"turbine": turbine, **row}))
    return pd.DataFrame([row for *_, row in sorted(rows, key=lambda row: row[:2])])


def _cut_off(fleet: Fleet) -> pd.DataFrame:
    """Return the open alarms of a lost link, unless the turbine has been heard of long after."""
    alarms = open_warnings(fleet.log[no_data_rows(fleet.log)])
    heard = fleet.spans["last"].reindex(alarms["turbine"]).set_axis(alarms.index)
    return alarms[heard - alarms["time"] < 24 * HOUR]


def _state(
    fleet: Fleet, span: pd.Series, own: dict[str, pd.DataFrame], is_stale: bool
) -> tuple[dict[str, object], list[Finding]]:
    stoppages, is_stopped = own["stoppages"], len(own["stopping"]) > 0
    # A standing turbine has little to report, so its silence leaves no doubt.
    is_silent = fleet.now - span["last"] > span["limit"] and not is_stopped
    if is_stale or is_silent or (len(own["cut_off"]) and not is_stopped):
        since = own["cut_off"]["time"].min() if len(own["cut_off"]) else span["last"]
        text = f"Nothing is known of it since {_since(since, fleet.now)}."
        if is_stopped:
            text += f" It was stopped, by {_listed(described(own['on'].head(1)))}."
        row = {"state": UNKNOWN, "since": since, "kind": None, "cause": None}
        return row, [Finding(LINK, (fleet.now - since) / HOUR, text)]
    if not is_stopped:
        since = stoppages["end"].max() if len(stoppages) else span["first"]
        row = {"state": RUNNING, "since": since, "kind": None, "cause": None}
        return row, [Finding(NONE, 0, "Running.")]
    since, stopping = stoppages["start"].iloc[-1], own["stopping"]
    forced = stopping[stopping["state"] == FORCED]
    first = (forced if len(forced) else stopping).iloc[0]
    kind, [cause] = KIND_OF_STATE[first["state"]], described(fleet.log.iloc[[first["row"]]])
    [origin] = described(fleet.log.iloc[stoppages["row"].tail(1)])
    text = f"Stopped since {_since(since, fleet.now)}, by {origin}."
    text += "" if origin == cause else f" What holds it now is {cause}."
    lasted = fleet.now - since
    if kind == UNPLANNED:
        action = VISIT if lasted > SOON else WATCH
    else:
        alike = fleet.stoppages["duration"][
            fleet.stoppages["first_alarm"] == first["code"]
        ].dropna()
        limit = max(2 * alike.quantile(0.9), OVERDUE) if len(alike) else OVERDUE
        action = VISIT if lasted > limit and kind != "weather" else WAIT
        text += f" That is a {kind} stop"
        text += f", which usually takes {_spelt(alike.median())}." if len(alike) > 2 else "."
    row = {"state": STOPPED, "since": since, "kind": kind, "cause": cause}
    return row, [Finding(action, 1e3 + lasted / HOUR, text)]


def _signs(fleet: Fleet, own: dict[str, pd.DataFrame]) -> list[Finding]:
    findings, failures = [], own["failures"]
    warnings = own["on"][~own["on"].index.isin(fleet.log.index[own["stopping"]["row"]])]
    if len(warnings):
        # One that has been on for months is known, or has lost its end.
        is_news = (fleet.now - warnings["time"]).between(24 * HOUR, 4 * WEEK).any()
        text = f"Warnings that are on: {_listed(described(warnings))}."
        findings.append(Finding(WATCH if is_news else NONE, len(warnings), text))
    if len(failures) >= REPEATS:
        causes = described(fleet.log.iloc[failures["row"]]).value_counts()
        down = (failures["end"].fillna(fleet.known_until) - failures["start"]).sum()
        text = (
            f"{len(failures)} unplanned stoppages in the last week, for {_spelt(down)}; "
            f"{causes.iloc[0]} began with {causes.index[0]}."
        )
        action = PLAN if causes.iloc[0] >= REPEATS else WATCH
        findings.append(Finding(action, len(failures) + down / HOUR, text))
    for rise in own["rising"].head(2).itertuples():
        text = (
            f"Rising: {rise.alarm} came in {rise.hours} different hours last week. Usual are "
            f"{rise.own:.1f} a week here, and other turbines had {rise.fleet:.1f}."
        )
        findings.append(Finding(WATCH, rise.hours, text))
    return findings


def _listed(alarms: pd.Series) -> str:
    more = f" and {len(alarms) - LISTED} more" if len(alarms) > LISTED else ""
    return ", ".join(alarms.head(LISTED)) + more


def _spelt(duration: pd.Timedelta) -> str:
    return spell_duration(duration.total_seconds())


def _since(time: pd.Timestamp, now: pd.Timestamp) -> str:
    return f"{time:%a %Y-%m-%d %H:%M} ({_spelt(now - time)})"
