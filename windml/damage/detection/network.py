"""The detector's network: heads that draw boxes, on a DINOv2 transformer that stays as it is."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional

from windml.damage.detection import geometry
from windml.damage.detection.backbone import BACKBONE
from windml.damage.detection.views import CELL, WINDOW
from windml.vision.networks import backbones
from windml.vision.networks.prepare import channels_last

TAPS = (2, 5, 8)  # The blocks whose tokens the heads see. Later ones are not computed.
FINE_CELL = 4
CANDIDATES, KEPT = 200, 60  # For each view: boxes of each stride, and boxes after suppression.
VOTING_IOU = 0.4


def standardized(pixels: Tensor) -> Tensor:
    """Turn bytes on (view, row, column, RGB) into what the encoder takes."""
    mean, spread = (
        pixels.new_tensor(part, dtype=torch.float32) * 255 for part in backbones.IMAGENET
    )
    return ((pixels - mean) / spread).permute(0, 3, 1, 2)


def with_contrast(pixels: Tensor) -> Tensor:
    """Return the colours, and each pixel's brightness against its surroundings'.

    That ratio is the same for a faint mark in the sun and in the shade.
    """
    colours = pixels.float().permute(0, 3, 1, 2)
    light = (colours.mean(1, keepdim=True) + 10).log()
    around = functional.interpolate(
        functional.avg_pool2d(light, 10), light.shape[2:], mode="bilinear"
    )
    return torch.cat([colours / 128 - 1, (15 * (light - around)).asinh()], 1)


class Encoder(nn.Module):
    """The first blocks of DINOv2, for views of any size. Its weights keep their published names."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        body = backbones.create(BACKBONE, 518, pretrained)
        self.patch_embed = nn.ModuleDict({"proj": body.patch_embed.proj})
        self.cls_token, self.pos_embed = body.cls_token, body.pos_embed
        self.blocks = body.blocks[: TAPS[-1] + 1]
        self.requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        """Return a token of each tapped depth for each cell, on (view, channel, row, column)."""
        rows, columns = images.shape[2] // CELL, images.shape[3] // CELL
        small = functional.interpolate(images, (14 * rows, 14 * columns), mode="bilinear")
        places = self.pos_embed[:, 1:].transpose(1, 2).unflatten(2, (37, 37))
        places = functional.interpolate(places, (rows, columns), mode="bilinear")
        tokens = (self.patch_embed["proj"](small) + places).flatten(2).transpose(1, 2)
        summary = (self.cls_token + self.pos_embed[:, :1]).expand(images.shape[0], -1, -1)
        tokens, tapped = torch.cat([summary, tokens], 1), []
        for number, block in enumerate(self.blocks):
            tokens = block(tokens)
            if number in TAPS:
                tapped.append(functional.layer_norm(tokens[:, 1:], tokens.shape[-1:]))
        return torch.cat(tapped, 2).unflatten(1, (rows, columns)).permute(0, 3, 1, 2)


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _outputs(inputs: int, n_classes: int) -> nn.Conv2d:
    """Return a layer that gives each class a score and the distances to its box's four sides."""
    layer = nn.Conv2d(inputs, 5 * n_classes, 1)
    nn.init.normal_(layer.weight, std=0.01)
    layer.bias = nn.Parameter(torch.tensor([-5.0, 1.3, 1.3, 1.3, 1.3]).repeat(n_classes))
    return layer


