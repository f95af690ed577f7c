"""Generated files for all five jobs, under the names that the manual uses."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from windml import clutter, damage, faults, icing, tower_radar
from windml.arrays import Array
from windml.datasets.labels.findings import REVIEW, digest
from windml.files import atomic_path
from windml.reporting.export import write_csv

PATCH = 48  # Pixels along a labelled patch's side.
FLIGHT = ("flight/WTG01/Blade A/1.png", "flight/WTG01/Blade B/2.png")


def write_samples(folder: Path) -> None:
    """Write what each job trains on, and other files to try it on."""
    scans, turbines = clutter.simulate_scans(2)
    for scan in scans:
        clutter.write_cfradial(scan, folder / "scans" / f"{scan.attrs['site']}.nc")
    write_csv(turbines[["latitude", "longitude"]].assign(year=2015), folder / "turbines.csv")

    write_csv(faults.simulate_log(3, 90).drop_duplicates(), folder / "alarms" / "log.csv")
    write_csv(faults.simulate_scada(3, 90), folder / "scada" / "signals.csv")

    tower_radar.simulate_passes(90, rotation_speed=(7, 11), folder=folder / "passes")
    tower_radar.simulate_passes(
        30, folder=folder / "new_passes", rotation_speed=(12, 13.5), missed=0.05, random_state=1
    )

    _write_inspection(folder)
    _write_park(folder)


def flight_defects() -> list[tuple[str, tuple[float, float]]]:
    """Return the photo and the centre of each defect in the sample flight."""
    _, defects = damage.simulate_flight(len(FLIGHT), patch_size=PATCH)
    return [(FLIGHT[defect.photo], (defect.x, defect.y)) for defect in defects.itertuples()]


def _write_inspection(folder: Path) -> None:
    damage.simulate_surfaces(150, size=PATCH, folder=folder / "labelled")
    damage.simulate_surfaces(45, size=PATCH, folder=folder / "closeups", random_state=1)
    damage.simulate_boxes(4, folder=folder / "boxes", patch_size=PATCH, random_state=2)
    photos, defects = damage.simulate_flight(len(FLIGHT), patch_size=PATCH)
    _write_images(photos, folder, FLIGHT)
    ratings = [("crack", 4, "Repair"), ("erosion", 2, "Monitor"), ("damage", 3, "Look closer")]
    write_csv(
        pd.DataFrame(ratings, columns=["class", "severity", "action"]), folder / "classes.csv"
    )
    # A review of the first photo, as a report would save it.
    reach = np.array([-1, -1, 1, 1]) * PATCH / 4
    findings = [
        {"label": label, "box": (reach + np.tile((x, y), 2)).tolist(), "decision": "accepted"}
        for label, x, y in defects[defects["photo"] == 0][["label", "x", "y"]].to_numpy()
    ]
    photo = {"name": FLIGHT[0], "relative_path": FLIGHT[0], "sha256": digest(folder / FLIGHT[0])}
    reviewed = {**photo, "turbine": "WTG01", "verdict": "", "findings": findings}
    with atomic_path(folder / "decisions.json") as temporary:
        temporary.write_text(json.dumps({"description": REVIEW, "photos": [reviewed]}, indent=1))


def _write_park(folder: Path) -> None:
    park, elsewhere = icing.simulate_park(30), icing.simulate_park(2, random_state=1)
    sets = {"empty": park.background, "clean": park.blades, "ice_photos": elsewhere.ice}
    for name, given in {**sets, "ice_masks": elsewhere.ice_masks}.items():
        images = np.asarray(given)
        _write_images(images, folder / name, [f"{n:02d}.png" for n in range(len(images))])
    # Ice forms and thaws, and every third frame has no blade in it.
    empty, clean, iced = np.split(np.arange(len(park.test_labels)), 3)
    order = np.c_[np.r_[clean[:15], iced, clean[15:]].reshape(-1, 2), empty].ravel()
    times = pd.date_range("2024-01-10 06:00", periods=len(order), freq="8min")
    names = times.strftime("%Y-%m-%d_%H-%M-%S.png")
    _write_images(np.asarray(park.test)[order], folder / "frames", names)
    labels = {"file": "frames/" + names, "label": np.array(park.test_labels)[order]}
    write_csv(pd.DataFrame(labels), folder / "frame_labels.csv")
    air = (3 - 7 * np.sin(np.linspace(0, np.pi, len(times)))).round(1)
    write_csv(pd.DataFrame({"time": times, "temperature": air}), folder / "mast.csv")


def _write_images(images: Iterable[Array], folder: Path, names: Iterable[str]) -> None:
    for image, name in zip(images, names, strict=True):
        with atomic_path(folder / name) as temporary:
            Image.fromarray(image).save(temporary)
