"""From a sheet's cells to the wanted columns, with an account of all that was done."""

import re
from dataclasses import dataclass, field

import pandas as pd

from windml.cores import on_threads
from windml.datasets.tables import quantities, values
from windml.datasets.tables.dates.clocks import Pairing, with_whole_dates
from windml.datasets.tables.dates.days import AmbiguousDatesError, DayReader
from windml.datasets.tables.dates.times import TimeReader, strict_iso
from windml.datasets.tables.rows import describe_rows, lone_cells, rows_without_data
from windml.datasets.tables.schema import Column, Schema, unit_of
from windml.datasets.tables.sheets import Sheet
from windml.datasets.tables.statements import stated, stated_zone, zone_column
from windml.datasets.tables.zones import LOCAL, column_zones
from windml.datasets.understanding import Understanding
from windml.errors import InputError, TableError, counted, warn

KIND_NAMES = {"number": "a number", "time": "a date or time", "flag": "true or false"}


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
        return stated(self.preamble, key)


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
        blank, skipped = rows_without_data(sheet, cells, found)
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
            lone_cells(sheet.cells.loc[skipped]) if len(skipped) else {},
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

    def _time_readers(
        self, cells: pd.DataFrame, days: DayReader, given: str | None
    ) -> dict[str, TimeReader]:
        zone_stated = stated_zone(self.sheet.preamble)
        if self.moments and (written := zone_column(self.sheet)) is not None:
            written = written[cells.index]
            if written.nunique() == 1:
                zone_stated = written.dropna().iloc[0]
            elif written.count():  # Summer and winter: each row has its own offset.
                for name in self.moments:
                    text = values.to_text(cells[name])
                    zoned = text.str.contains(r":\d\d.*(?:Z|[-+]\d)", na=False)
                    cells[name] = text.where(zoned | written.isna(), text + " " + written)
        zones = column_zones(
            {name: self._all_headers(name) for name in self.moments}, zone_stated, given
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


def _normalized(cells: pd.Series) -> pd.Series:
    return values.to_text(cells).str.normalize("NFC").astype(values.TEXT)
