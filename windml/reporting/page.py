"""Self-contained HTML reports. Whatever text goes in is escaped."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import jinja2
import pandas as pd
from matplotlib.figure import Figure
from PIL.Image import Image

import windml
from windml.files import PathLike, atomic_path
from windml.reporting.words import spell_duration


@dataclass
class Card:
    """Pictures side by side, over a title and some lines of text."""

    title: str
    pictures: Sequence[Image]
    lines: Sequence[str] = ()


class Command(str):
    """Text to type into a shell."""


Part: TypeAlias = str | pd.DataFrame | Figure | Card


@dataclass
class Section:
    """A heading, then paragraphs, tables, figures and cards in the given order."""

    heading: str
    parts: Sequence[Part] = field(default_factory=list)


def write_page(path: PathLike, title: str, sections: Sequence[Section]) -> None:
    """Write one HTML file that needs no other file and no network."""
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    content = [(section.heading, [_block(part) for part in section.parts]) for section in sections]
    page = environment.get_template("page.html").render(
        title=title, sections=content, version=windml.__version__
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")


def _block(part: Part) -> dict[str, object]:
    if isinstance(part, Card):
        return {"card": part, "pictures": [_jpeg(picture) for picture in part.pictures]}
    if isinstance(part, Figure):
        buffer = io.BytesIO()
        part.savefig(buffer, format="png")
        description = part.get_suptitle() or part.axes[0].get_title()
        return {"image": data_uri(buffer.getvalue(), "png"), "description": description}
    if isinstance(part, pd.DataFrame):
        return {
            "headers": [_header(str(name)) for name in part.columns],
            "numeric": [dtype.kind in "fium" for dtype in part.dtypes],
            "rows": [[_cell(value) for value in row] for row in part.itertuples(index=False)],
        }
    return {"command" if isinstance(part, Command) else "text": part}


def _header(name: str) -> str:
    return name[:1].upper() + name[1:].replace("_", " ")


def _jpeg(picture: Image) -> str:
    picture.save(buffer := io.BytesIO(), "jpeg", quality=85)
    return data_uri(buffer.getvalue(), "jpeg")


def data_uri(content: bytes, kind: str) -> str:
    """Return a picture as the source of an ``img``."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _cell(value: object) -> str:
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d %H:%M %Z}".strip()
    if isinstance(value, pd.Timedelta):
        return spell_duration(value.total_seconds())
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3f}"
    return f"{value:,}" if type(value) is int else str(value)
