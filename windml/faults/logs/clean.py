"""From a log's rows to the events that a model sees."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from windml.arrays import Floats, Integers, Rows
from windml.core.model_file import State
from windml.errors import InputError, as_seconds, check_range
from windml.faults.logs.codes import blade_groups, mask_readings
from windml.faults.seconds import to_seconds

MAX_CODES = 5000


@dataclass(frozen=True)
class Cleaning:
    """How a log is cleaned. The defaults drop no code, and keep the count of repeats.

    Parameters
    ----------
    merge_blades : bool
        Whether codes whose texts differ only in the blade become one code.
    repeats : str or None
        A code that follows itself within this time is counted into the earlier event.
        ``"all"`` collapses repeats after any time, and None keeps them apart.
    chatter : str or None
        A code that recurs within this time is dropped, even with other codes in between.
    min_count : int
        Codes seen fewer times in training are dropped.
    per_turbine : bool
        Whether ``min_count`` has to be reached in every turbine, as in the article.

    Examples
    --------
    >>> Cleaning(chatter="1min").repeats
    '10min'
    """

    merge_blades: bool = True
    repeats: str | None = "10min"
    chatter: str | None = None
    min_count: int = 1
    per_turbine: bool = False


@dataclass(frozen=True)
class Events:
    """Cleaned events as arrays, turbine after turbine and each in order of time."""

    row: NDArray[np.intp]  # In the log.
    bounds: NDArray[np.intp]  # Where each turbine's events start, and where the last ones end.
    turbine: NDArray[np.int32]  # In the vocabulary; one past its end for an unknown turbine.
    code: NDArray[np.int32]  # Likewise.
    seconds: NDArray[np.float64]
    count: NDArray[np.int32]
    wind_speed: NDArray[np.float32]
    power: NDArray[np.float32]

    @property
    def latest(self) -> NDArray[np.intp]:
        """The position of each turbine's last event."""
        return self.bounds[1:] - 1

    def first(self, positions: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return where the turbine of each position starts."""
        return self.bounds[np.searchsorted(self.bounds, positions, side="right") - 1]

    def with_future(self, length: int) -> NDArray[np.intp]:
        """Return the positions that are followed by at least ``length`` events of their turbine."""
        followed = np.ones(len(self.row), bool)
        for back in range(length):
            followed[np.maximum(self.latest - back, self.bounds[:-1])] = False
        return np.flatnonzero(followed)


@dataclass
class Vocabulary:
    """What cleaning learned: codes from commonest to rarest, turbines, and merged codes."""

    codes: list[str]
    turbines: list[str]
    merged: dict[str, str] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    signals: list[str] = field(default_factory=list)

    @classmethod
    def learn(cls, log: pd.DataFrame, cleaning: Cleaning) -> tuple[Self, State]:
        """Learn from a log, and report what cleaning does to it."""
        check_range("min_count", cleaning.min_count, 1)
        firsts = log.loc[~log["code"].duplicated()].set_index("code", drop=False)
        if len(firsts) > MAX_CODES:
            raise InputError(
                f"The log has {len(firsts):,} codes, over the limit of {MAX_CODES:,}. If they "
                "hold readings, read that column as the message (--column message=HEADER)."
            )
        texts = {
            code: code if pd.isna(text) else str(text)
            for code, text in firsts.get("message", firsts["code"]).items()
        }
        merged = blade_groups(texts) if cleaning.merge_blades else {}
        codes = sorted({merged.get(code, code) for code in texts})
        signals = [name for name in ("wind_speed", "power") if name in log and log[name].count()]
        everything = cls(codes, sorted(log["turbine"].unique()), merged)
        events = everything.clean(log, replace(cleaning, min_count=1))
        shape = (len(everything.turbines), len(codes))
        counts = np.bincount(events.turbine * shape[1] + events.code, minlength=shape[0] * shape[1])
        counts = counts.reshape(shape)
        total = counts.sum(axis=0)
        if cleaning.per_turbine and cleaning.min_count > 1:
            enough = counts.min(axis=0) >= cleaning.min_count
        else:
            enough = total >= cleaning.min_count
        kept = [codes[i] for i in np.argsort(-total, kind="stable") if enough[i]]
        if len(kept) < 2:
            where = " in every turbine" if cleaning.per_turbine else ""
            raise InputError(
                f"The log has too few events: only {len(kept)} of its {len(codes)} codes occur "
                f"{cleaning.min_count} times or more{where}. "
                "Use a longer export, or lower min_count (--min-count)."
            )
        messages = {
            merged.get(c, c): text
            for c, text in texts.items()
            if c not in (text, mask_readings(text))
        }
        report = {
            "rows": len(log),
            "merged_blade_codes": merged,
            "rows_dropped_as_chatter": len(log) - int(events.count.sum()),
            "rows_counted_as_repeats": int(events.count.sum()) - len(events.row),
            "rare_codes_dropped": {codes[i]: int(total[i]) for i in np.flatnonzero(~enough)},
        }
        return cls(kept, everything.turbines, merged, messages, signals), report

    def clean(self, log: pd.DataFrame, cleaning: Cleaning, latest: int | None = None) -> Events:
        """Clean a log that is in order of time. No event depends on a row after the next one.

        With ``latest``, only so many of each turbine's last events are sure to be there.
        """
        turbine, names = pd.factorize(log["turbine"].array, sort=True)
        rows = np.argsort(turbine.astype(np.min_scalar_type(len(names))), kind="stable")
        sizes, turbines = np.bincount(turbine), _positions(self.turbines, names.tolist())
        # Chatter can reach back to any row. Repeats make rows fewer events, by an unknown factor.
        length = len(log) if latest is None or cleaning.chatter else 3 * latest // 2 + 1
        while length < sizes.max():
            ends = zip(np.cumsum(sizes), sizes.clip(max=length), strict=True)
            tails = np.concatenate([rows[end - size : end] for end, size in ends])
            events = self._events(log, cleaning, tails, turbine[tails], turbines)
            found = np.bincount(turbine[events.row], minlength=len(sizes))
            if (found[sizes > length] > (latest or 0)).all():
                return events
            length *= 4
        events = self._events(log, cleaning, rows, turbine[rows], turbines)
        if not len(events.row):
            raise InputError("None of the log's codes is known to the model. Train on this log.")
        return events

    def _events(
        self,
        log: pd.DataFrame,
        cleaning: Cleaning,
        rows: Rows,
        turbine: Integers,
        known_turbines: NDArray[np.int32],
    ) -> Events:
        """Clean some rows, which come turbine after turbine."""
        is_few = 4 * len(rows) < len(log)
        raw, raw_names = pd.factorize(log["code"].array.take(rows) if is_few else log["code"].array)
        merged = [self.merged.get(name, name) for name in raw_names.tolist()]
        names = list(dict.fromkeys(merged))
        code = _positions(names, merged)[raw if is_few else raw[rows]]
        known, seconds = _positions(self.codes, names), to_seconds(log["time"].array.take(rows))
        kept = np.arange(len(rows))
        if cleaning.chatter:
            by_code = np.argsort(code, kind="stable")
            within = as_seconds("chatter", cleaning.chatter)
            kept = np.sort(by_code[~_follows_itself(by_code, turbine, code, seconds, within)])
        if cleaning.min_count > 1:
            kept = kept[known[code[kept]] < len(self.codes)]
        starts = np.arange(len(kept))
        if cleaning.repeats:
            within = (
                np.inf if cleaning.repeats == "all" else as_seconds("repeats", cleaning.repeats)
            )
            starts = np.flatnonzero(~_follows_itself(kept, turbine, code, seconds, within))
        count, kept = np.diff(starts, append=len(kept)).astype(np.int32), kept[starts]
        row, turbine = rows[kept], turbine[kept]

        def signal(name: str) -> NDArray[np.float32]:
            if name in self.signals and name in log:
                return np.asarray(log[name].array[row].to_numpy(np.float32, na_value=np.nan))
            return np.full(len(row), np.nan, np.float32)

        return Events(
            row,
            np.flatnonzero(np.diff(turbine, prepend=-1, append=-1)),
            known_turbines[turbine],
            known[code[kept]],
            seconds[kept],
            count,
            signal("wind_speed"),
            signal("power"),
        )

    def knows(self, code: str) -> bool:
        """Tell whether a code is predicted, under its own name or a merged one."""
        return self.merged.get(code, code) in self.codes

    def name(self, codes: pd.Series) -> pd.Series:
        """Return a log's codes as the model names them."""
        return codes.replace(self.merged) if self.merged else codes


def _positions(known: list[str], names: list[str]) -> NDArray[np.int32]:
    position = {name: number for number, name in enumerate(known)}
    return np.array([position.get(name, len(known)) for name in names], np.int32)


def _follows_itself(
    rows: NDArray[np.intp], turbine: Integers, code: Integers, seconds: Floats, within: float
) -> NDArray[np.bool_]:
    follows = np.zeros(len(rows), bool)
    same = (np.diff(turbine[rows]) == 0) & (np.diff(code[rows]) == 0)
    follows[1:] = same & (np.diff(seconds[rows]) <= within)
    return follows
