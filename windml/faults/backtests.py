"""The backtests of a forecaster, and the training that stores their scores with the model."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import pandas as pd

from windml.cores import side_by_side
from windml.errors import InputError
from windml.faults.evaluation import Evaluation, evaluate
from windml.faults.forecaster import FaultForecaster
from windml.faults.logs.read import Time, as_log
from windml.faults.logs.sources import Sources
from windml.faults.risk.backtest import RiskBacktest, backtest_risk
from windml.faults.risk.model import DEFAULT_HORIZONS, Horizons
from windml.faults.stoppages.marking import as_list, require_stops
from windml.faults.triage.backtest import backtest_triage, triage_verdicts
from windml.files import PathLike

NOT_TESTED = "Not tested."


@dataclass
class Backtests:
    """What `run_backtests` found.

    Attributes
    ----------
    evaluation : Evaluation
        Of the next events.
    risk : RiskBacktest or None
        Of the risk of a stop, if the log allows one.
    verdicts : list of str
        Whether the risk has skill at each horizon, or why it was not tested.
    triage : pandas.DataFrame or None
        From `backtest_triage`, if the log has enough stoppages.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> log = simulate_log(2, 5).drop(columns="stop")
    >>> list(run_backtests(FaultForecaster(), log).summary)
    ['events_tested', 'next_events', 'stop_risk_verdict']
    """

    evaluation: Evaluation
    risk: RiskBacktest | None
    verdicts: list[str]
    triage: pd.DataFrame | None = None

    @property
    def summary(self) -> dict[str, int | pd.DataFrame | list[str]]:
        """The scores and verdicts that ``windml faults evaluate`` prints."""
        summary = {
            "events_tested": len(self.evaluation.predictions),
            "next_events": self.evaluation.scores,
            **({"stop_risk": self.risk.scores} if self.risk else {}),
            "stop_risk_verdict": self.verdicts,
        }
        if self.triage is not None:
            summary |= {"triage": self.triage, "triage_verdict": triage_verdicts(self.triage)}
        return summary


def run_backtests(
    model: FaultForecaster,
    log: Sources,
    *,
    split: str = "time",
    since: Time | None = None,
    horizons: Horizons | None = None,
) -> Backtests:
    """Run the three backtests with a model's settings, as ``faults evaluate`` does.

    Parameters
    ----------
    model : FaultForecaster
        Only its settings are used.
    log : pandas.DataFrame or path
        As for `read_log`.
    split, since : optional
        As for `evaluate`.
    horizons : list of str, optional
        As for `backtest_risk`. If they are given, a risk that cannot be tested is an error.

    Returns
    -------
    Backtests

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> log = simulate_log(2, 12)
    >>> run_backtests(FaultForecaster(), log, horizons="6h").risk.scores.horizon.tolist()
    ['6h']
    """
    log = as_log(log)
    if as_list(model.stops):  # A pattern that matches nothing is a mistake, not a quiet log.
        require_stops(log, model.stops, model.exclude, model.kinds)
    evaluation, stops = side_by_side(
        partial(evaluate, model, log, split=split, since=since),
        partial(_backtest_stops, model, log, since, horizons),
    )
    return Backtests(evaluation, *stops)


def _backtest_stops(
    model: FaultForecaster, log: pd.DataFrame, since: Time | None, horizons: Horizons | None
) -> tuple[RiskBacktest | None, list[str], pd.DataFrame | None]:
    triage, how = None, {"stops": model.stops, "exclude": model.exclude}
    with suppress(InputError):  # The log has too few stoppages.
        seed = model.random_state or 0
        triage = backtest_triage(log, since, **how, restarts=model.restarts, random_state=seed)
    try:
        risk = backtest_risk(
            log,
            horizons or DEFAULT_HORIZONS,
            stops=model.stops,
            exclude=model.exclude,
            kinds=model.kinds,
        )
    except InputError as error:
        if horizons:
            raise
        return None, [f"{NOT_TESTED} {error}"], triage
    return risk, risk.verdicts, triage


def fit_and_score(
    model: FaultForecaster, log: Sources, *, checkpoint: PathLike | None = None
) -> Backtests:
    """Backtest on the end of a log, then fit the model on all of it, as ``faults train`` does.

    The backtests' summary becomes the model's ``scores_``, and is saved with it.

    Parameters
    ----------
    model : FaultForecaster
        It is fitted in place.
    log, checkpoint
        As for `FaultForecaster.fit`.

    Returns
    -------
    Backtests

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> model = FaultForecaster()
    >>> backtests = fit_and_score(model, simulate_log(2, 12))
    >>> model.scores_["stop_risk_verdict"] == backtests.verdicts
    True
    """
    log = as_log(log)
    backtests = run_backtests(model, log)
    scores = {
        name: json.loads(entry.to_json(orient="records"))
        if isinstance(entry, pd.DataFrame)
        else entry
        for name, entry in backtests.summary.items()
    }
    model.fit(log, checkpoint=checkpoint)
    model.scores_ = scores
    return backtests
