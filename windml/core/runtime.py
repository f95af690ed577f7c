"""A trained network, which on the CPU runs in ONNX Runtime and so without importing torch."""

import ctypes
import hashlib
import json
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Generic, Self, TypeVar

import numpy as np

from windml.arrays import Array
from windml.core.model_file import Arrays, State
from windml.cores import count_cores, on_threads
from windml.errors import InputError, check_choice

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxruntime import InferenceSession
    from torch import nn

GRAPH = "graph.onnx"  # Its name among a model file's arrays.
Module = TypeVar("Module", bound="nn.Module")
Predictor = Callable[[Sequence[Array]], list[Array]]  # Samples lie along each first axis.


class Runtime(Generic[Module]):
    """Weights, with the torch module and the graph that use them, each made when first needed.

    The module has a method ``examples``, which gives inputs for one sample, and returns a tuple.
    """

    def __init__(self, build: Callable[[], Module]) -> None:
        self._build = build
        self._module: Module | None = None
        self._weights: Arrays = {}
        self._graph: bytes | None = None  # Empty if the module has no ONNX form.
        self._uses: list[str] = []
        self._sessions: dict[int, InferenceSession | None] = {}
        self._lent = False
        self._checksums: list[tuple[int, int, float]] = []
        self._layers: list[type] = []

    @classmethod
    def unpack(cls, build: Callable[[], Module], about: State | None, arrays: Arrays) -> Self:
        """Take back what `pack` gave, and check the weights against the graph or the module."""
        runtime = cls(build)
        if not about:
            runtime._weights = arrays
            runtime.edit()
            return runtime
        runtime._graph, runtime._uses = arrays[GRAPH].tobytes(), about["uses"]
        runtime._weights = {name: arrays[name] for name in about["weights"]}
        if runtime._digest() != about["sha256"]:
            raise ValueError("the graph, or the shape of a weight, has changed")
        return runtime

    def pack(self) -> tuple[State | None, Arrays]:
        """Return what a model file stores."""
        self._check_layers()
        graph, weights = self._traced(), self.weights
        if not graph:
            return None, weights
        about = {"sha256": self._digest(), "weights": list(weights), "uses": self._uses}
        return about, {**weights, GRAPH: np.frombuffer(graph, np.uint8)}

    @property
    def module(self) -> Module:
        """The torch module, to compute with. To change it, use `edit` or `lend`."""
        if self._module is None:
            from windml.core.training import from_arrays

            module = self._build()
            if self._weights:
                from_arrays(module, self._weights)
            self._module, self._weights = module, {}
            self._layers = list(map(type, module.modules()))
        return self._module

    def edit(self) -> Module:
        """Return the module to a caller who changes its weights before the next prediction."""
        self._sessions = {}
        return self.module

    def lend(self) -> Module:
        """Return the module to a user, who may keep it and change its weights at any time."""
        self._lent = True
        return self.module

    @property
    def is_lent(self) -> bool:
        """Whether a user may have changed the module."""
        return self._lent

    @property
    def weights(self) -> Arrays:
        """The current weights."""
        if self._module is None:
            return dict(self._weights)
        return {name: value.cpu().numpy() for name, value in self._module.state_dict().items()}

    def predictor(self, device: str = "cpu") -> Predictor:
        """Return a function from a batch to its outputs, which holds for the present weights."""
        if self._lent:
            self._notice_edits()
        on_gpu = wants_gpu(device)
        return lambda batch: self._predict(batch, on_gpu)

    def standalone(self) -> "ModelProto":
        """Return the graph that predicts, with its weights inside."""
        import onnx

        model, weights = onnx.load_from_string(self._traced()), self.weights
        for stored in model.graph.initializer:
            if stored.name in self._uses:
                stored.CopyFrom(onnx.numpy_helper.from_array(weights[stored.name], stored.name))
        return model

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_sessions": {}}

    def _predict(self, batch: Sequence[Array], on_gpu: bool) -> list[Array]:
        session = None if on_gpu else self._session(threads_for(batch))
        if session is None:
            from windml.core.devices import infer

            return infer(self.module, batch, "cuda" if on_gpu else "cpu")
        return run_each(session, batch)

    def _notice_edits(self) -> None:
        self._check_layers()
        # The sum shows the changes that torch does not count, such as a fused optimiser's.
        checksums = [
            (tensor.data_ptr(), tensor._version, tensor.cpu().numpy().sum())  # noqa: SLF001
            for tensor in self.module.state_dict().values()
        ]
        if checksums != self._checksums:
            self._sessions, self._checksums = {}, checksums

    def _check_layers(self) -> None:
        if self._module is not None and list(map(type, self._module.modules())) != self._layers:
            raise InputError(
                "Layers of the model's network were replaced, but a model keeps only changes of "
                "weights. Work on a copy of the network, or override _make_network."
            )

    def _traced(self) -> bytes:
        if self._graph is None:
            from windml.core.tracing import trace

            self._graph, self._uses = trace(self.module)
        return self._graph

    def _digest(self) -> str:
        layout = [(name, array.dtype.str, array.shape) for name, array in self.weights.items()]
        return hashlib.sha256(
            self._traced() + json.dumps([layout, self._uses]).encode()
        ).hexdigest()

    def _session(self, threads: int) -> "InferenceSession | None":
        if threads not in self._sessions:
            graph, weights = self._traced(), self.weights
            used = {name: weights[name] for name in self._uses}
            self._sessions[threads] = open_session(graph, used, threads)
        return self._sessions[threads]


def threads_for(batch: Sequence[Array]) -> int:
    """Return a session's threads. A sample on each core is faster than all cores on each sample."""
    return count_cores() if len(batch[0]) == 1 else 1


def run_each(session: "InferenceSession", batch: Sequence[Array]) -> list[Array]:
    """Run a session on each sample of a batch, and join the outputs."""
    names = [each.name for each in session.get_inputs()]

    def one(row: int) -> list[Array]:
        inputs = zip(names, batch, strict=True)
        return session.run(None, {name: values[row : row + 1] for name, values in inputs})

    outputs = on_threads(one, range(len(batch[0])))
    return [np.concatenate(part) for part in zip(*outputs, strict=True)]


def open_session(graph: bytes, weights: Arrays, threads: int) -> "InferenceSession | None":
    """Return a session, or None if this ONNX Runtime cannot run the graph."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    for key, value in {
        "force_spinning_stop": "1",
        "load_model_format": "ONNX",
        # A graph from someone else's file must find no file to read.
        "model_external_initializers_file_folder_path": os.path.join(os.devnull, "none"),
    }.items():
        options.add_session_config_entry(f"session.{key}", value)
    arrays = [np.asarray(array, order="C") for array in weights.values()]
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in arrays]
    try:
        options.add_external_initializers(list(weights), values)
        session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    except Exception:  # Its errors share no base class.
        return None
    session.borrowed = values  # It may read their memory for as long as it lives.
    return session


def wants_gpu(device: str) -> bool:
    """Tell whether a setting means the GPU, importing torch only if there may be one."""
    check_choice("device", device, ("auto", "cpu", "cuda"))
    if device == "cpu" or (device == "auto" and not _has_driver()):
        return False
    from windml.core.devices import pick_device

    return pick_device(device).type == "cuda"


@cache
def _has_driver() -> bool:
    """Look for CUDA's driver, which takes a thousandth of the time of asking torch."""
    try:
        return bool(ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1"))
    except OSError:
        return False
