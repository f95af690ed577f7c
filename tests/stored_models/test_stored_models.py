"""Files that an earlier windml wrote still open and give the same answers."""

import subprocess
import sys

import numpy as np
import pytest

import windml
from tests.stored_models.cases import CASES, FOLDER
from windml.core import model_file
from windml.core.loading import MODEL_PACKAGES
from windml.core.runtime import GRAPH

TRACED = [
    "ClutterDetector",
    "ClutterEstimator",
    "ImageClassifier",
    "DamageClassifier",
    "IceDetector",
    "BladeRecognizer",
]


def check(name, path):
    answer = np.ravel(CASES[name][1](windml.load(path)))
    np.testing.assert_allclose(answer, np.loadtxt(FOLDER / f"{name}.txt"), atol=2e-4)


def test_every_class_is_stored():
    assert set(MODEL_PACKAGES) <= {path.stem for path in FOLDER.glob("*.windml")}


@pytest.mark.parametrize("name", CASES)
def test_answers_are_the_stored_ones(name):
    check(name, FOLDER / f"{name}.windml")


@pytest.mark.parametrize("name", TRACED)
def test_without_its_graph_a_file_gives_them_in_torch(name, tmp_path):
    path = FOLDER / f"{name}.windml"
    manifest, arrays = model_file.read_manifest(path), model_file.read_arrays(path)
    del arrays[GRAPH], manifest["state"]["graph"]
    model_file.write(tmp_path / "model.windml", manifest, arrays)
    check(name, tmp_path / "model.windml")


def test_predicting_does_not_import_torch(tmp_path):
    script = f"""
import sys
import numpy as np
import windml
load = lambda name: windml.load({str(FOLDER)!r} + f"/{{name}}.windml").set_params(device="cpu")
for name in ("ImageClassifier", "DamageClassifier", "IceDetector"):
    load(name).predict(np.zeros((2, 40, 40, 3)))
load("BladeRecognizer").recognize(np.random.rand(200, 64))
windml.clutter.ClutterDetector.pretrained().detect(windml.clutter.simulate_scans(1)[0][0])
windml.icing.BladeSegmenter.pretrained().set_params(device="cpu").predict(np.zeros((40, 40)))
windml.icing.IceFinder.pretrained().set_params(device="cpu").predict(np.zeros((40, 40)))
windml.damage.DamageDetector.pretrained().set_params(device="cpu").predict(np.eye(200))
load("FaultForecaster")
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
