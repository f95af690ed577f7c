"""Detections as CF NetCDF."""

from collections.abc import Hashable

import netCDF4
import numpy as np
import xarray as xr

import windml
from windml.files import PathLike, atomic_path


def write_netcdf(found: xr.Dataset, path: PathLike) -> None:
    """Write what `ClutterDetector.detect` or `repair` returned as a compressed CF-1.8 file.

    Examples
    --------
    >>> from windml.clutter import ClutterDetector, simulate_scans
    >>> scans, turbines = simulate_scans(1)
    >>> write_netcdf(ClutterDetector("fuzzy").fit(scans, turbines).detect(scans[0]), "found.nc")
    >>> list(xr.load_dataset("found.nc"))
    ['probability', 'mask']
    """
    flags = {
        "flag_values": np.array([0, 1], np.int8),
        "flag_meanings": "not_flagged wind_turbine_clutter",
    }
    marked = {name: found[name].assign_attrs(flags) for name in {"mask"} & set(found)}
    dataset = found.assign(marked).assign_attrs(
        Conventions="CF-1.8",
        title="Wind-turbine clutter in a weather-radar sweep",
        history=f"Detected by windml {windml.__version__}",
        comment="probability is missing where a gate was not assessed",
    )
    encoding: dict[Hashable, dict[str, object]] = {
        name: {"_FillValue": None} for name in dataset.coords
    }
    encoding |= {
        name: {"zlib": True, "complevel": 1, "shuffle": False} for name in dataset.data_vars
    }
    if "time" in encoding:
        encoding["time"] |= {"units": "seconds since 1970-01-01", "dtype": "float64"}
    # ``to_netcdf`` would import Dask's scheduler, if it is installed, which takes a second.
    with atomic_path(path) as temporary, netCDF4.Dataset(temporary, "w") as file:
        dataset.dump_to_store(xr.backends.NetCDF4DataStore(file, mode="w"), encoding=encoding)
