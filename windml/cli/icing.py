"""``windml icing``."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import windml
from windml import icing
from windml.cli import console, images, options
from windml.errors import InputError
from windml.files import keep_outside, protect_inputs

if TYPE_CHECKING:
    from windml.datasets.tables.read import TableOptions

app = typer.Typer(help="Ice on blades, from a camera.", no_args_is_help=True)

Labelled = Annotated[
    Path, typer.Argument(help="Folders named background, blade and ice, or a table.")
]
Blades = Annotated[Path, typer.Option(help="A folder of frames with a clean blade.")]
Masks = Annotated[
    Path | None,
    typer.Option(help="The blades' masks or polygons, or a segmenter; else the shipped one."),
]
Background = Annotated[Path | None, typer.Option(help="A folder of frames with no blade.")]
Model = Annotated[
    Path | None, typer.Option("--model", help="A model file; else the one that knows no park.")
]


@dataclass
class Ice:
    """Where the ice comes from."""

    ice: Annotated[Path, typer.Option(help="Photos of ice, from anywhere.")]
    ice_masks: Annotated[Path | None, typer.Option(help="The ice in them.")] = None
    leading_edge: Annotated[
        Literal["left", "right", "top", "bottom"] | None, typer.Option(help="Where ice grows from.")
    ] = None
    vgg: Annotated[str | None, typer.Option(help="The timm VGG for style transfer.")] = None
    fast_model: Annotated[
        str | None, typer.Option(help="With --paper, the fast style SavedModel.")
    ] = None

    def build(
        self, paper: bool, seed: int, device: str, pretrained: bool = True
    ) -> "icing.IceSynthesizer":
        """Make an unfitted synthesizer."""
        model = icing.IceSynthesizer.paper() if paper else icing.IceSynthesizer()
        given = {
            "leading_edge": self.leading_edge,
            "fast_model": self.fast_model,
            "pretrained": pretrained,
        }
        return model.set_params(
            network=self.vgg or model.network, random_state=seed, device=device, **given
        )


@dataclass
class Settings(images.Settings):
    """The detector's settings."""

    image_size: Annotated[int | None, typer.Option(help="The network's input size.")] = None
    frozen: Annotated[
        bool | None, typer.Option("--frozen/--unfrozen", help="Train only the last layer.")
    ] = None

    def __post_init__(self) -> None:
        if self.frozen is False and self.epochs is None:
            self.epochs = windml.vision.Recipe().epochs

    def adapted(self) -> "icing.IceFinder | icing.IceDetector":
        """Make the model for adapt, which is the classifier if any of its settings is given."""
        if self.paper or {self.network, self.epochs, self.image_size, self.frozen} != {None}:
            return self.build(icing.IceDetector)
        return icing.IceFinder(random_state=self.seed, device=self.device)


def _load(path: Path | None, device: str) -> "icing.IceFinder | icing.IceDetector":
    if not path or options.means_pretrained(path):
        return icing.IceFinder.pretrained().set_params(device=device)
    model = windml.load(path)
    if not isinstance(model, icing.IceDetector):
        options.check_kind(model, path, icing.IceFinder)
    return model.set_params(device=device)


def _masks(path: Path | None) -> "icing.BladeSegmenter | Path | None":
    return (
        options.load_model(path, icing.BladeSegmenter)
        if path and path.suffix == ".windml"
        else path
    )


def _readable(folder: Path, batch: console.Batch) -> list[Path]:
    from windml.datasets.images.decode import list_images, open_image

    def checked(path: Path) -> Path:
        open_image(path, at_least=64)
        return path

    return list(batch.map(checked, [Path(str(file)) for file in list_images(folder)]))


