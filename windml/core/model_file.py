"""The model file: a zip archive of a JSON manifest and safetensors arrays. No pickle."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from windml.arrays import Array
from windml.errors import InputError, MissingDataError, ModelFileError, check_file
from windml.files import PathLike, atomic_path, check_writable, is_stream

FORMAT_VERSION = 1
MANIFEST, ARRAYS = "manifest.json", "arrays.safetensors"
MAX_BYTES = {MANIFEST: 64 << 20, ARRAYS: 2048 << 20}

Arrays = dict[str, Array]
State = dict[str, Any]  # Values that JSON can hold.


def to_json(value: object) -> object:
    """Convert what `json` does not know: numpy values, sets, paths and times."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return sorted(value) if isinstance(value, set | frozenset) else str(value)


def write(path: PathLike, manifest: State, arrays: Arrays) -> None:
    """Write a model file. The only kind of file that it replaces is another model file."""
    check_replaceable(path)
    text = json.dumps({"format_version": FORMAT_VERSION, **manifest}, indent=1, default=to_json)
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    for name, array in contiguous.items():
        if not np.isfinite(array).all():  # Such a file would never open.
            raise InputError(f"{path} was not written, as {name} is not finite. Train again.")
    with (
        atomic_path(path) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(MANIFEST, text)
        # Weights hardly shrink, and unpacking them would be the slowest step of loading.
        content = safetensors.numpy.save(contiguous)
        floats = sum(array.nbytes for array in contiguous.values() if array.dtype == np.float32)
        archive.writestr(ARRAYS, content, zipfile.ZIP_STORED if 2 * floats > len(content) else None)


def check_replaceable(path: PathLike) -> None:
    """Raise if ``path`` holds something other than a model, or cannot be written."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {target / 'model.windml'}.")
    if (
        target.is_file()
        and not is_stream(target)
        and target.stat().st_size
        and target.suffix != ".windml"
    ):
        try:
            read_manifest(target)
        except ModelFileError:
            raise InputError(f"{path} exists and is no model file. Choose another name.") from None
    check_writable(target)


@contextmanager
def blaming(path: PathLike) -> Iterator[None]:
    """Report whatever goes wrong while a file's content is interpreted as damage to it."""
    try:
        yield
    except (ModelFileError, MissingDataError, ImportError, PermissionError):
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise ModelFileError(
            f"{path} is damaged, or is not a windml model file ({cause}). "
            "Copy it again, or train the model again."
        ) from error


def _read_member(path: PathLike, name: str) -> bytes:
    with zipfile.ZipFile(path) as archive:
        if name not in archive.namelist():
            raise KeyError(name)
        if archive.getinfo(name).file_size > MAX_BYTES[name]:
            raise ValueError(f"{name} is over the limit of {MAX_BYTES[name] >> 20} MB")
        return archive.read(name)


def read_manifest(path: PathLike) -> State:
    """Read the manifest, and refuse a format that is newer than this code."""
    check_file(Path(path), sum(MAX_BYTES.values()))
    with blaming(path):
        manifest: State = json.loads(_read_member(path, MANIFEST))
        if manifest["format_version"] > FORMAT_VERSION:
            raise ModelFileError(
                f"{path} was written by a newer windml, in format {manifest['format_version']}; "
                f"this one reads formats up to {FORMAT_VERSION}. Upgrade windml."
            )
        return manifest


def read_arrays(path: PathLike) -> Arrays:
    """Read the arrays, and refuse numbers that are not finite."""
    with blaming(path):
        arrays = safetensors.numpy.load(_read_member(path, ARRAYS))
        for name, array in arrays.items():
            if not np.isfinite(array).all():
                raise ValueError(f"{name} holds numbers that are not finite")
        return arrays


def take(
    arrays: Arrays, name: str, dtype: type[np.generic], shape: tuple[int | None, ...]
) -> Array:
    """Return a stored array after checking its type and shape; None stands for any length."""
    array = arrays[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    if array.dtype != dtype or not fits:
        raise ValueError(f"{name} has the wrong type or shape: {array.dtype} {array.shape}")
    return array


def take_weights(arrays: Arrays, shapes: Mapping[str, tuple[int, ...]]) -> Arrays:
    """Return a network's weights, after checking that each has its shape."""
    return {name: take(arrays, name, np.float32, shape) for name, shape in shapes.items()}
