"""The columns that a reader wants, and how they are found among a table's headers."""

import re
import tomllib
import unicodedata
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import Literal

from windml.datasets.tables.units import BRACKETS, QUANTITIES, Units, stated_unit
from windml.datasets.tables.zones import ABBREVIATIONS

MEAN = "avg|ave|average|mean|mittel|mittelwert|moy|moyenne|media|promedio|平均值?"
NOT_THE_MEAN = (
    r"(?:min|max)(?:i|imum|imal|imo|ima)?|std?(?:dev)?|sd|stdev|stabw|sigma|deviation|"
    r"standardabweichung|variance|gust|peak|最[大小高低]值?|标准差|мин|макс"
)
_WORDS = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
WORDS = {meaning: "|".join(words.split()) for meaning, words in _WORDS.items()}


@dataclass(frozen=True)
class Column:
    """A column that `read_table` looks for.

    Parameters
    ----------
    name : str
        Its name in the result.
    kind : {"text", "number", "time", "flag"}
        What its cells hold.
    aliases : tuple of str
        Other headers for it, in ranks from best to worst, with spaces between the names of
        one rank. Case, accents, punctuation and bracketed units do not matter. Two headers
        of the best rank that occurs are ambiguous.
    required : bool
        Whether a table must have it. Rows without a value in it are left out, with a warning.
    unit : str
        A regular expression for a unit that may follow a number in a cell.
    absent : str
        A regular expression for cells that stand for no time, such as ``Active`` for an end.
    units : mapping
        From the spellings of units to the factor, or the factor and the offset to add before
        it, that gives the column's own unit, which comes first. The unit may stand in the
        header, in a row under it, or in the cells. One that is not listed is refused.
    bounds : tuple of float, optional
        The lowest and highest value that is physically possible, in the column's own unit.
        Others become missing, with a warning.

    Examples
    --------
    >>> Column("latitude", "number", ("lat ylat", "y"), required=True).name
    'latitude'
    """

    name: str
    kind: Literal["text", "number", "time", "flag"] = "text"
    aliases: tuple[str, ...] = ()
    required: bool = False
    unit: str = ""
    absent: str = ""
    units: Units = field(default_factory=dict, hash=False)
    bounds: tuple[float, float] | None = None


def load_columns(path: Path) -> dict[str, Column]:
    """Read a reader's columns from a TOML file, which has a section of `Column`'s fields for each.

    ``units`` is a table, or the name of one of `QUANTITIES`. In ``aliases``, ``{start,end}time``
    stands for ``starttime endtime``, and ``{$event}`` for each word of ``event`` in the
    section ``words``.
    """
    sections = tomllib.loads(path.read_text(encoding="utf-8"))
    words = sections.pop("words", {})
    columns = {}
    for name, fields in sections.items():
        ranks = [
            re.sub(r"\$(\w+)", lambda match: ",".join(words[match[1]].split()), rank)
            for rank in fields.pop("aliases", ())
        ]
        if isinstance(units := fields.pop("units", {}), str):
            units = QUANTITIES[units]
        fields["aliases"] = tuple(" ".join(map(_expand, rank.split())) for rank in ranks)
        fields["units"] = {u: tuple(to) if isinstance(to, list) else to for u, to in units.items()}
        if "bounds" in fields:
            fields["bounds"] = tuple(fields["bounds"])
        columns[name] = Column(fields.pop("name", name), **fields)
    return columns


def _expand(alias: str) -> str:
    choices = [part.split(",") for part in re.split("[{}]", alias)]
    return " ".join(simplify("".join(parts)) for parts in product(*choices))


@lru_cache(4096, typed=True)
def simplify(header: Hashable) -> str:
    """Reduce a header to its lower-case letters and digits, without a bracketed unit."""
    text = unicodedata.normalize("NFKD", str(header)[:200]).casefold()
    return re.sub(r"[\W_]", "", re.sub(BRACKETS, "", text)) or re.sub(r"[\W_]", "", text)


def means(header: str, meaning: str) -> bool:
    """Tell whether a header is one of the `WORDS` for something, such as ``"minute"``."""
    return bool(re.fullmatch(WORDS[meaning], simplify(header)))


def _is_other_statistic(header: str) -> bool:
    """Tell ``Power (min)`` from ``Power (10 min)``."""
    remarks = " ".join(re.findall(BRACKETS, unicodedata.normalize("NFKC", header))).casefold()
    words = re.findall(r"[^\W_]+", re.sub(r"\d[-\s]*(?:min|мин)", "", remarks))
    return any(re.fullmatch(NOT_THE_MEAN, word) for word in words)


@lru_cache(256)
def _ranks(column: Column) -> list[set[str]]:
    return [{simplify(column.name)}, *(set(map(simplify, rank.split())) for rank in column.aliases)]


def _additions(column: Column) -> list[tuple[str, str]]:
    """List what may stand before and after a column's name: patterns of simplified text."""
    if column.kind == "time":
        zones = "|".join(ABBREVIATIONS).lower()
        return [("", rf"(?:in)?(?:(?:utc|gmt)\d*|local|{zones})"), ("local|utc", "")]
    if not column.units:
        return []
    unit = f"(?:in)?(?P<unit>{'|'.join(map(simplify, column.units))})"
    after = [unit, f"(?:{MEAN}){unit}", f"{unit}(?:{MEAN})", MEAN]
    if "m/s" in column.units or "degC" in column.units:  # A mast's sensors, named by height.
        after.append(rf"(?:at)?\d{{1,3}}m(?:{MEAN})?(?:{unit})?")
    return [*(("", each) for each in after), (MEAN, unit), (MEAN, "")]


