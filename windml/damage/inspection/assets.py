"""Which turbine and blade a photo shows."""

from collections.abc import Sequence
from pathlib import Path

from windml.datasets.file_tables import PATH, ImageFinder
from windml.datasets.images.asset_names import Asset, asset_named
from windml.datasets.images.decode import ImageLike, is_path
from windml.datasets.tables.read import TableSource, read_table
from windml.datasets.tables.schema import Column
from windml.errors import warn

COLUMNS = (
    PATH,
    Column("turbine", "text", ("turbineid turbinename wtg wea wec anlage",), required=True),
    Column("blade", "text", ("bladeid bladeno blatt rotorblatt",)),
)


def find_assets(photos: Sequence[ImageLike], table: TableSource | None) -> list[Asset]:
    """Return each photo's ``turbine`` and ``blade``, from a table or else from its path."""
    listed: dict[Path | None, Asset] = {}
    if table is not None:
        finder = ImageFinder(lambda: [Path(photo) for photo in photos if is_path(photo)])
        for row in read_table(table, COLUMNS).to_dict("records"):
            listed[finder.find(row["path"])] = {
                "turbine": row["turbine"],
                "blade": row.get("blade"),
            }
        if absent := [photo for photo in photos if is_path(photo) and Path(photo) not in listed]:
            warn(f"The table of turbines lacks {len(absent)} photos, such as {absent[0]}.")
    unknown: Asset = {"turbine": None, "blade": None}
    return [
        (listed.get(Path(photo)) or asset_named(Path(photo))) if is_path(photo) else unknown
        for photo in photos
    ]
