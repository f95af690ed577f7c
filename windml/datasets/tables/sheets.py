"""From a file to its sheets of cells: the header is found here, and nothing is interpreted."""

import codecs
import csv
import gzip
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property, partial
from itertools import filterfalse, islice
from pathlib import Path
from typing import IO

import chardet
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum

from windml.datasets.tables.headers import MAX_COLUMNS, header_rank, whole_header
from windml.datasets.tables.schema import Schema
from windml.datasets.tables.values import ARROW_TYPES, TEXT
from windml.errors import InputError, check_file, warn

MAX_BYTES = 2048 << 20
MAX_PREAMBLE_ROWS = 200
MAX_HEAD_BYTES = 1 << 20
MAX_BLOCKS_DETECTED = 128
WORD = rb"(?:[A-Za-z]|[\x80-\xff][0-9@-~]?)+"  # A letter's second byte may look like ASCII.
SEPARATORS = ",;\t|"
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".zip", ".gz", *WORKBOOKS, *PARQUET)


@dataclass
class Sheet:
    """A block of cells under a header. The index holds the row numbers that the user sees."""

    name: str
    label: str
    headers: list[str]
    load: Callable[[], pd.DataFrame]
    preamble: list[str] = field(default_factory=list)
    separator: str = ""
    encoding: str | None = None

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The cells, split only now: a zip file's notes are never asked for theirs."""
        cells = self.load()
        del self.load  # It holds the whole file.
        return cells

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, name: str = "the table", label: str = "") -> "Sheet":
        """Wrap a DataFrame. A named index counts as columns."""
        if all(level is not None and level not in frame.columns for level in frame.index.names):
            frame = frame.reset_index()
        cells = frame.set_axis(pd.RangeIndex(1, len(frame) + 1))
        for position, (_, column) in enumerate(cells.items()):
            kind = pd.api.types.infer_dtype(column)
            if kind.startswith("mixed") and not column.map(pd.api.types.is_hashable).all():
                column, kind = column.map(str, na_action="ignore"), "string"  # Such as lists.
            if kind == "string":
                cells.isetitem(position, column.astype(TEXT))
        return cls(name, label, [str(header) for header in frame.columns], lambda: cells)


def read_sheets(path: Path, schema: Schema, encoding: str | None) -> list[Sheet]:
    """Read every sheet of a workbook, every table in a zip file, or a file's one table."""
    check_file(path, MAX_BYTES)
    try:
        with path.open("rb") as stream:
            return list(_sheets(stream, path, schema, encoding))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each format's library has its own errors for a damaged file.
        raise _unreadable(path, error) from error


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path} cannot be read as a table ({error}). Export it again as CSV, xlsx or Parquet."
    )


def _sheets(stream: IO[bytes], path: Path, schema: Schema, encoding: str | None) -> Iterator[Sheet]:
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(stream) as archive:
            _check_unpacked_size(archive, path)
            names = sorted(archive.namelist())
            suffixes = set(TABLE_SUFFIXES) - {".zip", ".gz"}
            if len(names) == 1:
                suffixes.add("")  # pandas gives the only member of "log.zip" the name "log".
            for name in names:
                member = Path(name)
                is_table = member.suffix.lower() in suffixes
                if is_table and not member.name.startswith("."):
                    inner = io.BytesIO(archive.read(name))
                    yield from _sheets(inner, path / name.lstrip("/"), schema, encoding)
    elif suffix in WORKBOOKS:
        if zipfile.is_zipfile(stream):
            _check_unpacked_size(zipfile.ZipFile(stream), path)
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        titles = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        for title in titles:
            if not (
                rows := _worksheet_rows(
                    book.get_sheet_by_name(title, load_merged_cells=suffix != ".ods")
                )
            ):
                continue
            if len(titles) == 1:
                yield _worksheet(rows, str(path), path.stem, schema)
            else:
                yield _worksheet(rows, f"{path}, sheet {title}", title, schema)
    elif suffix in PARQUET:
        yield Sheet.from_frame(pd.read_parquet(stream), str(path), path.stem)
    else:
        content = _gunzip(stream, path) if suffix == ".gz" else stream.read()
        encoding = encoding or _detect(content)
        yield replace(_delimited(to_utf8(content, encoding), path, schema), encoding=encoding)


def _gunzip(stream: IO[bytes], path: Path) -> bytes:
    content = io.BytesIO()
    with gzip.open(stream) as unpacked:
        while content.write(unpacked.read(1 << 24)):
            if content.tell() > MAX_BYTES:
                raise _too_large(path)
    return content.getvalue()


def _words(content: bytes) -> bytes:
    """Return a text's distinct words: chardet judges language, and rows of digits drown it out."""
    if b"\0" in content or b"\x1b" in content:  # UTF-16 and ISO 2022 cannot be split as ASCII.
        return content
    if content.isascii():
        return b""
    stream = io.BytesIO(content)
    header = stream.readline()
    blocks = iter(lambda: stream.read(1 << 13) + stream.readline(), b"")
    foreign = b"".join(islice((each for each in blocks if not each.isascii()), MAX_BLOCKS_DETECTED))
    telling = b" ".join([header, *filterfalse(bytes.isascii, foreign.splitlines())])
    return b" ".join(dict.fromkeys(re.findall(WORD, b" ".join(dict.fromkeys(telling.split())))))


def _detect(content: bytes) -> str:
    words = _words(content)
    found = chardet.detect(words, max_bytes=len(words) + 1, prefer_superset=True)
    return found["encoding"] or "utf-8"


