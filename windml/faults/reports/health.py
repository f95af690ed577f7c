"""A health monitor's alerts in words and plots, for its own page and for the visit list."""

import pandas as pd
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure

from windml.errors import counted
from windml.faults.fleet.status import PLAN, WATCH, Finding
from windml.faults.health.findings import DRIFT, ICING, JUMP, NOT_ASSESSED, Health
from windml.faults.health.signals import POWER
from windml.files import PathLike
from windml.reporting.page import Part, Section, write_page
from windml.reporting.plots import shorten
from windml.reporting.style import BLUE, GREY, RED, styled

MAX_PLOTS, BEFORE, AFTER = 20, pd.Timedelta(days=30), pd.Timedelta(days=10)


def in_words(alert: pd.Series) -> str:
    """Say what an alert means."""
    start, end = (f"{alert[edge]:%Y-%m-%d}" for edge in ("start", "end"))
    when = f"since {start}" if alert["open"] else f"from {start} until {end}"
    signal, excess = alert["signal"], alert["excess"]
    if alert["kind"] == DRIFT and excess < 0:
        return f"{signal} has sunk by up to {-excess:.1f} °C, {when}. Check the sensor first."
    if alert["kind"] == DRIFT:
        return f"{signal} is up to {excess:.1f} °C hotter than its load explains, {when}."
    if alert["kind"] == JUMP:
        return f"{signal} jumped by {excess:+.1f} °C, {when}. Check the sensor first."
    cause = "in freezing air, which may be icing" if alert["kind"] == ICING else "for the wind"
    return f"The power is low {cause}, {when}; {alert['lost_kwh']:,.0f} kWh were lost."


def health_findings(health: Health) -> dict[str, list[Finding]]:
    """Return what the open alerts, and the signals that were not assessed, add to a visit list."""
    findings: dict[str, list[Finding]] = {}
    for _, alert in health.alerts[health.alerts["open"]].iterrows():
        weight = 1 if alert["signal"] == POWER else 10 * abs(alert["excess"])
        finding = Finding(PLAN if alert["kind"] == DRIFT else WATCH, weight, in_words(alert))
        findings.setdefault(alert["turbine"], []).append(finding)
    total = health.signals["signal"].nunique()
    for turbine, reasons in _not_assessed(health).groupby("turbine")["reason"]:
        text = f"{len(reasons)} of its {total} signals could not be assessed: {reasons.iloc[-1]}."
        findings.setdefault(turbine, []).append(Finding(WATCH, 0, text))
    return findings


def _not_assessed(health: Health) -> pd.DataFrame:
    return health.signals[health.signals["status"] == NOT_ASSESSED]


@styled
def plot_alert(health: Health, number: int = 0) -> Figure:
    """Draw one of the alerts' signal as measured and expected, beside the other turbines.

    Examples
    --------
    >>> from windml.faults import HealthMonitor, simulate_scada
    >>> scada = simulate_scada(2, 50, drift=20)
    >>> model = HealthMonitor(steps=60, random_state=0).fit(scada[scada.time < "2024-02-05"])
    >>> plot_alert(model.assess(scada)).savefig("alert.png")
    """
    alert = health.alerts.iloc[number]
    turbine, unit = alert["turbine"], "kW" if alert["signal"] == POWER else "°C"
    measured, expected = (
        table[alert["signal"]]
        .unstack("turbine")
        .asfreq("6h")
        .loc[alert["start"] - BEFORE : alert["end"] + AFTER]
        for table in (health.measured, health.expected)
    )
    figure, line = Figure(figsize=(10, 4.2)), {"marker": ".", "markersize": 3, "linewidth": 1}
    above, below = figure.subplots(2, sharex=True)
    above.plot(measured[turbine], color=RED, label=f"{shorten(turbine)}, measured", **line)
    above.plot(expected[turbine], color=BLUE, label="Expected", **line)
    excess = measured - expected
    for place, other in enumerate(excess.columns.drop(turbine)):
        below.plot(
            excess[other], color=GREY, alpha=0.5, lw=0.7, label=None if place else "Other turbines"
        )
    below.plot(excess[turbine], color=RED, **line)
    for axes, label in ((above, "Alert"), (below, None)):
        axes.axvspan(alert["start"], alert["end"], color=RED, alpha=0.1, label=label)
    above.set(ylabel=unit, title=f"{shorten(turbine)}: {shorten(alert['signal'], 70)}")
    below.set_ylabel(f"Less expected ({unit})")
    below.xaxis.set_major_formatter(ConciseDateFormatter(below.xaxis.get_major_locator()))
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def health_section(health: Health) -> Section:
    """Return the alerts with their plots, the open ones first, and what was not assessed."""
    alerts, unknown = health.alerts, _not_assessed(health)
    assessed = f"{len(health.signals) - len(unknown):,} of {counted(len(health.signals), 'signal')}"
    parts: list[Part] = [
        f"{counted(len(alerts), 'alert')}, of which {alerts['open'].sum():,} open. "
        f"{assessed} could be assessed."
    ]
    order = alerts.sort_values(["open", "end"], ascending=False).index
    for number in order[:MAX_PLOTS]:
        parts += [
            f"{alerts['turbine'][number]}: {in_words(alerts.loc[number])}",
            plot_alert(health, number),
        ]
    if len(order) > MAX_PLOTS:
        parts += ["The other alerts:", alerts.loc[order[MAX_PLOTS:]]]
    if len(unknown):
        table = unknown.groupby(["turbine", "reason"], as_index=False)["signal"].agg(", ".join)
        parts += ["Not assessed, and so not known to be healthy:", table]
    return Section("Component health", parts)


def write_health(health: Health, path: PathLike) -> None:
    """Write the result of `HealthMonitor.assess` as one self-contained HTML page.

    Examples
    --------
    >>> from windml.faults import HealthMonitor, simulate_scada
    >>> scada = simulate_scada(1, 31, drift=0)
    >>> write_health(HealthMonitor(steps=20).fit(scada).assess(scada), "health.html")
    """
    write_page(path, "Health report", [health_section(health)])
