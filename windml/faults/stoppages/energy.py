"""The energy that a turbine did not make while it stood."""

import numpy as np
import pandas as pd

from windml.arrays import Floats
from windml.faults.logs.scada import scada_for
from windml.faults.logs.sources import Sources
from windml.faults.seconds import to_seconds


def lost_energy(spans: pd.DataFrame, log: pd.DataFrame, scada: Sources | None) -> Floats:
    """Return the kWh of each ``turbine``'s span from ``start`` to ``end``; NaN where unknown."""
    lost = np.full(len(spans), np.nan)
    if scada is not None and "power" in (power := scada_for(log, scada)):
        for turbine, rows in power.dropna(subset="power").groupby("turbine"):
            own = ((spans["turbine"] == turbine) & spans["end"].notna()).to_numpy()
            lost[own] = _lost_energy(spans[own], rows)
    return lost


def _lost_energy(stoppages: pd.DataFrame, scada: pd.DataFrame) -> list[float]:
    """Return the kWh that each stoppage cost, or NaN where the SCADA data does not cover it."""
    begin, end, power = to_seconds(scada["time"]), to_seconds(scada["end"]), scada["power"].values
    starts, ends = to_seconds(stoppages["start"]), to_seconds(stoppages["end"])
    firsts, lasts = np.searchsorted(end, starts, side="right"), np.searchsorted(begin, ends)
    running = power > 0
    for first, last in zip(firsts, lasts, strict=True):
        running[first:last] = False
    expected = np.full(len(scada), np.nan)
    if "wind_speed" in scada and scada["wind_speed"][running].count():
        curve = (
            scada["power"][running].groupby((2 * scada["wind_speed"][running]).round() / 2).median()
        )
        expected = np.interp(scada["wind_speed"], curve.index, curve, left=0)
    losses = []
    for start, stop, first, last in zip(starts, ends, firsts, lasts, strict=True):
        part = slice(first, last)
        stopped = np.minimum(end[part], stop) - np.maximum(begin[part], start)
        possible = np.where(
            np.isnan(expected[part]), power[first - 1] if first else np.nan, expected[part]
        )
        # An interval's shortfall counts only up to what its stopped part could have made.
        shortfall = (possible - power[part].clip(0)) * (end[part] - begin[part])
        lost = np.minimum(shortfall, possible * stopped).clip(0).sum() / 3600
        losses.append(lost if stopped.sum() >= 0.9 * (stop - start) else np.nan)
    return losses
