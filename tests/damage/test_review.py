"""The report in a real browser."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.damage.fakes import BURN, CRACK, OIL, ColourDetector, photo
from windml import damage
from windml.datasets import read_boxes

MARKUP = '</script><img src=x onerror="document.title=1">'


@pytest.fixture
def page(browser, green_screen, tmp_path):
    (flight := tmp_path / "job/flight").mkdir(parents=True)
    photo(0, crack=CRACK, oil=OIL, unfamiliar=BURN).save(flight / "1#风机A叶片 <b>.png")
    photo(1, crack=CRACK, oil=OIL).save(flight / "2#风机A叶片.png")
    photo(2).save(flight / "3#风机A叶片.png")
    photo(3).save(flight / "4#风机A叶片.png")
    table = pd.DataFrame({"class": ["crack", "oil", "pin hole"], "severity": [4, 1, 2]})
    result = damage.inspect_flight(ColourDetector(), flight, severity=table.assign(action=MARKUP))
    damage.write_inspection(result, tmp_path / "job/out")
    shutil.move(tmp_path / "job", tmp_path / "moved job")
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "moved job/out/report.html").as_uri())
        yield page
    assert not errors


def save(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    return path


def test_decisions_outlast_a_reload_and_become_labels(page, tmp_path, monkeypatch):
    page.click("#f1 >> text=Reject")
    page.fill("#f2 input", MARKUP)
    page.click("#f2 button[value=accepted]")
    page.click("#f3 button[value=accepted]")
    page.fill("#f4 input", "Pin_hole")
    page.press("#f4 input", "Enter")
    page.click("#f5 button[value=rejected]", click_count=2)
    page.select_option("#p2 select", "complete")
    page.reload()
    assert "3 accepted, 1 rejected, 1 undecided" in page.inner_text("#tally")
    assert (page.inner_text("#f2 .label"), page.inner_text("#f2 .severity")) == (
        MARKUP,
        "not rated",
    )
    assert (page.inner_text("#f4 .action"), page.inner_text("#f4 .severity")) == (MARKUP, "2")
    assert page.locator(".totals b").all_inner_texts() == ["2", "2", "0"]
    page.select_option("#p3 select", "missed")
    assert page.locator(".totals b").all_inner_texts() == ["3", "1", "0"]
    page.select_option("#p3 select", "")
    assert "<b>.png" in page.inner_text("#p0 h3")
    assert (page.title(), page.locator("img[src=x]").count()) == ("Blade inspection", 0)

    file = save(page, tmp_path / "Downloads/decisions.json")
    monkeypatch.chdir(file.parent)
    assert [
        (Path(b.path).name[0], b.label, b.box, b.role)
        for b in read_boxes(file).fillna("").itertuples()
    ] == [
        ("1", "crack", CRACK, "rejected"),
        ("1", MARKUP, BURN, "damage"),
        ("1", "oil", OIL, "damage"),
        ("2", "Pin_hole", CRACK, "damage"),
        ("2", "oil", OIL, "ignore"),
        ("3", "", "", "clear"),
    ]
    shutil.copy(file, results := tmp_path / "moved job/out")
    assert read_boxes(results).equals(read_boxes(file))

    page.evaluate("localStorage.clear()")
    page.reload()
    assert "5 undecided" in page.inner_text("#progress")
    page.set_input_files("#file", file)
    page.wait_for_selector("#f1.rejected")
    assert save(page, tmp_path / "again.json").read_text() == file.read_text()
    page.set_input_files("#file", results / "findings.coco.json")
    page.wait_for_selector("text=belongs to another report")


def test_boxes_lie_on_the_damage_in_print(page, tmp_path):
    page.emulate_media(media="print")
    image = page.locator("#p0 .overview img").bounding_box()
    box = page.locator("#p0 .overview .box[data-number='1']").bounding_box()
    found = box["x"] - image["x"], box["y"] - image["y"], box["width"], box["height"]
    assert [side * 320 / image["width"] for side in found] == pytest.approx(
        (40, 100, 60, 10), abs=1
    )
    assert page.locator("button:visible, select:visible, input:visible").count() == 0
    assert page.locator(".finding:visible").count() == 5
    totals = page.locator(".totals p").all_inner_texts()
    assert totals == ["2 with findings", "2 clear", "0 not examined"]
    assert str(tmp_path) not in page.content()
