"""The picture of a radar's frequency map."""

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from windml.clutter.archive.persistence import known_turbines, persistent_clusters
from windml.clutter.grid import scan_time
from windml.clutter.io.frequency_maps import persistent_gates
from windml.clutter.report import NO_DATA, TURBINE_COLOUR, RadarMap, map_panels
from windml.datasets.tables.read import TableSource
from windml.errors import counted
from windml.reporting.style import BLUE, GREY, styled

MARKED = 20  # Clusters. Near mountains there are hundreds, whose marks would hide the map.
MIN_REACH, MARGIN = 50, 10  # Kilometres.
SCALE = ("Wistia", 0, 100)  # Light throughout, so that turbines show on it.


@styled
def plot_frequency(
    frequency: xr.Dataset, turbines: TableSource | None = None, *, range_km: float | None = None
) -> Figure:
    """Map how often each gate is flagged, and mark the clusters that no turbine explains.

    Parameters
    ----------
    frequency : xarray.Dataset
        One radar's entry in `Archive.frequency`.
    turbines : pandas.DataFrame or path, optional
        Known turbines, which are drawn.
    range_km : float, optional
        How far the map reaches from the radar. By default it holds every cluster.

    Examples
    --------
    >>> from windml.clutter import simulate_scans
    >>> [sweep], turbines = simulate_scans(1)
    >>> often = sweep.assign(frequency=1.0 * (sweep.DBZH > 48)).assign_attrs(scans=5)
    >>> plot_frequency(often, turbines[40:]).savefig("frequency.png")
    """
    known = None if turbines is None else known_turbines(frequency, turbines)
    clusters = persistent_clusters(frequency, known)
    if range_km is None:
        ranges = frequency["range"].values[persistent_gates(frequency).any(axis=0)]
        range_km = max(MIN_REACH, ranges.max(initial=0) / 1000 + MARGIN)
    percent = 100 * frequency["frequency"]
    area = RadarMap(frequency.assign(DBZH=percent), None, range_km)
    figure, [axes] = map_panels(1, 1, 7.6)
    area.draw(axes, percent.where(percent > 0), "Scans that flag a gate (%)", SCALE)
    area.draw_graticule(axes)
    if known is not None:
        east, north = area.places(known["latitude"], known["longitude"]).T
        axes.scatter(east, north, s=2, color=TURBINE_COLOUR, linewidths=0, label="Known turbine")
        clusters = clusters[~clusters["explained"]]
    _mark(axes, area, clusters, "persistent cluster" if known is None else "unexplained cluster")

    scans, latest = counted(frequency.attrs["scans"], "scan"), scan_time(frequency)
    site = frequency.attrs.get("site", "")
    figure.suptitle(f"{site}   {scans} up to {latest:%Y-%m-%d %H:%M} UTC", size=13)
    never = Patch(facecolor=NO_DATA, edgecolor=GREY, label="Never flagged, or not scanned")
    keys = [never, *axes.get_legend_handles_labels()[0]]
    figure.legend(handles=keys, loc="lower center", ncols=len(keys))
    return figure


def _mark(axes: Axes, area: RadarMap, clusters: pd.DataFrame, kind: str) -> None:
    """Ring the largest clusters."""
    largest, label = clusters.head(MARKED), counted(len(clusters), kind)
    if len(clusters) > MARKED:
        label = f"The {MARKED} largest of {label}"
    east, north = area.places(largest["latitude"], largest["longitude"]).T
    axes.scatter(east, north, s=220, facecolors="none", edgecolors=BLUE, label=label)
