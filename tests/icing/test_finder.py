import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import windml
from benchmarks.icing_test_set import ice_photos
from benchmarks.winter.blind import BLIND
from benchmarks.winter.frames import cases
from windml import icing
from windml.errors import InputError
from windml.icing.finding import layout, search


def test_winter_is_not_ice_and_ice_is_outlined(finder, data):
    data("icing/blades")
    kinds = ["fair", "snowfall", "snowy ground", "droplets", "glare"]
    frames = list(cases("envA", "train", kinds, 3, seed=5))
    answers = list(finder.judge([case.image for case in frames]))
    iced = np.array([case.iced for case in frames])
    called = np.array([found.label == "ice" for found in answers])
    assert called[~iced].sum() <= 1
    assert called[iced].mean() > 0.7
    for case, found in zip(frames, answers, strict=True):
        if case.iced and case.kind == "fair":
            assert case.ice_mask[found.marks == 2].mean() > 0.5


def test_frost_on_the_lens_is_not_confirmed_by_the_second_look(finder, data):
    data("icing")
    frames = list(cases("envA", "train", ["lens frost"], 11, seed=11))
    # In one look, the frost over the clean blades of these two pairs passes for ice.
    chosen = [frames[row].image for row in (6, 7, 20, 21)]
    assert finder.predict(chosen).tolist() == 2 * ["blade", "ice"]


def test_what_cannot_be_seen_is_never_ice(finder, data):
    data("icing/blades")
    labels = finder.predict([case.image for case in cases("envA", "train", list(BLIND), 1, seed=5)])
    assert "ice" not in labels
    assert (labels == "unusable").mean() > 0.7


def test_a_cover_of_a_new_pattern_is_unusable(finder, data, monkeypatch):
    data("icing")
    ice = np.asarray(ice_photos("train")[-1].convert("L"))
    pattern = np.pad(ice, [(0, 330 - ice.shape[0]), (0, 520 - ice.shape[1])], "symmetric")
    photo = ImageOps.autocontrast(Image.fromarray(pattern), 1)
    monkeypatch.setattr("benchmarks.winter.weather._frost_photo", lambda name: photo)
    frames = [case.image for case in cases("envA", "train", ["thick frost"], 4, seed=21)]
    assert set(finder.predict(frames)) == {"unusable"}


def test_the_segmenter_can_be_left_as_it_is(park, synthesizer, monkeypatch):
    monkeypatch.delattr(icing.BladeSegmenter, "fit")
    icing.IceFinder(steps=1).fit(park.blades[:2], synthesizer, park.masks[:2], tune_segmenter=False)


def test_real_blades_of_other_sites_are_not_ice(finder, data):
    turning = sorted(data("icing/fixed_camera").glob("*.jpg"))[::10]
    assert set(finder.predict(turning)) == {"blade"}
    assert (finder.predict(data("damage/wtbid")) == "ice").sum() <= 2


def test_the_segmenter_overrules_a_false_blade_unless_it_is_blinded():
    segmented, seen = torch.full((2, 1, 4, 16), -9.0)
    segmented[..., :4], segmented[..., 4:8], seen[..., :12] = 5, -1, 5
    assert search.rough_blade(segmented, seen).tolist() == [[1, 1, 0, 0]]
    assert search.rough_blade(segmented.clamp(max=-9), seen).tolist() == [[1, 1, 1, 0]]


def test_the_share_is_that_of_the_marked_pixels(finder, park):
    frames = [park.background[0], park.blades[0], *park.ice[:6]]
    shares, answers = finder.iced_share(frames), list(finder.judge(frames))
    np.testing.assert_array_equal(shares[:2], [np.nan, 0])
    counted = [(found.marks == 2).sum() / (found.marks > 0).sum() for found in answers[2:]]
    np.testing.assert_allclose(shares[2:], counted, atol=1e-6)


@given(st.integers(0, 2**31), st.integers(200, 6000), st.integers(200, 6000))
def test_the_tiles_cover_the_blade(seed, height, width):
    rng, (rows, columns) = np.random.default_rng(seed), np.indices((search.COARSE,) * 2)
    angle, middle = rng.uniform(0, np.pi), rng.uniform(10, 70, 2)
    across = (rows - middle[0]) * np.cos(angle) + (columns - middle[1]) * np.sin(angle)
    blade, size = np.abs(across) < rng.uniform(1, 20), np.array([height, width])
    corners, stride = search.plan(torch.tensor(blade).float(), torch.tensor(size).float())
    offsets = (np.argwhere(blade)[:, None] + 0.5) * size / search.COARSE - corners.numpy()
    inside = ((offsets >= 0) & (offsets < layout.CORE * float(stride))).all(2)
    assert inside.any(1).mean() > 0.95
    assert len(corners) <= layout.MAX_TILES


def test_a_slender_blade_in_a_large_frame_is_seen_pixel_for_pixel():
    blade = torch.zeros(search.COARSE, search.COARSE)
    blade[40:45, 5:75] = 1
    assert search.plan(blade, torch.tensor([1080.0, 1920.0]))[1] == 1


def test_the_export_agrees(finder, park, tmp_path, run):
    frames = np.stack([park.background[0], park.blades[0], park.ice[0], park.ice[0] // 99])
    frames = np.stack([Image.fromarray(frame).resize((400, 300)) for frame in frames])
    finder.save(model := tmp_path / "ice.windml")
    assert run("export", model, "-o", tmp_path / "ice.onnx").status == 0
    session = onnxruntime.InferenceSession(tmp_path / "ice.onnx")
    probabilities, labels = session.run(None, {"images": frames})
    assert labels.tolist() == finder.predict(frames).tolist()
    assert len(set(labels)) >= 3
    np.testing.assert_allclose(probabilities, finder.predict_proba(frames), atol=0.01)
    with pytest.raises(InputError, match="no int8"):
        windml.vision.export_onnx(finder, tmp_path / "small.onnx", int8=frames)


def test_a_synthesizer_without_textures_is_refused(park):
    whole = icing.IceSynthesizer("quick", steps=1, size=32).fit(park.ice[:1])
    with pytest.raises(InputError, match="'texture'"):
        icing.IceFinder().fit(park.blades, whole)
