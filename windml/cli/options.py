"""Options that mean the same in every command."""

import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

import windml
from windml.errors import InputError
from windml.files import check_writable, protect_inputs

if TYPE_CHECKING:
    from windml.core.estimator import Model
    from windml.datasets.tables.read import TableOptions

READING = "Reading tables"


def _check_model_output(output: Path) -> Path:
    from windml.core.model_file import check_replaceable

    check_replaceable(output)
    return output


def _check_folder(output: Path | None) -> Path | None:
    if output is None or output.is_dir():
        return output
    if output.exists() or output.suffix == ".csv":
        raise InputError(f"{output} is a file. Give a folder to write to.")
    return output


Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Paper = Annotated[bool, typer.Option("--paper", help="Use the published recipe.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed, for a repeatable run.")]
ModelFile = Annotated[Path, typer.Option("--model", help="A model file from the train command.")]
TrainedModel = Annotated[
    Path | None, typer.Option("--model", help="Score this model; else cross-validate a new one.")
]
ModelOutput = Annotated[
    Path,
    typer.Option("-o", "--output", help="The model file to write.", callback=_check_model_output),
]
FolderOutput = Annotated[
    Path, typer.Option("-o", "--output", help="The folder to write to.", callback=_check_folder)
]
DetailsOutput = Annotated[
    Path | None,
    typer.Option("-o", "--output", help="A folder for tables and plots.", callback=_check_folder),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=HEADER",
        help="Say which header holds a column. May be repeated.",
        rich_help_panel=READING,
    ),
]
DayFirst = Annotated[
    bool | None,
    typer.Option(
        "--dayfirst/--monthfirst",
        help="How to read 01/02/2024, if the file leaves it open.",
        rich_help_panel=READING,
    ),
]
YearFirst = Annotated[
    bool, typer.Option("--yearfirst", help="Read 24/02/13 as 2024.", rich_help_panel=READING)
]
Decimal = Annotated[
    str | None,
    typer.Option(help="The decimal mark, if the file leaves it open.", rich_help_panel=READING),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        help="The encoding, such as cp1252 or gbk, in place of the detected one.",
        rich_help_panel=READING,
    ),
]

Timezone = Annotated[
    str | None,
    typer.Option(help="The zone of times that state none.", rich_help_panel=READING),
]
Device = Annotated[Literal["auto", "cpu", "cuda"], typer.Option(help="Where to compute.")]
Checkpoint = Annotated[
    Path | None, typer.Option(help="A file from which interrupted training resumes.")
]

Kind = TypeVar("Kind", bound="Model")
Command = Callable[..., None]


@dataclass
class Reading:
    """The options of the table reader."""

    columns: Columns = None
    dayfirst: DayFirst = None
    decimal: Decimal = None
    encoding: Encoding = None
    yearfirst: YearFirst = False

    def table_options(self) -> "TableOptions":
        """Return them as the reader takes them."""
        return {
            "columns": column_mapping(self.columns),
            "dayfirst": self.dayfirst,
            "yearfirst": self.yearfirst,
            "decimal": self.decimal,
            "encoding": self.encoding,
        }


@dataclass
class ModelSettings:
    """The options for any model. A domain adds fields that are named as its model's settings."""

    paper: Paper = False
    seed: Seed = 0
    device: Device = "auto"

    def build(self, kind: type[Kind]) -> Kind:
        """Make an unfitted model from the options that were given."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        model = kind.paper() if given.pop("paper") else kind()
        return model.set_params(random_state=given.pop("seed"), **given)

    def load_or_build(self, path: Path | None, kind: type[Kind]) -> Kind:
        """Open a model file if one is named, and else make an unfitted model."""
        if not path:
            return self.build(kind)
        return load_model(path, kind).set_params(device=self.device)


def command(app: typer.Typer, name: str | None = None) -> Callable[[Command], Command]:
    """Add a command that may take dataclasses of options, and whose outputs are checked first.

    Typer sees a dataclass's options one by one. No file that is named may be replaced by
    ``output`` or ``checkpoint``. Which files in a folder are inputs, only the command knows.
    """

    def register(function: Command) -> Command:
        parameters, groups = [], {}
        for key, parameter in inspect.signature(function).parameters.items():
            members = [parameter]
            if is_dataclass(kind := parameter.annotation) and isinstance(kind, type):
                members = list(inspect.signature(kind).parameters.values())
                groups[key] = kind, [member.name for member in members]
            parameters += [member.replace(kind=member.KEYWORD_ONLY) for member in members]

        @wraps(function)
        def call(**given: object) -> None:
            _check_outputs(given)
            for key, (kind, names) in groups.items():
                given[key] = kind(**{member: given.pop(member) for member in names})
            function(**given)

        call.__dict__["__signature__"] = inspect.Signature(parameters)
        call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return app.command(name)(call)

    return register


def _check_outputs(given: dict[str, object]) -> None:
    paths = [
        (key, path)
        for key, value in given.items()
        for path in (value if isinstance(value, list) else [value])
        if isinstance(path, Path)
    ]
    outputs = [path for key, path in paths if key in ("output", "checkpoint")]
    if len({os.path.realpath(path) for path in outputs}) < len(outputs):
        raise InputError(f"{outputs[0]} is both the output and the checkpoint. Name two files.")
    inputs = [path for key, path in paths if key not in ("output", "checkpoint")]
    for output in outputs:
        protect_inputs(output, [path for path in inputs if not path.is_dir()])
        check_writable(output)


def column_mapping(pairs: list[str] | None) -> dict[str, str]:
    """Turn ``NAME=HEADER`` options into a dict."""
    if wrong := [pair for pair in pairs or [] if "=" not in pair]:
        raise InputError(f"A column is given as NAME=HEADER; got {wrong[0]!r}.")
    return dict(pair.split("=", 1) for pair in pairs or [])


def means_pretrained(path: Path) -> bool:
    """Tell the word for a shipped model from a model file."""
    return path == Path("pretrained") and not path.is_file()


def load_model(path: Path, kind: type[Kind]) -> Kind:
    """Open a model file, which has to hold the kind of model that the command works with."""
    if means_pretrained(path) and hasattr(kind, "pretrained"):
        return kind.pretrained()
    return check_kind(windml.load(path), path, kind)


def check_kind(model: object, path: Path, kind: type[Kind]) -> Kind:
    """Return the model from a file, if it is of the kind that the command works with."""
    if not isinstance(model, kind):
        raise InputError(f"{path} is of the class {type(model).__name__}, not {kind.__name__}.")
    return model
