"""One elevation of a radar volume, with all its moments on one grid."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import TypeAlias

import numpy as np
import xarray as xr

from windml.arrays import Array, Floats
from windml.clutter.grid import nearest
from windml.clutter.io.cuts import choose_cuts, is_cut_off
from windml.clutter.io.formats import MAX_BYTES, VolumeSource, name_source, open_volume
from windml.clutter.io.listing import group_files, list_scan_files, read_part
from windml.clutter.io.volume import (
    Cut,
    Moment,
    Volume,
    choose_angles,
    find_moments,
    widest_gap,
)
from windml.cores import on_threads
from windml.errors import InputError, warn

Scan: TypeAlias = "xr.Dataset | VolumeSource"
Scans: TypeAlias = "Scan | Iterable[Scan]"

# Long name, unit, and the bounds of what is physically possible.
MOMENTS = {
    "DBZH": ("Reflectivity", "dBZ", -60, 110),
    "VRADH": ("Radial velocity", "m s-1", -160, 160),
    "WRADH": ("Spectrum width", "m s-1", 0, 70),
    "ZDR": ("Differential reflectivity", "dB", -35, 35),
    "PHIDP": ("Differential phase", "degrees", -361, 721),
    "RHOHV": ("Correlation coefficient", "1", 0, 1.3),
}
FIELDS = {**MOMENTS, "CFP": ("Power removed by the clutter filter", "dB", -10, 260)}
GRID = ("azimuth", "range")
MAX_IMPOSSIBLE = 0.01  # Share of impossible values from which a whole moment is distrusted.


def read_sweep(source: VolumeSource, *, elevation: float | None = None) -> xr.Dataset:
    """Read one elevation of a radar volume.

    The two halves of a split cut are joined by azimuth. If the elevation is scanned several
    times in a volume, the first is read.

    Parameters
    ----------
    source : path, pyart.core.Radar, xarray.DataTree, or a list of those
        A NEXRAD Level II (plain or gzipped), ODIM_H5 or CfRadial file, or a volume that
        Py-ART or xradar has read from any format. A list holds the parts of one volume: files
        of single moments or elevations, or real-time NEXRAD chunks.
    elevation : float, optional
        In degrees; the nearest within 0.5° is taken. By default the lowest.

    Returns
    -------
    xarray.Dataset
        On (azimuth, range), with rays in order from north, range in metres and NaN for no
        data. It holds those of DBZH, VRADH, WRADH, ZDR, PHIDP and RHOHV that the radar
        measured, CFP if it tells the power that its clutter filter removed, and DBZH_ABOVE if
        the file reaches the next elevation. Its coordinates include the
        radar's ``latitude``, ``longitude`` and ``altitude``, and ``time`` in UTC.

    Warns
    -----
    windml.errors.DataWarning
        If a moment is left out because its values are physically impossible.

    Examples
    --------
    >>> from windml.datasets import fetch_nexrad
    >>> sweep = read_sweep(fetch_nexrad("KLOT20220317_000842_V06")[0])
    >>> sweep.DBZH.shape, sweep.attrs["site"]
    ((720, 1832), 'KLOT')
    """
    with _reading(source, elevation, whole=False) as volume:
        visit, above = choose_cuts(volume, elevation)
        return join_cuts(volume, visit, above, name_source(source))


def read_volume(source: VolumeSource, elevation: float | None = None) -> Volume:
    """Read every field of every cut into memory. ``elevation`` is the one that must be there."""
    with _reading(source, elevation, whole=True) as volume:
        choose_angles((cut.angle for cut in volume.cuts), elevation)
        size = 0
        for read in (read for cut in volume.cuts for read in cut.fields.values()):
            if (size := size + read().codes.nbytes) > MAX_BYTES:
                raise InputError(f"it unpacks to over the limit of {MAX_BYTES >> 20:,} MB.")
        return volume


@contextmanager
def _reading(source: VolumeSource, elevation: float | None, whole: bool) -> Iterator[Volume]:
    """Open a volume whose fields are read only once."""
    with open_volume(source, elevation, whole) as volume:
        for cut in volume.cuts:
            fields = dict(cut.fields)
            if name := find_moments(fields).get("VRADH"):
                fields[name] = partial(
                    _in_metres_per_second, fields[name], cut.per_ray(cut.nyquist)
                )
            cut.fields = {key: cache(read) for key, read in fields.items()}
        yield volume


def _in_metres_per_second(read: Callable[[], Moment], nyquist: Floats) -> Moment:
    """Scale a velocity that is stored as a share of the Nyquist velocity, as IRIS does."""
    moment = read()
    if not moment.is_fraction or not (scale := float(np.median(nyquist))) > 0:
        return moment
    gain, offset = moment.packing[:2]
    packing = moment.packing._replace(gain=gain * scale, offset=offset * scale)
    return replace(moment, packing=packing, is_fraction=False)


def list_scans(scans: Scans) -> Iterator[Scan]:
    """Yield the single scans in a scan, a folder, a pattern, or an iterable of those."""
    for are_files, run in groupby(_flatten(scans), lambda scan: isinstance(scan, Path)):
        if are_files:
            yield from group_files([file for file in run if isinstance(file, Path)], read_part)
        else:
            yield from run


def _flatten(scans: Scans) -> Iterator[Scan]:
    if isinstance(scans, str | os.PathLike):
        yield from list_scan_files(scans)
    elif isinstance(scans, Iterable) and not isinstance(scans, xr.Dataset | xr.DataTree | bytes):
        for scan in scans:
            yield from _flatten(scan)
    else:
        yield scans


def as_sweep(scan: Scan, elevation: float | None = None) -> xr.Dataset:
    """Read a scan, unless it is a sweep already."""
    if not isinstance(scan, xr.Dataset):
        return read_sweep(scan, elevation=elevation)
    if "sweep_mode" in scan.variables:  # xradar's own sweeps hold "no echo" as measurements.
        raise InputError("This is one sweep of an xradar tree. Pass the whole tree to read_sweep.")
    if absent := [name for name in ("DBZH", *GRID) if name not in scan.variables]:
        raise InputError(f"{describe(scan)} has no {' or '.join(absent)}. Make it with read_sweep.")
    return scan.transpose(*GRID, ...)


def describe(sweep: xr.Dataset) -> str:
    """Name a sweep for a message."""
    return str(sweep.attrs.get("source", "the sweep"))


def make_sweep(
    volume: Volume, cut: Cut, ranges: Floats, moments: dict[str, Floats], source: str
) -> xr.Dataset:
    """Label moments that are on the grid of ``cut`` and ``ranges``."""
    variables = {}
    for name, values in moments.items():
        long_name, unit, *_ = FIELDS[name.removesuffix("_ABOVE")]
        if name.endswith("_ABOVE"):
            long_name += " at the next elevation"
        variables[name] = (GRID, values, {"long_name": long_name, "units": unit})
    coordinates = {
        "azimuth": (cut.azimuths, {"long_name": "Azimuth from true north", "units": "degrees"}),
        "range": (ranges, {"long_name": "Range to the centre of the gate", "units": "m"}),
        "latitude": (volume.latitude, {"standard_name": "latitude", "units": "degrees_north"}),
        "longitude": (volume.longitude, {"standard_name": "longitude", "units": "degrees_east"}),
        "altitude": (
            volume.altitude,
            {"standard_name": "altitude", "units": "m", "positive": "up"},
        ),
        "elevation": (cut.angle, {"long_name": "Elevation of the sweep", "units": "degrees"}),
        "time": (cut.time.astype("datetime64[s]"), {"standard_name": "time"}),
    }
    return xr.Dataset(
        variables,
        {name: (name if name in GRID else (), *entry) for name, entry in coordinates.items()},
        {"site": volume.site or f"{volume.latitude:.2f},{volume.longitude:.2f}", "source": source},
    )


def join_cuts(
    volume: Volume, cuts: Sequence[Cut], above: Cut | None, name: str, reach: float = np.inf
) -> xr.Dataset:
    """Make a sweep, as far as ``reach``, with each moment from the first cut that measured it."""
    angle = min(cut.angle for cut in cuts)
    chosen: dict[str, tuple[Cut, Moment]] = {}
    for key in FIELDS:
        if offers := [(cut, cut.moments[key]()) for cut in cuts if key in cut.moments]:
            chosen[key] = next((offer for offer in offers if offer[1].has_data()), offers[0])
    _check_whole(volume, dict.fromkeys(cut for cut, _ in chosen.values()), name)
    if "DBZH" not in chosen:
        held = ", ".join(dict.fromkeys(field for cut in cuts for field in cut.fields)) or "no field"
        raise InputError(
            f"its sweep at {angle:.1f}° has no reflectivity (DBZH), but {held}. If that is in "
            "another file, give the files together."
        )

    base, reflectivity = chosen["DBZH"]
    ranges = reflectivity.ranges[reflectivity.ranges <= reach]
    azimuths = np.unique(base.azimuths.astype(float) % 360)
    moments = {}
    decoded = on_threads(lambda offer: _regrid(*offer, azimuths, ranges), chosen.values())
    for (key, (_, moment)), measured in zip(chosen.items(), decoded, strict=True):
        if moment.is_fraction and key in ("VRADH", "WRADH"):
            warn(f"{name}: {key} is left out, as it is a share of an unknown Nyquist velocity.")
        elif (values := _possible(key, measured, name)) is not None:
            moments[key] = values
    if "CFP" in moments:  # Level II's lowest codes say that no power was filtered out.
        moments["CFP"] = np.fmax(moments["CFP"], 0)
    if "DBZH" not in moments:
        raise InputError("its reflectivity is physically impossible. Check the file's scaling.")
    per_ray: dict[str, Array] = {}
    if "VRADH" in moments:
        doppler = chosen["VRADH"][0]
        nyquist = doppler.per_ray(doppler.nyquist)
        per_ray["nyquist_velocity"] = nyquist[nearest(doppler.azimuths, azimuths, 360)[0]]
    if above:
        values = _regrid(above, above.moments["DBZH"](), azimuths, ranges)
        if (values := _possible("DBZH", values, f"{name}, next elevation")) is not None:
            moments["DBZH_ABOVE"] = values
            per_ray["scanned_above"] = nearest(above.azimuths, azimuths, 360)[1]
    grid = Cut(angle, base.time, azimuths, {})
    sweep = make_sweep(volume, grid, ranges.astype(float), moments, os.path.basename(name))
    if above and "DBZH_ABOVE" in sweep:
        sweep["DBZH_ABOVE"].attrs["elevation"] = above.angle
    return sweep.assign_coords({key: ("azimuth", values) for key, values in per_ray.items()})


def _check_whole(volume: Volume, cuts: Iterable[Cut], name: str) -> None:
    for cut in cuts:
        if not cut.sector and (gap := widest_gap(cut.azimuths)):
            if is_cut_off(volume, cut):
                raise InputError(
                    f"its sweep at {cut.angle:.1f}° is cut off: {gap:.0f}° of the circle have no "
                    "rays. Download the whole file, or all its chunks, again."
                )
            warn(f"{name}: its sweep at {cut.angle:.1f}° has no rays in {gap:.0f}° of the circle.")


def _possible(key: str, values: Floats, name: str) -> Floats | None:
    """Blank a stray impossible value; distrust a moment that has many."""
    _, unit, low, high = FIELDS[key]
    impossible = (values < low) | (values > high)
    if not impossible.any():
        return values
    if impossible.sum() > MAX_IMPOSSIBLE * np.count_nonzero(~np.isnan(values)):
        warn(
            f"{name}: {key} is left out, as its values run from {np.nanmin(values):.4g} to "
            f"{np.nanmax(values):.4g} {unit}, which is physically impossible."
        )
        return None
    return np.where(impossible, np.nan, values)


def _regrid(cut: Cut, moment: Moment, azimuths: Floats, ranges: Floats) -> Floats:
    rays, ray_found = nearest(cut.azimuths, azimuths, 360)
    shared = min(len(ranges), len(moment.ranges))
    if np.array_equal(ranges[:shared], moment.ranges[:shared]):
        values = moment.decode(shared, rays)
        if shared < len(ranges):
            values = np.pad(values, ((0, 0), (0, len(ranges) - shared)), constant_values=np.nan)
    else:
        gates, gate_found = nearest(moment.ranges, ranges)
        values = np.where(gate_found, moment.decode()[np.ix_(rays, gates)], np.nan)
    values[~ray_found] = np.nan
    return values
