"""A turbine's power curve in warm air, and icing by the percentile rule of IEA Wind Task 19."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import ndimage

from windml.arrays import Floats
from windml.faults.health.series import STEP, Series
from windml.faults.health.signals import WIND, Roles

SPEEDS = np.arange(0, 30.25, 0.5)
WARM, FREEZING = 3.0, 0.0  # Degrees above which there is no ice, and below which it may begin.
LEAST_ROWS, HALF_HOUR = 18, 3
LEAST_LOSS = 1.0  # Hours at rated power. Any turbine is under its tenth percentile now and then.
MERGED = 36  # Points within which two spells of icing are one.


def _wind_and_air(series: Series, roles: Roles) -> tuple[Floats, Floats]:
    """Return the wind speed at standard air density, and the temperature."""
    table = pd.DataFrame(series.conditions, columns=roles.conditions)
    wind, air = table.reindex(columns=[WIND, roles.air]).to_numpy().T
    return wind * np.cbrt(288.15 / (273.15 + np.nan_to_num(air, nan=15).clip(-50, 60))), air


def learn_curve(series: Series, roles: Roles) -> Floats:
    """Return the median and the tenth percentile of the power at each speed; -1 where unknown."""
    wind, air = _wind_and_air(series, roles)
    usable = (series.conditions[:, 0] > 0) & ~(air <= WARM) & np.isfinite(wind)
    bins = pd.Series(series.conditions[usable, 0]).groupby(np.rint(2 * wind[usable]) / 2)
    curves = pd.DataFrame({"median": bins.median(), "low": bins.quantile(0.1)})
    curves = curves[bins.size() >= LEAST_ROWS].reindex(SPEEDS).interpolate(limit_area="inside")
    return np.asarray(curves.fillna(-1).to_numpy(np.float32).T)


def expected_power(series: Series, roles: Roles, curve: Floats) -> Floats:
    """Return the power at each point by one of the two curves."""
    return np.interp(_wind_and_air(series, roles)[0], SPEEDS, np.where(curve < 0, np.nan, curve))


def icing_spells(
    series: Series, roles: Roles, curves: Floats, rated: float
) -> Iterator[tuple[int, int, float]]:
    """Yield the first and last point of each spell, and its lost kWh.

    One begins after half an hour under the tenth percentile in freezing air, and ends after half
    an hour above it, or in warm air.
    """
    power, (_, air) = series.conditions[:, 0], _wind_and_air(series, roles)
    median, low = (expected_power(series, roles, curve) for curve in curves)
    begins, ends = (
        ndimage.minimum_filter1d(rule, HALF_HOUR, mode="constant", origin=-1)
        for rule in ((power < low) & (air < FREEZING), ~(power < low) | (air > WARM))
    )
    iced = pd.Series(np.select([begins, ends], [1, 0], np.nan)).ffill().fillna(0).to_numpy(bool)
    points = np.flatnonzero(iced)
    for spell in np.split(points, np.flatnonzero(np.diff(points) > MERGED) + 1):
        lost = float(np.nansum((median - power)[spell]) * STEP / 3600)
        if lost >= LEAST_LOSS * rated:
            yield int(spell[0]), int(spell[-1]), lost
