import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from windml import faults
from windml.errors import DataWarning, InputError
from windml.faults.next_event import history, recency_forward
from windml.faults.next_event.markov import Markov
from windml.faults.next_event.recency_torch import RecencyModule

SINCE = "2024-02-01"


@pytest.fixture(scope="module")
def gru(log):
    return faults.FaultForecaster.paper(epochs=1, min_count=1).fit(log[log.time < SINCE])


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), use_gru=st.booleans())
def test_later_events_never_change_an_earlier_prediction(log, forecaster, gru, seed, use_gru):
    rng, model = np.random.default_rng(seed), gru if use_gru else forecaster
    cut = log.time[rng.integers(int(0.85 * len(log)), len(log))]
    later = log[log.time >= cut].sample(frac=0.7, random_state=seed)
    later = later.assign(code=rng.choice([*log.code.unique(), "new"], len(later)), stop=True)
    logs = log, pd.concat([log[log.time < cut], later])
    first, second = (model.backtest(each, SINCE).loc[lambda t: t.time < cut] for each in logs)
    assert len(first) > 100
    pd.testing.assert_frame_equal(first, second, atol=1e-5)
    moment = cut - pd.Timedelta("1s")
    pd.testing.assert_frame_equal(*(model.risk(each, at=moment) for each in logs))


def test_a_backtest_inside_the_training_period_trains_anew(log, forecaster):
    whole = faults.FaultForecaster(random_state=0).fit(log)
    pd.testing.assert_frame_equal(whole.backtest(log, SINCE), forecaster.backtest(log, SINCE))


def test_forecast_is_what_the_backtest_scores(log, forecaster):
    last = forecaster.backtest(log).iloc[-1]
    before = log[(log.turbine == last.turbine) & (log.time < last.time)]
    [forecast] = forecaster.forecast(before, top=1).itertuples()
    assert (forecast.code, forecast.probability) == (
        last.predicted,
        pytest.approx(last.probability),
    )


def test_probabilities_are_calibrated(log, forecaster):
    result = forecaster.backtest(log)
    assert (result.actual == result.predicted).mean() == pytest.approx(
        result.probability.mean(), abs=0.04
    )


def test_a_new_turbine_and_a_new_code(forecaster, make_log):
    log = make_log(
        ["Fan on", "Fan high", "Fan off", "never seen", "Cable twisted"], range(0, 100, 20)
    )
    assert forecaster.forecast(log, top=1).code.tolist() == ["Untwist"]
    assert forecaster.explain(log).code[0] == "Cable twisted"
    assert "never seen" in forecaster.backtest(log).actual.tolist()


def test_numpy_and_torch_give_the_same_network(log, forecaster):
    fitted = forecaster.next_events
    events, task, weights = fitted.clean(log), fitted.task, fitted.weights
    origins = np.arange(50)
    prior = Markov.from_arrays(weights, task).predict(events, origins)
    past = history.describe_history(events, origins, task, prior)
    module = RecencyModule(fitted.network.shapes(task), 0.3).eval()
    module.weights.load_state_dict({name: torch.tensor(weights[name]) for name in module.weights})
    expected = module(*map(torch.tensor, past)).detach()
    np.testing.assert_allclose(
        recency_forward.forward(weights, past, recency_forward.NumpyOperations()),
        expected,
        atol=1e-4,
    )


@pytest.mark.parametrize(
    "network", [faults.RecencyNet(), faults.GRU((16, 16), 0, 0, 3, 0.03, 32, 12)]
)
@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ({"lookforward": 2}, "b"),
        ({"task": "sequence"}, "abc"),
        ({"task": "multilabel", "steps": 2}, "ab"),
    ],
)
def test_each_task_learns_a_cycle(make_log, network, task, expected):
    log = make_log("abcde" * 60)
    model = faults.FaultForecaster(network, threshold=0.5, random_state=0, **task).fit(log[:-50])
    codes = model.forecast(log).code
    assert "".join(sorted(codes) if task.get("task") == "multilabel" else codes) == expected
    scores = faults.evaluate(model, log).scores.set_index("method")
    assert scores.macro_f1[["model", "Markov"]].tolist() == [1, 1]
    assert scores.answered["most frequent"] == 0


def test_a_threshold_trades_answers_for_precision(log):
    table = faults.sweep(faults.FaultForecaster(random_state=0), log, {"threshold": [None, 0.8]})
    assert table.answered[0] == 1 > table.answered[1] > 0
    assert table.precision[1] > max(0.8, table.precision[0])


def test_the_articles_options_together(log):
    model = faults.FaultForecaster.paper(epochs=1, critical=["Low wind"], max_samples=200)
    result = faults.evaluate(model, log, split="shuffled")
    assert result.predictions.time.min() < log.time.quantile(0.05)
    assert len(result.predictions) == pytest.approx(result.model.trained_on_["events"] / 10, abs=2)
    assert "Gearbox trip" in result.model.cleaning_report_["rare_codes_dropped"]


def test_a_forecast_at_a_moment_ignores_later_events(log, forecaster):
    past = log[log.time <= SINCE]
    for method in (forecaster.forecast, forecaster.explain):
        pd.testing.assert_frame_equal(method(log, at=SINCE), method(past))
    with pytest.raises(InputError, match="no events up to 2020"):
        forecaster.forecast(log, at="2020-01-01")


def test_too_few_events(make_log):
    with pytest.raises(InputError, match="too few events"):
        faults.FaultForecaster().fit(make_log("abab"))


def test_forecasting_imports_no_torch(log, forecaster, tmp_path):
    forecaster.save(tmp_path / "m.windml")
    script = (
        "import sys, windml; model = windml.load('m.windml'); log = windml.faults.simulate_log();"
        "model.forecast(log); model.risk(log); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"False"


@pytest.mark.parametrize("method", ["forecast", "risk"])
def test_a_log_with_other_codes_warns(forecaster, log, method):
    with pytest.warns(DataWarning, match="does not know the codes of 100%"):
        getattr(forecaster, method)(log.assign(code="other " + log.code))


@pytest.mark.parametrize(
    "cleaning",
    [
        faults.Cleaning(),
        faults.Cleaning(repeats="all", min_count=30),
        faults.Cleaning(chatter="1h"),
    ],
)
def test_forecast_from_the_tails_is_that_from_the_whole_log(cleaning):
    log = faults.simulate_log(3, 60)
    # One turbine fell silent long ago, and another ends in a flood of one alarm.
    log = log[(log.turbine != "T01") | (log.time < log.time[2000])]
    flood = log[log.turbine == "T02"].tail(1).loc[lambda last: last.index.repeat(900)]
    log = pd.concat([log, flood]).sort_values("time", kind="stable", ignore_index=True)
    model = faults.FaultForecaster(cleaning=cleaning, random_state=0).set_params(epochs=1)
    fitted = model.fit_next_events(log[:1500]).next_events
    events = fitted.clean(log)
    found = model.forecast(log, top=1)
    assert found.time.tolist() == log.time[events.row[events.latest]].tolist()
    expected = fitted.predict(events, events.latest).max(-1).ravel()
    np.testing.assert_allclose(found.probability, expected, rtol=1e-6)
