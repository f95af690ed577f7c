"""A camera's frames with their times, from image files or from video."""

import math
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from windml.datasets.images.decode import (
    IMAGE_SUFFIXES,
    ImageLike,
    Images,
    is_path,
    list_images,
    list_samples,
    open_image,
)
from windml.datasets.images.exif import read_exif
from windml.errors import InputError, OnError, WindmlError, check_file
from windml.files import PathLike

if TYPE_CHECKING:
    from av import VideoFrame

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".ts")
VIDEO_FORMATS = "mov,avi,matroska,mpeg,mpegts"  # Not playlists, which could name other addresses.
DAY = r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)"
STAMP = re.compile(
    DAY + r"(?:[ _]at[ _]|[-_T ]{0,3})(\d\d|(?<!\d)\d(?=[-.:h]))[-_.:h]?(\d\d)"
    r"(?:[-_.:m]?(\d\d)|(?!\d))(?:[-_\s]?([AaPp])[Mm](?![A-Za-z]))?"
)
CHANNEL = re.compile(r"(?<=\d\d)_\d\d(?=_(?:\d{6}|\d\d-\d\d-\d\d)(?!\d))")  # After the day.
Time = datetime | np.datetime64 | str


class Frame(NamedTuple):
    """A frame's file or position, its time, and its image if that could be decoded."""

    name: str | int
    time: pd.Timestamp
    image: Image.Image | None


def time_in_name(path: PathLike) -> pd.Timestamp | None:
    """Read a time such as ``2024-01-31_06-30-00``, ``20240131T0630`` or Unix seconds."""
    file = Path(path)
    stem = file.stem
    if (day := re.search(DAY, stem)) and (channel := CHANNEL.match(stem, day.end())):
        stem = stem[: day.end()] + stem[channel.end() :]
    for text in (stem, "_".join([*file.parts[-4:-1], stem])):
        for match in STAMP.finditer(text):
            parts = [int(part or 0) for part in match.groups()[:6]]
            if match[7] and parts[3] <= 12:
                parts[3] = parts[3] % 12 + (12 if match[7] in "Pp" else 0)
            try:
                return pd.Timestamp(*parts)
            except ValueError:
                continue
    unix = re.search(r"(?<!\d)1\d{9}(?=(\d{3})?(?!\d))", file.stem)
    return pd.Timestamp(int(unix[0]), unit="s") if unix else None


def timed_frames(
    source: Images,
    times: Iterable[Time] | None,
    start: Time | None,
    every: float,
    at_least: int | None,
    on_error: OnError,
) -> Iterator[Frame]:
    """Yield frames. One that cannot be decoded is reported, and comes with no image."""
    samples: list[ImageLike]
    if is_path(source):
        source = [source]
    if isinstance(source, list | tuple) and all(map(is_path, source)):
        samples = list_samples(source, IMAGE_SUFFIXES + VIDEO_SUFFIXES)
    else:
        samples = list_images(source)
    given = [None] * len(samples) if times is None else list(pd.DatetimeIndex(times))
    if len(given) != len(samples):
        raise InputError(f"There are {len(given)} times for {len(samples)} frames.")
    videos = [s for s in samples if is_path(s) and Path(s).suffix.lower() in VIDEO_SUFFIXES]
    if start is not None and times is None and len(videos) > 1:
        raise InputError(
            f"One start cannot serve {len(videos)} videos. Name them like "
            "2024-01-31_06-30-00.mp4 and leave it out, or give one video at a time."
        )
    for number, (sample, time) in enumerate(zip(samples, given, strict=True)):
        name: str | int = str(sample) if is_path(sample) else number
        image = None
        try:
            if is_path(sample) and Path(sample).suffix.lower() in VIDEO_SUFFIXES:
                yield from _video(Path(sample), time or start, every)
                continue
            if time is None and is_path(sample):
                time = time_in_name(sample)  # It stays if the file cannot be opened.
                time = read_exif(sample, time)["time"]
            if pd.isna(time):
                raise InputError(
                    f"Frame {name} has no time, in EXIF or in its name. Name it like "
                    "2024-01-31_06-30-00.jpg. In Python, you can also give times=."
                )
            image = open_image(sample, at_least=at_least)
        except WindmlError as error:
            on_error(error)
        if pd.notna(time):
            yield Frame(name, pd.Timestamp(time), image)


def _video(path: Path, start: Time | None, every: float) -> Iterator[Frame]:
    import av

    check_file(path, 1 << 40)
    try:
        with av.open(str(path), options={"format_whitelist": VIDEO_FORMATS}) as container:
            if (begin := start or time_in_name(path)) is None:
                raise InputError(
                    f"{path} has no time in its name. Name it like 2024-01-31_06-30-00.mp4, or "
                    "give its start with start= (--start)."
                )
            stream, due = container.streams.video[0], 0.0
            interval = 1 / float(stream.guessed_rate or stream.average_rate)
            for seconds, frame in _with_seconds(container.decode(stream), interval):
                if seconds >= due - 1e-6:
                    due = seconds + every
                    yield Frame(
                        f"{path}#t={seconds:g}",
                        pd.Timestamp(begin) + pd.Timedelta(round(seconds, 6), "s"),
                        frame.to_image().rotate(frame.rotation, expand=True),
                    )
    except (av.FFmpegError, IndexError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is no video ({error}). Copy it again.") from error


def _with_seconds(
    frames: Iterable["VideoFrame"], interval: float
) -> Iterator[tuple[float, "VideoFrame"]]:
    """Count the seconds from the first frame, and go on counting where the timestamps restart."""
    seconds, first, last = -interval, math.inf, math.inf
    for frame in frames:
        if frame.time is None:
            seconds += interval
        # A step back by a few frames is only their order of decoding.
        elif frame.time <= first or frame.time < last - 8 * interval:
            seconds, first, last = seconds + interval, frame.time, frame.time
        else:
            seconds, last = seconds + frame.time - last, frame.time
        yield seconds, frame
