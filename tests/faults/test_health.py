import json

import numpy as np
import pandas as pd
import pytest

from windml import faults
from windml.errors import DataWarning, InputError
from windml.faults.health.signals import Roles

GEARBOX, BEARING, AIR = (
    "Gearbox temperature",
    "Generator bearing temperature",
    "Ambient temperature",
)
SINCE = pd.Timestamp("2024-03-01", tz="UTC")


@pytest.fixture(scope="module")
def scada():
    return faults.simulate_scada(3, 100, drift=0)


@pytest.fixture(scope="module")
def monitor(scada):
    return faults.HealthMonitor(steps=200, random_state=0).fit(scada[scada.time < SINCE])


def added(scada, column, degrees, turbines=("T02",)):
    """Add to a column what a function gives for the days since training."""
    days = (scada.time - SINCE) / pd.Timedelta("1D")
    return scada.assign(**{column: scada[column] + degrees(days) * scada.turbine.isin(turbines)})


def drift(days):
    return 4 * ((days - 10) / 14).clip(0, 1.5)


def test_it_says_what_it_picked_and_follows_no_fault(monitor, scada):
    assert monitor.signals_ == [GEARBOX, BEARING, "Transformer temperature"]
    assert monitor.conditions_ == ["power", "wind_speed", "Rotor speed", AIR]
    shuffled = scada.sample(frac=1, random_state=0)
    expected = monitor.predict(shuffled)
    assert (expected[GEARBOX] - shuffled[GEARBOX]).abs().mean() < 0.6
    pd.testing.assert_frame_equal(monitor.predict(added(shuffled, GEARBOX, drift)), expected)


def test_a_healthy_fleet_raises_nothing_even_in_a_hot_week(monitor, scada):
    assert monitor.alerts(scada).empty
    hot = added(scada, GEARBOX, lambda days: 6 * days.between(10, 17), ("T01", "T02", "T03"))
    assert monitor.alerts(hot).empty
    assert set(monitor.assess(scada).signals.status) == {"normal"}


@pytest.mark.parametrize("turbines", [["T01", "T02", "T03"], ["T01", "T02"], ["T02"]])
def test_a_drift_is_found_before_it_is_complete(monitor, scada, turbines):
    drifting = added(scada[scada.turbine.isin(turbines)], GEARBOX, drift)
    [alert] = monitor.alerts(drifting, SINCE).itertuples()
    assert (alert.turbine, alert.signal, alert.kind, alert.open) == ("T02", GEARBOX, "drift", True)
    assert 14 < (alert.start - SINCE).days < 24
    # It could have been raised at its start, with nothing later.
    assert monitor.alerts(drifting[drifting.time <= alert.start]).start.tolist() == [alert.start]


@pytest.mark.parametrize("step", [8, 150, -20])
def test_a_jump_is_told_from_a_drift(monitor, scada, step):
    [alert] = monitor.alerts(added(scada, BEARING, lambda days: step * (days > 20.1))).itertuples()
    assert (alert.kind, alert.excess) == ("jump", pytest.approx(step, abs=1.5))


def test_what_was_not_assessed_is_not_healthy(monitor, scada):
    late = scada.time > SINCE + pd.Timedelta("25D")
    broken = scada.assign(**{GEARBOX: scada[GEARBOX].mask(late & (scada.turbine == "T01"), 50)})
    broken = broken[~(late & (scada.turbine == "T02"))].replace({"turbine": {"T03": "T09"}})
    with pytest.warns(DataWarning, match=r"no history of \['T09'\]"):
        health = monitor.assess(broken)
    unknown = health.signals[health.signals.status == "not assessed"]
    assert unknown.turbine.value_counts().to_dict() == {"T01": 1, "T02": 4, "T03": 4, "T09": 4}
    assert "stuck" in unknown.reason[unknown.turbine == "T01"].item()
    assert health.alerts.empty


def test_a_new_part_starts_afresh(monitor, scada):
    replaced = added(scada, GEARBOX, lambda days: 5 * (days > 10))
    logbook = pd.DataFrame(
        {"turbine": ["T02"], "time": SINCE + pd.Timedelta("10D"), "message": "Gearbox replaced"}
    )
    assert monitor.alerts(replaced).open.tolist() == [True]
    assert not monitor.alerts(replaced, logbook=logbook).open.any()


def test_logged_faults_are_left_out_of_training(scada):
    hot = added(scada[scada.time < SINCE], GEARBOX, lambda days: 10 * (days > -29))
    logbook = pd.DataFrame({"turbine": ["T02"], "time": SINCE, "message": "Gearbox pump damaged"})
    healthy = scada[scada.time > SINCE].query("turbine == 'T02'")
    plain, told = (
        faults.HealthMonitor(GEARBOX, steps=90, random_state=0)
        .fit(hot, logbook=each)
        .predict(healthy)
        for each in (None, logbook)
    )
    errors = [(each[GEARBOX] - healthy[GEARBOX]).abs().mean() for each in (told, plain)]
    assert errors[0] < 1 < errors[1]


