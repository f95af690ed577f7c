"""Plots of a log and of a model, and the model's part of the fleet report."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from windml.errors import InputError
from windml.faults.evaluation import Evaluation
from windml.faults.forecaster import FaultForecaster
from windml.faults.logs.read import Time, as_log, described
from windml.faults.logs.sources import Sources
from windml.faults.outlook import Outlook, look_ahead
from windml.faults.risk.model import Horizons, horizon_seconds
from windml.reporting import plots
from windml.reporting.page import Part, Section

MAX_CODES, MAX_TURBINES = 40, 100


def plot_code_frequency(log: Sources) -> Figure:
    """Draw how often each of the 40 commonest codes occurs.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> plot_code_frequency(simulate_log()).savefig("codes.png")
    """
    counts = described(as_log(log)).value_counts().head(MAX_CODES)
    figure = plots.plot_bars(counts.to_frame("Rows in the log"), "The commonest codes")
    figure.axes[0].set_xscale("log")
    figure.axes[0].xaxis.set_major_formatter("{x:,.0f}")
    figure.axes[0].xaxis.set_minor_formatter(NullFormatter())
    return figure


def plot_turbine_shares(log: Sources) -> Figure:
    """Draw the commonest codes' share of each turbine's events, for up to 100 turbines.

    Examples
    --------
    >>> from windml.faults import simulate_log
    >>> plot_turbine_shares(simulate_log()).savefig("shares.png")
    """
    log = as_log(log)
    counts = log.groupby([described(log).rename("code"), "turbine"]).size().unstack(fill_value=0)
    shares = (100 * counts / counts.sum()).loc[counts.sum(axis=1).nlargest(MAX_CODES).index]
    return plots.plot_heatmap(shares.iloc[:, :MAX_TURBINES], "Codes by turbine", "Share (%)")


def evaluation_figures(result: Evaluation) -> dict[str, Figure]:
    """Draw the loss curves, the scores by code and, where there is one, the confusion matrix."""
    codes = pd.Series(result.model.vocabulary_.messages, dtype=str).rename("message")
    names = described(codes.rename_axis("code").reset_index()).set_axis(codes.index).to_dict()
    figures = {
        "loss": plots.plot_history(result.model.history_),
        "scores_by_code": plots.plot_class_report(result.by_code.rename(index=names)),
    }
    if result.model.task != "multilabel":
        actual, predicted = (result.predictions[c].replace(names) for c in ("actual", "predicted"))
        figures["confusion"] = plots.plot_confusion(actual, predicted.fillna("no answer"))
    return figures


def model_sections(
    model: FaultForecaster, log: pd.DataFrame, at: Time, horizons: Horizons
) -> list[Section]:
    """Return the model's forecasts, and the scores that it has stored."""
    horizon_seconds(horizons)
    try:
        forecasts = _forecasts(look_ahead(model, log, at=at, top=1, horizons=horizons))
    except InputError as error:  # Such as for a log that has long ended.
        forecasts = [f"Not available. {error}"]
    return [Section("Forecasts", forecasts), Section("Model diagnostics", _scores(model))]


def _forecasts(outlook: Outlook) -> list[Part]:
    likeliest = pd.DataFrame(outlook["next_events"])
    named = described(likeliest)
    table = likeliest[["turbine"]].assign(
        likeliest_next_event=named, its_chance=likeliest["probability"]
    )
    if "stop_risk" not in outlook:
        return [table]
    risk = pd.DataFrame(outlook["stop_risk"])
    order = list(risk["horizon"].unique())
    risks = risk.pivot(index="turbine", columns="horizon", values="probability")[order]
    risks = risks.sort_values(order[::-1], ascending=False).add_prefix("stop within ")
    about = "The visit list does not rest on these, as alarms say little of a running turbine."
    verdicts = outlook.get("stop_risk_verdict", ["These probabilities are untested."])
    return [about, *verdicts, risks.reset_index().merge(table, "left", "turbine")]


def _scores(model: FaultForecaster) -> list[Part]:
    trained = model.trained_on_
    parts: list[Part] = [
        f"Trained on {trained['events']:,} events, from {trained['from'][:10]} to "
        f"{trained['until'][:10]}."
    ]
    if not model.scores_:
        return [*parts, "It is untested. Train it with fit_and_score, or windml faults train."]
    parts.append(
        "Each backtest trained on the past only. Skill is the share of a baseline's Brier score "
        "that the model removes: 0 is no better, and 1 is perfect."
    )
    titles = {"triage": "Triage:", "stop_risk": "Risk of a stop:", "next_events": "Next events:"}
    for name, title in titles.items():
        if name in model.scores_:
            verdicts = model.scores_.get(f"{name}_verdict", [])
            parts += [title, pd.DataFrame(model.scores_[name]), *verdicts]
    return parts
