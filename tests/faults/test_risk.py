import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from windml import faults
from windml.errors import InputError
from windml.faults.risk.regression import STRENGTHS, fit_together
from windml.faults.stoppages.marking import stop_rows


@pytest.fixture(scope="module")
def fleet():
    return faults.simulate_log(5, 120)


def test_planted_precursors_give_calibrated_skill(fleet):
    result = faults.backtest_risk(fleet, "6h", exclude="Manual stop", n_origins=2)
    [scores] = result.scores.itertuples()
    assert min(scores.skill_base_rate, scores.skill_recent_rate) > 0.08
    assert 1 < scores.lead_hours < 5
    assert result.verdicts[0].startswith("6h: skill")
    high = result.moments.query("probability > 0.25")
    assert high.outcome.mean() == pytest.approx(high.probability.mean(), abs=0.15)


def test_stops_without_warning_get_no_claim_of_skill(fleet):
    result = faults.backtest_risk(fleet, "6h", stops="Grid trip", n_origins=2)
    assert abs(result.scores.skill_base_rate[0]) < 0.03
    assert not result.verdicts[0].startswith("6h: skill")


def test_risk_rises_after_a_precursor_and_fades_in_quiet_time(fleet, forecaster):
    moment = fleet.time.max()
    warning = {"turbine": "T01", "time": [moment], "code": "Gear oil pressure low", "stop": False}
    log = pd.concat([fleet, pd.DataFrame(warning)])
    times = [moment + pd.Timedelta(hours=hours) for hours in (1, 48)]
    risk = forecaster.risk(log, ["1h", "6h", "2d"], at=times, stops="Gearbox trip")
    warned, quiet = risk.query("turbine == 'T01'").probability.to_numpy().reshape(2, 3)
    assert warned[1] > 5 * quiet[1]
    assert (np.diff([warned, quiet]) >= 0).all()


def test_stops_by_code_or_pattern_less_manual_ones(make_log):
    log = make_log(["E1", "E10", "Key turned", "Stop 5", "Stop 6", "Stopper"], [0, 1, 2, 3, 30, 31])
    assert stop_rows(log, ["E1", "stop"], None).tolist() == [1, 0, 0, 1, 1, 0]
    assert stop_rows(log, "^Stop", "key").tolist() == [0, 0, 0, 0, 1, 1]
    with pytest.raises(InputError, match="No event matches"):
        faults.find_stoppages(log, stops="5")
    with pytest.raises(InputError, match="stops="):
        faults.find_stoppages(log)


def test_stoppages_and_lost_energy_worked_by_hand(make_log):
    log = make_log(["grid", "brake", "run", "pitch", "run", "grid"], [30, 31, 60, 125, 130, 170])
    # The turbine makes 600 kW at 8 m/s. It stands for 30 minutes, and later for 5.
    power = np.full(18, 600.0)
    power[3:6], power[12] = 0, 300
    scada = make_log("x" * 18, range(0, 180, 10)).drop(columns="code").assign(power=power)
    for table in (scada, scada.assign(wind_speed=8)):
        found = faults.find_stoppages(log, stops=["grid", "brake", "pitch"], scada=table)
        assert found.first_alarm.tolist() == ["grid", "pitch", "grid"]
        assert found.alarms.tolist() == [2, 1, 1]
        np.testing.assert_equal(found.duration.dt.total_seconds().values, [1800, 300, np.nan])
        np.testing.assert_allclose(found.lost_kwh, [300, 50, np.nan])


def test_the_joint_regressions_are_scikit_learns():
    rng = np.random.default_rng(0)
    rare = rng.random((3000, 70)) * (rng.random((3000, 70)) < 0.05)
    features = np.c_[rng.normal(3, 1, (3000, 1)) + rng.normal(0, 0.3, (3000, 4)), rare]
    outcome = rng.random(3000) < expit(features[:, 0] - 4 + 3 * rare[:, 0])
    weights = np.array([np.where(outcome, 1.0, 4), np.arange(3000) < 1500])
    found = fit_together(sparse.csr_array(features), outcome, weights)
    for own, fits in zip(weights, found, strict=True):
        for strength, fit in zip(STRENGTHS, fits, strict=True):
            oracle = LogisticRegression(C=strength, solver="newton-cholesky", tol=1e-9)
            expected = oracle.fit(features, outcome, own).predict_proba(features)[:, 1]
            np.testing.assert_allclose(expit(features @ fit[:-1] + fit[-1]), expected, atol=0.01)
