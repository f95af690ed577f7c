"""Where a classifier's samples come from: how they are listed, decoded and grouped."""

import hashlib
import os
import statistics
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from windml.arrays import Array, Integers
from windml.core.model_file import State
from windml.cores import on_threads
from windml.datasets.images.decode import (
    MAX_BYTES,
    ImageLike,
    Images,
    Patch,
    image_size,
    is_path,
    list_images,
)
from windml.datasets.images.pixels import stream_pixels
from windml.errors import check_file


class Source(ABC):
    """A kind of sample."""

    name: str  # Of an exported graph's input.

    @abstractmethod
    def list(self, given: Images) -> Sequence[ImageLike]:
        """List the single samples in what a user gave."""

    @abstractmethod
    def decode(
        self, samples: Sequence[ImageLike], shape: tuple[int, ...], batch_size: int
    ) -> Iterator[Array]:
        """Yield the samples in batches, each sample in the given shape."""

    @abstractmethod
    def find_groups(self, samples: Sequence[ImageLike]) -> Integers:
        """Return the groups that stay together in a validation, if the user gave none."""

    @abstractmethod
    def describe(self, samples: Sequence[ImageLike], shape: tuple[int, ...]) -> State:
        """Return what a model notes of its training samples."""

    def test_groups(self, given: Images, classes: Integers, n_splits: int) -> Integers:
        """Return the groups that a cross-validation holds out, if the user gave none."""
        return self.find_groups(self.list(given))


class PhotoSource(Source):
    """Photos and their patches, squeezed into squares. Copies of one photo form a group."""

    name = "images"

    def list(self, given: Images) -> Sequence[ImageLike]:
        """List the images."""
        return list_images(given)

    def decode(
        self, samples: Sequence[ImageLike], shape: tuple[int, ...], batch_size: int
    ) -> Iterator[Array]:
        """Yield uint8 on (image, row, column, RGB)."""
        return stream_pixels(samples, shape[0], batch_size)

    def find_groups(self, samples: Sequence[ImageLike]) -> Integers:
        """Group copies."""
        from windml.datasets.images.copies import find_copies

        return find_copies(samples)

    def describe(self, samples: Sequence[ImageLike], shape: tuple[int, ...]) -> State:
        """Note the median width and height and, for patches, the side at which they were cut."""
        sizes = [image_size(sample) for sample in samples[:: 1 + len(samples) // 200]]
        about = {"image_size": np.median(sizes, axis=0).astype(int).tolist()}
        # A large box widens its patch, so the commonest side is the one that was asked for.
        if sides := [max(image_size(sample)) for sample in samples if isinstance(sample, Patch)]:
            about["patch_size"] = statistics.mode(sides)
        return about


def fingerprints(samples: Sequence[ImageLike]) -> NDArray[np.uint64]:
    """Return a digest of each sample's content. All patches of a photo have the photo's."""

    def of_file(name: str) -> bytes:
        check_file(path := Path(name).expanduser(), MAX_BYTES)
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    names = list({os.fspath(sample) for sample in samples if is_path(sample)})
    by_name = dict(zip(names, on_threads(of_file, names), strict=True))
    digests = (
        by_name[os.fspath(sample)]
        if is_path(sample)
        else hashlib.sha256(np.asarray(sample).tobytes()).digest()
        for sample in samples
    )
    return np.frombuffer(b"".join(digest[:8] for digest in digests), np.uint64)
