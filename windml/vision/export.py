"""An image model as one ONNX file, with its preparation and its labels inside."""

import json
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from windml.core import tracing
from windml.core.model_file import Arrays
from windml.core.quantizing import quantize
from windml.datasets.images.decode import Images
from windml.errors import InputError
from windml.files import PathLike, atomic_path
from windml.vision.classifier import ImageClassifier
from windml.vision.networks.pipeline import Pipeline
from windml.vision.samples.labels import choose

MAX_CALIBRATION = 128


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
    exported = tracing.optimized(traced)
    if int8 is not None:
        exported = quantize(exported, _calibration(model, int8))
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
