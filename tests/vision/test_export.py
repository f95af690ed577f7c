import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from PIL import Image

from windml import damage, vision
from windml.core.quantizing import quantize

IMAGES, LABELS = damage.simulate_surfaces(60, size=80)


def answers(path, images=IMAGES):
    return onnxruntime.InferenceSession(path).run(None, {"images": images})


def test_default_exports_with_its_threshold(tmp_path):
    model = damage.DamageClassifier(image_size=56, random_state=0).fit(IMAGES[:24], LABELS[:24])
    vision.export_onnx(model.set_threshold(IMAGES, LABELS, 0.5), tmp_path / "model.onnx")
    probabilities, labels = answers(tmp_path / "model.onnx")
    np.testing.assert_allclose(probabilities, model.predict_proba(IMAGES), atol=0.08)
    assert (labels == model.predict(IMAGES)).mean() > 0.9
    assert (labels == "normal").mean() > 0.5
    assert b"site-packages" not in (tmp_path / "model.onnx").read_bytes()


def test_paper_network_in_float_and_int8(tmp_path):
    model = damage.DamageClassifier.paper(image_size=48, epochs=8, batch_size=8, random_state=0)
    model.fit(IMAGES, LABELS)
    exact = np.stack([Image.fromarray(image).resize((72, 72)) for image in IMAGES])
    expected = model.predict_proba(exact)
    vision.export_onnx(model, tmp_path / "float.onnx")
    np.testing.assert_allclose(answers(tmp_path / "float.onnx", exact)[0], expected, atol=1e-4)
    small = tmp_path / "int8.onnx"
    onnx.save(quantize(onnx.load(tmp_path / "float.onnx"), [{"images": exact[:30]}]), small)
    assert small.stat().st_size < 1.1e6
    assert np.abs(answers(small, exact)[0] - expected).mean() == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("network", ["test_resnet", "test_vit"])
def test_int8_stays_close_for_rectifiers_and_transformers(network, tmp_path, run):
    model = vision.ImageClassifier(network, image_size=48, pretrained=False, random_state=0)
    expected = model.set_params(epochs=6, batch_size=8).fit(IMAGES, LABELS).predict_proba(IMAGES)
    model.save(saved := tmp_path / "model.windml")
    damage.simulate_surfaces(60, size=80, folder=(samples := tmp_path / "set"))
    assert run("export", saved, "-o", tmp_path / "int8.onnx", "--int8", samples).status == 0
    assert (tmp_path / "int8.onnx").stat().st_size < 2 * sum(
        weight.numel() for weight in model.network_.parameters()
    )
    weights = [
        numpy_helper.to_array(w) for w in onnx.load(tmp_path / "int8.onnx").graph.initializer
    ]
    # Two products with the largest activation have to fit 16 bits, on a processor without VNNI.
    assert 2 * 255 * max(abs(w.astype(int)).max() for w in weights if w.dtype == np.int8) < 2**15
    error = np.abs(answers(tmp_path / "int8.onnx")[0] - expected).mean()
    assert error < expected.std(0).mean() / 4
