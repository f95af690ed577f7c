import zipfile

import pandas as pd
import pytest

from windml import faults
from windml.errors import DataWarning, InputError
from windml.faults.logs.categories import is_stop


def rows(header, *cells):
    """Make a log of one day, a minute apart; @ stands for the time."""
    lines = [line.replace("@", f"2024-02-13 08:{n:02}") for n, line in enumerate(cells)]
    return "\n".join([header, *lines]) + "\n"


@pytest.mark.parametrize("header", ["Wind farm", "Site", "Windpark", "Parque eólico", "风场"])
def test_only_a_shared_name_gets_its_farm(write, header):
    cells = "East,A1,@,1", "West,A1,@,2", "West,A2,@,1", "WEST,A2,@,1"
    log = faults.read_log(write(rows(f"{header},WTG,Time,Code", *cells)))
    assert log.turbine.tolist() == ["East A1", "West A1", "A2", "A2"]


def test_farms_above_the_header_and_in_a_frame(write, make_log):
    files = [write(f"Site: {s}\n" + rows("WTG,Time,Code", "A1,@,1"), f"{s}.csv") for s in "EW"]
    assert faults.read_log(files).turbine.tolist() == ["E A1", "W A1"]
    both = make_log("ab").assign(farm=["E", "W"])
    assert faults.find_stoppages(both, stops=["a", "b"]).turbine.tolist() == ["E T1", "W T1"]


