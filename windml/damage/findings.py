"""What a model reports of one photo."""

from collections.abc import Hashable
from typing import TypedDict

from windml.datasets.images.decode import Box

UNFAMILIAR = "unfamiliar"  # The label of damage that is unlike any in training.


class Finding(TypedDict):
    """One defect, with its box in the upright photo's pixels."""

    label: Hashable
    probability: float
    box: Box
