"""The tables of the fleet report, which are also a daily job's JSON."""

from dataclasses import dataclass, field

import pandas as pd

from windml.errors import InputError
from windml.faults.fleet.accounts import NO_DATA, causes
from windml.faults.fleet.moment import Fleet
from windml.faults.fleet.reliability import Accounts
from windml.faults.fleet.silence import DAY, has_ended
from windml.faults.fleet.status import NONE, VISIT, WATCH, Finding, status_of
from windml.faults.fleet.warning_signs import WEEK
from windml.faults.forecaster import FaultForecaster
from windml.faults.health.findings import ABSENT, Health, not_assessed
from windml.faults.health.monitor import HealthMonitor
from windml.faults.logs.read import Time, as_time
from windml.faults.logs.scada import scada_for
from windml.faults.logs.sources import Sources
from windml.faults.reports.health import health_findings
from windml.faults.stoppages.marking import Patterns

PERIOD, HOUR = pd.Timedelta(days=30), pd.Timedelta(hours=1)


@dataclass
class FleetReport:
    """What `fleet_report` found. The downtime's tables are as from `reliability`.

    Attributes
    ----------
    since, at : pandas.Timestamp
        The period.
    status : pandas.DataFrame
        As from `fleet_status`, with the model's triage of what stands.
    weeks : pandas.DataFrame
        The fleet's last seven days, and the seven before.
    by_turbine, by_kind, by_cause, by_component : pandas.DataFrame
        The period's downtime.
    repeats : pandas.DataFrame
        Each ``turbine`` and ``cause`` with three unplanned stoppages or more in the period.
    triage : pandas.DataFrame or None
        As from `FaultForecaster.triage`, for the open stoppages.
    health : Health or None
        As from `HealthMonitor.assess`.
    spans : pandas.DataFrame
        The times in which a turbine stood or was not heard of.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> fleet_report(simulate_log(2, 20)).weeks.week.tolist()
    ['Last 7 days', 'The 7 before']
    """

    since: pd.Timestamp
    at: pd.Timestamp
    status: pd.DataFrame
    weeks: pd.DataFrame
    by_turbine: pd.DataFrame
    by_kind: pd.DataFrame
    by_cause: pd.DataFrame
    by_component: pd.DataFrame
    repeats: pd.DataFrame
    triage: pd.DataFrame | None
    health: Health | None
    spans: pd.DataFrame = field(repr=False)

    @property
    def visits(self) -> pd.DataFrame:
        """The turbines that need something, the neediest first."""
        return self.status[self.status["action"] != NONE][["turbine", "action", "reason"]]

    @property
    def summary(self) -> dict[str, object]:
        """What ``windml faults report --json`` prints."""
        tables = {name: table for name, table in vars(self).items() if name != "spans"}
        times = {"since": self.since.isoformat(), "at": self.at.isoformat()}
        if self.health is not None:
            tables["health"] = {"alerts": self.health.alerts, "signals": self.health.signals}
        return {"visits": self.visits, **tables, **times}


