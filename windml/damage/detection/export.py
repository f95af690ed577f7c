"""A detector as one ONNX graph: the blade, a loop over the views, and the merging of boxes."""

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.export import Dim

from windml.core import tracing
from windml.core.runtime import Runtime
from windml.damage.detection.merging import Rules, merge
from windml.damage.detection.network import Network
from windml.damage.detection.views import plan_views
from windml.damage.inspection.blades import MIN_BLADE
from windml.files import PathLike, atomic_path
from windml.vision import BladeSegmenter
from windml.vision.export import check_onnx_name, parse_nodes, resizing
from windml.vision.segmentation.tuned import TunedNetwork


class _Planning(nn.Module):
    def __init__(self, everywhere: bool) -> None:
        super().__init__()
        self.everywhere, self.training = everywhere, False

    def forward(self, logits: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
        blade = logits[0] >= 0
        blade = blade | (blade.float().mean() < MIN_BLADE)
        searched = torch.ones_like(blade) if self.everywhere else blade
        return plan_views(size.flip(0).float(), searched, torch), blade


class _Merging(nn.Module):
    def __init__(self, rules: Rules) -> None:
        super().__init__()
        self.rules, self.training = Rules(*map(torch.tensor, rules)), False

    def forward(self, found: Tensor, views: Tensor, blade: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        merged = merge(found[:, 0], views, blade, self.rules, torch)
        return merged[:, :4].round().long(), merged[:, 4], merged[:, 5].long()


def write_graph(runtime: Runtime[Network], rules: Rules, labels: list[str], path: PathLike) -> None:
    """Write the graph that `DamageDetector.export_onnx` describes."""
    check_onnx_name(path)
    segmenter = BladeSegmenter.pretrained()
    assert isinstance(segmenter.method_, TunedNetwork)
    # The models have these graphs already, and tracing them again would take most of the time.
    look = onnx.compose.add_prefix(runtime.standalone(), "look_")
    outline = onnx.compose.add_prefix(segmenter.method_.runtime.standalone(), "outline_").graph
    side, planning = segmenter.side, _Planning(not rules.on_blade.all())
    given = torch.zeros(1, side, side), torch.tensor([3000, 4000])
    views, blade = planning(*given)
    of_one_view = [axis.dim_value for axis in look.graph.output[0].type.tensor_type.shape.dim]
    found = torch.zeros(len(views), *of_one_view)
    plan = _part("plan", planning, given, ["logits", "size"], ["views", "blade"])
    names = ["found", "views", "blade"], ["boxes", "scores", "classes"]
    free = {0: Dim.DYNAMIC}, {0: Dim.DYNAMIC}, None
    last = _part("merge", _Merging(rules), (found, views, blade), *names, free)
    constants = {"zero": [0], "down_and_across": [1, 2], "blade_side": [side]}
    constants |= {"starts": [1, 0], "ends": [3, 2], "side": [4]}
    nodes = [
        *parse_nodes("""
            photo = Unsqueeze(image, zero)
            plan_size = Shape<end=2>(image)"""),
        *resizing("photo", "blade_side", outline.input[0].name),
        *outline.node,
        helper.make_node("Identity", [outline.output[0].name], ["plan_logits"]),
        *plan.graph.node,
        *parse_nodes("""
            merge_views = Identity(plan_views)
            merge_blade = Identity(plan_blade)
            windows = Cast<to=7>(plan_views)
            lengths = Shape<end=1>(windows)
            count = Squeeze(lengths)"""),
        helper.make_node("Loop", ["count", ""], ["merge_found"], body=_each_view(look.graph)),
        *last.graph.node,
        *parse_nodes("""
            boxes = Identity(merge_boxes)
            probabilities = Identity(merge_scores)
            labels = Gather(names, merge_classes)"""),
    ]
    stored = [numpy_helper.from_array(np.array(labels, object), "names")]
    stored += [numpy_helper.from_array(np.array(v, np.int64), n) for n, v in constants.items()]
    graph = helper.make_graph(
        nodes,
        "detector",
        [helper.make_tensor_value_info("image", TensorProto.UINT8, ["height", "width", 3])],
        [
            helper.make_tensor_value_info("boxes", TensorProto.INT64, ["finding", 4]),
            helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["finding"]),
            helper.make_tensor_value_info("labels", TensorProto.STRING, ["finding"]),
        ],
        [*stored, *outline.initializer, *plan.graph.initializer, *last.graph.initializer],
    )
    model = helper.make_model(graph, opset_imports=look.opset_import, ir_version=look.ir_version)
    with atomic_path(path) as temporary:
        onnx.save(model, temporary)


def _part(
    name: str,
    module: nn.Module,
    examples: tuple[Tensor, ...],
    inputs: list[str],
    outputs: list[str],
    free_axes: object = None,
) -> onnx.ModelProto:
    """Trace a module, and put a name before each of its own."""
    traced = tracing.to_onnx(
        module, examples, input_names=inputs, output_names=outputs, dynamic_shapes=free_axes
    )
    return onnx.compose.add_prefix(tracing.optimized(traced), f"{name}_")


def _each_view(network: onnx.GraphProto) -> onnx.GraphProto:
    """Return the loop's body, which cuts a view out of the photo and runs the network on it."""
    cutting = parse_nodes("""
        go_on = Identity(going)
        window = Gather(windows, number)
        start = Gather(window, starts)
        end = Gather(window, ends)
        view_side = Gather(window, side)
        crop = Slice(photo, start, end, down_and_across)""")
    value = helper.make_tensor_value_info
    view, found = network.input[0].name, network.output[0].name
    return helper.make_graph(
        [*cutting, *resizing("crop", "view_side", view), *network.node],
        "view",
        [value("number", TensorProto.INT64, []), value("going", TensorProto.BOOL, [])],
        [value("go_on", TensorProto.BOOL, []), value(found, TensorProto.FLOAT, None)],
        network.initializer,
    )
