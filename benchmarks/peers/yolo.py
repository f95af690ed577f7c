"""Ultralytics YOLO11n from scratch. It is AGPL, so it runs in an environment of its own.

Usage: ``python yolo.py JOB.json``. The job names the classes, the photos to train on with their
boxes, the photos to search, and the epochs. Beside it, ``found.json`` gets the findings and the
processor time after every tenth epoch.
"""

import json
import os
import sys
import time
from pathlib import Path

SIZE, EVERY = 448, 10


def _lay_out(job, folder):
    for part in ("images", "labels"):
        (folder / part).mkdir(exist_ok=True)
    for number, photo in enumerate(job["train"]):
        (folder / "images" / f"{number}.jpg").write_bytes(Path(photo["path"]).read_bytes())
        lines = (" ".join(map(str, row)) for row in photo["rows"])
        (folder / "labels" / f"{number}.txt").write_text("\n".join(lines))
    data = {"path": str(folder), "train": "images", "val": "images", "names": job["classes"]}
    (folder / "data.yaml").write_text(json.dumps(data))
    return folder / "data.yaml"


def _findings(model, paths):
    for path in paths:
        boxes = model.predict(path, imgsz=SIZE, conf=0.001, verbose=False)[0].boxes
        for *box, probability, number in boxes.data.tolist():
            label = model.names[int(number)]
            yield {"photo": path, "label": label, "probability": probability, "box": box}


def main(file):
    """Train, and search with the weights of every tenth epoch."""
    folder, job = file.parent, json.loads(file.read_text())
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(folder))
    import torch
    from ultralytics import YOLO, settings

    settings.update({"sync": False})
    model, stages, start = YOLO("yolo11n.yaml"), [], time.process_time()

    def keep(trainer):
        if (epoch := trainer.epoch + 1) % EVERY == 0 or epoch == job["epochs"]:
            (weights := folder / f"{epoch}.pt").write_bytes(trainer.last.read_bytes())
            stages.append((epoch, time.process_time() - start, weights))

    model.add_callback("on_train_start", lambda _: torch.set_num_threads(job["threads"]))
    model.add_callback("on_model_save", keep)
    how = {"epochs": job["epochs"], "imgsz": SIZE, "seed": job["seed"], "cache": "ram"}
    quiet = {"val": False, "plots": False, "verbose": False, "project": folder / "runs"}
    model.train(data=_lay_out(job, folder), device="cpu", pretrained=False, **how, **quiet)
    found = [
        {"epoch": epoch, "cpu_s": seconds, "findings": list(_findings(YOLO(weights), job["test"]))}
        for epoch, seconds, weights in stages
    ]
    (folder / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
