"""Dates without their time of day. One with two readings is refused, never guessed."""

import re
from collections.abc import Iterable
from functools import cache

import numpy as np
import pandas as pd

from windml.datasets.tables.schema import simplify
from windml.datasets.tables.values import to_numbers
from windml.errors import InputError

LANGUAGES = (
    "en de fr es pt it nl da nb sv fi is pl cs sk sl hr sr sr_Latn bg ro hu el tr ru uk et lv lt "
    "ca gl eu ga af id ms vi th hi ar he ja ko zh"
).split()
UNAMBIGUOUS = (
    *("%Y/%m/%d", "%Y%m%d", "%Y/%b/%d", "%d/%b/%y", "%d/%b/%Y", "%d/%B/%Y"),
    *("%b/%d/%Y", "%B/%d/%Y", "%b/%d/%y"),
)
ENGLISH_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
WORD = r"[^\W\d_]+"
EARLIEST_UNIX_TIME = pd.Timestamp("1990").timestamp()


class AmbiguousDatesError(InputError):
    """The dates read equally well in two orders of day, month and year."""


class DayReader:
    """Reads the dates of one table, which share an order of day, month and year."""

    def __init__(self, dayfirst: bool | None, yearfirst: bool) -> None:
        self.dayfirst = dayfirst
        self.yearfirst = yearfirst

    def read(self, days: pd.Series) -> pd.Series:
        """Return the start of each day, or the moment that a number stands for."""
        slashed = _slashed(
            days.str.replace(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "", regex=True)
        )
        plain = _first_format(slashed, UNAMBIGUOUS)
        plain = plain.mask(days.str.fullmatch(r"\d{1,7}", na=False)).fillna(_numeric_times(days))
        if (plain.isna() & slashed.str.contains(r"\d.*[^\d/]|[^\d/].*\d", na=False)).any():
            plain = plain.fillna(_in_other_language(days))
        rest = slashed.mask(plain.notna())
        rest = rest.str.replace(r"^(\d\d)(\d\d)(\d{4})$", r"\1/\2/\3", regex=True)
        return plain.fillna(self._in_order(rest, days)) if rest.count() else plain

    def _in_order(self, slashed: pd.Series, written: pd.Series) -> pd.Series:
        day_first = _first_format(slashed, ("%d/%m/%y", "%d/%m/%Y"))
        month_first = _first_format(slashed, ("%m/%d/%y", "%m/%d/%Y"))
        year_first = _first_format(slashed, ["%y/%m/%d"])
        if self.yearfirst or written.str.contains("年|년", na=False).any():
            return year_first
        if self.dayfirst is not None:
            return day_first if self.dayfirst else month_first
        year_last = month_first if month_first.count() > day_first.count() else day_first
        if year_first.count() > year_last.count() or not year_last.count():
            return year_first
        dotted = written[year_last.notna()].str.contains(".", regex=False).all()
        could_be_years = year_first.count() == year_last.count() and year_first.max() < _next_year()
        # Points mean day.month.year, unless the dates themselves cast doubt on that.
        if could_be_years and not (dotted and _span(year_last) <= _span(year_first)):
            _refuse_if_different(year_last, year_first, written, "start or end with the year")
        if day_first.count() != month_first.count():
            self.dayfirst = year_last is day_first
        elif dotted:
            self.dayfirst = True
        else:
            _refuse_if_different(day_first, month_first, written, "be day-first or month-first")
        return year_last


def _refuse_if_different(one: pd.Series, other: pd.Series, written: pd.Series, doubt: str) -> None:
    if len(differing := written[one.notna() & (one != other)]):
        year = ", or yearfirst=True (--yearfirst)" if "year" in doubt else ""
        raise AmbiguousDatesError(
            f"dates such as {differing.iloc[0]!r} could {doubt}. Say which with "
            f"dayfirst=True or False (--dayfirst or --monthfirst){year}."
        )


def _slashed(days: pd.Series) -> pd.Series:
    return days.str.replace(r"[-./, 年月日년월일]+", "/", regex=True).str.strip("/")


def _first_format(days: pd.Series, formats: Iterable[str]) -> pd.Series:
    times = pd.Series(pd.NaT, index=days.index, dtype="datetime64[us]")
    for pattern in formats:
        read = pd.to_datetime(days.mask(times.notna()), format=pattern, errors="coerce")
        times = times.fillna(read.where(read.dt.year.between(1900, 2200)).dt.as_unit("us"))
    return times


