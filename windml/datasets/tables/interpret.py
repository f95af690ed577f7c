"""From a sheet's cells to the wanted columns, with an account of all that was done."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from windml.cores import on_threads
from windml.datasets.tables import quantities, values
from windml.datasets.tables.clocks import Pairing, with_whole_dates
from windml.datasets.tables.days import AmbiguousDatesError, DayReader
from windml.datasets.tables.schema import WORDS, Column, Schema, means, simplify, unit_of
from windml.datasets.tables.sheets import Sheet
from windml.datasets.tables.times import TimeReader, strict_iso
from windml.datasets.tables.zones import LOCAL, ZONE_IN_HEADER, column_zones, zone_in
from windml.datasets.understanding import Understanding
from windml.errors import InputError, TableError, counted, warn

KIND_NAMES = {"number": "a number", "time": "a date or time", "flag": "true or false"}
TOTAL_ROW = r"(?i)(grand )?(totals?|sum|summe|gesamt|average|mean)\b[\s:\d]*"
HEADING = r"[^\d\s.,+-]\D*\d+"  # Such as "Turbine: T2", between the rows of two turbines.


@dataclass
class Table:
    """One sheet, read: the wanted columns under their own names, and the rest as they came."""

    name: str
    label: str
    frame: pd.DataFrame
    others: pd.DataFrame
    headers: dict[str, str]
    preamble: list[str]
    understanding: Understanding
    dayfirst: bool | None = None
    skipped_rows: list[int] = field(default_factory=list)
    headings: dict[int, str] = field(default_factory=dict)  # Skipped rows with a single cell.
    leading: list[str] = field(default_factory=list)  # The headers before the turbine or all else.

    def stated(self, key: str) -> str | None:
        """Return the value of a ``key: value`` line above the header; ``key`` is a pattern."""
        return _stated(self.preamble, key)


def describe_rows(rows: Sequence[int] | pd.Index) -> str:
    """Name some rows for a message, such as ``rows 3, 4, 9 and 12 more``."""
    more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return f"{'rows' if len(rows) > 1 else 'row'} {', '.join(map(str, rows[:5]))}{more}"


def _stated(preamble: Sequence[str], key: str) -> str | None:
    for line in preamble:
        if match := re.match(rf'(?i)[#\s"]*(?:{key})\s*[:=,;\t][\s",;]*([^",;\t]+)', line):
            return match[1].strip() or None
    return None


def _with_encoding(problem: str, sheet: Sheet) -> str:
    """Name the encoding where a problem quotes letters that it may have got wrong."""
    if problem.isascii() or not sheet.encoding or sheet.encoding.lower().startswith("utf"):
        return problem
    return (
        f"{problem} The text was read as {sheet.encoding}: if its letters look wrong, name the "
        "right one, as in encoding='cp1252' or --encoding cp1252."
    )


class Interpreter:
    """Makes a `Table` of one sheet."""

    def __init__(self, sheet: Sheet, schema: Schema) -> None:
        self.sheet = sheet = with_whole_dates(sheet, schema)
        self.problems: list[str] = []
        pairing = Pairing(sheet, schema)
        candidates = pairing.without_halves(schema.candidates(sheet.headers))
        self.positions = schema.locate(sheet.headers, candidates, self.problems)
        self.found = [column for column in schema.columns if column.name in self.positions]
        self.headers = {name: sheet.headers[i] for name, i in self.positions.items()}
        self.moments = pairing.moments(self.positions, self.problems)
        self.units = {
            c.name: unit_of(c, self.headers[c.name]) or quantities.unit_above(sheet, c)
            for c in self.found
            if c.units
        }
        # All the columns that go into each wanted one.
        self.parts = {name: [position] for name, position in self.positions.items()}
        self.parts |= {name: moment.positions for name, moment in self.moments.items()}
        for column in self.found:
            if beside := quantities.unit_column(sheet, self.positions[column.name], column):
                self.parts[column.name].append(beside)

    def read(self, days: DayReader, timezone: str | None, decimal: str | None) -> Table:
        """Convert the cells, or raise with every problem that they have."""
        sheet, found = self.sheet, self.found
        texts = dict(zip(self.positions, on_threads(self._cells, found), strict=True))
        cells = pd.DataFrame(texts, sheet.cells.index)
        blank, skipped = _rows_without_data(sheet, cells, found)
        if len(blank) or len(skipped):
            cells = cells.drop(blank.union(skipped))
        clocks = self._time_readers(cells, days, timezone)
        frame = self._converted(cells, clocks, decimal or self._decimal_mark(cells))
        if frame.empty and not self.problems:
            self.problems.append("there are no rows with data under the header.")
        if self.problems:
            raise TableError(sheet.name, [_with_encoding(text, sheet) for text in self.problems])
        self._align_ends(frame, clocks)
        if len(skipped):
            names = " or ".join(column.name for column in found if column.required)
            warn(f"{sheet.name}: left out {describe_rows(skipped)}, with no {names}.")
        others = self._others().reindex(frame.index)
        understanding = Understanding(
            sheet.name,
            len(frame),
            {name: self._all_headers(name) for name in self.positions},
            {name: unit for name, unit in self.units.items() if unit},
            encoding=sheet.encoding,
            impossible_values=self._drop_impossible(frame, cells),
            unused_columns=list(others.columns),
            rows_left_out=len(skipped),
        )
        if (start := next(iter(clocks), None)) and (times := frame[start]).count():
            first, last = (f"{time:%Y-%m-%d %H:%M}" for time in (times.min(), times.max()))
            understanding.period = first, f"{last} UTC" if times.dt.tz else last
            understanding.timezone = clocks[start].zone or ("as written" if times.dt.tz else None)
        return Table(
            sheet.name,
            sheet.label,
            frame,
            others,
            self.headers,
            sheet.preamble,
            understanding,
            days.dayfirst,
            [*skipped],
            _lone_cells(sheet.cells.loc[skipped]) if len(skipped) else {},
            sheet.headers[: self.positions.get("turbine", min(self.positions.values(), default=0))],
        )

    def _all_headers(self, name: str) -> str:
        return " + ".join(self.sheet.headers[i] for i in self.parts[name])

    def _cells(self, column: Column) -> pd.Series:
        """Return a column as trimmed text, unless it already has the wanted type."""
        cells, *beside = (self.sheet.cells.iloc[:, i] for i in self.parts[column.name])
        if beside and column.kind == "time":
            return self.moments[column.name].text(self.sheet, column.absent)
        if beside:
            return (values.trimmed(cells) + " " + values.to_text(beside[0]).fillna("")).str.strip()
        if values.is_text(cells):
            cells = values.without_empty(cells)
        if column.kind == "text":
            return values.by_distinct(cells, _normalized)
        if column.kind == "time" and (times := _plain_times(cells, column.absent)) is not None:
            return times
        if column.kind == "number" and cells.dtype.kind in "fi":
            return cells
        # An impossible value is kept, to be counted.
        return values.trimmed(cells, column.absent, keep="-9999" if column.bounds else "")

    def _zone_column(self) -> pd.Series | None:
        """Return the column that gives each row's zone, if there is one."""
        for position, header in enumerate(self.sheet.headers):
            is_named = means(header, "zone")
            if is_named or re.search(WORDS["maybe_zone"], simplify(header)):
                written = values.trimmed(self.sheet.cells.iloc[:, position])
                zones = written.dropna().head(100)
                if is_named or (len(zones) and zones.map(_is_zone).all()):
                    return values.by_distinct(written, _as_offsets)
        return None

    def _time_readers(
        self, cells: pd.DataFrame, days: DayReader, given: str | None
    ) -> dict[str, TimeReader]:
        stated = _stated_zone(self.sheet.preamble)
        if self.moments and (written := self._zone_column()) is not None:
            written = written[cells.index]
            if written.nunique() == 1:
                stated = written.dropna().iloc[0]
            elif written.count():  # Summer and winter: each row has its own offset.
                for name in self.moments:
                    text = values.to_text(cells[name])
                    zoned = text.str.contains(r":\d\d.*(?:Z|[-+]\d)", na=False)
                    cells[name] = text.where(zoned | written.isna(), text + " " + written)
        zones = column_zones(
            {name: self._all_headers(name) for name in self.moments}, stated, given
        )
        return {name: TimeReader(days, zone, zone == given) for name, zone in zones.items()}

    def _decimal_mark(self, cells: pd.DataFrame) -> str:
        numbers = {c: cells[c.name] for c in self.found if c.kind == "number"}
        texts = {column: each for column, each in numbers.items() if values.is_text(each)}
        try:
            return quantities.decimal_mark(texts, self.units, self.sheet)
        except InputError as error:
            self.problems.append(str(error))
            return "."

    def _converted(
        self, cells: pd.DataFrame, clocks: dict[str, TimeReader], decimal: str
    ) -> pd.DataFrame:
        frame = pd.DataFrame(index=cells.index)
        for column in self.found:
            name, raw, header = column.name, cells[column.name], self._all_headers(column.name)
            try:
                if column.kind == "time":
                    frame[name] = _times(cells, name, clocks)
                elif column.kind == "number":
                    unit = self.units.get(name, "")
                    frame[name] = quantities.read_numbers(raw, column, decimal, unit)
                else:
                    frame[name] = values.to_flags(raw) if column.kind == "flag" else raw
            except InputError as error:
                self.problems.append(f"in column {header!r}, {error}")
                continue
            if column.kind != "text" and frame[name].count() < raw.count():
                unread = raw[frame[name].isna() & raw.notna()]
                self.problems.append(
                    f"column {header!r} holds {str(unread.iloc[0])[:60]!r} where "
                    f"{KIND_NAMES[column.kind]} belongs ({describe_rows(unread.index)}). "
                    "Correct or empty such cells."
                )
        return frame

    def _align_ends(self, frame: pd.DataFrame, clocks: dict[str, TimeReader]) -> None:
        """Put the later time columns in the zone, and on the right day, of the first."""
        names = list(clocks)
        for start, name in ((names[0], name) for name in names[1:]):
            if (frame[start].dt.tz is None) != (frame[name].dt.tz is None):
                zoned, local = (start, name) if frame[start].dt.tz else (name, start)
                if (
                    frame[local].count()
                    and frame[zoned].count()
                    and (local == start or re.search(LOCAL, self.headers[local]))
                ):
                    problem = (
                        f"{self.headers[zoned]!r} states its time zone, but "
                        f"{self.headers[local]!r} does not. Give it with timezone= (--timezone)."
                    )
                    raise TableError(self.sheet.name, [problem])
                if local == start:
                    frame[name] = frame[name].dt.tz_localize(None)
                elif frame[name].count():
                    written = self.sheet.cells.iloc[:, self.positions[start]]
                    if len(self.parts[start]) > 1:
                        written = self.moments[start].text(self.sheet, "")
                    ends = frame[name].where(frame[start].notna())
                    frame[name] = clocks[name].in_zone_of(ends, written, frame[start])
                else:
                    frame[name] = frame[name].dt.tz_localize("UTC")
            if self.moments[name].date == self.parts[start][0]:
                # Two clocks under one date: an end before its start is past midnight.
                early = frame[name] < frame[start] - pd.Timedelta(hours=1)  # Not a clock change.
                frame[name] = frame[name].mask(early, frame[name] + pd.Timedelta(days=1))
        if unplaced := sorted({row for reader in clocks.values() for row in reader.unplaced}):
            zone = next(reader.zone for reader in clocks.values() if reader.unplaced)
            warn(
                f"{self.sheet.name}: a time in {describe_rows(unplaced)} occurs twice in {zone}, "
                "as the clocks go back. It is taken as the earlier, and may be an hour off. "
                "Export the times in UTC to be sure."
            )

    def _drop_impossible(self, frame: pd.DataFrame, cells: pd.DataFrame) -> dict[str, int]:
        counts = {}
        for name, bounds in ((c.name, c.bounds) for c in self.found if c.bounds):
            impossible = frame[name].notna() & ~frame[name].between(*bounds)
            if impossible.any():
                wrong = cells[name][impossible]
                frame[name], counts[name] = frame[name].mask(impossible), len(wrong)
                warn(
                    f"{self.sheet.name}: {counted(len(wrong), 'impossible value')} of {name}, "
                    f"such as {wrong.iloc[0]}, taken as missing ({describe_rows(wrong.index)})."
                )
        return counts

    def _others(self) -> pd.DataFrame:
        headers, used = self.sheet.headers, {i for parts in self.parts.values() for i in parts}
        unused = [i for i, header in enumerate(headers) if header and i not in used]
        others = self.sheet.cells.iloc[:, unused].set_axis([headers[i] for i in unused], axis=1)
        return others.loc[:, ~others.columns.duplicated()]


