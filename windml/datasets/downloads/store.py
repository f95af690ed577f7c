"""The data folder, and the verified download of one file."""

import os
import zipfile
from contextlib import suppress
from pathlib import Path

import pooch

from windml.datasets.downloads.retries import check_size, with_retries
from windml.errors import MissingDataError
from windml.files import atomic_path


def data_home() -> Path:
    """Return the data folder: ``WINDML_DATA`` if it is set, else the user's cache.

    Examples
    --------
    >>> data_home().is_absolute()
    True
    """
    return Path(os.environ.get("WINDML_DATA") or pooch.os_cache("windml")).expanduser().resolve()


def download(path: Path, checksum: str | None, url: str, size: int | None = None) -> Path:
    """Make sure that ``path`` has the given checksum and size, downloading it if need be."""

    def verify(file: Path) -> None:
        check_size(file.stat().st_size, size)
        if checksum:
            algorithm, _, digest = checksum.rpartition(":")
            if pooch.file_hash(str(file), algorithm or "sha256") != digest:
                raise OSError("its checksum is wrong")
        # Without a checksum, a proxy's error page would otherwise be kept as the archive.
        elif path.suffix == ".zip" and not zipfile.is_zipfile(file):
            raise OSError("it is no whole zip archive")

    def attempt(temporary: Path) -> None:
        pooch.HTTPDownloader(timeout=60)(url, str(temporary), None)
        verify(temporary)

    path = path.expanduser().resolve()
    with suppress(OSError):
        verify(path)
        return path
    pooch.get_logger().info("Downloading %s to %s", url, path.parent)
    try:
        with atomic_path(path) as temporary:
            with_retries(lambda: attempt(temporary))
    except OSError as error:
        raise MissingDataError(
            f"{path} is absent or damaged, and the download from {url} failed "
            f"({error.__cause__ or error}). Put the file there, or set WINDML_DATA to a writable "
            "folder that has it."
        ) from error
    return path
