"""The probability of a stop within a horizon, from any moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from windml.arrays import Flags, Floats, Rows
from windml.core.model_file import Arrays, State, take
from windml.errors import InputError, as_seconds
from windml.faults.risk.regression import regress
from windml.faults.risk.timeline import CODE_SCALES, N_GENERAL, Moments, Timeline
from windml.faults.seconds import DAY, HOUR

Horizons = str | timedelta | Sequence[str | timedelta]

# The horizons that are fitted. Any other is interpolated between them.
ANCHORS = np.array([HOUR / 4, HOUR, 6 * HOUR, DAY, 7 * DAY])
DEFAULT_HORIZONS = ("1h", "6h", "24h")
STEP = HOUR / 2
MAX_MOMENTS = 1_000_000
MAX_PER_OUTCOME = 5000
MAX_TRACKED = 400


def horizon_seconds(horizons: Horizons) -> dict[str, float]:
    """Return the length of each horizon by its name."""
    names = list(horizons) if isinstance(horizons, list | tuple) else [horizons]
    lengths = {str(name): as_seconds("A horizon", name) for name in names}
    if not lengths or not all(0 < length <= ANCHORS[-1] for length in lengths.values()):
        raise InputError(f"horizons must be durations of up to 7 days; got {names}.")
    return lengths


@dataclass
class RiskModel:
    """A logistic regression for each of five horizons, pulled towards the base rate.

    How far it is pulled is fitted on stretches of time that the regression has not seen, so
    a log without warning signs gives the base rate, and not noise.
    """

    codes: list[str]
    turbines: list[str]
    coefficients: NDArray[np.float64]  # On (anchor, feature).
    calibration: NDArray[np.float64]  # On (anchor, 3): intercept, share of the fit, base rate.

    @classmethod
    def fit(
        cls, timeline: Timeline, until: float = np.inf, seed: int = 0, longest: float = np.inf
    ) -> Self:
        """Learn from the moments whose outcome was known at ``until``.

        Horizons beyond ``longest`` may get just the base rate.
        """
        past = timeline.seconds <= until
        counts = np.bincount(timeline.code[past], minlength=len(timeline.codes))
        common = np.argsort(-counts, kind="stable")[: min(MAX_TRACKED, np.count_nonzero(counts))]
        codes, turbines = timeline.codes[common].tolist(), timeline.names.tolist()
        total = (timeline.ends - timeline.seconds[timeline.bounds[:-1]]).sum()
        step, rng = STEP * (1 + total / STEP // MAX_MOMENTS), np.random.default_rng(seed)
        turbine, seconds = timeline.grid(step, until=until)
        # Off the full hour, or stops that keep the clock would never fall in a short horizon.
        moments = Moments(turbine, seconds + step * rng.random(len(seconds)))
        wait = timeline.around(moments)[1]
        observed = np.minimum(timeline.ends[moments.turbine], until) - moments.seconds
        if np.count_nonzero(observed >= HOUR) < 48:
            raise InputError("The log is too short to learn the risk from: it needs over a day.")
        coefficients = np.zeros((len(ANCHORS), _n_features(codes, turbines)))
        calibration = np.zeros((len(ANCHORS), 3))
        for anchor, horizon in enumerate(ANCHORS):
            known = np.flatnonzero(observed >= horizon)
            rows, weights = _sample(known, wait[known] <= horizon, rng)
            outcome, sample = wait[rows] <= horizon, moments.take(rows)
            # Half a stop is added, so that a horizon without any has a small rate and not none.
            base = (weights @ outcome + 0.5) / (len(known) + 1)
            if len(known) < 48:  # The log is hardly longer than this horizon.
                base = 1 - (1 - calibration[anchor - 1, 2]) ** (horizon / ANCHORS[anchor - 1])
            calibration[anchor, 2] = base
            is_needed = anchor == 0 or ANCHORS[anchor - 1] < longest
            if is_needed and min(outcome.sum(), (~outcome).sum()) >= 5:
                features = timeline.features(sample, codes, turbines)
                coefficients[anchor], calibration[anchor, :2] = regress(
                    features, outcome, weights, sample.seconds, horizon
                )
        return cls(codes, turbines, coefficients, calibration)

    def predict(self, timeline: Timeline, moments: Moments, horizons: list[float]) -> Floats:
        """Return probabilities on (moment, horizon), for horizons in seconds."""
        intercept, share, base = self.calibration.T
        logits = timeline.features(moments, self.codes, self.turbines) @ self.coefficients.T
        anchored = (share * expit(logits + intercept) + (1 - share) * base).clip(0, 1 - 1e-6)
        # Between anchors the stop rate is taken as constant, and a longer wait is never safer.
        hazard = np.maximum.accumulate(-np.log1p(-anchored), axis=1)
        mix = [np.interp(horizons, np.r_[0, ANCHORS], unit) for unit in np.eye(len(ANCHORS) + 1)]
        return np.asarray(-np.expm1(-hazard @ np.array(mix[1:])))

    def pack(self) -> tuple[State, Arrays]:
        """Return what `unpack` takes."""
        arrays = {"risk.coefficients": self.coefficients, "risk.calibration": self.calibration}
        return {"codes": self.codes, "turbines": self.turbines}, arrays

    @classmethod
    def unpack(cls, state: State, arrays: Arrays) -> Self:
        """Take a stored model, after checking its shapes."""
        codes, turbines = list(state["codes"]), list(state["turbines"])
        if not (pd.Index(codes).is_unique and pd.Index(turbines).is_unique):
            raise ValueError("the risk model lists a code or turbine twice")
        shape = (len(ANCHORS), _n_features(codes, turbines))
        return cls(
            codes,
            turbines,
            take(arrays, "risk.coefficients", np.float64, shape),
            take(arrays, "risk.calibration", np.float64, (len(ANCHORS), 3)),
        )


def _n_features(codes: list[str], turbines: list[str]) -> int:
    return N_GENERAL + len(codes) * len(CODE_SCALES) + len(turbines)


def _sample(rows: Rows, outcome: Flags, rng: np.random.Generator) -> tuple[Rows, Floats]:
    """Keep a bounded number of rows of each outcome, with weights that make up for the rest."""
    kept_share = (MAX_PER_OUTCOME / np.bincount(outcome, minlength=2).clip(1)).clip(max=1)
    share = kept_share[outcome.astype(int)]
    kept = rng.random(len(rows)) < share
    return rows[kept], 1 / share[kept]
