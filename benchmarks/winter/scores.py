"""Score a detector on single frames: each kind of weather apart, and the real photos."""

from itertools import chain, islice

import numpy as np
import pandas as pd
from PIL import ImageOps

from benchmarks.icing_test_set import ice_photos
from benchmarks.measure import show_spread
from benchmarks.winter import real
from benchmarks.winter.blind import BLIND
from benchmarks.winter.frames import cases, site_frames
from benchmarks.winter.ice import ICES
from benchmarks.winter.weather import HELD_OUT, WEATHER
from windml import icing
from windml.datasets import open_image

BATCH = 32
BAD = tuple(kind for kind in WEATHER if kind != "fair")


def adapted(site, seed, masks=False, tiny=False, detector=None):
    """Adapt a detector to the training side of a site."""
    known, photos, options = site_frames(site, "train"), ice_photos("train"), {"detector": detector}
    if tiny:
        known, photos = known.nlargest(4, "blade_fraction"), photos[:1]
        options["n_synthetic"] = 4
    marked = list(known["mask"]) if masks else None
    return icing.adapt(
        blades=list(known.image), ice=photos, masks=marked, random_state=seed, **options
    )


def judge(model, stream, shares=True):
    """Return a row for each case: its truth, the model's ``label`` and its ``estimate`` of share.

    Shares cost a second pass, so they are asked only for the ice that was found.
    """
    stream, rows = iter(stream), []
    while batch := list(islice(stream, BATCH)):
        labels = np.asarray(model.predict([case.image for case in batch]))
        estimates = np.full(len(batch), np.nan)
        found = np.flatnonzero((labels == "ice") & [case.iced for case in batch])
        if shares and len(found):
            estimates[found] = model.iced_share([batch[row].image for row in found])
        rows += [
            (case.name, case.kind, case.iced, case.ice_kind, case.share, label, estimate)
            for case, label, estimate in zip(batch, labels, estimates, strict=True)
        ]
    return pd.DataFrame(
        rows, columns=["name", "kind", "iced", "ice_kind", "share", "label", "estimate"]
    )


def _rates(name, table):
    """Sum up some frames. An iced one that is called unusable or background counts as missed."""
    ice = table.label == "ice"
    rates = {
        "clean called ice": ice[~table.iced].mean(),
        "iced called ice": ice[table.iced].mean(),
        "unusable": (table.label == "unusable").mean(),
        "background": (table.label == "background").mean(),
    }
    if "share" in table:
        rates["share error"] = (table.estimate - table.share).abs().mean()
    return {"kind": name, "frames": len(table)} | {k: v for k, v in rates.items() if pd.notna(v)}


def summarise(table):
    """Return rows for each kind in a table from `judge`, and for the kinds together."""
    seen, fair = table[table.kind.isin(list(WEATHER))], table[table.kind == "fair"]
    parts = {kind: table[table.kind == kind] for kind in WEATHER}
    parts |= {
        "all bad weather": table[table.kind.isin(BAD)],
        "weather kept from training": table[table.kind.isin(HELD_OUT)],
        "all weather": seen,
    }
    parts |= {f"{kind}, fair": fair[fair.ice_kind == kind] for kind in ICES}
    parts |= {f"{kind}, all weather": seen[seen.ice_kind == kind] for kind in ICES}
    parts |= {kind: table[table.kind == kind] for kind in BLIND}
    parts["all blind frames"] = table[table.kind.isin(list(BLIND))]
    return [_rates(name, part) for name, part in parts.items() if len(part)]


