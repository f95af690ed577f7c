"""The rows of a sheet that hold no data: blank ones, units, headings and totals."""

import re
from collections.abc import Sequence

import pandas as pd

from windml.datasets.tables import values
from windml.datasets.tables.schema import Column
from windml.datasets.tables.sheets import Sheet

TOTAL_ROW = r"(?i)(grand )?(totals?|sum|summe|gesamt|average|mean)\b[\s:\d]*"
HEADING = r"[^\d\s.,+-]\D*\d+"  # Such as "Turbine: T2", between the rows of two turbines.


def describe_rows(rows: Sequence[int] | pd.Index) -> str:
    """Name some rows for a message, such as ``rows 3, 4, 9 and 12 more``."""
    more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return f"{'rows' if len(rows) > 1 else 'row'} {', '.join(map(str, rows[:5]))}{more}"


def lone_cells(rows: pd.DataFrame) -> dict[int, str]:
    """Return the text of each row that has only one cell."""
    text = rows.apply(values.to_text)
    return dict(text[text.count(axis=1) == 1].stack().dropna().droplevel(1))


def rows_without_data(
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
            skip[list(lone_cells(sheet.cells[named]))] = True
    for row, *last in sheet.cells.tail(3).itertuples(name=None):
        texts = (str(cell).strip() for cell in last if pd.notna(cell) is not False)
        if re.fullmatch(TOTAL_ROW, next(filter(None, texts), "")):
            skip[row] = True
    if not skip.any():  # Arrow would join all its blocks to take no row from them.
        return skip.index[:0], skip.index[:0]
    filled = sheet.cells[skip].apply(values.to_text).notna().any(axis=1)
    return filled.index[~filled], filled.index[filled]
