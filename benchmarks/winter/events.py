"""Score the events that `icing.monitor` finds in the generated month."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.measure import show, show_spread
from benchmarks.winter.ice import ICES
from benchmarks.winter.month import Camera, plan
from benchmarks.winter.scores import adapted
from benchmarks.winter.weather import WEATHER
from windml import icing

MINUTE, ON_TIME = pd.Timedelta("1min"), 15


def match(table, events):
    """Return a row for each true event of a `plan`, and a summary of the reported ``events``.

    A report is false if it overlaps no true event. Further reports of one event are repeats, and
    one that runs on after the ice has gone shows in the error of its end.
    """
    reported = events[events.kind == "ice"].sort_values("start")
    false, rows = pd.Series(True, reported.index), []
    for event, truth in table[(table.event >= 0) & table.blade].groupby("event"):
        start, end = truth.time.iloc[[0, -1]]
        overlaps = (reported.start <= end) & (reported.end >= start)
        false &= ~overlaps
        row = {"start": start, "ice": list(ICES)[event % len(ICES)], "weather": truth.kind.iloc[0]}
        row["reports"] = int(overlaps.sum())
        if overlaps.any():
            row["start error, min"] = (reported.start[overlaps].min() - start) / MINUTE
            row["end error, min"] = (reported.end[overlaps].max() - end) / MINUTE
        rows.append(row)
    errors = [abs(row["start error, min"]) for row in rows if row["reports"]]
    summary = {
        "events": len(rows),
        "found": len(errors),
        f"within {ON_TIME} min": sum(error <= ON_TIME for error in errors),
        "repeats": sum(max(row["reports"] - 1, 0) for row in rows),
        "false": int(false.sum()),
        # Any report that reaches into the control, even one that began with real ice.
        "in control": int((reported.end >= table.time[table.control].min()).sum()),
    }
    return rows, summary | ({"worst start error, min": max(errors)} if errors else {})


def score_month(model, side="test", kinds=tuple(WEATHER), days=30, events=6, seed=0, every=1):
    """Run `icing.monitor` with a fitted model over a month, and return what `match` does."""
    table = plan(days, events, kinds, seed)[::every]
    with tempfile.TemporaryDirectory() as folder:
        paths = Camera(side, seed).write(table, Path(folder))
        return match(table, icing.monitor(model, paths, times=list(table.time)).events)


def quality(seeds, tiny=False):
    """Adapt to envA without masks, and monitor a month made from its test side."""
    size, summaries = {"days": 3, "events": 1, "every": 6} if tiny else {}, []
    for seed in seeds:
        rows, summary = score_month(adapted("envA", seed, tiny=tiny), seed=seed, **size)
        show(f"The true events, seed {seed}", rows)
        summaries.append({"site": "envA"} | summary)
    show_spread("A generated month, whose last third has no ice", summaries, "site")
