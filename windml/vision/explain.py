"""Grad-CAM, for any network with ``features`` and ``head``."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from windml.arrays import Array
from windml.core.devices import half_precision
from windml.vision.networks.pipeline import Pipeline


def _features(pipeline: Pipeline, inputs: torch.Tensor) -> torch.Tensor | list[torch.Tensor]:
    with torch.no_grad(), half_precision(inputs.device):
        found = pipeline.network.features(inputs)
    return [each.float() for each in found] if isinstance(found, list) else found.float()


def grad_cam(pipeline: Pipeline, decoded: Array, column: int | None) -> NDArray[np.float32]:
    """Return where each image's class, by default its likeliest, is seen, from 0 to 1."""
    raw = torch.as_tensor(decoded)
    with torch.no_grad():
        inputs = pipeline.inputs(raw)
    found = _features(pipeline, inputs)
    maps = [each.requires_grad_() for each in (found if isinstance(found, list) else [found])]
    with torch.enable_grad():
        logits = pipeline.network.head(found)
        chosen = pipeline.probabilities(logits).argmax(1)
        chosen = chosen if column is None else torch.full_like(chosen, column)
        if not pipeline.multilabel:  # What raises every class alike changes no probability.
            logits = logits - logits.mean(1, keepdim=True)
        gradients = torch.autograd.grad(logits.gather(1, chosen[:, None]).sum(), maps)
    if isinstance(found, list):
        # A probe's features have no natural zero, and a transformer's encode their own position.
        # So each place is credited with what it adds over a blurred copy of the image.
        blurred = functional.interpolate(
            functional.adaptive_avg_pool2d(inputs, 7), inputs.shape[2:], mode="bilinear"
        )
        with torch.no_grad():
            triples = zip(maps, _features(pipeline, blurred), gradients, strict=True)
            layers = [
                (values - plain) * gradient.mean((2, 3), keepdim=True)
                for values, plain, gradient in triples
                if values.shape[2] > 1
            ]
    else:
        layers = [maps[0].detach() * gradients[0].mean((2, 3), keepdim=True)]
    heat = inputs.new_zeros(len(inputs), 1, *inputs.shape[2:])
    for layer in layers:
        density = layer.sum(1, keepdim=True) * layer[0, 0].numel()
        heat += functional.interpolate(density, heat.shape[2:], mode="bilinear")
    heat = pipeline.preparation.to_source(heat.relu(), raw)[:, 0]
    return (heat / heat.amax((1, 2), keepdim=True).clamp(min=1e-12)).numpy()
