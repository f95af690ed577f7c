"""``windml faults health``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from windml import faults
from windml.cli import console, images, options
from windml.cli.faults import Stops
from windml.errors import InputError
from windml.files import protect_inputs

if TYPE_CHECKING:
    from windml.datasets.tables.read import TableOptions

FILES = ("alerts.csv", "signals.csv", "report.html", "health.windml")


def health(
    scada: Annotated[
        list[Path], typer.Argument(help="10-minute SCADA tables, or folders of them.")
    ],
    output: options.FolderOutput,
    reading: options.Reading,
    model: Annotated[
        Path | None, typer.Option(help="A health.windml of an earlier run; else one is trained.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(help="Train before then, and alert after; else the last 30 days.")
    ] = None,
    signals: Annotated[
        list[str] | None, typer.Option("--signal", help="A column to monitor. May be repeated.")
    ] = None,
    conditions: Annotated[
        list[str] | None, typer.Option("--condition", help="A column that explains them. Likewise.")
    ] = None,
    logbook: Annotated[
        list[Path] | None, typer.Option(help="A table of failures and replacements.")
    ] = None,
    log: Annotated[
        list[Path] | None, typer.Option(help="An alarm log, to leave faults out of training.")
    ] = None,
    stops: Stops = None,
    false_alerts: Annotated[
        float | None, typer.Option(min=0, help="Those to allow for a turbine and a year; else 1.")
    ] = None,
    timezone: options.Timezone = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Warn of components that run hot. Write report.html, alerts.csv, signals.csv and the model."""
    from windml.faults.health.findings import NOT_ASSESSED
    from windml.faults.health.monitor import split_recent

    if model and (signals or conditions or log or stops or false_alerts is not None):
        raise InputError("--model is used as it is. Leave it out to train with other settings.")
    for name in FILES[: 3 if model else 4]:
        protect_inputs(output / name, [*scada, *(logbook or []), *(log or [])])
    monitor = options.load_model(model, faults.HealthMonitor) if model else None
    batch = console.Batch()
    given: TableOptions = {**reading.table_options(), "timezone": timezone}
    data = faults.read_scada(scada, signals=True, on_error=batch.fail, **given)
    given["columns"] = None
    entries, alarms = (
        faults.read_log(paths, **given) if paths else None for paths in (logbook, log)
    )
    known, begin = split_recent(data, since, training=monitor is None)
    if monitor is None:
        monitor = faults.HealthMonitor(
            signals, conditions=conditions, device=device, random_state=seed
        )
        if false_alerts is not None:
            monitor.set_params(false_alerts=false_alerts)
        monitor.fit(known, logbook=entries, log=alarms, stops=stops).save(output / FILES[3])
    found = monitor.set_params(device=device).assess(data, begin, logbook=entries)
    images.write_table(found.alerts, output / FILES[0])
    images.write_table(found.signals, output / FILES[1])
    faults.write_health(found, output / FILES[2])
    picked = {"signals": monitor.signals_, "conditions": monitor.conditions_}
    unknown = found.signals[found.signals["status"] == NOT_ASSESSED]
    if not as_json:
        picked = {name: [", ".join(names)] for name, names in picked.items()}
        unknown = unknown.value_counts(["turbine", "reason"], sort=False).reset_index(
            name="signals"
        )
    shown = {"since": begin, "alerts": found.alerts, "not_assessed": unknown}
    console.show({"report": output / FILES[2], **picked, **shown}, as_json)
    batch.finish()
