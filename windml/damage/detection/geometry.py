"""Boxes as rows of left, top, right and bottom.

Each function is written once for arrays and for tensors, so that an exported graph does as
`inspect` does. ``xp`` is numpy or torch.
"""

from types import ModuleType
from typing import Any

Values = Any  # An array or a tensor, which share operators but no base class.
SAME_IOU, NESTED_SHARE = 0.35, 0.65


def sides(boxes: Values) -> Values:
    """Return the widths and heights."""
    return boxes[..., 2:4] - boxes[..., :2]


def shared_sides(boxes: Values, xp: ModuleType) -> Values:
    """Return the width and height that each pair shares. Across a gap they are negative."""
    first, second = boxes[..., :, None, :], boxes[..., None, :, :]
    return xp.minimum(first[..., 2:4], second[..., 2:4]) - xp.maximum(
        first[..., :2], second[..., :2]
    )


def overlaps(boxes: Values, xp: ModuleType) -> tuple[Values, Values]:
    """Return each pair's intersection over its union, and over its smaller box."""
    shared, areas = _area(shared_sides(boxes, xp).clip(0)), _area(sides(boxes)) + 1e-6
    first, second = areas[..., :, None], areas[..., None, :]
    return shared / (first + second - shared), shared / xp.minimum(first, second)


def outdone(found: Values, rank: Values, xp: ModuleType) -> Values:
    """Mark the rows for whose defect another of the same class, in column 5, ranks higher."""
    iou, nested = overlaps(found, xp)
    same = (iou > SAME_IOU) | ((nested > NESTED_SHARE) & (iou > 0.05))
    better = rank[..., None, :] > rank[..., :, None]
    return (same & same_class(found) & better).any(-1)


def same_class(found: Values) -> Values:
    """Mark the pairs that agree in column 5."""
    return found[..., :, None, 5] == found[..., None, :, 5]


def share_on(mask: Values, boxes: Values, size: Values, xp: ModuleType) -> Values:
    """Return the share of each box and its margin on a mask, which spans a photo of some size."""

    def spans(axis: int, cells: int) -> Values:
        middles = (xp.arange(cells) + 0.5) / cells
        start, end = boxes[:, axis, None] / size[axis], boxes[:, axis + 2, None] / size[axis]
        return ((middles > start - 1.5 / cells) & (middles < end + 1.5 / cells)) * 1.0

    rows, columns = spans(1, mask.shape[0]), spans(0, mask.shape[1])
    return ((rows @ (mask * 1.0)) * columns).sum(1) / (rows.sum(1) * columns.sum(1)).clip(1)


def _area(lengths: Values) -> Values:
    return lengths[..., 0] * lengths[..., 1]
