"""A camera's frames as a classifier's samples, and labelled sets of them."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pandas as pd

from windml import datasets
from windml.arrays import Integers
from windml.datasets.images.decode import ImageLike, Images
from windml.datasets.tables.read import TableOptions, TableSource
from windml.errors import InputError, OnError
from windml.icing.park import BACKGROUND, BLADE, ICE
from windml.vision.samples.sources import PhotoSource

STRETCHES = 5
SPELLINGS = {"backgrounds": BACKGROUND, "blades": BLADE, "iced": ICE, "icing": ICE}


def _from_fixed_camera(copies: Integers) -> bool:
    """Tell by its frames, which all look like copies of each other."""
    return bool(np.bincount(copies).max() > len(copies) / 10)


class FrameSource(PhotoSource):
    """Photos, in which a fixed camera's neighbouring frames form a group."""

    def find_groups(self, samples: Sequence[ImageLike]) -> Integers:
        """Group copies or neighbours."""
        copies = super().find_groups(samples)
        if _from_fixed_camera(copies):
            return np.arange(len(copies)) // max(len(copies) // 40, 1)
        return copies

    def test_groups(self, given: Images, classes: Integers, n_splits: int) -> Integers:
        """Cut each class into long stretches of frames. A copy goes with its first original."""
        by_class = pd.Series(classes).groupby(classes)
        stretches = by_class.cumcount() * n_splits // by_class.transform("size")
        copies = super().find_groups(self.list(given))
        if not _from_fixed_camera(copies):
            stretches = stretches.groupby(copies).transform("first")
        return stretches.to_numpy()


def read_frames(
    source: TableSource, *, on_error: OnError | None = None, **options: Unpack[TableOptions]
) -> pd.DataFrame:
    """List frames that are labelled as background, blade or ice.

    Parameters
    ----------
    source, on_error, **options
        As for `windml.datasets.read_images`.

    Returns
    -------
    pandas.DataFrame
        ``path``, ``label`` and ``group``. Groups that the set states are always kept. Otherwise
        each class is cut into five stretches of consecutive frames.

    Examples
    --------
    >>> from PIL import Image
    >>> Image.new("RGB", (8, 8)).save("frame.png")
    >>> read_frames(pd.DataFrame({"file": ["frame.png"], "label": ["Iced"]})).label.tolist()
    ['ice']
    """
    frames = datasets.read_images(source, copies=False, on_error=on_error, **options)
    labels = frames["label"].astype(str).str.casefold().replace(SPELLINGS)
    if others := set(labels) - {BACKGROUND, BLADE, ICE}:
        name = "The table" if isinstance(source, pd.DataFrame) else source
        raise InputError(
            f"{name} has the classes {sorted(others)}. Name them background, blade or ice."
        )
    paths = frames["path"].tolist()
    groups = FrameSource().test_groups(paths, pd.factorize(labels)[0], STRETCHES)
    if "group" in frames:
        groups = frames["group"].fillna(pd.Series(groups).map("#{}".format))
        if not _from_fixed_camera(datasets.find_copies(paths)):
            groups = groups.groupby(datasets.find_copies(paths, groups)).transform("first")
    return frames.assign(label=labels, group=groups)
