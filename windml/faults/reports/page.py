"""The fleet report as a page: first where to send the crew, and last how good the model is."""

import pandas as pd

from windml.errors import counted
from windml.faults.fleet.accounts import UNSTATED
from windml.faults.fleet.silence import last_moment
from windml.faults.fleet.status import NONE, RUNNING, STOPPED, UNKNOWN
from windml.faults.forecaster import FaultForecaster
from windml.faults.health.monitor import HealthMonitor
from windml.faults.logs.read import Time, as_log, as_time
from windml.faults.logs.sources import Sources
from windml.faults.reports.diagnostics import model_sections
from windml.faults.reports.health import health_section
from windml.faults.reports.plots import plot_downtime, plot_stops
from windml.faults.reports.summary import FleetReport, fleet_report
from windml.faults.risk.model import DEFAULT_HORIZONS, Horizons
from windml.faults.stoppages.marking import Patterns, as_list, no_stops
from windml.files import PathLike
from windml.reporting.page import Part, Section, write_page

MAX_ROWS = 15
COUNTED = "Only the alarms that the log marks as stops, or that were named as such, are counted."
UNREAD = "Turbines and stops may be missing from this report."
SPANS = {"downtime_hours": "downtime", "mtbf_hours": "MTBF", "mttr_hours": "MTTR"}


def write_report(
    model: FaultForecaster | None,
    log: Sources,
    path: PathLike,
    *,
    since: Time | None = None,
    at: Time | None = None,
    horizons: Horizons = DEFAULT_HORIZONS,
    stops: Patterns = None,
    exclude: Patterns = None,
    restarts: Patterns = None,
    scada: Sources | None = None,
    price: float | None = None,
    health: HealthMonitor | None = None,
) -> FleetReport | None:
    """Write `fleet_report` as one self-contained HTML page, which begins with the visit list.

    Parameters
    ----------
    model : FaultForecaster or None
        With a fitted one, the page ends with its forecasts and the scores that it has stored.
    log : pandas.DataFrame or path
        As for `read_log`.
    path : path
        The file to write.
    since, at, stops, exclude, restarts, scada, price, health : optional
        As for `fleet_report`.
    horizons : list of str
        As for `FaultForecaster.risk`.

    Returns
    -------
    FleetReport or None
        None for a model's page on a log that marks no stops, which has only its forecasts.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> len(write_report(None, simulate_log(n_turbines=2, days=20), "fleet.html").status)
    2
    """
    log = as_log(log)
    if model is not None and not ("stop" in log or as_list(stops) or as_list(model.stops)):
        report, now = None, at or last_moment(log)
        sections = [Section("Visit list", [f"Not available. {no_stops(log)}"])]
    else:
        patterns = {"stops": stops, "exclude": exclude, "restarts": restarts}
        report = fleet_report(
            log, model, since=since, at=at, **patterns, scada=scada, price=price, health=health
        )
        now, sections = report.at, _fleet_sections(report)
    if unread := log.attrs.get("unread"):
        sections.insert(0, Section("Files that could not be read", [UNREAD, *unread]))
    if model is not None:
        sections += model_sections(model, log, now, horizons)
    write_page(path, f"Fleet report, {as_time(now, log):%A %Y-%m-%d %H:%M %Z}".strip(), sections)
    return report


def _fleet_sections(report: FleetReport) -> list[Section]:
    period = f"From {report.since:%Y-%m-%d %H:%M} to {report.at:%Y-%m-%d %H:%M}."
    worst = report.by_turbine.sort_values("downtime_hours", ascending=False)
    repeats = _shown(report.repeats.head(MAX_ROWS))
    return [
        Section("Visit list", _visits(report)),
        *([] if report.health is None else [health_section(report.health)]),
        Section("This week", [_shown(report.weeks)]),
        Section("Stops", [period, plot_stops(report)]),
        Section("Downtime", [f"{period} {COUNTED}", *_downtime(report)]),
        Section(
            "Repeat offenders",
            [repeats if len(repeats) else "No turbine failed three times for one cause."],
        ),
        Section("Turbines", [_shown(worst)]),
    ]


def _visits(report: FleetReport) -> list[Part]:
    states, visits = report.status["state"], report.visits
    counts = [f"{(states == state).sum():,} {state}" for state in (STOPPED, UNKNOWN, RUNNING)]
    parts: list[Part] = [f"{counted(len(states), 'turbine')}: {', '.join(counts)}."]
    if len(visits):
        parts.append(visits.rename(columns={"action": "what to do", "reason": "why"}))
    if fine := (report.status["action"] == NONE).sum():
        which = f"the other {fine:,}" if len(visits) else "any of them"
        parts.append(f"The log shows no need to visit {which}.")
    return parts


def _downtime(report: FleetReport) -> list[Part]:
    if report.by_kind.empty:
        return ["The log shows no stop in this period."]
    parts: list[Part] = []
    tables = {"kind": report.by_kind, "cause": report.by_cause, "component": report.by_component}
    for by, table in tables.items():
        if by == "component" and (table[by] == UNSTATED).all():
            parts.append("The log names no components.")
            continue
        top = table.head(MAX_ROWS).drop(columns=["availability", "technical_availability"])
        parts += [plot_downtime(top, by)] if by != "kind" else []
        parts.append(_shown(top.drop(columns=["unknown_hours", "mtbf_hours"])))
    if not report.by_kind["lost_kwh_at_least"].count():
        parts.append("The lost energy is unknown. It needs each turbine's power, from SCADA data.")
    return parts


def _shown(table: pd.DataFrame) -> pd.DataFrame:
    """Spell a table of accounts for a reader."""
    shown = table.drop(columns=["known_hours", "lost_kwh_at_least"], errors="ignore")
    for name in shown.columns[shown.columns.str.endswith("_hours")]:
        shown[name] = pd.to_timedelta(shown[name].round(4), "h")
    for name in shown.columns[shown.columns.str.endswith("availability")]:
        shown[name] = shown[name].map("{:.1%}".format, na_action="ignore")
    if "lost_kwh" in table:
        least = table["lost_kwh_at_least"]
        partly = least.map("at least {:,.0f}".format, na_action="ignore")
        partly = partly.astype(object).fillna("unknown")
        exact = table["lost_kwh"].map("{:,.0f}".format, na_action="ignore")
        shown["lost_kwh"] = exact.astype(object).fillna(partly)
        shown = shown if least.count() else shown.drop(columns="lost_kwh")
    if "lost_money" in table:
        money = table["lost_money"].map("{:,.0f}".format, na_action="ignore")
        shown["lost_money"] = money.astype(object).fillna("unknown")
    return shown.rename(columns={**SPANS, "unknown_hours": "time unknown", "lost_kwh": "lost kWh"})
