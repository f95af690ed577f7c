"""What the commands of the three image domains share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import windml
from windml.cli import console, options
from windml.errors import InputError
from windml.files import keep_outside, protect_inputs

if TYPE_CHECKING:
    import pandas as pd

    from windml.core.estimator import Model
    from windml.vision import Evaluation, ImageClassifier
    from windml.vision.labeller import Labeller


def _check_csv_name(output: Path | None) -> Path | None:
    if output and output.suffix.lower() in (".windml", ".xlsx", ".xls", ".json", ".parquet"):
        raise InputError(f"{output} is not a CSV file's name. Give one that ends in .csv.")
    if output and output.is_dir():
        raise InputError(f"{output} is a folder. Name a file, such as {output / 'labels.csv'}.")
    return output


CsvOutput = Annotated[
    Path | None,
    typer.Option("-o", "--output", help="A CSV file to write.", callback=_check_csv_name),
]
PRETRAINED = typer.Option("--pretrained/--from-scratch", help="Use downloaded weights.")
Folds = Annotated[int, typer.Option(min=2, help="Folds of the cross-validation.")]


@dataclass
class Settings(options.ModelSettings):
    """The settings of any image model."""

    network: Annotated[str | None, typer.Option(help="A timm name, or one of the paper's.")] = None
    pretrained: Annotated[bool | None, PRETRAINED] = None
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Train the whole network for so many epochs.")
    ] = None


def show_training(model: "Model", output: Path, as_json: bool) -> None:
    """Save a model, and say what it was trained on."""
    model.save(output)
    console.show({"model": output, **model.trained_on_, **model.scores_}, as_json)


def train(
    model: "ImageClassifier", table: "pd.DataFrame", checkpoint: Path | None
) -> "ImageClassifier":
    """Fit a model to a table of paths and labels."""
    return model.fit(table["path"], table["label"], table.get("group"), checkpoint=checkpoint)


def predict(
    model: "Labeller",
    photos: list[Path],
    output: Path | None,
    device: str,
    as_json: bool,
    labels_only: bool = False,
) -> None:
    """Label each photo that can be read."""
    from windml.reporting.earlier import is_own_table

    if output and output.is_file() and not is_own_table(output, "sample,predicted,"):
        protect_inputs(output, photos)  # Such as the table of labels beside the photos.
    samples, batch = model.source.list(photos), console.Batch()
    model.set_params(device=device)
    table = windml.vision.predict_table(
        model, samples, probabilities=not labels_only, on_error=batch.fail
    )
    if table.empty:
        raise typer.Exit(1)
    write_table(table, output, as_json)
    batch.finish()


def write_table(table: "pd.DataFrame", output: Path | None, as_json: bool = False) -> None:
    """Write a table as CSV, to a file or to stdout, or print it as JSON."""
    from windml.reporting.export import to_csv, write_csv

    if as_json:
        console.show({"rows": table}, as_json)
    flat = table.round(dict.fromkeys(table.select_dtypes("float"), 5)).map(
        lambda cell: " | ".join(map(str, cell)) if type(cell) is tuple else cell
    )
    if output:
        write_csv(flat, output)
    elif not as_json:
        print(to_csv(flat), end="")


def check_details(output: Path | None, *inputs: Path | None) -> None:
    """Refuse a folder for an evaluation's details that would change the set."""
    if output:
        keep_outside(output, inputs)
        protect_inputs(output / "predictions.csv", inputs)


def show_evaluation(result: "Evaluation", output: Path | None, as_json: bool) -> None:
    """Print the scores, and write the details to a folder."""
    by_class = result.by_class[["precision", "pod", "f1", "support"]].iloc[:-2]
    by_class = by_class.rename(columns={"pod": "recall"}).rename_axis("class").reset_index()
    how = {"folds": result.folds} if result.folds else {"seen_in_training": result.seen_in_training}
    if how == {"seen_in_training": None}:
        console.note("This model file does not list its training samples, so they may be here.")
    console.show({**result.scores, **how, "classes": by_class}, as_json)
    if not output:
        return
    from windml.reporting import plots
    from windml.reporting.earlier import remove_earlier
    from windml.reporting.style import save_figure

    write_table(result.predictions, output / "predictions.csv")
    save_figure(plots.plot_class_report(result.by_class), output / "classes.png")
    actual, predicted = result.predictions["actual"], result.predictions["predicted"]
    if isinstance(actual.iloc[0], tuple):
        remove_earlier(output / "confusion.png")
    else:
        save_figure(plots.plot_confusion(actual, predicted), output / "confusion.png")
