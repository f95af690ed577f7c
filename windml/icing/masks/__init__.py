"""Where the blade is: read, found or learned."""

from windml.datasets.labels.masks import read_masks

__all__ = ["read_masks"]
