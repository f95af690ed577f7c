import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageFilter

from tests.damage.fakes import BURN, CRACK, OIL, ColourDetector, GreenScreen, photo
from windml import damage
from windml.damage.inspection.tiles import lay_tiles
from windml.datasets import read_boxes
from windml.errors import DataWarning, InputError, MissingDataError

pytestmark = pytest.mark.usefixtures("green_screen")


@pytest.fixture(scope="module")
def flight():
    return damage.simulate_flight(2, patch_size=64)


@pytest.fixture
def general(monkeypatch):
    monkeypatch.setattr(damage.DamageClassifier, "general_detector", lambda _: ColourDetector())


def inspect(photos, **options):
    return damage.inspect_flight(ColourDetector(), photos, **options)


def holds(findings, x, y):
    return [a < x < c and b < y < d for a, b, c, d in findings.box]


def distant_blade():
    image = photo(blade=False)
    image.paste(photo().resize((320, 48)), (0, 96))
    return image


def blown_blade():
    image = photo()
    image.paste("white", (0, 76, 320, 164))
    return image


@pytest.mark.parametrize(
    ("image", "status", "note"),
    [
        (photo(), "clear", ""),
        (photo(crack=CRACK), "has findings", ""),
        (photo(blade=False), "not examined", "No blade"),
        (photo(blade=False, crack=(8, 8, 12, 12)), "has findings", "No blade"),
        (np.asarray(photo()) // 20, "not examined", "black"),
        (Image.new("RGB", (320, 240), "white"), "not examined", "blown out"),
        (distant_blade(), "not examined", "too far away"),
        (blown_blade(), "not examined", "blade is blown out"),
        (Image.new("RGB", (320, 240), "grey"), "not examined", "blank"),
        (photo().filter(ImageFilter.GaussianBlur(8)), "not examined", "blurred"),
        (photo().filter(ImageFilter.GaussianBlur(1)), "clear", ""),
        (photo().resize((160, 120)), "not examined", "too small"),
        (photo().resize((1, 1)), "not examined", "too small"),
        ((np.asarray(photo()) * [1, 1, 0.5]).astype(np.uint8), "clear", ""),
    ],
)
def test_status_of_a_photo(image, status, note):
    row = inspect(image).photos.iloc[0]
    assert (row.status, note in row.note, bool(row.note)) == (status, True, bool(note))


def test_a_photo_can_be_taken_for_blade():
    assert inspect(photo(blade=False), skip=False).photos.status.tolist() == ["clear"]


def test_no_file_of_a_flight_is_passed_over(tmp_path, write):
    write("no image", "flight/broken.jpg"), write("no image", "flight/raw.dng")
    photo(unfamiliar=BURN).save(tmp_path / "flight/good.png")
    with pytest.warns(DataWarning, match="Not inspected"):
        result = inspect([tmp_path / "flight", tmp_path / "flight/good.png"])
    assert result.photos.status.tolist() == ["not examined", "has findings", "not examined"]
    damage.write_inspection(result, out := tmp_path / "out")
    assert pd.read_csv(out / "photos.csv").status.tolist() == result.photos.status.tolist()
    assert pd.read_csv(out / "findings.csv").label.tolist() == ["unfamiliar"]
    coco = json.loads((out / "findings.coco.json").read_text())
    assert coco["categories"][coco["annotations"][0]["category_id"] - 1]["name"] == "unfamiliar"
    for source in (out, out / "findings.coco.json"):
        assert read_boxes(source)[["label", "box"]].to_numpy().tolist() == [["damage", BURN]]
    with pytest.raises(MissingDataError, match="does not exist"):
        inspect(tmp_path / "flihgt", on_error=print)
    with pytest.raises(InputError, match="no inspection's result"):
        damage.write_inspection(result, write("file,turbine", "mine/photos.csv").parent)


def test_numbers_sizes_and_severities(tmp_path, write):
    photo(crack=CRACK).save(tmp_path / "WTG10BladeA1.png")
    photo(oil=OIL, unfamiliar=BURN).save(tmp_path / "WTG9BladeC1.png")
    table = write("Klasse;Schweregrad\nCrack;4,5\noil;\uff11\nhole;2\n")
    findings = inspect(tmp_path, severity=table, mm_per_pixel=0.5).findings.fillna({"severity": ""})
    shown = findings[["label", "number", "severity", "width_px", "height_mm", "turbine", "blade"]]
    assert shown.to_numpy().tolist() == [
        ["crack", 3, "4.5", 60, 5, "WTG10", "A"],
        ["unfamiliar", 1, "", 13, 6.5, "WTG9", "C"],  # Not rated, so it may be the worst.
        ["oil", 2, "1", 30, 20, "WTG9", "C"],
    ]
    words = pd.DataFrame({"class": ["crack"], "severity": ["Critical"]})
    with pytest.warns(DataWarning, match=r"lacks \['oil'\]"):
        assert inspect(tmp_path, severity=words).findings.severity[0] == "Critical"
    for rows, message in {"oil,1\nOil,2": "twice", "oil,inf": "0 or more"}.items():
        with pytest.raises(InputError, match=message):
            inspect(tmp_path, severity=write(f"class,severity\n{rows}\n"))


def test_each_crop_shows_its_own_finding():
    result = inspect([photo(crack=CRACK), photo(oil=OIL, unfamiliar=BURN)])
    assert result.findings.label.tolist() == ["oil", "crack", "unfamiliar"]
    for row, colour in enumerate([(0, 0, 255), (255, 0, 0), (255, 0, 255)]):
        crop = result.crops[row].image()
        assert crop.getpixel((crop.width // 2, crop.height // 2)) == pytest.approx(colour, abs=30)


def test_a_big_flight_loses_no_finding(tmp_path):
    image = photo()
    for number in range(250):
        left, top = 6 * (number % 50), 90 + 6 * (number // 50)
        image.paste("red", (left, top, left + 3, top + 3))
    damage.write_report(inspect(image), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count('class="finding"') == page.count('class="crop"') == 250


def test_a_classifier_finds_planted_defects(classifier, flight, general):
    photos, defects = flight
    findings = classifier.inspect(photos)
    for defect in defects.itertuples():
        own = findings[(findings.photo == defect.photo) & (findings.label == defect.label)]
        assert any(holds(own, defect.x, defect.y))
    assert (findings.label != "unfamiliar").sum() <= 8
    assert findings.probability.is_monotonic_decreasing
    assert classifier.inspect(photos[0], severity={"crack": 9}).label[0] == "crack"


def test_flagged_lettering_is_unfamiliar(classifier, flight, general):
    image = Image.fromarray(flight[0][0])
    ImageDraw.Draw(image).text((384, 256), "WT", "navy", anchor="mm", font_size=60)
    findings = classifier.inspect(image)
    assert set(findings.label[holds(findings, 384, 256)]) == {"unfamiliar"}


def test_the_detector_adds_what_a_classifier_does_not_cover(classifier, flight, general):
    image, crack = Image.fromarray(flight[0][0]), flight[1].iloc[0]
    image.putpixel((int(crack.x), int(crack.y)), (0, 0, 255))
    image.paste("blue", (2, 2, 6, 6))
    added = classifier.inspect(image).query("probability == 0.9")
    assert added[["label", "box"]].to_numpy().tolist() == [["unfamiliar", (2, 2, 6, 6)]]


def test_offline_a_classifier_calls_nothing_clear(classifier, monkeypatch):
    def offline(_):
        raise MissingDataError("no route")

    monkeypatch.setattr(damage.DamageClassifier, "general_detector", offline)
    with pytest.warns(DataWarning, match="own classes.*no route"):
        result = damage.inspect_flight(classifier, photo(), threshold=1)
    accepted = damage.inspect_flight(classifier, photo(), threshold=1, unfamiliar=False)
    assert (result.photos.status[0], accepted.photos.status[0]) == ("not examined", "clear")
    assert result.limits == accepted.limits != []


def test_tiles_keep_to_the_blade(flight):
    image = Image.fromarray(flight[0][0])
    blade = GreenScreen().predict_proba([image])[0] > 0.5
    assert 0.05 < lay_tiles(image, (64, 64), blade).covered.mean() < 0.45
    assert lay_tiles(image, (64, 64), None).covered.all()
