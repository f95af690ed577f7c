"""The detector's parts, on cases that are worked out by hand."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.ops import box_iou

from windml.damage.detection import geometry, thresholds
from windml.damage.detection.examples import LabelledPhoto, make_views
from windml.damage.detection.loss import IGNORED
from windml.damage.detection.merging import Rules, merge
from windml.damage.detection.views import WINDOW, plan_views
from windml.errors import DataWarning

ALL = np.ones((1, 1), bool)
CRACK, REJECTED, UNNAMED = range(3)
RULES = Rules(*np.array([[0.4] * 3, [1, 1, 1], [0, 0, 1], [0, 0, 1], [0, 1, 0]], np.float32))
WHOLE_VIEW = [0, 0, 640, 640, 640, 641]


def merged(rows, views=(WHOLE_VIEW,), blade=ALL):
    found = merge(np.array(rows, float), np.array(views, float), blade, RULES, np)
    return [(*np.rint(row[:4]).tolist(), row[5]) for row in found]


def test_overlap_is_torchvisions():
    corners = np.random.default_rng(0).uniform(0, 50, (30, 2, 2)).cumsum(1).reshape(-1, 4)
    expected = box_iou(*[torch.tensor(corners)] * 2)
    np.testing.assert_allclose(geometry.overlaps(corners, np)[0], expected, atol=1e-4)


@given(st.integers(1030, 9000), st.integers(50, 6000), st.integers(0, 99))
def test_every_pixel_of_the_blade_is_seen_at_full_resolution(width, height, seed):
    rng, size = np.random.default_rng(seed), np.array([width, height], np.float32)
    blade = rng.random((24, 24)) < 0.02
    blade[-1, -1] = True
    views = plan_views(size, blade, np)
    assert ((views[:, :2] >= 0) & (views[:, 2:4] <= size)).all()
    closest = views[geometry.sides(views).max(1) <= WINDOW]
    cells = np.argwhere(blade)[:, ::-1]
    points = ((cells + rng.random(cells.shape)) / 24 * size)[:, None]
    assert ((closest[:, :2] <= points) & (points <= closest[:, 2:4])).all(2).any(1).all()


def test_windows_keep_to_the_blade_and_a_small_photo_needs_none():
    blade, size = np.eye(100, dtype=bool), np.array([5280.0, 2970.0])
    assert len(plan_views(size, blade, np)) < 0.4 * len(plan_views(size, ALL, np))
    assert plan_views(np.array([640.0, 640.0]), blade, np).tolist() == [WHOLE_VIEW]


def test_a_crack_across_two_windows_is_one_finding_and_its_neighbour_another():
    views = [[0, 0, 1280, 320, 640, 1281], [0, 0, 320, 320, 320, 64], [280, 0, 600, 320, 320, 64]]
    nothing = [0, 0, 9, 9, 0, CRACK]
    left = [[200, 50, 320, 60, 0.8, CRACK], [100, 200, 113, 213, 0.5, CRACK]]
    right = [[0, 52, 150, 64, 0.6, CRACK], nothing]
    expected = [(200, 50, 430, 64, CRACK), (100, 200, 113, 213, CRACK)]
    assert merged([[nothing] * 2, left, right], views) == expected


def test_pieces_are_joined_along_a_chain_only_for_a_class_that_asks():
    def chain(kind):
        return [[[30 * n, 9, 30 * n + 28, 19, 0.9 - 0.01 * n, kind] for n in range(10)]]

    assert merged(chain(UNNAMED)) == [(0, 9, 298, 19, UNNAMED)]
    assert len(merged(chain(CRACK))) == 10


def test_a_doubtful_mark_off_the_blade_is_dropped_but_a_sure_one_is_not():
    blade = np.zeros((64, 64), bool)
    blade[:, :10] = True
    rows = [[20, 20, 40, 40, 0.5, CRACK], [300, 20, 320, 40, 0.5, CRACK]]
    rows += [[500, 20, 520, 40, 0.9, CRACK]]
    assert [row[0] for row in merged([rows], blade=blade)] == [500, 20]


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        ([100, 100, 150, 150, 0.5, CRACK], [CRACK]),
        ([100, 100, 150, 150, 0.3, CRACK], [UNNAMED]),
        ([100, 100, 150, 150, 0.5, REJECTED], []),
        ([100, 100, 190, 190, 0.5, CRACK], [UNNAMED, CRACK]),
        ([90, 0, 200, 640, 0.5, CRACK], [UNNAMED, CRACK]),  # A whole blade's box explains nothing.
    ],
)
def test_an_unknown_mark_stays_unless_a_known_one_explains_it(other, expected):
    assert [row[4] for row in merged([[[105, 100, 150, 160, 0.8, UNNAMED], other]])] == expected


@pytest.mark.parametrize(("score", "count"), [(0.5, 1), (0.7, 0)])
def test_a_rejected_kind_of_mark_overrules_a_weaker_finding(score, count):
    assert len(merged([[[9, 9, 50, 50, 0.6, CRACK], [5, 9, 50, 60, score, REJECTED]]])) == count


@pytest.mark.parametrize("size", [(500, 400), (2600, 1500)])
def test_boxes_follow_their_pixels_into_every_view(size, tmp_path):
    photo = Image.new("RGB", size, "white")
    photo.paste("blue", box := (300, 100, 380, 140))
    photo.save(path := tmp_path / "photo.png")
    labelled, checked = LabelledPhoto(path, np.array([[*box, 0.0]]), ALL), 0
    for pixels, boxes in make_views(labelled, 1, np.random.default_rng(0)):
        mark = Image.fromarray(pixels[..., 2] > pixels[..., 1] + 60.0).getbbox()
        if len(boxes) and boxes[0, 4] != IGNORED:
            np.testing.assert_allclose(mark, boxes[0, :4], atol=2)
            checked += 1
        elif not len(boxes):
            assert mark is None
    assert checked >= 8


def held_out(scores):
    paths, about = list(map(str, range(len(scores)))), {"label": "crack"}
    boxes = [(0, 0, 9, 9)] * len(scores)
    found = pd.DataFrame({"photo": paths, "probability": scores, "box": boxes, **about})
    return found, pd.DataFrame({"path": paths, "role": "damage", "box": boxes, **about})


def test_the_asked_recall_holds_on_new_defects():
    # With uniform scores, the share of new defects above a threshold is one minus it.
    rng = np.random.default_rng(0)
    kept = [1 - thresholds.choose("crack", *held_out(rng.random(12)), 0.8) for _ in range(60)]
    assert 0.8 < np.mean(kept) < 0.9


def test_a_recall_out_of_reach_is_said():
    found, boxes = held_out(np.linspace(0.1, 0.9, 20))
    with pytest.warns(DataWarning, match="10 of 20 held-out boxes"):
        assert thresholds.choose("crack", found[:10], boxes, 0.9) == thresholds.LOWEST
