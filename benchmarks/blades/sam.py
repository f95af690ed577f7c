"""Blade masks from Segment Anything, prompted by the boxes of damage. They are model-labelled."""

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from scipy.spatial import ConvexHull
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch.nn import functional
from transformers import SamModel

SIDE = 448  # Blades are large and plain, and SAM's own 1,024 pixels take seven times as long.


def load_sam():
    """Return SAM, with its positions interpolated for the smaller input."""
    original = SamModel.from_pretrained("facebook/sam-vit-base")
    config, weights, cells = original.config, original.state_dict(), SIDE // 16
    config.vision_config.image_size = config.prompt_encoder_config.image_size = SIDE
    config.prompt_encoder_config.image_embedding_size = cells
    sam = SamModel(config).eval().requires_grad_(False)
    for name, wanted in sam.state_dict().items():
        if wanted.shape == weights[name].shape:
            continue
        if wanted.ndim == 4:
            grid = functional.interpolate(weights[name].permute(0, 3, 1, 2), cells, mode="bicubic")
            weights[name] = grid.permute(0, 2, 3, 1)
        else:
            line = functional.interpolate(weights[name].T[None], len(wanted), mode="linear")
            weights[name] = line[0].T
    sam.load_state_dict(weights)
    return sam


def embed(sam, photo):
    """Return SAM's features of a photo."""
    pixels = (_square(photo, SIDE) / 255 - IMAGENET_DEFAULT_MEAN) / IMAGENET_DEFAULT_STD
    with torch.autocast("cpu", torch.bfloat16):
        return sam.get_image_embeddings(torch.tensor(pixels).float().permute(2, 0, 1)[None]).float()


def find_blade(sam, features, photo, boxes):
    """Return the mask of the blade that the boxes lie on, or None if no proposal is like one.

    A box may hold only a stain, so the largest of the proposals that pass is taken.
    """
    boxes = np.array(boxes) * SIDE / np.tile(photo.size, 2)
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    lit = ndimage.median_filter(_square(photo, SIDE // 2).max(2), 3) > 12
    # Turned copies have black corners, where the blade leaves the picture too.
    rim = ~ndimage.binary_erosion(ndimage.binary_fill_holes(lit), iterations=5)
    spots = tuple((centres[:, ::-1] / 2).astype(int).clip(0, SIDE // 2 - 1).T)
    passed = []
    for logits, confidence in _proposals(sam, features, boxes, centres):
        coarse = _largest_part(_scaled(logits, (SIDE // 2,) * 2) > 0)
        if confidence < 0.85 or not 0.003 < coarse.mean() < 0.6 or not (coarse & rim).any():
            continue
        sharp = (logits > 1).sum() / (logits > -1).sum() > 0.9
        holds_boxes = ndimage.binary_dilation(coarse, iterations=3)[spots].mean() > 0.6
        if sharp and holds_boxes and _solidity(coarse) > 0.92:
            passed.append((coarse.sum(), logits))
    if not passed:
        return None
    return _largest_part(_scaled(max(passed, key=lambda pair: pair[0])[1], photo.size) > 0)


def _proposals(sam, features, boxes, centres):
    """Yield logits, and SAM's estimate of their IoU, for several prompts."""
    around = np.r_[boxes[:, :2].min(0), boxes[:, 2:].max(0)]
    wider = (around + np.array([-10, -10, 10, 10])).clip(0, SIDE)
    prompts = [
        {"input_boxes": torch.tensor(np.array([[around, wider]])).float()},
        {"input_points": torch.tensor(centres[None, None]).float()},
    ]
    for prompt in prompts:
        found = sam(image_embeddings=features, multimask_output=True, **prompt)
        logits, confidence = found.pred_masks.flatten(0, 2), found.iou_scores.flatten()
        yield from zip(logits.numpy(), confidence.tolist(), strict=True)


def _square(photo, side):
    return np.asarray(photo.resize((side, side), Image.Resampling.BILINEAR))


def _scaled(logits, size):
    return np.asarray(Image.fromarray(logits).resize(size, Image.Resampling.BICUBIC))


def _largest_part(mask):
    parts, count = ndimage.label(mask)
    if not count:
        return mask
    return ndimage.binary_fill_holes(parts == 1 + np.bincount(parts.ravel())[1:].argmax())


def _solidity(mask):
    """Return the share of its convex hull that a mask fills."""
    outline = np.argwhere(mask & ~ndimage.binary_erosion(mask))
    return mask.sum() / max(ConvexHull(outline, qhull_options="QJ").volume, 1)
