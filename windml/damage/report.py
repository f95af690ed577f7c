"""An inspection as files: flat tables, COCO, and the report."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from windml.damage.inspection.results import Inspection
from windml.damage.report_page.page import write_report
from windml.datasets.labels.findings import COCO, DESCRIPTION, PHOTOS, REPORT, TABLE, whereabouts
from windml.errors import InputError
from windml.files import PathLike, atomic_path
from windml.reporting.earlier import is_own_table
from windml.reporting.export import write_csv

MILLIMETRES = {"width_mm": 2, "height_mm": 2}


def flat_findings(inspection: Inspection) -> pd.DataFrame:
    """Return the findings with a column for each side of the box."""
    return flat_boxes(inspection.findings)


def flat_boxes(table: pd.DataFrame) -> pd.DataFrame:
    """Split the boxes in a table of findings."""
    sides = pd.DataFrame(table["box"].tolist(), columns=["left", "top", "right", "bottom"])
    return pd.concat([table.loc[:, :"probability"], sides, table.loc[:, "turbine":]], axis=1)


def write_coco(inspection: Inspection, path: PathLike) -> None:
    """Write the findings as COCO boxes, which labelling tools and `read_images` open.

    Examples
    --------
    >>> write_coco(Inspection(pd.DataFrame(), pd.DataFrame(), ["crack"]), "findings.json")
    """
    photos, findings = inspection.photos.to_dict("records"), inspection.findings.to_dict("records")
    photos = [photo for photo in photos if pd.notna(photo["width"])]
    classes = list(dict.fromkeys([*inspection.classes, *(each["label"] for each in findings)]))
    ids = {photo["photo"]: number for number, photo in enumerate(photos, 1)}

    def annotation(number: int, finding: dict[str, Any]) -> dict[str, object]:
        left, top, right, bottom = finding["box"]
        return {
            "id": number,
            "image_id": ids[finding["photo"]],
            "category_id": classes.index(finding["label"]) + 1,
            "bbox": [left, top, right - left, bottom - top],
            "area": (right - left) * (bottom - top),
            "iscrowd": 0,
            "score": finding["probability"],
        }

    document = {
        "info": {"description": DESCRIPTION},
        "images": [
            {"id": n, "file_name": str(p["photo"]), "width": p["width"], "height": p["height"]}
            | whereabouts(p["photo"], path)
            for n, p in enumerate(photos, 1)
        ],
        "categories": [{"id": n, "name": str(c)} for n, c in enumerate(classes, 1)],
        "annotations": [annotation(*entry) for entry in enumerate(findings, 1)],
    }
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(document, indent=1))


def write_inspection(inspection: Inspection, folder: PathLike) -> None:
    """Write findings.csv, photos.csv, findings.coco.json and report.html into a folder.

    Examples
    --------
    >>> from windml import damage
    >>> images, labels = damage.simulate_surfaces(12, size=32)
    >>> model = damage.DamageClassifier("lacb_ecbam", image_size=32).set_params(epochs=1)
    >>> write_inspection(damage.inspect_flight(model.fit(images, labels), images[:2]), "results")
    """
    check_replaceable(folder := Path(folder).expanduser())
    write_csv(flat_findings(inspection).round({"probability": 5, **MILLIMETRES}), folder / TABLE)
    write_csv(inspection.photos.round({"examined": 3}), folder / PHOTOS)
    write_coco(inspection, folder / COCO)
    write_report(inspection, folder / REPORT)


def check_replaceable(folder: Path) -> None:
    """Refuse a file's name, and a folder whose photos.csv is the user's own."""
    if folder.suffix.lower() in (".pdf", ".html", ".csv") and not folder.is_dir():
        raise InputError(f"{folder} looks like a file, but the results fill a folder. Name one.")
    if (folder / PHOTOS).is_file() and not is_own_table(folder / PHOTOS, "photo,status,"):
        raise InputError(f"{folder / PHOTOS} is no inspection's result. Name another folder.")
