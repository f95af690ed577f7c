"""Turbine positions from tables and GeoJSON, or from a frequency map in their place."""

import json
import warnings
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from windml.arrays import Floats
from windml.clutter.io.frequency_maps import SHARE, is_map_path, read_map_points
from windml.datasets.downloads.cache import fetch_uswtdb
from windml.datasets.tables.read import Table, TableSource, read_tables
from windml.datasets.tables.rows import describe_rows
from windml.datasets.tables.schema import Column, load_columns
from windml.datasets.tables.sheets import to_utf8
from windml.errors import DataWarning, InputError, TableError, check_file, counted, warn

TurbineSource = TableSource | xr.Dataset

COLUMNS = (
    *load_columns(Path(__file__).with_suffix(".toml")).values(),
    Column(SHARE, "number"),  # So that a map's points stay known as such in a saved table.
)
MAX_GEOJSON_BYTES = 512 << 20
OUTLINE_SPACING = 250.0  # Metres, so that every gate inside an outline is near a point.
MAX_OUTLINE_POINTS = 2_000_000
METRES_PER_DEGREE = 111_195.0


def read_turbines(source: TurbineSource, **options: Any) -> pd.DataFrame:
    """Read turbine positions.

    Parameters
    ----------
    source : path, pandas.DataFrame or xarray.Dataset
        Any table with latitude and longitude in degrees, or GeoJSON. A farm's outline in
        GeoJSON is filled with points 250 m apart. ``"uswtdb"`` stands for the US Wind Turbine
        Database, which is downloaded once into `windml.datasets.data_home`.
        A frequency map of at least three scans (``SITE.frequency.nc``, an entry of
        `Archive.frequency`, or the archive's folder) gives points about 500 m apart wherever
        clutter persists. They steer detection and repair, and are refused as labels.
    **options
        ``columns`` and the other options of `windml.datasets.read_table`.

    Returns
    -------
    pandas.DataFrame
        ``latitude``, ``longitude``, ``commissioned``, ``decommissioned`` and, if given,
        ``name``, and ``hub_height`` and ``rotor_diameter`` in metres. Where only the year of
        commissioning is known, the date is that year's end. A map's points have no dates or
        sizes, but the ``flagged_share`` of the scans.

    Examples
    --------
    >>> table = pd.DataFrame({"Lat": [41.2], "Lon": [-88.6], "Year": [2019]})
    >>> read_turbines(table).commissioned.dt.date.tolist()
    [datetime.date(2019, 12, 31)]
    """
    if isinstance(source, xr.Dataset):
        return read_map_points(source)
    if not isinstance(source, pd.DataFrame) and str(source) == "uswtdb":
        source = source if Path(source).exists() else fetch_uswtdb()
    if not isinstance(source, pd.DataFrame) and is_map_path(source):
        return read_map_points(source)
    name = None
    if not isinstance(source, pd.DataFrame) and Path(source).suffix.lower().endswith("json"):
        name, source = str(source), _read_geojson(Path(source), options.get("encoding"))
    try:
        tables = read_tables(source, COLUMNS, **options)
        for table in tables:
            _drop_unplaced(table)
            _check_positions(table)
    except TableError as error:
        raise TableError(name or error.source, error.problems) from None
    turbines = pd.concat([table.frame for table in tables], ignore_index=True)
    turbines["longitude"] -= 360 * (turbines["longitude"] > 180)
    for size in turbines.columns.intersection(["hub_height", "rotor_diameter"]):
        turbines[size] = turbines[size].where(turbines[size] >= 1)  # Registers write 0.1 for none.
    for event in ("commissioned", "decommissioned"):
        dates = turbines.get(event, pd.Series(pd.NaT, turbines.index, "datetime64[us]"))
        turbines[event] = dates.dt.tz_localize(None)
    built = turbines["commissioned"]
    bare = built.dt.day_of_year == 1
    if bare.any() and not bare[built.notna()].all():
        bare &= _written_as_year(source, tables, options)
    year_end = built + pd.DateOffset(years=1) - pd.Timedelta(seconds=1)
    turbines["commissioned"] = built.mask(bare, year_end)
    return turbines[[column.name for column in COLUMNS if column.name in turbines]]


def standing_turbines(
    turbines: TurbineSource, time: str | datetime | np.datetime64
) -> pd.DataFrame:
    """Keep the turbines that are known to stand at a time.

    An undated turbine is left out, unless no turbine of the table has a date.

    Parameters
    ----------
    turbines : pandas.DataFrame or path
        As for `read_turbines`.
    time : datetime-like
        The scan's time.

    Examples
    --------
    >>> table = pd.DataFrame({"lat": [41.2, 41.3], "lon": [-88.6, -88.6], "year": [2019, 2021]})
    >>> standing_turbines(table, "2021-07-29").latitude.tolist()
    [41.2]
    """
    table = as_turbines(turbines)
    return table[_stands(table, pd.Timestamp(time).tz_localize(None))]


def is_standing(table: pd.DataFrame, moment: pd.Timestamp) -> pd.Series:
    """Tell for each turbine whether it may label a scan."""
    refuse_map(table)
    return _stands(table, moment)


def refuse_map(table: pd.DataFrame) -> None:
    """Raise if labels would come from a frequency map."""
    if is_from_map(table):
        raise InputError(
            "A frequency map cannot label scans, as it holds a detector's own findings, false "
            "alarms too. To train or evaluate, give a table of real turbines."
        )


