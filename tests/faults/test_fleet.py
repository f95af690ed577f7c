import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from windml import faults
from windml.errors import InputError, quietly

START, MONDAY = pd.Timestamp("2024-02-01"), "2020-11-02"
# Turbine, start and end in hours, message, IEC category, component.
PAPER = [
    ("A", 10, 14, "Gearbox trip", "Forced outage", "Gearbox"),
    ("A", 12, 20, "Service", "Scheduled Maintenance", None),
    ("A", 40, 45, "Storm", "Out of Environmental Specification", None),
    ("A", 60, 62, "Pitch fault", "Forced outage", "Pitch"),
    ("B", 20, 30, "Grid loss", "Out of Electrical Specification", None),
    ("B", 97, None, "Pitch fault", "Forced outage", "Pitch"),
]


def hours(values):
    return START + pd.to_timedelta(values, "h")


@pytest.fixture(scope="module")
def paper():
    log = pd.DataFrame(
        PAPER, columns=["turbine", "time", "end", "code", "iec_category", "component"]
    )
    return log.assign(time=hours(log.time), end=hours(log.end), stop=True)


@pytest.fixture(scope="module")
def kelmarsh(data):
    with quietly():
        return faults.read_log(data("alarms/kelmarsh"))


def test_a_case_worked_out_on_paper(paper):
    # Of A's 100 hours, 6 are forced, 6 maintenance that no fault overlaps, and 5 storm.
    table = faults.reliability(paper, START, hours(100)).set_index("turbine")
    expected = {
        "downtime_hours": [17, 13],
        "availability": [0.88, 0.87],
        "technical_availability": [1 - 6 / 94, 0.97],
        "failures": [2, 1],
        "mtbf_hours": [83 / 2, 87],
        "mttr_hours": [3, np.nan],
        "lost_kwh": [np.nan, np.nan],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(table[name], values, err_msg=name)

    def downtime(by):
        return faults.reliability(paper, START, hours(100), by).set_index(by).downtime_hours

    assert downtime("kind").to_dict() == {"grid": 10, "unplanned": 9, "planned": 6, "weather": 5}
    assert downtime("component").to_dict() == {"not stated": 21, "Pitch": 5, "Gearbox": 4}
    assert downtime("day").tolist() == [14, 11, 2, 0, 3]


def test_energy_and_money_are_unknown_where_scada_is_missing(paper):
    time = pd.date_range(START, hours(50), freq="10min", inclusive="left")
    stands = ((time >= hours(10)) & (time < hours(20))) | ((time >= hours(40)) & (time < hours(45)))
    scada = pd.DataFrame({"turbine": "A", "time": time, "power": 600.0 * ~stands, "wind_speed": 8})
    early, whole = (
        faults.reliability(paper, START, hours(end), scada=scada, price=50) for end in (50, 100)
    )
    np.testing.assert_allclose(early[["lost_kwh", "lost_money"]], [[9000, 450], [np.nan] * 2])
    np.testing.assert_allclose(
        whole[["lost_kwh", "lost_kwh_at_least"]], [[np.nan, 9000], [np.nan] * 2]
    )


@given(
    st.lists(
        st.tuples(st.integers(0, 99), st.integers(1, 30), st.sampled_from(PAPER)),
        min_size=1,
        max_size=12,
    )
)
def test_downtime_is_the_count_of_hours_in_any_stop(stops):
    rows = [("A", hours(at), hours(at + length), *row[3:5]) for at, length, row in stops]
    log = pd.DataFrame(rows, columns=["turbine", "time", "end", "code", "iec_category"])
    down = {hour for at, length, _ in stops for hour in range(at, min(at + length, 100))}
    table = faults.reliability(log.assign(stop=True), START, hours(100), ["kind", "day"])
    assert table.downtime_hours.sum() == pytest.approx(len(down))


def test_excluded_stops_stay_in_the_accounts(log):
    plain, excluded = (faults.reliability(log, by="kind", exclude=e) for e in (None, "Grid trip"))
    assert excluded.downtime_hours.sum() == pytest.approx(plain.downtime_hours.sum())
    assert excluded.failures.sum() < plain.failures.sum()


def test_kinds_by_category_and_else_by_message(make_log):
    texts = ["Manual stop", "Battery test", "Grid loss", "Icing", "Grid filter fault", "E17"]
    log = make_log(texts, range(0, 600, 100)).assign(stop=True)
    log = log.assign(end=log.time + pd.Timedelta("5min"))
    kinds = ["manual", "planned", "grid", "weather", "unplanned", "unplanned"]
    assert faults.find_stoppages(log).kind.tolist() == kinds
    assert set(faults.find_stoppages(log.assign(category="Service")).kind) == {"planned"}
    both = log.assign(category="Service", iec_category="Forced outage")
    assert set(faults.find_stoppages(both).kind) == {"unplanned"}


def test_chinese_words_name_stops_although_every_category_has_them(make_log):
    log = make_log("123", [0, 60, 120]).assign(
        message=["桨叶1安全链故障", "机组正常待机", "变流器跳闸"], category="故障和告警"
    )
    for stops in (["故障", "跳闸"], "故障|跳闸"):
        assert faults.find_stoppages(log, stops=stops).first_alarm.tolist() == ["1", "3"]


def test_a_quiet_fleet_needs_nothing_and_a_silent_turbine_is_unknown(log):
    calm = log[~log.stop].assign(stop=False)
    status = faults.fleet_status(calm)
    assert (set(status.state), set(status.action)) == ({"running"}, {"none"})
    silent = calm[(calm.turbine != "T02") | (calm.time < "2024-02-06")]
    first = faults.fleet_status(silent).iloc[0]
    assert (first.turbine, first.state, first.since.day) == ("T02", "unknown", 5)
    unknown = faults.reliability(silent).unknown_hours
    assert unknown.tolist() == pytest.approx([0, 4 * 24, 0], abs=3)


@pytest.mark.parametrize(("turbines", "rising"), [(["T01"], ["T01"]), (["T01", "T02", "T03"], [])])
def test_a_warning_rises_only_if_the_fleet_does_not_share_it(log, turbines, rising):
    times = pd.date_range(end=log.time.max(), periods=20, freq="5h")
    added = [pd.DataFrame({"turbine": t, "time": times, "code": "Bearing hot"}) for t in turbines]
    status = faults.fleet_status(pd.concat([log, pd.concat(added).assign(stop=False)]))
    assert status.turbine[status.rising_warnings == ("Bearing hot",)].tolist() == rising


def test_an_open_stop_does_not_count_on_after_the_log_has_ended(make_log):
    log = make_log([*99 * ["info"], "trip"], range(0, 6000, 60))
    [row] = faults.reliability(log, until="2024-02-27 03:00", stops="trip").itertuples()
    assert (row.known_hours, row.downtime_hours, row.unknown_hours) == (99, 0, 240)


def test_a_long_silent_stop_counts_if_the_log_tells_how_it_ended(make_log):
    log = make_log([*99 * ["info"], "trip", "info"], [*range(0, 6000, 60), 60_000])
    stated = log.assign(end=log.time.shift(-1))[:-1]
    for each in (log, stated):
        [row] = faults.reliability(each, until="2024-02-27 03:00", stops="trip").itertuples()
        assert (row.downtime_hours, row.unknown_hours) == (240, 0)


def test_named_maintenance_counts_beside_the_marked_faults(make_log):
    log = make_log(["trip", "run", "Maintenance", "run"], [0, 60, 120, 240])
    log["stop"] = log.code == "trip"
    [row] = faults.reliability(log, stops="Maintenance").itertuples()
    assert (row.failures, row.downtime_hours) == (1, 3)


def test_a_log_without_stops_is_told_the_likely_ones(make_log):
    with pytest.raises(InputError, match=r"sound like stops are \['Pitch fault'\]"):
        faults.fleet_status(make_log(["Pitch fault", "Fault reset", "Run"]))


def test_an_old_log_gives_no_forecast(log, forecaster, tmp_path):
    for ask in (forecaster.forecast, forecaster.risk, forecaster.explain, forecaster.triage):
        with pytest.raises(InputError, match=r"log ends at 2024-02-09.*Export"):
            ask(log, at="2024-03-01")
    report = faults.write_report(forecaster, log, tmp_path / "old.html", at="2024-03-01")
    assert set(report.status.state) == {"unknown"}


def test_the_verdict_is_for_the_horizon_asked(log, forecaster, monkeypatch):
    monkeypatch.setattr(forecaster, "scores_", {"stop_risk_verdict": ["6h: skill", "24h: none"]})
    first, second = faults.look_ahead(forecaster, log, horizons=["1D", "7D"])["stop_risk_verdict"]
    assert (first, second[:12]) == ("1D: none", "7D: untested")


def test_kelmarsh_on_the_monday(kelmarsh):
    cut = kelmarsh[kelmarsh.time <= MONDAY]
    exported = cut.assign(end=cut.end.where(cut.end <= MONDAY))
    for status in (
        faults.fleet_status(kelmarsh, MONDAY),
        *map(faults.fleet_status, (cut, exported)),
    ):
        first = status.iloc[0]
        assert (first.turbine, first.state, first.action) == ("Kelmarsh 3", "stopped", "visit")
        assert str(first.since) == "2020-10-29 11:22:06"
        assert sum("Battery charge cycle axis" in alarm for alarm in first.open_alarms) == 3
        assert set(status.action[1:]) == {"none"}


def test_battery_tests_are_no_risk(kelmarsh):
    past = kelmarsh[kelmarsh.time.between("2020-01-01", MONDAY)]
    unplanned, every = (
        faults.FaultForecaster(faults.RecencyNet(4, 1, epochs=1), kinds=kinds, random_state=0)
        .fit(past)
        .risk(past, "7D")
        .probability.median()
        for kinds in (None, ["unplanned", "planned"])
    )
    assert unplanned < 0.4 < 0.8 < every


def test_the_report_in_a_browser(run, data, tmp_path, browser):
    given = data("alarms/kelmarsh"), "--at", MONDAY, "--since", "2020-10-01", "--json"
    result = run("faults", "report", *given, "-o", tmp_path / "monday.html")
    assert [visit["turbine"] for visit in json.loads(result.out)["visits"]] == ["Kelmarsh 3"]
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.goto((tmp_path / "monday.html").as_uri())
    row = page.locator("table tr").nth(1)
    assert row.bounding_box()["y"] < 400
    assert all(
        text in row.inner_text() for text in ("Kelmarsh 3", "3 d 12 h", "axis 3 error (718)")
    )


def test_a_long_repair_stays_open_whatever_comes_during_it():
    rows = [
        (0, 430, "Gearbox trip", True),
        (0.1, 0.2, "Fan", False),
        (200, 201, "Manual stop", True),
    ]
    time, end, code, stop = zip(*rows, strict=True)
    log = pd.DataFrame(
        {"turbine": "A", "time": hours(time), "end": hours(end), "code": code, "stop": stop}
    )
    for known in (log, log.assign(end=log.end.where(log.end < hours(220)))):
        assert faults.fleet_status(known, hours(220)).state.tolist() == ["stopped"]
        assert faults.reliability(known, until=hours(220)).availability.tolist() == [0]


def test_a_failure_on_the_boundary_counts_once(paper):
    parts = [
        faults.reliability(paper, hours(a), hours(b), "fleet") for a, b in ((0, 60), (60, 100))
    ]
    assert [part.failures.item() for part in parts] == [1, 2]


def test_kelmarsh_is_known_while_it_is_heard_and_not_after_its_export(kelmarsh):
    heard = faults.reliability(kelmarsh, "2021-06-17", "2021-06-30", "fleet").iloc[0]
    assert heard.availability > 0.95
    later = faults.reliability(kelmarsh, "2021-08-01", "2021-09-01", "fleet").iloc[0]
    assert later.known_hours == 0


def test_one_open_stop_makes_a_report(paper, tmp_path):
    assert (
        faults.write_report(None, paper[-1:], tmp_path / "a.html").status.state.item() == "stopped"
    )


def test_the_week_before_a_log_began_is_unknown(make_log):
    log = make_log(["start", "info"], [0, 2 * 24 * 60]).assign(stop=[True, False])
    [week] = faults.fleet_report(log).weeks.itertuples()
    assert (week.known_hours, week.unknown_hours) == (48, 120)
