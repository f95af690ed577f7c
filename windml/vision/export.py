"""An image model as one ONNX file, with its preparation and its labels inside."""

import json
import tempfile
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
import onnx
import onnx_ir
import torch
from onnx import helper, numpy_helper
from onnxscript import optimizer

from windml.core import tracing
from windml.core.model_file import Arrays
from windml.datasets.images.decode import Images
from windml.errors import InputError, quietly
from windml.files import PathLike, atomic_path
from windml.vision.classifier import ImageClassifier
from windml.vision.labels import choose
from windml.vision.pipeline import Pipeline

MAX_CALIBRATION = 128
INTEGER_LAYERS = ("Conv", "Relu", "Clip", "Add", "MaxPool")


class _Deciding(torch.nn.Module):
    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__()
        self.pipeline = pipeline
        self.training = False

    def forward(self, raw: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        pipeline = self.pipeline
        probabilities, _ = pipeline(raw)
        how = pipeline.multilabel, pipeline.preparation.refuses
        return probabilities, choose(probabilities, pipeline.threshold, pipeline.negative, *how)


@runtime_checkable
class Searcher(Protocol):
    """A model that searches whole photos, and so writes a graph of its own."""

    def export_onnx(self, path: PathLike) -> None:
        """Write the graph."""


def export_onnx(
    model: ImageClassifier | Searcher, path: PathLike, *, int8: Images | None = None
) -> None:
    """Write a model for ONNX Runtime.

    The graph takes ``images``, as uint8 on (image, row, column, RGB) of any size, or
    ``radargrams``. It gives ``probabilities`` and, with one label to a sample, the ``label``
    that ``predict`` would give; with several, the indicators ``choice``. Its metadata lists
    the ``classes``.

    Parameters
    ----------
    model : ImageClassifier
        Any fitted image model.
    path : path
        The file to write, which ends in ``.onnx``.
    int8 : sequence or path, optional
        Typical samples, such as the training set. With them the network is quantised to 8 bits.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((8, 32, 32, 3))
    >>> model = ImageClassifier("resnet10t", image_size=32, pretrained=False).set_params(epochs=1)
    >>> export_onnx(model.fit(images, list("abababab")), "model.onnx")
    """
    if isinstance(model, Searcher):
        if int8 is not None:
            raise InputError(f"This {type(model).__name__} has no int8 form. Export it without.")
        model.export_onnx(path)
        return
    model.check_fitted()
    check_onnx_name(path)
    pipeline, name = model.runtime_.module, model.source.name
    [example] = pipeline.examples()
    traced = tracing.to_onnx(
        _Deciding(pipeline),
        (torch.cat([example, example]),),
        input_names=[name],
        output_names=["probabilities", "choice"],
        dynamic_shapes=({0: "batch"},),
    )
    exported = optimized(traced)
    if int8 is not None:
        with quietly():
            exported = _quantize(exported, _calibration(model, int8))
    graph = exported.graph
    del graph.value_info[:]
    if name == "images":
        _resize_first(graph, model.input_shape_[0])
    if not model.labels_.multilabel:
        _name_choice(graph, [*model.classes_, *filter(None, [model.refusal])])
    helper.set_model_props(exported, {"classes": json.dumps(model.classes_.tolist())})
    with atomic_path(path) as temporary:
        onnx.save(exported, temporary)


def _calibration(model: ImageClassifier, given: Images) -> list[Arrays]:
    samples = model.source.list(given)
    if not len(samples):
        raise InputError("int8 needs samples to calibrate on.")
    rows = np.random.default_rng(0).permutation(len(samples))[:MAX_CALIBRATION]
    batches = model.source.decode([samples[row] for row in rows], model.input_shape_, 4)
    return [{model.source.name: batch} for batch in batches]


def _quantize(exported: onnx.ModelProto, batches: list[Arrays]) -> onnx.ModelProto:
    from onnxruntime import quantization

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Arrays | None:
            return batches.pop() if batches else None

    kinds, names = _worth_quantizing(exported.graph)
    how = {"per_channel": True, "op_types_to_quantize": sorted(kinds), "nodes_to_quantize": names}
    # Without VNNI, x86 sums pairs of products in 16 bits, which only weights of 7 bits fit. The
    # file may run on any processor, so this does not depend on the one that exports it.
    how["reduce_range"] = True
    with tempfile.TemporaryDirectory() as folder:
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


def resizing(source: str, side: str, target: str) -> list[onnx.NodeProto]:
    """Return nodes that squeeze bytes on (image, row, column, RGB) into squares, as Pillow does."""
    # Pillow resizes one way at a time, and rounds after each. The sizes name all four axes, as
    # ONNX Runtime's optimiser mishandles the attribute that would pick one.
    how = '<mode="linear", antialias=1, exclude_outside=1>'
    steps = f"""
        @half = Constant<value_float=0.5>()
        @floats = Cast<to=1>({source})
        @planes = Transpose<perm=[0, 3, 1, 2]>(@floats)
        @but_width = Shape<end=3>(@planes)
        @but_both = Shape<end=2>(@planes)
        @narrow_size = Concat<axis=0>(@but_width, {side})
        @square_size = Concat<axis=0>(@but_both, {side}, {side})
        @narrow = Resize{how}(@planes, , , @narrow_size)
        @raised = Add(@narrow, @half)
        @rounded = Floor(@raised)
        @small = Resize{how}(@rounded, , , @square_size)
        @raised_again = Add(@small, @half)
        @bytes = Cast<to=2>(@raised_again)
        {target} = Transpose<perm=[0, 2, 3, 1]>(@bytes)"""
    return parse_nodes(steps.replace("@", f"{target}_"))


def parse_nodes(text: str) -> list[onnx.NodeProto]:
    """Return the node on each line of some text in ONNX's own syntax."""
    return [onnx.parser.parse_node(line) for line in text.strip().splitlines()]


def optimized(traced: onnx_ir.Model) -> onnx.ModelProto:
    """Fold a traced model's constants."""
    with quietly():
        # The high limits let it fold batch normalisation and rearranged weights of any size.
        optimizer.optimize(traced, input_size_limit=1 << 24, output_size_limit=1 << 24)
    return tracing.serialize(traced)


def check_onnx_name(path: PathLike) -> None:
    """Refuse an output whose ending is not that of ONNX files."""
    if Path(path).suffix.lower() != ".onnx":
        raise InputError(f"{path} has to end in .onnx.")


def _resize_first(graph: onnx.GraphProto, size: int) -> None:
    for node in graph.node:
        node.input[:] = ["square" if name == "images" else name for name in node.input]
    side = f"square_side = Constant<value_ints=[{size}]>()"
    steps = [onnx.parser.parse_node(side), *resizing("images", "square_side", "square")]
    for at, node in enumerate(steps):
        graph.node.insert(at, node)
    shape = graph.input[0].type.tensor_type.shape
    shape.dim[1].dim_param, shape.dim[2].dim_param = "height", "width"


def _name_choice(graph: onnx.GraphProto, classes: list[object]) -> None:
    names = numpy_helper.from_array(np.array([str(each) for each in classes], object), "classes")
    graph.initializer.append(names)
    graph.node.append(helper.make_node("Gather", ["classes", "choice"], ["label"]))
    graph.output[1].CopyFrom(
        helper.make_tensor_value_info("label", onnx.TensorProto.STRING, ["batch"])
    )
