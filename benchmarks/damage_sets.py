"""The real sets of boxes, each with a quarter of its turbines or photos held out."""

from pathlib import Path

import pandas as pd

from windml import splits
from windml.datasets import data_home, read_boxes

DATA = data_home() / "damage"


def fans():
    """Return the boxes of ``fans``, grouped by turbine."""
    boxes, photos = read_boxes(DATA / "fans"), pd.read_csv(DATA / "fans/photos.csv")
    turbines = dict(zip(photos.file.map(lambda file: Path(file).name), photos.turbine, strict=True))
    return boxes.assign(group=[turbines[Path(path).name] for path in boxes.path])


def iliad():
    """Return the boxes of ``iliad``. The tiles of one DTU photo share a group."""
    boxes = read_boxes(DATA / "iliad")
    photo = boxes.path.str.extract(r"(DJI_\d+)", expand=False)
    return boxes.assign(group=photo.fillna(boxes.group), dtu=photo.notna())


def hold_out(boxes):
    """Return the boxes to train on, and those to score."""
    photos = boxes.drop_duplicates("path")
    _, test = splits.by_group(photos.group, n_splits=4, random_state=0)[0]
    held = boxes.path.isin(photos.path.iloc[test])
    return boxes[~held], boxes[held]
