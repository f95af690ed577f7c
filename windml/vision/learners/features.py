"""Running a network, or all of it but its last layer, over training samples."""

from collections.abc import Callable
from hashlib import sha256

import numpy as np
import torch
from cachetools import LRUCache
from torch import Tensor

from windml.arrays import Floats, Rows
from windml.core.devices import half_precision, placed
from windml.reporting.progress import track
from windml.vision.networks.backbones import Probe
from windml.vision.networks.pipeline import Pipeline
from windml.vision.networks.prepare import PreparedSet, even_batches

_FROZEN_FEATURES: LRUCache[tuple[str, int, bytes], Floats] = LRUCache(4096)


def apply(
    pipeline: Pipeline,
    step: Callable[[Tensor], Tensor],
    samples: PreparedSet,
    rows: Rows,
    device: str,
) -> Tensor:
    """Run a part of the network over some samples."""
    parts = []
    with placed(pipeline.network, device) as where, torch.no_grad():
        for batch in track(even_batches(rows, 16), "Reading images"):
            inputs = samples.inputs(batch).to(where)
            with half_precision(where):
                parts.append(step(inputs).float().cpu())
    return torch.cat(parts)


def pooled_features(pipeline: Pipeline, samples: PreparedSet, rows: Rows, device: str) -> Floats:
    """Return the input of the last layer. A probe's are kept, as folds ask for them again."""
    network = pipeline.network
    if not isinstance(network, Probe):
        return apply(pipeline, pipeline.pooled, samples, rows, device).numpy()
    keys = [
        (*network.key, sha256(samples.inputs(row).numpy().tobytes()).digest())
        for row in rows[:, None]
    ]
    found = {key: _FROZEN_FEATURES[key] for key in keys if key in _FROZEN_FEATURES}
    if missing := {key: row for key, row in zip(keys, rows, strict=True) if key not in found}:
        fresh = apply(pipeline, pipeline.pooled, samples, np.array([*missing.values()]), device)
        found |= {key: row.numpy().copy() for key, row in zip(missing, fresh, strict=True)}
    _FROZEN_FEATURES.update(found)
    return np.stack([found[key] for key in keys])
