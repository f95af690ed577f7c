"""The one table reader: it finds the wanted columns, and reports all problems at once."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias, TypedDict, Unpack

import pandas as pd
import pyarrow as pa

from windml.datasets.tables.dates.days import DayReader
from windml.datasets.tables.interpret import Interpreter, Table
from windml.datasets.tables.schema import Column, Schema
from windml.datasets.tables.sheets import Sheet, read_sheets
from windml.errors import TableError, check_choice, warn
from windml.files import PathLike

__all__ = ["Table", "TableOptions", "TableSource", "read_table", "read_tables"]

TableSource: TypeAlias = PathLike | pd.DataFrame


class TableOptions(TypedDict, total=False):
    """The keyword options of `read_table`, for the readers that pass them on."""

    columns: Mapping[str, str] | None
    dayfirst: bool | None
    yearfirst: bool
    timezone: str | None
    decimal: str | None
    encoding: str | None


def read_table(
    source: TableSource, wanted: Sequence[Column], **options: Unpack[TableOptions]
) -> pd.DataFrame:
    r"""Read the wanted columns from a table as a person or a program saved it.

    The separator, the header's row, the decimal mark and the spelling of dates are taken from
    the file. Sheets of a workbook and tables in a zip file are joined if they have the columns.

    Parameters
    ----------
    source : path or pandas.DataFrame
        CSV or TSV (plain, gzipped or zipped), a workbook, or Parquet.
    wanted : sequence of Column
        What to look for.
    **options
        ``columns``
            A dict from wanted names to the table's headers, for those that no alias finds.
            A date and a time of day in two columns are named as ``"DATE+TIME"``.
        ``dayfirst``
            Whether 01/02/2024 is the first of February. Needed only if the dates leave it open.
        ``yearfirst``
            Whether 24/02/13 starts with its year.
        ``timezone``
            The zone of times that state none, such as ``"Europe/Berlin"`` or ``"UTC+01:00"``.
            Times of a known zone come back in UTC, and others as written.
        ``decimal``
            ``"."`` or ``","``. Needed only if the numbers leave it open.
        ``encoding``
            Such as ``"gbk"``. Needed only if the detected one gives wrong letters.

    Returns
    -------
    pandas.DataFrame
        The wanted columns that the table has.

    Raises
    ------
    windml.errors.TableError
        With every problem that the table has.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("masts.csv").write_text("Our masts\n\nName;Height (m)\nNorth;80,5\n")
    >>> read_table("masts.csv", [Column("name"), Column("height", "number", required=True)])
        name  height
    0  North    80.5
    """
    tables = read_tables(source, wanted, **options)
    return pd.concat([table.frame for table in tables], ignore_index=True)


def read_tables(
    source: TableSource,
    wanted: Sequence[Column],
    *,
    columns: Mapping[str, str] | None = None,
    dayfirst: bool | None = None,
    yearfirst: bool = False,
    timezone: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    announce: bool = True,
) -> list[Table]:
    """Read each suitable sheet of a source, with what stands above its header.

    A file's `Understanding` is logged, unless ``announce`` is off, as for a second reading.
    """
    check_choice("decimal", decimal, (None, ".", ","))
    schema = Schema(wanted, columns or {})
    if isinstance(source, pd.DataFrame):
        sheets = [Sheet.from_frame(source)]
    else:
        sheets = read_sheets(Path(source).expanduser(), schema, encoding)
    if not sheets:
        raise TableError(str(source), ["there is no table in it."])
    best = max(sheets, key=lambda sheet: schema.suitability(sheet.headers))
    required, found = schema.suitability(best.headers)
    tables = []
    for sheet in sheets:
        its_required, its_found = schema.suitability(sheet.headers)
        if sheet is best or (its_required == required > 0 and 2 * its_found > found):
            days = DayReader(dayfirst, yearfirst)
            tables.append(Interpreter(sheet, schema).read(days, timezone, decimal))
        elif its_required == required > 0:
            warn(f"{sheet.name} was left out, as it has fewer of the columns than {best.name}.")
    if announce and not isinstance(source, pd.DataFrame):
        for table in tables:
            table.understanding.announce()
    del sheets, sheet, best
    pa.default_memory_pool().release_unused()  # Else Arrow keeps the size of the raw cells.
    return tables
