"""Training views of labelled photos, kept on disk with their tokens."""

import io
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageEnhance
from torch import Tensor

from windml.arrays import Flags, Floats, Rows
from windml.core.devices import half_precision
from windml.damage.detection import geometry, network, views
from windml.damage.detection.loss import IGNORED, PADDING
from windml.datasets.images.decode import open_image
from windml.datasets.images.pixels import resized

WHOLE_VIEWS, WINDOWS = 700, 500  # About so many are made of a set, within the limits below.
MAX_WHOLE_VIEWS, MAX_WINDOWS = 4, 8  # Of one photo. A large one gets thrice the windows.
MIN_LENGTH = 5  # In a view's pixels. A shorter box is left to a closer range.


@dataclass(frozen=True)
class LabelledPhoto:
    """A photo, its boxes as left, top, right, bottom and class, and a coarse mask of its blade."""

    path: str
    boxes: Floats
    blade: Flags


View = tuple[NDArray[np.uint8], Floats]


def make_views(photo: LabelledPhoto, n_photos: int, rng: np.random.Generator) -> Iterator[View]:
    """Yield the photo as `inspect` sees it, varied copies of that, and windows."""
    image = open_image(photo.path)
    size = np.array(image.size, float)
    yield _view(image, photo.boxes, np.r_[0, 0, size], views.WHOLE)
    for number in range(1, min(round(WHOLE_VIEWS / n_photos), MAX_WHOLE_VIEWS)):
        extent = size * rng.uniform(0.8, 1.05) * rng.uniform(0.9, 1.1, 2)
        corner = (size - extent) * rng.random(2)
        view = _view(image, photo.boxes, np.r_[corner, corner + extent], views.WHOLE, rng)
        yield _mirrored(view, across=number % 2 == 1, down=rng.random() < 0.5)
    count = min(math.ceil(WINDOWS / n_photos), MAX_WINDOWS)
    for box in _windows(photo, size, count, rng):
        pixels, boxes = _view(image, photo.boxes, box, views.WINDOW, rng)
        if rng.random() < 0.5:
            pixels, boxes = pixels.swapaxes(0, 1), boxes[:, [1, 0, 3, 2, 4]]
        yield _mirrored((pixels, boxes), *rng.random(2) < 0.5)


def _windows(
    photo: LabelledPhoto, size: Floats, count: int, rng: np.random.Generator
) -> Iterator[Floats]:
    """Yield windows at the ranges of `plan_views`, in turn on a small box and along the blade."""
    shrunk = size.max() / views.WHOLE
    large = shrunk > views.CLOSER_FROM
    boxes = photo.boxes[photo.boxes[:, 4] != IGNORED]
    on_blade = np.argwhere(photo.blade)[:, ::-1]
    for number in range(3 * count if large else count):
        scale = shrunk * rng.uniform(0.45, 1)
        if large:
            between = shrunk > views.BETWEEN_FROM and rng.random() < 0.4
            scale = (shrunk**0.5 if between else 1) * rng.uniform(0.8, 1.25)
        extent = np.minimum(views.WINDOW * scale, size)
        if len(boxes) and number % 2 == 0:
            chance = 1 / geometry.sides(boxes).max(1)
            box = rng.choice(boxes, p=chance / chance.sum())
            centre = rng.uniform(box[:2], box[2:4])
        else:
            centre = (rng.choice(on_blade) + 0.5) * size / photo.blade.shape[::-1]
        corner = np.clip(centre - extent * rng.uniform(0.1, 0.9, 2), 0, size - extent)
        yield np.r_[corner, corner + extent]


def _view(
    image: Image.Image,
    boxes: Floats,
    box: Floats,
    side: int,
    rng: np.random.Generator | None = None,
) -> View:
    box = np.rint(box)
    pixels = resized(image.crop(box.astype(int).tolist()), side)
    if rng is not None:
        varied = Image.fromarray(pixels)
        for change in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
            varied = change(varied).enhance(rng.uniform(0.7, 1.2))
        pixels = (np.asarray(varied) * rng.uniform(0.88, 1, 3)).astype(np.uint8)
    moved = (boxes[:, :4] - np.tile(box[:2], 2)) * np.tile(side / geometry.sides(box), 2)
    inside = moved.clip(0, side)
    shown, full = geometry.sides(inside), geometry.sides(moved)
    sliver = ((shown < 0.4 * full) & (shown < 2 * views.CELL)).any(1)
    classes = np.where(sliver | (shown.max(1) < MIN_LENGTH), IGNORED, boxes[:, 4])
    return pixels, np.c_[inside, classes][shown.min(1) > 0]


def _mirrored(view: View, across: bool, down: bool) -> View:
    pixels, boxes = view[0], view[1].copy()
    for axis in np.flatnonzero([across, down]).tolist():
        pixels = np.flip(pixels, 1 - axis)
        boxes[:, [axis, axis + 2]] = len(pixels) - boxes[:, [axis + 2, axis]]
    return pixels, boxes


class ViewStore:
    """Views and their tokens in a temporary file, so that memory follows the batch."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        self._offsets: list[int] = []
        self.boxes: list[Floats] = []
        self.sides: list[int] = []

    def add(self, some: Sequence[View], encoder: network.Encoder, device: torch.device) -> None:
        """Encode views of one size."""
        pixels = np.stack([view[0] for view in some])
        with torch.no_grad(), half_precision(device):
            tokens = encoder(network.standardized(torch.tensor(pixels, device=device)))
        tokens = tokens.permute(0, 2, 3, 1).float().cpu()
        steps = tokens.abs().amax((1, 2), keepdim=True) / 127 + 1e-9
        levels = (tokens / steps).round().to(torch.int8)
        for *arrays, view in zip(pixels, levels.numpy(), steps.numpy(), some, strict=True):
            self._offsets.append(self._file.seek(0, io.SEEK_END))
            for array in arrays:
                np.save(self._file, array)
            self.boxes.append(view[1])
            self.sides.append(len(view[0]))

    def take(self, rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
        """Return the pixels, tokens and padded boxes of views of one size."""
        stored = []
        boxes = torch.full(
            (len(rows), 1 + max(len(self.boxes[row]) for row in rows), 5), 1.0 * PADDING
        )
        for at, row in enumerate(rows):
            self._file.seek(self._offsets[row])
            stored.append([torch.from_numpy(np.load(self._file)) for _ in range(3)])
            boxes[at, : len(self.boxes[row])] = torch.from_numpy(self.boxes[row])
        pixels, levels, steps = map(torch.stack, zip(*stored, strict=True))
        return pixels, (levels.bfloat16() * steps.bfloat16()).permute(0, 3, 1, 2), boxes

    def close(self) -> None:
        """Delete the file."""
        self._file.close()
