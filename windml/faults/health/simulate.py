"""Generated SCADA data with one failing gearbox, for tests and for trying the calls."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from windml.arrays import Floats
from windml.errors import check_range

# Each part's level at rest, its rise at full load, its share of the air's changes, and its inertia.
PARTS = {
    "Gearbox temperature": (45, 20, 0.3, 12),
    "Generator bearing temperature": (35, 30, 0.8, 18),
    "Transformer temperature": (40, 45, 0.9, 40),
}


def simulate_scada(
    n_turbines: int = 5, days: int = 90, *, drift: float = 8.0, random_state: int | None = 0
) -> pd.DataFrame:
    """Generate 10-minute averages of turbines of 2 MW, named and timed as by `simulate_log`.

    Parameters
    ----------
    n_turbines : int
        Number of turbines.
    days : int
        Length of the data.
    drift : float
        The degrees by which the first turbine's gearbox warms over the last two weeks.
    random_state : int, optional
        Seed.

    Examples
    --------
    >>> simulate_scada(2, 1).shape
    (288, 9)
    """
    check_range("n_turbines", n_turbines, 1)
    check_range("days", days, 1)
    rng, points = np.random.default_rng(random_state), np.arange(144 * days)

    def lagging(values: Floats, inertia: float) -> Floats:
        return np.asarray(
            lfilter([1 / inertia], [1, 1 / inertia - 1], values - values[0]) + values[0]
        )

    def weather(inertia: float) -> Floats:
        return lagging(np.r_[0, rng.normal(0, np.sqrt(2 * inertia), len(points) - 1)], inertia)

    shared = 5.5 * np.hypot(weather(90) + 0.8, weather(90)) + 1
    air = 12 + 3 * weather(300) - 3 * np.cos(2 * np.pi * points / 144)
    time, tables = pd.date_range("2024-01-01", periods=len(points), freq="10min", tz="UTC"), []
    for number in range(n_turbines):
        wind = shared * (1 + 0.06 * weather(4))
        load = (((wind * (1 + 0.02 * weather(2)) - 3) / 9).clip(0, 1) ** 2) * (wind < 25)
        table = {"turbine": f"T{number + 1:02d}", "time": time, "wind_speed": wind.round(2)}
        table |= {"power": (2000 * load).round(1), "Rotor speed": (15 * np.cbrt(load)).round(2)}
        table["Ambient temperature"] = (air + 0.2 * weather(2)).round(1)
        for part, (level, rise, share, inertia) in PARTS.items():
            heat = lagging(level + rise * load + share * (air - 12), inertia)
            if number == 0 and part.startswith("Gearbox"):
                heat += drift * (1 + (points - len(points)) / (14 * 144)).clip(0)
            table[part] = (heat + rng.normal(0, 2) + 0.4 * weather(20)).round(1)
        tables.append(pd.DataFrame(table))
    return pd.concat(tables).sort_values("time", kind="stable", ignore_index=True)
