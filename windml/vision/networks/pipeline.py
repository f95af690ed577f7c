"""Everything between decoded samples and probabilities, as one module."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from windml.vision.networks.prepare import Preparation, channels_last


class Pipeline(nn.Module):
    """A preparation, a network, the calibration of its logits, and the settings of `choose`."""

    scale: Tensor
    offset: Tensor
    threshold: Tensor
    negative: Tensor

    def __init__(
        self, preparation: Preparation, network: nn.Module, outputs: int, multilabel: bool
    ) -> None:
        super().__init__()
        self.preparation, self.multilabel = preparation, multilabel
        # It has ``features`` and ``head``, which torch's types cannot express.
        self.network: Any = network.to(memory_format=torch.channels_last)
        self.register_buffer("scale", torch.ones(()))
        self.register_buffer("offset", torch.zeros(outputs))
        self.register_buffer("threshold", torch.full((outputs,), 0.5))
        self.register_buffer("negative", torch.zeros(outputs))
        self.eval()

    def inputs(self, raw: Tensor) -> Tensor:
        """Return the network's input."""
        return self._standardize(self.preparation.view(self.preparation(raw)))

    def _standardize(self, viewed: Tensor) -> Tensor:
        inputs = self.preparation.standardize(viewed)
        return inputs if torch.compiler.is_exporting() else channels_last(inputs)

    def pooled(self, inputs: Tensor) -> Tensor:
        """Return the input of the network's last layer."""
        return self.network.head[:-1](self.network.features(inputs))

    def probabilities(self, logits: Tensor) -> Tensor:
        """Calibrate logits."""
        logits = logits.float() * self.scale + self.offset
        return logits.sigmoid() if self.multilabel else logits.softmax(1)

    def forward(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        """Return the probabilities, which are equal for an unusable sample, and the features."""
        steps = self.preparation
        viewed = steps.view(steps(raw))
        pooled = self.pooled(self._standardize(viewed))
        probabilities = self.probabilities(self.network.head[-1](pooled))
        if steps.refuses and not self.multilabel:
            probabilities = torch.where(
                steps.usable(viewed)[:, None], probabilities, 1 / len(self.offset)
            )
        return probabilities, pooled

    def examples(self) -> tuple[Tensor]:
        """Return a decoded sample to trace with."""
        return (torch.ones(1, *self.preparation.raw_shape, dtype=self.preparation.raw_dtype),)

    def loss(self, logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        """Return the weighted cross-entropy with targets that may be probabilities."""
        if self.multilabel:
            each = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
            return (each.mean(1) * weights).mean()
        return (functional.cross_entropy(logits, targets, reduction="none") * weights).mean()