def score(model, site, side, kinds=(*WEATHER, *BLIND), count=20, seed=0, shares=True):
    """Score a fitted model on ``count`` clean and ``count`` iced frames of each kind.

    Fair weather gets twice as many, as its target is the strictest, and blind kinds a quarter.
    """
    counts = {"fair": 2 * count} | dict.fromkeys(BLIND, -(-count // 4))
    stream = chain.from_iterable(
        cases(site, side, [kind], counts.get(kind, count), seed) for kind in kinds
    )
    return summarise(judge(model, stream, shares))


def score_real(model, limit=None):
    """Score a fitted model on the real photos, or on ``limit`` of each set, evenly spaced."""
    tables = {}
    for iced, sets in ((False, real.ice_free()), (True, real.airframe_ice())):
        for name, images in sets.items():
            images = images[:: -(-len(images) // limit)] if limit else images
            tables[name] = pd.DataFrame({"iced": iced, "label": model.predict(images)})
    unseen = [tables[name] for name in ("fans, held-out farms", "wtbid", "fixed_camera")]
    tables["all ice-free, held out"] = pd.concat(unseen, ignore_index=True)
    return [_rates(name, table) for name, table in tables.items()]


def score_enlarged(model, limit=None):
    """Score a model on the real, clean frames that it has not seen, enlarged twice to 1080p."""
    rows = []
    for site, side in (("envA", "test"), ("envB", None)):
        photos = map(open_image, site_frames(site, side).image[:limit])
        labels = [model.predict([ImageOps.scale(photo, 2)])[0] for photo in photos]
        rows.append(_rates(f"{site}, enlarged", pd.DataFrame({"iced": False, "label": labels})))
    return rows


def targets(rows):
    """Set the rows of `score` or `score_real` beside the targets that they bear on."""
    table = pd.DataFrame(rows).set_index("kind")
    false, found = "clean called ice", "iced called ice"
    goals = (
        ("clean called ice, worst weather", WEATHER, false, "<", 0.1),
        ("clean called ice, all weather", ["all weather"], false, "<", 0.03),
        ("ice found, fair weather", ["fair"], found, ">=", 0.95),
        ("ice found, bad weather", ["all bad weather"], found, ">=", 0.8),
        ("unusable, all weather", ["all weather"], "unusable", "<", 0.25),
        ("unusable, worst weather", WEATHER, "unusable", "<", 0.25),
        ("real ice-free called ice", ["all ice-free, held out"], false, "<", 0.05),
    )
    results = []
    for name, kinds, column, sign, limit in goals:
        if (present := table.index.isin(list(kinds))).any():
            value = table[column][present].max()
            met = value < limit if sign == "<" else value >= limit
            results.append({"target": f"{name} {sign} {limit}", "share": value, "met": float(met)})
    return results


def peer(seeds, tiny=False):
    """Score the paper's approach: a MobileNetV2 that labels whole frames, with the same ice."""
    size = {"kinds": ("fair", "snowfall"), "count": 1} if tiny else {"kinds": WEATHER}
    rows, classifier = [], icing.IceDetector("mobilenetv2_100.ra_in1k", image_size=224)
    for seed in seeds:
        model = adapted("envA", seed, tiny=tiny, detector=classifier)
        rows += score(model, "envB", None, seed=seed, shares=False, **size)
    show_spread("A classifier from envA, at envB. Ice and weather are rendered", rows, "kind")


def quality(seeds, tiny=False):
    """Adapt to envA without masks and to envB with them, and score whole frames and real photos."""
    size = {"kinds": ("fair", "snowfall", "night"), "count": 1} if tiny else {}
    parts = {}
    for seed in seeds:
        model = adapted("envA", seed, tiny=tiny)
        results = {
            "Adapted site: envA, no masks": score(model, "envA", "test", seed=seed, **size),
            "Another site: envB": score(model, "envB", None, seed=seed, **size),
            "Real photos": score_real(model, 1 if tiny else None),
        }
        shipped = icing.IceFinder.pretrained()
        results["Not adapted: envB"] = score(shipped, "envB", None, seed=seed, **size)
        results["Not adapted: clean frames"] = score_enlarged(shipped, 1 if tiny else None)
        model = adapted("envB", seed, masks=True, tiny=tiny)
        results["Adapted site: envB, its masks"] = score(model, "envB", "test", seed=seed, **size)
        for part, rows in results.items():
            parts.setdefault(part, []).append(rows)
    for part, runs in parts.items():
        show_spread(part, list(chain(*runs)), "kind")
    goals = [{"part": part} | row for part in parts for run in parts[part] for row in targets(run)]
    show_spread(
        "Targets. The ice on blades and the weather are rendered", goals, ["part", "target"]
    )
