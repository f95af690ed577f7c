"""The shipped segmenter's recipe at a site left out, against the masks of the site's authors."""

from copy import copy

import numpy as np

from benchmarks import icing_test_set
from benchmarks.blades import rebuild
from benchmarks.blades.photos import PARKS
from benchmarks.measure import show_spread
from windml.datasets import open_image, read_masks
from windml.vision import BladeSegmenter

LIGHTS = {
    "as taken": lambda pixels: pixels,
    "grey": lambda pixels: pixels.mean(2),
    "fog": lambda pixels: 0.4 * pixels + 0.6 * 0.8,
    "dusk": lambda pixels: pixels * (0.2, 0.22, 0.3),
    "yellow cast": lambda pixels: pixels * (1, 0.9, 0.55),
}
LARGE = 0.03  # The share of a frame from which its blades are more than a few pixels wide.


def quality(seeds, tiny=False):
    """Score each park with a model that has not seen it, and again after tuning on 12 frames."""
    frames, lights, controls, tunings = icing_test_set.frames(12 if tiny else 1), [], [], []
    for seed in seeds:
        if tiny:
            first_stage = BladeSegmenter.pretrained().set_params(image_size=64, steps=1)
        else:
            first_stage = rebuild.learn_close_ups(seed)
        for park in PARKS[: 1 if tiny else None]:
            others = [other for other in PARKS if other != park]
            model = first_stage if tiny else rebuild.learn_parks(first_stage, others)
            own = frames[frames.site == park]
            for light in LIGHTS:
                lights.append({"site": park, "light": light, **_overlaps(model, own, light)})
            controls.append({"site": park, **_false_blades(model, own)})
            known = (
                own[own.side == "train"]
                .drop_duplicates("group")
                .sample(frac=1, random_state=seed)[:12]
            )
            tuned = (
                copy(model)
                .set_params(steps=1 if tiny else 200, random_state=seed)
                .partial_fit(known.image, known["mask"])
            )
            for name, each in {"before": model, "after": tuned}.items():
                scores = _overlaps(each, own[own.side == "test"])
                tunings.append({"site": park, "tuning": name, **scores})
    show_spread("IoU at a site left out, real", lights, ["site", "light"])
    show_spread("Parts of its frames that have no blade", controls, "site")
    show_spread(
        "Tuned on the site's masks, and scored on unlike frames", tunings, ["site", "tuning"]
    )


def _overlaps(model, frames, light="as taken"):
    both, either = [], []
    for path, truth in zip(frames.image, read_masks(frames["mask"], frames.image), strict=True):
        [found] = model.predict(LIGHTS[light](np.asarray(open_image(path), np.float32) / 255))
        both.append((found & truth).sum())
        either.append((found | truth).sum())
    each, large = np.divide(both, either), frames.blade_fraction >= LARGE
    return {
        "frames": len(each),
        "mean": each.mean(),
        "large": large.sum(),
        "mean of large": each[large].mean(),
        "pooled": sum(both) / sum(either),
    }


def _false_blades(model, frames):
    """Predict on the left and right thirds of the frames, where they show no blade."""
    parts = []
    for path, truth in zip(frames.image, read_masks(frames["mask"], frames.image), strict=True):
        pixels, third = np.asarray(open_image(path)), truth.shape[1] // 3
        sides = (np.s_[:, :third], np.s_[:, -third:])
        parts += [pixels[side] for side in sides if not truth[side].any()]
    shares = np.array([mask.mean() for mask in model.predict(parts)])
    return {"parts": len(parts), "empty": (shares == 0).mean(), "under 1%": (shares < 0.01).mean()}
