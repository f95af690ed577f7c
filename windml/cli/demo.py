"""``windml demo``: each job's result and score, on generated files."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ImageOps

from windml import clutter, damage, datasets, faults, icing, tower_radar
from windml.cli import console
from windml.cli.samples import PATCH, flight_defects, write_samples
from windml.core.estimator import Setting
from windml.errors import InputError, MissingDataError
from windml.files import atomic_path
from windml.reporting.page import Card, Command, Part, Section, write_page

MARK, SIMULATED = "SIMULATED.txt", "Everything here is simulated, and was made by windml demo.\n"
INTRODUCTION = [
    "All data on this page is simulated. Each score runs from 0 to 1, and comes from data that its "
    "model was not trained on. The scores show that windml runs here, and say nothing about real "
    "turbines. For that, see the benchmarks in the manual.",
    "Beside this page, samples/ holds the files and models/ the models. The command under each "
    "job runs in samples/.",
]
TRAINED_UNTIL = "2024-03-01"
NOW = "2024-03-26T14:00"  # In the sample log, a gearbox has just tripped.


@dataclass
class Setup:
    """Where a job finds its samples and leaves its models, and the settings that all share."""

    files: Path
    models: Path
    settings: dict[str, Setting]


@dataclass
class Result:
    """A job's score with its meaning, and what the page shows of it."""

    score: str
    value: float
    parts: list[Part]


def show_clutter(setup: Setup) -> Result:
    """Repair a scan with the shipped models."""
    sweep = clutter.read_sweep(setup.files / "scans/SIM1.nc")
    turbines = clutter.read_turbines(setup.files / "turbines.csv")
    model = clutter.ClutterDetector.pretrained().set_params(device=setup.settings["device"])
    model.save(setup.models / "clutter.windml")
    repaired = clutter.repair(sweep, model.detect(sweep, turbines))
    scores = clutter.evaluate(model, [sweep], turbines, refit=False).scores
    parts: list[Part] = [
        "Wind farms look like heavy rain on the left. The models that come with windml take their "
        "echoes out, and leave the rain around them as it was measured.",
        clutter.plot_repair(repaired, turbines, range_km=80),
        Command("windml clutter repair scans/ --turbines turbines.csv -o repaired/"),
    ]
    return Result("Overlap of the flagged area with the wind farms (CSI)", scores["csi"], parts)


def show_faults(setup: Setup) -> Result:
    """Make a visit list from an alarm log and SCADA data."""
    log = faults.read_log(setup.files / "alarms")
    scada = faults.read_scada(setup.files / "scada", signals=True)
    model = faults.FaultForecaster(**setup.settings).fit(log[log["time"] < TRAINED_UNTIL])
    later = model.backtest(log, since=TRAINED_UNTIL)
    health = faults.HealthMonitor(steps=200, **setup.settings)
    health.fit(scada[scada["time"] < TRAINED_UNTIL]).save(setup.models / "health.windml")
    model.save(setup.models / "faults.windml")
    report = faults.fleet_report(log, model, at=NOW, scada=scada, health=health)
    chances = {"over_1h": "lasts over 1 h", "over_4h": "over 4 h", "again_24h": "again in a day"}
    stoppages = model.triage(log, at=NOW).tail(3)[["turbine", "start", "alarm", *chances]]
    stoppages[list(chances)] = stoppages[list(chances)].map("{:.0%}".format)
    parts: list[Part] = [
        f"This is the visit list of {report.at:%Y-%m-%d at %H:%M}, from the alarm log and the "
        "SCADA data:",
        report.visits.rename(columns={"action": "what to do", "reason": "why"}),
        "Triage says how a stoppage is likely to go. These are the latest ones:",
        stoppages.rename(columns=chances),
    ]
    if report.health is not None and len(report.health.alerts):
        parts += [
            "The health monitor warns of a part that stays warmer than its load explains:",
            faults.plot_alert(report.health),
        ]
    parts.append(
        Command(
            f"windml faults report alarms/ --at {NOW} --model ../models/faults.windml "
            "--scada scada/ --health ../models/health.windml -o fleet.html"
        )
    )
    right = (later["predicted"] == later["actual"]).mean()
    return Result("Share of next alarms predicted rightly", right, parts)


def show_damage(setup: Setup) -> Result:
    """Box the defects of a flight, with a classifier if the detector cannot be downloaded."""
    command = "windml damage inspect flight/ --model ../models/damage.windml -o inspection/"
    text = "Each photo has a crack and an eroded spot. "
    try:
        detector = damage.DamageDetector.pretrained().set_params(device=setup.settings["device"])
    except MissingDataError:
        console.note("The detector's backbone could not be downloaded, so a classifier stands in.")
        classifier = _train_classifier(setup)
        classifier.save(setup.models / "damage.windml")
        flight = damage.inspect_flight(classifier, setup.files / "flight", unfamiliar=False)
        command += " --no-unfamiliar"
        text += (
            "The detector's backbone could not be downloaded, so these boxes are the tiles of a "
            "small classifier that was just trained. The detector draws tighter ones."
        )
    else:
        detector.save_head(setup.models / "damage.windml")
        flight = damage.inspect_flight(detector, setup.files / "flight")
        text += "The detector that comes with windml outlines the blade, and boxes what it finds."
    boxed = []
    for name, centre in flight_defects():
        own = flight.findings[flight.findings["photo"].map(Path) == setup.files / name]
        corners = np.reshape(own["box"].tolist(), (-1, 2, 2))
        boxed.append(((corners[:, 0] <= centre) & (centre <= corners[:, 1])).all(1).any())
    parts: list[Part] = [text, damage.plot_findings(flight), Command(f"{command} --exit-zero")]
    return Result("Share of the defects that got a box", float(np.mean(boxed)), parts)


