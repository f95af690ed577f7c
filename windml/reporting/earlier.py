"""Telling an earlier run's results from a user's own files of the same name."""

import codecs
from pathlib import Path

from PIL import Image

from windml.errors import warn

SOFTWARE = "windml"  # As a PNG file names its maker.


def is_own_table(path: Path, header: str) -> bool:
    """Tell whether a CSV file begins with some of windml's own columns."""
    with path.open("rb") as file:
        columns = file.readline(1000).removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n")
    return (columns + b",").startswith(header.encode())


def is_own_figure(path: Path) -> bool:
    """Tell whether windml drew a PNG file."""
    try:
        with Image.open(path) as picture:
            return picture.info.get("Software") == SOFTWARE
    except OSError:
        return False


def remove_earlier(path: Path, header: str | None = None) -> None:
    """Remove a figure, or the table with a header, unless it may be the user's."""
    if not path.is_file():
        return
    if is_own_table(path, header) if header else is_own_figure(path):
        path.unlink()
    else:
        warn(f"{path} is no part of this result. It was kept, as it may be your own file.")