def _plain_times(cells: pd.Series, absent: str) -> pd.Series | None:
    """Take a column of nothing but true times, as such or in ISO 8601, or else return None."""
    is_typed = cells.dtype.kind == "M"
    times = cells if is_typed else strict_iso(cells) if values.is_text(cells) else None
    if times is None or not absent or not times.count():
        return times
    # A date that stands for none lies before or after all the true ones.
    extremes = pd.Series([str(cells[times.idxmin()]), str(cells[times.idxmax()])])
    return None if values.trimmed(extremes, absent).hasnans else times


def _times(cells: pd.DataFrame, name: str, clocks: dict[str, TimeReader]) -> pd.Series:
    try:
        return clocks[name].read(cells[name], cells.get("turbine"))
    except AmbiguousDatesError:
        if not clocks[name].settle_order(cells[other] for other in clocks if other != name):
            raise
        return clocks[name].read(cells[name], cells.get("turbine"))


def _stated_zone(preamble: Sequence[str]) -> str | None:
    """Find ``Time zone: X`` or ``All times in UTC``, but not the time of the export."""
    for line in preamble:
        key = re.split(r"[:=,;\t]", line)[0]
        if means(key, "zone") and (zone := _stated([line], re.escape(key.lstrip('# "')))):
            return zone
        if re.search(r"(?i)\b(times|timestamps|zeiten|heures|horas)\b", line) and zone_in(line):
            return zone_in(line)
    return None


