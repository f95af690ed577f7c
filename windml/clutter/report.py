"""Maps of a sweep with its detections, and the forest's feature importance."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from cmweather import cm_colorblind
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch
from matplotlib.ticker import MaxNLocator

from windml.arrays import Floats
from windml.clutter.grid import check_same_grid, ground_range, map_positions, nearest, scan_time
from windml.clutter.io.read import MOMENTS, as_sweep
from windml.clutter.io.turbines import as_turbines, standing_turbines
from windml.clutter.paper.forest import ClutterForest
from windml.core.estimator import Model
from windml.datasets.tables.read import TableSource
from windml.errors import InputError, check_range
from windml.reporting.plots import plot_bars
from windml.reporting.style import GREY, styled

Scale = tuple[Colormap | str, float, float]  # The colours, and the values at their ends.
SCALES: dict[str, Scale] = {
    "DBZH": (cm_colorblind.cmap_d["HomeyerRainbow"], -10, 65),
    "VRADH": ("RdYlBu_r", -30, 30),
    "WRADH": ("YlGnBu", 0, 12),
    "ZDR": ("Spectral_r", -4, 6),
    "PHIDP": ("twilight", 0, 360),
    "RHOHV": ("viridis_r", 0.4, 1.05),
}
UNITS = {"m s-1": " (m/s)", "degrees": " (°)", "1": "", "dB": " (dB)", "dBZ": " (dBZ)"}
PIXELS = 800
TURBINE_COLOUR, NO_DATA = "#C2009E", "#F1F1F1"


def map_panels(rows: int, columns: int, side: float) -> tuple[Figure, list[Axes]]:
    """Lay out square maps of so many inches. A layout engine would double the time to draw."""
    width, height = 1.06 * side + 1.4, side + 0.85  # With the labels and the colour bar.
    figure = Figure(figsize=(columns * width, rows * height + 0.75))
    figure.set_layout_engine("none")
    across, up = figure.get_size_inches()
    corners = [
        (column * width + 0.75, row * height + 0.9)
        for row in reversed(range(rows))
        for column in range(columns)
    ]
    with rc_context({"axes.titley": 1}):
        panels = [
            figure.add_axes((x / across, y / up, side / across, side / up)) for x, y in corners
        ]
    for axes in panels:
        axes.xaxis.set_label_coords(0.5, -0.3 / side)
        axes.yaxis.set_label_coords(-0.48 / side, 0.5)
    return figure, panels


class RadarMap:
    """A square map around the radar, on which fields are drawn by their nearest gate."""

    def __init__(self, sweep: xr.Dataset, turbines: TableSource | None, range_km: float) -> None:
        check_range("range_km", range_km, 1, 1000)
        self.sweep = sweep
        distances = ground_range(sweep) / 1000
        self.reach = min(range_km, distances[-1])
        self.axis = np.linspace(-self.reach, self.reach, PIXELS)
        east, north = np.meshgrid(self.axis, self.axis, sparse=True)
        bearing = np.degrees(np.arctan2(-east, -north)) + 180
        self.rays, on_ray = nearest(sweep["azimuth"].values, bearing, 360)
        self.gates, on_gate = nearest(distances, np.sqrt(east**2 + north**2))
        self.covered = on_ray & on_gate
        self.turbines = None
        if turbines is not None:
            standing = standing_turbines(as_turbines(turbines), scan_time(sweep))
            self.turbines = self.places(standing["latitude"], standing["longitude"])

    def places(self, latitude: pd.Series, longitude: pd.Series) -> Floats:
        """Return the kilometres east and north of those points that lie on the map."""
        places = map_positions(self.sweep, latitude, longitude) / 1000
        return places[np.abs(places).max(axis=1) < self.reach]

    def pixels(self, field: xr.DataArray) -> Floats:
        """Return a field's value at each pixel."""
        check_same_grid(self.sweep, field)
        return np.where(self.covered, field.values[self.rays, self.gates], np.nan)

    def draw(
        self, axes: Axes, field: xr.DataArray, label: str, scale: Scale, dots: bool = True
    ) -> None:
        """Draw a field, with range rings and, if ``dots``, the turbines."""
        colours, low, high = scale
        square = (-self.reach, self.reach, -self.reach, self.reach)
        image = axes.imshow(
            self.pixels(field), colours, vmin=low, vmax=high, extent=square, origin="lower",
            interpolation="nearest", interpolation_stage="data",
        )  # fmt: skip
        axes.figure.colorbar(image, axes.inset_axes((1.02, 0.06, 0.04, 0.88)), label=label)
        axes.set(xlabel="East of the radar (km)", ylabel="North of the radar (km)")
        axes.set(facecolor=NO_DATA, xlim=square[:2], ylim=square[2:])
        axes.spines[:].set_visible(True)
        for radius in MaxNLocator(4, steps=[1, 2.5, 5]).tick_values(0, self.reach)[1:]:
            axes.add_patch(Circle((0, 0), radius, fill=False, color=GREY, linewidth=0.5))
        axes.plot(0, 0, "k+")
        if dots and self.turbines is not None:
            east, north = self.turbines.T
            area = 0.6 * min(1, 120 / self.reach) ** 2  # Or a wide map's farms hide their echoes.
            axes.scatter(east, north, s=area, color=TURBINE_COLOUR, linewidths=0)

    def draw_moment(self, axes: Axes, name: str, found: xr.Dataset | None) -> None:
        """Draw a moment of the sweep, with any detections outlined."""
        long_name, unit, *_ = MOMENTS[name]
        field = self.sweep[name] % 360 if name == "PHIDP" else self.sweep[name]
        self.draw(axes, field, long_name + UNITS[unit], SCALES[name])
        if found is not None:
            self.outline(axes, found["mask"])

    def outline(self, axes: Axes, mask: xr.DataArray) -> None:
        """Outline the gates of a mask."""
        if (flagged := self.pixels(mask) == 1).any():
            axes.contour(self.axis, self.axis, flagged, [0.5], colors="black", linewidths=0.5)

    def draw_graticule(self, axes: Axes) -> None:
        """Draw and label lines of latitude and longitude."""
        latitude, longitude = float(self.sweep["latitude"]), float(self.sweep["longitude"])
        half = self.reach / 111 * np.array([1, 1 / np.cos(np.radians(latitude))])
        span = np.linspace(-1.2, 1.2, 120)
        text: dict[str, Any] = {"fontsize": 7, "color": "#374151", "clip_on": True, "va": "bottom"}
        line: dict[str, Any] = {"color": GREY, "linewidth": 0.4, "linestyle": ":"}
        edge, round_values = -0.985 * self.reach, MaxNLocator(6, steps=[1, 2, 5]).tick_values
        for value in round_values(*latitude + half[0] * span[[0, -1]]):
            east, north = map_positions(self.sweep, value, longitude + half[1] * span).T / 1000
            axes.plot(east, north, **line)
            label = f"{abs(value):g}°{'NS'[int(value < 0)]}"
            axes.text(edge, float(np.interp(edge, east, north)), label, **text)
        for value in round_values(*longitude + half[1] * span[[0, -1]]):
            east, north = map_positions(self.sweep, latitude + half[0] * span, value).T / 1000
            axes.plot(east, north, **line)
            label = f"{abs(value):g}°{'EW'[int(value < 0)]}"
            axes.text(float(np.interp(edge, north, east)), edge, label, ha="center", **text)

    def finish(self, figure: Figure, flagged: bool, grey_means: str) -> Figure:
        """Add the title and the legend."""
        time = scan_time(self.sweep)
        site, elevation = self.sweep.attrs.get("site", ""), float(self.sweep["elevation"])
        figure.suptitle(f"{site}   {time:%Y-%m-%d %H:%M} UTC   {elevation:.1f}° elevation", size=13)
        keys: list[Artist] = [Patch(facecolor=NO_DATA, edgecolor=GREY, label=grey_means)]
        if flagged:
            keys.append(Patch(fill=False, edgecolor="black", label="Flagged as turbine clutter"))
        if self.turbines is not None:
            keys.append(Line2D([], [], color=TURBINE_COLOUR, marker=".", ls="", label="Turbine"))
        figure.legend(handles=keys, loc="lower center", ncols=len(keys))
        return figure


