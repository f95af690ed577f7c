"""Cells to times, however they are spelled. An ambiguous spelling is refused, never guessed."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import tzinfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from windml.cores import on_threads
from windml.datasets.tables.dates.days import AmbiguousDatesError, DayReader
from windml.datasets.tables.values import ARROW_TYPES, TEXT, by_distinct, is_text, to_numbers
from windml.datasets.tables.zones import WINTER_TIMES, ZONE_IN_CELL, find_zone, offset_of
from windml.errors import InputError

DAY_AND_CLOCK = r"^(?P<day>[^:]*?)(?:[T ,_]+(?P<clock>\d{1,2}:\d\d.*))?$"
CLOCK = (
    r"(?i)^(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:(?P<mark>[.,: ])(?P<fraction>\d+))?)?[\s\pZ]*"
    r"(?:(?P<half>[ap])(?:\.?[\s\pZ]?m\.?)?|uhr|h)?"
    rf"\s*(?P<zone>{ZONE_IN_CELL})?$"
)
COMPACT_DAY = r"^((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)[-T _]?([0-2]\d)"
# Other spellings of the time of day, and how each is written with colons.
RESPELLINGS = (
    (r"^'|\[\w+/\w+\]$", ""),
    (r"^(\d{10,14})\.0$", r"\1"),
    (r"^(\d{4}):(\d\d):(\d\d) ", r"\1-\2-\3 "),
    (r"^(\d\d[A-Za-z]{3}\d{2,4}|\d\d/[A-Za-z]{3}/\d{4}):", r"\1 "),
    (r"^(\D+\d\d?) (\d\d:\d\d:\d\d(?: [A-Z]+)?) (\d{4})$", r"\1 \3 \2"),
    (r"^(\d\d?:\d\d(?::\d\d)?(?: ?[AP]M)?),? (\d+[-./]\w+[-./]\d+)$", r"\2 \1"),
    (r"^(\d{4}-\d\d-\d\d)-(\d\d[-.:])", r"\1 \2"),
    (r"^(\d+[-./]\d+[-./]\d+)[ T_]([0-2]\d)([0-5]\d)([0-5]\d)$", r"\1 \2:\3:\4"),
    (r"^(\d+[-./]\d+[-./]\d+)[ T_]([0-2]\d)([0-5]\d)$", r"\1 \2:\3"),
    (r"^([^:]*\d \d\d?) ?([AaPp][Mm])$", r"\1:00 \2"),
    (r"(\d) klo?\.? (\d)", r"\1 \2"),
    (COMPACT_DAY + "$", r"\1 \2:00"),
    (COMPACT_DAY + r"([0-5]\d)([0-5]\d)(\d{3})$", r"\1 \2:\3:\4.\5"),
    (COMPACT_DAY + r"([0-5]\d)([0-5]\d)(\D.*|)$", r"\1 \2:\3:\4\5"),
    (COMPACT_DAY + r":?([0-5]\d)(\D.*|)$", r"\1 \2:\3\4"),
    (r"(\d\d[ T_]+\d\d?)[-.](\d\d)[-.](\d\d)([.,]\d+|)$", r"\1:\2:\3\4"),
    (r"(\d\d[ T_]+\d\d?)[.h](\d\d)$", r"\1:\2"),
    (r"(\d\d?)[时時](\d\d)分(\d\d)秒?$", r" \1:\2:\3"),
    (r"(\d\d?)[时時](\d\d)分?$", r" \1:\2"),
    (r"(?:上午|午前|오전) ?(.*)", r" \1 AM"),
    (r"(?:下午|午後|오후) ?(.*)", r" \1 PM"),
)
INTERVAL = r"(?:^|\s)(?P<start>\d\d?:\d\d) ?[-–] ?(?P<end>\d\d?:\d\d)$"


class TimeReader:
    """Reads a column of times. ``days`` is shared by all columns of a table."""

    def __init__(self, days: DayReader, zone: str | None, is_given: bool) -> None:
        self.days = days
        self.zone = zone
        self.in_doubt = zone in WINTER_TIMES and not is_given
        self.unplaced: list[int] = []  # Rows in a repeated hour that were taken as its first pass.

    def read(self, cells: pd.Series, sequence: pd.Series | None = None) -> pd.Series:
        """Return times, in UTC where the zone is known. ``sequence`` tells mixed logs apart."""
        times = cells if pd.api.types.is_datetime64_any_dtype(cells) else strict_iso(cells)
        if times is None:
            times = self._spelled(cells, sequence)
        if times.dt.tz is None and self.zone:
            times = self._localize(times, sequence)
        return (times.dt.tz_convert("UTC") if times.dt.tz else times).dt.as_unit("us")

    def settle_order(self, columns: Iterable[pd.Series]) -> bool:
        """Learn the order of day and month from other columns, and say if they show it."""
        for cells in columns:
            if is_text(cells):
                with suppress(AmbiguousDatesError):
                    by_distinct(_extract(cells, DAY_AND_CLOCK)["day"], self.days.read)
        return self.days.dayfirst is not None

    def in_zone_of(self, local: pd.Series, cells: pd.Series, zoned: pd.Series) -> pd.Series:
        """Give local times the offset that another column's ``cells`` state in the same row."""
        rows = local.dropna().index
        written = (
            cells[rows].astype(TEXT).str.replace(rf"(?i)\s*(?:{ZONE_IN_CELL})\s*$", "", regex=True)
        )
        return zoned + (local - self.read(written).reindex(local.index))

    def _spelled(self, text: pd.Series, sequence: pd.Series | None) -> pd.Series:
        parts = _extract(_with_colons(text), DAY_AND_CLOCK)
        times = by_distinct(parts["day"], self.days.read)
        codes, clocks = pd.factorize(parts["clock"].fillna("0:00"))
        since_midnight, offset = (part.take(codes).set_axis(text.index) for part in _clocks(clocks))
        times += since_midnight
        zoned = offset.notna() & times.notna()
        if not zoned.any():
            return times
        local = times.mask(zoned)
        if local.notna().any() and not self.zone:
            raise InputError(
                f"some times state their zone, but that in row {local.first_valid_index()} does "
                "not. Give its zone with timezone= (--timezone)."
            )
        in_utc = (times - offset).dt.tz_localize("UTC")
        return in_utc.fillna(self._localize(local, sequence)) if self.zone else in_utc

    def _localize(self, times: pd.Series, sequence: pd.Series | None) -> pd.Series:
        zone = find_zone(str(self.zone))
        if self.in_doubt:
            return self._in_winter(times)
        aware = times.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").copy()
        unclear = aware.isna() & times.notna()
        if unclear.any():
            known = times.dropna()
            newest_first = known.iloc[0] > known.iloc[-1]
            changing = times[unclear].iloc[:: -1 if newest_first else 1]
            keys = [changing.dt.date, *([] if sequence is None else [sequence.fillna("")])]
            for _, hour in changing.groupby(keys):
                aware[hour.index] = self._across_clock_change(hour, zone)
        return aware.dt.tz_convert("UTC")

    def _in_winter(self, times: pd.Series) -> pd.Series:
        """Place times under a name such as CET, which has one meaning only in winter."""
        place, offset = WINTER_TIMES[str(self.zone)], offset_of(str(self.zone))
        in_utc = (times - offset).dt.tz_localize("UTC")
        if (in_utc.dt.tz_convert(place).dt.tz_localize(None) > times).any():
            raise InputError(
                f"times in {self.zone} may or may not follow summer time. Say which with "
                f"timezone={place!r} or 'UTC{offset.total_seconds() / 3600:+.0f}' (--timezone)."
            )
        return in_utc

    def _across_clock_change(self, hour: pd.Series, zone: tzinfo) -> pd.Series:
        """Place the times of a repeated hour by the one step back that their order shows."""
        steps_back = (hour.diff() < pd.Timedelta(0)).cumsum()
        placed = hour.dt.tz_localize(
            zone, ambiguous=(steps_back == 0).to_numpy(), nonexistent="NaT"
        )
        if placed.hasnans:
            raise InputError(
                f"{hour.iloc[0]} (row {hour.index[0]}) does not exist in {self.zone}, as the "
                "clocks change then. Export the times in UTC, or take them as written with a "
                "fixed offset, such as timezone='UTC+01:00' (--timezone)."
            )
        if steps_back.max() != 1:
            # Events are too sparse, or were sorted, so the order seldom shows the step back.
            self.unplaced += hour.index.tolist()
            return hour.dt.tz_localize(zone, ambiguous=np.ones(len(hour), dtype=bool))
        return placed


