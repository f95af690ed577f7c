"""Public data by its name, downloaded once into ``WINDML_DATA``."""

import re
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from windml.datasets.downloads import nexrad_bucket
from windml.datasets.downloads.store import data_home, download
from windml.errors import InputError

USWTDB = "https://energy.usgs.gov/uswtdb/assets/data/uswtdbCSV.zip"


def nexrad_registry() -> dict[str, tuple[str, str]]:
    """Return each example scan's SHA-256 and address, by its name."""
    lines = (files("windml.datasets.downloads") / "nexrad_registry.txt").read_text().splitlines()
    return {name: (sha256, url) for name, sha256, url in map(str.split, lines)}


def fetch_nexrad(names: str | Iterable[str] | None = None) -> list[Path]:
    """Return NEXRAD volumes by their names, and download those that are absent.

    The 15 example scans come from fixed addresses, and are fetched again if they are damaged.
    Any other volume comes from NOAA's public bucket.

    Parameters
    ----------
    names : str or iterable of str, optional
        File names, such as ``"KLOT20220317_000842_V06"``. By default the examples (40 MB).

    Returns
    -------
    list of pathlib.Path
        Files in the ``nexrad`` folder of `data_home`.

    Examples
    --------
    >>> [path.name for path in fetch_nexrad("KLOT20220317_000842_V06")]
    ['KLOT20220317_000842_V06']
    """
    registry, folder = nexrad_registry(), data_home() / "nexrad"
    wanted = list(registry if names is None else [names] if isinstance(names, str) else names)
    for name in wanted:
        if name not in registry and not nexrad_bucket.volume_time(name):
            raise InputError(f"A scan's name is like 'KLOT20220317_000842_V06'; got {name!r}.")
    return [
        download(folder / name, *registry[name])
        if name in registry
        else nexrad_bucket.fetch_named(name, folder)
        for name in wanted
    ]


def fetch_uswtdb() -> Path:
    """Return the US Wind Turbine Database, and download its present edition if none is there."""
    folder = data_home() / "turbines"
    # A copy that was put there may have its edition in its name, as in uswtdb_V8_3_20260325.zip.
    editions = sorted(folder.glob("uswtdb_*.zip"), key=_edition)
    return editions[-1] if editions else download(folder / "uswtdb.zip", None, USWTDB)


def _edition(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", path.stem)]
