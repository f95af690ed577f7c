"""The ``windml`` command. Modules here import a domain only when one of its commands runs."""

import atexit
import gc
import os
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

import windml
from windml.cli import (
    checking,
    clutter,
    console,
    damage,
    faults,
    health,
    icing,
    options,
    tower_radar,
)
from windml.cli.options import Json, load_model
from windml.errors import DataWarning, WindmlError

app = typer.Typer(
    help="Machine learning for wind turbines.",
    no_args_is_help=True,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
app.add_typer(clutter.app, name="clutter")
options.command(faults.app)(health.health)
app.add_typer(faults.app, name="faults")
app.add_typer(damage.app, name="damage")
app.add_typer(icing.app, name="icing")
app.add_typer(tower_radar.app, name="tower-radar")

AnyModel = Annotated[
    Path, typer.Argument(help="A model file, or 'pretrained' for the shipped damage detector.")
]


def _model_file(path: Path) -> Path:
    from windml.core.loading import shipped_file

    return shipped_file("windml.damage.detection") if options.means_pretrained(path) else path


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"windml {windml.__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@options.command(app, "demo")
def show_demo(
    output: options.FolderOutput = Path("demo"),
    seed: options.Seed = 0,
    device: options.Device = "auto",
    as_json: Json = False,
) -> None:
    """Run all five jobs on generated data, and write index.html."""
    from windml.cli.demo import run_demo

    scores = run_demo(output, seed, device)
    console.show({"scores": scores, "page": output / "index.html"}, as_json)


options.command(app)(checking.check)


@options.command(app)
def info(model: AnyModel, as_json: Json = False) -> None:
    """Check a model file, and show its settings, scores and training data."""
    console.show(windml.info(_model_file(model)), as_json)


@options.command(app)
def export(
    model: AnyModel,
    output: Annotated[Path, typer.Option("-o", "--output", help="The .onnx or .keras file.")],
    int8: Annotated[
        Path | None, typer.Option(help="Quantise, calibrating on the samples in this folder.")
    ] = None,
) -> None:
    """Export an image model to ONNX, or a fault model that was trained with --paper to Keras."""
    if output.suffix.lower() == ".keras":
        windml.faults.export_keras(load_model(model, windml.faults.FaultForecaster), output)
        return
    loaded = windml.load(_model_file(model))
    if not hasattr(loaded, "export_onnx"):
        options.check_kind(loaded, model, windml.vision.ImageClassifier)
    windml.vision.export_onnx(loaded, output, int8=int8)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and report a user's mistake as one message."""

    def show_warning(message: object, *_: object, **__: object) -> None:
        console.note(f"warning: {message}")

    if arguments is None:
        # Searching the libraries' objects for cycles, at import and at exit, costs half a second.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings(), console.noting_tables():
        warnings.showwarning = show_warning
        warnings.simplefilter("always", DataWarning)
        try:
            app(arguments, prog_name="windml")
        except BrokenPipeError:
            os._exit(1)
        except (WindmlError, OSError) as error:
            console.note(f"error: {error}")
            sys.exit(1)
