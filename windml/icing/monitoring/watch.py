"""Watching one camera: from its frames to a table, pictures and events."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Unpack

import numpy as np
import pandas as pd

from windml.datasets.images.decode import Images
from windml.datasets.tables.read import TableOptions, TableSource
from windml.errors import InputError, OnError, as_seconds, warn
from windml.icing.detector import IceDetector
from windml.icing.finder import IceFinder
from windml.icing.judgement import Judgement
from windml.icing.monitoring.events import find_events
from windml.icing.monitoring.frames import Frame, Time, timed_frames
from windml.icing.monitoring.lens import LensWatch
from windml.icing.monitoring.pictures import Album
from windml.icing.monitoring.temperature import read_temperature, temperature_at
from windml.icing.park import BLADE, ICE, UNUSABLE

BATCH = 16


@dataclass
class Monitoring:
    """The result of `monitor`.

    Attributes
    ----------
    frames : pandas.DataFrame
        In order of time: ``frame``, ``time``, ``label``, ``p_ice``, ``share``, a ``note`` on why
        a frame is unusable and, if it was given, ``temperature``.
    events : pandas.DataFrame
        From `find_events`.
    pictures : dict
        For some rows of ``frames`` with ice, a JPEG of the blade beside one with the ice outlined.

    Examples
    --------
    >>> Monitoring(pd.DataFrame(), pd.DataFrame()).events.empty
    True
    """

    frames: pd.DataFrame
    events: pd.DataFrame
    pictures: dict[int, bytes] = field(default_factory=dict, repr=False)


def monitor(
    model: IceFinder | IceDetector,
    frames: Images,
    *,
    times: Iterable[Time] | None = None,
    temperature: TableSource | pd.Series | None = None,
    start: Time | None = None,
    every: str = "1s",
    window: int = 5,
    on_error: OnError | None = None,
    **options: Unpack[TableOptions],
) -> Monitoring:
    """Classify one camera's frames, and join them into icing events.

    Parameters
    ----------
    model : IceFinder or IceDetector
        A fitted model.
    frames : path or sequence
        Images, videos, or folders of them.
    times : sequence of datetime, optional
        By default they come from EXIF or from the files' names.
    temperature : path, pandas.DataFrame or pandas.Series, optional
        Air temperature by time, in °C unless its header says °F. Times that state no zone are
        on the camera's clock.
    start : datetime-like, optional
        A video's start, unless its name has it.
    every : str
        How often to take a frame of a video.
    window : int
        As for `find_events`.
    on_error : callable, optional
        Gets the error for each frame that has no time or cannot be read. By default these give
        warnings, as long as some frame is left.
    **options
        For the temperature table, those of `windml.datasets.read_table`. ``timezone`` is also
        the camera's, and is needed if the table states a zone and the frames do not.

    Examples
    --------
    >>> from windml.icing import simulate_park
    >>> park = simulate_park(6)
    >>> times = pd.date_range("2024-01-01", periods=18, freq="10min")
    >>> monitor(IceFinder.pretrained(), park.test, times=times).events.kind.tolist()
    ['ice']
    """
    model.check_fitted()
    for label in (ICE, BLADE):
        model.labels_.column(label)  # Raises for a model of other classes.
    errors = list[Exception]()
    air = None if temperature is None else read_temperature(temperature, options)
    stream = timed_frames(
        frames,
        times,
        start,
        as_seconds("every", every),
        model.frame_size,
        on_error or errors.append,
    )
    rows, lens, album = [], LensWatch(), Album()
    for row, (frame, found) in enumerate(_judged(model, stream)):
        rows.append((frame.name, frame.time, found.label, found.p_ice, found.share, found.note))
        lens.see(row, found)
        album.see(row, frame.image, found)
    if not rows:
        raise errors[0] if errors else InputError("No frame has both a picture and a time.")
    for error in errors:
        warn(str(error))
    table = pd.DataFrame(rows, columns=["frame", "time", "label", "p_ice", "share", "note"])
    table.loc[sorted(lens.stuck), "label":"note"] = [UNUSABLE, np.nan, np.nan, "marks on the lens"]
    table = table.sort_values("time", kind="stable")
    pictures = {table.index.get_loc(row): picture for row, picture in album.pictures.items()}
    table = table.reset_index(drop=True)
    if air is not None:
        table["temperature"] = temperature_at(table["time"], air, options.get("timezone"))
        if table["temperature"].isna().all():
            raise InputError(
                f"The temperatures run from {air.index[0]} to {air.index[-1]}, and so "
                "miss the frames."
            )
    return Monitoring(table, find_events(table, window=window), pictures)


def _judged(
    model: IceFinder | IceDetector, stream: Iterator[Frame]
) -> Iterator[tuple[Frame, Judgement]]:
    """Judge frames a few at a time. One that could not be decoded is unusable."""
    while batch := list(islice(stream, BATCH)):
        answers = model.judge([frame.image for frame in batch if frame.image is not None])
        for frame in batch:
            yield frame, Judgement(note="unreadable") if frame.image is None else next(answers)
