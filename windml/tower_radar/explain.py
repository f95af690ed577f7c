"""Signed GuidedGradCAM."""

import copy

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from windml.arrays import Floats
from windml.errors import InputError, quietly
from windml.vision.networks.pipeline import Pipeline


def guided_grad_cam(pipeline: Pipeline, decoded: Floats) -> NDArray[np.float32]:
    """Return attributions for and against each class, on (pass, class, ramp, range bin)."""
    from captum.attr import GuidedBackprop, LayerAttribution, LayerGradCam

    raw, network = torch.as_tensor(decoded), copy.deepcopy(pipeline.network)
    if not (rectifiers := [layer for layer in network.modules() if isinstance(layer, nn.ReLU)]):
        raise InputError("Guided backpropagation needs a network with ReLU activations.")
    for layer in rectifiers:
        layer.inplace = False
    last = [layer for layer in network.modules() if isinstance(layer, nn.Conv2d)][-1]
    inputs, maps = pipeline.inputs(raw).requires_grad_(), []
    with quietly():
        for target in range(len(pipeline.offset)):
            # captum's own GuidedGradCam cuts off the negative part, which the paper keeps.
            coarse = LayerGradCam(network, last).attribute(inputs, target, relu_attributions=False)
            coarse = LayerAttribution.interpolate(coarse, tuple(inputs.shape[2:]), "bilinear")
            maps.append((coarse * GuidedBackprop(network).attribute(inputs, target)).sum(1))
    return pipeline.preparation.to_source(torch.stack(maps, 1).detach(), raw).numpy()
