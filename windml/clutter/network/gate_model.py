"""Running the default detector's network."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from windml.arrays import Floats
from windml.clutter.grid import BLOCK
from windml.clutter.network.gates import AZIMUTHS, CFP, FIRST_RANGE, GATE
from windml.core.model_file import Arrays, State
from windml.core.runtime import Module, Runtime

if TYPE_CHECKING:
    from windml.clutter.network.networks import GateNet

SECTORS = 2
MARGIN = 22 * BLOCK  # Rays beside a sector that the network's view spans.


def _build(seed: int, wide: bool) -> "GateNet":
    import torch

    from windml.clutter.network.networks import GateNet, WideGateNet
    from windml.core.devices import seeded

    with seeded(seed):
        network = WideGateNet() if wide else GateNet()
    return network.to(memory_format=torch.channels_last).eval()


def in_sectors(runtime: Runtime[Module], inputs: Sequence[Floats], margin: int) -> list[Floats]:
    """Run a network round the circle, a sector on each core, with a margin of rays to each side.

    The inputs are on (channel, ray, gate), or on gates alone.
    """
    width = len(AZIMUTHS) // SECTORS
    rays = np.arange(0, len(AZIMUTHS), width)[:, None] + np.arange(-margin, width + margin)

    def cut(part: Floats) -> Floats:
        if part.ndim < 3:
            return np.stack([part] * SECTORS)
        return part[np.arange(len(part))[:, None], rays[:, None] % len(AZIMUTHS)]

    outputs = runtime.predictor()([cut(np.asarray(part, np.float32)) for part in inputs])
    spare = margin * outputs[0].shape[1] // rays.shape[1]
    return [np.concatenate(output[:, spare:-spare]) for output in outputs]


class GateModel:
    """The network, with the slope and offset that turn its logits into probabilities."""

    def __init__(self, seed: int = 0) -> None:
        self.runtime, self.wide = Runtime(partial(_build, seed, True)), True

    def predict(self, moments: Floats) -> NDArray[np.float32]:
        """Return each block's probability, for moments on the standard grid."""
        return self.calibrate(self.logits(moments))

    def calibrate(self, logits: Floats) -> NDArray[np.float32]:
        """Turn logits into probabilities."""
        slope, offset = self.runtime.weights["calibration"]
        return np.asarray(expit(slope * logits + offset), np.float32)

    def logits(self, moments: Floats) -> NDArray[np.float32]:
        """Return each block's logit."""
        moments = moments if self.wide else moments[:CFP]
        ranges = FIRST_RANGE + GATE * np.arange(moments.shape[2])
        return in_sectors(self.runtime, (moments, ranges), MARGIN)[0]

    def pack(self) -> tuple[State, Arrays]:
        """Return what a model file stores."""
        graph, arrays = self.runtime.pack()
        return {"graph": graph, "wide": self.wide}, arrays

    def restore(self, state: State, arrays: Arrays) -> Self:
        """Take it back from a model file."""
        self.wide = bool(state.get("wide"))
        self.runtime = Runtime.unpack(partial(_build, 0, self.wide), state.get("graph"), arrays)
        return self
