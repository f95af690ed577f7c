import numpy as np
import onnxruntime
import pytest
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

import windml
from windml import damage
from windml.damage.detection import geometry
from windml.damage.inspection import quality
from windml.errors import DataWarning, InputError, MissingDataError


@pytest.fixture(scope="module")
def shipped():
    return damage.DamageDetector.pretrained()


def best_iou(found, box):
    return geometry.overlaps(np.array([box, *found.box], float), np)[0][0, 1:].max(initial=0)


def blade_with_hole():
    rng = np.random.default_rng(0)
    meadow = Image.fromarray((rng.uniform(0.5, 1.4, (150, 250, 1)) * (70, 105, 40)).astype("u1"))
    pixels = np.array(meadow.resize((2000, 1200), Image.Resampling.BICUBIC))
    pixels[60:280] = (220 - 35 * np.linspace(-0.6, 1, 220) ** 2)[:, None, None]
    photo = Image.fromarray(pixels)
    draw = ImageDraw.Draw(photo)
    clean = photo.copy()
    draw.ellipse((500, 170, 512, 182), (60, 50, 45))
    return clean, photo


def test_a_small_hole_in_a_large_photo_is_found_and_a_clean_blade_is_clear(shipped):
    result = damage.inspect_flight(shipped, list(blade_with_hole()), pictures=False)
    assert result.photos.status.tolist() == ["clear", "has findings"]
    assert len(result.findings) == 1
    assert best_iou(result.findings, (497, 167, 516, 186)) > 0.5


def test_a_photo_that_cannot_be_judged_never_reads_as_clear(shipped):
    black = np.zeros((300, 400, 3), np.uint8)
    assert shipped.predict(black).tolist() == [("not examined",)]
    with pytest.warns(DataWarning, match="could not be examined.*black"):
        assert shipped.inspect(black).empty


def test_shaken_and_unfocused_photos_are_doubted():
    sharp = Image.new("RGB", (2560, 1280), "#6a9fe0")
    ImageDraw.Draw(sharp).polygon([(0, 300), (1500, 300), (1700, 700), (0, 700)], "#444")
    shaken = ndimage.uniform_filter1d(np.asarray(sharp.reduce(4)), 31, axis=1)
    photos = sharp, Image.fromarray(shaken), sharp.filter(ImageFilter.GaussianBlur(10))
    reasons = [quality.why_doubtful(each, quality.survey(each), None) for each in photos]
    assert reasons == [None, "The photo is blurred.", "The photo is blurred."]


def test_the_exported_graph_gives_the_boxes_of_inspect(shipped, run, tmp_path):
    assert run("export", "pretrained", "-o", tmp_path / "boxes.onnx").status == 0
    session = onnxruntime.InferenceSession(tmp_path / "boxes.onnx")
    clean, holed = map(np.asarray, blade_with_hole())
    assert session.run(None, {"image": clean[:600, :900]})[0].shape == (0, 4)
    for photo in (holed, damage.simulate_flight(1, patch_size=48)[0][0]):
        boxes, probabilities, labels = session.run(None, {"image": photo})
        found = shipped.inspect(photo)
        np.testing.assert_allclose(boxes, found.box.tolist(), atol=1)
        np.testing.assert_allclose(probabilities, found.probability, atol=0.01)
        assert labels.tolist() == found.label.tolist()


def test_it_learns_a_class_and_reports_another_kind_as_unfamiliar(tmp_path, monkeypatch):
    monkeypatch.setattr("windml.damage.detection.examples.WHOLE_VIEWS", 1)
    monkeypatch.setattr("windml.damage.detection.examples.WINDOWS", 8)
    boxes = damage.simulate_boxes(3, folder=tmp_path, patch_size=64)
    table = windml.datasets.read_boxes(tmp_path)
    known = table[table.label == "erosion"]
    model = damage.DamageDetector(epochs=40, random_state=0).fit(known)
    found = model.inspect(boxes.path[2])
    assert best_iou(found[found.label == "erosion"], boxes.box[3]) > 0.5
    assert best_iou(found[found.label == "unfamiliar"], boxes.box[2]) > 0.3
    assert model.predict(boxes.path[2]).tolist() == [("erosion", "unfamiliar")]


def test_what_cannot_be_learned_is_refused(tmp_path):
    damage.simulate_boxes(1, folder=tmp_path, patch_size=16)
    boxes = windml.datasets.read_boxes(tmp_path)
    with pytest.raises(InputError, match="nothing to learn"):
        damage.DamageDetector().fit(boxes.assign(role="rejected"))
    with pytest.raises(InputError, match="held-out photos"):
        damage.DamageDetector(recall=0.9).fit(boxes)


def test_a_missing_backbone_is_not_blamed_on_the_file(monkeypatch):
    def refuse(*_):
        raise OSError("no connection")

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", refuse)
    with pytest.raises(MissingDataError, match=r"backbone.*no connection"):
        damage.DamageDetector.pretrained()


def test_it_trains_on_a_processor_without_bfloat16(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: False)
    photo = damage.simulate_boxes(1, folder=tmp_path, patch_size=32).path[0]
    model = damage.DamageDetector(epochs=1, unfamiliar=False, device="cpu").fit(tmp_path)
    assert model.inspect(photo, threshold=0).probability.between(0, 1).any()
