"""Which of a log's events are stops."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from windml.arrays import Flags, Integers
from windml.datasets.tables.values import to_flags, to_text
from windml.errors import InputError, check_choice
from windml.faults.logs.categories import is_stop
from windml.faults.stoppages.kinds import FORCED, KIND_OF_STATE, KINDS, REQUESTED, UNPLANNED, states

Patterns = str | Iterable[str | int] | None
Kinds = str | Iterable[str] | None
AFTER_EXCLUDED = pd.Timedelta("10min")


def as_list(patterns: Patterns) -> list[str]:
    """Return codes or patterns as a list of text."""
    entries = [patterns] if isinstance(patterns, str | int) else patterns
    return [] if entries is None else [str(entry) for entry in entries]


def matches(log: pd.DataFrame, patterns: Patterns, columns: Iterable[str]) -> Flags:
    """Find the rows that any entry names: as their code, or else as words or a regex in a text."""
    entries = as_list(patterns)
    found = log["code"].isin(entries).to_numpy(copy=True)
    codes = set(log["code"][found].unique())
    searches = list(filter(None, (_search(entry) for entry in entries if entry not in codes)))
    hits = []
    for column in columns if searches else ():
        position, texts = pd.factorize(log[column])
        hit = [
            any(search.search(str(text)[:500]) for search in searches) for text in texts.tolist()
        ]
        hits.append(np.isin(position, np.flatnonzero(hit)))
    # A category such as "Faults and warnings" on every row says nothing of one alarm.
    telling = [hit for hit in hits if hit.any() and not hit.all()]
    return np.asarray(np.any([found, *(telling or hits)], axis=0))


def _search(entry: str) -> re.Pattern[str] | None:
    if re.search(r"[\^$|*+?\[\\]", entry):
        try:
            return re.compile(entry, re.IGNORECASE)
        except re.error as error:
            raise InputError(
                f"{entry!r} is neither a code of the log nor a regular expression ({error})."
            ) from None
    if entry >= "\u3000":  # Chinese and Japanese put no space between words.
        return re.compile(re.escape(entry))
    # A bare number is a code that happens not to occur, not a reading in some message.
    is_words = any(mark.isalpha() for mark in entry)
    return re.compile(rf"(?<!\w){re.escape(entry)}(?!\w)", re.IGNORECASE) if is_words else None


def marked_rows(log: pd.DataFrame, stops: Patterns) -> Flags:
    """Mark the stops of every kind: those that are named, or else those that the log marks."""
    if as_list(stops):
        texts = [name for name in ("code", "message", "category") if name in log]
        return matches(log, stops, texts)
    if "stop" not in log:
        return np.zeros(len(log), bool)
    flags = log["stop"] if log["stop"].dtype == bool else to_flags(to_text(log["stop"]))
    return np.asarray(flags.to_numpy(bool, na_value=False))


def excluded_rows(log: pd.DataFrame, exclude: Patterns) -> Flags:
    """Mark the events that are named as planned or manual, and what follows one closely."""
    if not as_list(exclude):
        return np.zeros(len(log), bool)
    texts = [name for name in log.columns.drop("turbine") if log[name].dtype.kind == "O"]
    latest = log["time"].where(matches(log, exclude, texts)).groupby(log["turbine"]).ffill()
    return np.asarray((log["time"] - latest <= AFTER_EXCLUDED).to_numpy())


def stop_states(log: pd.DataFrame, stop: Flags, exclude: Patterns) -> Integers:
    """Return the IEC state of each of the marked rows. What is excluded is no forced outage."""
    found = states(log[stop])
    return np.where(excluded_rows(log, exclude)[stop] & (found == FORCED), REQUESTED, found)


def stop_rows(log: pd.DataFrame, stops: Patterns, exclude: Patterns, kinds: Kinds = None) -> Flags:
    """Mark the stops whose risk is asked for.

    Without ``kinds``, they are the log's unplanned stops, or all those that ``stops`` names.
    """
    stop = marked_rows(log, stops) & ~excluded_rows(log, exclude)
    wanted = as_list(kinds) or list(KINDS if as_list(stops) else [UNPLANNED])
    for kind in wanted:
        check_choice("Each of kinds", kind, KINDS)
    if set(wanted) != set(KINDS):
        stop[stop] = np.isin(KIND_OF_STATE[states(log[stop])], wanted)
    return stop


def no_stops(log: pd.DataFrame) -> InputError:
    """Return the error for a log that marks no stops, with the events that sound like some."""
    texts = log.get("message", log["code"]).value_counts().index[:2000]
    likely = [text for text in texts if is_stop(str(text))][:5]
    hint = f" The commonest that sound like stops are {likely}." if likely else ""
    return InputError(
        "The log marks no stops. Say which events are stops with stops= (--stop), as codes or "
        f"patterns.{hint}"
    )


def require_marked(log: pd.DataFrame, stops: Patterns) -> Flags:
    """Mark the stops of every kind, and explain if the log cannot tell any."""
    stop = marked_rows(log, stops)
    if as_list(stops) and not stop.any():
        common = log["code"].value_counts().index[:8].tolist()
        raise InputError(f"No event matches stops={as_list(stops)}. The codes include {common}.")
    if not as_list(stops) and "stop" not in log:
        raise no_stops(log)
    return stop


def require_stops(
    log: pd.DataFrame, stops: Patterns, exclude: Patterns, kinds: Kinds = None
) -> Flags:
    """Return `stop_rows`, and explain if there are none."""
    if (stop := stop_rows(log, stops, exclude, kinds)).any():
        return stop
    if not require_marked(log, stops).any():
        raise no_stops(log)
    if stop_rows(log, stops, None, kinds).any():
        raise InputError(f"exclude={as_list(exclude)} removes every stop. Narrow it (--exclude).")
    raise InputError(
        f"None of the log's stops is {' or '.join(as_list(kinds) or [UNPLANNED])}. Name other "
        f"kinds with kinds= (--kind), from {', '.join(KINDS)}."
    )
