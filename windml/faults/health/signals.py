"""Which columns are monitored, and which tell how the turbine was run."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from windml.errors import InputError
from windml.faults.logs.categories import plain

WORDS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
POWER, WIND = "power", "wind_speed"


def says(kind: str, text: str) -> bool:
    """Tell whether a header or a remark has one of some words."""
    return bool(re.search(WORDS[kind], plain(str(text))))


def is_air(header: str) -> bool:
    """Tell whether a column is the outside temperature."""
    is_ambient = says("ambient", header) and not says("inside", header)
    return says("temperature", header) and (says("outside", header) or is_ambient)


def names_part(remark: str) -> list[str]:
    """Return the patterns of the parts that a logbook's entry names."""
    return [part for part in WORDS["parts"] if re.search(part, plain(remark))]


@dataclass(frozen=True)
class Roles:
    """The monitored ``signals``, and the ``conditions``, of which the first is the power."""

    signals: list[str]
    conditions: list[str]

    @classmethod
    def choose(
        cls, scada: pd.DataFrame, signals: Sequence[str] | None, conditions: Sequence[str] | None
    ) -> Self:
        """Check those that a user named, and pick the others by their headers."""
        numbers = [name for name, cells in scada.items() if cells.dtype.kind in "fiu"]
        named = [
            [each] if isinstance(each, str) else list(each or []) for each in (signals, conditions)
        ]
        if absent := [name for name in (POWER, *named[0], *named[1]) if name not in numbers]:
            raise InputError(f"The SCADA data has no numbers for {absent}. It has: {numbers}.")
        if both := set(named[0]) & set(named[1]):
            raise InputError(
                f"{sorted(both)} cannot be both monitored and a condition, as the model would "
                "follow its fault. Name it once."
            )
        means = [
            n for n in numbers if not says("left_out", str(n)) and scada[n].min() < scada[n].max()
        ]
        heat = [name for name in means if says("temperature", str(name))]
        air = sorted(filter(is_air, heat), key=lambda name: not says("outside", name))[:1]
        watched = named[0] or [name for name in heat if not is_air(name) and name not in named[1]]
        if not (watched := [name for name in dict.fromkeys(watched) if name != POWER]):
            raise InputError(
                f"None of the columns {numbers} is a component's temperature that varies. Export "
                "those too, or name them with signals= (--signal)."
            )
        running = [n for n in means if n == WIND or (says("conditions", str(n)) and n not in heat)]
        given = dict.fromkeys([POWER, *(named[1] or [*running, *air])])
        return cls(watched, [name for name in given if name not in watched])

    @property
    def air(self) -> str | None:
        """The condition that is the outside temperature."""
        return next(filter(is_air, self.conditions), None)

    def concerned(self, remark: str) -> list[str]:
        """Return the signals of the parts that a logbook's entry names; of none, all."""
        parts = names_part(remark)
        named = [name for name in self.signals if any(re.search(p, plain(name)) for p in parts)]
        return named if parts else self.signals
