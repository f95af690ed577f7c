"""Labelled sets and reviews, as boxes on whole photos."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
import pycocotools.mask

from windml.datasets.file_tables import report_problems
from windml.datasets.images.asset_names import asset_named
from windml.datasets.images.decode import Box
from windml.datasets.labels.annotations import usual_spellings
from windml.datasets.labels.boxes import Boxes, tidied
from windml.datasets.labels.findings import DAMAGE, UNFAMILIAR, review_at
from windml.datasets.labels.formats.review import read_review
from windml.datasets.labels.image_sets import as_list, list_set, name_of, with_groups
from windml.datasets.tables.read import TableOptions, TableSource
from windml.errors import DataWarning, InputError, OnError
from windml.files import PathLike

BoxSources = TableSource | Sequence[TableSource]
COLUMNS = ["path", "label", "box", "role", "group"]
SAME_BOX = 0.5  # The intersection over union from which two sources mean the same damage.


def read_boxes(
    sources: BoxSources,
    *,
    flight: PathLike | None = None,
    on_error: OnError | None = None,
    **options: Unpack[TableOptions],
) -> pd.DataFrame:
    r"""List the boxes of one or more labelled sets and reviews.

    Parameters
    ----------
    sources : path, pandas.DataFrame, or a sequence of them
        Sets with boxes in any layout of `read_images`, the decisions saved from a report, or
        tables that this function returned. Where two have the same box, the later one counts.
    flight : path, optional
        A folder with a review's photos, if they have been moved. By default they are looked for
        around the report and the decisions, and under the working folder.
    on_error, **options
        As for `read_images`.

    Returns
    -------
    pandas.DataFrame
        ``path``, ``label``, ``box`` (left, top, right, bottom), ``role`` and ``group``. The role
        is ``"damage"``; ``"ignore"`` for a crowd or an undecided finding; ``"rejected"``; or
        ``"clear"`` in the one row, with no box, of an undamaged photo. Copies share a group, and
        so do the photos of one turbine, as a table or their names state it, unless there is
        only one turbine.

    Examples
    --------
    >>> from PIL import Image
    >>> Image.new("RGB", (80, 60)).save("a.png")
    >>> _ = Path("boxes.csv").write_text("file,label,xmin,ymin,xmax,ymax\na.png,crack,5,5,30,20")
    >>> read_boxes("boxes.csv")
        path  label             box    role group
    0  a.png  crack  (5, 5, 30, 20)  damage     a
    """
    listed, problems = as_list(sources), list[str]()
    if len(listed) == 1 and isinstance(listed[0], pd.DataFrame) and _is_read(listed[0]):
        return listed[0]
    parts = []
    for source in listed:
        before = len(problems)
        parts.append(part := _list(source, flight, problems, options))
        if part.empty:
            report_problems(name_of([source]), problems[before:], True, None)
        if "role" not in part:
            raise InputError(
                f"{name_of([source])} has labels for whole photos, and no boxes. Draw boxes, or "
                "train a classifier on it."
            )
    boxes = pd.concat(
        part.reindex(columns=COLUMNS).assign(source=n) for n, part in enumerate(parts)
    )
    labels = boxes["label"].replace(UNFAMILIAR, DAMAGE)
    boxes["label"] = labels.map(usual_spellings(labels.dropna()))
    boxes = _each_once(boxes.reset_index(drop=True), len(parts))
    boxes["group"] = _turbines(boxes)
    return with_groups(boxes, True, name_of(listed), problems, on_error)[COLUMNS]


def has_boxes(source: TableSource, **options: Unpack[TableOptions]) -> bool:
    """Tell a set with boxes, or a review, from one with labels for whole photos."""
    if not isinstance(source, pd.DataFrame) and review_at(Path(source).expanduser()):
        return True
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return "role" in _list(source, None, [], options)


def _is_read(table: pd.DataFrame) -> bool:
    return set(COLUMNS) <= set(table)


def _list(
    source: TableSource, flight: PathLike | None, problems: list[str], options: TableOptions
) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source if _is_read(source) else list_set(source, _rows, problems, options)
    if review := review_at(Path(source).expanduser()):
        return read_review(review, flight, problems)
    return list_set(source, _rows, problems, options)


def _rows(boxes: Boxes) -> pd.DataFrame:
    rows: list[tuple[str, str | None, Box | None, str]] = []
    for path, found in tidied(boxes).items():
        rows += [
            (str(path), label, box, "ignore" if crowd else "damage") for label, box, crowd in found
        ]
        if not found:
            rows.append((str(path), None, None, "clear"))
    return pd.DataFrame(rows, columns=COLUMNS[:-1])


def _each_once(boxes: pd.DataFrame, n_sources: int) -> pd.DataFrame:
    """Give a photo that several sources have one name, and each of its boxes once."""
    if n_sources == 1:
        return boxes
    file = boxes["path"].map(lambda path: str(Path(path).resolve()))
    boxes["path"] = boxes["path"].groupby(file).transform("first")
    dropped: list[int] = []
    for _, rows in boxes.groupby("path"):
        if rows["source"].nunique() == 1:
            continue
        clear, drawn = rows[rows["role"] == "clear"], rows[rows["role"] != "clear"]
        dropped += list(clear.index[int(drawn.empty) :])
        if len(drawn):
            sized = np.array([(a, b, c - a, d - b) for a, b, c, d in drawn["box"]], float)
            same = pycocotools.mask.iou(sized, sized, [0] * len(sized)) >= SAME_BOX
            # A decision outranks the lack of one, and else the later source counts.
            rank = (drawn["source"] + n_sources * (drawn["role"] != "ignore")).to_numpy()
            other = drawn["source"].to_numpy() != drawn["source"].to_numpy()[:, None]
            dropped += list(drawn.index[(same & other & (rank > rank[:, None])).any(axis=1)])
    return boxes.drop(index=dropped)


def _turbines(boxes: pd.DataFrame) -> pd.Series:
    """Return the stated groups, and else the turbines in the names."""
    named = {path: asset_named(Path(path))["turbine"] for path in boxes["path"].unique()}
    groups = boxes["group"].astype(object).where(boxes["group"].notna(), boxes["path"].map(named))
    # If all is one turbine's, photos are the most that can be held out.
    alone = groups.notna().all() and groups.nunique() == 1
    return pd.Series(None, groups.index, object) if alone else groups
