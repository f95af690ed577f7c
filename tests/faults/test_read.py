import numpy as np
import pandas as pd
import pytest

from windml import faults
from windml.errors import DataWarning, InputError
from windml.faults.logs.read import as_log


def test_edp_accounts_for_every_row(data):
    with pytest.warns(DataWarning, match="5,240 more, with neither|another kind of data"):
        log = faults.read_log(data("alarms/edp"))
    assert log.attrs["rows"] == {"read": 62_604, "incomplete": 5_245, "duplicate": 0}
    assert log.loc[0, ["turbine", "time", "code"]].tolist() == [
        "T06",
        pd.Timestamp("2017-09-01 00:00:48Z"),
        "Gen. ext. vent. 2, temp:#°C",
    ]
    assert log.end.dropna().iloc[0] == pd.Timestamp("2017-09-01 07:40:21Z")


@pytest.mark.filterwarnings("ignore:Left out")
def test_enercon_survives_a_spreadsheet(data):
    names = "status_data_wec.csv", "status_data_excel_resaved.csv"
    clean, resaved = (faults.read_log(data(f"alarms/enercon/{name}")) for name in names)
    assert clean.loc[1, ["time", "code", "stop"]].tolist() == [
        pd.Timestamp("2014-04-25 19:27:24"),
        "71 : 104",
        True,
    ]
    minutes = set(zip(clean.time.dt.floor("min"), clean.code, strict=True))
    assert set(zip(resaved.time, resaved.code, strict=True)) == minutes


def test_greenbyte_preamble_ends_and_stops(data):
    log = faults.read_log(data("alarms/greenbyte"))
    assert set(log.turbine) == {"Kelmarsh 1"}
    assert log.code[:2].tolist() == ["10", "100070"]
    assert log.end[0] == pd.Timestamp("2020-01-01 08:43:25Z")
    assert log.message[log.stop].tolist() == ["Battery test", "Grid loss"]


def test_hill_of_towie_layout_unsorted_with_a_duplicate(write):
    rows = [
        "2020-01-02 10:00:00,,2304510,020",
        "2020-01-01 09:00:00,2020-01-01 09:05:00,2304510,25",
    ]
    rows += ["2020-01-02 10:00:00,,2304510,8", rows[0]]
    with pytest.warns(DataWarning, match="1 row, equal to another"):
        log = faults.read_log(write("\n".join(["TimeOn,TimeOff,StationNr,Alarmcode", *rows])))
    assert log.code.tolist() == ["25", "020", "8"]
    assert set(log.turbine) == {"2304510"}


def test_newest_first_keeps_the_order_within_a_second(write):
    text = "wtg,time,code\nA,2024-01-02,c\nA,2024-01-02,b\nA,2024-01-01,a\n"
    assert faults.read_log(write(text)).code.tolist() == ["a", "b", "c"]


def test_one_file_settles_the_date_order_of_another(write):
    first = write("wtg,time,code\nA,01/02/2024,x\n", "logs/1.csv")
    with pytest.raises(InputError, match="dayfirst"):
        faults.read_log(first)
    write("wtg,time,code\nA,13/02/2024,y\n", "logs/2.csv")
    assert faults.read_log(first.parent).time.dt.month.tolist() == [2, 2]


@pytest.mark.parametrize(("day", "turbines"), [(2, {"a", "b"}), (4, {"turbine"})])
def test_files_without_a_turbine(write, day, turbines):
    first = write("time,code\n2024-01-01,x\n2024-01-03,x\n", "a.csv")
    second = write(f"time,code\n2024-01-0{day},y\n2024-01-09,y\n", "b.csv")
    with pytest.warns(DataWarning, match="name no turbine"):
        assert set(faults.read_log([first, second]).turbine) == turbines