def to_utf8(content: bytes, encoding: str | None = None) -> bytes:
    """Return a file's text as UTF-8."""
    codec = codecs.lookup(encoding or _detect(content)).name
    text = content if codec == "utf-8" else content.decode(codec).encode()
    return text.removeprefix(codecs.BOM_UTF8)


def _too_large(path: Path) -> InputError:
    return InputError(f"{path} unpacks to over the limit of {MAX_BYTES >> 20:,} MB. Split it.")


def _check_unpacked_size(archive: zipfile.ZipFile, path: Path) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise _too_large(path)


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(pd.Timedelta(cell) if isinstance(cell, timedelta) else cell)


def _worksheet_rows(sheet: CalamineSheet) -> list[list[str]]:
    rows = [list(map(_cell_text, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A merged cell holds for each of its rows. Sideways it is one cell, or a header's title.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _worksheet(rows: list[list[str]], name: str, label: str, schema: Schema) -> Sheet:
    top = rows[:MAX_PREAMBLE_ROWS]
    at = max(range(len(top)), key=lambda number: header_rank(top[number], schema))
    headers, first, end = whole_header(top, at, schema)
    while end < len(top) and top[end] == top[at]:  # The whole header is merged downwards.
        end += 1
    body = pd.DataFrame(rows[end:], pd.RangeIndex(end, len(rows)) + 1, range(len(headers)), TEXT)
    return Sheet(name, label, headers, lambda: body, [" ".join(row) for row in top[:first]])


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])


def _delimited(content: bytes, path: Path, schema: Schema) -> Sheet:
    raw_lines = content[:MAX_HEAD_BYTES].splitlines(keepends=True)[:MAX_PREAMBLE_ROWS] or [b""]
    # The limit may fall inside a letter, which is no fault of the file.
    lines = [codecs.utf_8_decode(line, "strict", False)[0].rstrip("\r\n") for line in raw_lines]
    at, separator = max(
        (
            (number, separator)
            for number, line in enumerate(lines)
            for separator in [mark for mark in SEPARATORS if mark in line] or ","
        ),
        key=lambda option: header_rank(_split(lines[option[0]], option[1]), schema),
    )
    rows = [_split(line, separator) for line in lines]
    rows[at] = _split(lines[at].lstrip("# "), separator)
    if len(rows[at]) > MAX_COLUMNS:
        raise InputError(f"{path} has over the limit of {MAX_COLUMNS:,} columns. Export fewer.")
    headers, first, end = whole_header(rows, at, schema)
    start = sum(map(len, raw_lines[:end]))
    load = partial(_rows, content, start, separator, len(headers), path, first_row=end + 1)
    return Sheet(str(path), path.stem, headers, load, lines[:first], separator)


def _rows(
    content: bytes, start: int, separator: str, width: int, path: Path, first_row: int
) -> pd.DataFrame:
    body, has_quotes = memoryview(content)[start:], content.find(b'"', start) >= 0
    quotes_after_space = has_quotes and f'{separator} "'.encode() in bytes(body[:MAX_HEAD_BYTES])
    # Arrow is many times faster, but takes only rows of one length with well-placed quotes.
    cells = None if quotes_after_space else _regular_rows(body, separator, width, has_quotes)
    if cells is None:
        try:
            cells = _ragged_rows(body, separator, width, path, first_row)
        except csv.Error as error:
            raise InputError(f"{path}: {error}. Look for a quote that is never closed.") from None
        except UnicodeDecodeError as error:
            raise _unreadable(path, error) from None
    return cells.set_axis(pd.RangeIndex(first_row, first_row + len(cells)))


def _regular_rows(
    body: memoryview, separator: str, width: int, has_quotes: bool
) -> pd.DataFrame | None:
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            read_options=pyarrow.csv.ReadOptions(column_names=names),
            parse_options=pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=has_quotes, ignore_empty_lines=False
            ),
            convert_options=pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    cells: pd.DataFrame = table.to_pandas(types_mapper=ARROW_TYPES.get)
    # A quote that is never closed swallows the rest of the file into the last cell.
    return None if len(cells) and re.search("[\r\n]", cells.iloc[-1, -1]) else cells


def _ragged_rows(
    body: memoryview, separator: str, width: int, path: Path, first_row: int
) -> pd.DataFrame:
    text = io.StringIO(str(body, "utf-8"), newline="")
    rows: list[list[str]] = []
    short = 0
    for row in csv.reader(text, delimiter=separator, skipinitialspace=True):
        where = f"{path}, row {first_row + len(rows)}"
        if row and row[0].startswith("#") and len(row) != width:
            row = []
        if any(cell.strip() for cell in row[width:]):
            if width == 1 and first_row + len(rows) > MAX_PREAMBLE_ROWS:
                raise InputError(
                    f"{path} has no header in its first {MAX_PREAMBLE_ROWS} rows. "
                    "Remove what stands above the header."
                )
            raise InputError(
                f"{where} has {len(row)} cells under {width} headers. Put quotes around cells "
                f"that hold {separator!r}, or export the table with another separator."
            )
        if any(cell.count("\n") and cell.count(separator) >= width - 1 > 0 for cell in row):
            raise InputError(f"{where} opens a quote that swallows later rows. Close or remove it.")
        if 0 < len(row) < width:
            short += 1
        rows.append(row[:width] + [""] * (width - len(row)))
    if short == 1 and len(rows) > 5 and 0 < len(row) < width and body[-1] not in b"\r\n":
        warn(f"{where} ends early. If the file was cut off, export it again.")
    return pd.DataFrame(rows, columns=range(width), dtype=TEXT)
