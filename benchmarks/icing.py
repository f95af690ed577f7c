"""Icing on real blades with rendered ice."""

import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
from PIL import Image

import windml
from benchmarks import icing_test_set as test_set
from benchmarks.measure import best_time, cold_module, run_here, show, timed
from windml import icing

SITES, VGG, SMALL = ("envA", "envB"), "vgg16.tv_in1k", "resnet18.tv_in1k"
FULL = SimpleNamespace(
    sites=SITES,
    every=1,
    crops={},
    ice_photos=6,
    synthesizer={},
    style={"steps": 40, "size": 96},
    comparison={"networks": ["mobilenetv2_100.ra_in1k"]},
    segmenter={"network": "vit_small_patch14_dinov2.lvd142m"},
    blades=50,
    side=512,
    images=200,
    optimiser={"size": 64},
    command=cold_module,
    frame=(1920, 1080),
    command_options=[],
)
TINY = SimpleNamespace(
    sites=SITES[:1],
    every=6,
    crops={"train": (4, 4, 2), "test": (2, 2, 8)},
    ice_photos=1,
    synthesizer={"method": "quick", "steps": 1, "size": 32},
    style={"steps": 1, "size": 32},
    comparison={
        "networks": [SMALL],
        "frozen": [True],
        "methods": ["none"],
        "n_synthetic": 2,
        "image_size": 32,
        "epochs": 1,
    },
    segmenter={"network": SMALL, "image_size": 32, "steps": 1},
    blades=2,
    side=32,
    images=1,
    optimiser={"size": 32, "steps": 1},
    command=run_here,
    frame=(160, 90),
    command_options=["--synthetic", 4],
)


def _park(name, size):
    train, test = test_set.site(name, size.every, **size.crops)
    return icing.Park(
        train.of("background")[0],
        *train.of("blade"),
        *train.of("ice"),
        test.images,
        test.table.label,
    )


def paper(seeds, tiny=False):
    """Run the paper's experiment at its reduced size, with VGG-16 for style and MobileNetV2."""
    size = TINY if tiny else FULL
    style = icing.IceSynthesizer("quick", network=VGG, **size.style, random_state=42)
    parks = {name: _park(name, size) for name in SITES}
    result = icing.compare_methods(parks, synthesizer=style, **size.comparison)
    show("Real blades, rendered ice", result.table)


def masks(seeds, tiny=False):
    """Train a decoder on DINOv2 with each site's training frames, and score its other frames."""
    size, rows = TINY if tiny else FULL, []
    for name in size.sites:
        frames = test_set.frames(size.every).query("site == @name", local_dict={"name": name})
        known = frames[frames.side == "train"].drop_duplicates("group")
        unseen = frames[(frames.side == "test") & (frames.blade_fraction >= 0.03)]
        model = icing.BladeSegmenter(**size.segmenter, random_state=0)
        seconds = timed(partial(model.fit, known.image, known["mask"]))[1]
        pairs = zip(
            model.predict(unseen.image), icing.read_masks(unseen["mask"], unseen.image), strict=True
        )
        overlap = np.mean([(a & b).sum() / (a | b).sum() for a, b in pairs])
        rows.append(
            {
                "site": name,
                "trained on": len(known),
                "tested on": len(unseen),
                "iou": overlap,
                "training_s": seconds,
            }
        )
    show("Blade masks, real", rows)


def _time_synthesis(blades, marked, photos, size):
    model = icing.IceSynthesizer(**size.synthesizer, random_state=0)
    ours = timed(lambda: list(model.fit(photos).generate(blades, marked, size.images)))[1]
    ours /= size.images
    transfer, seconds = icing.StyleTransfer(VGG, size=size.side), []
    for transfer.steps in (1, 5):
        seconds.append(timed(partial(transfer, blades[0], photos[0]))[1])
    theirs = 4000 * (seconds[1] - seconds[0]) / 4
    row = {"default s each, with fit": ours, "paper s each": theirs, "ratio": theirs / ours}
    show(f"{size.images} images of {size.side}×{size.side}", [row])


def _time_schedules(blade, photo, size):
    rows = []
    for schedule in ("paper", "quick"):
        transfer = icing.StyleTransfer(VGG, schedule, **size.optimiser)
        seconds = timed(partial(transfer, blade, photo))[1]
        rows.append({"schedule": schedule, "s": seconds, "loss": transfer.loss})
    show(f"The optimiser at {transfer.size}×{transfer.size}", rows)


def _time_commands(frames, photos, size):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part in ("blades", "masks", "ice"):
            (folder / part).mkdir()
        for number, row in enumerate(frames.itertuples()):
            stem = f"{pd.Timestamp('2024') + pd.Timedelta(minutes=number):%Y%m%d_%H%M}"
            Image.open(row.image).resize(size.frame).save(folder / f"blades/{stem}.jpg", quality=92)
            Image.open(row.mask).resize(size.frame, 0).save(folder / f"masks/{stem}.png")
        for number, photo in enumerate(photos):
            photo.save(folder / f"ice/{number}.png")
        model = folder / "model.windml"
        options = [f"--{part}={folder / part}" for part in ("blades", "masks", "ice")]
        adapt = "windml", "icing", "adapt", *options, *size.command_options, "-o", model
        rows = [dict(zip(("s", "MB"), size.command(*adapt), strict=True), job="adapt, with masks")]
        watch = partial(icing.monitor, windml.load(model), folder / "blades")
        rows.append({"job": "monitor, a frame", "s": best_time(watch, 2) / len(frames)})
    show(f"{len(frames)} frames of {size.frame[0]}×{size.frame[1]}", rows)


def speed(seeds, tiny=False):
    """Time synthesis beside the paper's optimisation, and adapting and monitoring."""
    size = TINY if tiny else FULL
    frames = test_set.frames(size.every).nlargest(size.blades, "blade_fraction")
    photos, square = test_set.ice_photos("train")[: size.ice_photos], (size.side, size.side)
    blades = [Image.open(path).resize(square) for path in frames.image]
    marked = [
        np.asarray(Image.open(path).resize(square, Image.NEAREST)) == 1 for path in frames["mask"]
    ]
    _time_synthesis(blades, marked, photos, size)
    _time_schedules(blades[len(blades) // 5], photos[len(photos) // 6], size)
    _time_commands(frames, photos, size)
