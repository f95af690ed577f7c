"""Any sweep on one grid of 720 rays and 250 m gates, and the sum of two echoes on it."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from windml.arrays import Array, Floats
from windml.clutter.grid import BLOCK, REACH, nearest
from windml.clutter.io.read import GRID

AZIMUTHS, FIRST_RANGE, GATE = np.arange(720) / 2 + 0.25, 2125.0, 250.0
CHANNELS = ("DBZH", "VRADH", "WRADH", "ZDR", "PHIDP", "RHOHV", "DBZH_ABOVE", "CFP")
Z, V, W, ZDR, PHI, RHO, ABOVE, CFP = range(len(CHANNELS))
FLOOR = -10.0  # dBZ, which is as good as no echo.
NO_ECHO = -30.0  # At the next elevation, where NaN means that it was not scanned.


def standard_ranges(sweep: xr.Dataset, reach: float) -> NDArray[np.float64]:
    """Return the grid's ranges as far as the sweep and the reach go, in whole blocks."""
    last = min(float(sweep["range"].max()), reach)
    return FIRST_RANGE + GATE * np.arange(
        BLOCK * max(int((last - FIRST_RANGE) // (BLOCK * GATE)) + 1, 1)
    )


def to_gates(sweep: xr.Dataset, reach: float) -> NDArray[np.float32]:
    """Return the moments on (channel, ray, gate), with NaN for what is missing."""
    rays, on_ray = nearest(sweep["azimuth"].values, AZIMUTHS, 360)
    gates, on_gate = nearest(sweep["range"].values, standard_ranges(sweep, reach))
    result = np.empty((len(CHANNELS), len(rays), len(gates)), np.float32)
    # Most radars have the standard gates, and a slice takes them in a tenth of the time.
    columns = slice(gates[0], gates[-1] + 1) if (np.diff(gates) == 1).all() else gates
    for channel, name in enumerate(CHANNELS):
        result[channel] = sweep[name].values[:, columns][rays] if name in sweep else np.nan
    if "DBZH_ABOVE" in sweep:
        scanned = sweep["scanned_above"].values[rays, None] if "scanned_above" in sweep else True
        np.copyto(result[ABOVE], NO_ECHO, where=np.isnan(result[ABOVE]) & scanned)
    result[:, ~on_ray] = result[:, :, ~on_gate] = np.nan
    return result


def from_standard_blocks(blocks: Floats, sweep: xr.Dataset) -> NDArray[np.float32]:
    """Give each of a sweep's gates the value of the block that it lies in, or NaN."""
    rows = nearest(AZIMUTHS, sweep["azimuth"].values % 360, 360)[0] // BLOCK
    columns = np.floor((sweep["range"].values - FIRST_RANGE + GATE / 2) / (BLOCK * GATE)).astype(
        int
    )
    padded = np.pad(blocks.astype(np.float32), ((0, 0), (1, 1)), constant_values=np.nan)
    return padded.take(rows, 0).take((columns + 1).clip(0, blocks.shape[1] + 1), 1)


def mix(weather: Floats, clutter: Floats) -> NDArray[np.float32]:
    """Add two sets of moments on (channel, ...) as the radar would: in linear power."""
    both = np.stack([weather, clutter]).astype(np.float32)
    power = np.nan_to_num(10 ** (both[:, Z] / 10))
    result = weather.astype(np.float32)
    at = power[1] > 0
    both, power = both[:, :, at], power[:, at]

    def mean(values: Array) -> Array:
        shares = power * ~np.isnan(values)
        total = shares.sum(0)
        return (shares * np.nan_to_num(values)).sum(0) / np.where(total > 0, total, np.nan)

    with np.errstate(invalid="ignore"):
        velocity = mean(both[:, V])
        correlation = mean(both[:, RHO] * np.exp(1j * np.radians(both[:, PHI])))
    above = 10 ** (both[:, ABOVE] / 10)
    result[:, at] = [
        10 * np.log10(power.sum(0)),
        velocity,
        np.sqrt(mean(both[:, W] ** 2 + (both[:, V] - velocity) ** 2)),
        -10 * np.log10(mean(10 ** (-both[:, ZDR] / 10))),
        np.angle(correlation, deg=True) % 360,
        np.abs(correlation),
        10 * np.log10(above[0] + np.nan_to_num(above[1])),
        mean(both[:, CFP]) + 0 * both[0, CFP],
    ]
    return result


def standard_sweep(sweep: xr.Dataset, *, max_range: float = REACH) -> xr.Dataset:
    """Put a sweep on the network's grid of 720 rays and 250 m gates, by the nearest gate.

    A moment that the radar lacks is NaN throughout.

    Examples
    --------
    >>> from windml.clutter import simulate_scans
    >>> standard_sweep(simulate_scans(1)[0][0]).DBZH.shape
    (720, 320)
    """
    return from_gates(to_gates(sweep, max_range), sweep)


def mix_sweeps(weather: xr.Dataset, clutter: xr.Dataset) -> xr.Dataset:
    """Add one sweep's echoes to another's, to test a repair against weather that is known.

    The result is a `standard_sweep` as far as both reach, with the place and time of ``clutter``.

    Examples
    --------
    >>> from windml.clutter import simulate_scans
    >>> [sweep], _ = simulate_scans(1)
    >>> round(float(mix_sweeps(sweep, sweep).DBZH.max() - sweep.DBZH.max()), 1)
    3.0
    """
    reach = min(float(weather["range"].max()), float(clutter["range"].max()), REACH)
    return from_gates(mix(to_gates(weather, reach), to_gates(clutter, reach)), clutter)


def from_gates(moments: Floats, like: xr.Dataset) -> xr.Dataset:
    """Label moments on the standard grid with another sweep's place and time."""
    above = moments[ABOVE]
    values = dict(zip(CHANNELS, moments, strict=True))
    values["DBZH_ABOVE"] = np.where(above == NO_ECHO, np.nan, above)
    grid = {
        "azimuth": AZIMUTHS,
        "range": FIRST_RANGE + GATE * np.arange(moments.shape[2]),
        "scanned_above": ("azimuth", ~np.isnan(above).all(axis=1)),
    }
    variables = {name: (GRID, each) for name, each in values.items()}
    return like.drop_dims(GRID).assign_coords(grid).assign(variables)
