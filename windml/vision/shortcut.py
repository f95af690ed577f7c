"""Labels from a copy of the network in 8 bits, which leaves the close calls to float32."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from windml.arrays import Array, Flags, Floats
from windml.core.model_file import Arrays, take
from windml.core.runtime import Runtime, open_session, run_each, threads_for
from windml.errors import InputError

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

MIN_SAMPLES, MAX_SAMPLES = 16, 64  # Half set the scales, and the others measure the error.
MIN_WEIGHTS, MIN_PIXELS = 5e6, 128**2  # Less is as quick as decoding the photos.
WORTH_MAKING = 64  # Samples to label, from which the seconds of quantising are spent.
SAFETY = 4.5  # Times the root mean square of the measured errors.
MAX_CLOSE = 0.35  # The share of close calls from which nothing is gained.
Decide = Callable[[Floats], Array]


class Shortcut:
    """A quantised graph, and the error of its logits. Both come from ``samples``, when needed."""

    def __init__(self, samples: Array | None = None) -> None:
        self._samples = samples
        self._graph, self._error = b"", 0.0
        self._sessions: dict[int, InferenceSession | None] = {}

    @staticmethod
    def may_gain(weights: Arrays, shape: tuple[int, ...], n_samples: int) -> bool:
        """Tell whether a network on photos of some shape is slow enough, and can be checked."""
        size = sum(array.size for array in weights.values())
        is_photo = len(shape) == 3 and shape[0] * shape[1] >= MIN_PIXELS
        return is_photo and size >= MIN_WEIGHTS and n_samples >= MIN_SAMPLES and has_quick_int8()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Take what `arrays` gave, which may be nothing."""
        shortcut = cls()
        if "int8.onnx" in arrays:
            shortcut._graph = take(arrays, "int8.onnx", np.uint8, (None,)).tobytes()
            shortcut._error = abs(float(take(arrays, "int8.error", np.float32, ())))
        return shortcut

    def arrays(self) -> Arrays:
        """Return what a model file stores."""
        graph = np.frombuffer(self._graph, np.uint8)
        return {"int8.onnx": graph, "int8.error": np.array(self._error, "f4")} if len(graph) else {}

    def make(self, runtime: Runtime[Any], decide: Decide, multilabel: bool) -> None:
        """Quantise, unless that was done. The result is kept only if it spares most samples."""
        if self._samples is None or not has_quick_int8():
            return
        scaling, checking = np.array_split(self._samples, 2)
        self._samples, self._graph, self._sessions = None, _quantized(runtime, scaling), {}
        if (rough := self._estimate(checking)) is None:
            self._graph = b""
            return
        exact = runtime.predictor()([checking])[0]
        gaps = _logits(rough, multilabel) - _logits(exact, multilabel)
        errors = abs(gaps).max(1) if multilabel else np.ptp(gaps, axis=1)
        self._error = SAFETY * float(np.sqrt(np.mean(errors**2)))
        if self._close_calls(rough, decide, multilabel).mean() > MAX_CLOSE:
            self._graph, self._sessions = b"", {}

    def probabilities(
        self, raw: Array, exact: Callable[[Array], Floats], decide: Decide, multilabel: bool
    ) -> Floats:
        """Return probabilities that are near enough to the ``exact`` ones to give their labels."""
        if (rough := self._estimate(raw)) is None:
            return exact(raw)
        if (close := self._close_calls(rough, decide, multilabel)).any():
            rough[close] = exact(raw[close])
        return rough

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_sessions": {}}

    def _estimate(self, raw: Array) -> Floats | None:
        if (threads := threads_for([raw])) not in self._sessions:
            usable = self._graph and has_quick_int8()
            self._sessions[threads] = open_session(self._graph, {}, threads) if usable else None
        session = self._sessions[threads]
        return None if session is None else run_each(session, [raw])[0].astype(float)

    def _close_calls(self, rough: Floats, decide: Decide, multilabel: bool) -> Flags:
        """Mark the samples whose answer changes if one class's logit is off by the error."""
        logits, answers = _logits(rough, multilabel), decide(rough)
        close = np.zeros(len(rough), bool)
        steps = self._error * np.eye(rough.shape[1])
        for step in (*steps, *-steps):
            odds = np.exp(logits + step)
            moved = odds / (1 + odds if multilabel else odds.sum(1, keepdims=True))
            close |= (decide(moved) != answers).reshape(len(rough), -1).any(1)
        return close


@cache
def has_quick_int8() -> bool:
    """Tell whether the processor has dot products of bytes, without which 8 bits gain nothing."""
    from llvmlite.binding import get_host_cpu_features

    try:
        features = get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on every system.
        return False
    return any(map(features.get, ("avx512vnni", "avxvnni", "dotprod")))


def _logits(probabilities: Floats, multilabel: bool) -> Floats:
    inside = probabilities.astype(float).clip(1e-30, 1 - 1e-7)
    return np.log(inside / (1 - inside) if multilabel else inside)


def _quantized(runtime: Runtime[Any], samples: Array) -> bytes:
    """Return the graph in 8 bits, or nothing for a network that has no such form."""
    import onnx_ir

    from windml.core import tracing
    from windml.core.quantizing import quantize

    model = runtime.standalone()
    if not model.graph.node:
        return b""
    batches = [{model.graph.input[0].name: sample[None]} for sample in samples]
    try:
        return quantize(tracing.optimized(onnx_ir.from_proto(model)), batches).SerializeToString()
    except InputError:
        return b""
