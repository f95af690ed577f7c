"""The options of ``windml damage``, and which kind of model they ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import windml
from windml import damage
from windml.cli import images, options
from windml.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from windml.datasets import Column

Sound = Annotated[str | None, typer.Option(help="A classifier's class that means no damage.")]


@dataclass
class Settings(images.Settings):
    """The settings of a detector or a classifier."""

    epochs: Annotated[
        int | None,
        typer.Option(
            min=1, help="Passes over the photos. A classifier then trains all its layers."
        ),
    ] = None
    image_size: Annotated[int | None, typer.Option(help="A classifier's input size.")] = None
    sound: Sound = None
    recall: Annotated[float | None, typer.Option(help="The share of damage to flag.")] = None

    def of_classifier(self) -> dict[str, object]:
        """Return the options that only a classifier has, each with what it was given."""
        return {
            "--paper": self.paper,
            "--network": self.network,
            "--pretrained" if self.pretrained else "--from-scratch": self.pretrained is not None,
            "--image-size": self.image_size,
            "--sound": self.sound,
        }


@dataclass
class Reading(options.Reading):
    """What boxes become."""

    classifier: Annotated[
        bool, typer.Option("--classifier", help="Make a classifier, even from boxes.")
    ] = False
    patches: Annotated[
        bool | None,
        typer.Option("--patches/--whole-photos", help="What a classifier sees of a set of boxes."),
    ] = None
    patch_size: Annotated[int | None, typer.Option(help="A patch's side in pixels.")] = None
    flight: Annotated[
        Path | None, typer.Option(help="The folder with a review's photos, if they have moved.")
    ] = None

    def of_classifier(self) -> dict[str, object]:
        """Return the options that only a classifier has, each with what it was given."""
        return {
            "--classifier": self.classifier,
            "--patches" if self.patches else "--whole-photos": self.patches is not None,
            "--patch-size": self.patch_size,
        }

    def have_boxes(self, data: list[Path]) -> bool:
        """Tell whether any of the sets has boxes."""
        from windml.datasets.labels.box_sets import has_boxes

        return any(has_boxes(source, **self.table_options()) for source in data)

    def check(self, data: list[Path]) -> None:
        """Refuse the options that the sets give no use for."""
        from windml.datasets.labels.findings import review_at

        if not any(map(review_at, data)):
            refuse({"--flight": self.flight}, "no file of decisions is named")
        if self.patches is False:
            refuse({"--patch-size": self.patch_size}, "whole photos are used")
        cutting: dict[str, object] = {"--patches": self.patches, "--patch-size": self.patch_size}
        if _given(cutting) and not self.have_boxes(data):
            refuse(cutting, "there are no boxes")


def _given(values: dict[str, object]) -> list[str]:
    return [name for name, value in values.items() if value is not None and value is not False]


def refuse(values: dict[str, object], reason: str) -> None:
    """Raise if any of some options was given."""
    if given := _given(values):
        raise InputError(f"{given[0]} does not apply, as {reason}. Leave it out.")


def wants_classifier(
    data: list[Path], settings: Settings, reading: Reading, distil: bool = False
) -> bool:
    """Tell whether an option asks for a classifier, or the sets allow nothing else."""
    reading.check(data)
    asked = distil or _given(settings.of_classifier() | reading.of_classifier())
    return bool(asked) or not reading.have_boxes(data)


def load(path: Path | None, device: str) -> "damage.DamageDetector | damage.DamageClassifier":
    """Open a model of either kind, or else the pretrained detector."""
    model = (
        windml.load(path)
        if path and not options.means_pretrained(path)
        else damage.DamageDetector.pretrained()
    )
    if not isinstance(model, damage.DamageDetector | damage.DamageClassifier):
        raise InputError(
            f"{path} is of the class {type(model).__name__}, not DamageDetector or "
            "DamageClassifier."
        )
    return model.set_params(device=device)


def read_tables(
    wanted: list[tuple[Path | None, Sequence["Column"]]], reading: options.Reading
) -> list["pd.DataFrame | None"]:
    """Read the tables that are named, each with those ``--column`` options that are for it."""
    given, mapping = reading.table_options(), options.column_mapping(reading.columns)
    known = {column.name for path, columns in wanted if path for column in columns}
    refuse({f"--column {name}": True for name in mapping.keys() - known}, "no table has it")
    tables = []
    for path, columns in wanted:
        given["columns"] = {c.name: mapping[c.name] for c in columns if c.name in mapping}
        tables.append(path and windml.datasets.read_table(path, columns, **given))
    return tables
