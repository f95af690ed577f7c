"""A generated alarm log with planted warning signs, for tests and for trying the calls."""

import numpy as np
import pandas as pd

from windml.errors import check_range
from windml.faults.seconds import DAY, HOUR, MINUTE

# How often a story begins on one turbine in a day, and its events: the code, the chance that
# the story gets this far, and the least and most seconds after the event before.
STORIES = (
    (14, [("Yaw start", 1, 0, 0), ("Yaw done", 1, 20, 90)]),
    (6, [("Fan on", 1, 0, 0), ("Fan high", 0.9, 300, 900), ("Fan off", 1, 600, 1800)]),
    (3, [("Low wind", 1, 0, 0), ("Generator out", 1, 0, 5), ("Generator in", 1, 600, 3000)]),
    (0.5, [("Cable twisted", 1, 0, 0), ("Untwist", 1, 5, 10), ("Yaw done", 1, 300, 600)]),
    (
        0.16,
        [
            ("Gear oil pressure low", 1, 0, 0),
            ("Gearbox trip", 0.7, 2 * HOUR, 5 * HOUR),
            ("Brake trip", 1, 0, 3),
            ("Restart", 1, 20 * MINUTE, 3 * HOUR),
        ],
    ),
    (
        0.12,
        [
            ("Converter hot", 1, 0, 0),
            ("Converter trip", 0.6, 20 * MINUTE, 90 * MINUTE),
            ("Restart", 1, 10 * MINUTE, HOUR),
        ],
    ),
    (0.06, [("Grid trip", 1, 0, 0), ("Brake trip", 1, 0, 3), ("Restart", 1, 5 * MINUTE, HOUR)]),
    (0.04, [("Manual stop", 1, 0, 0), ("Brake trip", 1, 0, 3), ("Restart", 1, HOUR, 4 * HOUR)]),
)


def simulate_log(
    n_turbines: int = 5, days: float = 90, *, random_state: int | None = 0
) -> pd.DataFrame:
    """Generate a fleet's log, of about 56 events a turbine and day.

    "Gear oil pressure low" and "Converter hot" mostly come some hours before a trip. Grid trips
    and manual stops come without warning.

    Parameters
    ----------
    n_turbines : int
        Number of turbines.
    days : float
        Length of the log.
    random_state : int, optional
        Seed.

    Returns
    -------
    pandas.DataFrame
        ``turbine``, ``time``, ``code`` and ``stop``.

    Examples
    --------
    >>> simulate_log(n_turbines=2, days=10).columns.tolist()
    ['turbine', 'time', 'code', 'stop']
    """
    check_range("n_turbines", n_turbines, 1)
    check_range("days", days, 1)
    rng = np.random.default_rng(random_state)
    codes = pd.Index(list(dict.fromkeys(step[0] for _, story in STORIES for step in story)))
    parts = []
    for rate, story in STORIES:
        seconds = rng.integers(int(days * DAY), size=rng.poisson(rate * days * n_turbines))
        turbine = rng.integers(n_turbines, size=len(seconds))
        for code, chance, soonest, latest in story:
            goes_on = rng.random(len(seconds)) < chance
            turbine = turbine[goes_on]
            seconds = seconds[goes_on] + rng.integers(soonest, latest + 1, size=len(turbine))
            parts.append(np.stack([seconds, turbine, np.full(len(turbine), codes.get_loc(code))]))
    events = np.hstack(parts)
    events = events[:, events[0] < days * DAY]
    seconds, turbine, which = events[:, np.argsort(events[0], kind="stable")]
    return pd.DataFrame(
        {
            "turbine": pd.Index([f"T{number + 1:02d}" for number in range(n_turbines)]).take(
                turbine
            ),
            "time": pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(seconds, unit="s"),
            "code": codes.take(which),
            "stop": codes.str.contains("trip|stop")[which],
        }
    )
