"""One image, from a file, a patch of a file, a PIL image or an array, as upright 8-bit RGB."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypeGuard, TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps

from windml.arrays import Array
from windml.errors import InputError, check_file, counted, warn
from windml.files import PathLike, list_files

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp")
UNREAD_SUFFIXES = (".heic", ".heif", ".avif", ".dng", ".arw", ".cr2", ".cr3", ".nef", ".iiq")
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP")
MASK_ENDING = re.compile(r"(?i)[-_ .](mask|seg|label|gt)s?$")
MASK_FOLDER = re.compile(
    r"(?i)(.*[-_ ])?(masks?|masken|gt|ground[-_ ]?truths?|seg|segmentations?(class|object)?)"
)
LOSSLESS_SUFFIXES = (".png", ".tif", ".tiff", ".bmp")
MAX_PIXELS = 170_000_000
MAX_BYTES = 2048 << 20
Box = tuple[int, int, int, int]  # Left, top, right and bottom, in the upright photo's pixels.


@dataclass(frozen=True)
class Patch:
    """A window of a photo, which models take wherever they take a path.

    Its text, ``photo.jpg#xywh=x,y,width,height``, is understood as well.

    Examples
    --------
    >>> str(Patch("blade.jpg", (10, 20, 138, 148)))
    'blade.jpg#xywh=10,20,128,128'
    """

    path: str
    window: Box

    def __post_init__(self) -> None:
        # Windows are often numpy's integers, which Pillow refuses.
        object.__setattr__(self, "window", tuple(map(round, self.window)))

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        left, top, right, bottom = self.window
        return f"{self.path}#xywh={left},{top},{right - left},{bottom - top}"


ImageLike: TypeAlias = PathLike | Patch | Image.Image | Array
# One image, a folder, a pattern, a batch in one array, or an iterable of images and folders.
Images: TypeAlias = ImageLike | Iterable[ImageLike]
Sample = TypeVar("Sample")


def as_source(image: Sample) -> Sample | Patch:
    """Turn a patch's text back into a patch."""
    match = isinstance(image, str) and re.fullmatch(r"(.+)#xywh=(\d+),(\d+),(\d+),(\d+)", image)
    if not match:
        return image
    x, y, width, height = map(int, match.groups()[1:])
    return Patch(match[1], (x, y, x + width, y + height))


def is_path(image: object) -> TypeGuard[PathLike]:
    """Tell a file, or a patch of one, from an image in memory."""
    return isinstance(image, str | os.PathLike)


def list_images(images: Images) -> list[ImageLike]:
    """List the single images in an image, a folder, a pattern, a batch or an iterable."""
    if isinstance(images, str | os.PathLike | Patch | Image.Image):
        images = [images]
    if isinstance(images, np.ndarray) and images.dtype.kind in "biuf":
        single = images.ndim <= 2 or (images.ndim == 3 and images.shape[-1] <= 4)
        return [images] if single else list(images)
    if hasattr(images, "columns"):
        raise InputError("Give a table's column of paths, such as photos.path, not the table.")
    sources: list[ImageLike] = [as_source(image) for image in images]
    return list_samples(sources, IMAGE_SUFFIXES)


def list_samples(samples: Iterable[Sample], suffixes: Collection[str]) -> list[Sample | Path]:
    """Expand the folders and patterns among some samples."""
    listed: list[Sample | Path] = []
    for sample in samples:
        if is_path(sample) and not isinstance(sample, Patch) and not os.path.isfile(sample):
            if os.path.isdir(sample) and ".jpg" in suffixes:
                warn_of_unread(list_files(sample))
            listed += without_masks(list_files(sample, suffixes))
        else:
            listed.append(sample)
    return listed


def without_masks(files: Sequence[Path]) -> list[Path]:
    """Leave out the masks among some images.

    A mask shares a photo's name, and is called a mask by its ending or its folder. A file with
    only one of those signs is a mask if it has a few flat colours.
    """
    if not files:
        return []
    shared = set.intersection(*(set(file.parent.parts) for file in files))
    called = {
        file
        for file in files
        if MASK_ENDING.search(file.stem)
        or any(map(MASK_FOLDER.fullmatch, {*file.parent.parts} - shared))
    }
    suffixes = defaultdict(set)
    for file in set(files) - called:
        suffixes[file.stem].add(file.suffix)

    def is_mask(file: Path) -> bool:
        of_photos = suffixes[MASK_ENDING.sub("", file.stem)]
        if file in called and of_photos:
            return True
        suspect = (file in called and len(called) < len(files)) or of_photos - {file.suffix}
        return bool(suspect) and file.suffix.lower() in LOSSLESS_SUFFIXES and _is_flat(file)

    return [file for file in files if not is_mask(file)]