@styled
def plot_detection(
    sweep: xr.Dataset,
    found: xr.Dataset,
    turbines: TableSource | None = None,
    *,
    range_km: float = 120,
) -> Figure:
    """Map the reflectivity with the flagged gates outlined, beside the probability.

    Parameters
    ----------
    sweep : xarray.Dataset
        From `read_sweep`.
    found : xarray.Dataset
        From `ClutterDetector.detect`.
    turbines : pandas.DataFrame or path, optional
        Turbines to mark, if they stood at the time of the scan.
    range_km : float
        How far the map reaches from the radar.

    Examples
    --------
    >>> from windml.clutter import ClutterDetector, simulate_scans
    >>> [sweep], turbines = simulate_scans(1)
    >>> found = ClutterDetector("fuzzy").fit(sweep, turbines).detect(sweep)
    >>> plot_detection(sweep, found, turbines).savefig("map.png")
    """
    area = RadarMap(as_sweep(sweep), turbines, range_km)
    figure, (left, right) = map_panels(1, 2, 5.8)
    area.draw_moment(left, "DBZH", found)
    area.draw(right, found["probability"], "Probability", ("YlOrBr", 0, 1))
    left.set_title("Reflectivity")
    threshold = found["mask"].attrs.get("threshold")
    right.set_title("Turbine clutter" + (f", flagged above {threshold:.2f}" if threshold else ""))
    for axes in (left, right):
        area.draw_graticule(axes)
    return area.finish(figure, flagged=True, grey_means="No echo (left), not assessed (right)")


