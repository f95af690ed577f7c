import json

import numpy as np
import pytest
from PIL import Image

from windml import icing
from windml.errors import InputError

SQUARE = np.pad(np.ones((11, 11), bool), ((5, 4), (10, 9)))
CORNERS = [[10, 5], [20, 5], [20, 15], [10, 15]]


def overlap(found, actual):
    return np.mean([(a & b).sum() / (a | b).sum() for a, b in zip(found, actual, strict=True)])


@pytest.mark.parametrize("kind", ["grey", "numbered", "void", "red", "labelme", "coco"])
def test_every_kind_of_mask(tmp_path, write, kind):
    Image.new("RGB", (30, 20)).save(photo := tmp_path / "Frame.jpg")
    (folder := tmp_path / "masks").mkdir()
    other = [[0, 0], [5, 0], [5, 5]]
    if kind == "labelme":
        shapes = [
            {"label": "Blade", "points": CORNERS[::2], "shape_type": "rectangle"},
            {"label": "tower", "points": other},
        ]
        write(json.dumps({"shapes": shapes}), "masks/frame.json")
    elif kind == "coco":
        entry = {"image_id": 1, "category_id": 2, "segmentation": [np.ravel(CORNERS).tolist()]}
        lists = {
            "images": [{"id": 1, "file_name": "a\\Frame.jpg"}],
            "categories": [{"id": 2, "name": "wing"}],
        }
        write(json.dumps({**lists, "annotations": [entry]}), "masks/all.json")
    else:
        values = {
            "grey": 255 * SQUARE,
            "numbered": 2 - SQUARE,
            "void": SQUARE + 255 * np.eye(20, 30) * ~SQUARE,
            "red": SQUARE[..., None] * [128, 0, 0],
        }
        Image.fromarray(values[kind].astype(np.uint8)).save(folder / "frame_mask.png")
    np.testing.assert_array_equal(icing.read_masks(folder, [photo])[0], SQUARE)


def test_bad_masks_are_named(tmp_path):
    photos = [tmp_path / f"{name}.png" for name in "abc"]
    (folder := tmp_path / "masks").mkdir()
    for photo in photos:
        Image.new("RGB", (30, 20)).save(photo)
    Image.new("L", (30, 20)).save(folder / "a.png")
    Image.new("L", (20, 30), 255).save(folder / "b.png")
    with pytest.raises(
        InputError, match=r"(?s)a\.png is empty.*b\.png is for 20×30.*c\.png has no mask"
    ):
        icing.read_masks(folder, photos)


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8(values)).save(path)
    return path


def test_equal_names_in_several_folders(tmp_path):
    photos = [save(tmp_path / f"frames/{day}/1.jpg", SQUARE) for day in ("mon", "tue")]
    save(tmp_path / "masks/mon/1.png", SQUARE)
    with pytest.raises(InputError, match="unclear which mask"):
        icing.read_masks(tmp_path / "masks", photos)
    save(tmp_path / "masks/tue/1.jpg.png", ~SQUARE)
    np.testing.assert_array_equal(icing.read_masks(tmp_path / "masks", photos), [SQUARE, ~SQUARE])


def test_a_photo_is_not_its_own_mask(tmp_path):
    with pytest.raises(InputError, match="has no mask"):
        icing.read_masks(tmp_path, [save(tmp_path / "a.jpg", 200 * SQUARE)])


def test_a_tower_is_no_blade(tmp_path, write):
    photos = [save(tmp_path / f"{name}.jpg", SQUARE) for name in ("blade", "tower")]
    for name in ("blade", "tower"):
        write(json.dumps({"shapes": [{"label": name, "points": CORNERS}]}), f"{name}.json")
    assert [m.any() for m in icing.read_masks(tmp_path, photos, allow_empty=True)] == [True, False]
    with pytest.raises(InputError, match="several colours"):
        icing.read_masks([np.where(SQUARE[..., None], [128, 0, 0], [0, 128, 0])], photos[:1])


def test_masks_without_labels(park):
    assert overlap(icing.find_masks(park.blades, park.background), park.masks) > 0.85
    assert overlap(icing.find_masks(park.blades), park.masks) > 0.8
    parks = [icing.simulate_park(2, random_state=seed) for seed in range(8)]
    blades, background, masks = (
        np.concatenate([getattr(p, k) for p in parks]) for k in ("blades", "background", "masks")
    )
    assert overlap(icing.find_masks(blades, background), masks) > 0.75
    with pytest.raises(InputError, match="not fixed"):
        icing.find_masks(blades)
