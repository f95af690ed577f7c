"""The plot and the page of a camera's icing events."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.dates import ConciseDateFormatter
from matplotlib.figure import Figure
from PIL import Image

from windml.errors import counted
from windml.files import PathLike
from windml.icing.monitoring.events import TOO_WARM
from windml.icing.monitoring.watch import Monitoring
from windml.icing.park import BACKGROUND, BLADE, ICE, UNUSABLE
from windml.reporting.page import Card, Part, Section, write_page
from windml.reporting.style import BLUE, GREY, ORANGE, styled

SHOWN = 4  # Frames of each event.


@styled
def plot_timeline(result: Monitoring) -> Figure:
    """Draw each frame's probability of ice, the iced share, the events, and the temperature.

    Examples
    --------
    >>> import pandas as pd
    >>> from windml.icing import find_events
    >>> times = pd.date_range("2024-01-01", periods=3, freq="h")
    >>> frames = pd.DataFrame({"time": times, "label": "ice", "p_ice": 0.9, "share": 0.4})
    >>> plot_timeline(Monitoring(frames, find_events(frames))).savefig("timeline.png")
    """
    frames = result.frames
    heights = [2.5, 1] if "temperature" in frames else [2.5]
    figure = Figure(figsize=(10, 1.9 + 1.3 * len(heights)))
    panels = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)[:, 0]
    seen = frames[frames["label"].isin([BLADE, ICE])]
    panels[0].plot(seen["time"], seen["p_ice"], ".", color=BLUE, label="Probability of ice")
    panels[0].plot(seen["time"], seen["share"], "_", color=ORANGE, label="Iced share of the blade")
    for kind, colour, name in ((ICE, BLUE, "Icing event"), ("unknown", GREY, "Blade not seen")):
        for number, event in enumerate(result.events[result.events["kind"] == kind].itertuples()):
            panels[0].axvspan(
                event.start, event.end, color=colour, alpha=0.2, label=None if number else name
            )
    panels[0].set(title="Icing", ylim=(-0.04, 1.04))
    if "temperature" in frames:
        panels[1].plot(frames["time"], frames["temperature"], color=GREY)
        panels[1].axhline(0, color=GREY, linestyle=":", linewidth=1)
        panels[1].set_ylabel("Air (°C)")
    axis = panels[-1].xaxis
    axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def write_report(result: Monitoring, path: PathLike) -> None:
    """Write a page on which each event shows its frames, for a person to confirm.

    Examples
    --------
    >>> from windml.icing import IceFinder, monitor, simulate_park
    >>> times = pd.date_range("2024-01-01", periods=3, freq="h")
    >>> write_report(monitor(IceFinder.pretrained(), simulate_park(3).ice, times=times), "a.html")
    """
    frames, events = result.frames, result.events
    icing, unknown = (events[events["kind"] == kind] for kind in (ICE, "unknown"))
    sections = [Section("Summary", [_verdict(frames, icing), plot_timeline(result)])]
    for number, event in enumerate(icing.itertuples(), 1):
        sections.append(Section(f"Event {number}", _event_parts(result, event)))
    sections += _strays(result, icing)
    if len(unknown):
        reasons = [_reason(frames, *span) for span in zip(unknown.start, unknown.end, strict=True)]
        table = unknown[["start", "end", "frames"]].assign(reason=reasons)
        warning = "The blade may have been iced at these times."
        sections.append(Section("Not seen", [warning, table]))
    write_page(path, "Icing report", sections)


def _clock(time: pd.Timestamp) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def _verdict(frames: pd.DataFrame, icing: pd.DataFrame) -> str:
    counts = (
        frames["label"].value_counts().reindex([ICE, BLADE, BACKGROUND, UNUSABLE], fill_value=0)
    )
    if len(icing):
        verdict = f"{counted(len(icing), 'icing event')}."
        verdict += "" if icing["closed"].iloc[-1] else " The last had not ended when last seen."
    elif counts[ICE]:
        verdict = "No icing event, but some frames show ice. Look at them below."
    elif counts[BLADE]:
        verdict = "No icing event, while the blade could be seen."
    else:
        verdict = "The blade was not seen well enough to tell whether it is iced."
    return (
        f"{verdict} Of {counted(len(frames), 'frame')} from {_clock(frames['time'].iloc[0])} to "
        f"{_clock(frames['time'].iloc[-1])}, {counts[ICE]:,} show ice, {counts[BLADE]:,} a clean "
        f"blade and {counts[BACKGROUND]:,} no blade, and {counts[UNUSABLE]:,} are unusable."
    )


def _event_parts(result: Monitoring, event: pd.Series) -> list[Part]:
    frames = result.frames
    iced = frames[frames["time"].between(event.start, event.end) & (frames["label"] == ICE)]
    text = f"From {_clock(event.start)} to {_clock(event.end)}, in {counted(len(iced), 'frame')}."
    if pd.notna(event.peak_share):
        text += f" At its peak, {event.peak_share:.0%} of the blade was iced ({event.severity})."
    return [text + ("" if event.closed else " It has not been seen to end."), *_cards(result, iced)]


def _strays(result: Monitoring, icing: pd.DataFrame) -> list[Section]:
    """Return a section on the iced frames that belong to no event, if there are any."""
    iced = result.frames[result.frames["label"] == ICE]
    for event in icing.itertuples():
        iced = iced[~iced["time"].between(event.start, event.end)]
    if iced.empty:
        return []
    text = f"Ice was seen in {counted(len(iced), 'frame')} that too few others confirm"
    if "temperature" in iced and (warm := (iced["temperature"] > TOO_WARM).sum()):
        text += f", or that had air above {TOO_WARM:g} °C ({warm:,}; check the temperatures' unit)"
    return [Section("Ice outside events", [f"{text}.", *_cards(result, iced)])]


def _cards(result: Monitoring, iced: pd.DataFrame) -> list[Part]:
    frames, parts = result.frames, list[Part]()
    kept = iced.index[iced.index.isin(list(result.pictures))]
    for row in kept[np.unique(np.linspace(0, len(kept) - 1, min(SHOWN, len(kept))).astype(int))]:
        frame = frames.loc[row].dropna()
        facts = [f"{frame['share']:.0%} iced"] if "share" in frame else []
        facts += [f"{frame['temperature']:.1f} °C"] if "temperature" in frame else []
        picture = Image.open(io.BytesIO(result.pictures[row]))
        title = ", ".join([_clock(frame["time"]), *facts])
        parts.append(Card(title, [picture], [Path(str(frame["frame"])).name]))
    return parts


def _reason(frames: pd.DataFrame, start: pd.Timestamp, end: pd.Timestamp) -> str:
    within = frames[frames["time"].between(start, end)]
    if (within["label"] == BACKGROUND).all():
        return "no blade found"
    if (within["label"] == UNUSABLE).all():
        return "; ".join(within.get("note", pd.Series(UNUSABLE)).unique())
    return "no frames"
