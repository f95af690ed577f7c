"""The score from which a box is a finding, set on photos that training did not see."""

import numpy as np
import pandas as pd

from windml.arrays import Flags, Floats
from windml.damage.detection import geometry
from windml.errors import warn

USUAL, LOWEST = 0.35, 0.02
RANGE = np.linspace(0.2, 0.6, 41)  # From which a threshold is chosen, if no recall is asked for.
ENOUGH = 10  # Boxes of a class. With fewer, the usual threshold is the better guess.


def choose(label: str, findings: pd.DataFrame, boxes: pd.DataFrame, recall: float | None) -> float:
    """Return the threshold with the best F1, or the highest that keeps a recall on new photos."""
    truth = boxes[(boxes["label"] == label) & (boxes["role"] == "damage")]
    own = findings[findings["label"] == label].sort_values("probability", ascending=False)
    scores = own["probability"].to_numpy(float)
    if recall is not None:
        return _reach(label, recall, scores[_hits(own, truth, 0.5)], len(truth))
    if len(truth) < ENOUGH:
        return USUAL
    # A loose box still sends the inspector to the right place.
    hits, above = _hits(own, truth, 0.3), scores >= RANGE[:, None]
    f1 = 2 * (above & hits).sum(1) / (above.sum(1) + len(truth))
    return float(np.median(RANGE[f1 >= 0.97 * f1.max()]))


def _reach(label: str, recall: float, scores: Floats, total: int) -> float:
    # A new defect takes any rank among the held-out ones with equal chance, hence the one more.
    needed = int(np.ceil(recall * (total + 1)))
    if needed <= len(scores):
        return float(scores[needed - 1]) - 1e-6
    warn(
        f"A recall of {recall:.0%} cannot be promised for {label!r}: {len(scores)} of {total} "
        "held-out boxes were found. Its threshold is the lowest, so expect false findings. Label "
        "more of it, or ask for less."
    )
    return LOWEST


def _hits(findings: pd.DataFrame, truth: pd.DataFrame, least: float) -> Flags:
    """Mark the findings, the best first, that each take a labelled box of their photo."""
    free = {path: list(boxes) for path, boxes in truth.groupby("path")["box"]}
    hits = np.zeros(len(findings), bool)
    for row, (photo, box) in enumerate(zip(findings["photo"], findings["box"], strict=True)):
        if boxes := free.get(photo):
            iou = geometry.overlaps(np.array([box, *boxes], float), np)[0][0, 1:]
            if iou.max() >= least:
                hits[row] = True
                del boxes[iou.argmax()]
    return hits
