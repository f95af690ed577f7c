"""How well stoppages would have been triaged."""

import numpy as np
import pandas as pd

from windml.errors import InputError
from windml.faults.logs.read import Time, as_log, as_time, log_until
from windml.faults.logs.sources import Sources
from windml.faults.stoppages.marking import Patterns
from windml.faults.triage.answers import ASKED
from windml.faults.triage.cases import Cases
from windml.faults.triage.model import TriageModel

MIN_STOPPAGES = 20


def backtest_triage(
    log: Sources,
    since: Time | None = None,
    *,
    stops: Patterns = None,
    exclude: Patterns = None,
    restarts: Patterns = None,
    random_state: int = 0,
) -> pd.DataFrame:
    """Train `FaultForecaster.triage` on the log as it stood at a time, and score it on the rest.

    Parameters
    ----------
    log : pandas.DataFrame or path
        As for `read_log`.
    since : datetime-like, optional
        Where the test begins; by default, with the last quarter of the stoppages.
    stops, exclude, restarts : list of str, optional
        As for `FaultForecaster`.
    random_state : int
        Seed.

    Returns
    -------
    pandas.DataFrame
        For each ``question``: the ``stoppages`` scored, the share for which it ``happened``, the
        mean ``predicted``, the Brier ``skill`` over the rate in training, and the same for each
        first alarm's own rate, ``skill_by_alarm``.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> backtest_triage(simulate_log()).question.tolist()
    ['over_1h', 'over_4h', 'again_24h']
    """
    log = as_log(log)
    cases = Cases.gather(log, stops, exclude, restarts)
    starts = cases.table["start"]
    if len(starts) < MIN_STOPPAGES:
        raise InputError(f"The log has {len(starts)} unplanned stoppages, too few to test on.")
    cut = starts.iloc[int(0.75 * len(starts))] if since is None else as_time(since, log)
    if not starts.iloc[0] < cut <= starts.iloc[-1]:
        raise InputError(f"The log needs unplanned stoppages both before and after {cut}.")
    before = cut - pd.Timedelta(1, "us")
    known = Cases.gather(log_until(log, before), stops, exclude, restarts, before)
    model, rows = TriageModel.fit(known, random_state), np.flatnonzero(starts >= cut)
    forecasts = {"skill": model.predict(cases, rows), "skill_by_alarm": model.rates(cases, rows)}
    scores = []
    for question, column in ASKED.items():
        actual = pd.Series(cases.answers[rows, column])
        reference = ((model.arrays["rates"][-1, column] - actual) ** 2).mean()
        skills = {
            name: 1 - ((found[:, column] - actual) ** 2).mean() / reference
            for name, found in forecasts.items()
        }
        means = {"happened": actual.mean(), "predicted": forecasts["skill"][:, column].mean()}
        scores.append({"question": question, "stoppages": actual.count(), **means, **skills})
    return pd.DataFrame(scores)


def triage_verdicts(scores: pd.DataFrame) -> list[str]:
    """Say of each question in `backtest_triage`'s table whether there is skill."""
    return [f"{row.question}: {_verdict(row)}" for _, row in scores.iterrows()]


def _verdict(row: pd.Series) -> str:
    if not row.stoppages:
        return "untested, as the log does not tell how any tested stoppage went."
    times = round(row.happened * row.stoppages)
    count = f"({times} of {row.stoppages} stoppages)"
    if not row.skill > 0:
        return f"no skill; the rate in training predicts as well {count}."
    if min(times, row.stoppages - times) < MIN_STOPPAGES:
        return f"better than the rate, but with too few cases to rule out chance {count}."
    return f"better than the rate in training {count}."
