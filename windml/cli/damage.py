"""``windml damage``."""

from pathlib import Path
from typing import Annotated

import typer

import windml
from windml import damage
from windml.cli import console, images, options
from windml.cli.damage_options import (
    Reading,
    Settings,
    Sound,
    load,
    read_tables,
    refuse,
    wants_classifier,
)
from windml.files import protect_inputs

app = typer.Typer(help="Blade damage in drone photos.", no_args_is_help=True)

FINDINGS, NOT_EXAMINED = 3, 4  # Exit statuses. A mistake gives 1 or 2.
Labelled = Annotated[
    list[Path],
    typer.Argument(help="Sets of boxes, a report's decisions, class folders, or tables of labels."),
]
Photos = Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")]
Model = Annotated[Path | None, typer.Option(help="A model file; else the pretrained detector.")]


@options.command(app)
def train(
    data: Labelled,
    output: options.ModelOutput,
    settings: Settings,
    reading: Reading,
    distil: Annotated[
        bool,
        typer.Option("--distil", help="Save a small LACB_ECBAM Net that learns from a classifier."),
    ] = False,
    checkpoint: options.Checkpoint = None,
    as_json: options.Json = False,
) -> None:
    """Train a detector on boxes and reviews, or a classifier on labels for whole photos."""
    batch = console.Batch()
    if not wants_classifier(data, settings, reading, distil):
        boxes = windml.datasets.read_boxes(
            data, flight=reading.flight, on_error=batch.fail, **reading.table_options()
        )
        detector = settings.build(damage.DamageDetector).fit(boxes, checkpoint=checkpoint)
        images.show_training(detector, output, as_json)
        return batch.finish()
    photos = windml.datasets.read_images(
        data,
        patches=reading.patches is not False,
        patch_size=reading.patch_size,
        on_error=batch.fail,
        **reading.table_options(),
    )
    saved = model = settings.build(damage.DamageClassifier)
    images.train(model, photos, checkpoint)
    if distil:
        given = photos["path"], photos["label"], photos["group"]
        saved = damage.distil(model, *given, random_state=settings.seed)
    images.show_training(saved, output, as_json)
    model.discard_checkpoint()
    batch.finish()


@options.command(app)
def evaluate(
    data: Labelled,
    settings: Settings,
    reading: Reading,
    model: Annotated[
        Path | None,
        typer.Option(help="Score this model file, or the detector 'pretrained'; else a new model."),
    ] = None,
    folds: Annotated[
        int | None,
        typer.Option(min=2, help="Else a classifier gets 5, and a detector one fit on 3/4."),
    ] = None,
    output: options.DetailsOutput = None,
    as_json: options.Json = False,
) -> None:
    """Score a model on labelled photos, or a new one with whole turbines or photos held out."""
    images.check_details(output, *data)
    if model:
        training = {"--epochs": settings.epochs, "--recall": settings.recall, "--folds": folds}
        refuse(settings.of_classifier() | training, "--model is scored as it is")
        scored = load(model, settings.device)
        if isinstance(scored, damage.DamageDetector):
            refuse(reading.of_classifier(), "the model is a detector")
        reading.check(data)
    elif wants_classifier(data, settings, reading):
        scored = settings.build(damage.DamageClassifier)
    else:
        scored = settings.build(damage.DamageDetector)
    batch = console.Batch()
    result = damage.evaluate(
        scored,
        data,
        patches=reading.patches is not False,
        patch_size=reading.patch_size,
        n_splits=folds,
        flight=reading.flight,
        on_error=batch.fail,
        **reading.table_options(),
    )
    if isinstance(result, damage.DetectorEvaluation):
        _show_detection(result, output, as_json)
    else:
        images.show_evaluation(result, output, as_json)
    batch.finish()