def _numeric_times(days: pd.Series) -> pd.Series:
    """Read a bare year, a spreadsheet's day number, or Unix time."""
    digits = days.where(days.str.fullmatch(r"\d+([.,]\d+)?", na=False)).str.replace(",", ".")
    numbers = to_numbers(digits)
    times = _first_format(digits.str.replace(r"\.0+$", "", regex=True), ["%Y"])
    short_stamp = r"\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])([01]\d|2[0-3])[0-5]\d"
    if digits.count() > 2 and digits.dropna().str.fullmatch(short_stamp).all():
        raise InputError(
            f"{digits.dropna().iloc[0]!r} could be Unix time or yymmddHHMM. Export the times "
            "with four digits for the year."
        )
    # The lowest and highest number, its unit in milliseconds, and its origin.
    scales = [(2e4, 8e4, 86_400e3, "1899-12-30")] + [
        (EARLIEST_UNIX_TIME * parts, _next_year().timestamp() * parts, 1e3 / parts, "1970")
        for parts in (1, 1e3, 1e6, 1e9)
    ]
    for low, high, milliseconds, origin in scales:
        elapsed = (numbers.where(numbers.between(low, high)) * milliseconds).round()
        times = times.fillna(np.datetime64(origin, "us") + pd.to_timedelta(elapsed, unit="ms"))
    return times.dt.as_unit("us")


def _next_year() -> pd.Timestamp:
    return pd.Timestamp.now() + pd.DateOffset(years=1)


def _span(times: pd.Series) -> pd.Timedelta:
    return pd.Timedelta(times.max() - times.min())


@cache
def _calendar(language: str) -> tuple[dict[str, int], set[str]]:
    """Return a language's names of months with their numbers, and its words for weekdays."""
    from babel import Locale

    locale = Locale.parse(language)
    forms = [(use, width) for use in ("format", "stand-alone") for width in ("wide", "abbreviated")]
    months = {
        simplify(name.split()[-1]): number
        for use, width in forms
        for number, name in locale.months[use][width].items()
    }
    weekdays = " ".join(name for use, width in forms for name in locale.days[use][width].values())
    return months, set(map(simplify, re.findall(WORD, weekdays)))


def _translate(word: str, language: str, shortened: bool) -> str:
    """Return a month's English name, nothing for a weekday or a filler, and else the word."""
    months, weekdays = _calendar(language)
    key = simplify(word)
    numbers = {months[key]} if key in months else set()
    if shortened and not numbers and len(key) > 2:  # Programs have their own, such as "Mrz".
        numbers = {n for name, n in months.items() if name.startswith(key)} or {
            n for name, n in months.items() if re.match(".?".join(key), name)
        }
    if len(numbers) == 1:
        return ENGLISH_MONTHS[numbers.pop() - 1]
    return "" if key in weekdays or len(key) <= 2 else word


def _in_other_language(days: pd.Series) -> pd.Series:
    """Read names of months in the languages that explain most dates, if these agree."""
    text = days.dropna().str.normalize("NFC").astype(object)
    words = sorted({word for day in text for word in re.findall(WORD, day)})
    best = _first_format(days.mask(days.notna()), [])
    if len(words) > 100:  # More than a calendar has: these are no dates.
        return best
    for shortened in (False, True):
        readings = []
        for names in {tuple(_translate(w, each, shortened) for w in words) for each in LANGUAGES}:
            english = dict(zip(words, names, strict=True))
            dates = text.str.replace(WORD, lambda m, to=english: f" {to[m[0]]} ", regex=True)
            # The Spanish "mar" before a date is Tuesday.
            dates = _slashed(dates).str.replace(r"^[a-z]+/(?=.*[a-z])", "", regex=True)
            readings.append(_first_format(dates, UNAMBIGUOUS).reindex(days.index))
        most = max(reading.count() for reading in readings)
        if most > best.count():
            best, *rivals = (reading for reading in readings if reading.count() == most)
            for rival in rivals:
                if len(differing := days[best.notna() & rival.notna() & (best != rival)]):
                    raise InputError(
                        f"the month in {differing.iloc[0]!r} depends on the language. Export "
                        "the dates with months as numbers."
                    )
        if most == len(text):
            break
    return best
