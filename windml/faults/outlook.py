"""All that a forecaster says about the time ahead of one moment."""

import pandas as pd

from windml.faults.backtests import NOT_TESTED
from windml.faults.fleet.silence import fresh_until
from windml.faults.forecaster import FaultForecaster
from windml.faults.logs.read import Time
from windml.faults.logs.sources import Sources
from windml.faults.risk.model import DEFAULT_HORIZONS, Horizons, horizon_seconds

Outlook = dict[str, pd.DataFrame | list[str]]


def look_ahead(
    model: FaultForecaster,
    log: Sources,
    *,
    at: Time | None = None,
    top: int = 3,
    horizons: Horizons | None = None,
    explain: bool = False,
) -> Outlook:
    """Forecast the next events and the risk of a stop, as ``windml faults forecast`` does.

    Parameters
    ----------
    model : FaultForecaster
        A fitted model.
    log : pandas.DataFrame or path
        As for `read_log`.
    at : datetime-like, optional
        The moment to look ahead from. Later events are ignored.
    top, horizons : optional
        As for `FaultForecaster.forecast` and `FaultForecaster.risk`.
    explain : bool
        Whether to add each turbine's three strongest rows of `FaultForecaster.explain`.

    Returns
    -------
    dict
        The table ``next_events``; ``drivers`` if asked for; ``stop_risk`` if the model knows
        stops; and then each horizon's ``stop_risk_verdict``, after `fit_and_score`.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> log = simulate_log(2, 12)
    >>> list(look_ahead(FaultForecaster().fit(log), log, at="2024-01-10"))
    ['next_events', 'stop_risk']
    """
    log = fresh_until(log, at)
    outlook: Outlook = {"next_events": model.forecast(log, top=top)}
    if explain:
        outlook["drivers"] = model.explain(log).groupby("turbine").head(3)
    if model.risk_:
        outlook["stop_risk"] = model.risk(log, horizons or DEFAULT_HORIZONS, at=at)
        if verdicts := model.scores_.get("stop_risk_verdict"):
            outlook["stop_risk_verdict"] = _for_horizons(verdicts, horizons or DEFAULT_HORIZONS)
    return outlook


def _for_horizons(verdicts: list[str], horizons: Horizons) -> list[str]:
    """Pick the stored verdict of each horizon, however that is spelt."""
    if verdicts[0].startswith(NOT_TESTED):
        return verdicts
    pairs = (verdict.split(": ", 1) for verdict in verdicts)
    tested = {horizon_seconds(name)[name]: text for name, text in pairs}
    untested = "untested. Test it with backtest_risk (faults evaluate --horizon)."
    return [f"{name}: {tested.get(s, untested)}" for name, s in horizon_seconds(horizons).items()]
