"""From a log to a risk model, and from that to a table of each turbine's risk."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from windml.arrays import Flags
from windml.faults.logs.read import Time, as_time
from windml.faults.risk.model import RiskModel
from windml.faults.risk.timeline import Moments, Timeline
from windml.faults.seconds import DAY, to_seconds


def learn_risk(log: pd.DataFrame, stop: Flags, seed: int) -> RiskModel | None:
    """Fit a risk model, unless the log has no stops or spans no more than two days."""
    first, last = to_seconds(log["time"].iloc[[0, -1]])
    if not stop.any() or last - first <= 2 * DAY:
        return None
    return RiskModel.fit(Timeline(log, stop), seed=seed)


def as_times(at: Time | Iterable[Time] | None, log: pd.DataFrame) -> pd.DatetimeIndex:
    """Return one or more moments in order; for None, the time of the log's last event."""
    if at is None:
        at = log["time"].iloc[-1]
    asked = at if isinstance(at, Iterable) and not isinstance(at, str) else [at]
    return pd.DatetimeIndex([as_time(time, log) for time in asked]).sort_values()


def risk_table(
    model: RiskModel, timeline: Timeline, times: pd.DatetimeIndex, horizons: dict[str, float]
) -> pd.DataFrame:
    """Return the probability of a stop for each turbine, time and horizon."""
    turbine, moment = np.indices((len(timeline.names), len(times))).reshape(2, -1)
    moments = Moments(turbine, to_seconds(times)[moment])
    probability = model.predict(timeline, moments, list(horizons.values()))
    keys = {"turbine": timeline.names, "time": times, "horizon": list(horizons)}
    table = pd.MultiIndex.from_product(keys.values(), names=list(keys)).to_frame(index=False)
    return table.assign(probability=probability.ravel())