def _show_detection(
    result: "damage.DetectorEvaluation", output: Path | None, as_json: bool
) -> None:
    from windml.reporting.style import save_figure

    how = {"folds": result.folds} if result.folds else {"seen_in_training": result.seen_in_training}
    if how == {"seen_in_training": None}:
        console.note("This model does not list its training photos, so they may be here.")
    tables = {"classes": result.by_class, "sizes": result.by_size}
    console.show({**result.scores, "photos": len(result.photos), **how, **tables}, as_json)
    if output:
        from windml.damage.report import flat_boxes

        images.write_table(flat_boxes(result.findings), output / "predictions.csv")
        save_figure(damage.plot_precision_recall(result), output / "precision_recall.png")


@options.command(app)
def predict(
    photos: Photos,
    model: Model = None,
    output: images.CsvOutput = None,
    labels_only: Annotated[
        bool, typer.Option("--labels-only", help="Leave out the probabilities, which is quicker.")
    ] = False,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Give each photo its labels, and print CSV."""
    from windml.reporting.earlier import is_own_table

    loaded = load(model, device)
    if isinstance(loaded, damage.DamageClassifier):
        return images.predict(loaded, photos, output, device, as_json, labels_only)
    if output and output.is_file() and not is_own_table(output, "sample,predicted,"):
        protect_inputs(output, photos)
    batch = console.Batch()
    inspection = damage.inspect_flight(loaded, photos, pictures=False, on_error=batch.fail)
    table = inspection.labels()
    images.write_table(table[["sample", "predicted"]] if labels_only else table, output, as_json)
    batch.finish()


@options.command(app)
def inspect(
    photos: Photos,
    output: options.FolderOutput,
    reading: options.Reading,
    model: Model = None,
    assets: Annotated[
        Path | None, typer.Option(help="A table of each photo's turbine and blade.")
    ] = None,
    severity: Annotated[
        Path | None, typer.Option(help="A table of each class's severity, and perhaps an action.")
    ] = None,
    mm_per_pixel: Annotated[
        float | None, typer.Option(help="A pixel's size on the blade, for sizes in millimetres.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Report from this probability of damage.")
    ] = None,
    skip: Annotated[bool, typer.Option(help="Look for the blade, and leave out the rest.")] = True,
    tile_size: Annotated[
        int | None, typer.Option(help="For a classifier; else the size of its training images.")
    ] = None,
    unfamiliar: Annotated[
        bool, typer.Option(help="Look for the damage that a classifier never learned.")
    ] = True,
    sound: Sound = None,
    exit_zero: Annotated[
        bool, typer.Option("--exit-zero", help="Exit with 0 unless a file cannot be read.")
    ] = False,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Search photos, and write report.html, findings.csv, photos.csv and findings.coco.json.

    The exit status is 0 if all photos are clear, 4 if any was not examined, and else 3 if there
    are findings.
    """
    from windml.damage.inspection.assets import COLUMNS as ASSETS
    from windml.damage.inspection.severity import COLUMNS as SEVERITIES
    from windml.damage.report import check_replaceable

    for name in ("findings.csv", "photos.csv"):
        protect_inputs(output / name, [assets, severity])
    check_replaceable(output)
    tables = read_tables([(assets, ASSETS), (severity, SEVERITIES)], reading)
    loaded, batch = load(model, device), console.Batch()
    if isinstance(loaded, damage.DamageDetector):
        refuse({"--sound": sound}, "the model is a detector")
    elif sound:
        loaded.set_params(sound=sound)
    result = damage.inspect_flight(
        loaded,
        photos,
        assets=tables[0],
        severity=tables[1],
        mm_per_pixel=mm_per_pixel,
        tile_size=tile_size,
        threshold=threshold,
        skip=skip,
        unfamiliar=unfamiliar,
        on_error=batch.fail,
    )
    damage.write_inspection(result, output)
    summary = result.summary()
    doubted = result.photos[result.photos["note"] != ""][["photo", "status", "note"]]
    details = {"by_photo": result.photos} if as_json else {"not_judged_in_full": doubted}
    if as_json or result.limits:
        details["limits"] = result.limits
    console.show({"report": output / "report.html", **summary, **details}, as_json)
    if exit_zero:
        return batch.finish()
    raise typer.Exit(
        NOT_EXAMINED if summary["not_examined"] else FINDINGS if summary["findings"] else 0
    )
