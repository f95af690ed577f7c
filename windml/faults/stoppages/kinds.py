"""Each stop's state in IEC 61400-26-1, and from that its kind."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from windml.arrays import Integers
from windml.faults.logs.categories import any_of, plain

_WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
STATES = list(_WORDS["states"])  # In rising order of priority.
KIND_OF_STATE = np.array([state["kind"] for state in _WORDS["states"].values()], object)
UNPLANNED = "unplanned"
KINDS = (UNPLANNED, "planned", "manual", "grid", "weather")
FORCED, REQUESTED = STATES.index("forced outage"), STATES.index("requested shutdown")
FAULT, ROUTINE = any_of(_WORDS["fault"]), any_of(_WORDS["routine"])
_NAMES = [any_of(state["names"]) for state in _WORDS["states"].values()]
_HINTS = [any_of(state["names"] + state["words"]) for state in _WORDS["states"].values()]


def states(alarms: pd.DataFrame) -> Integers:
    """Return each stop's position in `STATES`.

    The IEC category decides, then the vendor's, and then the message. A stop of which none
    says otherwise is a forced outage.
    """
    text = alarms["message"].fillna(alarms["code"]) if "message" in alarms else alarms["code"]
    found = np.full(len(alarms), -1)
    for column, rule in (
        (alarms.get("iec_category"), _by_name),
        (alarms.get("category"), _by_words),
        (text, _by_message),
    ):
        if column is not None:
            position, distinct = pd.factorize(column)
            given = np.array([*(rule(plain(str(each))) for each in distinct), -1])[position]
            found = np.where(found < 0, given, found)
    return np.where(found < 0, FORCED, found)


def _by_name(text: str) -> int:
    return max((number for number, name in enumerate(_NAMES) if name.search(text)), default=-1)


def _by_words(text: str) -> int:
    return max((number for number, hint in enumerate(_HINTS) if hint.search(text)), default=-1)


def _by_message(text: str) -> int:
    return FORCED if FAULT.search(text) else _by_words(text)