def strict_iso(text: pd.Series) -> pd.Series | None:
    """Read ISO 8601 at Arrow's speed, or return None if any cell is something else."""
    cells = pa.array(text)
    for zone in (None, "UTC"):
        try:
            # A cast that fails is slow, so a few cells go first.
            cells.slice(0, 20).cast(pa.timestamp("us", zone))
            times: pd.Series = cells.cast(pa.timestamp("us", zone)).to_pandas()
        except pa.ArrowInvalid:
            continue
        return times.set_axis(text.index)
    return None


def _with_colons(text: pd.Series) -> pd.Series:
    sample = text.dropna()
    sample = sample.iloc[:: len(sample) // 1000 + 1]
    respellings = list(RESPELLINGS)
    start, end = (part.str.zfill(5) for _, part in _extract(sample, INTERVAL).items())
    # The second half of 08:00-08:10 is no offset from UTC.
    if (end.nunique() > 1 or end.str.contains(":[125]0", na=False).any()) and (
        end > start
    ).mean() > 0.8:
        respellings.append((r" ?[^\d ] ?\d\d?:\d\d$", ""))
    for pattern, replacement in respellings:
        respelled = sample.str.replace(pattern, replacement, regex=True)
        if not respelled.equals(sample):
            sample, text = respelled, text.str.replace(pattern, replacement, regex=True)
    return text


def _extract(text: pd.Series, pattern: str) -> pd.DataFrame:
    cells, step = pa.chunked_array(pa.array(text)), 1 << 16
    blocks = [cells[start : start + step] for start in range(0, len(cells) or 1, step)]
    matched = on_threads(lambda block: pc.extract_regex(block.combine_chunks(), pattern), blocks)
    found = pa.chunked_array(matched)
    parts = pa.table({field.name: pc.struct_field(found, field.name) for field in found.type})
    frame = parts.to_pandas(types_mapper=ARROW_TYPES.get).set_axis(text.index)
    return frame.mask(frame == "")


def _clocks(clocks: pd.Index) -> tuple[pd.Series, pd.Series]:
    """Return the time since midnight, and the offset from UTC where one is written."""
    parts = _extract(pd.Series(clocks, dtype=TEXT), CLOCK)
    hour, half = to_numbers(parts["hour"]), parts["half"].str.lower()
    hour = hour.mask(half.notna(), hour % 12 + 12 * (half == "p"))
    seconds = 3600 * hour + 60 * to_numbers(parts["minute"]) + to_numbers(parts["second"]).fillna(0)
    fraction, after_colon = parts["fraction"].fillna("0"), parts["mark"] == ":"
    if fraction[after_colon].str.len().max() == 3:  # A count of milliseconds, so ":5" is 0.005 s.
        fraction = fraction.mask(after_colon, fraction.str.zfill(3))
    seconds += to_numbers("0." + fraction)
    offset = by_distinct(
        parts["zone"], lambda zones: pd.to_timedelta([offset_of(zone) for zone in zones])
    )
    return pd.to_timedelta((seconds * 1e6).round(), unit="us").dt.as_unit("us"), offset
