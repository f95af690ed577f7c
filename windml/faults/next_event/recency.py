"""The default network: a few small gated layers over a summary of the turbine's past."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from windml.arrays import Array, Floats, Rows
from windml.core.model_file import Arrays, take_weights
from windml.core.run import Run
from windml.errors import check_range
from windml.faults.logs.clean import Events
from windml.faults.next_event import history
from windml.faults.next_event.markov import Markov
from windml.faults.next_event.recency_forward import NumpyOperations, forward
from windml.faults.next_event.task import Examples, Task

if TYPE_CHECKING:
    from windml.core.progress import History

MAX_EPOCH = 40_000  # Examples; a longer log gives each epoch a fresh sample.
CHUNK = 8192  # Examples whose inputs are in memory at once.


@dataclass(frozen=True)
class RecencyNet:
    """The default network, an ensemble that looks 400 events back.

    It corrects a Markov chain. Its inputs are the last six codes and their gaps, how long ago
    and how often each code occurred, what followed the present codes last time, repeat counts,
    the time of day, the turbine and, if given, wind speed and power.

    Parameters
    ----------
    units : int
        Width of each member.
    members : int
        Number of networks whose probabilities are averaged.
    dropout : float
        Share of the units dropped in training, unless the log is too long to be overfitted.
    learning_rate : float
        AdamW's peak learning rate.
    epochs : int
        Passes over the log, each of at most 40,000 events.

    Examples
    --------
    >>> from windml.faults import FaultForecaster
    >>> FaultForecaster(RecencyNet(members=5)).network.members
    5
    """

    units: int = 96
    members: int = 3
    dropout: float = 0.4
    learning_rate: float = 0.012
    epochs: int = 8

    validation_share: ClassVar[float] = 0
    lookback: ClassVar[int] = history.MEMORY

    def shapes(self, task: Task) -> dict[str, tuple[int, ...]]:
        """Return the shape of each array of weights."""
        check_range("units", self.units, 2)
        check_range("members", self.members, 1)
        members, units = self.members, self.units
        trusts = task.outputs * (history.HINTS + history.VIEWS + 1)
        return {
            "embedding": (int(history.unknown_slots(task)[-1]) + 1, members * units),
            "numbers": (history.N_NUMBERS, members * units),
            "recency": (history.VIEWS * history.n_tracked(task), members * units),
            "gate": (members, units, units),
            "gate_bias": (members, 1, units),
            "value": (members, units, units),
            "value_bias": (members, 1, units),
            "output": (members, units, task.outputs * task.n_codes),
            "output_bias": (members, 1, task.outputs, task.n_codes),
            "trust": (members, units, trusts),
            "trust_bias": (members, 1, trusts),
        }

    def restore(self, arrays: Arrays, task: Task) -> Arrays:
        """Pick the weights from a model file's arrays, and check them."""
        chain = Markov.from_arrays(arrays, task).checked()
        return take_weights(arrays, self.shapes(task)) | chain.arrays()

    def fit(self, examples: Examples, run: Run) -> tuple[Arrays, "History"]:
        """Train, and return the weights and the loss in each epoch."""
        import torch

        from windml.core import training
        from windml.core.devices import seeded
        from windml.faults.next_event.recency_torch import RecencyModule, one_thread

        task, events = examples.task, examples.events
        size = min(len(examples.train), MAX_EPOCH)
        batch_size = int(np.clip(2 ** np.floor(np.log2(size / 32)), 16, 256))
        chain = Markov.fit(events, examples.train, task)
        unknown = history.unknown_slots(task)
        # Hiding some values teaches the network what to do with a new code or turbine.
        hidden_share = np.r_[[0.01] * (len(unknown) - 1), 0.2]

        def batches(rng: np.random.Generator) -> Iterator[tuple[Array, ...]]:
            order = rng.choice(examples.train, size // batch_size * batch_size, replace=False)
            for chunk in np.split(order, range(CHUNK, len(order), CHUNK)):
                prior = chain.predict(events, chunk, leave_out=True)
                past = history.describe_history(events, chunk, task, prior)
                hidden = rng.random(past.slots.shape) < hidden_share
                slots = np.where(hidden, unknown, past.slots)
                arrays = (task.targets(events, chunk), slots, *past[1:])
                for start in range(0, len(chunk), batch_size):
                    yield tuple(array[start : start + batch_size] for array in arrays)

        check_range("dropout", self.dropout, 0, 0.95)
        # An event that is seen only twice cannot be learned by heart.
        is_long = len(examples.train) >= max(self.epochs / 2, 1) * MAX_EPOCH
        with seeded(run.seed):
            network = RecencyModule(self.shapes(task), 0 if is_long else self.dropout)
        plan = training.Plan(
            batches,
            size // batch_size,
            lambda model, targets, *past: examples.loss(model(*past), targets),
            lambda model: torch.optim.AdamW(
                model.parameters(), self.learning_rate, weight_decay=0.4, fused=True
            ),
            self.epochs,
            training.rise_and_fall(self.epochs),
        )
        with one_thread():
            losses = training.train(network, plan, run)
        return training.to_arrays(network.weights) | chain.arrays(), losses

    def predict(self, weights: Arrays, task: Task, events: Events, origins: Rows) -> Floats:
        """Return probabilities on (origin, output, code)."""
        prior = Markov.from_arrays(weights, task).predict(events, origins)
        past = history.describe_history(events, origins, task, prior)
        return np.asarray(task.probabilities(forward(weights, past, NumpyOperations())).mean(0))
