import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import windml
from windml import faults
from windml.errors import quietly
from windml.faults.triage.backtest import triage_verdicts

ANSWERS = ["over_1h", "over_4h", "again_24h"]
MINUTE = pd.Timedelta("1min")


def fit(log):
    return faults.FaultForecaster(faults.RecencyNet(4, 1, epochs=1), random_state=0).fit(log)


@pytest.fixture(scope="module")
def fleet():
    """A trip lasts ten minutes, unless the brake follows it: then 2 or 30 hours, alike often."""
    rng, count = np.random.default_rng(0), 400
    start = pd.Timestamp("2024") + pd.to_timedelta(np.arange(count) * 11 + rng.random(count), "h")
    is_long = rng.random(count) < 0.4
    end = start + pd.to_timedelta(np.where(is_long, rng.choice([120, 1800], count), 10), "min")
    trips = pd.DataFrame({"turbine": np.resize(list("ABCD"), count), "time": start, "end": end})
    brakes = trips[is_long].assign(time=start[is_long] + MINUTE / 3, code="Brake")
    fans = trips.assign(time=start + 3 * MINUTE, end=start + 4 * MINUTE, code="Fan")
    log = pd.concat([trips.assign(code="Trip"), brakes, fans]).sort_values("time")
    log[["time", "end"]] = log[["time", "end"]].apply(lambda times: times.dt.floor("s"))
    return log.assign(stop=log.code != "Fan").reset_index(drop=True)


@pytest.fixture(scope="module")
def model(fleet):
    return fit(fleet[:700])


def until(log, time):
    past = log[log.time <= time]
    return past.assign(end=past.end.where(past.end <= time))


def test_the_first_minute_tells_long_from_short(fleet, model, tmp_path):
    found = model.triage(fleet, fleet.time[700]).merge(faults.find_stoppages(fleet))
    is_long = found.duration > 60 * MINUTE
    assert found.over_1h[is_long].min() > 0.55 > 0.3 > found.over_1h[~is_long].max()
    assert (found.over_4h <= found.over_1h).all()
    assert found.over_4h.mean() == pytest.approx(0.2, abs=0.08)
    assert found.similar[~is_long].str.count(": 10 min").eq(3).all()
    model.save(tmp_path / "model.windml")
    pd.testing.assert_frame_equal(
        windml.load(tmp_path / "model.windml").triage(fleet), model.triage(fleet)
    )


@settings(max_examples=12)
@given(st.integers(5, 390), st.integers(0, 99))
def test_nothing_after_the_first_minute_changes_the_answer(fleet, model, number, seed):
    start = fleet.time[fleet.code == "Trip"].iloc[number]
    rng, later = np.random.default_rng(seed), fleet.time > start + MINUTE
    changed = fleet.assign(
        code=fleet.code.mask(later, rng.choice(["Trip", "Brake", "New"], len(fleet))),
        end=fleet.end.mask(fleet.end > start + MINUTE, fleet.end + seed * MINUTE),
    )
    whole, *others = (
        model.triage(log, start).query("start == @start", local_dict={"start": start})
        for log in (fleet, until(fleet, start + MINUTE), changed)
    )
    for other in others:
        np.testing.assert_allclose(other[ANSWERS], whole[ANSWERS], atol=1e-6)
        assert other.similar.tolist() == whole.similar.tolist()


def test_an_open_stoppage_allows_for_the_time_that_has_passed(fleet, model):
    stoppages = faults.find_stoppages(fleet)
    start = stoppages.start[stoppages.duration > 300 * MINUTE].iloc[-2]
    chances = []
    for minutes in (1, 200, 300):
        found = model.triage(fleet, start, at=start + minutes * MINUTE)
        chances.append(found[found.start == start].iloc[0])
    assert [row.open for row in chances] == [True] * 3
    assert chances[0].over_4h < 0.7 < 0.85 < chances[1].over_4h < chances[2].over_4h == 1
    assert chances[0].over_1h < chances[1].over_1h == 1


def test_stoppages_that_are_open_in_training_are_not_short(fleet):
    last = fleet.time.max()
    names = [f"N{number}" for number in range(30)]
    standing = pd.DataFrame({"turbine": names, "time": last - 120 * MINUTE, "code": "Converter"})
    model = fit(pd.concat([until(fleet, last), standing.assign(stop=True)]))
    new = {"turbine": "Z", "time": [last + 600 * MINUTE], "code": "Converter", "stop": True}
    found = model.triage(pd.concat([fleet, pd.DataFrame(new)])).iloc[-1]
    # They have outlasted an hour, and say nothing of four, of which the fleet's rate is 0.2.
    assert found.over_1h > 0.6
    assert found.over_4h > 0.08


def test_on_kelmarsh_it_is_no_worse_than_each_alarms_rate(data):
    with quietly():
        log = faults.read_log(data("alarms/kelmarsh"))
    scores = faults.backtest_triage(log[log.time < "2019-07-01"], "2017-07-01")
    assert (scores.skill >= scores.skill_by_alarm).all()
    assert scores.skill[0] > 0.2


@pytest.mark.parametrize(
    ("stoppages", "happened", "skill", "start"),
    [
        (0, np.nan, np.nan, "untested"),
        (500, 0.5, -0.1, "no skill"),
        (500, 0.01, 0.3, "better than the rate, but with too few cases"),
        (500, 0.99, 0.3, "better than the rate, but with too few cases"),
        (500, 0.5, 0.3, "better than the rate in training (250 of 500"),
    ],
)
def test_few_cases_prove_no_skill(stoppages, happened, skill, start):
    row = {"question": "over_1h", "stoppages": stoppages, "happened": happened, "skill": skill}
    assert triage_verdicts(pd.DataFrame([row]))[0].startswith(f"over_1h: {start}")
