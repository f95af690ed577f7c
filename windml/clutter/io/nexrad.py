"""NEXRAD Level II (message 31), decompressed and decoded only as far as the wanted cuts reach.

Py-ART, which the tests hold this to gate by gate, always unpacks the whole volume.
"""

import bz2
import struct
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from io import BufferedIOBase
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from windml.clutter.io.volume import (
    LEVEL_II,
    SAME_ANGLE,
    Cut,
    Moment,
    Packing,
    Volume,
    choose_angles,
)
from windml.cores import count_cores
from windml.errors import InputError

MAGIC = (b"AR2V", b"ARCHIVE2")
MOMENTS = {
    b"DREF": "DBZH",
    b"DVEL": "VRADH",
    b"DSW ": "WRADH",
    b"DZDR": "ZDR",
    b"DPHI": "PHIDP",
    b"DRHO": "RHOHV",
    b"DCFP": "CFP",
}
VOLUME_HEADER, MESSAGE_HEADER, FIXED_MESSAGE = 24, 28, 2432
LEGACY_RADIAL, SCAN_PLAN, MODEL_DATA, RADIAL = 1, 5, 29, 31
SURVEILLANCE = 1  # The waveform of a split cut's first half, which has no velocity.
END_OF_CUT = (2, 4)
BELOW_THRESHOLD, RANGE_FOLDED = 0, 1
MAX_RECORD_BYTES, MAX_VOLUME_BYTES = 32 << 20, 1024 << 20


class LegacyFormatError(Exception):
    """The radials are of message type 1, from before 2008."""


class Radial(NamedTuple):
    """A radial's header, and the bytes in which its blocks lie."""

    milliseconds: int
    day: int
    azimuth: float
    status: int
    cut_number: int
    elevation: float
    block_count: int
    data: memoryview

    def blocks(self) -> dict[bytes, int]:
        """Return where each named block starts."""
        starts = struct.unpack_from(f">{self.block_count}I", self.data, 32)
        return {bytes(self.data[start : start + 4]): start for start in starts if start}

    @property
    def layout(self) -> bytes:
        """The pointers to the blocks, which seldom change within a cut."""
        return bytes(self.data[32 : 32 + 4 * self.block_count])


def is_later_chunk(start: bytes) -> bool:
    """Tell by its first bytes a real-time chunk that has no volume header."""
    return start[4:7] == b"BZh"


def read_nexrad(stream: BufferedIOBase, elevation: float | None, whole: bool) -> Volume:
    """Read the cuts at one elevation and the first cut above it, or the ``whole`` volume."""
    site = stream.read(VOLUME_HEADER)[20:].decode("ascii", "ignore").strip("\0 ")
    plan: dict[int, tuple[float, int]] = {}
    wanted: set[int] = set()
    attributes: dict[str, object] = {"original_container": LEVEL_II}
    radials: dict[int, list[Radial]] = {}
    last_cut = 0
    with closing(_chunks(stream)) as chunks:
        for kind, body in _messages(chunks):
            if kind == LEGACY_RADIAL:
                raise LegacyFormatError
            if kind == SCAN_PLAN and not plan:
                plan = _scan_plan(body)
                attributes["vcp_pattern"] = struct.unpack_from(">H", body, 4)[0]
                wanted = _wanted_cuts(plan, elevation) if plan else set()
            elif kind == RADIAL:
                radial = Radial._make((*struct.unpack_from(">4xIH2xf5xBBxf2xH", body), body))
                last_cut = max(last_cut, radial.cut_number)
                everything = whole or not wanted
                if everything or radial.cut_number in wanted:
                    radials.setdefault(radial.cut_number, []).append(radial)
                if not everything and radial.cut_number + (radial.status in END_OF_CUT) > max(
                    wanted
                ):
                    break
    if not radials:
        raise InputError("it ends before the wanted sweep begins. Download it again.")
    if plan:
        # Otherwise the cut above, or half of a split cut, would pass for the wanted sweep.
        angle, _ = choose_angles((angle for angle, _ in plan.values()), elevation)
        first_half, *others = sorted(n for n in wanted if abs(plan[n][0] - angle) <= SAME_ANGLE)
        # A radar may skip the Doppler half, and go on to the next elevation.
        if first_half not in radials or any(number > last_cut for number in others):
            raise InputError(
                f"its sweep at {angle:.1f}° is cut off: a whole turn of the antenna is missing. "
                "Download the whole file, or all its chunks, again."
            )
    first = next(iter(radials.values()))[0]
    latitude, longitude, ground, tower = struct.unpack_from(
        ">ffhH", first.data, first.blocks()[b"RVOL"] + 8
    )
    cuts = [_cut(rays, plan.get(number)) for number, rays in radials.items()]
    return Volume(site, latitude, longitude, float(ground + tower), cuts, attributes)


def _read(stream: BufferedIOBase, size: int) -> bytes:
    """Read up to ``size`` bytes, taking the end of a gzip stream that was cut short as the end."""
    parts = []
    try:
        while size > 0 and (part := stream.read1(size)):
            parts.append(part)
            size -= len(part)
    except EOFError:
        pass
    return b"".join(parts)