class Head(nn.Module):
    """Draws large boxes from the tokens, and small ones from the pixels in the tokens' context."""

    def __init__(self, n_classes: int, width: int = 96, fine_width: int = 32) -> None:
        super().__init__()
        depth = 384 * len(TAPS)
        self.narrow = nn.Sequential(
            nn.BatchNorm2d(depth, affine=False),
            nn.Dropout2d(0.2),
            nn.Conv2d(depth, width, 1),
            nn.ReLU(),
        )
        self.widen = nn.ModuleList(_layer(width, width, dilation=step) for step in (1, 2, 4, 1))
        self.large = _outputs(width, n_classes)
        self.context = nn.Conv2d(width, fine_width, 1)
        self.detail = nn.Sequential(
            _layer(4, 16, 2), _layer(16, fine_width, 2), _layer(fine_width, fine_width)
        )
        self.small = nn.Sequential(
            _layer(fine_width, fine_width),
            _layer(fine_width, fine_width, dilation=2),
            _outputs(fine_width, n_classes),
        )

    def coarse(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Return the outputs for large boxes, and the context for `fine`."""
        maps = self.narrow(tokens)
        for layer in self.widen:
            maps = maps + layer(maps)
        return self.large(maps), self.context(maps)

    def fine(self, pixels: Tensor, context: Tensor) -> Tensor:
        """Return the outputs for small boxes."""
        detail = self.detail(channels_last(with_contrast(pixels)))
        return self.small(
            detail + functional.interpolate(context, detail.shape[2:], mode="bilinear")
        )

    def forward(self, pixels: Tensor, tokens: Tensor) -> Tensor:
        """Return each view's best boxes, as rows of left, top, right, bottom, score and class."""
        large, context = self.coarse(tokens)
        small = self.fine(pixels, context)
        return _suppress(torch.cat([_best(large, CELL), _best(small, FINE_CELL)], 1))


def unpack(outputs: Tensor) -> tuple[Tensor, Tensor]:
    """Return logits on (view, class, cell), and the codes of their boxes along a further axis."""
    split = outputs.float().flatten(2).unflatten(1, (-1, 5))
    return split[:, :, 0], split[:, :, 1:].transpose(2, 3)


def centres(outputs: Tensor, stride: int) -> Tensor:
    """Return each cell's x and y."""
    rows, columns = (torch.arange(side, device=outputs.device) for side in outputs.shape[2:])
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return (torch.stack([x, y], 2).flatten(0, 1) + 0.5) * stride


def to_boxes(codes: Tensor, points: Tensor, stride: int) -> Tensor:
    """Decode distances from points. With sinh they reach far, and a thin box may miss its point."""
    reach = codes.clamp(-2, 5).sinh() * stride
    start = points - reach[..., :2]
    return torch.cat([start, torch.maximum(points + reach[..., 2:], start + 1)], -1)


def _best(outputs: Tensor, stride: int) -> Tensor:
    logits, codes = unpack(outputs)
    top, chosen = logits.flatten(1).topk(CANDIDATES)
    codes = codes.flatten(1, 2).gather(1, chosen[..., None].expand(-1, -1, 4))
    classes = chosen // logits.shape[2]
    boxes = to_boxes(codes, centres(outputs, stride)[chosen - classes * logits.shape[2]], stride)
    return torch.cat([boxes, top.sigmoid()[..., None], classes[..., None].float()], 2)


def _suppress(found: Tensor) -> Tensor:
    """Keep the best box of each defect, and move it to the weighted mean of its like."""
    boxes, scores = found[..., :4], found[..., 4]
    iou = geometry.overlaps(found, torch)[0] * geometry.same_class(found)
    votes = (iou > VOTING_IOU) * iou * scores[:, None] ** 2 + 1e-12
    scores = scores * ~geometry.outdone(found, scores, torch)
    found = torch.cat(
        [votes @ boxes / votes.sum(2, keepdim=True), scores[..., None], found[..., 5:]], 2
    )
    return found.gather(1, scores.topk(KEPT)[1][..., None].expand(-1, -1, 6))


class Network(nn.Module):
    """From views, as bytes on (view, row, column, RGB), to the boxes of each head."""

    def __init__(self, classes_of_heads: Sequence[int], pretrained: bool = False) -> None:
        super().__init__()
        self.encoder = Encoder(pretrained)
        self.heads = nn.ModuleList(map(Head, classes_of_heads))
        self.first_classes = (0, *accumulate(classes_of_heads))
        cells = (torch.export.Dim(name, min=WINDOW // CELL, max=64) for name in ("rows", "columns"))
        self.free_axes = ({axis: CELL * count for axis, count in enumerate(cells, 1)},)
        self.eval()

    def examples(self) -> tuple[Tensor]:
        """Return a view to trace with."""
        return (torch.zeros(1, WINDOW + CELL, WINDOW + 2 * CELL, 3, dtype=torch.uint8),)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        """Return the rows of all heads, whose classes are numbered on from one to the next."""
        tokens = self.encoder(standardized(pixels))
        found = [
            head(pixels, tokens) + tokens.new_tensor([0, 0, 0, 0, 0, first])
            for head, first in zip(self.heads, self.first_classes, strict=False)
        ]
        return (torch.cat(found, 1),)
