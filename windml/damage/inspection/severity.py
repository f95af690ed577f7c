"""How serious each class is, by the user's own table."""

import math
import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from windml.damage.findings import UNFAMILIAR
from windml.datasets.tables.read import TableSource, read_table
from windml.datasets.tables.schema import Column, simplify
from windml.errors import InputError, check_choice, check_range, warn

COLUMNS = (
    Column(
        "label",
        "text",
        ("class classname klasse", "damage damagetype defect defecttype schaden type kind"),
        required=True,
    ),
    Column(
        "severity",
        "text",
        ("severitylevel schweregrad schwere", "category level grade rating priority weight"),
        required=True,
    ),
    Column("action", "text", ("recommendation recommendedaction massnahme empfehlung",)),
)
WORDS = ("cosmetic", "low minor", "medium moderate", "high major serious", "severe", "critical")
WEIGHTS = {word: float(rank) for rank, words in enumerate(WORDS, 1) for word in words.split()}


class Rating(NamedTuple):
    """A class's severity as it is shown, its weight in the order of findings, and the advice."""

    severity: str | None = None
    weight: float = 1.0
    action: str | None = None


def key_of(label: Hashable) -> str:
    """Return what the spellings of a class have in common. The report's script does the same."""
    return "".join(str(label).lower().replace("_", " ").replace("-", " ").split())


def rating_of(label: Hashable, ratings: Mapping[str, Rating]) -> Rating:
    """Return a label's rating. Unknown damage that is not rated may be the worst."""
    worst = max((rating.weight for rating in ratings.values()), default=1.0)
    return ratings.get(key_of(label), Rating(weight=worst if label == UNFAMILIAR else 1.0))


def read_ratings(
    severity: Mapping[Hashable, float] | TableSource | None, classes: Sequence[Hashable]
) -> dict[str, Rating]:
    """Return the ratings by `key_of` their class. A table may list classes that a model lacks."""
    if severity is None:
        return {}
    if isinstance(severity, Mapping):
        for label, weight in severity.items():
            check_choice("Each key of severity", label, [*classes, UNFAMILIAR])
            check_range(f"The severity of {label}", weight, 0)
        return {key_of(label): Rating(f"{weight:g}", weight) for label, weight in severity.items()}
    ratings: dict[str, Rating] = {}
    table = read_table(severity, COLUMNS).reindex(columns=[column.name for column in COLUMNS])
    for label, level, action in table.itertuples(index=False):
        rating = _rating(label, level, action if pd.notna(action) else None)
        if (first := ratings.setdefault(key_of(label), rating)) != rating:
            raise InputError(
                f"The table of severities rates {label!r} twice, as {first.severity} and as "
                f"{rating.severity}. Keep one row."
            )
    if absent := [label for label in classes if key_of(label) not in ratings]:
        warn(f"The table of severities lacks {absent}, whose findings are shown as not rated.")
    return ratings


def _rating(label: str, level: str, action: str | None) -> Rating:
    number = pd.to_numeric(unicodedata.normalize("NFKC", level).replace(",", "."), errors="coerce")
    if pd.isna(number):
        return Rating(level, WEIGHTS.get(simplify(level), 1.0), action)
    if not 0 <= number < math.inf:
        raise InputError(f"The table of severities rates {label!r} as {level}. Give 0 or more.")
    return Rating(f"{number:g}", float(number), action)
