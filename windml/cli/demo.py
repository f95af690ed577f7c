"""``windml demo``: each job trained, scored and used, on generated files."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
from PIL import Image, ImageOps

from windml import clutter, damage, datasets, faults, icing, tower_radar, vision
from windml.cli import console
from windml.cli.samples import PATCH, write_samples
from windml.core.estimator import Model, Setting
from windml.errors import InputError
from windml.files import atomic_path
from windml.reporting.page import Card, Command, Part, Section, write_page

MARK, SIMULATED = "SIMULATED.txt", "Everything here is simulated, and was made by windml demo.\n"
INTRODUCTION = [
    "All data on this page is simulated. Five small models were just trained or tuned on it, "
    "and scored on other simulated data. The scores show that windml runs here; they say nothing "
    "about real turbines. For that, see the benchmarks in the manual.",
    "Beside this page, samples/ holds the files and models/ the models. The commands under each "
    "job run in samples/.",
]
Result = tuple[Model, dict[str, float], list[Part]]  # The model, its scores, and what to show.


def _clutter(files: Path, common: dict[str, Setting]) -> Result:
    known, new = (clutter.read_sweep(path) for path in sorted((files / "scans").glob("SIM?.nc")))
    turbines = clutter.read_turbines(files / "turbines.csv")
    model = clutter.ClutterDetector(steps=150, **common).fit([known], turbines)
    scores = clutter.evaluate(model, [new], turbines, refit=False).scores
    repaired = clutter.repair(new, model.detect(new))
    parts: list[Part] = [
        "Trained at one radar. At another, it flags the wind farms, and their gates are refilled.",
        clutter.plot_repair(repaired, range_km=80),
    ]
    return model, {"CSI at a new radar": scores["csi"]}, parts


def _faults(files: Path, common: dict[str, Setting]) -> Result:
    log, scada = faults.read_log(files / "alarms"), faults.read_scada(files / "scada", signals=True)
    model = faults.FaultForecaster(**common)
    score = faults.evaluate(model, log).scores["macro_f1"][0]
    health = faults.HealthMonitor(steps=200, **common).fit(scada[scada["time"] < "2024-03-01"])
    report = faults.fleet_report(log, model.fit(log), scada=scada, health=health)
    parts: list[Part] = ["The visit list, from the alarm log and the SCADA data:", report.visits]
    if report.health is not None and len(report.health.alerts):
        parts.append(faults.plot_alert(report.health))
    parts += [
        "The last stoppages, as judged one minute after each began:",
        model.triage(log).tail(4).drop(columns=["open", "similar"]),
    ]
    return model, {"Macro F1 of later events": score}, parts


def _damage(files: Path, common: dict[str, Setting]) -> Result:
    known, new = (datasets.read_images(files / name) for name in ("labelled", "closeups"))
    # Patches from whole photos teach it that a blade's edge is no damage.
    cut = datasets.read_images(files / "boxes", patch_size=PATCH, backgrounds=20)
    known = pd.concat([known, cut.assign(label=cut["label"].replace("background", "normal"))])
    model = damage.DamageClassifier("lacb_ecbam", image_size=PATCH, **common)
    model.set_params(epochs=25, batch_size=16, learning_rate=0.003)
    result = vision.evaluate(model.fit(known.path, known.label, known.group), new.path, new.label)
    parts: list[Part] = ["New close-ups, and where the model sees their class:"]
    for row in result.predictions.drop_duplicates("actual").itertuples():
        photo = _enlarged(row.sample)
        heat = vision.overlay(photo, model.explain(row.sample)[0])
        parts.append(Card(f"Predicted: {row.predicted}", [photo, heat], [f"Actual: {row.actual}"]))
    flight = damage.inspect_flight(model, files / "flight", unfamiliar=False)
    parts += [
        "Whole photos, each with a crack and an eroded spot. This page downloads nothing, so the "
        "boxes are a classifier's tiles. The detector, which draws tight boxes with no labels, "
        "downloads its backbone: leave out --model and --no-unfamiliar below.",
        damage.plot_findings(flight),
    ]
    return model, {"Macro F1 on new photos": result.scores["macro_f1"]}, parts


def _tower_radar(files: Path, common: dict[str, Setting]) -> Result:
    known, new = (tower_radar.read_passes(files / name) for name in ("passes", "new_passes"))
    model = tower_radar.BladeRecognizer(**common).fit(known.path, known.label)
    scores = vision.evaluate(model, new.path, new.label).scores
    parts: list[Part] = [
        "Trained at 7 to 11 revolutions a minute, and used at 12 to 13.5. The first passes:",
        model.recognize(new).head(4)[["status", "blade", "probability", "label"]],
        "Green speaks for a blade, and red against it.",
        tower_radar.plot_explanation(model, new.path[0]),
    ]
    return model, {"Macro F1 at faster speeds": scores["macro_f1"]}, parts


def _icing(files: Path, common: dict[str, Setting]) -> Result:
    model = icing.adapt(
        blades=files / "clean",
        ice=files / "ice_photos",
        ice_masks=files / "ice_masks",
        synthesizer=icing.IceSynthesizer(pretrained=False, **common),
        detector=icing.IceFinder(steps=5, **common),
    )
    new = datasets.read_images(files / "frame_labels.csv")
    result = vision.evaluate(model, new.path, new.label)
    parts: list[Part] = [
        "The shipped model, briefly tuned on this park's clean blades. It outlines the ice."
    ]
    shown = result.predictions.drop_duplicates("actual")
    for row, found in zip(shown.itertuples(), model.judge(shown["sample"]), strict=True):
        picture = found.outline(_enlarged(row.sample))
        parts.append(Card(f"Predicted: {row.predicted}", [picture], [f"Actual: {row.actual}"]))
    events = icing.monitor(model, files / "frames", temperature=files / "mast.csv")
    parts += ["A day's frames:", icing.plot_timeline(events)]
    return model, {"Macro F1 on new frames": result.scores["macro_f1"]}, parts


def _enlarged(path: str) -> Image.Image:
    return ImageOps.contain(datasets.open_image(path), (300, 160))


JOBS: dict[str, tuple[str, Callable[[Path, dict[str, Setting]], Result], str]] = {
    "clutter": ("Radar clutter", _clutter, "repair scans/ -o repaired/"),
    "faults": ("Faults", _faults, "report alarms/ -o fleet.html"),
    "damage": (
        "Blade damage",
        _damage,
        "inspect flight/ -o inspection/ --no-unfamiliar --exit-zero",
    ),
    "tower-radar": ("Tower radar", _tower_radar, "predict new_passes/"),
    "icing": ("Icing", _icing, "monitor frames/ -o events/"),
}


def run_demo(folder: Path, seed: int, device: str) -> pd.DataFrame:
    """Write the samples, the models and the page, and return the scores."""
    taken = [name for name in ("index.html", "samples", "models") if (folder / name).exists()]
    if taken and not (folder / MARK).exists():
        raise InputError(f"{folder / taken[0]} is not from an earlier demo. Name a new folder.")
    with atomic_path(folder / MARK) as temporary:
        temporary.write_text(SIMULATED)
    console.note("Generating sample files")
    write_samples(folder / "samples")
    rows, sections = [], []
    for number, (name, (title, job, command)) in enumerate(JOBS.items(), 1):
        console.note(f"{number} of {len(JOBS)}: {title}")
        model, scores, parts = job(folder / "samples", {"random_state": seed, "device": device})
        model.save(folder / "models" / f"{name}.windml")
        rows += [(title, *score, "simulated") for score in scores.items()]
        try_it = Command(f"windml {name} {command} --model ../models/{name}.windml")
        sections.append(Section(f"{title} (simulated)", [*parts, try_it]))
    table = pd.DataFrame(rows, columns=["job", "score", "value", "data"])
    summary = Section("Summary", [INTRODUCTION[0], table, INTRODUCTION[1]])
    write_page(folder / "index.html", "windml demo, on simulated data", [summary, *sections])
    return table
