import copy

import numpy as np
import pytest
import torch

import windml
from windml import damage, vision
from windml.core.model_file import read_arrays
from windml.vision import shortcut

pytestmark = pytest.mark.traced
IMAGES, LABELS = damage.simulate_surfaces(200, size=48)


@pytest.fixture(scope="module", autouse=True)
def _on_any_processor():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shortcut, "has_quick_int8", lambda: True)
        for limit, value in {"MIN_WEIGHTS": 0, "MIN_PIXELS": 0, "MAX_CLOSE": 1}.items():
            patch.setattr(shortcut, limit, value)
        yield


@pytest.fixture(scope="module", params=["single", "several"])
def saved(request, tmp_path_factory):
    labels = LABELS if request.param == "single" else [(label,) for label in LABELS]
    model = vision.ImageClassifier("test_resnet", image_size=48, pretrained=False, random_state=0)
    model.set_params(epochs=6, batch_size=8).fit(IMAGES[:60], labels[:60], groups=range(60))
    model.save(path := tmp_path_factory.mktemp("models") / "model.windml")
    return path


def test_labels_are_those_of_float32_and_most_never_need_it(saved):
    model, asked = windml.load(saved), []
    expected = model.predict_proba(IMAGES)
    assert model.predict(IMAGES).tolist() == model.decide(expected).tolist()

    def exact(raw):
        asked.append(len(raw))
        return model.predict_proba(raw)

    rough = model.shortcut_.probabilities(IMAGES, exact, model.decide, model.labels_.multilabel)
    assert 0 < sum(asked) < len(IMAGES) / 2
    assert 0 < abs(rough - expected).max() < 0.1
    table = vision.predict_table(copy.deepcopy(model), IMAGES[:9], probabilities=False)
    assert table.equals(vision.predict_table(model, IMAGES[:9])[["sample", "predicted"]])


def test_edited_weights_put_the_shortcut_aside(saved, tmp_path):
    model = windml.load(saved)
    before = model.predict(IMAGES).tolist()
    with torch.no_grad():
        model.network_.head[-1].weight.neg_()
    model.save(tmp_path / "edited.windml")
    assert "int8.onnx" in read_arrays(saved).keys() - read_arrays(tmp_path / "edited.windml").keys()
    assert model.predict(IMAGES).tolist() == model.decide(model.predict_proba(IMAGES)).tolist()
    assert model.predict(IMAGES).tolist() != before


def test_a_graph_that_cannot_run_leaves_all_to_float32():
    arrays = {"int8.onnx": np.frombuffer(b"damaged", np.uint8), "int8.error": np.float32(0.1)}
    exact = np.array([[0.9, 0.1]])
    found = shortcut.Shortcut.from_arrays(arrays).probabilities(
        IMAGES[:1], lambda _: exact, None, 0
    )
    assert found is exact
