"""The default network's forward pass.

It is written once for numpy and torch, so that forecasting needs no torch.
"""

from collections.abc import Mapping
from functools import reduce
from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from windml.arrays import Array
from windml.faults.next_event import history

if TYPE_CHECKING:
    from torch import Tensor

Values = TypeVar("Values", Array, "Tensor")


class Operations(Protocol[Values]):
    """The few operations that numpy and torch spell differently."""

    def embed(self, table: Values, slots: Values) -> Values:
        """Sum the table's rows for each sample's slots."""

    def normalize(self, values: Values) -> Values:
        """Standardise along the last axis."""

    def silu(self, values: Values) -> Values:
        """Apply the smooth rectifier."""

    def one_hot(self, codes: Values, size: int) -> Values:
        """Mark each code among ``size``; an unknown code marks nothing."""

    def pad(self, values: Values, size: int) -> Values:
        """Lengthen the last axis with zeros."""

    def drop(self, values: Values, strength: float) -> Values:
        """Apply dropout, in training only."""


class NumpyOperations:
    """The operations in numpy, for forecasting."""

    def embed(self, table: Array, slots: Array) -> Array:
        """Sum the table's rows for each sample's slots."""
        return reduce(np.add, (table[column] for column in slots.T))

    def normalize(self, values: Array) -> Array:
        """Standardise along the last axis."""
        centred = values - values.mean(-1, keepdims=True)
        return centred / np.sqrt(np.vecdot(centred, centred)[..., None] / values.shape[-1] + 1e-5)

    def silu(self, values: Array) -> Array:
        """Apply the smooth rectifier."""
        return values * (0.5 + 0.5 * np.tanh(values / 2))  # Several times faster than expit.

    def one_hot(self, codes: Array, size: int) -> Array:
        """Mark each code among ``size``; an unknown code marks nothing."""
        return (codes[..., None] == np.arange(size)).astype(np.float32)

    def pad(self, values: Array, size: int) -> Array:
        """Lengthen the last axis with zeros."""
        padded = np.zeros((*values.shape[:-1], size), values.dtype)
        padded[..., : values.shape[-1]] = values
        return padded

    def drop(self, values: Array, strength: float) -> Array:
        """Apply dropout, in training only."""
        return values


def forward(
    weights: Mapping[str, Values], past: history.History[Values], operations: Operations[Values]
) -> Values:
    """Return logits on (member, event, output, code)."""
    members, units, _ = weights["gate"].shape
    size = len(past.slots)
    outputs, n_codes = weights["output_bias"].shape[2:]
    state = (
        operations.embed(weights["embedding"], past.slots)
        + past.numbers @ weights["numbers"]
        + operations.drop(past.recency.reshape(size, -1), 0.5) @ weights["recency"]
    )
    state = operations.normalize(state.reshape(size, members, units).swapaxes(0, 1))
    state = operations.drop(state, 1)
    gate = operations.silu(state @ weights["gate"] + weights["gate_bias"])
    state = state + gate * (state @ weights["value"] + weights["value_bias"])
    logits = (state @ weights["output"]).reshape(members, size, outputs, n_codes)
    # The state also says how far to trust each hint and each view of recency. That carries
    # over between codes, which is what lets rare codes and small logs be learned.
    trust = state @ weights["trust"] + weights["trust_bias"]
    trust = trust.swapaxes(0, 1).reshape(size, members * outputs, -1)
    evidence = trust[..., : history.HINTS] @ operations.one_hot(past.hints, n_codes)
    evidence = evidence + operations.pad(trust[..., history.HINTS : -1] @ past.recency, n_codes)
    evidence = evidence.reshape(size, members, outputs, n_codes).swapaxes(0, 1)
    reliance = trust[..., -1:].reshape(size, members, outputs, 1).swapaxes(0, 1)
    return logits + weights["output_bias"] + 2 * evidence + (0.7 + 0.2 * reliance) * past.prior