def _decompress(record: bytes) -> bytes:
    return bz2.BZ2Decompressor().decompress(record, MAX_RECORD_BYTES)


def _chunks(stream: BufferedIOBase) -> Generator[bytes, None, None]:
    """Yield the message bytes in order, decompressing a few records ahead on threads."""
    compressed = _read(stream, 6)[4:] == b"BZ"
    stream.seek(VOLUME_HEADER)
    if not compressed:
        yield from iter(partial(_read, stream, 1 << 20), b"")
        return
    workers = min(count_cores(), 4)
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[bytes]] = deque()
        while len(word := _read(stream, 4)) == 4:
            size = min(abs(int.from_bytes(word, signed=True)), MAX_RECORD_BYTES)
            if not size:
                break
            pending.append(pool.submit(_decompress, _read(stream, size)))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _messages(chunks: Iterator[bytes]) -> Iterator[tuple[int, memoryview]]:
    rest, total = b"", 0
    for chunk in chunks:
        total += len(chunk)
        if total > MAX_VOLUME_BYTES:
            raise InputError(f"it unpacks to over the limit of {MAX_VOLUME_BYTES >> 20:,} MB.")
        data, start = memoryview(rest + chunk), 0
        while start + MESSAGE_HEADER <= len(data):
            halfwords, kind, long_size = struct.unpack_from(">HxB8xI", data, start + 12)
            size = FIXED_MESSAGE
            if kind in (RADIAL, MODEL_DATA):
                size = max(12 + (long_size if halfwords == 0xFFFF else 2 * halfwords), 28)
            if start + size > len(data):
                break
            yield kind, data[start + MESSAGE_HEADER : start + size]
            start += size
        rest = bytes(data[start:])


def _scan_plan(body: memoryview) -> dict[int, tuple[float, int]]:
    """Return each cut's angle and waveform, by the cut's number."""
    (count,) = struct.unpack_from(">H", body, 6)
    cuts = (struct.unpack_from(">hxB", body, 22 + 46 * index) for index in range(count))
    return {n: (angle * 360 / 65536, waveform) for n, (angle, waveform) in enumerate(cuts, 1)}


def _wanted_cuts(plan: dict[int, tuple[float, int]], elevation: float | None) -> set[int]:
    chosen, above = choose_angles((angle for angle, _ in plan.values()), elevation)
    same = [number for number, (angle, _) in plan.items() if abs(angle - chosen) <= SAME_ANGLE]
    higher = [number for number, (angle, _) in plan.items() if angle == above]
    return {*same[: 2 if plan[same[0]][1] == SURVEILLANCE else 1], *higher[:1]}


def _cut(rays: list[Radial], planned: tuple[float, int] | None) -> Cut:
    runs = (list(run) for _, run in groupby(rays, attrgetter("layout")))
    blocks = [found for run in runs for found in [run[0].blocks()] * len(run)]
    unambiguous_range, nyquist = np.transpose(
        [
            struct.unpack_from(">6xh8xh", ray.data, found[b"RRAD"])
            for ray, found in zip(rays, blocks, strict=True)
        ]
    )
    elevations = np.array([ray.elevation for ray in rays])
    times = np.array(
        [(ray.day - 1) * 86_400_000 + ray.milliseconds for ray in rays], "datetime64[ms]"
    )
    return Cut(
        angle=planned[0] if planned else float(np.median(elevations)),
        time=times[0],
        azimuths=np.array([ray.azimuth for ray in rays]),
        fields={
            name: partial(_moment, rays, [found.get(key, 0) for found in blocks])
            for key, name in MOMENTS.items()
            if key in blocks[0]
        },
        nyquist=nyquist / 100,
        ray_times=times,
        elevations=elevations,
        unambiguous_range=unambiguous_range * 100.0,
        number=rays[0].cut_number,
    )


def _moment(rays: list[Radial], starts: list[int]) -> Moment:
    gates, first, step, bits, scale, offset = struct.unpack_from(
        ">8xHhh5xBff", rays[0].data, starts[0]
    )
    if bits not in (8, 16) or step <= 0 or not scale > 0:
        raise ValueError("a moment's header is not valid")
    word = np.dtype(f">u{bits // 8}")
    rows, size = [], gates * word.itemsize
    for ray, start in zip(rays, starts, strict=True):
        own = int.from_bytes(ray.data[start + 8 : start + 10]) * word.itemsize if start else 0
        rows.append(ray.data[start + 28 : start + 28 + min(own, size)])
        if own < size:
            rows.append(memoryview(bytes(size - own)))
    codes = np.frombuffer(b"".join(rows), word).reshape(len(rays), gates)
    codes = codes.astype(word.newbyteorder("="))
    packing = Packing(1 / scale, -offset / scale, RANGE_FOLDED, BELOW_THRESHOLD)
    return Moment(codes, first + step * np.arange(gates, dtype=float), packing)
