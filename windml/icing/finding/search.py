"""From a whole frame to its verdict, as one module. Python and the export both run it."""

import torch
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional

from windml.icing.finding.layout import CORE, MAX_TILES, SQUARE, TILE
from windml.icing.finding.network import BLADE, HIDDEN, ICE, IceNet
from windml.vision.segmentation.unet import BladeNet

COARSE, CELLS = SQUARE // 4, 12  # The sides of the blade's rough map, and of the grid of tiles.
STRIDES = (1, 1.5, 2, 3, 4, 6, 9, 14, 32)  # How many of a frame's pixels one of a tile's may span.
WIDEST = 170  # Pixels. A tile has to show a wider blade's edges as well as its surface.
LEAST_BLADE = 150  # Pixels of the tiles, below which a frame is background.
SURE = 1.0  # The logit from which a pixel counts towards the verdict.
ICE_PIXELS, ICE_SHARE = 110.0, 0.019  # Ice takes so many such pixels, and this share of the blade.
SECOND_LOOKS, WIDER = 3, 1.5  # How many tiles are looked at again, and in how much wider a view.
CONFIRMED = 1 / 3  # The share of the limit for ice that has to show in that view as well.
NO_BLADE, BLINDED = -4.0, 0.3  # A logit of the segmenter, and a share of the blade.
NIGHT = 24  # Of 255 levels of brightness.
SUSPECT = -2.0  # The logit from which a place is hidden. A cover that is new stays below zero.
COVERED = 0.5  # The share of the frame, or of its blade, from which it is too hidden to judge.


class Search(nn.Module):
    """Finds the blade in a small copy of a frame, and marks ice in tiles along it."""

    free_axes = ({1: Dim.DYNAMIC, 2: Dim.DYNAMIC}, None)

    def __init__(self) -> None:
        super().__init__()
        self.blades, self.ice = BladeNet(), IceNet()
        self.eval()

    def examples(self) -> tuple[Tensor, Tensor]:
        """Return inputs to trace the module with."""
        frame, square = (1, 300, 500, 3), (1, SQUARE, SQUARE, 3)
        return torch.zeros(frame, dtype=torch.uint8), torch.zeros(square, dtype=torch.uint8)

    def forward(self, frames: Tensor, squares: Tensor) -> tuple[Tensor, ...]:
        """Return the fields of `windml.icing.finding.layout.Verdict`, for uint8 frames."""
        each = [self._judge(frames[row], squares[row, None]) for row in range(len(squares))]
        return tuple(torch.stack(field) for field in zip(*each, strict=True))

    def _judge(self, frame: Tensor, square: Tensor) -> tuple[Tensor, ...]:
        overview, features = self.ice(square)
        rough = rough_blade(self.blades(square)[0], overview[:, BLADE])
        size = torch.stack([torch.full((), frame.shape[axis]) for axis in (0, 1)])
        corners, stride = plan(rough, size.to(rough))
        last = (size - 1).to(rough)[:, None]
        places, core = _places(corners, stride, CORE)
        found = self.ice(_cut(frame, places, stride, last))[0]
        found, places = found[:, :, core, core], places[:, :, core]
        cells = (places / (last + 1) * COARSE).long().clamp(0, COARSE - 1)
        inside = (places >= 0) & (places <= last)
        inside = inside[:, 0, :, None] & inside[:, 1, None, :]
        # A tile alone takes a tower for a blade, and the small copy misses thin, iced tips.
        on, near = (
            inside & (region[cells[:, 0, :, None], cells[:, 1, None, :]] > 0)
            for region in (rough, _grown(rough, 3))
        )
        ice = near & (found[:, ICE] > 0)
        blade = ice | (on & (found[:, BLADE] > 0))
        area = blade.float().sum()
        sure = (ice & (found[:, ICE] > SURE)).float()
        confirmed = self._confirm(sure, frame, corners, stride, last)
        evidence = torch.minimum(sure.sum(), confirmed / CONFIRMED)
        evidence = evidence / (ICE_PIXELS + ICE_SHARE * area)
        iced = evidence**3 / (1 + evidence**3)
        seen = (area >= LEAST_BLADE).float()
        probabilities = torch.stack([1 - seen, seen * (1 - iced), seen * iced])
        hiding = _hiding(square, overview[:, HIDDEN, None], rough)
        doubts = torch.stack([hiding, self.ice.strangeness(features)[0]])
        probabilities = torch.where(doubts.max() > 1, 1 / 3, probabilities)
        marks = (blade.float() + ice.float()).to(torch.uint8)
        share = ice.float().sum() / area.clamp(min=1)
        return probabilities, share, doubts, _padded(marks), _padded(corners), stride

    def _confirm(
        self, sure: Tensor, frame: Tensor, corners: Tensor, stride: Tensor, last: Tensor
    ) -> Tensor:
        """Count the iced pixels that are still ice in a wider view, turned upside down.

        Frost on the lens passes for ice in one view and seldom in two.
        """
        counts, order = _padded(sure.sum((1, 2))).topk(SECOND_LOOKS)
        tiles = _at_least_one(order, counts > 0)
        places, core = _places(corners[tiles], WIDER * stride, round(CORE / WIDER))
        found = self.ice(_cut(frame, places.flip(2), WIDER * stride, last))[0]
        found = found[:, ICE, None, core, core].flip(2, 3)
        again = functional.interpolate(found, CORE, mode="bilinear")[:, 0] > 0
        # A frame that is too small for the wider view would only lose what detail it has.
        return torch.where(last.min() < WIDER * TILE, sure.sum(), (sure[tiles] * again).sum())


