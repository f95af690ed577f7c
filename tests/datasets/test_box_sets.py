import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from windml.datasets import read_boxes, read_images
from windml.datasets.images.asset_names import asset_named
from windml.datasets.labels.findings import REVIEW, digest, whereabouts
from windml.errors import InputError

BOX, OTHER = (5, 5, 30, 20), (40, 30, 70, 50)


@pytest.fixture(autouse=True)
def _work_in_a_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def photo(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    noise = np.random.default_rng(list(name.encode())).integers(0, 255, (60, 80), np.uint8)
    Image.fromarray(noise).save(name)
    return name


def table(name, *rows):
    rows = [(file, label, *box) for file, label, box in rows]
    pd.DataFrame(rows, columns="file label xmin ymin xmax ymax".split()).to_csv(name, index=False)
    return name


def review(name, photos):
    entries = [
        {"name": file, "sha256": digest(file), "turbine": None, "verdict": verdict}
        | whereabouts(file, "job/out/report.html")
        | {"findings": [dict(zip(("label", "box", "decision"), f, strict=True)) for f in findings]}
        for file, (verdict, *findings) in photos.items()
    ]
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(json.dumps({"description": REVIEW, "photos": entries}))
    return name


def summary(boxes):
    return [
        (Path(row.path).stem, row.role, *([row.label, row.box] if row.role != "clear" else []))
        for row in boxes.itertuples()
    ]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("WTG07/Blade A/1.jpg", ("WTG07", "A")),
        ("North 3/B/1.jpg", ("North 3", "B")),
        ("T12_blade2.jpg", ("T12", "2")),
        ("WTG40BladeA1704103834.jpg", ("WTG40", "A")),
        ("replicated_ASP19BladeB1704299215_0_jpg.rf.027a4d7791a6.jpg", ("ASP19", "B")),
        ("VSL46BBladeC1704009568.jpg", ("VSL46B", "C")),
        ("N7_Rotorblatt_3.jpg", ("N7", "3")),
        ("109#风机B叶片尖部向上3米处裂纹65cm.jpg", ("109", "B")),
        ("DJI_0012_blade_a.jpg", (None, "A")),
        ("blade_123.jpg", (None, None)),
        ("DJI_1.jpg", (None, None)),
    ],
)
def test_assets_from_names(path, expected):
    assert tuple(asset_named(Path("/v/w/x/y", path)).values()) == expected


def test_real_names_give_the_listed_turbines(data):
    listed = pd.read_csv(data("damage/fans/photos.csv")).query("photo.str.contains('Blade')")
    assert [asset_named(Path("/", file))["turbine"] for file in listed.file] == list(listed.turbine)


def test_a_turbine_is_one_group_unless_it_is_the_only_one():
    rows = [(photo(f"{name}.png"), "oil", BOX) for name in ("K1BladeA", "K1BladeB", "K2BladeA")]
    assert read_boxes(table("all.csv", *rows)).group.tolist() == ["K1", "K1", "K2"]
    assert read_boxes(table("one.csv", *rows[:2])).group.nunique() == 2


def test_only_what_was_judged_counts():
    accepted, rejected = ("unfamiliar", BOX, "accepted"), ("oil", BOX, "rejected")
    file = review(
        "decisions.json",
        {
            photo("a.png"): ("", accepted, ("oil", OTHER, "undecided")),
            photo("b.png"): ("", rejected),
            photo("checked.png"): ("complete",),
            photo("unseen.png"): ("",),
            photo("undecided.png"): ("", ("oil", BOX, "undecided")),
            photo("missed.png"): ("missed", accepted),
        },
    )
    assert summary(read_boxes(file)) == [
        ("a", "damage", "damage", BOX),
        ("a", "ignore", "oil", OTHER),
        ("b", "rejected", "oil", BOX),
        ("checked", "clear"),
    ]
    with pytest.raises(InputError, match="only a detector"):
        read_images(file)
    with pytest.raises(InputError, match="no decisions"):
        read_boxes(review("none.json", {"a.png": ("",)}))


@pytest.mark.parametrize("place", ["job/out", "../Downloads"])
def test_a_review_finds_its_own_photo_after_a_move(place):
    photo("another/a.png")
    file = review(f"{place}/d.json", {photo("job/flight/a.png"): ("", ("oil", BOX, "accepted"))})
    shutil.move("job", "moved")
    file = file.replace("job", "moved")
    assert read_boxes(file).path.tolist() == [str(Path("moved/flight/a.png").resolve())]
    shutil.move("moved/flight", "../far")
    assert len(read_boxes(file, flight="../far")) == 1
    with pytest.raises(InputError, match="moved or changed"):
        read_boxes(file)


def test_a_later_source_corrects_an_earlier_one():
    drawn = table("set.csv", (photo("a.png"), "oil", BOX), ("a.png", "oil", OTHER))
    more = table("more.csv", (photo("b.png"), "Oil", BOX))
    findings = ("dirt", (6, 5, 30, 20), "accepted"), ("oil", OTHER, "undecided")
    assert summary(read_boxes([drawn, more, review("d.json", {"a.png": ("", *findings)})])) == [
        ("a", "damage", "oil", OTHER),
        ("b", "damage", "oil", BOX),
        ("a", "damage", "dirt", (6, 5, 30, 20)),
    ]


def test_several_sets_of_class_folders_are_for_a_classifier():
    for name in ("one/oil/a", "one/ok/b", "two/Oil/c", "two/dirt/d", "two/Oil/e"):
        photo(f"{name}.png")
    assert read_images(["one", "two"]).label.tolist() == ["Oil", "ok", "Oil", "Oil", "dirt"]
    with pytest.raises(InputError, match="one has labels for whole photos"):
        read_boxes("one")
