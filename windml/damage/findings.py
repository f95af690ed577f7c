"""What a model reports of one photo."""

from collections.abc import Hashable
from typing import TypedDict

from windml.datasets.images.decode import Box
from windml.datasets.labels.findings import UNFAMILIAR as UNFAMILIAR


class Finding(TypedDict):
    """One defect, with its box in the upright photo's pixels."""

    label: Hashable
    probability: float
    box: Box
