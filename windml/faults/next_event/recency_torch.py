"""The default network as a plain torch module, for training."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from windml.faults.next_event.history import History
from windml.faults.next_event.recency_forward import forward


class RecencyModule(nn.Module):
    """The default network. It supplies torch's operations to the shared forward pass."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]], dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.weights = nn.ParameterDict(
            {
                name: torch.randn(shape) * (0 if name.endswith("bias") else 0.05)
                for name, shape in shapes.items()
            }
        )

    def forward(self, *past: Tensor) -> Tensor:
        """Return logits on (member, event, output, code)."""
        return forward(dict(self.weights.items()), History(*past), self)

    def embed(self, table: Tensor, slots: Tensor) -> Tensor:
        """Sum the table's rows for each sample's slots."""
        return functional.embedding_bag(slots, table, mode="sum")

    def normalize(self, values: Tensor) -> Tensor:
        """Standardise along the last axis."""
        return functional.layer_norm(values, values.shape[-1:])

    def silu(self, values: Tensor) -> Tensor:
        """Apply the smooth rectifier."""
        return functional.silu(values)

    def one_hot(self, codes: Tensor, size: int) -> Tensor:
        """Mark each code among ``size``; an unknown code marks nothing."""
        return (codes[..., None] == torch.arange(size, device=codes.device)).float()

    def pad(self, values: Tensor, size: int) -> Tensor:
        """Lengthen the last axis with zeros."""
        return functional.pad(values, (0, size - values.shape[-1]))

    def drop(self, values: Tensor, strength: float) -> Tensor:
        """Apply dropout, in training only."""
        if not (self.training and self.dropout):
            return values
        return values * dropout_mask(values, strength * self.dropout)


def dropout_mask(like: Tensor, share: float) -> Tensor:
    """Return factors that zero a share of the values, and keep their mean."""
    # Uniform numbers are drawn several times faster on a CPU than torch's own dropout mask.
    return (torch.rand_like(like) >= share) / (1 - share)


@contextmanager
def one_thread() -> Iterator[None]:
    """Leave the other cores free, as layers this small gain nothing from them."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
