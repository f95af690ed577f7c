"""The fault forecaster, which joins the models of next events, risk and triage."""

from collections.abc import Collection, Iterable
from dataclasses import asdict
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from windml.core.estimator import Model, Setting, all_or_nothing
from windml.core.model_file import Arrays, State
from windml.cores import side_by_side
from windml.errors import InputError, check_range
from windml.faults.fleet.silence import check_fresh, fresh_until
from windml.faults.logs.clean import Cleaning, Vocabulary
from windml.faults.logs.read import Time, as_log, as_time, last_tenth_from, log_until
from windml.faults.logs.sources import Sources
from windml.faults.next_event import examples
from windml.faults.next_event.model import NextEventModel
from windml.faults.next_event.recency import RecencyNet
from windml.faults.next_event.task import Examples, Task
from windml.faults.paper.gru import GRU
from windml.faults.risk.forecast import as_times, learn_risk, risk_table
from windml.faults.risk.model import DEFAULT_HORIZONS, Horizons, RiskModel, horizon_seconds
from windml.faults.risk.timeline import Timeline
from windml.faults.seconds import to_seconds
from windml.faults.stoppages.kinds import KINDS
from windml.faults.stoppages.marking import (
    Kinds,
    Patterns,
    as_list,
    marked_rows,
    no_stops,
    require_stops,
    stop_rows,
)
from windml.faults.triage.answers import triage_table
from windml.faults.triage.cases import Cases
from windml.faults.triage.model import TriageModel
from windml.files import PathLike
from windml.weighting import ClassWeight

PERIOD = ("from", "last_tenth_from", "until")


