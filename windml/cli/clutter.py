"""``windml clutter``."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from windml import clutter
from windml.cli import console, options
from windml.errors import InputError
from windml.files import protect_inputs

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(help="Wind-turbine clutter in weather radar.", no_args_is_help=True)

Scans = Annotated[
    list[Path],
    typer.Argument(help="Radar files, folders of them, or names of NEXRAD volumes to download."),
]
TURBINES = typer.Option(
    "--turbines", help="A table or GeoJSON file of turbines, or uswtdb for the US database."
)
SOURCES = typer.Option(
    "--turbines",
    "--frequency-map",
    help="A table or GeoJSON file of turbines, or uswtdb for the US database; or else an "
    "archive's SITE.frequency.nc or folder.",
)
Model = Annotated[Path | None, typer.Option(help="A model file; else the pretrained detector.")]


@dataclass
class Settings(options.ModelSettings):
    """The detector's settings."""

    method: Annotated[
        Literal["network", "forest", "fuzzy", "cnn"] | None,
        typer.Option(help="The default network, or one of the paper's three methods."),
    ] = None
    steps: Annotated[int | None, typer.Option(min=1, help="The network's training steps.")] = None
    search: Annotated[bool, typer.Option("--search", help="Search the forest's settings.")] = False
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="Flag blocks above this probability.")
    ] = None


def _volumes(scans: list[Path]) -> list[tuple[Path, ...]]:
    from windml.clutter.io.listing import list_volumes

    return list_volumes(scans)


@options.command(app)
def train(
    scans: Scans,
    turbines: Annotated[Path, TURBINES],
    settings: Settings,
    reading: options.Reading,
    output: options.ModelOutput,
    as_json: options.Json = False,
) -> None:
    """Train a detector on scans, labelled by the positions of turbines."""
    table = clutter.read_turbines(turbines, **reading.table_options())
    detector = settings.build(clutter.ClutterDetector)
    batch = console.Batch()
    detector.fit(batch.map(detector.read, _volumes(scans)), table).save(output)
    used = detector.trained_on_
    console.show({"model": output, "scans": len(used["scans"]), "blocks": used["blocks"]}, as_json)
    batch.finish()


@dataclass
class Detection(options.Reading):
    """The options that detect and repair share."""

    model: Model = None
    turbines: Annotated[Path | None, SOURCES] = None
    threshold: Annotated[float | None, typer.Option(min=0, max=1, help="Else the model's own.")] = (
        None
    )
    elevation: Annotated[
        float | None, typer.Option(help="Degrees, added to NAME; else the lowest.")
    ] = None
    plot: Annotated[Literal["map", "moments", "none"], typer.Option(help="What the PNG shows.")] = (
        "map"
    )
    range_km: Annotated[float, typer.Option(min=1, max=1000, help="The map's reach.")] = 120
    device: options.Device = "auto"

    def run(
        self, write: Callable[..., "pd.DataFrame"], scans: list[Path], output: Path, as_json: bool
    ) -> None:
        """Hand the options to `detect_files` or `repair_files`, and show what it did."""
        detector = _detector(self.model).set_params(device=self.device)
        if self.threshold is not None:
            detector.set_params(threshold=self.threshold)
        batch = console.Batch()
        done = write(
            scans,
            output,
            detector=detector,
            turbines=self.turbines,
            elevation=self.elevation,
            plot=self.plot,
            range_km=self.range_km,
            table_options=self.table_options(),
            on_error=batch.fail,
        )
        if done.empty:
            raise typer.Exit(1)
        console.show({"scans": done}, as_json)
        batch.finish()


def _detector(model: Path | None) -> "clutter.ClutterDetector":
    kind = clutter.ClutterDetector
    return options.load_model(model, kind) if model else kind.pretrained()


