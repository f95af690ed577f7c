"""A fleet's normal behaviour: the network with its scales, and the power curves."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from windml.arrays import Floats
from windml.core.model_file import Arrays, State, take
from windml.core.run import Run
from windml.errors import InputError, counted, warn
from windml.faults.health import residuals
from windml.faults.health.logbook import is_faulty
from windml.faults.health.power_curve import SPEEDS, expected_power, learn_curve
from windml.faults.health.series import MEMORIES, PER_DAY, STEP, Series, describe, each_turbine
from windml.faults.health.signals import POWER, Roles

if TYPE_CHECKING:
    from windml.faults.health.network import HeatNet

LEAST_DAYS, LEAST_READINGS = 30, 5 * PER_DAY
HELD_OUT = 0.3  # The last share of the time, on which the limits are set.
# The floors of the limits: degrees, a share of the signal's deviation, and one of rated power.
LEAST_DEGREES, LEAST_SHARE, LEAST_SHORTFALL = 2.0, 0.25, 0.05


@dataclass
class NormalBehaviour:
    """Gives what a healthy turbine's signals and power would be."""

    roles: Roles
    turbines: list[str]
    rated: float
    network: "HeatNet"
    arrays: Arrays  # Two pairs of mean and deviation, the curves, the limits, and what was learned.

    @classmethod
    def fit(
        cls,
        scada: pd.DataFrame,
        roles: Roles,
        faulty: pd.DataFrame,
        steps: int,
        rate: float,
        run: Run,
    ) -> tuple[Self, State]:
        """Learn from the earlier time, set the limits on the later, and then learn that too."""
        from windml.core.devices import seeded
        from windml.faults.health.network import HeatNet, expect, teach

        rated = float(scada[POWER].quantile(0.995))
        if not rated > 0:
            raise InputError(
                "The turbines never produce in this SCADA data. Check its power column."
            )
        names, inputs, targets, curves, left_out = [], [], [], [], []
        for series in each_turbine(scada, roles, rated):
            span = (series.seconds[-1] - series.seconds[0] + STEP) / STEP / PER_DAY
            wanted = np.where(is_faulty(series, roles.signals, faulty), np.nan, series.signals)
            wanted[:, np.isfinite(wanted[series.producing]).sum(0) < LEAST_READINGS] = np.nan
            if span < LEAST_DAYS or np.isnan(wanted).all():
                left_out.append(f"{series.turbine} ({min(span, series.days):.0f} days)")
                continue
            names.append(series.turbine)
            inputs.append(describe(series, roles, rated).clip(-6e4, 6e4).astype(np.float16))
            targets.append(wanted.clip(-6e4, 6e4).astype(np.float16))
            curves.append(learn_curve(series, roles))
        _check_enough(names, left_out)
        arrays = {
            "curves": np.array(curves),
            "inputs": _standardise(inputs),
            "targets": _standardise(targets),
        }
        arrays["learned"] = np.array([np.isfinite(each).any(0) for each in targets])
        for each in inputs:
            np.nan_to_num(each, copy=False)
        with seeded(run.seed):
            network = HeatNet(inputs[0].shape[1], len(roles.signals), len(names))
        model = cls(roles, names, rated, network, arrays)
        cuts = [_cut(each) for each in targets]
        teach(
            network,
            inputs,
            [each[:cut] for each, cut in zip(targets, cuts, strict=True)],
            steps - steps // 3,
            0.02,
            run,
        )
        held, errors = {}, []
        for series in each_turbine(scada, roles, rated):
            if series.turbine in names:
                number = names.index(series.turbine)
                taught = np.isfinite(targets[number][: cuts[number]]).sum(0) >= LEAST_READINGS / 2
                found = model.residuals(series, expect(network, inputs[number], number, run.device))
                found[:, :-1][np.isnan(targets[number]) | ~taught] = found[: cuts[number]] = np.nan
                held[series.turbine] = residuals.by_shift(
                    series, found, model.monitored, residuals.SPIKE
                )
                errors.append(pd.DataFrame(np.abs(found[series.producing, :-1])).mean())
        degrees = np.maximum(LEAST_SHARE * arrays["targets"][1], LEAST_DEGREES)
        floors = pd.Series([*degrees, LEAST_SHORTFALL * rated], model.monitored)
        limits = residuals.set_limits(residuals.without_shared(held), floors, rate)
        arrays["limits"] = limits.loc[names].to_numpy(float)
        teach(network, inputs, targets, max(steps // 3, 1), 0.008, run)
        return model, {"held_out_error": float(pd.concat(errors).mean())}

    @property
    def monitored(self) -> list[str]:
        """The signals, and last the power."""
        return [*self.roles.signals, POWER]

    @property
    def limits(self) -> pd.DataFrame:
        """The lasting excess that raises an alert, on (turbine, monitored signal)."""
        return pd.DataFrame(self.arrays["limits"], self.turbines, self.monitored)

    def expected(self, series: Series, device: str) -> Floats:
        """Return the values on (point, monitored signal); NaN for what was not learned."""
        from windml.faults.health.network import expect

        mean, deviation = self.arrays["inputs"]
        inputs = (describe(series, self.roles, self.rated) - mean) / deviation
        found = expect(
            self.network, np.nan_to_num(inputs), self.turbines.index(series.turbine), device
        )
        return self._in_units(series, found)

    def residuals(self, series: Series, outputs: Floats) -> Floats:
        """Return `departures` for the network's own outputs."""
        return departures(series, self._in_units(series, outputs))

    def _in_units(self, series: Series, outputs: Floats) -> Floats:
        number, (mean, deviation) = self.turbines.index(series.turbine), self.arrays["targets"]
        heat = np.where(self.arrays["learned"][number], outputs * deviation + mean, np.nan)
        if self.roles.air:  # Without it, the season would pass for a fault.
            air = pd.Series(series.conditions[:, self.roles.conditions.index(self.roles.air)])
            heat[air.ffill(limit=PER_DAY).isna()] = np.nan
        return np.c_[heat, expected_power(series, self.roles, self.arrays["curves"][number, 0])]

    def pack(self) -> tuple[State, Arrays]:
        """Return what `unpack` takes."""
        from windml.core.training import to_arrays

        state = {**vars(self.roles), "turbines": self.turbines, "rated": self.rated}
        return state, self.arrays | to_arrays(self.network)

    @classmethod
    def unpack(cls, state: State, stored: Arrays) -> Self:
        """Take a stored model, after checking its shapes."""
        from windml.core.training import from_arrays
        from windml.faults.health.network import HeatNet

        roles, turbines = (
            Roles(list(state["signals"]), list(state["conditions"])),
            list(state["turbines"]),
        )
        width = len(roles.conditions) + 2 + len(MEMORIES) * (3 + bool(roles.air))
        count = len(roles.signals)
        shapes: dict[str, tuple[type[np.generic], tuple[int, ...]]] = {
            "inputs": (np.float32, (2, width)),
            "targets": (np.float32, (2, count)),
            "curves": (np.float32, (len(turbines), 2, len(SPEEDS))),
            "learned": (np.bool_, (len(turbines), count)),
            "limits": (np.float64, (len(turbines), count + 1)),
        }
        arrays = {name: take(stored, name, *form) for name, form in shapes.items()}
        from_arrays(network := HeatNet(width, count, len(turbines)), stored)
        return cls(roles, turbines, float(state["rated"]), network.eval(), arrays)


def departures(series: Series, expected: Floats) -> Floats:
    """Return how much hotter each signal is than expected, and last how much power is lacking."""
    return np.c_[series.signals - expected[:, :-1], expected[:, -1] - series.conditions[:, 0]]


def _check_enough(names: list[str], left_out: list[str]) -> None:
    need = f"{LEAST_DAYS} days of data, of which five in production with a working sensor"
    if not names:
        raise InputError(
            f"No turbine has {need}: {', '.join(left_out[:5])}. Export a longer period."
        )
    if left_out:
        warn(f"Left out {counted(len(left_out), 'turbine')} without {need}: {', '.join(left_out)}.")


def _standardise(arrays: list[Floats]) -> Floats:
    """Scale each turbine's array in place, and return the fleet's means and deviations."""
    sample = pd.DataFrame(
        np.concatenate([each[:: 1 + len(arrays) // 4] for each in arrays]), dtype=np.float32
    )
    scaling = np.array(
        [sample.mean().fillna(0), sample.std().fillna(1).clip(lower=1e-2)], np.float32
    )
    for each in arrays:
        each[:] = ((each - scaling[0]) / scaling[1]).clip(-50, 50)
    return scaling


def _cut(targets: Floats) -> int:
    return int(np.quantile(np.flatnonzero(np.isfinite(targets).any(1)), 1 - HELD_OUT))
