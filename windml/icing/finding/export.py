"""An ice finder as one ONNX graph, which goes through a batch frame by frame."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from windml.files import PathLike, atomic_path
from windml.icing.finding.layout import SQUARE
from windml.icing.park import UNUSABLE
from windml.vision.export import check_onnx_name, parse_nodes, resizing


def write_graph(search: onnx.ModelProto, classes: list[str], path: PathLike) -> None:
    """Write what `IceFinder.export_onnx` describes, around the graph that judges one frame."""
    check_onnx_name(path)
    one = onnx.compose.add_prefix(search, "one_")
    frame, square = (each.name for each in one.graph.input)
    value = helper.make_tensor_value_info
    before = parse_nodes(f"""
        first_axis = Constant<value_ints=[0]>()
        side = Constant<value_ints=[{SQUARE}]>()
        {frame} = Unsqueeze(frame, first_axis)""")
    after = parse_nodes(f"found = Squeeze({one.graph.output[0].name}, first_axis)")
    body = helper.make_graph(
        [*before, *resizing(frame, "side", square), *one.graph.node, *after],
        "frame",
        [value("frame", TensorProto.UINT8, ["height", "width", 3])],
        [value("found", TensorProto.FLOAT, [len(classes)])],
        one.graph.initializer,
    )
    naming = f"""
        across = Constant<value_ints=[1]>()
        refusal = Constant<value_int={len(classes)}>()
        likeliest = ArgMax<axis=1, keepdims=0>(probabilities)
        highest = ReduceMax<keepdims=0>(probabilities, across)
        lowest = ReduceMin<keepdims=0>(probabilities, across)
        is_refused = Equal(highest, lowest)
        choice = Where(is_refused, refusal, likeliest)
        label = Gather(names, choice)"""
    graph = helper.make_graph(
        [
            helper.make_node("Scan", ["images"], ["probabilities"], body=body, num_scan_inputs=1),
            *parse_nodes(naming),
        ],
        "finder",
        [value("images", TensorProto.UINT8, ["batch", "height", "width", 3])],
        [
            value("probabilities", TensorProto.FLOAT, ["batch", len(classes)]),
            value("label", TensorProto.STRING, ["batch"]),
        ],
        [numpy_helper.from_array(np.array([*classes, UNUSABLE], object), "names")],
    )
    model = helper.make_model(graph, opset_imports=one.opset_import, ir_version=one.ir_version)
    helper.set_model_props(model, {"classes": json.dumps(classes)})
    with atomic_path(path) as temporary:
        onnx.save(model, temporary)
