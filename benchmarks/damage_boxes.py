"""The damage detector on real photos, beside Ultralytics YOLO11n.

The peer runs if ``YOLO_PYTHON`` names the Python of an environment that has it.
"""

import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import cpu_count

from benchmarks import damage_sets
from benchmarks.measure import best_time, cold_module, run_here, show, show_spread
from windml import damage
from windml.datasets import data_home, open_image, read_boxes

PEER_EPOCHS = 80
UNSEEN = {"wtbid": "damage/wtbid/*.jpg", "envB": "icing/blades/images/envB*"}


def run_peer(known, held, seed):
    """Return the peer's findings and processor time after every tenth epoch."""
    classes = sorted(known.label.dropna().unique())

    def rows(path, boxes):
        for label, box in boxes.dropna(subset="box")[["label", "box"]].to_numpy():
            start, end = np.reshape(box, (2, 2)) / open_image(path).size
            yield [classes.index(label), *(start + end) / 2, *end - start]

    train = [{"path": path, "rows": list(rows(path, own))} for path, own in known.groupby("path")]
    job = {"classes": classes, "train": train, "test": held.path.unique().tolist(), "seed": seed}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "job.json"
        file.write_text(json.dumps({**job, "epochs": PEER_EPOCHS, "threads": cpu_count()}))
        script = Path(__file__).parent / "peers/yolo.py"
        subprocess.run([os.environ["YOLO_PYTHON"], script, file], check=True, capture_output=True)
        return json.loads((Path(folder) / "found.json").read_text())


def score(findings, held, **about):
    """Yield the average precisions on all held-out photos, or on DTU's and the rest apart."""
    parts = (
        held.groupby(held.dtu.map({True: "DTU", False: "rest"}))
        if "dtu" in held
        else [("all", held)]
    )
    for part, truth in parts:
        result = damage.score_findings(findings[findings.photo.isin(truth.path)], truth)
        by_class = dict(zip(result.by_class["class"], result.by_class.ap50, strict=True))
        yield {"part": part, **about, "mAP50": result.scores["map50"], **by_class}


def boxes(seeds, tiny=False):
    """Train on three quarters of each set, and score the rest."""
    for name in ("fans", "iliad")[: 1 if tiny else 2]:
        known, held = damage_sets.hold_out(getattr(damage_sets, name)())
        known, held = (known[:1], held[:1]) if tiny else (known, held)
        rows = []
        for seed in seeds:
            start = time.process_time()
            model = damage.DamageDetector(**({"epochs": 1} if tiny else {}), random_state=seed)
            model.fit(known)
            seconds = time.process_time() - start
            found = model.inspect(held.path.unique(), threshold=0.01)
            rows += score(found[found.label != "unfamiliar"], held, method="windml", cpu_s=seconds)
            for stage in run_peer(known, held, seed) if "YOLO_PYTHON" in os.environ else []:
                about = {"method": f"YOLO11n, {stage['epoch']} epochs", "cpu_s": stage["cpu_s"]}
                rows += score(pd.DataFrame(stage["findings"]), held, **about)
        show_spread(f"{name}, real", rows, ["part", "method"])


def pretrained(seeds, tiny=False):
    """Run the shipped detector on photos that are new to it, and write reports to look at."""
    model, rows = damage.DamageDetector.pretrained(), []
    for name, place in UNSEEN.items():
        result = damage.inspect_flight(
            model, sorted(data_home().glob(place))[: 1 if tiny else None]
        )
        damage.write_report(result, f"out/{name}.html")
        counts = result.photos.status.value_counts().to_dict()
        rows.append(
            {"photos of": name, **counts, "findings a photo": result.photos.findings.mean()}
        )
    show("Real. wtbid is damaged, and envB is clean; the reports are in out/", rows)


def inspect(seeds, tiny=False):
    """Search the full-size DTU photos with the shipped detector."""
    model, rows = damage.DamageDetector.pretrained(), []
    photos = list(read_boxes(damage_sets.DATA / "dtu/photos").groupby("path"))
    for path, truth in photos[: 1 if tiny else None]:
        found, defects = model.inspect(path), np.array(truth.box.tolist())
        drawn = np.array(found.box.tolist()).reshape(-1, 1, 4)
        middles = (drawn[..., :2] + drawn[..., 2:]) / 2
        on_it = ((defects[:, :2] <= middles) & (middles <= defects[:, 2:])).all(-1)
        with tempfile.TemporaryDirectory() as output:
            command = "damage", "inspect", path, "-o", output, "--exit-zero"
            cold, memory = (run_here if tiny else cold_module)("windml", *command)
        counts = {
            "defects": len(defects),
            "found": on_it.any(0).sum(),
            "others": (~on_it.any(1)).sum(),
        }
        times = {"s": best_time(partial(model.inspect, path), 1 if tiny else 3), "command s": cold}
        rows.append({"photo": Path(path).name, **counts, **times, "MB": memory})
    show("DTU photos, real", rows)
