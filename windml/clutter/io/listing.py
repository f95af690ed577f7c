"""The radar files in folders and patterns, grouped into volumes."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from windml.clutter.io.formats import NETCDF_MAGIC, first_bytes, open_volume
from windml.clutter.io.parts import SAME_VOLUME, Part, chunk_place
from windml.datasets.downloads.cache import fetch_nexrad
from windml.datasets.downloads.nexrad_bucket import volume_time
from windml.errors import InputError, MissingDataError, WindmlError, warn
from windml.files import PathLike, list_files

ScanFiles = PathLike | Iterable[PathLike]
File = TypeVar("File", Path, str)

NOT_SCANS = (
    ".csv",
    ".txt",
    ".md",
    ".json",
    ".png",
    ".windml",
    ".clutter.nc",
    ".frequency.nc",
    ".geojson",
    ".lock",
    "_MDM",
)


def list_scan_files(scans: ScanFiles) -> list[Path]:
    """Expand files, folders, patterns and NEXRAD names to radar files, each of them once."""
    if not isinstance(scans, str | os.PathLike):
        return list(dict.fromkeys(file for each in scans for file in list_scan_files(each)))
    if volume_time(name := os.fspath(scans)) and not os.path.lexists(name):
        try:
            return fetch_nexrad(name)
        except MissingDataError as error:  # The rest of a batch goes on, as after any absent file.
            warn(f"{name} is no file here, and could not be downloaded: {error}")
    in_folder = os.path.isdir(scans)
    files = [f for f in list_files(scans) if not (in_folder and f.name.endswith(NOT_SCANS))]
    # A repaired file beside its scan is a result, and no second scan.
    repaired = {Path(f"{str(f).removesuffix('.gz')}.repaired") for f in files}
    files = [file for file in files if file.with_suffix("") not in repaired]
    if not files:
        raise InputError(f"{scans} holds no radar files. Check the path.")
    return files


def list_volumes(scans: ScanFiles) -> list[tuple[Path, ...]]:
    """Expand files, folders and patterns to the files of each volume."""
    return group_files(list_scan_files(scans), read_part)


def read_part(path: Path) -> Part | None:
    """Describe a file that may be a part of a volume. A bad one is reported when it is read."""
    try:
        if not first_bytes(path).startswith(NETCDF_MAGIC):
            return None
        with open_volume(path, None, whole=False) as volume:
            return Part.of(volume)
    except (WindmlError, OSError):
        return None


def group_files(
    files: Sequence[File], describe: Callable[[File], Part | None]
) -> list[tuple[File, ...]]:
    """Group files by radar and time, and real-time chunks by their names.

    Each volume starts with the file that names it: its first chunk, or its lowest reflectivity.
    """
    groups: list[list[int]] = []
    chunks: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
    parts: dict[int, Part] = {}
    for index, file in enumerate(files):
        folder, name = os.path.split(str(file).partition("::")[0])
        if place := chunk_place(name):
            chunks[folder, place[0]].append((place[1], index))
        elif len(files) > 1 and (part := describe(file)):
            parts[index] = part
        else:
            groups.append([index])
    groups += [[index for _, index in sorted(volume)] for volume in chunks.values()]
    groups += [sorted(group, key=lambda index: parts[index].rank()) for group in _match(parts)]
    return [tuple(files[index] for index in group) for group in sorted(groups, key=min)]


def _match(parts: dict[int, Part]) -> list[list[int]]:
    """Go through the files in time, and add each to the latest volume that lacks its content."""
    groups: list[list[int]] = []
    recent: list[list[int]] = []
    for index, part in sorted(parts.items(), key=lambda item: (item[1].start, item[1].rank())):
        recent = [group for group in recent if part.start - parts[group[0]].start < SAME_VOLUME]
        for group in reversed(recent):
            if all(part.complements(parts[member]) for member in group):
                group.append(index)
                break
        else:
            groups.append([index])
            recent.append(groups[-1])
    return groups
