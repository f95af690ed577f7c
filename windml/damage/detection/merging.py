"""From the boxes of all views to one box for each defect. As in `geometry`, ``xp`` may be torch."""

from types import ModuleType
from typing import NamedTuple

from windml.damage.detection import geometry
from windml.damage.detection.geometry import Values
from windml.damage.detection.views import SEEN_FROM

MAX_FINDINGS = 500  # In one photo.
EXPLAINED_IOU = 0.55  # From this overlap, a mark of unknown kind is a known one.
REJECTED_IOU = 0.2
GAP = 0.25  # Pieces of a crack may lie so far apart, as a share of the smaller one's length.
ON_BLADE = 0.2  # The share of a box that lies on the blade, if its defect does.
SURE = 0.2  # So far above its threshold, a box stands even off the blade.
WEAK = 0.7  # The share of its class's threshold from which a piece may extend a defect.


class Rules(NamedTuple):
    """How to treat each output class of the network."""

    threshold: Values  # The score from which a box is a finding.
    on_blade: Values  # Whether it has to lie on the blade.
    joined: Values  # Whether boxes that touch are one defect.
    unnamed: Values  # Whether it gives way to a named class in the same place.
    hidden: Values  # Whether it is a rejected kind of mark, which is never a finding.


def merge(
    found: Values,
    views: Values,
    blade: Values,
    rules: Rules,
    xp: ModuleType,
    least: float | None = None,
) -> Values:
    """Return rows of left, top, right, bottom, score and class in the photo, the best first.

    ``found`` has such rows for each view. A score of ``least`` takes the place of the thresholds.
    """
    found = _in_photo(found, views, xp)
    found = found[xp.argsort(-found[:, 4])[:MAX_FINDINGS]]
    kind = (found[:, 5:6] == xp.arange(rules.threshold.shape[0])) * 1.0
    threshold, *flags = (kind @ (rule * xp.ones_like(kind[0])) for rule in rules)
    on_blade, joined, unnamed, hidden = (flag > 0 for flag in flags)
    # A blade that the segmenter missed must not read as clear.
    anywhere = ~on_blade | (found[:, 4] >= threshold + SURE)
    found = _keep(
        found, anywhere | (geometry.share_on(blade, found, views[0, 2:4], xp) >= ON_BLADE), xp
    )
    found = _keep(found, ~_seen_closer(found, found[:, 4] >= threshold, xp), xp)
    found = _join(found, found[:, 4] >= WEAK * threshold, joined, xp)
    # What a window's edge cuts off is better seen whole, if another view is sure of it.
    rank = found[:, 4] + (found[:, 4] >= threshold) * (2 - found[:, 6])
    found = _keep(found, ~geometry.outdone(found, rank, xp), xp)
    iou, score = geometry.overlaps(found, xp)[0], found[:, 4]
    named, like_rejected = (kinds & (score >= threshold) for kinds in (~unnamed, hidden & ~unnamed))
    explained = unnamed & ((iou > EXPLAINED_IOU) & named).any(1)
    overruled = (iou > REJECTED_IOU) & like_rejected & (unnamed[:, None] | (score > score[:, None]))
    found = _keep(found, ~(hidden | explained | overruled.any(1)), xp)
    return found[(found[:, 4] > 0) & (found[:, 4] >= (threshold if least is None else least)), :6]


def _in_photo(found: Values, views: Values, xp: ModuleType) -> Values:
    """Move the boxes. Add whether an edge cuts each, its range, and whether it is a speck."""
    views, size = views[:, None], views[0, 2:4]
    start, end = (found[..., at : at + 2] / views[..., 4:5] for at in (0, 2))
    cut = ((start < 0.02) & (views[..., :2] > 0)) | ((end > 0.98) & (views[..., 2:4] < size))
    start, end = (
        views[..., :2] + share.clip(0, 1) * geometry.sides(views) for share in (start, end)
    )
    width = xp.amin(end - start, -1)[..., None]
    score = found[..., 4:5] * ((width >= 1) & (width < views[..., 5:]))
    speck = xp.amax(geometry.sides(found), -1)[..., None] < SEEN_FROM
    ones = xp.ones_like(score)
    columns = [start, end, score, found[..., 5:], cut.any(-1)[..., None] * ones]
    return xp.concat([*columns, views[..., 5:] * ones, speck * ones], axis=2).reshape(-1, 9)


def _keep(found: Values, kept: Values, xp: ModuleType) -> Values:
    return xp.concat([found[:, :4], (found[:, 4] * kept)[:, None], found[:, 5:]], axis=1)


def _seen_closer(found: Values, sure: Values, xp: ModuleType) -> Values:
    """Mark the specks, whose boxes are loose, in which a closer view found the same class."""
    inside = (geometry.overlaps(found, xp)[1] > geometry.NESTED_SHARE) & geometry.same_class(found)
    return (found[:, 8] > 0) & (inside & sure & (found[:, 7] < found[:, None, 7])).any(1)


def _join(found: Values, strong: Values, joined: Values, xp: ModuleType) -> Values:
    """Give the best piece of a defect the outline of all, and drop the others."""
    gap = -xp.amin(geometry.shared_sides(found, xp), -1)
    length, cut = xp.amax(geometry.sides(found), -1), found[:, 6] > 0
    near = gap < GAP * xp.minimum(length[:, None], length)
    across_an_edge = (gap < 0) & (cut[:, None] | cut) & (found[:, None, 7] == found[:, 7])
    linked = ((near & joined) | across_an_edge) & geometry.same_class(found)
    order = xp.arange(found.shape[0])
    linked = (linked & strong[:, None] & strong) | (order[:, None] == order)
    for _ in range(5):  # Each round doubles the length of the chains.
        weights = linked * xp.ones_like(gap)
        linked = weights @ weights > 0
    start = xp.amin(xp.where(linked[..., None], found[:, :2], found[:, None, :2]), 1)
    end = xp.amax(xp.where(linked[..., None], found[:, 2:4], found[:, None, 2:4]), 1)
    first = ~(linked & (order < order[:, None])).any(1)
    return _keep(xp.concat([start, end, found[:, 4:]], axis=1), first, xp)
