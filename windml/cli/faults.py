"""``windml faults``."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from windml import faults
from windml.cli import console, images, options
from windml.cli.options import READING
from windml.files import protect_inputs

if TYPE_CHECKING:
    import pandas as pd

    from windml.datasets.tables.read import TableOptions

app = typer.Typer(help="Forecasting faults from alarm logs.", no_args_is_help=True)

Logs = Annotated[list[Path], typer.Argument(help="Alarm logs, or folders of them.")]
Stops = Annotated[
    list[str] | None,
    typer.Option("--stop", help="A code or pattern for stops, in place of the log's. Repeatable."),
]
Exclude = Annotated[
    list[str] | None,
    typer.Option(help="A code or pattern for planned or manual stops. May be repeated."),
]
Restarts = Annotated[
    list[str] | None, typer.Option("--restart", help="A code or pattern that ends a stop.")
]
At = Annotated[str | None, typer.Option(help="Take this time as now, and not the log's last.")]
Price = Annotated[float | None, typer.Option(min=0, help="The price of one MWh.")]
Horizons = Annotated[
    list[str] | None, typer.Option("--horizon", help="Such as 12h; by default 1h, 6h and 24h.")
]


@dataclass
class Inputs(options.Reading):
    """How logs and their SCADA data are read."""

    timezone: options.Timezone = None
    turbine: Annotated[
        str | None, typer.Option(help="For logs that name none.", rich_help_panel=READING)
    ] = None
    scada: Annotated[
        list[Path] | None, typer.Option(help="A table or folder with wind speed or power.")
    ] = None
    scada_column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=HEADER", help="As --column, for --scada.", rich_help_panel=READING
        ),
    ] = None
    batch: console.Batch = field(default_factory=console.Batch, init=False)

    def read(
        self, logs: list[Path], outputs: Iterable[Path | None], signals: bool = False
    ) -> tuple["pd.DataFrame", "pd.DataFrame | None"]:
        """Return the log and the SCADA table, after checking that no output replaces them."""
        for output in outputs:
            protect_inputs(output, [*logs, *(self.scada or [])])
        reading: TableOptions = {**self.table_options(), "timezone": self.timezone}
        log = faults.read_log(logs, turbine=self.turbine, on_error=self.batch.fail, **reading)
        if not self.scada:
            return log, None
        reading["columns"] = options.column_mapping(self.scada_column)
        scada = faults.read_scada(self.scada, signals=signals, **reading)
        return faults.join_scada(log, scada), scada


@dataclass
class Settings(options.ModelSettings):
    """The forecaster's settings."""

    task: Annotated[
        Literal["next", "sequence", "multilabel"], typer.Option(help="What to predict.")
    ] = "next"
    steps: Annotated[int, typer.Option(help="Events, for a sequence or multilabel.")] = 3
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="Answer only from this probability.")
    ] = None
    stops: Stops = None
    exclude: Exclude = None
    restarts: Restarts = None
    kinds: Annotated[
        list[str] | None,
        typer.Option("--kind", help="A kind of stop for the risk; by default unplanned."),
    ] = None
    min_count: Annotated[int | None, typer.Option(help="Drop codes that are rarer.")] = None


@dataclass
class Marking:
    """Which events are stops, for the commands that need no model."""

    stops: Stops = None
    exclude: Exclude = None
    restarts: Restarts = None


@options.command(app)
def train(
    logs: Logs,
    output: options.ModelOutput,
    settings: Settings,
    inputs: Inputs,
    checkpoint: options.Checkpoint = None,
    as_json: options.Json = False,
) -> None:
    """Backtest a forecaster on the end of a log, then train it on all of it."""
    model, (log, _) = settings.build(faults.FaultForecaster), inputs.read(logs, [checkpoint])
    summary = faults.fit_and_score(model, log, checkpoint=checkpoint).summary
    model.save(output)
    cleaning = {k: len(v) if isinstance(v, dict) else v for k, v in model.cleaning_report_.items()}
    about = {"model": output, "rows": log.attrs["rows"], "cleaning": cleaning}
    console.show({**about, "stops": model.trained_on_.get("stops", {}), **summary}, as_json)
    inputs.batch.finish()


@options.command(app)
def forecast(
    logs: Logs,
    model: options.ModelFile,
    inputs: Inputs,
    output: options.DetailsOutput = None,
    top: Annotated[int, typer.Option(min=1, help="Codes to list for each turbine.")] = 3,
    horizons: Horizons = None,
    at: At = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show what drove it.")] = False,
    as_json: options.Json = False,
) -> None:
    """Say what is likely to come next, and how likely a stop is."""
    from windml.faults.reports.outputs import outlook_files

    forecaster = options.load_model(model, faults.FaultForecaster)
    log, _ = inputs.read(logs, outlook_files(output).values() if output else [])
    outlook = faults.look_ahead(forecaster, log, at=at, top=top, horizons=horizons, explain=explain)
    if "stop_risk" not in outlook:
        console.note("The model knows no stops, so it gives no risk. Train it with --stop.")
    if output:
        faults.write_outlook(outlook, output)
    console.show(outlook, as_json)
    inputs.batch.finish()