def _is_zone(text: str) -> bool:
    return bool(re.fullmatch(rf"[-+]\d\d:\d\d|{ZONE_IN_HEADER}", text))


def _as_offsets(zones: pd.Series) -> pd.Series:
    return zones.str.replace(r"^(\d)", r"+\1", regex=True)


def _normalized(cells: pd.Series) -> pd.Series:
    return values.to_text(cells).str.normalize("NFC").astype(values.TEXT)


def _lone_cells(rows: pd.DataFrame) -> dict[int, str]:
    text = rows.apply(values.to_text)
    return dict(text[text.count(axis=1) == 1].stack().dropna().droplevel(1))


def _rows_without_data(
    sheet: Sheet, cells: pd.DataFrame, found: Sequence[Column]
) -> tuple[pd.Index, pd.Index]:
    """Find blank rows, and those with a required gap, units, totals or the header again."""
    required = [column for column in found if column.required]
    gaps = cells[[column.name for column in required or found]].isna()
    skip = gaps.any(axis=1) if required else gaps.all(axis=1)
    typed = [cells[column.name] for column in required if column.kind in ("number", "time")]
    if typed and all(map(values.is_text, typed)):
        digits = [text.str.contains(r"\d", na=False) for text in typed]
        no_digits = ~pd.concat(digits, axis=1).any(axis=1)
        # A column of nothing but words is the wrong column, which is an error and no footer.
        if not no_digits.all():
            skip |= no_digits
        if len(found) > 1 and (named := typed[0].str.fullmatch(HEADING, na=False)).any():
            skip[list(_lone_cells(sheet.cells[named]))] = True
    for row, *last in sheet.cells.tail(3).itertuples(name=None):
        texts = (str(cell).strip() for cell in last if pd.notna(cell) is not False)
        if re.fullmatch(TOTAL_ROW, next(filter(None, texts), "")):
            skip[row] = True
    if not skip.any():  # Arrow would join all its blocks to take no row from them.
        return skip.index[:0], skip.index[:0]
    filled = sheet.cells[skip].apply(values.to_text).notna().any(axis=1)
    return filled.index[~filled], filled.index[filled]
