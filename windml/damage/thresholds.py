"""Which classes are damage, and the thresholds at which a share of the damage is flagged."""

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np

from windml.arrays import Flags, Floats
from windml.errors import InputError, check_choice, check_range
from windml.vision.samples.labels import Labels

if TYPE_CHECKING:
    from windml.vision.networks.pipeline import Pipeline

UNDAMAGED = re.compile(
    r"(?i)normal|background|healthy|sound|intact|clean|good|ok(ay)?|none|negative|undamaged"
    r"|no[nt]?[-_ ]?(damage|defect|fault)\w*|(defect|damage)[-_ ]?free|unbeschädigt"
)
UNDAMAGED_OF_TWO = re.compile(r"(?i)(no|non|not|without)([-_ ].+)?|0|false")


def damage_columns(labels: Labels, undamaged: Hashable | None, required: bool = False) -> Flags:
    """Mark the classes that are damage. If ``required``, there has to be a way to be undamaged."""
    names = labels.classes.astype(str).tolist()
    if undamaged is not None:
        check_choice("sound", str(undamaged), names)
        return np.array(names) != str(undamaged)
    damage = np.array([not UNDAMAGED.fullmatch(name) for name in names])
    if labels.multilabel:
        return damage
    if len(names) == 2 and damage.all():
        damage = np.array([not UNDAMAGED_OF_TWO.fullmatch(name) for name in names])
    if required and (damage.all() or not damage.any()):
        raise InputError(
            f"It is not clear which of {labels.classes.tolist()} means no damage. Name it with "
            "sound= (--sound), or train with undamaged samples too."
        )
    return damage


def reach_recall(
    pipeline: "Pipeline", recall: float, damage: Flags, probabilities: Floats, targets: Floats
) -> float | None:
    """Set a pipeline's thresholds, and return the one that all classes share, if they do."""
    check_range("recall", recall, 0.01, 1)

    def lowest(scores: Floats) -> float:
        return float(np.quantile(scores, 1 - recall, method="lower")) - 1e-6

    if not targets[:, damage].any():
        raise InputError("There is no damaged validation sample on which to set a threshold.")
    if pipeline.multilabel:
        for column in np.flatnonzero(damage & targets.any(0)):
            pipeline.threshold[column] = lowest(probabilities[targets[:, column] > 0, column])
        return None
    if (~damage).sum() > 1:
        raise InputError("Several classes mean no damage. Merge them, or name one with sound=.")
    threshold = lowest(1 - probabilities[targets[:, damage].any(1)][:, ~damage])
    pipeline.threshold[:] = threshold
    pipeline.negative[:] = pipeline.negative.new_tensor(~damage)
    return threshold
