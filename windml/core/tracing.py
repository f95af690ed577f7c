"""From a torch module to an ONNX graph."""

from typing import Any

import onnx
import onnx_ir
import torch
from cachetools import LRUCache, cached
from onnxscript import optimizer
from torch import Tensor, nn

from windml.errors import quietly

OPSET = 20
PLAIN = (int, float, str, tuple, slice, type(None))


def to_onnx(module: nn.Module, examples: tuple[Tensor, ...], **options: Any) -> onnx_ir.Model:
    """Return a module as a model of ``onnx_ir``, not yet optimised."""
    with quietly(), torch.no_grad():
        program = torch.onnx.export(
            module, examples, opset_version=OPSET, verbose=False, optimize=False, **options
        )
    assert program is not None
    return program.model


def _architecture(module: nn.Module) -> str:
    """Describe everything about a module but the values of its weights."""
    layers = [
        (type(layer), [item for item in vars(layer).items() if isinstance(item[1], PLAIN)])
        for layer in module.modules()
    ]
    return repr((layers, [(name, value.shape) for name, value in module.state_dict().items()]))


@cached(LRUCache(64), key=_architecture)
def trace(module: Any) -> tuple[bytes, list[str]]:
    """Return the graph for a module's ``examples()``, and the weights that it names but lacks.

    It thus holds for any weights, so that folds and searches trace once. It is empty for the
    few networks that have no ONNX form.
    """
    try:
        axes = getattr(module, "free_axes", None)
        model: Any = to_onnx(module, module.examples(), dynamic_shapes=axes)
    except torch.onnx.OnnxExporterError:
        return b"", []
    graph = model.graph
    weights = [graph.initializers.pop(n) for n in module.state_dict() if n in graph.initializers]
    for weight in weights:
        weight.const_value = None
    graph.inputs.extend(weights)  # As inputs, they are safe from being folded into the graph.
    with quietly():
        optimizer.fold_constants(model)
        optimizer.remove_unused_nodes(model)
    for weight in weights:
        graph.inputs.remove(weight)
    for weight in (weights := [each for each in weights if each.uses()]):
        about = {"name": weight.name, "shape": weight.shape}
        weight.const_value = onnx_ir.ExternalTensor("none", None, None, weight.dtype, **about)
        graph.register_initializer(weight)
    return serialize(model).SerializeToString(), [weight.name for weight in weights]


def optimized(traced: onnx_ir.Model) -> onnx.ModelProto:
    """Fold a traced model's constants."""
    with quietly():
        # The high limits let it fold batch normalisation and rearranged weights of any size.
        optimizer.optimize(traced, input_size_limit=1 << 24, output_size_limit=1 << 24)
    return serialize(traced)


def serialize(model: onnx_ir.Model) -> onnx.ModelProto:
    """Return a model's protocol buffer, without the notes that name this machine's files."""
    proto = onnx_ir.to_proto(model)
    graph = proto.graph
    del graph.value_info[:]
    for entry in (*graph.node, *graph.input, *graph.output, *graph.initializer, graph):
        del entry.metadata_props[:]
    return proto
