"""How well stops would have been foreseen, with the model trained anew at rolling origins."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from windml import metrics
from windml.arrays import Flags, Floats, Rows
from windml.errors import InputError, check_range
from windml.faults.logs.read import as_log
from windml.faults.logs.sources import Sources
from windml.faults.risk.model import DEFAULT_HORIZONS, STEP, Horizons, RiskModel, horizon_seconds
from windml.faults.risk.timeline import Moments, Timeline
from windml.faults.seconds import DAY, HOUR
from windml.faults.stoppages.marking import Kinds, Patterns, require_stops

EPISODE_GAP = HOUR  # A stop after this long without one begins an episode.
FIRST_ORIGIN = 0.4  # Share of the log's period that is only trained on.
RECENT = 7 * DAY
MIN_EPISODES = 20
MAX_SCORED = 200_000


@dataclass
class RiskBacktest:
    """What `backtest_risk` found.

    Attributes
    ----------
    scores : pandas.DataFrame
        For each horizon: the number of ``episodes``; the Brier score; its skill against the
        turbine's base rate and its recent rate; ``skill_running``, the skill against the base
        rate with no stop in the last hour, and the low end of its 90% interval; then, for
        alerts, ``precision``, ``recall`` of episodes, the median ``lead_hours``, and
        ``false_alerts_per_week`` of one turbine.
    moments : pandas.DataFrame
        Each scored moment's probability, baselines and outcome.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> backtest_risk(simulate_log(3, 60), ["6h"], n_origins=2).scores.horizon.tolist()
    ['6h']
    """

    scores: pd.DataFrame
    moments: pd.DataFrame

    @property
    def verdicts(self) -> list[str]:
        """For each horizon, a sentence that says whether there is skill."""
        return [f"{row.horizon}: {_verdict(row)}" for _, row in self.scores.iterrows()]


def _verdict(row: pd.Series) -> str:
    episodes = f"({row.episodes} episodes)"
    if not row.episodes:
        return "untested, as no stop began in the tested period."
    if not min(row.skill_base_rate, row.skill_recent_rate) > 0:
        return f"no skill; the turbine's own stop rate predicts as well {episodes}."
    if row.episodes < MIN_EPISODES:
        return f"better than the stop rate, but with too few stops to rule out chance {episodes}."
    if not row.skill_running_low > 0:
        return (
            "no clear skill for a running turbine; any gain is within chance, or comes from "
            f"stops that follow stops {episodes}."
        )
    return f"skill, also for a running turbine {episodes}."


def backtest_risk(
    log: Sources,
    horizons: Horizons = DEFAULT_HORIZONS,
    *,
    stops: Patterns = None,
    exclude: Patterns = None,
    kinds: Kinds = None,
    n_origins: int = 4,
    alert_above: float | None = None,
    random_state: int = 0,
) -> RiskBacktest:
    """Score `FaultForecaster.risk` every half hour over the last 60% of a log's period.

    Parameters
    ----------
    log : pandas.DataFrame or path
        As for `read_log`.
    horizons : list of str
        Durations of up to 7 days.
    stops, exclude, kinds : list of str, optional
        As for `FaultForecaster`.
    n_origins : int
        How often the model is trained anew, each time on all that came before.
    alert_above : float, optional
        The probability from which a running turbine raises an alert. By default, where the
        odds are five times those of the fleet's base rate.
    random_state : int
        Seed.

    Returns
    -------
    RiskBacktest

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> result = backtest_risk(simulate_log(5, 90), "6h", exclude="Manual stop", n_origins=2)
    >>> bool(result.scores.skill_running[0] > 0)
    True
    """
    check_range("n_origins", n_origins, 1, 100)
    log, lengths = as_log(log), horizon_seconds(horizons)
    timeline = Timeline(log, require_stops(log, stops, exclude, kinds))
    first, last = timeline.seconds.min(), timeline.seconds.max()
    origins = first + (last - first) * np.linspace(FIRST_ORIGIN, 1, n_origins + 1)
    step = STEP * (1 + (last - origins[0]) * len(timeline.names) / STEP // MAX_SCORED)
    grid = timeline.grid(step)
    since, wait = timeline.around(grid)
    probability = np.full((len(wait), len(lengths)), np.nan)
    origin = np.searchsorted(origins, grid.seconds, side="right") - 1
    for number in range(n_origins):
        model = RiskModel.fit(timeline, origins[number], random_state, max(lengths.values()))
        rows = origin == number
        probability[rows] = model.predict(timeline, grid.take(rows), list(lengths.values()))

    tables, scores = [], []
    for column, (name, horizon) in enumerate(lengths.items()):
        table = pd.DataFrame(
            {
                "turbine": timeline.names[grid.turbine],
                "time": pd.to_datetime(grid.seconds, unit="s", utc=bool(log["time"].dt.tz)),
                "horizon": name,
                "probability": probability[:, column],
                **_baselines(grid, wait <= horizon, origins, origin, horizon, step),
                "outcome": wait <= horizon,
                "running": since > EPISODE_GAP,
                "hours_to_stop": wait / HOUR,
            }
        )[(origin >= 0) & (grid.seconds + horizon <= timeline.ends[grid.turbine])]
        if table.empty:
            raise InputError(
                f"The log is too short to test a horizon of {name}. Use a shorter one."
            )
        tables.append(table.drop(columns="fleet_rate"))
        scores.append({"horizon": name, **_skill(table), **_alerts(table, alert_above, step)})
    return RiskBacktest(pd.DataFrame(scores), pd.concat(tables, ignore_index=True))


def _baselines(
    grid: Moments, outcome: Flags, origins: Floats, origin: Rows, horizon: float, step: float
) -> dict[str, Floats]:
    """Return rates from known outcomes only, each smoothed with a week of the broader one."""
    week = RECENT / step
    fleet, base = np.full((2, len(outcome)), np.nan)
    for number, moment in enumerate(origins[:-1]):
        known, rows = grid.seconds + horizon <= moment, origin == number
        size = grid.turbine.max() + 1
        hits = np.bincount(grid.turbine[known], outcome[known], minlength=size)
        total = np.bincount(grid.turbine[known], minlength=size)
        rate = (hits.sum() + 0.5) / (total.sum() + 1)
        fleet[rows] = rate
        base[rows] = ((hits + week * rate) / (total + week))[grid.turbine[rows]]
    settled = pd.Series(outcome * 1.0).groupby(grid.turbine).shift(int(np.ceil(horizon / step)))
    window = settled.groupby(grid.turbine).rolling(max(int(week), 1), min_periods=0)
    recent = (window.sum().to_numpy() + week * base) / (window.count().to_numpy() + week)
    return {"base_rate": base, "recent_rate": recent, "fleet_rate": fleet}


def _skill(table: pd.DataFrame) -> dict[str, float]:
    errors = table[["probability", "base_rate", "recent_rate"]].sub(table["outcome"], axis=0) ** 2
    running = table["running"]
    weeks = table["time"].dt.floor("7D")
    weekly = errors[running].groupby(weeks[running]).sum()
    interval = metrics.confidence_interval(
        lambda own, base: 1 - own.sum() / base.sum() if len(own) else np.nan,
        weekly["probability"],
        weekly["base_rate"],
        level=0.9,
    )
    brier = errors.mean()
    return {
        "brier": brier["probability"],
        "skill_base_rate": 1 - brier["probability"] / brier["base_rate"],
        "skill_recent_rate": 1 - brier["probability"] / brier["recent_rate"],
        "skill_running": interval.estimate,
        "skill_running_low": interval.low,
    }


def _alerts(table: pd.DataFrame, above: float | None, step: float) -> dict[str, float]:
    """Score alerts, of which an unbroken run counts as one."""
    rate = table["fleet_rate"]
    limit = 5 * rate / (1 + 4 * rate) if above is None else above
    alert = (table["probability"] >= limit) & table["running"]
    begins = alert & ~(
        alert.shift(fill_value=False) & (table["turbine"] == table["turbine"].shift())
    )
    right = table["outcome"][alert].groupby(begins.cumsum()[alert]).any()
    before = table[table["running"] & table["outcome"]]
    onset = (before["time"] + pd.to_timedelta(before["hours_to_stop"], unit="h")).dt.round("s")
    leads = before["hours_to_stop"].where(alert).groupby([before["turbine"], onset]).max()
    return {
        "episodes": len(leads),
        "precision": right.astype(float).mean(),
        "recall": leads.notna().astype(float).mean(),
        "lead_hours": leads.dropna().median(),
        "false_alerts_per_week": (~right).sum() / (len(table) * step / (7 * DAY)),
    }
