"""How far a head's boxes are from the labelled ones."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import generalized_box_iou_loss

from windml.core.devices import half_precision
from windml.damage.detection import network
from windml.damage.detection.views import CELL

IGNORED, PADDING = -1, -2  # In place of a class.
LARGE_FROM, SMALL_UP_TO = 28, 48  # A box's longer side, in a view's pixels. Both ranges overlap.
CROPS, CROP_CELLS = 6, 5  # The fine layers learn from so many squares of each view.


def head_loss(
    head: network.Head, pixels: Tensor, tokens: Tensor, labelled: Tensor, weights: Tensor
) -> Tensor:
    """Return the loss. ``labelled`` has each view's boxes as left, top, right, bottom and class."""
    with half_precision(pixels.device):
        # The tokens are stored in bfloat16, in which not every processor computes.
        halved = torch.is_autocast_enabled(pixels.device.type)
        large, context = head.coarse(tokens if halved else tokens.float())
        views, corners = _choose_crops(labelled, large.detach())
        crops = _vary(_cut(pixels, views, corners, CELL))
        around = _cut(context.permute(0, 2, 3, 1), views, corners, 1)
        moved = labelled[views] - functional.pad(corners.repeat(1, 2) * CELL, (0, 1))[:, None]
        for axis in (1, 2):
            if torch.rand(()) < 0.5:
                crops, around = crops.flip(axis), around.flip(axis)
                sides = [2 - axis, 4 - axis]
                moved[..., sides] = CROP_CELLS * CELL - moved[..., sides[::-1]]
        small = head.fine(crops, around.permute(0, 3, 1, 2))
    weights = weights.to(pixels.device)
    coarse = _map_loss(large, labelled, weights, CELL, (LARGE_FROM, torch.inf))
    return coarse + _map_loss(small, moved, weights, network.FINE_CELL, (0, SMALL_UP_TO))


def _choose_crops(labelled: Tensor, outputs: Tensor) -> tuple[Tensor, Tensor]:
    """Return each crop's view and first cell: at a small box, in or beside a box, or anywhere."""
    count, device = len(labelled), labelled.device
    points = network.centres(outputs, CELL)
    start, end, real = labelled[..., None, :2], labelled[..., None, 2:4], labelled[..., 4:] >= 0
    small = real & ((end - start).amax(3) <= SMALL_UP_TO)
    at_small = (((points - (start + end) / 2).abs() < 1.5 * CELL).all(3) & small).any(1)
    near = (((points > start - CELL) & (points < end + CELL)).all(3) & real).any(1)
    kinds = torch.stack([at_small, near, torch.ones_like(near)]).float()
    weights = (kinds / kinds.sum(2, keepdim=True).clamp(min=1)).sum(0)
    chosen = points[torch.multinomial(weights, CROPS, True).flatten()] // CELL
    last = torch.tensor(outputs.shape[:1:-1], device=device) - CROP_CELLS
    corners = torch.minimum((chosen.long() - CROP_CELLS // 2).clamp(min=0), last)
    return torch.arange(count, device=device).repeat_interleave(CROPS), corners


def _cut(maps: Tensor, views: Tensor, corners: Tensor, step: int) -> Tensor:
    """Cut squares out of maps on (view, row, column, channel), which have a step to a cell."""
    x, y = corners.T[..., None] * step + torch.arange(CROP_CELLS * step, device=maps.device)
    return maps[views[:, None, None], y[:, :, None], x[:, None]]


def _vary(pixels: Tensor) -> Tensor:
    """Change light and colour, which the stored tokens cannot follow but the pixels can."""
    gamma, gain, cast = (torch.randn(len(pixels), 1, 1, n, device=pixels.device) for n in (1, 1, 3))
    varied = (pixels / 255) ** (0.25 * gamma).exp() * (0.2 * gain + 0.05 * cast).exp()
    return 255 * varied.clamp(max=1)


def _map_loss(
    outputs: Tensor,
    labelled: Tensor,
    class_weights: Tensor,
    stride: int,
    lengths: tuple[float, float],
) -> Tensor:
    """Ask the cells in a box's middle for that box, and for a score that is their IoU with it."""
    logits, codes = network.unpack(outputs)
    points = network.centres(outputs, stride)
    start, end, classes = labelled[..., None, :2], labelled[..., None, 2:4], labelled[..., 4].long()
    length = (end - start).amax(3)
    wanted = (classes >= 0)[..., None] & (length >= lengths[0]) & (length <= lengths[1])
    radius = (0.22 * (end - start)).clamp(min=0.8 * stride)
    distance = ((points - (start + end) / 2) / radius).square().sum(3).masked_fill(~wanted, 9)
    own_class = classes.clamp(min=0)[..., None].expand_as(distance)
    nearest = torch.full_like(logits, 9).scatter_reduce(1, own_class, distance, "amin")
    chosen = (distance <= 1) & (distance == nearest.gather(1, own_class))
    view, number, cell = chosen.nonzero(as_tuple=True)
    at = view, classes[view, number], cell

    truth, here = labelled[view, number, :4], points[cell]
    boxes = network.to_boxes(codes[at], here, stride)
    mismatch = generalized_box_iou_loss(boxes, truth)
    true_codes = (torch.cat([here - truth[:, :2], truth[:, 2:] - here], 1) / stride).asinh()
    error = mismatch + 0.5 * (codes[at] - true_codes).abs().mean(1)
    # A large box has many cells, but is one defect.
    share = class_weights[at[1]] * chosen.sum(2)[view, number] ** -0.5

    quality, weights = torch.zeros_like(logits), torch.ones_like(logits)
    unknown = ((points > start) & (points < end)).all(3) & (classes == IGNORED)[..., None]
    weights = weights * ~unknown.any(1, keepdim=True)
    quality[at], weights[at] = (1 - mismatch.detach()).clamp(min=0.1).sqrt(), 2 * share
    entropy = functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    focal = entropy * (logits.sigmoid() - quality).square() * weights
    return (focal.sum() + 2 * (error * share).sum()) / share.sum().clamp(min=len(logits) / 2)
