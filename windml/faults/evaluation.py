"""Scoring a forecaster beside its baselines, and sweeping over its settings."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.preprocessing import MultiLabelBinarizer

from windml import metrics
from windml.core.estimator import Setting
from windml.errors import InputError, check_choice
from windml.faults.forecaster import FaultForecaster
from windml.faults.logs.read import Time, as_log, as_time, last_tenth_from
from windml.faults.logs.sources import Sources
from windml.faults.next_event.answers import answer_events
from windml.faults.next_event.examples import split_shuffled
from windml.faults.next_event.markov import Markov
from windml.faults.next_event.task import check_enough
from windml.faults.seconds import to_seconds
from windml.reporting.progress import track

BASELINES = {"most frequent": 0, "Markov": 2}


@dataclass
class Evaluation:
    """What `evaluate` found.

    Attributes
    ----------
    scores : pandas.DataFrame
        A row for the model and for each baseline. Macro scores are means over the codes in
        the test part. ``actionable_f1`` leaves out events that share their timestamp with the
        one before, on which nobody could act. ``precision`` is that of the answers given,
        and ``answered`` their share.
    predictions : pandas.DataFrame
        As from `FaultForecaster.backtest`.
    model : FaultForecaster
        The copy that was trained and tested.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> evaluate(FaultForecaster(), simulate_log(2, 20)).scores.method.tolist()
    ['model', 'most frequent', 'Markov']
    """

    scores: pd.DataFrame
    predictions: pd.DataFrame
    model: FaultForecaster

    @property
    def by_code(self) -> pd.DataFrame:
        """The model's `windml.metrics.class_report`."""
        return _report(self.predictions)


def _report(predictions: pd.DataFrame) -> pd.DataFrame:
    actual, predicted = predictions["actual"], predictions["predicted"]
    if isinstance(actual.iloc[0], tuple):
        marks = MultiLabelBinarizer().fit([*actual, *predicted])
        truth, guess = marks.transform(actual), marks.transform(predicted)
        present = truth.any(axis=0)
        return metrics.class_report(
            truth[:, present], guess[:, present], labels=marks.classes_[present]
        )
    return metrics.class_report(actual, predicted.fillna(""), labels=sorted(actual.unique()))


def score_predictions(predictions: pd.DataFrame) -> dict[str, float]:
    """Score a backtest, of a forecaster or of any other method, as `evaluate` does.

    Parameters
    ----------
    predictions : pandas.DataFrame
        With ``actual``, ``predicted`` and ``notice``, as from `FaultForecaster.backtest`.

    Returns
    -------
    dict
        The scores that `Evaluation` describes.

    Examples
    --------
    >>> table = pd.DataFrame({"actual": list("aabb"), "predicted": list("aaab")})
    >>> score_predictions(table.assign(notice=pd.Timedelta("1min")))["accuracy"]
    0.75
    """
    macro = _report(predictions).iloc[-2]
    actionable = predictions[predictions["notice"] > pd.Timedelta(0)]
    actual, predicted = predictions["actual"], predictions["predicted"]
    if isinstance(actual.iloc[0], tuple):
        hits = pd.Series([len({*a} & {*p}) for a, p in zip(actual, predicted, strict=True)])
        wanted, given = actual.map(len).to_numpy(), predicted.map(len).to_numpy()
    else:
        hits, wanted, given = actual == predicted, 1, predicted.notna().to_numpy()
    return {
        "macro_f1": macro["f1"],
        "macro_precision": macro["precision"],
        "macro_recall": macro["pod"],
        "actionable_f1": _report(actionable)["f1"].iloc[-2] if len(actionable) else np.nan,
        "accuracy": float(((hits == wanted) & (hits == given)).mean()),
        "precision": float(hits.sum() / given.sum()) if given.any() else np.nan,
        "answered": float((given > 0).mean()),
    }


def evaluate(
    model: FaultForecaster, log: Sources, *, split: str = "time", since: Time | None = None
) -> Evaluation:
    """Train a copy of a forecaster, and score it beside two baselines on events it has not seen.

    The baselines are the most frequent code, and a second-order Markov chain.

    Parameters
    ----------
    model : FaultForecaster
        Only its settings are used.
    log : pandas.DataFrame or path
        As for `read_log`.
    split : {"time", "shuffled"}
        ``"time"`` tests on the end of the log. ``"shuffled"`` is the article's 80/10/10 split
        of overlapping windows, in which test events also occur in training inputs.
    since : datetime-like, optional
        Where the test begins, for the split in time. By default with the last tenth of the rows.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> scores = evaluate(FaultForecaster(), simulate_log(2, 20)).scores.set_index("method")
    >>> bool(scores.macro_f1["model"] > scores.macro_f1["most frequent"])
    True
    """
    check_choice("split", split, ("time", "shuffled"))
    log, model = as_log(log), clone(model)
    if split == "time":
        since = last_tenth_from(log) if since is None else as_time(since, log)
        if not log["time"].iloc[0] < since <= log["time"].iloc[-1]:
            raise InputError(
                f"The log has too few events before and after {since} to train and test."
            )
        fitted = model.fit_next_events(log, until=since).next_events
        events = fitted.clean(log)
        train, test = fitted.task.split_in_time(events, to_seconds([since])[0])
    else:
        fitted = model.fit_next_events(log, shuffled=True).next_events
        events = fitted.clean(log)
        train, _, test = split_shuffled(events, fitted.task, model.seed_)
    check_enough(test, 5, "to test on")
    results = {"model": fitted.answer(log, events, test)}
    for name, order in BASELINES.items():
        predict = partial(Markov.fit(events, train, fitted.task, order).predict, events)
        results[name] = answer_events(
            predict, log, events, test, fitted.task, fitted.vocabulary, fitted.threshold
        )
    rows = [{"method": name, **score_predictions(table)} for name, table in results.items()]
    return Evaluation(pd.DataFrame(rows), results["model"], model)


def sweep(
    model: FaultForecaster,
    log: Sources,
    settings: Mapping[str, Sequence[Setting]] | Sequence[Mapping[str, Setting]],
    *,
    split: str = "time",
) -> pd.DataFrame:
    """Try settings, without touching the last tenth of the log.

    That tenth stays free for one final `evaluate` of the settings that you choose.

    Parameters
    ----------
    model : FaultForecaster
        The settings to start from.
    log : pandas.DataFrame or path
        As for `read_log`.
    settings : dict of lists, or list of dicts
        A grid of values, or the runs one by one. Names are as for `FaultForecaster.set_params`.
    split : {"time", "shuffled"}
        As for `evaluate`.

    Returns
    -------
    pandas.DataFrame
        A row for each run: its settings, its scores, the baselines' macro F1, and its seconds.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> sweep(FaultForecaster(), simulate_log(2, 20), {"epochs": [1, 2]}).epochs.tolist()
    [1, 2]
    """
    log = as_log(log)
    log = log.iloc[: int(0.9 * len(log))]
    runs = list(ParameterGrid(settings) if isinstance(settings, Mapping) else settings)
    models = [clone(model).set_params(**changes) for changes in runs]
    rows = []
    for candidate in track(models, "Runs"):
        start = time.perf_counter()
        scores = evaluate(candidate, log, split=split).scores.set_index("method")
        baselines = {
            f"{name.lower().replace(' ', '_')}_f1": scores["macro_f1"][name] for name in BASELINES
        }
        rows.append({**scores.loc["model"], **baselines, "seconds": time.perf_counter() - start})
    return pd.concat([pd.DataFrame(runs), pd.DataFrame(rows)], axis=1)
