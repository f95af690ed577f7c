from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from benchmarks.winter import events, month, real, scores
from benchmarks.winter.blind import BLIND
from benchmarks.winter.frames import cases
from benchmarks.winter.weather import WEATHER
from windml import icing


@pytest.fixture(scope="module")
def made(data):
    data("icing")
    return list(cases("envA", "train", (*WEATHER, *BLIND), count=1))


def missed(made, answer):
    """Return the targets that a model misses if it gives ``answer(case)``."""
    known = {id(case.image): case for case in made}
    model = SimpleNamespace(
        predict=lambda images: [answer(known[id(image)]) for image in images],
        iced_share=lambda images: [known[id(image)].share for image in images],
    )
    rows = scores.targets(scores.summarise(scores.judge(model, made)))
    return {row["target"].split(",")[0] for row in rows if not row["met"]}


def test_only_right_answers_meet_the_targets(made):
    assert missed(made, lambda case: "ice" if case.iced else "blade") == set()
    assert missed(made, lambda case: "ice") == {"clean called ice"}
    assert missed(made, lambda case: "blade") == {"ice found"}
    assert missed(made, lambda case: "unusable") == {"ice found", "unusable"}


@pytest.mark.parametrize("kind", WEATHER)
def test_clean_and_iced_frames_get_the_same_weather(made, kind):
    clean, iced = (case for case in made if case.kind == kind)
    assert (clean.iced, iced.iced) == (False, True)
    changed = (clean.image != iced.image).any(2)
    assert changed[iced.ice_mask].mean() > 0.5
    assert (iced.ice_mask & ~iced.blade_mask).any()
    # Blur and JPEG's blocks spread the ice a little, and a drop shows it from afar.
    assert changed[~ndimage.maximum_filter(iced.ice_mask, 65)].mean() < (
        0.03 if kind == "droplets" else 0.001
    )


def test_frames_do_not_depend_on_the_other_kinds(made):
    alone = next(cases("envA", "train", ["fog"], count=2))
    assert np.array_equal(alone.image, next(case for case in made if case.kind == "fog").image)


def test_held_out_farms_share_no_image_with_training(data):
    data("damage/fans")
    training, held = real.fans_farms()
    assert (len(training), len(held), len({*training, *held})) == (240, 161, 401)


def summary(table, iced):
    labels = np.select(
        [table.kind.isin(list(BLIND)), ~table.blade, iced],
        ["unusable", "background", "ice"],
        "blade",
    )
    found = icing.find_events(pd.DataFrame({"time": table.time, "label": labels}))
    result = events.match(table, found)[1]
    return [result[key] for key in ("found", "within 15 min", "false", "in control")]


@pytest.mark.parametrize("seed", range(3))
def test_month_is_passed_by_right_labels_only(seed):
    table = month.plan(seed=seed)
    iced = table.event >= 0
    assert summary(table, iced) == [6, 6, 0, 0]
    assert summary(table, iced & False) == [0, 0, 0, 0]
    assert summary(table, iced | True) == [6, 0, 0, 1]
    assert summary(table, iced & iced.shift(2, fill_value=False)) == [6, 0, 0, 0]
    assert summary(table, iced | (table.kind == "droplets"))[2] > 1