def test_a_missing_or_unclear_column(write):
    with pytest.raises(InputError, match="--column code=HEADER"):
        faults.read_log(write("time,what\n2024-01-01,x\n"))
    path = write("time,Alarm code,Error code\n2024-01-01,1,2\n")
    with pytest.raises(InputError, match="could each be the code"):
        faults.read_log(path)
    assert faults.read_log(path, columns={"code": "Error code"}).code.tolist() == ["2"]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("Pause    0.0kW     0RPM", "Pause -13.3kW 1700RPM", True),
        ("Nac.vent.1, nac/gear: 9/ 47°C", "Nac.vent.1, nac/gear:-32/147°C", True),
        ("Oil temp: 5", "Oil temp:105", True),
        ("TimeSpentInRunningUp 58", "TimeSpentInRunningUp101", True),
        ("Nac.vent.1, gear: 47°C", "Nac.vent.2, gear: 47°C", False),
        ("Q7 breaker open", "Q8 breaker open", False),
        ("Extra info. Err: 82 P: -24.2kW", "Extra info. Err:273 P: -24.2kW", False),
        ("Overload inverter 11", "Overload inverter 12", False),
    ],
)
def test_readings_are_masked_and_names_are_kept(first, second, same):
    assert (faults.mask_readings(first) == faults.mask_readings(second)) == same


def test_scada_is_never_from_after_the_event(make_log):
    log = make_log("abcd", [9, 10, 25, 90])
    scada = make_log("xyz", [0, 10, 20]).assign(power=[1, 2, 3]).drop(columns="code")
    np.testing.assert_equal(faults.join_scada(log, scada).power.values, [np.nan, 1, 2, np.nan])
    by_end = faults.read_scada(scada, stamps="end")
    np.testing.assert_equal(faults.join_scada(log, by_end).power.values, [1, 2, 3, np.nan])
    with pytest.raises(InputError, match="does not overlap"):
        faults.join_scada(log, scada.assign(time=scada.time + pd.Timedelta("9D")))
    with pytest.raises(InputError, match="Name them alike"):
        faults.join_scada(log, scada.assign(turbine="WTG1"))


def test_greenbyte_scada_with_its_commented_header(write):
    head = "# Turbine: K1\n# Time zone: UTC\n#\n# Date and time,Wind speed (m/s),Power (kW)\n"
    [row] = faults.read_scada(write(head + "2020-01-01 00:00:00,3.9,NaN\n")).itertuples()
    assert (row.turbine, row.wind_speed, row.end) == ("K1", 3.9, pd.Timestamp("2020-01-01 00:10Z"))


@pytest.mark.parametrize(
    ("headers", "cells"),
    [
        ("Wind speed (km/h);Power [MW]", "36,0;1,5"),
        ("Wind speed;Power (k W)", "10;1500"),
        ("Wind speed (m/s);Power (W)", "10;1500000"),
    ],
)
def test_scada_units_in_the_header(write, headers, cells):
    [row] = faults.read_scada(write(f"Time;{headers}\n2024-01-01 00:00;{cells}\n")).itertuples()
    assert (row.wind_speed, row.power) == pytest.approx((10, 1500))


@pytest.mark.parametrize("end", ["Active", "9999-12-31 23:59:59", "01.01.1900 00:00", "0000-00-00"])
def test_an_alarm_that_has_not_ended(write, end):
    rows = f"2024-01-01 10:00,{end},1\n2024-01-02 10:00,2024-01-02 11:00,2\n"
    log = faults.read_log(write("Detected,Reset/Run,Code\n" + rows))
    assert log.end.tolist() == [pd.NaT, pd.Timestamp("2024-01-02 11:00")]


def test_an_end_past_midnight(write):
    rows = "2024-01-13,23:00,01:00,7\n2024-01-15,10:00,11:00,8\n"
    log = faults.read_log(write("Date,Start time,End time,Code\n" + rows))
    assert (log.end - log.time).tolist() == [pd.Timedelta("2h"), pd.Timedelta("1h")]


def test_the_ends_settle_the_date_order(write):
    log = faults.read_log(write("TimeOn,TimeOff,Code\n01/02/2024 10:00,13/02/2024 10:00,1\n"))
    assert log.time[0] == pd.Timestamp("2024-02-01 10:00")


def test_forms_of_stop_categories(make_log):
    kinds = ["Stopped", "Faults", "Forced outage", "Störung", "No fault", "Default", "Not stopped"]
    log = faults.read_log(make_log("abcdefg", range(7)).assign(category=kinds))
    assert log.stop.tolist() == [True] * 4 + [False] * 3


