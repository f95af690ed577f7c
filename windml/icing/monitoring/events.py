"""From a camera's labelled frames to icing events."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from windml.errors import check_range, counted, warn
from windml.icing.park import BACKGROUND, BLADE, ICE, UNUSABLE

TOO_WARM = 5.0  # Degrees Celsius. Ice may linger above this, but does not form.
SILENCE = 10  # Times the usual gap between frames, from which the camera counts as off.
SEVERITY = {"light": 0.0, "moderate": 1 / 3, "heavy": 2 / 3}
EVENT = ["kind", "start", "end", "frames", "peak_share", "severity", "closed"]
BREAK = 3  # Unusable frames, or usual gaps between frames, across which none confirms another.


def _runs(marked: pd.Series) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.r_[0, marked.to_numpy(int), 0]))
    return [slice(*pair) for pair in edges.reshape(-1, 2).tolist()]


def find_events(frames: pd.DataFrame, *, window: int = 5) -> pd.DataFrame:
    """Join classified frames into icing events and unknown intervals.

    Only frames that show a blade count. An event runs from its first iced frame to its last, so
    that a night or fog neither ends nor extends it. It starts only at a frame that another soon
    confirms, and not in air above 5 °C.

    Parameters
    ----------
    frames : pandas.DataFrame
        ``time`` and ``label``, and optionally ``share`` and ``temperature``.
    window : int
        Each frame takes the majority of so many, which outvotes single wrong ones. Fewer clean
        frames than this do not part two events.

    Returns
    -------
    pandas.DataFrame
        ``kind``, which is ``"ice"`` or ``"unknown"``, ``start``, ``end`` and the number of
        ``frames``. Ice also has its ``peak_share`` of the blade, a ``severity`` by thirds of
        that, and whether ``window`` clean frames have ``closed`` it.

    Examples
    --------
    >>> labels = 3 * ["ice"] + ["blade", "unusable", "ice", "ice"] + 3 * ["blade"]
    >>> find_events(pd.DataFrame({"time": range(10), "label": labels}))[["kind", "start", "end"]]
          kind  start  end
    0      ice      0    6
    1  unknown      4    4
    """
    check_range("window", window, 1)
    frames = frames.sort_values("time", kind="stable", ignore_index=True)
    frames = frames.reindex(columns=["time", "label", "share", "temperature"])
    unknown = [("unknown", *interval, np.nan, None, None) for interval in _unknown(frames)]
    events = pd.DataFrame([*_icing(frames, window), *unknown], columns=EVENT)
    return events.sort_values("start", kind="stable", ignore_index=True)


def _long_gaps(times: pd.Series, factor: float) -> pd.Series:
    gaps = times.diff()
    return gaps > factor * gaps[times != times.shift()].quantile(0.9)


def _icing(frames: pd.DataFrame, window: int) -> Iterator[tuple[object, ...]]:
    seen, overruled = frames[frames["label"].isin([BLADE, ICE])], 0
    if seen.empty:
        return
    blind = (frames["label"] == UNUSABLE).cumsum()[seen.index].diff() >= BREAK
    silent = _long_gaps(frames["time"], BREAK).cumsum()[seen.index].diff() > 0
    flagged, stretch = seen["label"] == ICE, (blind | silent).cumsum()
    near = flagged.groupby(stretch).rolling(window, center=True, min_periods=1).sum().to_numpy()
    confirmed = flagged & (near >= min(2, window))
    # Brief clearings in fog show one frame each, so a whole window of ice counts across them.
    confirmed |= (flagged & ~confirmed)[::-1].rolling(window).sum()[::-1] == window
    # A majority of the whole window, so that later frames never take an event back.
    need = min(window // 2 + 1, max(len(seen), 2))
    steady = flagged.rolling(window, center=True, min_periods=1).sum().to_numpy() >= need
    spells: list[slice] = []
    for run in _runs(flagged | steady):
        if spells and run.start - spells[-1].stop < window and confirmed.iloc[run].any():
            spells[-1] = slice(spells[-1].start, run.stop)
        elif steady[run].any() and confirmed.iloc[run].any():
            spells.append(run)
    for spell in spells:
        iced = seen.iloc[spell][flagged.iloc[spell] & confirmed.iloc[spell].cummax()]
        begun = (~(iced["temperature"] > TOO_WARM)).cummax().to_numpy(bool)
        iced, overruled = iced[begun], overruled + (~begun).sum()
        if len(iced):
            peak = iced["share"].rolling(min(3, len(iced))).median().max()
            severity = next((name for name, low in reversed(SEVERITY.items()) if peak >= low), None)
            yield (
                ICE,
                *iced["time"].iloc[[0, -1]],
                len(iced),
                peak,
                severity,
                len(seen) - spell.stop >= window,
            )
    if overruled:
        warn(
            f"No event holds {counted(overruled, 'iced frame')}, as the air was above {TOO_WARM} "
            "°C. If the temperatures are in °F, say so in their header."
        )


def _unknown(frames: pd.DataFrame) -> Iterator[tuple[object, object, int]]:
    """Yield the start, end and frames of each interval in which nothing is known of the blade."""
    times, labels = frames["time"], frames["label"]
    spacing = np.diff(np.flatnonzero(labels[labels != UNUSABLE] != BACKGROUND))
    longest = SILENCE * (np.median(spacing) if len(spacing) else 1)
    empty = [run for run in _runs(labels == BACKGROUND) if run.stop - run.start >= longest]
    for run in _runs(labels == UNUSABLE) + empty:
        yield times[run.start], times[run.stop - 1], run.stop - run.start
    for at in times.index[_long_gaps(times, SILENCE)]:
        yield times[at - 1], times[at], 0
