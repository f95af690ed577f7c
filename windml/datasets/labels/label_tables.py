"""Tables: rows of an image and its labels, or of an image, a label and a box."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from windml.arrays import Floats
from windml.datasets.file_tables import PATH, ImageFinder
from windml.datasets.images.decode import IMAGE_SUFFIXES, Patch, as_source
from windml.datasets.labels.annotations import (
    SHARES,
    UPLOAD_PREFIX,
    Annotation,
    ImageLabels,
)
from windml.datasets.labels.findings import PhotoLocator
from windml.datasets.labels.stated_splits import side_named
from windml.datasets.labels.table_columns import (
    SIDES,
    add_boxes,
    add_groups,
    names_groups,
    note_use,
)
from windml.datasets.tables import values
from windml.datasets.tables.read import Table, TableOptions, TableSource, read_tables
from windml.datasets.tables.rows import describe_rows
from windml.datasets.tables.schema import Column
from windml.errors import InputError, TableError, warn
from windml.files import list_files

NOTES = (
    r"(?i)\b(?:comment|note|remark|kommentar|bemerkung|notiz|inspector|date|datum|id)(?:s|e|en)?\b"
)
COLUMNS = (
    PATH,
    Column(
        "label",
        "text",
        (
            "labels class classes classname klasse",
            "damage damagetype defect defecttype category",
            "choice",
        ),
        required=True,
    ),
    Column("group", "text", ("turbine turbineid wtg", "photo photoid source")),
    Column("split", "text", ("set subset partition",)),
    Column("xmin", "number", ("x1 left",)),
    Column("ymin", "number", ("y1 top",)),
    Column("xmax", "number", ("x2 right",)),
    Column("ymax", "number", ("y2 bottom",)),
    Column("box"),
)


def read_rows(
    source: TableSource, folder: Path, problems: list[str], options: TableOptions
) -> pd.DataFrame:
    """Read the rows whose image is under ``folder``, and add the others to ``problems``."""
    find = _image_finder(source, folder)
    frames = []
    for table in _read_tables(source, options):
        try:
            _interpret(table)
        finally:
            if not isinstance(source, pd.DataFrame):
                table.understanding.announce()
        # windml's own tables put an apostrophe before what a spreadsheet would run.
        for name in {"path", "label", "group"} & set(table.frame):
            table.frame[name] = table.frame[name].str.replace(r"^'([-=+@])", r"\1", regex=True)
        paths = [_find(text, find) for text in table.frame["path"]]
        for (row, text), path in zip(table.frame["path"].items(), paths, strict=True):
            if path is None:
                problems.append(
                    f"{table.name}, row {row}: there is no single image {text!r} under "
                    f"{folder.resolve()}. Add it, or give its path from there."
                )
        frames.append(table.frame.assign(path=pd.Series(paths, table.frame.index, object)))
    rows = pd.concat(frames, ignore_index=True).dropna(subset="path")
    if "split" in rows:
        rows["split"] = rows["split"].map(lambda name: side_named(name) or name.lower(), "ignore")
    return rows


def _interpret(table: Table) -> None:
    cells = table.frame["label"]
    if cells.str.match(r'\[?\s*\{\s*"').any():
        raise InputError(
            f"{table.name} has shapes in place of labels, as in Label Studio's or VIA's CSV. "
            "Export it as Label Studio's JSON, or as COCO."
        )
    add_boxes(table)
    add_groups(table, cells.map(lambda cell: _labels_in(cell, set())).explode().dropna())


def has_boxes(rows: pd.DataFrame) -> bool:
    """Tell rows of boxes from rows of whole images."""
    return set(SIDES) <= set(rows) and not rows.empty


def parse(file: Path, rows: pd.DataFrame) -> list[ImageLabels]:
    """Return the labels in each of the rows that `read_rows` gave."""
    if has_boxes(rows):
        sizes = rows.reindex(columns=["width", "height"]).to_numpy(float)
        cells = zip(rows["path"], rows["label"], rows[SIDES].to_numpy(float), sizes, strict=True)
        return [_with_box(file, *row) for row in cells]
    alone = {cell.casefold() for cell in rows["label"]}
    return [
        ImageLabels(file, image, [Annotation(label) for label in _labels_in(cell, alone)])
        for image, cell in zip(rows["path"], rows["label"], strict=True)
    ]


def _with_box(file: Path, image: str | Patch, label: str, box: Floats, size: Floats) -> ImageLabels:
    if np.isnan(box).all():
        return ImageLabels(file, image)
    stated = (size[0], size[1]) if (size > 0).all() else None
    return ImageLabels(file, image, [Annotation(label, box)], SHARES if box.max() <= 1 else stated)


def _image_finder(source: TableSource, folder: Path) -> Callable[[str], Path | None]:
    if not isinstance(source, pd.DataFrame) and Path(source).name.startswith("findings"):
        return PhotoLocator(Path(source).expanduser()).find
    finder = ImageFinder(lambda: list_files(folder, IMAGE_SUFFIXES))

    def find(text: str) -> Path | None:
        if (folder / text).is_file():
            return folder / text
        return finder.find(text) or finder.find(UPLOAD_PREFIX.sub("", PureWindowsPath(text).name))

    return find


def _find(text: str, find: Callable[[str], Path | None]) -> str | Patch | None:
    entry = as_source(text)
    file = find(entry.path if isinstance(entry, Patch) else entry)
    if file is None:
        return None
    return Patch(str(file), entry.window) if isinstance(entry, Patch) else str(file)


def _read_tables(source: TableSource, options: TableOptions) -> list[Table]:
    """Read tables that have a column of labels, or else a column of marks for each class."""
    try:
        return read_tables(source, COLUMNS, announce=False, **options)
    except TableError:
        tables = []
        with suppress(TableError):
            others = [column for column in COLUMNS if column.name != "label"]
            tables = read_tables(source, others, announce=False, **options)
        if tables and all(map(_label_from_marks, tables)):
            return tables
        raise


def _label_from_marks(table: Table) -> bool:
    """Add the labels if the unknown columns hold marks, and say whether they do."""
    names = [name for name in table.others if not (re.search(NOTES, name) or names_groups(name))]
    cells = table.others[names].apply(lambda column: values.to_text(column).replace("-", None))
    marks = cells.apply(values.to_flags)
    if len(names) < 2 or (2 * marks.count() < cells.count()).any():
        return False
    for name in names:
        if len(odd := cells[name][marks[name].isna()].dropna()):
            problem = f"column {name!r} holds {odd.iloc[0]!r} ({describe_rows(odd.index)})."
            raise InputError(
                f"{table.name}: {problem} Mark a class with 1 or x, or leave it empty."
            )
    marks = marks.fillna(False).astype(bool)
    if len(marks) > 2 and len(always := marks.columns[marks.all()]):
        for name in always:
            warn(f"{table.name}: {name!r} is marked in every row, and so is taken as no class.")
        marks = marks.drop(columns=always)
    for name in marks:
        note_use(table, f"class {name}", name)
    table.frame["label"] = [
        json.dumps(list(marks.columns[row]), ensure_ascii=False) for row in marks.to_numpy()
    ]
    return True


def _labels_in(cell: str, alone: set[str]) -> list[str]:
    """Split a cell, which may be a list or tuple as Python or JSON writes it."""
    if re.fullmatch(r"""[(\[]\s*(['"].*['"],?|[\d, ]*)\s*[)\]]""", cell):
        return [a or b or c for a, b, c in re.findall(r"""'(.+?)'|"(.+?)"|(\d+)""", cell)]
    # "VG;MT" is one class in DTU's set, so a bare semicolon only separates known classes.
    known = any(part.casefold() in alone for part in cell.split(";"))
    parts = re.split(r"\||,(?!\d)|" + (";" if known else r";\s"), cell)
    return [re.sub(r"^(\d+)\.0$", r"\1", part.strip()) for part in parts if part.strip()]
