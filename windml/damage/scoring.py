"""Findings against labelled boxes, scored by pycocotools."""

import io
from collections.abc import Hashable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from windml.arrays import Floats
from windml.datasets.images.decode import Box
from windml.datasets.labels.findings import DAMAGE, UNFAMILIAR
from windml.errors import InputError

SIZES = ("small", "medium", "large")  # COCO's: under 32², under 96², and more pixels.


@dataclass(frozen=True)
class BoxScores:
    """The result of `score_findings`.

    Attributes
    ----------
    scores : dict
        ``map50`` and ``map50_95``, the mean average precision at an intersection over union (IoU)
        of 0.5, and of 0.5 to 0.95. The others ask for an IoU of 0.5, with any label:
        ``ap50_any_label``, and the reported findings' ``recall``, ``precision`` and
        ``false_per_photo``.
    by_class : pandas.DataFrame
        ``class``, ``boxes``, ``ap50``, ``ap50_95``, and the reported findings' ``recall`` and
        ``precision``.
    by_size : pandas.DataFrame
        ``size``, ``boxes`` and ``recall``, with any label. Small is under 32² pixels, and large
        over 96².
    curves : pandas.DataFrame
        Each class's precision at an IoU of 0.5, by recall.

    Examples
    --------
    >>> BoxScores({"map50": 1.0}, *[pd.DataFrame()] * 3).scores
    {'map50': 1.0}
    """

    scores: dict[str, float]
    by_class: pd.DataFrame
    by_size: pd.DataFrame
    curves: pd.DataFrame


def score_findings(
    findings: pd.DataFrame, boxes: pd.DataFrame, reported: pd.DataFrame | None = None
) -> BoxScores:
    """Score findings as COCO does. What is undefined, as recall without damage, is NaN.

    An ``unfamiliar`` finding names no class, so it counts only where any label will do, and for
    the class ``damage``.

    Parameters
    ----------
    findings : pandas.DataFrame
        ``photo``, ``label``, ``probability`` and ``box``, down to a low threshold such as 0.01.
    boxes : pandas.DataFrame
        From `windml.datasets.read_boxes`, for all photos that were searched. A finding in a
        region to ignore is neither right nor false.
    reported : pandas.DataFrame, optional
        The findings at the model's own threshold. By default, all of ``findings``.

    Examples
    --------
    >>> box = {"label": ["crack"], "box": [(0, 0, 40, 20)]}
    >>> findings = pd.DataFrame({"photo": "a.jpg", "probability": 0.9, **box})
    >>> score_findings(findings, pd.DataFrame({"path": "a.jpg", "role": "damage", **box})).by_size
         size  boxes  recall
    0   small      1     1.0
    1  medium      0     NaN
    2   large      0     NaN
    """
    reported = findings if reported is None else reported
    if unknown := {*findings["photo"], *reported["photo"]} - set(boxes["path"]):
        raise InputError(f"There are findings in {unknown.pop()}, which the boxes do not list.")
    classes = sorted(set(boxes["label"][boxes["role"] == "damage"]))
    precision = _precision(_match(findings, boxes, classes))
    counts = _counts(_match(reported, boxes, classes, complete=True))[:, 0]
    by_class = pd.DataFrame(
        {
            "class": classes,
            "boxes": counts[:, 0].astype(int),
            "ap50": precision[0].mean(axis=0),
            "ap50_95": precision.mean(axis=(0, 1)),
            "recall": _share(counts[:, 1], counts[:, 0]),
            "precision": _share(counts[:, 1], counts[:, 1] + counts[:, 2]),
        }
    )
    marks = boxes.assign(label=DAMAGE)
    any_label = _precision(_match(findings.assign(label=DAMAGE), marks, [DAMAGE]))
    matched = _match(reported.assign(label=DAMAGE), marks, [DAMAGE], complete=True)
    total, found, false = _counts(matched)[0].T
    recall = _share(found, total)
    scores = {
        "map50": by_class["ap50"].mean(),
        "map50_95": by_class["ap50_95"].mean(),
        "ap50_any_label": any_label[0].mean(),
        "recall": recall[0],
        "precision": _share(found, found + false)[0],
        "false_per_photo": false[0] / boxes["path"].nunique(),
    }
    return BoxScores(
        {name: float(score) for name, score in scores.items()},
        by_class,
        pd.DataFrame({"size": SIZES, "boxes": total[1:].astype(int), "recall": recall[1:]}),
        pd.DataFrame(precision[0], pd.Index(matched.params.recThrs, name="recall"), classes),
    )


def _match(
    findings: pd.DataFrame, boxes: pd.DataFrame, classes: Sequence[Hashable], complete: bool = False
) -> COCOeval:
    """Match a photo's best 100 findings of a class at each IoU or, if ``complete``, all at 0.5."""
    photos = {path: number for number, path in enumerate(boxes["path"].unique())}
    kinds = {label: number for number, label in enumerate(classes)}

    def entry(photo: str, label: Hashable, box: Box, **more: float) -> dict[str, object]:
        left, top, right, bottom = map(float, box)
        width, height = right - left, bottom - top
        place = {"image_id": photos[photo], "category_id": kinds[label]}
        return {**place, "bbox": [left, top, width, height], "area": width * height, **more}

    def indexed(entries: Iterable[dict[str, object]]) -> COCO:
        coco = COCO()
        coco.dataset = {
            "images": [{"id": number} for number in photos.values()],
            "categories": [{"id": number} for number in kinds.values()],
            "annotations": [{"id": number, **each} for number, each in enumerate(entries, 1)],
        }
        coco.createIndex()
        return coco

    truth = [
        entry(row.path, label, row.box, iscrowd=row.role == "ignore")
        for row in boxes[boxes["role"].isin(["damage", "ignore"])].itertuples()
        for label in (classes if row.role == "ignore" else [row.label])
    ]
    found = [
        entry(row.photo, label, row.box, score=row.probability)
        for row in findings.itertuples()
        if (label := DAMAGE if row.label == UNFAMILIAR else row.label) in kinds
    ]
    with redirect_stdout(io.StringIO()):
        matched = COCOeval(indexed(truth), indexed(found), "bbox")
        matched.params.maxDets = [len(found) + 1 if complete else 100]
        if complete:
            matched.params.iouThrs = np.array([0.5])
        else:
            matched.params.areaRng = matched.params.areaRng[:1]
        matched.evaluate()
    return matched


def _precision(matched: COCOeval) -> Floats:
    """Return the precision on (IoU, recall, class)."""
    if not matched.params.catIds:
        return np.empty((len(matched.params.iouThrs), len(matched.params.recThrs), 0))
    with redirect_stdout(io.StringIO()):
        matched.accumulate()
    precision = matched.eval["precision"][..., 0, 0]
    return np.where(precision < 0, np.nan, precision)


def _counts(matched: COCOeval) -> Floats:
    """Count the boxes, the found ones and the false findings, for each class and range of size."""
    sizes = matched.params.areaRng
    counts = np.zeros((len(matched.params.catIds), len(sizes), 3))
    for photo in filter(None, matched.evalImgs):
        real = photo["gtIgnore"] == 0
        false = (photo["dtMatches"][0] == 0) & (photo["dtIgnore"][0] == 0)
        found = real & (photo["gtMatches"][0] > 0)
        counts[photo["category_id"], sizes.index(photo["aRng"])] += (
            real.sum(),
            found.sum(),
            false.sum(),
        )
    return counts


def _share(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)
