import json

import pandas as pd
import pytest
from PIL import Image

import windml
from tests.damage.fakes import BURN, CRACK, OIL, ColourDetector, photo
from windml import damage
from windml.errors import DataWarning, InputError

pytestmark = pytest.mark.usefixtures("green_screen")
SMALL = "--network", "resnet18.tv_in1k", "--image-size", 32


@pytest.fixture
def by_colour(monkeypatch):
    """Let the pretrained detector go by colour."""
    model = damage.DamageDetector()
    model.classes_, model.trained_on_ = ColourDetector.classes_, {}
    model.search = ColourDetector().search
    monkeypatch.setattr(damage.DamageDetector, "pretrained", lambda: model)


@pytest.fixture
def boxes(tmp_path):
    """Four turbines, each with a crack, unlabelled oil, and a burn that is labelled as a crack."""
    rows = []
    for number in range(8):
        name = f"WTG{number // 2}Blade{'AB'[number % 2]}.png"
        photo(number, crack=CRACK, oil=OIL, unfamiliar=BURN).save(tmp_path / name)
        rows += [(name, "Crack", *CRACK), (name, "Crack", *BURN)]
    table = pd.DataFrame(rows, columns="file label xmin ymin xmax ymax".split())
    table.to_csv(tmp_path / "boxes.csv", index=False)
    return tmp_path / "boxes.csv"


def test_exit_status_tells_the_outcomes_apart(run, by_colour, tmp_path, write):
    def inspect(*more):
        return run("damage", "inspect", flight, "-o", tmp_path / "out", "--json", *more)

    (flight := tmp_path / "flight").mkdir()
    photo().save(flight / "a.png")
    assert inspect().status == 0
    photo(crack=CRACK, unfamiliar=BURN).save(flight / "b.png")
    assert (inspect().status, inspect("--exit-zero").status) == (3, 0)
    Image.new("RGB", (320, 240)).save(flight / "c.png")
    assert (inspect().status, inspect("--exit-zero").status) == (4, 0)
    write("no image", "flight/d.png")
    assert inspect("--exit-zero").status == 1
    severity = write("Art;Stufe\ncrack;5\noil;1\n", "classes.csv")
    assets = write("Datei;WEA;Blatt\n" + "".join(f"{n}.png;=1+1;C\n" for n in "abcd"))
    columns = "--column", "label=Art", "--column", "severity=Stufe"
    result = inspect("--severity", severity, "--assets", assets, "--mm-per-pixel", 2, *columns)
    shown = json.loads(result.out)
    counts = [shown[key] for key in ("clear", "has_findings", "not_examined", "unfamiliar")]
    assert (result.status, counts, "d.png" in result.err) == (4, [1, 1, 2, 1], True)
    first = pd.read_csv(tmp_path / "out/findings.csv").iloc[0]
    assert (first.severity, first.width_mm, first.turbine) == (5, 120, "'=1+1")
    lines = run("damage", "predict", flight).out.splitlines()
    assert [line.split(",")[1:3] for line in lines[1:4]] == [
        ["", "clear"],
        ["crack | unfamiliar", "has findings"],
        ["not examined", "not examined"],
    ]


def test_a_detector_is_scored_on_its_findings(run, by_colour, boxes, tmp_path):
    arguments = "--model", "pretrained", "--json", "-o", tmp_path / "scores"
    shown = json.loads(run("damage", "evaluate", boxes, *arguments).out)
    assert shown["map50"] == pytest.approx(51 / 101)  # COCO samples 101 recalls.
    assert (shown["recall"], shown["false_per_photo"], shown["photos"]) == (1, 1, 8)
    assert (tmp_path / "scores/precision_recall.png").exists()


def test_whole_turbines_are_held_out(boxes):
    once = damage.evaluate(ColourDetector(), boxes)
    assert (once.folds, len(once.photos), once.photos.turbine.nunique()) == (1, 2, 1)
    assert len(damage.evaluate(ColourDetector(), boxes, n_splits=2).photos) == 8


def test_one_class_stands_for_all(boxes):
    model, table = ColourDetector().fit(boxes), windml.datasets.read_boxes(boxes)
    with pytest.warns(DataWarning, match="does not know"):
        assert damage.evaluate(model, table.assign(label="split")).scores["map50"] == 0
    model.classes_ = model.classes_[:1].astype(object)
    model.classes_[0] = "damage"
    assert damage.evaluate(model, table).scores["map50"] == pytest.approx(2 / 3)


def test_options_that_do_not_apply_are_refused(run, by_colour, boxes, tmp_path):
    damage.simulate_surfaces(6, size=32, folder=(folders := tmp_path / "set"))
    out, scored = ("-o", tmp_path / "out"), ("evaluate", boxes, "--model", "pretrained")
    for arguments, message in {
        ("inspect", folders, *out, "--tile-size", 64): "for a classifier",
        ("inspect", folders, *out, "--sound", "ok"): "--sound does not apply",
        ("inspect", folders, *out, "--mm-per-pixel", 0): "mm_per_pixel must be",
        ("train", folders, *out, "--patch-size", 64): "no boxes",
        ("train", boxes, *out, "--flight", folders): "no file of decisions",
        ("train", boxes, folders, *out): "train a classifier",
        (*scored, "--epochs", 2): "--epochs does not apply",
        (*scored, "--whole-photos"): "is a detector",
    }.items():
        refused = run("damage", *arguments)
        assert (refused.status, message in refused.err) == (1, True), refused.err


def test_class_folders_make_a_classifier(run, tmp_path, write):
    damage.simulate_surfaces(45, size=64, folder=(labelled := tmp_path / "set"))
    small, model = (*SMALL[:3], 64), tmp_path / "m.windml"
    assert run("damage", "train", labelled, "-o", model, *small).status == 0
    scores = run(
        "damage", "evaluate", labelled, *small, "--folds", 2, "--json", "-o", tmp_path / "e"
    )
    assert json.loads(scores.out)["macro_f1"] > 0.8
    broken = write("no image", "broken.jpg")
    labels = run("damage", "predict", labelled / "crack", broken, "--model", model)
    assert (labels.status, labels.out.count(",crack,"), "broken.jpg" in labels.err) == (1, 15, True)


def test_boxes_make_a_detector_unless_a_classifier_is_asked_for(run, boxes, tmp_path, monkeypatch):
    def stop(model, boxes, checkpoint):
        raise InputError(f"{len(boxes)} boxes for a recall of {model.recall}")

    monkeypatch.setattr(damage.DamageDetector, "fit", stop)
    train = "damage", "train", boxes, "-o", (model := tmp_path / "m.windml")
    assert "16 boxes for a recall of 0.9" in run(*train, boxes, "--recall", 0.9).err
    assert run(*train, *SMALL).status == 0
    assert windml.load(model).classes_.tolist() == ["Crack", "background"]
