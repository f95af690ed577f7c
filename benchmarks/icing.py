"""Icing on real blades with rendered ice."""

import tempfile
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from PIL import Image
from sklearn.metrics import f1_score

from benchmarks import icing_test_set as test_set
from benchmarks.measure import cold_module, run_here, show, show_spread, timed
from windml import icing, vision

SITES, VGG, SMALL = ("envA", "envB"), "vgg16.tv_in1k", "resnet18.tv_in1k"
FULL = SimpleNamespace(
    sites=SITES,
    every=1,
    crops={},
    ice_photos=6,
    synthetic=400,
    per_class=140,
    synthesizer={},
    detector={},
    style={"steps": 40, "size": 96},
    comparison={"networks": ["mobilenetv2_100.ra_in1k"]},
    segmenter={"network": "vit_small_patch14_dinov2.lvd142m"},
    blades=50,
    side=512,
    images=200,
    optimiser={"size": 64},
    command=cold_module,
    command_options=[],
)
TINY = SimpleNamespace(
    sites=SITES[:1],
    every=6,
    crops={"train": (4, 4, 2), "test": (2, 2, 8)},
    ice_photos=1,
    synthetic=4,
    per_class=4,
    synthesizer={"method": "quick", "steps": 1, "size": 32},
    detector={"network": SMALL, "image_size": 32},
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
    blades=1,
    side=32,
    images=1,
    optimiser={"size": 32, "steps": 1},
    command=run_here,
    command_options=["--network", SMALL, "--image-size", 32, "--synthetic", 4],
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


def quality(seeds, tiny=False):
    """Adapt to each site, beside the same classifier on the paper's set without adaptation."""
    size = TINY if tiny else FULL
    for name, other in zip(size.sites, reversed(SITES), strict=False):
        park, rows = _park(name, size), []
        table = test_set.site(name, size.every, **size.crops)[1].table
        clean, iced = table.label == "blade", table.label == "ice"
        adapt = partial(
            icing.adapt,
            park.background,
            park.blades,
            test_set.ice_photos("train")[: size.ice_photos],
            n_synthetic=size.synthetic,
            synthesizer=icing.IceSynthesizer(**size.synthesizer),
            detector=icing.IceDetector(**size.detector),
        )
        for seed in seeds:
            models = {"adapt": adapt(park.masks, random_state=seed)}
            if not seed:
                models["adapt without masks"] = adapt(random_state=seed)
                data = icing.paper_training_set(_park(other, size), park, per_class=size.per_class)
                plain = icing.IceDetector(**size.detector, random_state=seed)
                models["no adaptation"] = plain.fit(*data)
            for method, model in models.items():
                analysis = vision.Analysis.join(model.analyse(park.test))
                found = model.decide(analysis.probabilities)
                rows.append(
                    {
                        "method": method,
                        "macro_f1": f1_score(
                            table.label, found, labels=test_set.CLASSES, average="macro"
                        ),
                        "clean called ice": (found[clean] == "ice").mean(),
                        "light ice found": (found[iced & (table.share < 0.4)] == "ice").mean(),
                        "heavier ice found": (found[table.share >= 0.4] == "ice").mean(),
                        "unusable": (found == "unusable").mean(),
                    }
                )
                if method != "no adaptation":  # Which learns no shares.
                    errors = (table.share - model.shares(analysis))[iced].abs()
                    rows[-1]["share error"] = errors.mean()
        show_spread(
            f"{name}: clean blades from {table.group[clean].nunique()} groups of frames",
            rows,
            "method",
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


def _time_adapt(park, photos, size):
    sets = {
        "background": park.background,
        "blades": park.blades,
        "masks": park.masks,
        "ice": photos,
    }
    with tempfile.TemporaryDirectory() as folder:
        for kind, images in sets.items():
            (Path(folder) / kind).mkdir()
            for number, image in enumerate(images):
                Image.fromarray(np.asarray(image)).save(f"{folder}/{kind}/{number}.png")
        options = [*(f"--{kind}={folder}/{kind}" for kind in sets), *size.command_options]
        seconds, memory = size.command(
            "windml", "icing", "adapt", *options, "-o", f"{folder}/m.windml"
        )
    title = f"adapt, {len(park.blades)} blades and {len(park.background)} backgrounds"
    show(title, [{"s": seconds, "MB": memory}])


def speed(seeds, tiny=False):
    """Time synthesis beside the paper's optimisation, and the adapt command."""
    size = TINY if tiny else FULL
    frames = test_set.frames(size.every).nlargest(size.blades, "blade_fraction")
    photos, square = test_set.ice_photos("train")[: size.ice_photos], (size.side, size.side)
    blades = [Image.open(path).resize(square) for path in frames.image]
    marked = [
        np.asarray(Image.open(path).resize(square, Image.NEAREST)) == 1 for path in frames["mask"]
    ]
    _time_synthesis(blades, marked, photos, size)
    _time_schedules(blades[len(blades) // 5], photos[len(photos) // 6], size)
    _time_adapt(_park("envA", size), photos, size)