@options.command(app)
def detect(
    scans: Scans,
    how: Detection,
    output: options.FolderOutput = Path(),
    geojson: Annotated[bool, typer.Option("--geojson", help="Also write the outlines.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write NAME.clutter.nc and the map NAME.clutter.png for each scan."""
    how.run(partial(clutter.detect_files, geojson=geojson), scans, output, as_json)


@options.command(app)
def repair(
    scans: Scans,
    how: Detection,
    output: options.FolderOutput = Path(),
    volume: Annotated[
        bool, typer.Option("--volume", help="Write every sweep, with the low ones repaired.")
    ] = False,
    format: Annotated[
        Literal["cfradial", "odim"] | None,
        typer.Option(help="Else ODIM for the --volume of an ODIM file, and CfRadial otherwise."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write NAME.repaired.nc or .h5, and NAME.repaired.png with before, after and difference."""
    how.run(partial(clutter.repair_files, volume=volume, format=format), scans, output, as_json)


@options.command(app)
def archive(
    sources: Annotated[list[str], typer.Argument(help="Folders, patterns or fsspec addresses.")],
    output: options.FolderOutput,
    reading: options.Reading,
    model: Model = None,
    turbines: Annotated[Path | None, SOURCES] = None,
    repair: Annotated[bool, typer.Option("--repair", help="Write repaired files too.")] = False,
    volume: Annotated[bool, typer.Option("--volume", help="Repair whole volumes.")] = False,
    plot: Annotated[Literal["map", "none"], typer.Option(help="Draw each radar's map.")] = "map",
    jobs: Annotated[int | None, typer.Option(min=1, help="Processes; else one a core.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
    as_json: options.Json = False,
) -> None:
    """Detect or repair in many files, resuming an earlier run, and map what persists."""
    if scheduler and not find_spec("distributed"):
        raise InputError('--scheduler needs Dask: pip install ".[distributed]"')
    batch = console.Batch()
    with import_module("distributed").Client(scheduler) if scheduler else nullcontext() as client:
        result = clutter.scan_archive(
            sources,
            output,
            detector=_detector(model),
            turbines=turbines,
            repair=repair,
            volume=volume,
            plot=plot,
            n_jobs=jobs,
            client=client,
            table_options=reading.table_options(),
            on_error=batch.fail,
        )
    largest = result.clusters.nlargest(20, "gates") if len(result.clusters) else {}
    console.show({"files": len(result.files), "largest_clusters": largest}, as_json)
    batch.finish()


@options.command(app)
def fetch(
    site: Annotated[str, typer.Argument(help="Such as KLOT.")],
    start: Annotated[str, typer.Argument(help="UTC, such as 2021-07-29T12:00.")],
    output: options.FolderOutput,
    end: Annotated[str | None, typer.Option(help="Else an hour later.")] = None,
    bucket: Annotated[str | None, typer.Option(help="A mirror's address.")] = None,
) -> None:
    """Download NEXRAD volumes from NOAA's public bucket."""
    from windml.datasets.downloads.nexrad_bucket import BUCKET, fetch_volumes

    batch = console.Batch()
    print(
        *fetch_volumes(site, start, end, output, bucket=bucket or BUCKET, on_error=batch.fail),
        sep="\n",
    )
    batch.finish()


@options.command(app)
def evaluate(
    scans: Scans,
    turbines: Annotated[Path, TURBINES],
    settings: Settings,
    reading: options.Reading,
    protocol: Annotated[
        Literal["whole-scan", "paper"],
        typer.Option(help="Whole scans of a radar left out, or the paper's random split."),
    ] = "whole-scan",
    folds: Annotated[
        int | None, typer.Option(min=2, help="Folds of radars; else one radar at a time.")
    ] = None,
    model: options.TrainedModel = None,
    output: options.DetailsOutput = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on scans, or train new ones with each radar left out."""
    table = clutter.read_turbines(turbines, **reading.table_options())
    detector, batch = settings.load_or_build(model, clutter.ClutterDetector), console.Batch()
    sweeps = batch.map(detector.read, _volumes(scans))
    result = clutter.evaluate(
        detector, sweeps, table, protocol=protocol, refit=not model, n_splits=folds
    )
    shown = ["blocks", "positives", "pod", "far", "csi", "average_precision", "flagged"]
    summary = {
        "protocol": protocol,
        "scans_seen_in_training": result.scans_seen_in_training,
        "scores": result.scores,
        "csi_95_percent_interval": [round(end, 3) for end in result.interval()[1:]],
        "best_threshold": result.best_threshold(),
        "sites": result.by("site")[shown].reset_index(),
    }
    console.show(summary, as_json)
    if output:
        from windml.reporting.export import write_csv
        from windml.reporting.plots import plot_roc
        from windml.reporting.style import save_figure

        protect_inputs(output / "scores_by_scan.csv", [turbines])
        write_csv(result.by("scan").reset_index(), output / "scores_by_scan.csv")
        save_figure(plot_roc({detector.method: result.ranking}), output / "roc.png")
    batch.finish()