def fleet_report(
    log: Sources,
    model: FaultForecaster | None = None,
    *,
    since: Time | None = None,
    at: Time | None = None,
    stops: Patterns = None,
    exclude: Patterns = None,
    restarts: Patterns = None,
    scada: Sources | None = None,
    price: float | None = None,
    health: HealthMonitor | None = None,
) -> FleetReport:
    """Work out where to send the crew, and what the fleet's stops have cost.

    Parameters
    ----------
    log : pandas.DataFrame or path
        As for `read_log`.
    model : FaultForecaster, optional
        It triages the open stoppages, and supplies the three lists below if they are not given.
    since, at : datetime-like, optional
        By default, the 30 days up to the last time in the log.
    stops, exclude, restarts, scada, price : optional
        As for `reliability`.
    health : HealthMonitor, optional
        A fitted one. Its alerts on ``scada``, which needs all its signals, join the visit list.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> list(fleet_report(simulate_log(2, 20)).visits)
    ['turbine', 'action', 'reason']
    """
    if model is not None:
        stops, exclude, restarts = (
            stops or model.stops,
            exclude or model.exclude,
            restarts or model.restarts,
        )
    fleet = Fleet.at(log, at, stops, exclude, restarts)
    first = fleet.log["time"].iloc[0]
    begin = _start_of(PERIOD, fleet.now, first) if since is None else as_time(since, fleet.log)
    triage = None
    if model is not None and model.triage_ and not has_ended(fleet.log, fleet.now):
        triage = model.triage(fleet.log, fleet.now, at=fleet.now)
    findings, assessed = {} if triage is None else _triaged(triage), None
    if scada is not None:  # Read once, for the period and both weeks.
        scada = scada_for(fleet.log, scada, signals=health is not None)
    if health is not None:
        if scada is None:
            raise InputError("The health monitor needs SCADA data. Give it with scada= (--scada).")
        assessed = health.assess(scada, begin, at=fleet.now)
        absent = fleet.spans.index.difference(assessed.signals["turbine"].unique())
        assessed.signals = pd.concat(
            [assessed.signals, not_assessed(list(absent), list(health.limits_), ABSENT)],
            ignore_index=True,
        )
        for turbine, found in health_findings(assessed).items():
            findings[turbine] = findings.get(turbine, []) + found
    accounts = Accounts(fleet, begin, "fleet", scada, price)
    spans = accounts.spans[accounts.spans["state"] >= NO_DATA]
    return FleetReport(
        begin,
        fleet.now,
        status_of(fleet, findings),
        _weeks(fleet, scada, price),
        accounts.table("turbine"),
        accounts.table("kind"),
        accounts.table(["cause", "kind"]),
        accounts.table("component"),
        _repeats(fleet, begin),
        triage,
        assessed,
        spans.fillna({"kind": "unknown"})[["turbine", "start", "end", "kind"]],
    )


def _start_of(period: pd.Timedelta, end: pd.Timestamp, first: pd.Timestamp) -> pd.Timestamp:
    """Begin a period no earlier than the log does, which says nothing of the time before."""
    return max(end - period, min(first, end - DAY))


def _triaged(triage: pd.DataFrame) -> dict[str, list[Finding]]:
    findings = {}
    for row in triage[triage["open"]].itertuples():
        chances = [("of lasting over 1 h", row.over_1h), ("of lasting over 4 h", row.over_4h)]
        chances += [("of another stop within a day of its end", row.again_24h)]
        text = "Chance " + ", ".join(f"{what}: {p:.0%}" for what, p in chances if p < 1) + "."
        text += f" Similar stoppages: {row.similar}." if row.similar else ""
        findings[row.turbine] = [Finding(VISIT if row.over_4h > 0.5 else WATCH, row.over_4h, text)]
    return findings


def _weeks(fleet: Fleet, scada: Sources | None, price: float | None) -> pd.DataFrame:
    rows, first = [], fleet.log["time"].iloc[0]
    for name, end in (("Last 7 days", fleet.now), ("The 7 before", fleet.now - WEEK)):
        if end >= first:
            begin = _start_of(WEEK, end, first)
            week = Accounts(fleet, begin, "fleet", scada, price, end).table("fleet")
            week["unknown_hours"] += (begin - (end - WEEK)) / HOUR * len(fleet.spans)
            rows.append(week.assign(fleet=name).rename(columns={"fleet": "week"}))
    return pd.concat(rows, ignore_index=True)


def _repeats(fleet: Fleet, since: pd.Timestamp) -> pd.DataFrame:
    failures = fleet.failures[fleet.failures["start"] >= since]
    hours = (failures["end"].fillna(fleet.known_until) - failures["start"]) / HOUR
    groups = failures.join(causes(fleet, failures["row"])).assign(hours=hours)
    table = groups.groupby(["turbine", "cause"], as_index=False).agg(
        failures=("hours", "size"), downtime_hours=("hours", "sum"), latest=("start", "max")
    )
    return table[table["failures"] >= 3].sort_values("failures", ascending=False, ignore_index=True)