@options.command(app)
def evaluate(
    logs: Logs,
    settings: Settings,
    inputs: Inputs,
    split: Annotated[
        Literal["time", "shuffled"], typer.Option(help="Forward in time, or as in the article.")
    ] = "time",
    since: Annotated[str | None, typer.Option(help="Test from then; else the last tenth.")] = None,
    horizons: Horizons = None,
    model: Annotated[Path | None, typer.Option(help="Train with this model's settings.")] = None,
    output: options.DetailsOutput = None,
    as_json: options.Json = False,
) -> None:
    """Train and score a forecaster beside its baselines."""
    from windml.faults.reports.outputs import PREDICTIONS

    log, _ = inputs.read(logs, [output / PREDICTIONS] if output else [])
    forecaster = settings.load_or_build(model, faults.FaultForecaster)
    backtests = faults.run_backtests(forecaster, log, split=split, since=since, horizons=horizons)
    console.show(backtests.summary, as_json)
    if output:
        faults.write_evaluation(backtests.evaluation, output)
    inputs.batch.finish()


@options.command(app)
def report(
    logs: Logs,
    inputs: Inputs,
    marking: Marking,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The HTML file to write.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A model file, which adds triage and forecasts.")
    ] = None,
    since: Annotated[str | None, typer.Option(help="Account from then; else for 30 days.")] = None,
    at: At = None,
    price: Price = None,
    health: Annotated[
        Path | None,
        typer.Option(help="A health model, whose alerts on --scada join the visit list."),
    ] = None,
    horizons: Horizons = None,
    as_json: options.Json = False,
) -> None:
    """Say where to send the crew, and what the stops have cost."""
    from windml.faults.risk.model import DEFAULT_HORIZONS

    forecaster = options.load_model(model, faults.FaultForecaster) if model else None
    monitor = options.load_model(health, faults.HealthMonitor) if health else None
    log, scada = inputs.read(logs, [output], signals=bool(health))
    given = {
        "health": monitor,
        "since": since,
        "at": at,
        "scada": scada,
        "price": price,
        **vars(marking),
    }
    if output:
        found = faults.write_report(
            forecaster, log, output, horizons=horizons or DEFAULT_HORIZONS, **given
        )
    else:
        found = faults.fleet_report(log, forecaster, **given)
    shown: dict[str, object] = {"report": output} if output else {}
    if found and as_json:
        shown |= found.summary
    elif found:
        lines = [f"{row.turbine}: {row.action}. {row.reason}" for row in found.visits.itertuples()]
        shown["visits"] = lines or "none"
    console.show(shown, as_json)
    inputs.batch.finish()


@options.command(app)
def reliability(
    logs: Logs,
    inputs: Inputs,
    marking: Marking,
    by: Annotated[
        list[str] | None,
        typer.Option(help="turbine, kind, cause, component, fleet, or a period such as month."),
    ] = None,
    since: Annotated[str | None, typer.Option(help="Else from the first event.")] = None,
    until: Annotated[str | None, typer.Option(help="Else to the last.")] = None,
    price: Price = None,
    output: images.CsvOutput = None,
    as_json: options.Json = False,
) -> None:
    """Print availability, MTBF, MTTR, downtime and lost energy as CSV."""
    log, scada = inputs.read(logs, [output])
    given = {"scada": scada, "price": price, **vars(marking)}
    images.write_table(
        faults.reliability(log, since, until, by or "turbine", **given), output, as_json
    )
    inputs.batch.finish()


@options.command(app)
def triage(
    logs: Logs,
    model: options.ModelFile,
    inputs: Inputs,
    since: Annotated[
        str | None, typer.Option(help="Also list the stoppages from then; else the last day's.")
    ] = None,
    at: At = None,
    output: images.CsvOutput = None,
    as_json: options.Json = False,
) -> None:
    """Say how long each open or recent stoppage is likely to last, and print CSV."""
    from windml.faults.fleet.silence import DAY
    from windml.faults.logs.read import as_time

    forecaster = options.load_model(model, faults.FaultForecaster)
    log, _ = inputs.read(logs, [output])
    begin = since or as_time(at or log["time"].iloc[-1], log) - DAY
    images.write_table(forecaster.triage(log, begin, at=at), output, as_json)
    inputs.batch.finish()