@styled
def plot_moments(
    sweep: xr.Dataset,
    found: xr.Dataset | None = None,
    turbines: TableSource | None = None,
    *,
    range_km: float = 120,
) -> Figure:
    """Map the six moments, with detections and turbines as in `plot_detection`.

    Examples
    --------
    >>> from windml.clutter import simulate_scans
    >>> [sweep], turbines = simulate_scans(1)
    >>> plot_moments(sweep, turbines=turbines).savefig("moments.png")
    """
    area = RadarMap(as_sweep(sweep), turbines, range_km)
    figure, panels = map_panels(2, 3, 4.3)
    for axes, name in zip(panels, MOMENTS, strict=True):
        if name in area.sweep:
            area.draw_moment(axes, name, found)
        else:
            axes.set_axis_off()
        axes.set_title(name if name in area.sweep else f"{name} is not available")
    return area.finish(figure, flagged=found is not None, grey_means="No data")


@styled
def plot_repair(
    clean: xr.Dataset, turbines: TableSource | None = None, *, range_km: float = 120
) -> Figure:
    """Map the reflectivity before and after `repair`, and the difference.

    Turbines are marked on the first map, and beneath the difference. The options are
    `plot_detection`'s.

    Examples
    --------
    >>> from windml.clutter import repair, simulate_scans
    >>> [sweep], _ = simulate_scans(1)
    >>> plot_repair(repair(sweep, sweep.assign(mask=sweep.DBZH > 40))).savefig("repair.png")
    """
    area, (figure, panels) = RadarMap(as_sweep(clean), turbines, range_km), map_panels(1, 3, 5.3)
    before, after, difference = panels
    measured, repaired = area.sweep["DBZH_ORIGINAL"], area.sweep["DBZH"]
    changed, faintest = area.sweep["repaired"] > 0, SCALES["DBZH"][1]
    removed = (measured - repaired.fillna(faintest)).clip(0).where(changed)
    area.draw(before, measured, "Reflectivity (dBZ)", SCALES["DBZH"])
    area.draw(after, repaired, "Reflectivity (dBZ)", SCALES["DBZH"], dots=False)
    label = f"Reflectivity removed (dB; no echo counts as {faintest} dBZ)"
    area.draw(difference, removed, label, ("viridis_r", 0, 50))
    difference.images[0].set_zorder(1.5)  # Over the turbines.
    for axes, title in zip(panels, ("Measured", "Repaired", "Difference"), strict=True):
        area.draw_graticule(axes)
        axes.set_title(title)
    area.outline(before, changed)
    return area.finish(
        figure, flagged=True, grey_means="No echo or left missing; no change (right)"
    )


def plot_importance(model: Model) -> Figure:
    """Draw the importance of each feature, for a fitted forest or a detector that holds one.

    Examples
    --------
    >>> from windml.clutter import ClutterDetector, simulate_scans
    >>> plot_importance(ClutterDetector.paper().fit(*simulate_scans(1))).savefig("features.png")
    """
    forest = getattr(model, "classifier_", model)
    if not (isinstance(forest, ClutterForest) and hasattr(forest, "importances_")):
        raise InputError("Only a fitted forest has feature importances.")
    labels = {"impurity": "Mean decrease in impurity", "permutation": "Loss of out-of-bag accuracy"}
    title = f"Feature importance (the first {len(forest.features_)} are kept)"
    return plot_bars(forest.importances_.rename(columns=labels), title)
