import numpy as np
import pandas as pd
import pytest

from windml.damage.scoring import score_findings

SMALL, LARGE, CROWD, ELSEWHERE = (
    (0, 0, 10, 10),
    (50, 0, 250, 100),
    (0, 200, 99, 299),
    (9, 9, 20, 20),
)
BOXES = pd.DataFrame(
    [
        ("a", "hole", SMALL, "damage"),
        ("a", "oil", LARGE, "damage"),
        ("a", "oil", CROWD, "ignore"),
        ("b", "oil", ELSEWHERE, "rejected"),
        ("c", None, None, "clear"),
        ("d", None, None, "clear"),
    ],
    columns=["path", "label", "box", "role"],
)


def findings(*rows):
    return pd.DataFrame(rows, columns=["photo", "label", "probability", "box"])


def test_scores_are_those_worked_out_by_hand():
    found = findings(
        ("b", "oil", 0.9, ELSEWHERE),
        ("a", "oil", 0.8, (50, 0, 194, 100)),  # An IoU of 0.72 passes five of the ten levels.
        ("a", "hole", 0.95, (5, 205, 20, 220)),
        ("a", "unfamiliar", 0.2, SMALL),
    )
    result = score_findings(found, BOXES, found[:3])
    assert result.by_class.ap50.tolist() == pytest.approx([0, 0.5])
    assert result.scores == pytest.approx(
        {"map50": 0.25, "map50_95": 0.125, "ap50_any_label": 2 / 3}
        | {"recall": 0.5, "precision": 0.5, "false_per_photo": 0.25}
    )
    np.testing.assert_array_equal(result.by_size.recall, [0, np.nan, 1])
    assert score_findings(found, BOXES).scores["recall"] == 1


def test_no_findings_and_no_damage():
    assert score_findings(findings(), BOXES).scores["map50"] == 0
    scores = score_findings(findings(*[("c", "oil", 0.5, SMALL)] * 120), BOXES[-2:]).scores
    assert scores["false_per_photo"] == 60
    assert np.isnan([scores["map50"], scores["recall"]]).all()
