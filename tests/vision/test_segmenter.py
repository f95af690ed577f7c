import numpy as np
import pytest
from PIL import Image, ImageDraw

import windml
from windml import icing
from windml.core.loading import shipped_file
from windml.datasets import open_image, read_masks
from windml.errors import InputError
from windml.vision import BladeSegmenter
from windml.vision.segmentation.scenes import Scene, Scenes

PARK = icing.simulate_park(12)


def overlap(found, actual):
    return np.mean([(a & b).sum() / (a | b).sum() for a, b in zip(found, actual, strict=True)])


@pytest.fixture(scope="module")
def shipped():
    return BladeSegmenter.pretrained()


@pytest.fixture(scope="module")
def turbine(data):
    """A frame that the shipped model has trained on, with its blades and its tower."""
    folder = data("icing/blades")
    classes = np.asarray(Image.open(folder / "masks/envA_20.png"))
    return np.asarray(open_image(folder / "images/envA_20.JPG")), classes == 1, classes == 2


def test_icing_has_the_same_objects():
    assert (icing.BladeSegmenter, icing.read_masks) == (BladeSegmenter, read_masks)


def test_the_shipped_file_is_small(shipped):
    file = shipped_file("windml.vision.segmentation")
    assert len(file.read_bytes()) < 8e6
    assert shipped.get_params() == BladeSegmenter().get_params()


def test_it_finds_blades_that_other_code_drew(shipped):
    assert overlap(shipped.predict(PARK.blades[:4]), PARK.masks[:4]) > 0.85


@pytest.mark.parametrize("light", [(1, 1, 1), (1, 0.9, 0.55), (0.2, 0.22, 0.3)])
def test_it_tells_blades_from_the_tower_in_any_light(shipped, turbine, light):
    pixels, blades, tower = turbine
    [found] = shipped.predict(pixels / 255 * light)
    assert found[blades].mean() > 0.85
    assert found[tower].mean() < 0.1


@pytest.mark.parametrize("turns", range(4))
def test_a_burn_and_a_red_band_belong_to_the_blade(shipped, turns):
    pixels, blade = PARK.blades[0].copy(), PARK.masks[0]
    marks = np.zeros_like(pixels)
    marks[20:32], marks[55:68] = (200, 40, 30), (25, 22, 20)
    marked = blade & marks.any(2)
    pixels[marked] = marks[marked]
    [found] = shipped.predict(np.rot90(pixels, turns))
    assert np.rot90(found, -turns)[marked].mean() > 0.85


def test_no_blade_gives_an_empty_mask(shipped):
    blank = [np.full((60, 80, 3), colour, np.uint8) for colour in (0, 128, 255, (90, 150, 220))]
    assert not any(mask.any() for mask in shipped.predict([*blank, *PARK.background[:2]]))


def test_the_map_covers_the_upright_photo(shipped, tmp_path):
    (exif := Image.Exif())[274] = 6
    Image.fromarray(np.rot90(PARK.blades[0])).save(path := tmp_path / "turned.png", exif=exif)
    [small], [mask] = shipped.predict_proba(path), shipped.predict(path)
    assert (small.shape, small.dtype, mask.shape) == ((320, 320), np.float32, (96, 128))
    assert overlap([np.asarray(Image.fromarray(small).resize((128, 96))) > 0.5], [mask]) > 0.97
    np.testing.assert_allclose(small, shipped.predict_proba(PARK.blades[:2])[0], atol=1e-4)


def test_tuning_follows_the_masks_and_changes_no_other_model(shipped, tmp_path):
    photo, blade = PARK.blades[8], PARK.masks[8]
    before = shipped.predict_proba(photo)
    model = BladeSegmenter.pretrained().set_params(image_size=64, steps=4, random_state=0)
    around = ~np.asarray(Image.fromarray(blade).resize((64, 64)))
    [right] = model.fit(PARK.blades[:8], PARK.masks[:8]).predict_proba(photo)
    [inverted] = model.fit(PARK.blades[:8], ~np.array(PARK.masks[:8])).predict_proba(photo)
    [further] = model.partial_fit(PARK.blades[:8], ~np.array(PARK.masks[:8])).predict_proba(photo)
    assert right[around].mean() < inverted[around].mean() < further[around].mean()
    assert model.trained_on_ == {"frames": 16}

    model.save(tmp_path / "tuned.windml")
    np.testing.assert_array_equal(
        windml.load(tmp_path / "tuned.windml").predict_proba(photo)[0], further
    )
    for other in (shipped, BladeSegmenter.pretrained()):
        np.testing.assert_array_equal(other.predict_proba(photo), before)


def test_a_decoder_on_a_named_network_learns_from_a_few_masks():
    model = BladeSegmenter("resnet18.tv_in1k", image_size=96, steps=100, random_state=0)
    model.fit(PARK.blades[:8], PARK.masks[:8])
    assert overlap(model.predict(PARK.blades[8:]), PARK.masks[8:]) > 0.85


def test_a_bad_size_is_refused():
    with pytest.raises(InputError, match="image_size"):
        BladeSegmenter.pretrained().set_params(image_size=8).predict(PARK.blades)


def test_a_scene_and_its_mask_move_together():
    ImageDraw.Draw(mask := Image.new("L", (120, 80))).polygon([10, 0, 50, 0, 90, 70], 255)
    scenes, rng = Scenes([Scene(mask.convert("RGB"), mask)]), np.random.default_rng(0)
    drawn = [
        np.array([s.photo.convert("L"), s.mask]) for s in (scenes.draw(64, rng) for _ in range(60))
    ]
    agreement = [np.corrcoef(pair.reshape(2, -1))[0, 1] for pair in drawn if pair.std((1, 2)).all()]
    assert np.quantile(agreement, 0.7) > 0.95  # The other scenes are invented, or damaged.
