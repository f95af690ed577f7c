"""The health monitor, a model of normal behaviour."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import pandas as pd

from windml.core.estimator import Model
from windml.core.model_file import Arrays, State
from windml.errors import InputError, check_range, warn
from windml.faults.health.findings import Health, assess
from windml.faults.health.logbook import BEFORE_FAILURE, faulty_periods
from windml.faults.health.model import NormalBehaviour
from windml.faults.health.series import Series, as_scada, each_turbine
from windml.faults.health.signals import Roles
from windml.faults.logs.read import Time, as_time
from windml.faults.logs.sources import Sources
from windml.faults.stoppages.marking import Patterns

MONTH = pd.Timedelta(days=30)


class HealthMonitor(Model):
    """Warn of a component that runs hotter than its load explains, and of lacking power.

    A GRU gives each temperature from the recent operating conditions. No monitored temperature is
    among them, so the model cannot follow a fault.

    Parameters
    ----------
    signals : list of str, optional
        The columns to monitor. By default the components' temperatures, found by their headers.
    conditions : list of str, optional
        The columns that explain them, beside the power. By default speeds, pitch, wind, reactive
        power and the air's temperature.
    false_alerts : float
        The rate, for a turbine and a year, at which the limits are set on held-out time.
    steps : int
        Training steps.
    device : {"auto", "cpu", "cuda"}
        Where to compute.
    random_state : int, optional
        Seed.

    Attributes
    ----------
    signals_, conditions_ : list of str
        What was picked.
    limits_ : pandas.DataFrame
        The lasting excess from which each turbine's signal, or its power, raises an alert.

    Examples
    --------
    >>> from windml.faults import simulate_scada
    >>> scada = simulate_scada(3, 70)
    >>> health = HealthMonitor(steps=150, random_state=0).fit(scada[scada.time < "2024-02-15"])
    >>> health.alerts(scada)[["turbine", "signal", "kind"]]
      turbine               signal   kind
    0     T01  Gearbox temperature  drift
    """

    _libraries = ("numpy", "torch")

    def __init__(
        self,
        signals: Sequence[str] | None = None,
        *,
        conditions: Sequence[str] | None = None,
        false_alerts: float = 1.0,
        steps: int = 900,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.signals = signals
        self.conditions = conditions
        self.false_alerts = false_alerts
        self.steps = steps
        self.device = device
        self.random_state = random_state

    def fit(
        self,
        scada: Sources,
        y: object = None,
        *,
        logbook: Sources | None = None,
        log: Sources | None = None,
        stops: Patterns = None,
    ) -> Self:
        """Learn from a month of SCADA data or more, best a year.

        Parameters
        ----------
        scada : pandas.DataFrame or path
            With ``turbine``, ``time``, ``power`` and other numbers, or as for `read_scada`.
        y : None
            Ignored; a scikit-learn ``Pipeline`` passes it.
        logbook : pandas.DataFrame or path, optional
            Failures, each with its turbine, time and a remark. The 30 days before one are left
            out for the part that it names, and all earlier time if that was replaced or repaired.
        log, stops : optional
            An alarm log, as for `find_stoppages`. The two days before each unplanned stoppage of
            over four hours are left out.
        """
        check_range("steps", self.steps, 2)
        check_range("false_alerts", self.false_alerts, 0)
        scada, seed = as_scada(scada), self._draw_seed()
        roles = Roles.choose(scada, self.signals, self.conditions)
        first, last = scada["time"].min(), scada["time"].max()
        faulty = faulty_periods(scada, roles, logbook, log, stops)
        run = self._start_run(seed, None, ())
        self.model_, self.scores_ = NormalBehaviour.fit(
            scada, roles, faulty, self.steps, self.false_alerts, run
        )
        self.renewals_ = faulty[faulty["is_new"]][["turbine", "signal", "end"]]
        self.trained_on_ = {
            "turbines": len(self.model_.turbines),
            "from": first.isoformat(),
            "until": last.isoformat(),
            **vars(roles),
        }
        return self

    def predict(self, scada: Sources) -> pd.DataFrame:
        """Return ``turbine``, ``time``, and each signal's expected value, on the rows of the data.

        The expected ``power`` is that of the turbine's power curve. A value is missing for a
        turbine or signal that was not learned.
        """
        self.check_fitted()
        scada, model = as_scada(scada), self.model_
        expected = np.full((len(scada), len(model.monitored)), np.nan, np.float32)
        for series in self._turbines(scada):
            if series.turbine in model.turbines:
                expected[series.rows] = model.expected(series, self.device)[series.points]
        keys = {name: scada[name].array for name in ("turbine", "time")}
        return pd.DataFrame(keys | dict(zip(model.monitored, expected.T, strict=True)), scada.index)

    def alerts(
        self, scada: Sources, since: Time | None = None, *, logbook: Sources | None = None
    ) -> pd.DataFrame:
        """List the episodes in which a signal stayed away from its expected value.

        Parameters
        ----------
        scada : pandas.DataFrame or path
            Of the whole fleet, and best from two months before ``since``.
        since : datetime-like, optional
            Leave out the episodes that had ended by then.
        logbook : pandas.DataFrame or path, optional
            As for `fit`. A part that was replaced starts afresh, and shows its own level in its
            first week of production.

        Returns
        -------
        pandas.DataFrame
            ``turbine``, ``signal``, the ``start`` at which the alert could be raised, its ``end``,
            and its greatest ``excess``, which is negative for power. The ``kind`` is ``"drift"``,
            a sensor's ``"jump"``, a ``"shortfall"`` of power, or ``"possible icing"``. Then
            whether it is still ``open``, and the ``lost_kwh`` of the last two kinds.
        """
        return self.assess(scada, since, logbook=logbook).alerts

    def assess(
        self,
        scada: Sources,
        since: Time | None = None,
        *,
        at: Time | None = None,
        logbook: Sources | None = None,
    ) -> Health:
        """Return the `alerts`, and each signal's status at a time; by default the data's last."""
        self.check_fitted()
        scada = as_scada(scada)
        now = scada["time"].max() if at is None else as_time(at, scada)
        if at is not None and (scada := scada[scada["time"] <= now]).empty:
            raise InputError(f"The SCADA data begins after {at}. Give a later time (--at).")
        entries = faulty_periods(scada, self.model_.roles, logbook)
        renewals = pd.concat([self.renewals_, entries[entries["is_new"]]])
        # The model has learned the level of a part that had run for a month when it was trained.
        learned = pd.Timestamp(self.trained_on_["until"]).timestamp() - BEFORE_FAILURE
        renewals = renewals[renewals["end"].between(learned, now.timestamp())]
        health = assess(self.model_, self._turbines(scada), renewals, now, self.device)
        if since is not None:
            later = (health.alerts["end"] >= as_time(since, scada)) | health.alerts["open"]
            health.alerts = health.alerts[later].reset_index(drop=True)
        return health

    @property
    def signals_(self) -> list[str]:
        """The monitored columns."""
        return list(self.model_.roles.signals)

    @property
    def conditions_(self) -> list[str]:
        """The columns that explain them."""
        return list(self.model_.roles.conditions)

    @property
    def limits_(self) -> pd.DataFrame:
        """The lasting excess that raises an alert, by turbine and signal."""
        return self.model_.limits

    def _turbines(self, scada: pd.DataFrame) -> Iterator[Series]:
        model, names = self.model_, set(scada["turbine"].dropna().unique())
        if new := sorted(names - set(model.turbines)):
            cause = f"The model has no history of {new[:5]}, but only of {model.turbines[:5]}."
            if len(new) == len(names):
                raise InputError(f"{cause} Name them alike, or train on a month of their data.")
            warn(f"{cause} They are not assessed; train again once they have a month of data.")
        if absent := [name for name in model.roles.signals if name not in scada]:
            warn(f"The SCADA data lacks {absent}, which are not assessed.")
        return each_turbine(scada, model.roles, model.rated)

    def _get_state(self) -> tuple[State, Arrays]:
        state, arrays = self.model_.pack()
        return {**state, "renewals": self.renewals_.to_dict("list")}, arrays

    def _set_state(self, state: State, arrays: Arrays) -> None:
        self.model_ = NormalBehaviour.unpack(state, arrays)
        self.renewals_ = pd.DataFrame(state["renewals"])[["turbine", "signal", "end"]]


def split_recent(
    scada: pd.DataFrame, since: Time | None, training: bool
) -> tuple[pd.DataFrame, pd.Timestamp]:
    """Return the rows before a time, and that time; by default, 30 days before the end."""
    first, last = scada["time"].min(), scada["time"].max()
    begin = last - MONTH if since is None else as_time(since, scada)
    if training and begin - first < MONTH:
        raise InputError(
            f"The SCADA data begins at {first}, under a month before {begin}, from when alerts are "
            "wanted. Export a longer period, or give a later time with --since."
        )
    if begin > last:
        raise InputError(f"The SCADA data ends at {last}, before {begin}. Give an earlier --since.")
    return scada.iloc[: scada["time"].searchsorted(begin)], begin