def rough_blade(segmented: Tensor, seen: Tensor) -> Tensor:
    """Join the logits of the segmenter, which knows the park, and the ice network's for a blade.

    The second knows weather and iced outlines, but takes a track or a strip of sea for an iced
    blade. So the segmenter overrules it where sure, unless it has itself missed most of the blade.
    """
    segmented, seen = (functional.max_pool2d(each[None], 4)[0, 0] for each in (segmented, seen))
    known, added = segmented > 0, seen > 0.5
    is_blinded = known.float().sum() < BLINDED * (known | added).float().sum()
    return (known | (added & (is_blinded | (segmented > NO_BLADE)))).float()


def _hiding(square: Tensor, logits: Tensor, rough: Tensor) -> Tensor:
    """Return how covered or dark a frame is, where 1 is the limit."""
    hidden = (functional.avg_pool2d(logits, 4)[0, 0] > SUSPECT).float()
    grey = functional.avg_pool2d(square.float().mean(3)[None], 4)[0, 0]
    on_blade = [(each * rough).sum() / (rough.sum() + 1) for each in (hidden, grey)]
    # The brightest places may be a clock or a lamp, unless they are a floodlit blade.
    light = torch.maximum(grey.flatten().topk(COARSE**2 // 30).values[-1], on_blade[1])
    return torch.maximum(torch.maximum(hidden.mean(), on_blade[0]) / COVERED, NIGHT / (light + 1))


def plan(rough: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """Return the corners of the tiles' cores, and the finest stride at which few enough do."""
    region, cell = _grown(rough, 1), size / COARSE
    edges = rough.diff(dim=0).abs().sum() * cell[1] + rough.diff(dim=1).abs().sum() * cell[0]
    width = 2.5 * rough.sum() * cell.prod() / (edges + size.min())
    strides = rough.new_tensor(STRIDES)
    middles = (torch.arange(COARSE, device=rough.device) + 0.5) * cell[:, None]
    used = torch.stack([region.amax(1), region.amax(0)])
    start = (used.argmax(1) * cell).floor()
    numbers = ((middles - start[:, None]) / (CORE * strides[:, None, None])).floor()
    member = (numbers[:, :, None] == torch.arange(CELLS, device=rough.device)[:, None]).float()
    held = (member[:, 0] @ region @ member[:, 1].mT).flatten(1)  # On (stride, tile).
    # A tile that holds only a sliver of the margin is not worth its time.
    wanted = (held * cell.prod() / strides[:, None] ** 2 > 0.004 * CORE**2).float()
    whole = held.sum(1) > region.sum() - 0.5
    fits = whole & (wanted.sum(1) <= MAX_TILES) & (width <= WIDEST * strides)
    choice = (fits | (strides == STRIDES[-1])).float().argmax()[None]
    stride, order = strides[choice][0], held[choice][0].topk(MAX_TILES).indices
    tiles = _at_least_one(order, wanted[choice][0][order] > 0)
    return start + CORE * stride * torch.stack([tiles // CELLS, tiles % CELLS], 1), stride


def _at_least_one(tiles: Tensor, wanted: Tensor) -> Tensor:
    """Return the first of some tiles and the wanted ones, as the network takes no empty batch."""
    tiles = tiles[wanted | (torch.arange(len(tiles), device=tiles.device) == 0)]
    torch._check(tiles.shape[0] >= 1)  # noqa: SLF001 (torch's documented way to tell the tracer)
    return tiles


def _places(corners: Tensor, stride: Tensor, core: int) -> tuple[Tensor, slice]:
    """Return the tiles' places in the frame on (tile, axis, pixel), and which are their cores."""
    margin = (TILE - core) // 2
    steps = stride * (torch.arange(TILE, device=corners.device) - margin)
    return corners[:, :, None] + steps, slice(margin, margin + core)


def _cut(frame: Tensor, places: Tensor, stride: Tensor, last: Tensor) -> Tensor:
    """Return tiles, each pixel the mean of four samples. Beyond its edge, a frame is mirrored."""
    flat, total = frame.flatten(0, 1), places.new_zeros(())
    spots = [(places + at * stride).floor().abs() % (2 * last + 1) for at in (0.25, 0.75)]
    spots = [torch.minimum(each, 2 * last - each).long() for each in spots]
    for rows in spots:
        for columns in spots:
            index = rows[:, 0, :, None] * frame.shape[1] + columns[:, 1, None, :]
            total = total + functional.embedding(index, flat).float()
    return total / 4


def _grown(mask: Tensor, cells: int) -> Tensor:
    return functional.max_pool2d(mask[None, None], 2 * cells + 1, 1, cells)[0, 0]


def _padded(tiles: Tensor) -> Tensor:
    """Give every frame's result one shape."""
    filler = tiles.new_zeros(MAX_TILES, *tiles.shape[1:])
    return torch.cat([tiles, filler])[torch.arange(MAX_TILES, device=tiles.device)]
