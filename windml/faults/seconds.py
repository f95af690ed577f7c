"""Times as plain seconds, in which the fault models compute."""

from datetime import tzinfo

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

MINUTE, HOUR, DAY = 60, 3600, 86_400


def to_seconds(times: ArrayLike | list[pd.Timestamp]) -> NDArray[np.float64]:
    """Return seconds since 1970, in UTC if the times have a zone."""
    moments = pd.DatetimeIndex(times, copy=False)
    return np.asarray((moments if moments.unit == "us" else moments.as_unit("us")).asi8 / 1e6)


def from_seconds(seconds: ArrayLike, zone: tzinfo | None) -> pd.DatetimeIndex:
    """Undo `to_seconds`."""
    micro = (np.asarray(seconds, float) * 1e6).round().astype(np.int64)
    return pd.to_datetime(micro, unit="us", utc=True).tz_convert(zone).as_unit("us")
