"""Cells to text, numbers and flags. A cell that cannot be read becomes a missing value."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

# Text in Arrow, with NaN where it is missing: what pandas 3 calls "str".
if pd.__version__.startswith("2.2."):
    TEXT = pd.StringDtype("pyarrow_numpy")
else:
    TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
ARROW_TYPES = {pa.string(): TEXT, pa.large_string(): TEXT}

NO_VALUE = (
    *("-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "?"),
    *("na", "n/a", "n.a.", "#n/a", "nan", "nat", "null", "none", "\\n", "-9999"),
    *("#div/0!", "#value!", "#num!", "#nv", "#wert!"),  # A spreadsheet's formula had no input.
)
FLAGS = {
    **dict.fromkeys(
        "true t yes y 1 1.0 1,0 x ✓ ✔ wahr ja vrai oui si verdadero sand".split(), True
    ),
    **dict.fromkeys("false f no n 0 0.0 0,0 falsch nein faux non falso falsk".split(), False),
}


def is_text(cells: pd.Series) -> bool:
    """Tell a column of `TEXT` from one that came as numbers, times or objects."""
    return bool(cells.dtype == TEXT)


def has_gaps(cells: pd.Series) -> bool:
    """Tell whether a value is missing, which Arrow knows without looking."""
    return bool(pa.array(cells.array).null_count if is_text(cells) else cells.hasnans)


def by_distinct(
    cells: pd.Series, convert: Callable[[pd.Series], pd.Series | pd.Index]
) -> pd.Series:
    """Convert each distinct value once: tables repeat a few values very many times."""
    codes, distinct = pd.factorize(cells)
    converted = pd.Series(convert(pd.Series(distinct))).array
    if converted.dtype == cells.dtype and converted.equals(distinct.array):
        return cells.rename(None)
    return pd.Series(converted.take(codes, allow_fill=True), index=cells.index)


def without_empty(text: pd.Series) -> pd.Series:
    """Treat text of no length as missing."""
    empty = text == ""
    return text.mask(empty) if empty.any() else text


def to_text(cells: pd.Series) -> pd.Series:
    """Return trimmed text, missing where a cell is blank. Whole numbers have no ``.0``."""
    if pd.api.types.is_float_dtype(cells):
        return by_distinct(cells, lambda x: x.astype(TEXT).str.removesuffix(".0"))
    return without_empty(cells.astype(TEXT).str.strip())


def without_placeholders(text: pd.Series, keep: str = "") -> pd.Series:
    """Treat ``-``, ``n/a`` and their like as missing."""
    short = text[text.str.len() <= max(map(len, NO_VALUE))]
    blank = short.index[short.str.lower().isin(set(NO_VALUE) - {keep})]
    return text.mask(text.index.isin(blank)) if len(blank) else text


def trimmed(cells: pd.Series, absent: str = "", keep: str = "") -> pd.Series:
    """Return the text of numbers or times, missing for placeholders and what matches ``absent``."""
    text = without_placeholders(to_text(cells), keep)
    return text.mask(text.str.fullmatch(f"(?i)(?:{absent})", na=False)) if absent else text


def to_flags(text: pd.Series) -> pd.Series:
    """Read true and false, in the spellings of common spreadsheets."""
    return by_distinct(text, lambda words: words.str.lower().map(FLAGS).astype("boolean"))


def to_numbers(text: pd.Series, decimal: str = ".", unit: str = "") -> pd.Series:
    """Read finite numbers, with their thousands grouped or not."""
    grouping = "," if decimal == "." else "."

    def convert(cells: pd.Series) -> pd.Series:
        cells = cells.str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
        if unit:
            cells = cells.str.replace(rf"(?i)\s*(?:{unit})$", "", regex=True)
        cells = cells.str.replace(r"^\((.+)\)$|^([^-]+)-$", r"-\1\2", regex=True)
        grouped = cells.str.fullmatch(
            rf"[-+]?[1-9]\d{{0,2}}([{grouping} ']\d{{3}})+([{decimal}]\d*)?", na=False
        )
        cells = cells.mask(grouped, cells.str.replace(f"[{grouping} ']", "", regex=True))
        numbers = pd.to_numeric(cells.str.replace(decimal, "."), errors="coerce")
        return numbers.astype(float)

    try:
        numbers = text.astype("float64[pyarrow]").astype(float) if decimal == "." else None
    except ValueError:
        numbers = None
    if numbers is None:
        numbers = by_distinct(text, convert)
    return numbers.where(numbers.abs() < float("inf"))
