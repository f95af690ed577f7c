"""Folders of results, in which nothing of an earlier run stays beside the new."""

from pathlib import Path

from windml.faults.evaluation import Evaluation
from windml.faults.outlook import Outlook
from windml.files import PathLike
from windml.reporting.earlier import remove_earlier
from windml.reporting.export import write_csv

PREDICTIONS = "predictions.csv"
# The tables that not every forecast has, and the header by which each is known as ours.
HEADERS = {
    "stop_risk": "turbine,time,horizon,probability",
    "drivers": "turbine,forecast,time,code,effect",
}


def outlook_files(folder: PathLike) -> dict[str, Path]:
    """Return the files that `write_outlook` may write or remove."""
    return {name: Path(folder, f"{name}.csv").expanduser() for name in ("next_events", *HEADERS)}


def write_outlook(outlook: Outlook, folder: PathLike) -> None:
    """Write the tables from `look_ahead` as CSV, and remove those that only an earlier one had.

    Examples
    --------
    >>> from windml.faults import FaultForecaster, look_ahead, simulate_log
    >>> log = simulate_log(2, 5)
    >>> write_outlook(look_ahead(FaultForecaster().fit(log), log), "forecast/")
    """
    for name, path in outlook_files(folder).items():
        if name in outlook:
            write_csv(outlook[name], path)
        else:
            remove_earlier(path, HEADERS[name])


def write_evaluation(evaluation: Evaluation, folder: PathLike) -> None:
    """Write the predictions and figures from `evaluate`, and remove an earlier one's figure.

    Examples
    --------
    >>> from windml.faults import FaultForecaster, evaluate, simulate_log
    >>> write_evaluation(evaluate(FaultForecaster(), simulate_log(2, 5)), "details/")
    """
    # A forecast needs no matplotlib.
    from windml.faults.reports.diagnostics import evaluation_figures
    from windml.reporting.style import save_figure

    folder, figures = Path(folder).expanduser(), evaluation_figures(evaluation)
    write_csv(evaluation.predictions, folder / PREDICTIONS)
    for name, figure in figures.items():
        save_figure(figure, folder / f"{name}.png")
    if "confusion" not in figures:
        remove_earlier(folder / "confusion.png")
