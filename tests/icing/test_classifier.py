import numpy as np
import onnxruntime

import windml
from windml import icing


def test_it_finds_ice_that_it_never_saw(classifier, park):
    assert classifier.score(park.test, park.test_labels) > 0.85
    actual = park.ice_masks.sum((1, 2)) / (park.ice.min(-1) > 110).sum((1, 2))
    assert np.corrcoef(classifier.iced_share(park.ice), actual)[0, 1] > 0.4
    assert np.isnan(classifier.iced_share(park.background)).all()


def test_the_synthesis_itself_is_not_taken_for_ice(classifier, synthesizer):
    unseen = icing.simulate_park(40)
    with_ice, without = (
        synthesizer.transform(unseen.blades, unseen.masks, ice=ice) for ice in (True, False)
    )
    assert (without != unseen.blades).any((1, 2, 3)).all()
    assert (classifier.predict(without) == "ice").mean() < 0.15
    assert (classifier.predict(with_ice) == "ice").mean() > 0.75


def test_night_and_fog_are_unusable_also_when_exported(classifier, park, tmp_path):
    night, fog = park.ice[:3] // 10, (170 + park.ice[:3] // 8).astype(np.uint8)
    night[:, :3, :40] = 255  # A clock.
    frames = np.r_[night, fog, park.ice[:3]]
    windml.vision.export_onnx(classifier, tmp_path / "ice.onnx")
    _, labels = onnxruntime.InferenceSession(tmp_path / "ice.onnx").run(None, {"images": frames})
    assert labels.tolist() == classifier.predict(frames).tolist() == ["unusable"] * 6 + ["ice"] * 3
