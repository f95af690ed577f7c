"""Dates and times of day that stand in two columns, found by what the columns hold."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from windml.datasets.tables import values
from windml.datasets.tables.schema import WORDS, Schema, means, simplify
from windml.datasets.tables.sheets import Sheet

DATE = (
    r"(?:\D{2,12}\s)?(?:(?:19|20)\d{6}|\d{1,4}[-./年년] ?\d\d?[-./月월] ?\d{1,4}\D?"
    r"|\d\d?[-./ ]*[^-\d./ ]{2}\D{1,16}\d{2,4}\D{0,3}|\D{3,10}\d\d?\D{1,4}\d{4})"
)
MIDNIGHT = r"(?i)[T ]+(?:0?0:00(?::00(?:\.0+)?)?|12:00(?::00)? ?AM)$"
CLOCK = (
    r"(?:0 days |[上下]午 ?|오[전후] ?)?(?:[01]?\d|2[0-4])"
    r"(?:[:h时時][0-5]\d.{0,22}|\.\d\d\.\d\d| ?[AaPp][Mm])"
)
# Where a spreadsheet or a database keeps a time of day, it comes with their first day.
FIRST_DAY = r"^(?:0 days |(?:1899-12-3[01]|1900-01-01)[ T])"
NO_MOMENT = FIRST_DAY + r"0?0:00(?::00(?:\.0+)?)?$"
HALF_DAY = r"(?i)[ap]\.? ?m\.?"
NUMERIC_CLOCK = r"(?:\d{1,6}(?:\.0)?|0[.,]\d+|\d\d?\.[0-5]\d)"
PADDED_CLOCK = r"(?:[01]\d|2[0-4])\.?[0-5]\d(?:[0-5]\d)?"


@dataclass
class Moment:
    """The positions of the columns that hold one time. ``time`` may hold the date as well."""

    time: int
    date: int | None = None
    rest: tuple[int, ...] = ()  # Minutes, seconds, or AM and PM.

    @property
    def positions(self) -> list[int]:
        """The columns, in the order in which they are read."""
        return [i for i in (self.date, self.time, *self.rest) if i is not None]

    def text(self, sheet: Sheet, absent: str) -> pd.Series:
        """Return date and time of day as one text."""
        date = values.trimmed(sheet.cells.iloc[:, self.positions[0]], absent)
        clock, *rest = (values.trimmed(sheet.cells.iloc[:, i]) for i in (self.time, *self.rest))
        clock = values.trimmed(values.by_distinct(clock, _as_clock), absent)
        for number, part in enumerate(rest):
            if part.str.fullmatch(HALF_DAY, na=False).any():
                clock += " " + part
            else:
                clock = (clock + ":" if number else clock.str[:-2]) + part.str.zfill(2)
        if self.date is None:
            return clock
        if not absent and date.count() < clock.count() / 2 and date.dropna().is_unique:
            date = date.ffill()  # A report states each day once, in its first row.
        day = values.by_distinct(
            date, lambda d: d.str.replace(r"[T ]+\d\d?:\d\d.*", "", regex=True)
        )
        return day + " " + clock


def _as_clock(text: pd.Series) -> pd.Series:
    """Spell hours, hhmm, hhmmss and fractions of a day as times of day."""
    text = text.str.replace(FIRST_DAY, "", regex=True)
    if text.dropna().str.fullmatch(r"0(?:[.,]\d+)?").mean() > 0.5 and text.str.len().max() > 1:
        seconds = (values.to_numbers(text.str.replace(",", ".")) * 86_400).round()
        if seconds.max() < 86_400:
            clocks = pd.to_datetime(seconds, unit="s").dt.strftime("%H:%M:%S")
            return clocks.astype(values.TEXT).fillna(text)
    if text.dropna().str.fullmatch(r"\d\d?\.[0-5]\d").all():
        return text.str.replace(".", ":")
    text = text.str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    numeric = text.str.fullmatch(r"\d{1,6}", na=False)
    if 2 * numeric.sum() <= text.count():
        return text
    width = int(text[numeric].str.len().max() + 1) // 2 * 2
    digits = text.str.zfill(width) + ("00" if width == 2 else "")
    return digits.str.replace(r"(\d\d)", r"\1:", regex=True).str.rstrip(":").where(numeric, text)


def with_whole_dates(sheet: Sheet, schema: Schema) -> Sheet:
    """Join columns of years, months and days into one of dates, where a table has no other."""
    parts: list[int] = []
    for part in ("year", "month", "day"):
        parts += [i for i, header in enumerate(sheet.headers) if means(header, part)][:1]
    needs_time = any(column.kind == "time" and column.required for column in schema.columns)
    if len(parts) < 3 or not needs_time or Pairing(sheet, schema).dates:
        return sheet
    year, month, day = (values.trimmed(sheet.cells.iloc[:, i]) for i in parts)
    cells, headers = sheet.cells.copy(), list(sheet.headers)
    cells.isetitem(max(parts), year + "-" + month + "-" + day)
    headers[max(parts)] = f"Date ({', '.join(headers[i] for i in parts)})"
    kept = [i for i in range(len(headers)) if i not in parts or i == max(parts)]
    return replace(sheet, headers=[headers[i] for i in kept], load=lambda: cells.iloc[:, kept])


@dataclass
class Pairing:
    """Finds, for each wanted time of a sheet, the columns that make it up."""

    sheet: Sheet
    schema: Schema
    _samples: dict[int, pd.Series] = field(default_factory=dict)
    _verdicts: dict[tuple[int, str], bool] = field(default_factory=dict)

    def without_halves(self, found: dict[str, list[int]]) -> dict[str, list[int]]:
        """Let a date and a time of day, whose headers both fit, be no rivals."""
        for column in self.schema.columns:
            if column.kind == "time" and len(rivals := found.get(column.name, [])) == 2:
                dates = [i for i in rivals if self._is_date(i)]
                if len(dates) == 1 and any(map(self._is_clock, rivals)):
                    found = {**found, column.name: dates}
        return found

    def moments(self, positions: dict[str, int], problems: list[str]) -> dict[str, Moment]:
        """Return the columns of each time, and add what is left open to ``problems``."""
        moments: dict[str, Moment] = {}
        taken = set(positions.values())
        for column in self.schema.columns:
            if column.kind != "time" or (name := column.name) not in positions:
                continue
            at, first = positions[name], next(iter(moments.values()), None)
            moment, choices = Moment(at), []
            if named := self.schema.named_pair(name, self.sheet.headers):
                moment = Moment(named[1], named[0]) if len(named) == 2 else moment
            elif self._is_date(at) and (free := [i for i in self._clocks if i not in taken]):
                choices = self._partners(name, at, free, first)
                if len(choices) == 1 and self._holds_only_dates(at):
                    moment = Moment(choices[0], at)
            elif (
                column.required
                and self._is_date(at)
                and at + 1 not in taken
                and self._may_divide_days(at + 1)
            ):
                own, other = self.sheet.headers[at : at + 2]
                problems.append(
                    f"{own!r} holds only dates, and {other!r} may hold their times of day. If it "
                    f"has hours or hhmm, give columns={{{name!r}: '{own}+{other}'}} or --column "
                    f"'{name}={own}+{other}'. Periods have to be converted to times first. "
                    f"'{own}+' takes the date alone."
                )
            elif self._is_clock(at):
                choices = self._partners(name, at, [i for i in self.dates if i not in taken], first)
                if choices:
                    moment.date = choices[0]
                elif first:
                    moment.date = first.positions[0]
            if len(choices) > 1:
                own, *others = (self.sheet.headers[i] for i in (at, *choices))
                problems.append(
                    f"{own!r} could go with {' or '.join(map(repr, others))}. Name the date and "
                    f"the time of day with columns={{{name!r}: 'DATE+TIME'}} or --column "
                    f"{name}=DATE+TIME; 'DATE+' takes the date alone."
                )
            moment.rest = self._rest_of_clock(moment, taken)
            moments[name] = moment
            taken.update(moment.positions)
        return moments

    def _partners(self, name: str, at: int, free: list[int], first: Moment | None) -> list[int]:
        """Choose the other half of a time: by its header, else by its place."""
        headers = [header if i in free else "" for i, header in enumerate(self.sheet.headers)]
        by_name = self.schema.by_alias(headers)
        if len(by_name.get(name, [])) == 1:
            return by_name[name]
        of_others = {i for other, its in by_name.items() if other != name for i in its}
        free = [i for i in free if i not in of_others] or ([] if first else free)
        if len(self.dates) == len(self._clocks) and self.dates[-1:] < self._clocks[:1]:
            pairs = zip(self.dates, self._clocks, strict=True)  # All dates, then all clocks.
            return [i for pair in pairs if at in pair for i in pair if i in free]
        step = 1 if at in self.dates else -1
        if at + step in free:
            return [at + step]
        if first is None:
            return [at - step] if at - step in free else free
        if at - step not in free:
            return []
        # A date right of an end's clock may be the end's, or that of something else.
        shared = step == -1 and first.date is not None and first.date < first.time
        return [at - step, first.positions[0]] if shared else [at - step]

    @cached_property
    def dates(self) -> list[int]:
        """The positions of the columns of bare dates."""
        return [i for i in range(len(self.sheet.headers)) if self._is_date(i)]

    @cached_property
    def _clocks(self) -> list[int]:
        keys = enumerate(map(simplify, self.sheet.headers))
        return [i for i, key in keys if not re.search(WORDS["duration"], key) and self._is_clock(i)]

    def _sample(self, position: int) -> pd.Series:
        if position not in self._samples:
            cells = self.sheet.cells.iloc[:, position]
            text = values.to_text(cells.iloc[:: len(cells) // 1000 + 1])
            # The very first moment is what exports write for "none", and so tells nothing.
            telling = text.str.contains(r"\d", na=False) & ~text.str.match(NO_MOMENT, na=False)
            self._samples[position] = text[telling]
        return self._samples[position]

    def _mostly(self, position: int, pattern: str) -> bool:
        if (key := (position, pattern)) not in self._verdicts:
            self._verdicts[key] = bool(self._sample(position).str.fullmatch(pattern).mean() > 0.5)
        return self._verdicts[key]

    def _is_named_time(self, position: int) -> bool:
        return self.schema.kind_of(self.sheet.headers[position]) == "time"

    def _is_date(self, position: int) -> bool:
        if self._mostly(position, f"(?i){DATE}(?:{MIDNIGHT.removeprefix('(?i)')})?"):
            return True
        is_day_number = self._mostly(position, r"[34]\d{4}") and self._is_named_time(position)
        return is_day_number and bool(self._sample(position).str.len().eq(5).all())

    def _holds_only_dates(self, position: int) -> bool:
        days = values.to_text(self.sheet.cells.iloc[:, position].drop_duplicates())
        return not days.str.replace(MIDNIGHT, "", regex=True).str.contains(":", na=False).any()

    def _is_clock(self, position: int) -> bool:
        if self._mostly(position, f"(?:{FIRST_DAY})?{CLOCK}"):
            return True
        if not self._mostly(position, NUMERIC_CLOCK) or self._is_date(position):
            return False
        # Numbers could be anything, so the header has to agree, unless they count the hours.
        sample, key = self._sample(position), simplify(self.sheet.headers[position])
        if set(sample.str.lstrip("0")) == {"", *map(str, range(1, 24))}:
            steps = values.to_numbers(values.to_text(self.sheet.cells.iloc[:200, position])).diff()
            if steps[steps != 0].abs().eq(1).mean() > 0.8:
                return True
        if self._is_named_time(position):
            is_year = sample.str.fullmatch(r"(?:19|20)\d\d").all()
            return not is_year and any(map(self._is_date, range(len(self.sheet.headers))))
        beside_date = position > 0 and self._is_date(position - 1)
        return (beside_date or len(key) > 3) and means(key, "clock")

    def _may_divide_days(self, position: int) -> bool:
        """Tell whether numbers under an unknown header look like hhmm or a day's periods."""
        if position == len(self.sheet.headers) or not self._mostly(position, r"[\d.,]+"):
            return False
        sample, header = self._sample(position), self.sheet.headers[position]
        if re.search(WORDS["duration"], simplify(header)):
            return False
        padded = sample.str.fullmatch(PADDED_CLOCK).all() and sample.str.startswith("0").any()
        is_named = means(header, "period") or means(header, "clock")
        return bool(padded or (is_named and sample.nunique() > 1))

    def _rest_of_clock(self, moment: Moment, taken: set[int]) -> tuple[int, ...]:
        """Find the minutes, the seconds, and AM or PM in the columns after a time."""
        rest: list[int] = []
        has_hours = moment.date is not None and self._mostly(moment.time, r"\d\d?")
        parts = ["minute", "second"] if has_hours else []
        for i in range(moment.time + 1, len(self.sheet.headers)):
            if i in taken:
                break
            if parts and means(self.sheet.headers[i], parts.pop(0)) and self._mostly(i, r"\d\d?"):
                rest.append(i)
                continue
            cells = values.to_text(self.sheet.cells.iloc[:20, i]).dropna()
            if len(cells) and cells.str.fullmatch(HALF_DAY).all() and self._lacks_half(moment):
                rest.append(i)
            break
        return tuple(rest)

    def _lacks_half(self, moment: Moment) -> bool:
        """Tell whether all hours are those of a 12-hour clock, with nothing after them."""
        clock = r"(?:.*[ T])?(?:0?[1-9]|1[0-2])(?::\d\d){0,2}"
        return bool(self._sample(moment.time).str.fullmatch(clock).all())