def _train_classifier(setup: Setup) -> "damage.DamageClassifier":
    # Patches from whole photos teach it that a blade's edge is no damage.
    cut = datasets.read_images(setup.files / "boxes", patch_size=PATCH, backgrounds=20)
    cut["label"] = cut["label"].replace("background", "normal")
    known = pd.concat([datasets.read_images(setup.files / "labelled"), cut])
    model = damage.DamageClassifier("lacb_ecbam", image_size=PATCH, **setup.settings)
    model.set_params(epochs=25, batch_size=16, learning_rate=0.003)
    return model.fit(known.path, known.label, known.group)


def show_icing(setup: Setup) -> Result:
    """Tune the shipped model on a park's clean blades, and find a day's icing events."""
    model = icing.adapt(
        blades=setup.files / "clean",
        ice=setup.files / "ice_photos",
        ice_masks=setup.files / "ice_masks",
        synthesizer=icing.IceSynthesizer(pretrained=False, **setup.settings),
        detector=icing.IceFinder(steps=5, **setup.settings),
    )
    model.save(setup.models / "icing.windml")
    day = icing.monitor(model, setup.files / "frames", temperature=setup.files / "mast.csv")
    frames = day.frames.assign(actual=pd.read_csv(setup.files / "frame_labels.csv")["label"])
    parts: list[Part] = [
        "The model that comes with windml was briefly tuned on this park's clean blades. It labels "
        "each frame, and outlines the ice."
    ]
    shown = frames.drop_duplicates("actual")
    for row, found in zip(shown.itertuples(), model.judge(shown["frame"]), strict=True):
        picture = found.outline(ImageOps.contain(datasets.open_image(row.frame), (320, 240)))
        parts.append(Card(f"Found: {row.label}", [picture], [f"Actual: {row.actual}"]))
    parts += [
        "A day's frames then become events:",
        day.events,
        icing.plot_timeline(day),
        Command(
            "windml icing monitor frames/ --temperature mast.csv --model ../models/icing.windml "
            "-o events/"
        ),
    ]
    right = (frames["label"] == frames["actual"]).mean()
    return Result("Share of frames labelled rightly", right, parts)


def show_tower_radar(setup: Setup) -> Result:
    """Train at low rotor speeds, and recognise the blades at higher ones."""
    known, new = (tower_radar.read_passes(setup.files / name) for name in ("passes", "new_passes"))
    model = tower_radar.BladeRecognizer(**setup.settings).fit(known.path, known.label)
    model.save(setup.models / "tower-radar.windml")
    found = model.recognize(new)
    parts: list[Part] = [
        "A model was trained at 7 to 11 revolutions a minute, and used at 12 to 13.5. These are "
        "its first answers:",
        found.head(4)[["status", "blade", "probability", "label"]].rename(
            columns={"label": "actual"}
        ),
        "In the first pass, green speaks for a blade, and red against it.",
        tower_radar.plot_explanation(model, new.path[0]),
        Command("windml tower-radar predict new_passes/ --model ../models/tower-radar.windml"),
    ]
    right = (found["blade"] == found["label"]).mean()
    return Result("Share of blades named rightly at faster speeds", right, parts)


JOBS: dict[str, Callable[[Setup], Result]] = {
    "Radar clutter": show_clutter,
    "Faults": show_faults,
    "Blade damage": show_damage,
    "Icing": show_icing,
    "Tower radar": show_tower_radar,
}


def run_demo(folder: Path, seed: int, device: str) -> pd.DataFrame:
    """Write the samples, the models and the page, and return the scores."""
    taken = [name for name in ("index.html", "samples", "models") if (folder / name).exists()]
    if taken and not (folder / MARK).exists():
        raise InputError(f"{folder / taken[0]} is not from an earlier demo. Name a new folder.")
    with atomic_path(folder / MARK) as temporary:
        temporary.write_text(SIMULATED)
    setup = Setup(folder / "samples", folder / "models", {"random_state": seed, "device": device})
    console.note("Generating sample files")
    write_samples(setup.files)
    rows, sections = [], []
    for number, (title, job) in enumerate(JOBS.items(), 1):
        console.note(f"{number} of {len(JOBS)}: {title}")
        result = job(setup)
        rows.append((title, result.score, result.value, "simulated"))
        sections.append(Section(f"{title} (simulated)", result.parts))
    table = pd.DataFrame(rows, columns=["job", "score", "value", "data"])
    summary = Section("Summary", [INTRODUCTION[0], table, INTRODUCTION[1]])
    write_page(folder / "index.html", "windml demo, on simulated data", [summary, *sections])
    return table