@pytest.mark.parametrize(
    ("head", "hour"),
    [("# Time zone: UTC\nTime", 12), ("Time (UTC)", 12), ("# Time zone: Site\nTime", 10)],
)
def test_a_stated_zone_beats_the_option(write, head, hour):
    path = write(f"{head},Power\n2024-07-01 12:00,5\n")
    assert faults.read_scada(path, timezone="Europe/Berlin").time[0].hour == hour


def test_a_lone_event_in_the_repeated_hour(write):
    with pytest.warns(DataWarning, match="row 2 occurs twice"):
        log = faults.read_log(write("time,code\n2023-10-29 02:40,b\n"), timezone="Europe/Berlin")
    assert log.time[0] == pd.Timestamp("2023-10-29 00:40Z")


def test_a_fleet_under_an_unknown_header_is_not_merged(write):
    rows = "".join(f"2024-01-01 00:0{n},WTG0{n % 2},7\n" for n in range(6))
    path = write("Time,Origine,Code\n" + rows)
    with pytest.raises(InputError, match="'Origine' holds 'WTG00' and 'WTG01'"):
        faults.read_log(path)
    assert faults.read_log(path, columns={"turbine": "Origine"}).turbine.nunique() == 2
    assert faults.read_log(path, turbine="A").turbine.nunique() == 1


@pytest.mark.parametrize("header", ["Power_MW", "Power MW", "ActivePowerMW", "Power (MW)"])
def test_power_in_megawatts(header):
    table = pd.DataFrame({"time": ["2024-02-13 08:00"], "wind": [7], header: [1.5]})
    assert faults.read_scada(table).power.tolist() == [1500]


def test_own_results_beside_a_log_are_no_events(write, tmp_path):
    write("turbine,time,code\nT1,2024-02-13 08:00,Trip\n", "log.csv")
    write("turbine,time,rank,code,probability\nT1,2024-02-13 08:00,1,Yaw,0.5\n", "next_events.csv")
    with pytest.warns(DataWarning, match="next_events.csv was left out"):
        assert faults.read_log(tmp_path).code.tolist() == ["Trip"]


def small_log(count=12):
    times = pd.Timestamp("2024-02-13 08:00:05") + pd.to_timedelta(np.arange(count) // 2, "h")
    turbines = np.repeat(["T1", "T2"], count // 2)
    return pd.DataFrame({"turbine": turbines, "time": times, "code": list("ab") * (count // 2)})


@pytest.mark.parametrize("none", ["1900-01-01 00:00:00", "1899-12-30 00:00:00", "Active"])
@pytest.mark.parametrize("form", ["file", "objects", "times"])
def test_an_end_that_stands_for_none_may_be_the_commonest(none, form, write):
    log = small_log()
    ends = (log.time + pd.Timedelta("5min"))[:3]
    if form == "times" and none != "Active":
        log["end"] = ends.reindex(log.index).fillna(pd.Timestamp(none))
    else:
        log["end"] = pd.Series([*ends, *[none] * 9], dtype=object)
    found = faults.read_log(write(log.to_csv(index=False)) if form == "file" else log)
    assert found.end.dropna().tolist() == ends.tolist()


def test_newest_first_within_each_turbine_keeps_the_order_of_one_second():
    log = small_log()
    turned = log[::-1].sort_values("turbine", kind="stable")
    for read in (faults.read_log, as_log):
        assert read(turned).code.tolist() == read(log[::-1]).code.tolist() == log.code.tolist()


def test_a_column_of_lists_is_kept_as_text():
    assert faults.read_log(small_log().assign(tags=[[1]] * 12)).tags.tolist() == ["[1]"] * 12


def test_the_report_names_a_file_that_could_not_be_read(write, tmp_path):
    good = write(faults.simulate_log(1, 3).to_csv(index=False), "good.csv")
    log = faults.read_log([good, write("turbine,time,code\n", "cut.csv")], on_error=lambda _: None)
    faults.write_report(None, log, tmp_path / "fleet.html")
    assert "cut.csv" in (tmp_path / "fleet.html").read_text()


def test_a_byte_that_is_no_utf8_far_down_a_file_is_refused(write):
    rows = "turbine,time,code\n" + "T1,2024-02-13 08:00,Oil\n" * 300
    with pytest.raises(InputError, match="cannot be read as a table"):
        faults.read_log(write(rows.encode() + b"T1,2024-02-14,\xd6l\n"), encoding="utf-8")
