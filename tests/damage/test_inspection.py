import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from windml import damage
from windml.damage.inspection.tiles import lay_tiles
from windml.datasets import open_image, read_images


@pytest.fixture(scope="module")
def flight():
    return damage.simulate_flight(2, patch_size=64)


def test_planted_defects_are_found(classifier, flight):
    photos, defects = flight
    findings = classifier.inspect(photos)
    for defect in defects.itertuples():
        boxes = findings.box[(findings.photo == defect.photo) & (findings.label == defect.label)]
        assert any(a < defect.x < c and b < defect.y < d for a, b, c, d in boxes)
    assert len(findings) <= 8
    assert findings.probability.is_monotonic_decreasing
    assert classifier.inspect(photos, severity={"crack": 9}).label[0] == "crack"


def test_lettering_is_set_aside(classifier, flight):
    photo = Image.fromarray(flight[0][0])
    ImageDraw.Draw(photo).text((384, 256), "WT", "navy", anchor="mm", font_size=60)
    default, every = (damage.inspect_flight(classifier, photo, unfamiliar=u) for u in (False, True))
    assert default.photos.unfamiliar[0] > 0 == every.photos.unfamiliar[0]
    assert not any(a < 384 < c and b < 256 < d for a, b, c, d in default.findings.box)


def test_ground_and_sky_are_skipped_unless_asked(flight):
    photo = Image.fromarray(flight[0][0])
    assert 0.05 < lay_tiles(photo, (64, 64)).covered.mean() < 0.45
    assert lay_tiles(photo, (64, 64), skip=False).covered.all()
    assert not lay_tiles(Image.new("RGB", (700, 500), "skyblue"), (64, 64)).windows


def test_no_real_defect_is_skipped(data):
    folder = data("damage/dtu/photos")
    for patch in read_images(folder, backgrounds=0).itertuples():
        covered = lay_tiles(open_image(patch.path.path), (128, 128)).covered
        left, top, right, bottom = patch.box
        assert covered[(top + bottom) // 16, (left + right) // 16]
        assert covered.mean() < 0.5


def test_commands(run, flight, tmp_path, write):
    damage.simulate_surfaces(60, size=64, folder=(labelled := tmp_path / "set"))
    small, model = ("--network", "resnet18.tv_in1k", "--image-size", 64), tmp_path / "m.windml"
    assert run("damage", "train", labelled, "-o", model, *small).status == 0
    scores = run(
        "damage", "evaluate", labelled, *small, "--folds", 2, "--json", "-o", tmp_path / "e"
    )
    assert json.loads(scores.out)["macro_f1"] > 0.8
    broken = write("no image", "flight/broken.jpg")
    labels = run("damage", "predict", labelled / "crack", broken, "--model", model)
    assert (labels.status, labels.out.count(",crack,")) == (1, 20)
    assert "broken.jpg" in labels.err

    Image.fromarray(flight[0][0]).save(tmp_path / "flight/<b>.png")
    assets = write("Datei;WEA;Blatt\n<b>.png;=1+1;C\nbroken.jpg;2;A\n")
    out = tmp_path / "out"
    result = run(
        "damage", "inspect", tmp_path / "flight", "--model", model, "-o", out, "--assets", assets
    )
    assert result.status == 1
    table, page = pd.read_csv(out / "findings.csv"), (out / "report.html").read_text()
    assert set(table.turbine) == {"'=1+1"}
    assert "&lt;b&gt;.png" in page
    assert "Not inspected" in page
    (out / "findings.coco.json").rename(tmp_path / "flight/boxes.json")
    boxes = read_images(tmp_path / "flight/boxes.json", backgrounds=0).box
    np.testing.assert_array_equal(boxes.tolist(), table[["left", "top", "right", "bottom"]])
