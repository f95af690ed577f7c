"""Which of a log's categories mean that the turbine stops."""

import re
import tomllib
import unicodedata
from pathlib import Path

import pandas as pd

_WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def plain(text: str) -> str:
    """Spell ``PitchFault``, ``fault_pitch`` and ``Défaut`` as lower-case words without accents."""
    text = unicodedata.normalize("NFKD", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[:200]))
    text = "".join(mark for mark in text if not unicodedata.combining(mark))
    return re.sub(r"[\W_\d]+", " ", text.casefold()).strip()


def any_of(words: list[str]) -> re.Pattern[str]:
    """Return a search for any of some whole words in `plain` text."""
    # Chinese and Japanese put no space between words.
    return re.compile("|".join(word if max(word) >= "\u3000" else rf"\b{word}\b" for word in words))


STOP, WARNING, OVER, NEGATION, IEC_STOP, NO_DATA = (
    any_of(_WORDS[kind]) for kind in ("stop", "warning", "over", "not", "iec", "no_data")
)


def is_stop(category: str) -> bool:
    """Tell whether a category says that the turbine stops, and not that it does not or did.

    Examples
    --------
    >>> [is_stop(name) for name in ("fault_pitch", "Fault reset", "Faults and warnings")]
    [True, False, False]
    """
    text = plain(category)
    if not (stop := STOP.search(text)) or WARNING.search(text) or OVER.search(text):
        return False
    # "No fault" is none, but "Fault: no grid" is one.
    return not NEGATION.search(text[: stop.start()])


def stops_by_category(frame: pd.DataFrame) -> pd.Series | None:
    """Mark the stops by the category or, if that has none, by the IEC 61400-26 category."""
    rules = {
        "category": is_stop,
        "iec_category": lambda name: is_stop(name) or bool(IEC_STOP.search(plain(name))),
    }
    for name, rule in rules.items():
        if name in frame:
            stop = frame[name].isin(list(filter(rule, frame[name].dropna().unique())))
            if stop.any():
                return stop
    return None


def no_data_rows(log: pd.DataFrame) -> pd.Series:
    """Mark the alarms whose category says that the link to the turbine is down."""
    found = pd.Series(False, log.index)
    for name in log.columns.intersection(["category", "iec_category"]):
        names = log[name].dropna().unique()
        found |= log[name].isin([each for each in names if NO_DATA.fullmatch(plain(str(each)))])
    return found
