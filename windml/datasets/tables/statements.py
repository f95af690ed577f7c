"""What a sheet says of itself: its time zone, and the lines above its header."""

import re
from collections.abc import Sequence

import pandas as pd

from windml.datasets.tables import values
from windml.datasets.tables.schema import WORDS, means, simplify
from windml.datasets.tables.sheets import Sheet
from windml.datasets.tables.zones import ZONE_IN_HEADER, zone_in


def stated(preamble: Sequence[str], key: str) -> str | None:
    """Return the value of a ``key: value`` line; ``key`` is a pattern."""
    for line in preamble:
        if match := re.match(rf'(?i)[#\s"]*(?:{key})\s*[:=,;\t][\s",;]*([^",;\t]+)', line):
            return match[1].strip() or None
    return None


def zone_column(sheet: Sheet) -> pd.Series | None:
    """Return the column that gives each row's zone, if there is one."""
    for position, header in enumerate(sheet.headers):
        is_named = means(header, "zone")
        if is_named or re.search(WORDS["maybe_zone"], simplify(header)):
            written = values.trimmed(sheet.cells.iloc[:, position])
            zones = written.dropna().head(100)
            if is_named or (len(zones) and zones.map(_is_zone).all()):
                return values.by_distinct(written, _as_offsets)
    return None


def stated_zone(preamble: Sequence[str]) -> str | None:
    """Find ``Time zone: X`` or ``All times in UTC``, but not the time of the export."""
    for line in preamble:
        key = re.split(r"[:=,;\t]", line)[0]
        if means(key, "zone") and (zone := stated([line], re.escape(key.lstrip('# "')))):
            return zone
        if re.search(r"(?i)\b(times|timestamps|zeiten|heures|horas)\b", line) and zone_in(line):
            return zone_in(line)
    return None


def _is_zone(text: str) -> bool:
    return bool(re.fullmatch(rf"[-+]\d\d:\d\d|{ZONE_IN_HEADER}", text))


def _as_offsets(zones: pd.Series) -> pd.Series:
    return zones.str.replace(r"^(\d)", r"+\1", regex=True)
