import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from windml import icing
from windml.errors import InputError, quietly
from windml.icing.monitoring.frames import time_in_name, timed_frames
from windml.icing.monitoring.lens import LensWatch
from windml.icing.monitoring.temperature import read_temperature, temperature_at


def events_of(code, **more):
    names = {"i": "ice", "b": "blade", "u": "unusable", ".": "background"}
    frames = pd.DataFrame({"time": range(len(code)), "label": [names[c] for c in code], **more})
    return [tuple(row) for row in icing.find_events(frames)[["kind", "start", "end"]].to_numpy()]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("bbbibbb", []),
        ("ibbbb", []),
        ("bbbiibiii..bbb", [("ice", 3, 8)]),
        ("iiiuuuubbb", [("ice", 0, 2), ("unknown", 3, 6)]),
        ("bbbuuiiiuuuuuuiii", [("unknown", 3, 4), ("ice", 5, 16), ("unknown", 8, 13)]),
        ("uu..", [("unknown", 0, 1)]),
        ("bbbiuuuuuu", [("unknown", 4, 9)]),
        ("iuuuuuu", [("unknown", 1, 6)]),
        ("bbiuuuiuuuibb", [("unknown", 3, 5), ("unknown", 7, 9)]),
        ("bbbiuuuuuuiiib", [("unknown", 4, 9), ("ice", 10, 12)]),
        ("bbiiuuuiii", [("ice", 2, 9), ("unknown", 4, 6)]),
        ("iiiibbbbiiii", [("ice", 0, 11)]),
        ("iiibbbbbiii", [("ice", 0, 2), ("ice", 8, 10)]),
        ("bbb" + 10 * "." + "bbb", [("unknown", 3, 12)]),
        ("bbbbii", []),
        (5 * "iuuu", [("ice", 0, 16), *[("unknown", n, n + 2) for n in range(1, 20, 4)]]),
        ("b...b...b........b", []),
    ],
)
def test_events(code, expected):
    assert events_of(code) == expected


def test_ice_lingers_in_warm_air_but_does_not_form():
    with pytest.warns(UserWarning, match="No event holds 2 iced frames"):
        assert events_of("iiiiii", temperature=[9, 9, 0, 0, 9, 9]) == [("ice", 2, 5)]
    with pytest.warns(UserWarning, match="No event holds 4 iced frames"):
        assert events_of("iiii", temperature=12) == []


@pytest.mark.parametrize(
    "name",
    [
        "cam2_2024-01-31_06-30-00",
        "20240131T0630",
        "IMG_20240131_063000_123",
        "2024/01/31/0630",
        "1706682600",
        "2024-01-31 at 6.30.00 AM",
        "2024-01-31_01_063000",
    ],
)
def test_times_in_names(name):
    assert time_in_name(f"{name}.jpg") == pd.Timestamp("2024-01-31 06:30")


def test_afternoons_and_counters_in_names():
    assert time_in_name("2024-01-31 06-30-00 PM.jpg") == pd.Timestamp("2024-01-31 18:30")
    assert time_in_name("2024-01-31 12-30-00 AM.jpg") == pd.Timestamp("2024-01-31 00:30")
    assert time_in_name("2024-01-31/00012.jpg") is None


@pytest.mark.parametrize(
    "text",
    [
        "time,Temperature (°F)\n2024-01-31 06:00,23\n",
        "Datum;Uhrzeit;Lufttemperatur [°C]\n31.01.2024;06:00;-5,0\n",
        "time,Temp [℉]\n2024-01-31 06:00,23\n",
        "STATIONS_ID;MESS_DATUM;TT_TU\n1;2024013106;-5.0\n",
        "TIMESTAMP,AirTC_Avg\n2024-01-31 06:00,-5\n",
        "time,temperature_2m (°C)\n2024-01-31T06:00,-5\n",
    ],
)
def test_temperature_tables(write, text):
    assert read_temperature(write(text), {}).to_dict() == {pd.Timestamp("2024-01-31 06:00"): -5}


def test_a_loggers_code_is_no_temperature():
    air = pd.Series([-3, 999.9, -4], pd.date_range("2024", periods=3, freq="h"))
    with pytest.warns(UserWarning, match=r"999\.9"):
        assert read_temperature(air, {}).tolist() == [-3, -4]


@pytest.mark.parametrize(
    ("cells", "cause"), [((271, 272), "State their unit"), ((-4, 6), "several stations")]
)
def test_what_is_no_sites_temperature(write, cells, cause):
    path = write("time,temp\n" + "".join(f"2024-01-31 06:00,{cell}\n" for cell in cells))
    with pytest.raises(InputError, match=cause), quietly():
        read_temperature(path, {})


def test_temperatures_with_a_zone(write):
    air = read_temperature(
        write("time,temp\n2024-01-31T06:00+01:00,-3\n2024-01-31T07:00+01:00,8\n"), {}
    )
    times = pd.Series(pd.to_datetime(["2024-01-31 06:00"]))
    assert temperature_at(times, air, "Europe/Berlin").tolist() == [-3]
    with pytest.raises(InputError, match="--timezone"):
        temperature_at(times, air, None)


def test_one_start_for_several_videos(write):
    videos = [write("", "a.mp4"), write("", "b.mp4")]
    with pytest.raises(InputError, match="2 videos"):
        next(timed_frames(videos, None, "2024-01-01", 1, 64, print))