class FaultForecaster(Model):
    """Forecast from an alarm log: how a stoppage will go, the next events, and the risk of a stop.

    Parameters
    ----------
    network : RecencyNet or GRU, optional
        By default ``RecencyNet()``.
    cleaning : Cleaning, optional
        By default ``Cleaning()``.
    task : {"next", "sequence", "multilabel"}
        Predict one event, each of ``steps`` events, or which codes occur among them.
    steps : int
        The number of events, for the last two tasks.
    lookforward : int
        How many events ahead the first predicted one lies.
    threshold : float, optional
        Answer only with at least this probability. For multilabel it is 0.5 by default.
    stops : list of str, optional
        The events that stop a turbine: codes, or else words or regular expressions to find
        in the code, message or category. By default, those that the log marks as stops.
    exclude : list of str, optional
        Planned and manual events, likewise but in any text column. They are no unplanned stops,
        and neither is what follows them within ten minutes.
    restarts : list of str, optional
        As for `find_stoppages`.
    kinds : list of str, optional
        The kinds of stop that `risk` is about, as `find_stoppages` names them. By default the
        unplanned ones, or all those that ``stops`` names.
    class_weight : str or dict, optional
        A scheme of `windml.weighting.class_weights`. Weights raise the probabilities of rare
        codes above their true frequency.
    critical : list of str
        Codes whose weight is multiplied.
    critical_multiplier : float
        The factor for them.
    max_samples : int, optional
        Undersample each code to this many training examples.
    device : {"auto", "cpu", "cuda"}
        Where to train.
    random_state : int, optional
        Seed.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The codes, from commonest to rarest.
    cleaning_report_ : dict
        What was merged, counted as a repeat or dropped in the training log.
    history_ : pandas.DataFrame
        The loss in each epoch.
    scores_ : dict
        The backtests' scores after `fit_and_score`; empty after `fit`.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> log = simulate_log(n_turbines=2, days=30)
    >>> model = FaultForecaster(random_state=0).fit(log)
    >>> model.forecast(log, top=1).turbine.tolist()
    ['T01', 'T02']
    >>> model.risk(log).columns.tolist()
    ['turbine', 'time', 'horizon', 'probability']
    """

    _paper_settings: ClassVar = {
        "network": GRU(),
        "cleaning": Cleaning(repeats="all", min_count=30, per_turbine=True),
        "class_weight": "log",
    }
    risk_: RiskModel | None
    triage_: TriageModel | None
    _groups = (RecencyNet, GRU, Cleaning)
    _libraries = ("numpy", "scikit-learn", "torch")

    def __init__(
        self,
        network: RecencyNet | GRU | None = None,
        *,
        cleaning: Cleaning | None = None,
        task: str = "next",
        steps: int = 3,
        lookforward: int = 1,
        threshold: float | None = None,
        stops: Patterns = None,
        exclude: Patterns = None,
        restarts: Patterns = None,
        kinds: Kinds = None,
        class_weight: ClassWeight = None,
        critical: Collection[str] = (),
        critical_multiplier: float = 2.0,
        max_samples: int | None = None,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.network = network
        self.cleaning = cleaning
        self.task = task
        self.steps = steps
        self.lookforward = lookforward
        self.threshold = threshold
        self.stops = stops
        self.exclude = exclude
        self.restarts = restarts
        self.kinds = kinds
        self.class_weight = class_weight
        self.critical = critical
        self.critical_multiplier = critical_multiplier
        self.max_samples = max_samples
        self.device = device
        self.random_state = random_state

    def fit(self, log: Sources, y: object = None, *, checkpoint: PathLike | None = None) -> Self:
        """Learn from a log.

        Parameters
        ----------
        log : pandas.DataFrame or path
            With ``turbine``, ``time`` and ``code``, or anything that `read_log` takes.
        y : None
            Ignored; a scikit-learn ``Pipeline`` passes it.
        checkpoint : path, optional
            Written after each epoch, so that a killed run resumes. `save` removes it.
        """
        log = as_log(log)
        mark = require_stops if as_list(self.stops) else stop_rows
        stop = mark(log, self.stops, self.exclude, self.kinds)
        seed = self._draw_seed(checkpoint)

        def learn_stops() -> tuple[RiskModel | None, TriageModel | None]:
            risk = learn_risk(log, stop, seed)
            if not marked_rows(log, self.stops).any():
                return risk, None
            return risk, TriageModel.fit(self._cases(log, None), seed)

        learn_events = partial(self._learn_events, log, seed, None, False, checkpoint)
        _, (self.risk_, self.triage_) = side_by_side(learn_events, learn_stops)
        if self.risk_:
            self.trained_on_["stops"] = log["code"][stop].value_counts().to_dict()
        return self

    @all_or_nothing
    def fit_next_events(
        self,
        log: Sources,
        *,
        until: Time | None = None,
        shuffled: bool = False,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """As `fit`, without risk and triage: before ``until``, or on a ``shuffled`` 80%."""
        self._learn_events(as_log(log), self._draw_seed(checkpoint), until, shuffled, checkpoint)
        return self

    def _learn_events(
        self,
        log: pd.DataFrame,
        seed: int,
        until: Time | None,
        shuffled: bool,
        checkpoint: PathLike | None,
    ) -> None:
        if not isinstance(self._network, RecencyNet | GRU):
            raise InputError(f"network must be a RecencyNet or a GRU; got {self.network!r}.")
        check_range("threshold", self.threshold or 0, 0, 1)
        scheme = self.class_weight
        if until is not None:
            until = as_time(until, log)
            scheme = examples.weights_until(scheme, log, until, self._cleaning)
            log = as_log(log[log["time"] < until])
        self.vocabulary_, report = Vocabulary.learn(log, self._cleaning)
        events, task = self.vocabulary_.clean(log, self._cleaning), self._task
        share = self._network.validation_share
        train, validation = examples.choose(events, task, share, shuffled, self.max_samples, seed)
        labels, critical = events.code[train + task.lookforward], as_list(self.critical)
        weights = examples.code_weights(
            labels, self.vocabulary_, scheme, critical, self.critical_multiplier
        )
        self.classes_, turbines = np.array(self.vocabulary_.codes), self.vocabulary_.turbines
        data = [*vars(events).values(), train, self.classes_, np.array(turbines)]
        run = self._start_run(seed, checkpoint, data)
        chosen = Examples(task, events, train, validation, weights)
        self.weights_, history = self._network.fit(chosen, run)
        self.history_, self.seed_, self.risk_, self.scores_ = pd.DataFrame(history), seed, None, {}
        self.triage_ = None
        self.cleaning_report_ = {**report, "events": len(events.row)}
        times = log["time"].iloc[0], last_tenth_from(log), log["time"].iloc[-1]
        period = {key: time.isoformat() for key, time in zip(PERIOD, times, strict=True)}
        self.trained_on_ = {"turbines": len(turbines), "events": len(events.row), **period}

    def forecast(self, log: Sources, *, top: int = 3, at: Time | None = None) -> pd.DataFrame:
        """Say what is likely to follow each turbine's latest event, or its latest up to ``at``.

        Returns
        -------
        pandas.DataFrame
            For each turbine (and ``step``, for a sequence), the ``top`` codes: ``turbine``,
            the ``time`` of its latest event, ``rank``, ``code`` and ``probability``. Codes
            under the model's threshold are left out.
        """
        return self.next_events.forecast(fresh_until(log, at), top)

    def explain(self, log: Sources, *, n_events: int = 10, at: Time | None = None) -> pd.DataFrame:
        """Show which of its recent events drove each turbine's likeliest code, as of ``at``.

        Returns
        -------
        pandas.DataFrame
            ``turbine``, its ``forecast``, and each recent event's ``time``, ``code`` and
            ``effect``: how much of the forecast's probability is lost when the event's code
            is hidden. The strongest effect comes first.
        """
        return self.next_events.explain(fresh_until(log, at), n_events)

    def backtest(
        self, log: Sources, since: Time | None = None, *, refit: bool = True
    ) -> pd.DataFrame:
        """Predict each event from the events before it.

        Parameters
        ----------
        log : pandas.DataFrame or path
            It should reach back before ``since``, as predictions draw on the past.
        since : datetime-like, optional
            The start of the test. By default the end of training or, if the log ends there
            too, the last tenth of the training events.
        refit : bool
            If the model was trained on these turbines after ``since``, a copy is trained on
            the log before ``since``, and is tested. False tests the model on what it has seen.

        Returns
        -------
        pandas.DataFrame
            For each cleaned event but a turbine's first: ``turbine``, ``time``, ``actual``,
            ``predicted`` (missing under the threshold), ``probability``, and the ``notice``
            between prediction and event. A sequence adds ``step``; multilabel gives tuples.
        """
        self.check_fitted()
        log = as_log(log)
        start, last_tenth, end = (as_time(self.trained_on_[key], log) for key in PERIOD)
        if since is None:
            since = end + pd.Timedelta(1, "us") if log["time"].iloc[-1] > end else last_tenth
        since = as_time(since, log)
        seen = log["turbine"][log["time"].between(max(since, start), end, inclusive="left")]
        if not (refit and seen.isin(self.vocabulary_.turbines).any()):
            return self.next_events.backtest(log, since)
        if (log["time"] < since).sum() <= examples.MIN_EVENTS:
            raise InputError(
                f"The model was trained on events after {since}, and the log has too few "
                "before then to train anew. Use a later since, or refit=False."
            )
        copy = clone(self).set_params(random_state=self.seed_)
        return copy.fit_next_events(log, until=since).next_events.backtest(log, since)

    def risk(
        self,
        log: Sources,
        horizons: Horizons = DEFAULT_HORIZONS,
        *,
        at: Time | Iterable[Time] | None = None,
        stops: Patterns = None,
        exclude: Patterns = None,
    ) -> pd.DataFrame:
        """Give each turbine's probability of a stop within each horizon.

        Parameters
        ----------
        log : pandas.DataFrame or path
            The recent past, best a few weeks of it.
        horizons : list of str
            Durations of up to 7 days.
        at : datetime-like or list of them, optional
            The moments to look ahead from; by default the time of the log's last event. Later
            events are ignored, and the quiet time since a turbine's last event counts.
        stops, exclude : list of str, optional
            Other stops than the model's own, such as one chosen code. Their risk is learned
            on the spot, from this log up to the first of the moments.

        Returns
        -------
        pandas.DataFrame
            ``turbine``, ``time``, ``horizon`` and ``probability``.
        """
        self.check_fitted()
        log, lengths = as_log(log), horizon_seconds(horizons)
        times, own = as_times(at, log), stops is None and exclude is None
        check_fresh(log, times[-1])
        kinds = self.kinds if stops is None else None
        stops = self.stops if stops is None else stops
        exclude = self.exclude if exclude is None else exclude
        if own and self.risk_:
            self.next_events.check_codes(log)
            if not as_list(stops) and "stop" not in log:
                stops = list(self.trained_on_["stops"])
            model, timeline = self.risk_, Timeline(log, stop_rows(log, stops, exclude, kinds))
        else:
            timeline = Timeline(log, require_stops(log, stops, exclude, kinds))
            model = RiskModel.fit(timeline, to_seconds(times)[0], self.seed_)
        return risk_table(model, timeline, times, lengths)

    def triage(
        self, log: Sources, since: Time | None = None, *, at: Time | None = None
    ) -> pd.DataFrame:
        """Say how each unplanned stoppage will go, as of one minute after its first alarm.

        Parameters
        ----------
        log : pandas.DataFrame or path
            With the fleet's past, best half a year of it or more.
        since : datetime-like, optional
            Leave out the stoppages that began earlier, unless they are still open.
        at : datetime-like, optional
            The present; by default the last time in the log. Later events are ignored.

        Returns
        -------
        pandas.DataFrame
            ``turbine``, ``start``, the first ``alarm``, and whether it is still ``open``. Then
            the probabilities that it lasts ``over_1h`` and ``over_4h``, which for an open one
            allow for the time that has passed, and that the turbine stops ``again_24h`` after its
            end. ``similar`` names the likest earlier stoppages, and how they ended.
        """
        self.check_fitted()
        cases = self._cases(log := fresh_until(log, at), at)
        self.next_events.check_codes(log)
        begin = log["time"].iloc[0] if since is None else as_time(since, log)
        # A model that has seen no stops learns from this log's.
        model = self.triage_ or TriageModel.fit(
            cases if since is None else self._cases(log_until(log, since), since), self.seed_
        )
        rows = np.flatnonzero((cases.table["start"] >= begin) | cases.is_open)
        return triage_table(model, cases, log, rows)

    def _cases(self, log: pd.DataFrame, at: Time | None) -> Cases:
        stops = self.stops
        if not as_list(stops) and "stop" not in log:
            stops = list(self.trained_on_.get("stops", []))
            if not stops:
                raise no_stops(log)
        return Cases.gather(log, stops, self.exclude, self.restarts, at)

    @property
    def next_events(self) -> NextEventModel:
        """The fitted part that predicts codes, with the present settings."""
        self.check_fitted()
        parts = self._network, self.weights_, self._task, self._cleaning, self.vocabulary_
        return NextEventModel(*parts, self.threshold)

    @property
    def _network(self) -> RecencyNet | GRU:
        return self.network or RecencyNet()

    @property
    def _cleaning(self) -> Cleaning:
        return self.cleaning or Cleaning()

    def _setting_groups(self) -> dict[str, Setting]:
        return {"network": self._network, "cleaning": self._cleaning}

    @property
    def _task(self) -> Task:
        sizes = len(self.vocabulary_.codes), len(self.vocabulary_.turbines)
        return Task(self.task, 1 if self.task == "next" else self.steps, self.lookforward, *sizes)

    def _get_state(self) -> tuple[State, Arrays]:
        risk, risk_arrays = self.risk_.pack() if self.risk_ else (None, {})
        triage, triage_arrays = self.triage_.pack() if self.triage_ else (None, {})
        state = {
            "vocabulary": asdict(self.vocabulary_),
            "cleaning_report": self.cleaning_report_,
            "history": self.history_.to_dict("list"),
            "seed": self.seed_,
            "risk": risk,
            "triage": triage,
        }
        return state, {**self.weights_, **risk_arrays, **triage_arrays}

    def _set_state(self, state: State, arrays: Arrays) -> None:
        self.vocabulary_ = Vocabulary(**state["vocabulary"])
        self.cleaning_report_, self.seed_ = state["cleaning_report"], int(state["seed"])
        self.history_ = pd.DataFrame(state["history"])
        self.weights_ = self._network.restore(arrays, self._task)
        self.risk_ = RiskModel.unpack(state["risk"], arrays) if state["risk"] else None
        self.triage_ = TriageModel.unpack(state["triage"], arrays) if state.get("triage") else None
        if "triage" not in state:  # The risk of a file from before kinds were told is about all.
            self.kinds = KINDS
