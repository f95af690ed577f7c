"""NEXRAD Level II volumes by site and time, from NOAA's public bucket."""

import re
from collections.abc import Iterator
from datetime import datetime
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from windml.datasets.downloads.retries import with_retries
from windml.datasets.downloads.store import data_home, download
from windml.errors import InputError, MissingDataError, OnError
from windml.files import PathLike

BUCKET = "https://unidata-nexrad-level2.s3.amazonaws.com"
MAX_DAYS = 3660
VOLUME_NAME = re.compile(r"[A-Z][A-Z0-9]{3}(\d{8}_\d{6})(_V\d\d)?(\.gz)?")
SAME_START = pd.Timedelta("30s")  # A volume's header and its name can differ by a few seconds.
Time = str | datetime | np.datetime64


def fetch_volumes(
    site: str,
    start: Time,
    end: Time | None = None,
    folder: PathLike | None = None,
    *,
    bucket: str = BUCKET,
    on_error: OnError | None = None,
) -> list[Path]:
    """Download a radar's volumes, except those that are there and match the bucket's listing.

    A download is checked by its size and checksum, and is tried up to four times.

    Parameters
    ----------
    site : str
        Four letters, such as ``"KLOT"``.
    start, end : datetime-like
        In UTC unless they state a zone. By default the end is an hour after the start.
    folder : path, optional
        By default ``nexrad_volumes`` in `data_home`.
    bucket : str
        The address of the bucket, or of a mirror with S3's listing.
    on_error : callable, optional
        Gets the error for each download that fails, and lets the rest go on.

    Examples
    --------
    >>> fetch_volumes("Chicago", "2021-07-29 12:00")
    Traceback (most recent call last):
    windml.errors.InputError: site must be four letters, such as 'KLOT'; got 'Chicago'.
    """
    if not re.fullmatch("[A-Za-z][A-Za-z0-9]{3}", site):
        raise InputError(f"site must be four letters, such as 'KLOT'; got {site!r}.")
    first, last = _period(start, end)
    site = site.upper()
    target = Path(folder or data_home() / "nexrad_volumes")
    paths, listed = [], False
    for name, checksum, url, size in _volumes(bucket.rstrip("/"), site, first, last):
        listed = True
        try:
            paths.append(download(target / name, checksum, url, size))
        except MissingDataError as error:
            if on_error is None:
                raise
            on_error(error)
    if not listed:
        raise MissingDataError(f"{bucket} has no volume of {site} from {first} to {last}.")
    return paths


def volume_time(name: str) -> pd.Timestamp | None:
    """Return the time in a volume's name, or None if it is no such name."""
    match = VOLUME_NAME.fullmatch(name)
    time = match and pd.to_datetime(match[1], utc=True, format="%Y%m%d_%H%M%S", errors="coerce")
    return None if pd.isna(time) else time


def fetch_named(name: str, folder: Path) -> Path:
    """Return ``folder / name``, after downloading the volume of that site and time if need be."""
    path, time = folder / name, volume_time(name)
    if path.is_file():
        return path
    if time:
        for _, checksum, url, size in _volumes(
            BUCKET, name[:4], time - SAME_START, time + SAME_START
        ):
            return download(path, checksum, url, size)
    raise MissingDataError(f"{BUCKET} has no volume {name}. Check the site and the time.")


def _period(start: Time, end: Time | None) -> tuple[pd.Timestamp, pd.Timestamp]:
    try:
        first = pd.to_datetime(start, utc=True, format="ISO8601")
        last = (
            first + pd.Timedelta("1h")
            if end is None
            else pd.to_datetime(end, utc=True, format="ISO8601")
        )
    except ValueError:
        raise InputError(
            f"Give times like '2021-07-29 12:00'; got {start!r} and {end!r}."
        ) from None
    if not 0 <= (last - first).days <= MAX_DAYS:
        raise InputError(f"end must be up to {MAX_DAYS} days after start; got {first} and {last}.")
    return first, last


def _volumes(
    bucket: str, site: str, first: pd.Timestamp, last: pd.Timestamp
) -> Iterator[tuple[str, str | None, str, int | None]]:
    """Yield the name, checksum, address and size of each volume in a period."""
    for day in pd.date_range(first.floor("D"), last):
        prefix = f"{day:%Y/%m/%d}/{site}/"
        for name, tag, size in _listing(bucket, prefix):
            time = volume_time(name)
            if time and name.startswith(site) and first <= time <= last:
                # The tag of a file that was uploaded in parts is no checksum of its content.
                checksum = f"md5:{tag}" if re.fullmatch("[0-9a-f]{32}", tag) else None
                yield (
                    name,
                    checksum,
                    f"{bucket}/{prefix}{name}",
                    int(size) if size.isdecimal() else None,
                )


def _read_page(url: str) -> ElementTree.Element:
    with urlopen(url, timeout=60) as response:
        try:
            return ElementTree.fromstring(response.read(16 << 20))
        except ElementTree.ParseError as error:
            raise OSError(f"the answer is cut short, or is no listing: {error}") from error


def _listing(bucket: str, prefix: str) -> Iterator[tuple[str, str, str]]:
    query = {"list-type": "2", "prefix": prefix}
    while True:
        try:
            page = with_retries(lambda: _read_page(f"{bucket}/?{urlencode(query)}"))
        except (OSError, ValueError, HTTPException) as error:
            raise MissingDataError(
                f"{bucket} could not be listed ({error}). Check the connection."
            ) from error
        for entry in page.iterfind("{*}Contents"):
            yield (
                entry.findtext("{*}Key", "").removeprefix(prefix),
                entry.findtext("{*}ETag", "").strip('"'),
                entry.findtext("{*}Size", ""),
            )
        if not (token := page.findtext("{*}NextContinuationToken")):
            return
        query["continuation-token"] = token
