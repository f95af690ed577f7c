"""Where the blade is: read, found or learned."""

from windml.datasets.labels.masks import read_masks
from windml.vision.segmentation.segmenter import BladeSegmenter

__all__ = ["BladeSegmenter", "read_masks"]
