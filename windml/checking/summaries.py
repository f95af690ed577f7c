"""What each kind of input holds, as its own reader gives it. A domain is imported on demand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import pandas as pd

import windml
from windml.datasets.tables.read import TableOptions
from windml.errors import OnError, WindmlError
from windml.files import list_files

Summary = dict[str, object]
Result = TypeVar("Result")
MAX_LISTED = 20


@dataclass(frozen=True)
class Input:
    """A file or folder, or the files of one radar volume, and how to read it."""

    paths: Sequence[Path]
    options: TableOptions
    on_error: OnError

    @property
    def path(self) -> Path:
        """The path that it goes by."""
        return self.paths[0]


def _log(given: Input) -> Summary:
    log = windml.faults.read_log(given.path, on_error=given.on_error, **given.options)
    return {
        "events": len(log),
        "turbines": _counts(log["turbine"]),
        "codes": log["code"].nunique(),
        **({"stops": int(log["stop"].sum())} if "stop" in log else {}),
        **({"with_an_end": int(log["end"].count())} if "end" in log else {}),
        **_period(log["time"]),
        "rows": log.attrs["rows"],
    }


def _scada(given: Input) -> Summary:
    scada = windml.faults.read_scada(given.path, **given.options)
    interval = (scada["end"] - scada["time"]).median()
    steps = scada.groupby("turbine")["time"].diff().dropna()
    return {
        "rows": len(scada),
        "turbines": _counts(scada["turbine"]),
        **_period(scada["time"]),
        "interval_seconds": interval.total_seconds(),
        "regular_share": float((steps == interval).mean()) if len(steps) > 1 else 0.0,
        "signals": _ranges(scada.select_dtypes("number")),
    }


def _turbines(given: Input) -> Summary:
    turbines = windml.clutter.read_turbines(given.path, **given.options)
    return {
        "turbines": len(turbines),
        "with_a_commissioning_date": int(turbines["commissioned"].count()),
        "values": _ranges(turbines.select_dtypes("number")),
    }


def _temperatures(given: Input) -> Summary:
    from windml.icing.monitoring.temperature import read_temperature

    air = read_temperature(given.path, given.options)
    return {**_period(air.index.to_series()), "values": _ranges(air.to_frame("degrees Celsius"))}


def _images(given: Input) -> Summary:
    images = windml.datasets.read_images(
        given.path, copies=False, backgrounds=0, on_error=given.on_error, **given.options
    )
    return {
        "samples": len(images),
        **({"boxes": int(images["box"].count())} if "box" in images else {}),
        "classes": _counts(images["label"].explode()),
        **({"groups": images["group"].nunique()} if "group" in images else {}),
        **({"splits": _counts(images["split"])} if "split" in images else {}),
    }


def _photos(given: Input) -> Summary:
    from windml.datasets.images.exif import read_exif

    def describe(file: Path) -> Summary:
        size = "{} x {}".format(*windml.datasets.open_image(file).size)
        return {"size": size, **read_exif(file)}

    described = list(_each(describe, list_files(given.path), given.on_error))
    photos = pd.DataFrame(described, columns=["size", "time", "latitude"])
    return {
        "photos": len(photos),
        "sizes": _counts(photos["size"]),
        "with_a_time": int(photos["time"].count()),
        "with_a_position": int(photos["latitude"].count()),
        **_period(pd.to_datetime(photos["time"])),
    }


def _video(given: Input) -> Summary:
    from windml.icing.monitoring.frames import timed_frames

    frames = timed_frames(given.path, None, None, every=60, at_least=64, on_error=given.on_error)
    times = pd.Series([frame.time for frame in frames])
    return {"frames_a_minute_apart": len(times), **_period(times)}


def _radargrams(given: Input) -> Summary:
    def shape(file: Path) -> str:
        return "{} x {}".format(*windml.tower_radar.read_radargram(file).shape)

    passes = windml.tower_radar.read_passes(given.path, on_error=given.on_error, **given.options)
    shapes = pd.Series(list(_each(shape, list(map(Path, passes["path"])), given.on_error)))
    return {
        "radargrams": len(shapes),
        "ramps_by_range_bins": _counts(shapes),
        **{f"{name}s": _counts(passes[name]) for name in ("label", "turbine") if name in passes},
        **(_period(passes["time"]) if "time" in passes else {}),
        "conditions": _ranges(passes.select_dtypes("number")),
    }


def _radar(given: Input) -> Summary:
    from windml.checking.radar import describe_volume

    return describe_volume(given.paths)


def _model(given: Input) -> Summary:
    return dict(windml.info(given.path))


READERS: dict[str, Callable[[Input], Summary]] = {
    "log": _log,
    "scada": _scada,
    "turbines": _turbines,
    "temperatures": _temperatures,
    "labels": _images,
    "images": _images,
    "photos": _photos,
    "video": _video,
    "radargrams": _radargrams,
    "radar": _radar,
    "model": _model,
}


def _each(read: Callable[[Path], Result], files: list[Path], on_error: OnError) -> Iterator[Result]:
    for file in files:
        try:
            yield read(file)
        except (WindmlError, OSError) as error:
            on_error(error)


def _counts(values: pd.Series) -> dict[str, int]:
    """Count the most frequent values, and the others together."""
    counts = values.dropna().astype(str).value_counts()
    listed = {str(name): int(count) for name, count in counts[:MAX_LISTED].sort_index().items()}
    if len(others := counts[MAX_LISTED:]):
        listed[f"{len(others):,} others"] = int(others.sum())
    return listed


def _period(times: pd.Series) -> Summary:
    return {"period": f"{times.min()} to {times.max()}"} if times.count() else {}


def _ranges(numbers: pd.DataFrame) -> list[Summary]:
    return [
        {"name": name, "count": int(x.count()), "lowest": float(x.min()), "highest": float(x.max())}
        for name, x in numbers.items()
        if x.count()
    ]
