"""Radargrams as a classifier's samples."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from windml.arrays import Array, Integers
from windml.core.model_file import State
from windml.datasets.images.decode import ImageLike, Images, is_path
from windml.errors import DataWarning, WindmlError
from windml.tower_radar.io.radargrams import list_radargrams, read_radargram
from windml.vision.samples.sources import Source

MAX_DEPTH = 4  # Of a pass below its set's folder, as in turbine/day/timestamp/file.


class RadargramSource(Source):
    """Passes of a blade. A cross-validation holds out whole bands of rotor speed."""

    name = "radargrams"

    def list(self, given: Images) -> Sequence[ImageLike]:
        """List the radargrams."""
        return list_radargrams(given)

    def decode(
        self, samples: Sequence[ImageLike], shape: tuple[int, ...], batch_size: int
    ) -> Iterator[Array]:
        """Yield amplitudes on (pass, ramp, range bin)."""
        for start in range(0, len(samples), batch_size):
            batch = samples[start : start + batch_size]
            yield np.stack([read_radargram(sample, shape) for sample in batch])

    def find_groups(self, samples: Sequence[ImageLike]) -> Integers:
        """Give each pass its own group."""
        return np.arange(len(samples))

    def describe(self, samples: Sequence[ImageLike], shape: tuple[int, ...]) -> State:
        """Note the shape."""
        return {"shape": [*shape]}

    def test_groups(self, given: Images, classes: Integers, n_splits: int) -> Integers:
        """Band the passes by speed if that is known, or else by time, or else by their order."""
        passes = given if isinstance(given, pd.DataFrame) else _conditions(self.list(given))
        order = pd.Series(classes).groupby(classes).cumcount()
        for key in ("time", "rotation_speed"):
            if key in passes and not passes[key].hasnans:
                order = passes[key].rank(method="first") - 1
        return (order * n_splits // (order.max() + 1)).to_numpy(int)


def _conditions(samples: Sequence[ImageLike]) -> pd.DataFrame:
    """Return what the passes' own folder says of them, which may be nothing."""
    from windml.tower_radar.io.read import read_passes

    files = [Path(sample).expanduser().absolute() for sample in samples if is_path(sample)]
    if len(files) < len(samples):
        return pd.DataFrame()
    folder = Path(os.path.commonpath(files))
    if any(len(file.parts) - len(folder.parts) > MAX_DEPTH for file in files):
        return pd.DataFrame()
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            passes = read_passes(folder, on_error=lambda error: None)
    except WindmlError:
        return pd.DataFrame()
    return passes.set_index(passes["path"].map(Path)).groupby(level=0).first().reindex(files)