@pytest.mark.parametrize(
    ("header", "line", "names", "role"),
    [
        ("Gebiet,WTG,Time,Code", "{},A1,@,{}", ("Moor", "Heide"), "farm"),
        ("WTG,Time,Code,Ort", "A1,@,{1},{0}", ("Windpark Moor", "Windpark Heide"), "farm"),
        ("Time,Code,Kennung", "@,{1},{0}", ("780123", "780124"), "turbine"),
        ("Naam,Time,Code", "{},@,{}", ("Anna", "Berta"), "turbine"),
        ("Time,Code,Naam", "2024-02-13 08:00,{1},{0}", ("Anna", "Berta"), "turbine"),
    ],
)
def test_an_unknown_column_that_splits_the_rows(write, header, line, names, role):
    path = write(rows(header, *(line.format(names[n % 2], n // 2) for n in range(6))))
    [unknown] = set(header.split(",")) - {"WTG", "Time", "Code"}
    with pytest.raises(InputError, match=f"'{unknown}' holds.*--column {role}=HEADER"):
        faults.read_log(path)
    assert faults.read_log(path, columns={role: unknown}).turbine.nunique() == 2
    assert faults.read_log(path, columns={role: ""}).turbine.nunique() == 1


def test_other_columns_do_not_split_the_rows(write):
    cells = [
        f"{'High Low'.split()[n % 2]},{n < 3},@,{n % 2},{'Al Bo'.split()[n // 3]}" for n in range(6)
    ]
    assert len(faults.read_log(write(rows("Urgency,Seen,Time,Code,User", *cells)))) == 6


def test_serial_numbers_name_turbines_and_row_numbers_do_not(write):
    log = faults.read_log(write(rows("Serial no.,Time,Code", "78012,@,1", "78013,@,1")))
    assert log.turbine.tolist() == ["78012", "78013"]
    path = write(rows("Serial no.,Time,Code", "1,@,5", "2,@,5", "3,@,6"))
    with pytest.raises(InputError, match="seems to count rows"):
        faults.read_log(path)
    assert set(faults.read_log(path, turbine="A").turbine) == {"A"}


@pytest.mark.filterwarnings("ignore:.*left out row")
@pytest.mark.parametrize(
    "lines",
    [
        ("Unit,Time,Code", "A1,,", "1,@,5", "2,@,6", "A2,,", "1,@,5"),
        ("Turbine: A1", "Time,Code", "@,5", "@,6", "Turbine: A2", "Time,Code", "@,5"),
    ],
)
def test_a_heading_opens_each_turbines_rows(write, lines):
    assert faults.read_log(write(rows(*lines))).turbine.tolist() == ["A1", "A1", "A2"]


@pytest.mark.parametrize(
    "header", ["{}: Alarm text", "Status text {}", "{}_Event", "Alarm ({})", "{}"]
)
def test_a_log_with_a_column_for_each_turbine(write, header):
    head = f"Time,{header.format('WEA 1')},{header.format('WEA 2')}"
    log = faults.read_log(write(rows(head, "@,,Trip", "@,Yaw,Run")))
    assert log.turbine.tolist() == ["WEA 2", "WEA 1", "WEA 2"]
    assert log.code.tolist() == ["Trip", "Yaw", "Run"]


def test_scada_with_a_column_for_each_turbine(write):
    head = "Time;A1_Power (MW);A2_Power (MW);Wind speed A1 (km/h);Wind speed A2 (km/h)"
    scada = faults.read_scada(write(rows(head, "@;1,5;0,25;36;18")))
    assert scada.turbine.tolist() == ["A1", "A2"]
    assert [*scada.power, *scada.wind_speed] == pytest.approx([1500, 250, 10, 5])
    phases = faults.read_scada(write(rows("Time,Wind,Power L1,Power L2", "@,7,1,2")))
    assert phases.turbine.tolist() == ["turbine"]


@pytest.mark.parametrize("head", ["Time,WT1,WT2\n,Power,Power", "Time,WT1 (kW),WT2 (kW)"])
def test_turbines_over_a_second_header_row_or_with_a_unit(write, head):
    scada = faults.read_scada(write(rows(head, "@,100,200")))
    assert scada.set_index("turbine").power.to_dict() == {"WT1": 100, "WT2": 200}


@pytest.mark.filterwarnings("ignore:.*impossible value")
@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (("Time,WT1,WT2", "@,100,200"), "nothing says what their columns hold"),
        (("Time,Wind speed 80m,Wind speed 60m", "@,8,7"), "--column wind_speed=HEADER"),
        (("Time,Power", "@,25000", "@,1500000"), "State their unit"),
    ],
)
def test_scada_that_leaves_its_meaning_open(write, lines, cause):
    with pytest.raises(InputError, match=cause):
        faults.read_scada(write(rows(*lines)))


def test_openoa_names_and_loggers_codes(write):
    cells = "A1,@,1200,9", "A1,@,-999,99.9", "A1,@,9999,INF", "A1,@,32767,9999"
    with pytest.warns(DataWarning, match="missing"):
        scada = faults.read_scada(write(rows("asset_id,time,WTUR_W,WMET_HorWdSpd", *cells)))
    assert scada[["power", "wind_speed"]].stack().dropna().tolist() == [1200, 9]


@pytest.mark.parametrize(
    "head",
    [
        "instanceID,ts_start,ts_end,code",
        "机组编号,故障开始时间,恢复时间,状态码",
        "Éolienne,Date de début,Date de fin,Code défaut",
    ],
)
def test_headers_of_portals_and_other_countries(write, head):
    log = faults.read_log(write(rows(head, "A1,@,2024-02-14 09:00,7")))
    assert log.loc[0, ["turbine", "code", "end"]].tolist() == [
        "A1",
        "7",
        pd.Timestamp("2024-02-14 09:00"),
    ]


@pytest.mark.parametrize(
    "head",
    [
        "Datum;Uhrzeit;Enddatum;Endzeit",
        "Start date;Start time;End date;End time",
        "Fecha inicio;Hora inicio;Fecha fin;Hora fin",
        "Date début;Heure début;Date fin;Heure fin",
    ],
)
def test_the_end_has_its_own_date(write, head):
    log = faults.read_log(write(f"{head};Code\n20.03.2024;18:00;23.03.2024;19:00;1\n"))
    assert (log.time[0], log.end[0] - log.time[0]) == (
        pd.Timestamp("2024-03-20 18:00"),
        pd.Timedelta("73h"),
    )


@pytest.mark.parametrize(
    ("header", "cell"), [("Duration", "25:30:00"), ("Dauer (h)", "25,5"), ("duration_s", "91800")]
)
def test_a_duration_gives_the_end(write, header, cell):
    log = faults.read_log(write(f"Time;Code;{header}\n2024-02-13 08:00;1;{cell}\n"))
    assert log.end.tolist() == [pd.Timestamp("2024-02-14 09:30")]


def test_overlapping_scada_exports_count_once(write):
    files = [write(rows("WTG,Time,Power", *["A1,@,5"] * n), f"{n}.csv") for n in (2, 3)]
    assert len(faults.read_scada(files)) == 3


@pytest.mark.parametrize("order", [1, -1])
def test_overlapping_exports_keep_each_alarm_once(write, order):
    head, start = "Row,WTG,Start,End,Code\n", "A1,2024-02-13 08:00"
    early = write(f"{head}8,{start},,7\n9,{start},,3\n", "early.csv")
    late = write(f"{head}1,{start},2024-02-14 08:00,7\n2,{start},,3\n", "late.csv")
    with pytest.warns(DataWarning, match="Left out 2 rows"):
        log = faults.read_log([early, late][::order])
    assert log.code.tolist() == ["7", "3"]
    assert log.end.tolist() == [pd.Timestamp("2024-02-14 08:00"), pd.NaT]


@pytest.mark.parametrize("order", [1, -1])
def test_an_export_that_has_lost_its_seconds_overlaps_too(write, order):
    exact = ["08:00:10,2024-02-13 08:00:20,7", "08:00:29,,3", "08:00:40,,7"]
    cut = ["08:00,13/02/2024 08:00,7", "08:00,13/02/2024 09:00,3", "08:00,13/02/2024 08:00,7"]
    files = [
        write("\n".join(["WTG,Start,End,Code", *(f"A1,{day} {row}" for row in each)]), name)
        for day, each, name in [
            ("2024-02-13", exact, "a.csv"),
            ("13/02/2024", [*cut, "10:00,,3"], "b.csv"),
        ]
    ]
    with pytest.warns(DataWarning, match="Left out 3 rows"):
        log = faults.read_log(files[::order])
    starts, ends = (log[name].dt.strftime("%X").fillna("").tolist() for name in ("time", "end"))
    assert starts == ["08:00:10", "08:00:29", "08:00:40", "10:00:00"]
    assert ends == ["08:00:20", "09:00:00", "08:00:40", ""]


def test_exports_that_were_joined_into_one_table(write):
    start = "A1,2024-02-13 08:00"
    path = write(f"WTG,Start,End,Code\n{start},,7\n{start},2024-02-14 08:00,7\n")
    with pytest.warns(DataWarning, match="Left out 1 row"):
        assert faults.read_log(path).end.tolist() == [pd.Timestamp("2024-02-14 08:00")]


def test_an_alarm_twice_in_a_minute_stays_twice(write):
    text = "WTG,Start,Code,Value\nA1,2024-02-13 08:00,7,1\nA1,2024-02-13 08:00,7,2\n"
    with pytest.warns(DataWarning, match="Left out 2 rows"):
        assert faults.read_log([write(text, "a.csv"), write(text, "b.csv")]).Value.tolist() == [
            "1",
            "2",
        ]


def test_a_stop_with_no_end_is_open_only_where_ends_are_stated(make_log):
    log = make_log(["trip", "info", "grid", "info", "trip"], [0, 1, 60, 61, 90])
    ends = (log.time + pd.Timedelta("5min")).where(log.code == "trip")
    found = faults.find_stoppages(log.assign(end=ends), stops=["trip", "grid"])
    assert found.duration.tolist() == [pd.Timedelta("5min"), pd.NaT]
    unstated = faults.find_stoppages(
        log.assign(end=ends.where(ends.isna())), stops=["trip", "grid"]
    )
    assert unstated.duration[:2].tolist() == [pd.Timedelta("1min")] * 2


def test_stop_categories():
    stops = (
        "fault_yaw|PitchFault|Notstopp|Arrêt|Parada|Avería|故障停机|Fault: no grid|E-Stop|Авария"
    )
    others = (
        "Fault reset|Error-free|Non stop|Nonstop|no_fault|Fehlerfrei|Störung behoben|Sans défaut|"
        "Sin fallo|故障复位|无故障|故障和告警|Default|Warning"
    )
    assert list(filter(is_stop, f"{stops}|{others}".split("|"))) == stops.split("|")


def test_iec_categories_mark_stops_where_nothing_else_does(make_log):
    kinds = ["Forced outage", "Scheduled Maintenance", "Full Performance", "Technical Standby"]
    table = make_log("abcd").assign(**{"IEC category": kinds})
    assert faults.read_log(table).stop.tolist() == [True, True, False, False]
    assert (
        faults.read_log(table.assign(Status=["Warning", "Stop"] * 2)).stop.tolist()
        == [False, True] * 2
    )


@pytest.mark.filterwarnings("ignore:Left out")
def test_kelmarsh(data):
    log = faults.read_log(data("alarms/kelmarsh"))
    assert (log.attrs["rows"]["read"], log.code.nunique()) == (282_235, 188)
    assert faults.find_stoppages(log).end.notna().all()  # Although it has lost eight ends.
    # Of its 4,098 stop rows, four are in the exports of both 2020 and 2021.
    assert (log.stop.sum(), (log.iec_category[log.stop] == "Forced outage").sum()) == (4094, 641)


@pytest.mark.filterwarnings("ignore:Left out")
def test_baita(data, tmp_path):
    with zipfile.ZipFile(data("alarms/baita/alarms.zip")) as archive:
        log = faults.read_log([archive.extract(archive.namelist()[n], tmp_path) for n in (1, -1)])
    assert (set(log.turbine), log.farm.nunique(), "stop" in log) == ({"HFJ035", "HFJ173"}, 2, False)
    last = log.iloc[-1][["code", "component", "end"]]
    assert last.tolist() == ["5904", "变流器", pd.Timestamp("2019-03-30 19:08:55")]
