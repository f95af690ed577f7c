import pickle

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from windml.core import runtime
from windml.core.runtime import GRAPH, Runtime
from windml.errors import InputError

pytestmark = pytest.mark.traced
X = np.random.default_rng(0).random((5, 3, 8, 8), np.float32)


class Small(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
        self.eval()

    def examples(self):
        return (torch.ones(1, 3, 8, 8),)

    def forward(self, images):
        return (super().forward(images),)


class Untraceable(Small):
    def forward(self, images):
        return super().forward(images.flip(1) if images.sum() > 1e9 else images)


def in_torch(module):
    return module(torch.tensor(X))[0].detach().numpy()


def test_answers_follow_changes_to_the_weights(monkeypatch):
    monkeypatch.delattr("windml.core.devices.infer")  # So they come from the graph.
    network = Runtime(Small)
    module = network.lend()
    for change in (nn.init.normal_, lambda weight: weight.data.mul_(2), id):
        np.testing.assert_allclose(network.predictor()([X])[0], in_torch(module), atol=1e-5)
        change(module[0].weight)


def test_replaced_layers_are_refused():
    network = Runtime(Small)
    network.lend()[2] = nn.Tanh()
    for use in (network.pack, lambda: network.predictor()([X])):
        with pytest.raises(InputError, match="replaced"):
            use()


def test_one_graph_serves_other_weights_and_processes():
    first, second = Runtime(Small), Runtime(Small)
    np.testing.assert_array_equal(first.pack()[1][GRAPH], second.pack()[1][GRAPH])
    expected = second.predictor()([X])[0]
    assert not np.allclose(first.predictor()([X])[0], expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(second)).predictor()([X])[0], expected)
    assert b"/" + __name__.encode() not in first.pack()[1][GRAPH].tobytes()


def test_a_network_without_a_graph_runs_in_torch():
    network = Runtime(Untraceable)
    about, arrays = network.pack()
    assert GRAPH not in arrays
    found = Runtime.unpack(Untraceable, about, arrays).predictor()([X])[0]
    np.testing.assert_array_equal(found, in_torch(network.module))


@pytest.mark.parametrize("name", [GRAPH, "0.weight"])
def test_a_changed_graph_or_shape_is_refused(name):
    about, arrays = Runtime(Small).pack()
    with pytest.raises(ValueError, match="has changed"):
        Runtime.unpack(Small, about, {**arrays, name: arrays[name][1:]})


def test_a_graph_cannot_read_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret").write_bytes(b"abcd")
    graph = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 20]> g () => (uint8[4] y) '
        '<uint8[4] x = ["location": "secret"]> {y = Identity(x)}'
    ).SerializeToString()
    assert runtime.open_session(graph, {}, 1) is None
    assert runtime.open_session(graph, {"x": np.zeros(4, np.uint8)}, 1)