def _is_flat(file: Path) -> bool:
    try:
        colours = open_image(file).getcolors(1024) or []
    except InputError:
        return False  # Whoever reads it reports it.
    counts = sorted(count for count, _ in colours)
    return sum(counts[-8:]) > 0.9 * sum(counts)


def unread(files: Sequence[Path]) -> list[Path]:
    """Return the photos that are there only in a format that is not read."""
    read = {file.stem for file in files if file.suffix.lower() in IMAGE_SUFFIXES}
    return [f for f in files if f.suffix.lower() in UNREAD_SUFFIXES and f.stem not in read]


def warn_of_unread(files: Sequence[Path]) -> None:
    """Warn of the photos that are there only in a format that is not read."""
    if rest := unread(files):
        warn(f"Left out {counted(len(rest), 'photo')}, such as {rest[0]}. Convert to JPEG or TIFF.")


@contextmanager
def opened(path: PathLike) -> Iterator[Image.Image]:
    """Open a file without decoding it. Whatever fails in the block is blamed on the file."""
    check_file(file := Path(path).expanduser(), MAX_BYTES)
    too_large = InputError(
        f"{file} is over the limit of {MAX_PIXELS // 10**6} megapixels. Split it."
    )
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(file, formats=FORMATS)
        with image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # Each decoder has its own errors for a damaged file.
        raise InputError(
            f"{file} is cut short, damaged or no JPEG, PNG or TIFF image ({error}). Copy it again."
        ) from error


def image_size(image: ImageLike) -> tuple[int, int]:
    """Return the upright width and height, without decoding a file."""
    if isinstance(image, Patch):
        return image.window[2] - image.window[0], image.window[3] - image.window[1]
    if not is_path(image):
        return open_image(image).size
    with opened(image) as file:
        turned = _orientation(file) > 4
        return file.size[::-1] if turned and file.format != "TIFF" else file.size


def orientation(image: ImageLike) -> int:
    """Return the EXIF orientation of a whole file, from 1 for upright to 8."""
    if isinstance(image, Patch) or not is_path(image):
        return 1
    with opened(image) as file:
        return _orientation(file)


def _orientation(file: Image.Image) -> int:
    # Asking a PNG for EXIF that it has not shown yet would decode it.
    has_exif = file.format != "PNG" or "exif" in file.info
    stated = file.getexif().get(ExifTags.Base.Orientation) if has_exif else 1
    return stated if isinstance(stated, int) and 1 <= stated <= 8 else 1


def open_image(image: ImageLike, *, at_least: int | None = None) -> Image.Image:
    """Return an image as a viewer shows it, in 8-bit RGB.

    Parameters
    ----------
    image : path, Patch, PIL.Image.Image or array
        An array is (height, width) or (height, width, channels), of integers or of floats
        from 0 to 1.
    at_least : int, optional
        Lets a JPEG be decoded faster, at a reduced size with no side under this.

    Examples
    --------
    >>> open_image(np.full((2, 3), 65535, np.uint16)).getpixel((0, 0))
    (255, 255, 255)
    """
    if isinstance(image := as_source(image), Patch):
        return open_image(image.path).crop(image.window)
    if isinstance(image, Image.Image):
        return _to_rgb(ImageOps.exif_transpose(image))
    if not is_path(image):
        return _from_array(np.asarray(image))
    with opened(image) as file:
        if at_least:
            file.draft("RGB", (at_least, at_least))
        file.load()
        ImageOps.exif_transpose(file, in_place=True)
        return _to_rgb(file)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip at 255.
        values = np.asarray(image)
        return _from_array(values.astype(np.uint16) if image.mode == "I" else values)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(values: Array) -> Image.Image:
    shaped = values.ndim == 2 or (values.ndim == 3 and values.shape[2] <= 4)
    if not (shaped and values.size and values.dtype.kind in "biuf"):
        raise InputError(
            "An image must be a path, a PIL image, or an array of (height, width) or "
            f"(height, width, channels); got {values.dtype} of shape {values.shape}."
        )
    if values.dtype != np.uint8:
        if values.dtype.itemsize == 2 and values.dtype.kind == "u":
            full = 65535
        else:
            full = 1 if values.dtype.kind in "bf" and values.max() <= 1.001 else 255
        if not (values.min() >= -0.001 and values.max() <= full + 0.001):
            raise InputError(
                f"An image's values run from {values.min()} to {values.max()}. Give finite "
                "values from 0 to 1 or to 255, or uint16."
            )
        values = np.rint(values * np.float32(255 / full)).astype(np.uint8)
    return _to_rgb(Image.fromarray(values[..., 0] if values.shape[2:] == (1,) else values))