def test_video(finder, park, tmp_path):
    with av.open(path := tmp_path / "clip.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 2, width=128, height=96, bit_rate=4_000_000)
        for image in np.repeat([*park.blades[:6], *park.ice[:6]], 2, axis=0):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode())
    with pytest.raises(InputError, match=r"clip\.mp4 has no time"):
        icing.monitor(finder, path)
    result = icing.monitor(finder, path, start="2024-01-01")
    assert len(result.frames) == 12
    assert result.events[["start", "end"]].map(lambda time: time.second).to_numpy().tolist() == [
        [6, 11]
    ]


def test_bad_input(finder, park):
    with pytest.raises(InputError, match="no ice photos"):
        icing.adapt(park.background, park.blades, [], park.masks)
    with pytest.raises(InputError, match="has no time"):
        icing.monitor(finder, park.blades)


def test_commands(run, park, tmp_path, write, monkeypatch):
    monkeypatch.setattr("windml.icing.synthesis.textures.STEPS", 4)
    for kind, images in {
        "background": park.background,
        "blade": park.blades,
        "ice": park.ice,
    }.items():
        (tmp_path / "set" / kind).mkdir(parents=True)
        for minute, image in enumerate(images[:8]):
            Image.fromarray(image).save(
                tmp_path / f"set/{kind}/20240101_{len(kind):02d}{minute:02d}.png"
            )
    given = [
        f"--background={tmp_path}/set/background",
        f"--blades={tmp_path}/set/blade",
        f"--ice={tmp_path}/set/ice/20240101_0300.png",
    ]
    small, model = ("--network", "resnet18.tv_in1k", "--image-size", 96), tmp_path / "m.windml"
    assert run("icing", "synthesize", *given, "-o", tmp_path / "iced").status == 0
    assert len(list((tmp_path / "iced").glob("*.iced-1.png"))) == 8
    adapting = run("icing", "adapt", *given[1:], "--synthetic", 4, "-o", model)
    assert (adapting.status, "frost on the lens" in adapting.out) == (0, True)
    assert Image.open(tmp_path / "m.ice.png").size == (1600, 1200)
    assert (
        run("icing", "predict", tmp_path / "set/blade", "--model", model).out.count(",blade,") == 8
    )
    assert run("icing", "train", tmp_path / "set", *small, "-o", model).status == 0
    assert "macro_f1: 1" in run("icing", "evaluate", tmp_path / "set", "--model", model).out
    assert run("icing", "predict", tmp_path / "set/ice", "--model", model).out.count(",ice,") == 8
    write("cut", "set/20240101_0400.jpg")
    air = write("Zeit;Temp\n2024-01-01 03:00;-2,5 °C\n2024-01-01 05:00;1,0\n")
    result = run(
        "icing",
        "monitor",
        tmp_path / "set",
        "--model",
        model,
        "--temperature",
        air,
        "-o",
        tmp_path / "out",
    )
    assert (result.status, "20240101_0400.jpg" in result.err) == (1, True)
    events = pd.read_csv(tmp_path / "out/events.csv")
    assert events[["kind", "frames"]].to_numpy().tolist() == [["ice", 8], ["unknown", 1]]
    page = (tmp_path / "out/report.html").read_text()
    assert (page.count("<figure>"), "1 icing event" in page, "unreadable" in page) == (
        4,
        True,
        True,
    )


def test_a_silent_camera_is_unknown():
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.r_[:20, 900:920], "min")
    events = icing.find_events(pd.DataFrame({"time": times, "label": "blade"}))
    assert events[["kind", "start", "end"]].to_numpy().tolist() == [["unknown", *times[19:21]]]


def test_one_frame_before_a_gap_starts_nothing():
    minutes = np.r_[0:200:10, 260:400:10]
    frames = pd.DataFrame({"time": pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min")})
    events = icing.find_events(frames.assign(label=np.where(minutes >= 190, "ice", "blade")))
    assert events.start.tolist() == [pd.Timestamp("2024-01-01 04:20")]


@pytest.mark.parametrize(("moves", "stuck"), [("blade", {0, 1}), ("both", set()), ("none", set())])
def test_marks_that_stay_while_the_blade_moves_are_on_the_lens(moves, stuck):
    watch = LensWatch()
    for row in (0, 1):
        marks = np.zeros((100, 100), np.uint8)
        turned = marks.T if row and moves != "none" else marks
        turned[40:60] = 1
        (turned[45:55, 5:15] if moves == "both" else marks[45:55, 45:55])[:] = 2
        watch.see(row, icing.Judgement("ice", marks=marks))
    assert watch.stuck == stuck


def test_a_blind_camera_is_not_reported_as_free_of_ice(finder, park, tmp_path):
    times = pd.date_range("2024-01-01", periods=4, freq="h")
    icing.write_report(icing.monitor(finder, park.ice[:4] // 99, times=times), tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    assert ("not seen well enough" in page, "No icing" in page) == (True, False)


def test_an_event_closes_only_when_it_cannot_reopen():
    for clean, closed in ((4, False), (5, True)):
        frames = pd.DataFrame({"label": 6 * ["ice"] + clean * ["blade"]}).rename_axis("time")
        assert icing.find_events(frames.reset_index()).closed.tolist() == [closed]


def test_ice_that_makes_no_event_is_shown_with_the_reason(finder, park, tmp_path):
    times = pd.date_range("2024-01-01", periods=4, freq="h")
    with pytest.warns(UserWarning, match="No event holds"):
        result = icing.monitor(finder, park.ice[:4], times=times, temperature=pd.Series(24, times))
    icing.write_report(result, tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text()
    iced = (result.frames.label == "ice").sum()
    assert f"air above 5 °C ({iced};" in page
    assert page.count("<figure>") == iced >= 3