@options.command(app)
def synthesize(
    blades: Blades,
    ice: Ice,
    output: options.FolderOutput,
    masks: Masks = None,
    background: Background = None,
    copies: Annotated[int, typer.Option(min=1, help="Iced images for each blade.")] = 1,
    pretrained: Annotated[bool, images.PRETRAINED] = True,
    paper: options.Paper = False,
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Write iced copies of clean blades, as NAME.iced-1.png."""
    keep_outside(output, [blades, ice.ice, ice.ice_masks, masks, background])
    clean = _readable(blades, batch := console.Batch())
    model = ice.build(paper, seed, device, pretrained).fit(_readable(ice.ice, batch), ice.ice_masks)
    icing.write_iced_copies(
        model, clean, output, masks=_masks(masks), background=background, copies=copies
    )
    batch.finish()


@options.command(app)
def adapt(
    blades: Blades,
    ice: Ice,
    output: options.ModelOutput,
    settings: Settings,
    background: Background = None,
    masks: Masks = None,
    synthetic: Annotated[int | None, typer.Option(help="Iced images to make.")] = None,
    as_json: options.Json = False,
) -> None:
    """Tune a model for a park that has no ice photos yet, and write NAME.ice.png to look at.

    With --paper, --network, --image-size, --epochs or --frozen, the model is a classifier of
    squeezed frames, which takes bad weather for ice.
    """
    from windml.reporting.earlier import is_own_figure

    batch, sheet = console.Batch(), output.with_suffix(".ice.png")
    if sheet.exists() and not is_own_figure(sheet):
        raise InputError(f"{sheet} is not windml's, and would be replaced. Rename the model.")
    keep_outside(sheet, [blades, ice.ice, ice.ice_masks, masks, background])
    model = icing.adapt(
        background and _readable(background, batch),
        _readable(blades, batch),
        _readable(ice.ice, batch),
        _masks(masks),
        ice_masks=ice.ice_masks,
        n_synthetic=synthetic,
        synthesizer=ice.build(
            settings.paper, settings.seed, settings.device, settings.pretrained is not False
        ),
        detector=settings.adapted(),
        sheet=sheet,
    )
    images.show_training(model, output, as_json)
    console.note(f"The scores are on synthetic ice. Look at some of it in {sheet}.")
    batch.finish()


@options.command(app)
def segmenter(
    frames: Annotated[Path, typer.Argument(help="A few frames.")],
    masks: Annotated[Path, typer.Option(help="Their masks or polygons.")],
    output: options.ModelOutput,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Tune the blade segmenter on your masks. Its .windml file then serves as --masks."""
    model, batch = icing.BladeSegmenter(random_state=seed, device=device), console.Batch()
    images.show_training(model.fit(_readable(frames, batch), masks), output, as_json)
    batch.finish()


@options.command(app)
def train(
    data: Labelled,
    output: options.ModelOutput,
    settings: Settings,
    reading: options.Reading,
    checkpoint: options.Checkpoint = None,
    as_json: options.Json = False,
) -> None:
    """Train a detector at a park that has ice photos."""
    batch = console.Batch()
    frames = icing.read_frames(data, on_error=batch.fail, **reading.table_options())
    model = images.train(settings.build(icing.IceDetector), frames, checkpoint)
    images.show_training(model, output, as_json)
    batch.finish()


@options.command(app)
def evaluate(
    data: Labelled,
    settings: Settings,
    reading: options.Reading,
    model: options.TrainedModel = None,
    folds: images.Folds = 5,
    output: options.DetailsOutput = None,
    as_json: options.Json = False,
) -> None:
    """Score a detector on labelled frames, or cross-validate a new one."""
    images.check_details(output, data)
    detector = _load(model, settings.device) if model else settings.build(icing.IceDetector)
    batch = console.Batch()
    frames = icing.read_frames(data, on_error=batch.fail, **reading.table_options())
    given = frames["path"], frames["label"], frames["group"]
    images.show_evaluation(
        windml.vision.evaluate(detector, *given, n_splits=folds), output, as_json
    )
    batch.finish()


@options.command(app)
def predict(
    frames: Annotated[list[Path], typer.Argument(help="Frames, or folders of them.")],
    model: Model = None,
    output: images.CsvOutput = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Label each frame as background, blade, ice or unusable, and print CSV."""
    images.predict(_load(model, device), frames, output, device, as_json)


@options.command(app)
def monitor(
    frames: Annotated[list[Path], typer.Argument(help="One camera's frames or videos.")],
    output: options.FolderOutput,
    reading: options.Reading,
    model: Model = None,
    temperature: Annotated[
        Path | None, typer.Option(help="A table of air temperature by time.")
    ] = None,
    start: Annotated[datetime | None, typer.Option(help="A video's start.")] = None,
    every: Annotated[str, typer.Option(help="How often to take a frame of a video.")] = "1s",
    timezone: options.Timezone = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Write report.html, events.csv, frames.csv and timeline.png."""
    from windml.reporting.style import save_figure

    keep_outside(output, frames)
    for name in ("events.csv", "frames.csv"):
        protect_inputs(output / name, [temperature])
    detector, batch = _load(model, device), console.Batch()
    given: TableOptions = {**reading.table_options(), "timezone": timezone}
    result = icing.monitor(
        detector,
        frames,
        temperature=temperature,
        start=start,
        every=every,
        on_error=batch.fail,
        **given,
    )
    images.write_table(result.frames, output / "frames.csv")
    images.write_table(result.events, output / "events.csv")
    save_figure(icing.plot_timeline(result), output / "timeline.png")
    icing.write_report(result, report := output / "report.html")
    console.show({"report": report, "frames": len(result.frames), "events": result.events}, as_json)
    batch.finish()