@lru_cache(256)
def _stem_patterns(column: Column) -> list[re.Pattern[str]]:
    return [
        re.compile(f"(?:{before})(?P<stem>.{{3,}}?|[^a-z]{{2}})(?:{after})")
        for before, after in _additions(column)
    ]


@lru_cache(4096)
def _stems(column: Column, key: str) -> dict[str, str]:
    """Return what a header could be without a unit, a zone or "mean", each with that unit."""
    matches = filter(None, (pattern.fullmatch(key) for pattern in _stem_patterns(column)))
    return {match["stem"]: match.groupdict().get("unit") or "" for match in matches}


@lru_cache(64)
def _name_test(columns: tuple[Column, ...]) -> Callable[[str], bool]:
    """Return a quick test that no header fails which could be one of some columns."""
    names = set().union(*(rank for column in columns for rank in _ranks(column)))
    patterns = {each for column in columns for each in _stem_patterns(column)}

    def may_fit(key: str) -> bool:
        matches = filter(None, (pattern.fullmatch(key) for pattern in patterns))
        return key in names or any(match["stem"] in names for match in matches)

    return lru_cache(4096)(may_fit)


def unit_of(column: Column, header: str) -> str:
    """Return the unit that a column's header states, if any."""
    names = set().union(*_ranks(column))
    joined = (unit for stem, unit in _stems(column, simplify(header)).items() if stem in names)
    # The last letter of "latitudes" or "longitude" is no hemisphere.
    return stated_unit(header, column.units) or next(
        (unit for unit in joined if unit not in ("", "s", "e")), ""
    )


@dataclass(frozen=True)
class Schema:
    """The wanted columns, with the user's own mapping from their names to headers."""

    columns: Sequence[Column]
    mapping: Mapping[str, str]

    def candidates(self, headers: Sequence[str]) -> dict[str, list[int]]:
        """Return, for each column, the positions of the headers that suit it best."""
        found = {
            name: _named(wanted, headers) or self.named_pair(name, headers)[:1]
            for name, wanted in self.mapping.items()
        }
        taken = {i for name in found for i in found[name] + self.named_pair(name, headers)}
        free = ["" if i in taken else header for i, header in enumerate(headers)]
        found |= self.by_alias(free, without=found)
        return {name: positions for name, positions in found.items() if positions}

    def named_pair(self, name: str, headers: Sequence[str]) -> list[int]:
        """Return the positions of the columns that the user gave as ``DATE+TIME``."""
        wanted = str(self.mapping.get(name, ""))
        if "+" not in wanted or wanted in headers:
            return []
        halves = [_named(half.strip(), headers) for half in wanted.split("+", 1) if half]
        return [half[0] for half in halves] if all(halves) else []

    def by_alias(
        self, headers: Sequence[str], without: Container[str] = ()
    ) -> dict[str, list[int]]:
        """Find columns by their own names and aliases alone."""
        keys = {i: simplify(h) for i, h in enumerate(headers) if re.search(r"[^\W\d]", h)}
        # Each of a file's first rows is tried as the header, and few hold any name at all.
        keys = {i: key for i, key in keys.items() if self._may_fit(key)}
        found = {}
        for column in self.columns if keys else ():
            if column.name in without:
                continue
            stems = {i: _stems(column, key) for i, key in keys.items()}
            for names in _ranks(column):
                exact = [i for i, key in keys.items() if key in names]
                longer = [i for i, its in stems.items() if its and not names.isdisjoint(its)]
                if column.units:
                    exact, longer = (
                        [i for i in some if not _is_other_statistic(headers[i])]
                        for some in (exact, longer)
                    )
                if matches := exact or longer:
                    found[column.name] = matches
                    keys = {i: key for i, key in keys.items() if i not in matches}
                    break
        return found

    @cached_property
    def _may_fit(self) -> Callable[[str], bool]:
        return _name_test(tuple(self.columns))

    def kind_of(self, header: str) -> str | None:
        """Return the kind of the column that a header would be on its own."""
        found = self.candidates([header])
        return next((column.kind for column in self.columns if column.name in found), None)

    def suitability(self, headers: Sequence[str]) -> tuple[int, int]:
        """Count the required columns, and all columns, that a row would supply as the header."""
        found = self.candidates(headers)
        return sum(column.required for column in self.columns if column.name in found), len(found)

    def locate(
        self, headers: Sequence[str], found: dict[str, list[int]], problems: list[str]
    ) -> dict[str, int]:
        """Return each found column's position, and add what is wrong to ``problems``."""
        shown = ", ".join(repr(header[:40]) for header in headers[:30] if header)
        names = [column.name for column in self.columns]
        problems.extend(
            f"columns= names {name!r}, which is none of {', '.join(names)}."
            for name in self.mapping
            if name not in names
        )
        for column in self.columns:
            name, positions = column.name, found.get(column.name, [])
            if len(positions) > 1:
                rivals = " and ".join(repr(headers[i]) for i in positions)
                problems.append(f"{rivals} could each be the {name} column. {mapping_hint(name)}")
            elif not positions and name in self.mapping:
                problems.append(f"there is no column {self.mapping[name]!r} among {shown}.")
            elif not positions and column.required:
                problems.append(f"there is no {name} column among {shown}. {mapping_hint(name)}")
        return {name: found[name][0] for name in names if len(found.get(name, [])) == 1}


def _named(wanted: str, headers: Sequence[str]) -> list[int]:
    exact = [i for i, header in enumerate(headers) if header == str(wanted)]
    return exact or [i for i, header in enumerate(headers) if simplify(header) == simplify(wanted)]


def mapping_hint(name: str) -> str:
    """Say how to name a column, in Python and on the command line."""
    return f"Name it with columns={{{name!r}: 'HEADER'}} or --column {name}=HEADER."
