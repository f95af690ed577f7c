"""Labelled sets as boxes on whole photos."""

from collections.abc import Sequence
from typing import Unpack

import pandas as pd

from windml.datasets.labels.boxes import Boxes, tidied
from windml.datasets.labels.image_sets import read_set
from windml.datasets.tables.read import TableOptions, TableSource
from windml.errors import InputError, OnError

BoxSources = TableSource | Sequence[TableSource]
COLUMNS = ["path", "label", "box", "role", "group"]


def read_boxes(
    sources: BoxSources, *, on_error: OnError | None = None, **options: Unpack[TableOptions]
) -> pd.DataFrame:
    """List the boxes of a labelled set."""
    if isinstance(sources, pd.DataFrame) and set(COLUMNS) <= set(sources):
        return sources
    boxes = read_set(sources, _rows, True, on_error, options)
    if "role" not in boxes:
        raise InputError(f"{sources} has no boxes.")
    return boxes[COLUMNS]


def _rows(boxes: Boxes) -> pd.DataFrame:
    rows = []
    for path, found in tidied(boxes).items():
        rows += [
            (str(path), label, box, "ignore" if crowd else "damage") for label, box, crowd in found
        ]
        if not found:
            rows.append((str(path), None, None, "clear"))
    return pd.DataFrame(rows, columns=COLUMNS[:-1])
