"""A fleet's raw events, seen from any moment: what lay behind it, and when the next stop came."""

from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from windml.arrays import Flags, Floats, Integers, Rows
from windml.faults.seconds import DAY, HOUR, to_seconds

ACTIVITY_SCALES = np.array([HOUR / 6, HOUR, 6 * HOUR, DAY, 7 * DAY])
CODE_SCALES = np.array([HOUR / 2, 2 * HOUR, 8 * HOUR])
N_GENERAL = 3 * len(ACTIVITY_SCALES) + 8


class Moments(NamedTuple):
    """Turbines, by position in a timeline's names, and times. Sorted by both."""

    turbine: NDArray[np.intp]
    seconds: NDArray[np.float64]

    def take(self, rows: Rows | Flags) -> "Moments":
        """Return some of the moments."""
        return Moments(self.turbine[rows], self.seconds[rows])


class Timeline:
    """A log's events, turbine after turbine. Nothing is cleaned, so nothing looks ahead."""

    def __init__(self, log: pd.DataFrame, stop: NDArray[np.bool_]) -> None:
        turbine, self.names = pd.factorize(log["turbine"], sort=True)
        code, self.codes = pd.factorize(log["code"])
        order = np.argsort(turbine.astype(np.min_scalar_type(len(self.names))), kind="stable")
        self.bounds = np.r_[0, np.cumsum(np.bincount(turbine))]
        self.seconds, self.stop = to_seconds(log["time"])[order], stop[order]
        self.code = code.astype(np.int32)[order]
        self.stop_times = [
            self.seconds[start:end][self.stop[start:end]]
            for start, end in zip(self.bounds, self.bounds[1:], strict=False)
        ]

    @property
    def ends(self) -> NDArray[np.float64]:
        """Each turbine's last event, after which its log may simply not have been exported."""
        return np.asarray(self.seconds[self.bounds[1:] - 1])

    def grid(self, step: float, until: float = np.inf) -> Moments:
        """Return regular moments within each turbine's record."""
        starts = np.ceil(self.seconds[self.bounds[:-1]] / step) * step
        times = [
            np.arange(a, b, step) for a, b in zip(starts, self.ends.clip(max=until), strict=True)
        ]
        return Moments(
            np.repeat(np.arange(len(times)), list(map(len, times))), np.concatenate(times)
        )

    def around(self, moments: Moments) -> tuple[Floats, Floats]:
        """Return the seconds since the last stop and until the next; infinite without one."""
        since, until = np.empty((2, len(moments.seconds)))
        edges = np.searchsorted(moments.turbine, np.arange(len(self.names) + 1))
        for start, end, stops in zip(edges, edges[1:], self.stop_times, strict=False):
            now, padded = moments.seconds[start:end], np.r_[-np.inf, stops, np.inf]
            following = np.searchsorted(padded, now, side="right")
            since[start:end], until[start:end] = (
                now - padded[following - 1],
                padded[following] - now,
            )
        return since, until

    def features(self, moments: Moments, codes: list[str], turbines: list[str]) -> sparse.csr_array:
        """Describe each moment by the events up to it, as a sparse matrix."""
        tracked = pd.Index(codes).get_indexer(self.codes)
        activity, quiet, *nonzero = _scan(
            self.seconds, self.code, self.stop, self.bounds, tracked, len(codes), *moments
        )
        hour = 2 * np.pi * moments.seconds / DAY
        weekend = (moments.seconds // DAY + 3) % 7 >= 5  # 1970 began on a Thursday.
        general = np.column_stack(
            [
                np.log1p(activity),
                np.exp(-self.around(moments)[0][:, None] / ACTIVITY_SCALES),
                np.exp(-quiet[:, None] / ACTIVITY_SCALES[:3]),
                *(wave(turns * hour) / 2 for wave in (np.sin, np.cos) for turns in (1, 2)),
                weekend,
            ]
        )
        size = len(quiet)
        by_code = sparse.csr_array(tuple(nonzero), shape=(size, len(codes) * len(CODE_SCALES)))
        known = pd.Index(turbines).get_indexer(self.names)[moments.turbine]
        by_turbine = sparse.csr_array(
            ((known >= 0) / 2, known.clip(0), np.arange(size + 1)), shape=(size, len(turbines))
        )
        return sparse.hstack([sparse.csr_array(general), by_code, by_turbine], format="csr")


@numba.njit(cache=True, nogil=True)
def _scan(
    seconds: Floats,
    code: Integers,
    stop: Flags,
    bounds: Rows,
    tracked: Rows,
    n_codes: int,
    turbine: Rows,
    now: Floats,
) -> tuple[Floats, Floats, Floats, Integers, Integers]:
    """Return fading counts of stops and events, the quiet time, and each code's nearness."""
    activity = np.zeros((len(now), 2, len(ACTIVITY_SCALES)))
    quiet = np.full(len(now), np.inf)
    values = []
    columns = []
    row_starts = np.zeros(len(now) + 1, np.int64)
    counts, last_seen = np.zeros((2, len(ACTIVITY_SCALES))), np.zeros(n_codes)
    event, counted_at = 0, 0.0
    for row in range(len(now)):
        if row == 0 or turbine[row] != turbine[row - 1]:
            event, counted_at = int(bounds[turbine[row]]), -np.inf
            counts[:], last_seen[:] = 0, -np.inf
        for scale, length in enumerate(ACTIVITY_SCALES):
            counts[:, scale] *= np.exp((counted_at - now[row]) / length)
        counted_at = now[row]
        while event < bounds[turbine[row] + 1] and seconds[event] <= now[row]:
            for scale, length in enumerate(ACTIVITY_SCALES):
                age = (now[row] - seconds[event]) / length
                if age < 20:
                    counts[0, scale] += np.exp(-age) * stop[event]
                    counts[1, scale] += np.exp(-age)
            if tracked[code[event]] >= 0:
                last_seen[tracked[code[event]]] = seconds[event]
            event += 1
        activity[row] = counts
        if event > bounds[turbine[row]]:
            quiet[row] = now[row] - seconds[event - 1]
        for which in range(n_codes):
            for scale, length in enumerate(CODE_SCALES):
                age = (now[row] - last_seen[which]) / length
                if age < 4:
                    values.append(np.exp(-age))
                    columns.append(which * len(CODE_SCALES) + scale)
        row_starts[row + 1] = len(values)
    flat = activity.reshape(len(now), 2 * len(ACTIVITY_SCALES))
    return flat, quiet, np.array(values), np.array(columns), row_starts
