"""The fleet report's figures."""

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.dates import ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from windml.faults.reports.summary import FleetReport
from windml.reporting.plots import shorten
from windml.reporting.style import BLUE, GREEN, ORANGE, RED, styled

COLOURS = {  # In the order of drawing.
    "unknown": "#D1D5DB",
    "weather": "#56B4E9",
    "planned": BLUE,
    "manual": GREEN,
    "grid": ORANGE,
    "unplanned": RED,
}
MAX_TURBINES = 120


@styled
def plot_stops(report: FleetReport) -> Figure:
    """Draw each turbine's stops by kind; in a large fleet, of those that stood most."""
    names = report.by_turbine.nlargest(MAX_TURBINES, "downtime_hours")["turbine"].sort_values()
    spans = report.spans[report.spans["turbine"].isin(names)]
    crowded = len(names) > 30
    figure = Figure(figsize=(10, 1.4 + len(names) * (0.12 if crowded else 0.28)))
    axes, (left, right) = figure.subplots(), _days(pd.Series([report.since, report.at]))
    for kind, colour in COLOURS.items():
        own = spans[spans["kind"] == kind]
        start, row = _days(own["start"]), pd.Index(names).get_indexer(own["turbine"])
        end = np.maximum(_days(own["end"]), start + (right - left) / 600)  # Any stop can be seen.
        corners = np.stack([[start, start, end, end], row + 0.38 * np.c_[[-1, 1, 1, -1]]])
        axes.add_collection(PolyCollection(list(corners.T), facecolors=colour, linewidths=0))
    axes.set(xlim=(left, right), ylim=(len(names) - 0.4, -0.6), title="Stops by kind")
    axes.set_yticks(range(len(names)), names.map(shorten), fontsize=6.5 if crowded else 9)
    axes.xaxis_date()
    axes.xaxis.set_major_formatter(ConciseDateFormatter(axes.xaxis.get_major_locator()))
    handles = [Patch(color=colour, label=kind) for kind, colour in reversed(COLOURS.items())]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(COLOURS))
    return figure


@styled
def plot_downtime(table: pd.DataFrame, by: str) -> Figure:
    """Draw the downtime and any lost energy in a table from `reliability`."""
    panels = {"Downtime (h)": table["downtime_hours"]}
    if table["lost_kwh"].count():
        panels["Lost energy (MWh), where known"] = table["lost_kwh"] / 1000
    figure = Figure(figsize=(10, 1 + 0.27 * len(table)))
    every = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    colours = table["kind"].map(COLOURS).tolist() if "kind" in table else BLUE
    for axes, (name, values) in zip(every, panels.items(), strict=True):
        axes.barh(range(len(table)), values.fillna(0), color=colours)
        axes.set_xlabel(name)
    every[0].set_yticks(range(len(table)), table[by].map(lambda name: shorten(name, 55)))
    every[0].invert_yaxis()
    figure.suptitle(f"Downtime by {by}")
    return figure


def _days(times: pd.Series) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
    """Return matplotlib's numbers for the times on the log's own clock."""
    return np.asarray(date2num(times.dt.tz_localize(None).to_numpy()))