@pytest.mark.parametrize(("air", "kind"), [(-5, "possible icing"), (12, "shortfall")])
def test_lacking_power_is_icing_only_in_freezing_air(monitor, scada, air, kind):
    spell = scada.time.between("2024-03-10", "2024-03-15") & (scada.turbine == "T01")
    lacking = scada.assign(power=scada.power.mask(spell, scada.power / 2))
    lacking[AIR] = scada[AIR].mask(spell, air + scada[AIR] / 100)
    alerts = monitor.alerts(lacking).query("signal == 'power'")
    assert (set(alerts.turbine), set(alerts.kind)) == ({"T01"}, {kind})
    assert alerts.lost_kwh.sum() == pytest.approx(scada.power[spell].sum() / 12, rel=0.25)


def test_bad_input_names_its_cause(monitor, scada):
    cases = {
        "No turbine has 30 days": scada[scada.time < "2024-01-20"],
        "None of the columns": scada[["turbine", "time", "power", AIR]],
        "60 minutes or more apart": scada[scada.time.dt.minute == 0],
    }
    for cause, table in cases.items():
        with pytest.raises(InputError, match=cause):
            faults.HealthMonitor().fit(table)
    with pytest.raises(InputError, match="both monitored and a condition"):
        faults.HealthMonitor([GEARBOX], conditions=[GEARBOX]).fit(scada)
    with pytest.raises(InputError, match="no history of"):
        monitor.alerts(scada.assign(turbine="X"))
    with pytest.raises(InputError, match=f"lacks.*{AIR}"):
        monitor.alerts(scada.drop(columns=AIR))


def test_every_signal_is_read_as_a_spreadsheet_saves_it(write):
    text = "Zeit;Leistung;Lager Temp (°F);Öl [°C];Status\n"
    text += "13.02.2024 08:00;1.250,5;212;61,5;ok\n13.02.2024 08:10;900;-999;-;ok\n"
    read = faults.read_scada(write(text), signals=True)
    assert "Status" not in read
    np.testing.assert_allclose(read[["Lager Temp (°F)", "Öl [°C]"]], [[100, 61.5], [np.nan] * 2])


def test_alerts_reach_the_visit_list(monitor, scada, run, tmp_path):
    added(scada, GEARBOX, drift).to_parquet(table := tmp_path / "scada.parquet")
    log = faults.simulate_log(3, 100)
    log[~log.stop].assign(stop=False).to_parquet(alarms := tmp_path / "log.parquet")
    monitor.save(model := tmp_path / "health.windml")
    alone = run("faults", "health", table, "--model", model, "-o", tmp_path / "out", "--json")
    assert [alert["signal"] for alert in json.loads(alone.out)["alerts"]] == [GEARBOX]
    given = "--scada", table, "--health", model, "-o", tmp_path / "fleet.html", "--json"
    [visit] = json.loads(run("faults", "report", alarms, *given).out)["visits"]
    assert (visit["turbine"], visit["action"]) == ("T02", "plan a visit")
    assert f'alt="T02: {GEARBOX}"' in (tmp_path / "fleet.html").read_text()


@pytest.mark.parametrize(
    "remark", ["Wind vane replaced", "Gearbox oil filter replaced", "Gearbox to be replaced"]
)
def test_other_work_does_not_clear_an_alert(monitor, scada, remark):
    logbook = pd.DataFrame({"turbine": ["T02"], "time": "2024-03-28T00:00Z", "message": remark})
    assert monitor.alerts(added(scada, GEARBOX, drift), logbook=logbook).open.tolist() == [True]


def test_a_serial_fault_is_not_weather_and_a_spike_is_no_fault(monitor, scada):
    serial = added(scada, GEARBOX, lambda days: 3 * drift(days), ("T01", "T02", "T03"))
    assert monitor.alerts(serial).turbine.nunique() == 3
    spikes = np.resize([850, -9999, *[0] * 59], len(scada))
    spoilt = scada.assign(**{GEARBOX: scada[GEARBOX].mask(spikes != 0, spikes).astype(object)})
    spoilt.loc[5, GEARBOX] = "Bad"
    assert monitor.alerts(spoilt).empty


def test_a_sensor_that_died_days_ago_is_not_normal(monitor, scada):
    dead = scada.assign(**{GEARBOX: scada[GEARBOX].mask(scada.time > "2024-04-06", 205)})
    assert set(monitor.assess(dead).signals.query("signal == @GEARBOX").status) == {"not assessed"}


def test_the_outside_air_is_preferred_to_that_in_a_part(scada):
    inner = "Ambient temperature (converter)"
    table = scada.assign(**{"Outdoor temperature": scada[AIR]}).rename(columns={BEARING: inner})
    roles = Roles.choose(table, None, None)
    assert (roles.air, inner in roles.signals) == ("Outdoor temperature", True)
