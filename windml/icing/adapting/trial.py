"""What a user checks before trusting an adapted model: its scores, and its synthetic ice."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from windml.arrays import Flags
from windml.core.model_file import State
from windml.datasets.images.decode import ImageLike, open_image
from windml.files import PathLike, atomic_path
from windml.icing.finder import IceFinder
from windml.icing.finding import winter
from windml.icing.finding.scenes import WEATHER, weather
from windml.icing.park import ICE, UNUSABLE
from windml.icing.synthesis.synthesizer import IceSynthesizer
from windml.reporting.earlier import SOFTWARE
from windml.vision.segmentation.weather import compressed

MAX_TRIALS, MAX_SIDE = 12, 720  # Frames in each weather, and their side.
COLUMNS, ROWS, CELL = 4, 3, 400


def score_in_weather(
    model: IceFinder,
    synthesizer: IceSynthesizer,
    frames: Sequence[ImageLike],
    masks: Sequence[Flags],
    rng: Generator,
) -> list[State]:
    """Return a row for each kind of weather, in which each frame is judged clean and iced."""
    if not frames:
        return []
    rows = rng.permutation(len(frames))[:MAX_TRIALS]
    clean, marked = zip(*(_square(frames[row], masks[row]) for row in rows), strict=True)
    iced = [each.image for each in synthesizer.mark(clean, marked)]
    scores = []
    for kind in ("fair", *WEATHER):
        trials = [*zip([*clean, *iced], 2 * marked, strict=True)]
        shown = []
        for number, (image, mask) in enumerate(trials):
            same = np.random.default_rng(number % len(clean))  # A frame's two forms share weather.
            pixels, texture = np.asarray(image, np.float32), synthesizer.textures_[0]
            if kind == "snowy ground":
                blade = mask | (pixels != clean[number % len(clean)]).any(2)
                pixels = winter.snowy_ground(pixels, blade.astype(np.float32), texture, same)
            shown.append(compressed(winter.as_photo(weather(pixels, [kind], texture, same)), 90))
        labels = model.predict(shown).reshape(2, -1)
        false, found = (labels == ICE).mean(1).tolist()
        rates = {"clean_called_ice": false, "ice_found": found}
        unusable = float((labels == UNUSABLE).mean())
        scores.append({"weather": kind, "frames": len(clean), **rates, "unusable": unusable})
    return scores


def write_sheet(
    synthesizer: IceSynthesizer, frames: Sequence[ImageLike], masks: Sequence[Flags], path: PathLike
) -> None:
    """Write a PNG file of some of the frames with synthetic ice."""
    # Stylising a whole image takes minutes, so that gives one.
    count = COLUMNS * ROWS if synthesizer.method == "texture" else 1
    rows = np.linspace(0, len(frames) - 1, count).astype(int)
    squares = (_square(frames[row], masks[row], close=True) for row in rows)
    clean, marked = zip(*squares, strict=True)
    sheet = Image.new("RGB", (CELL * min(COLUMNS, count), CELL * min(ROWS, count)))
    for number, iced in enumerate(synthesizer.mark(clean, marked)):
        cell = Image.fromarray(iced.image).resize((CELL, CELL), Image.Resampling.LANCZOS)
        sheet.paste(cell, (number % COLUMNS * CELL, number // COLUMNS * CELL))
    (about := PngInfo()).add_text("Software", SOFTWARE)
    with atomic_path(path) as temporary:
        sheet.save(temporary, "png", pnginfo=about)


def _square(frame: ImageLike, mask: Flags, close: bool = False) -> tuple[Image.Image, Flags]:
    """Cut a square round the middle of the blade: the largest, or one that shows it close."""
    photo, points = open_image(frame), np.argwhere(mask)
    side, middle = min(photo.size), points[np.abs(points - points.mean(0)).sum(1).argmin()]
    side = min(side, max(round(3 * len(points) ** 0.5), 128)) if close else side
    top, left = (middle - side // 2).clip(0, np.subtract(mask.shape, side)).tolist()
    size, box = (min(side, MAX_SIDE),) * 2, (left, top, left + side, top + side)
    marked = np.asarray(Image.fromarray(np.uint8(255) * mask).resize(size, box=box))
    return photo.resize(size, box=box), marked > marked.max() // 2