def is_from_map(table: pd.DataFrame) -> bool:
    """Tell whether a table holds the points of a frequency map."""
    return SHARE in table


def _stands(table: pd.DataFrame, moment: pd.Timestamp) -> pd.Series:
    built = (table["commissioned"] <= moment) | table["commissioned"].isna().all()
    return built & ~(table["decommissioned"] <= moment)


def possibly_standing(table: pd.DataFrame, time: str | datetime | np.datetime64) -> pd.Series:
    """Also count undated turbines and next year's, as towers go up before they are connected."""
    moment = pd.Timestamp(time)
    return ~(table["commissioned"].dt.year > moment.year + 1) & ~(table["decommissioned"] <= moment)


def as_turbines(turbines: TurbineSource, **options: object) -> pd.DataFrame:
    """Read turbines, unless they already are as `read_turbines` returns them."""
    if isinstance(turbines, pd.DataFrame):
        dtypes = [turbines[c.name].dtype for c in COLUMNS[:4] if c.name in turbines]
        # pandas' own types, such as times with a zone, still have to be converted.
        kinds = "".join(dtype.kind for dtype in dtypes if isinstance(dtype, np.dtype))
        if kinds == "ffMM" and turbines["latitude"].between(-90, 90).all():
            return turbines
    return read_turbines(turbines, **options)


def _written_as_year(
    source: TableSource, tables: list[Table], options: dict[str, Any]
) -> pd.Series:
    """Tell a bare year from a true 1 January, which read as the same date, by the cell's text."""
    columns = [replace(c, kind="text") if c.name == "commissioned" else c for c in COLUMNS]
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # Given once already.
        pairs = zip(tables, read_tables(source, columns, **options, announce=False), strict=True)
    cells = pd.concat([text.frame.reindex(t.frame.index) for t, text in pairs], ignore_index=True)
    return cells["commissioned"].astype(str).str.fullmatch(r"\d{4}(\.0)?", na=False)


def _drop_unplaced(table: Table) -> None:
    """Leave out turbines whose position is a code for none, as 0° N 0° E is."""
    position = table.frame[["latitude", "longitude"]]
    unplaced = position.isna().any(axis=1) | (position == 0).all(axis=1)
    if unplaced.all():
        raise TableError(table.name, ["no row has a position. Fill in latitude and longitude."])
    if unplaced.any():
        warn(f"{table.name}: left out {describe_rows(position.index[unplaced])}, with no position.")
        table.frame = table.frame[~unplaced]


def _check_positions(table: Table) -> None:
    latitude, longitude = table.frame["latitude"], table.frame["longitude"]
    outside = table.frame.index[(latitude.abs() > 90) | ~longitude.between(-180, 360)]
    if len(outside):
        first = f"latitude {latitude[outside[0]]:g}, longitude {longitude[outside[0]]:g}"
        if (longitude[outside].abs() <= 90).all() and (latitude.abs() <= 360).all():
            cause = "Latitude and longitude look swapped: exchange them."
        else:
            cause = "Give decimal degrees (WGS 84), not projected coordinates."
        problem = f"{first} is no place on Earth ({describe_rows(outside)}). {cause}"
        raise TableError(table.name, [problem])


def _read_geojson(path: Path, encoding: str | None) -> pd.DataFrame:
    check_file(path, MAX_GEOJSON_BYTES)
    try:
        document = json.loads(to_utf8(path.read_bytes(), encoding))
        if not isinstance(document, dict) or "type" not in document:
            raise ValueError("it is JSON of another kind")
        features = document.get("features", [document])
        rows, points = [], []
        for feature in features:
            geometry = feature.get("geometry") if feature["type"] == "Feature" else feature
            if geometry:
                points.append(_points(geometry))
                rows.append(feature.get("properties") or {})
        if not points:
            raise ValueError("it holds no geometry")
        counts = [len(part) for part in points]
        longitude, latitude = np.concatenate(points).T
    except Exception as error:  # json, shapely and numpy each object in their own way.
        raise InputError(
            f"{path} is not GeoJSON of points or farm outlines in degrees ({error})."
        ) from error
    if len(rows) < len(features):
        warn(f"{path}: left out {counted(len(features) - len(rows), 'feature')} with no geometry.")
    properties = pd.DataFrame(rows, index=range(len(rows)))
    properties = properties.drop(columns=properties.filter(regex="(?i)^(lat|long)itude$").columns)
    repeated = properties.loc[properties.index.repeat(counts)]
    return repeated.assign(latitude=latitude, longitude=longitude)


def _points(geometry: dict[str, object]) -> Floats:
    """Return longitude and latitude of a geometry's points, with outlines filled."""
    import shapely

    shape = shapely.geometry.shape(geometry)
    if shapely.get_dimensions(shape) < 2:
        return shapely.get_coordinates(shape)
    west, south, east, north = shape.bounds
    step = OUTLINE_SPACING / METRES_PER_DEGREE
    step_east = step / max(np.cos(np.radians((south + north) / 2)), 0.01)
    filled = [shapely.get_coordinates(shape)]
    for part in shapely.get_parts(shape):
        west, south, east, north = part.bounds
        if (east - west) / step_east * (north - south) / step > MAX_OUTLINE_POINTS:
            raise ValueError("an outline is over the limit of 350 km across")
        x, y = np.meshgrid(np.arange(west, east, step_east), np.arange(south, north, step))
        inside = shapely.contains_xy(part, x, y)
        filled += [np.c_[x[inside], y[inside]], shapely.get_coordinates(part.segmentize(step))]
    return np.concatenate(filled)
