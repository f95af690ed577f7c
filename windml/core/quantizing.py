"""From a graph in float32 to one that computes in 8 bits."""

import tempfile
from pathlib import Path

import numpy as np
import onnx

from windml.core.model_file import Arrays
from windml.errors import InputError, quietly

INTEGER_LAYERS = ("Conv", "Relu", "Clip", "Add", "MaxPool")


def quantize(exported: onnx.ModelProto, batches: list[Arrays]) -> onnx.ModelProto:
    """Return a graph in 8 bits, with scales that suit some batches of its inputs."""
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Arrays | None:
            return batches.pop() if batches else None

    kinds, names = _worth_quantizing(exported.graph)
    how = {"per_channel": True, "op_types_to_quantize": sorted(kinds), "nodes_to_quantize": names}
    # Without VNNI, x86 sums pairs of products in 16 bits, which only weights of 7 bits fit. The
    # file may run on any processor, so this does not depend on the one that exports it.
    how["reduce_range"] = True
    with tempfile.TemporaryDirectory() as folder, quietly():
        target = Path(folder) / "int8.onnx"
        if "MatMul" in kinds:  # A transformer's outliers call for a scale that follows the input.
            quantization.quantize_dynamic(exported, target, **how)
        else:
            unsigned = quantization.QuantType.QUInt8
            quantization.quantize_static(
                exported, target, Reader(), activation_type=unsigned, **how
            )
        return onnx.load(target)


def _worth_quantizing(graph: onnx.GraphProto) -> tuple[set[str], list[str]]:
    """Return the kinds and names of the layers that gain from 8 bits."""
    nodes, sizes = list(graph.node), {each.name: np.prod(each.dims) for each in graph.initializer}
    # Small layers would save nothing, and the first and last are the most sensitive.
    chosen = [
        node
        for node in nodes
        if node.op_type in ("Conv", "Gemm", "MatMul") and sizes.get(node.input[1], 0) > 2000
    ]
    rectified = {node.input[0] for node in nodes if node.op_type in ("Relu", "Clip")}
    run = [at for at, n in enumerate(nodes) if n.op_type == "Conv" and n.output[0] in rectified]
    if products := [node for node in chosen if node.op_type == "MatMul"]:
        chosen = products
    elif len(run) > 1:  # Between rectified convolutions, all can stay in 8 bits.
        start = run[0] if nodes[run[0]] in chosen else run[1]
        chosen += [node for node in nodes[start : run[-1] + 2] if node.op_type in INTEGER_LAYERS]
    if not chosen:
        raise InputError("This network has no layer that gains from int8. Export it without.")
    return {node.op_type for node in chosen}, [node.name for node in chosen]
