import json
import shutil
from types import SimpleNamespace

import h5py
import netCDF4
import numpy as np
import pyart
import pytest
import xarray as xr
import xradar

from windml import clutter
from windml.errors import DataWarning, InputError, warn

WHOLE, SHORT = "nexrad/KLOT20210729_123848_V06", "nexrad/KLOT20220317_000842_V06"
ODIM = "odim/dkvir_pvol_20151010T0000Z.h5"
PYART_NAMES = {
    "DBZH": "reflectivity",
    "VRADH": "velocity",
    "WRADH": "spectrum_width",
    "ZDR": "differential_reflectivity",
    "PHIDP": "differential_phase",
    "RHOHV": "cross_correlation_ratio",
}
pytestmark = pytest.mark.filterwarnings("ignore:.*WRADH is left out", "ignore:.*Equal ODIM")


def flag_strong_echoes(sweep, turbines=None):
    mask = (sweep.DBZH > 10) & (abs(sweep.range - 20_000) < 2000) & (sweep.elevation < 2)
    return xr.Dataset({"mask": mask, "probability": mask * 1.0})


STRONG = SimpleNamespace(detect=flag_strong_echoes)


def values(radar, name):
    return radar.fields[name]["data"].astype(np.float32).filled(np.nan)


def assert_same(ours, theirs):
    assert np.array_equal(ours, theirs, equal_nan=True)


def assert_repaired(ours, theirs, flagged, is_reflectivity):
    assert_same(ours[~flagged], theirs[~flagged])
    if is_reflectivity:
        assert not (ours[flagged] > theirs[flagged]).any()
        assert np.isnan(ours[np.isnan(theirs)]).all()
    else:
        assert np.isnan(ours[flagged]).all()


def test_a_whole_level_2_volume_comes_back(data, run, tmp_path):
    options = "--turbines", data("turbines/uswtdb_V8_3_20260325.zip"), "--plot", "none", "--json"
    result = run("clutter", "repair", data(WHOLE), "--volume", "-o", tmp_path, *options)
    [row] = json.loads(result.out)["scans"]
    theirs = pyart.io.read_nexrad_archive(data(WHOLE), delay_field_loading=True)
    ours = pyart.io.read_cfradial(row["output"], delay_field_loading=True)
    assert ours.nsweeps == theirs.nsweeps == row["elevations"]
    for name in ("azimuth", "elevation", "range", "fixed_angle", "latitude", "altitude"):
        assert_same(getattr(ours, name)["data"], getattr(theirs, name)["data"])
    assert ours.time["units"] == theirs.time["units"]
    np.testing.assert_allclose(ours.time["data"], theirs.time["data"], atol=1e-6)
    for name, parameter in theirs.instrument_parameters.items():
        assert_same(ours.instrument_parameters[name]["data"], parameter["data"])
    assert ours.metadata["vcp_pattern"] == theirs.metadata["vcp_pattern"]

    status = np.asarray(ours.fields["repaired"]["data"])
    assert (status == 1).sum() == row["refilled"] > 1000
    after, before = values(ours, "DBZH"), values(theirs, "reflectivity")
    assert_repaired(after, before, status > 0, is_reflectivity=True)
    lowest = [rays for n, rays in enumerate(ours.iter_slice()) if ours.fixed_angle["data"][n] < 0.6]
    assert len(lowest) > 2  # The repeats, and both halves of each.
    assert all((after[rays] < before[rays] - 10).sum() > 50 for rays in lowest)
    rays, gates = np.nonzero(status)
    place = ours.range["data"][gates] / 1000, 0, ours.elevation["data"][rays]
    assert pyart.core.antenna_to_cartesian(*place)[2].max() < 2600


@pytest.fixture(scope="module")
def short(data, tmp_path_factory):
    """A Level II file that ends within its third sweep, as Py-ART reads it."""
    whole, end = data(SHORT).read_bytes(), 24
    for _ in range(15):  # The metadata, then six records a turn.
        end += 4 + abs(int.from_bytes(whole[end : end + 4], signed=True))
    path = tmp_path_factory.mktemp("short") / "scan"
    path.write_bytes(whole[:end])
    return path, pyart.io.read_nexrad_archive(path)


def test_every_moment_passes_through_and_so_does_a_sweep_that_is_cut_off(short, tmp_path):
    (path, theirs), output = short, tmp_path / "out.nc"
    with pytest.warns(DataWarning, match=r"0\.9° is passed on unrepaired"):
        row = clutter.repair_file(path, output, detector=STRONG, volume=True)
    assert (row["elevations"], row["unrepaired"]) == (3, 1)
    ours = pyart.io.read_cfradial(output)
    flagged = values(ours, "repaired") > 0
    assert [flagged[rays].any() for rays in ours.iter_slice()] == [True, True, False]
    for name, pyart_name in PYART_NAMES.items():
        measured = values(theirs, pyart_name)
        assert_repaired(values(ours, name), measured, flagged, name == "DBZH")
        assert_same(values(ours, f"{name}_ORIGINAL"), measured)

    before = xradar.io.open_nexradlevel2_datatree(str(path), sweep=[0])["sweep_0"]
    after = xradar.io.open_cfradial1_datatree(output)["sweep_0"]
    for name in ("DBZH", "ZDR", "PHIDP", "RHOHV"):
        kept = ((after.repaired == 0) & after[name].notnull()).values
        assert_same(after[name].values[kept], before[name].values[kept])


def test_level_2_as_odim(short, tmp_path):
    path, theirs = short
    with pytest.warns(DataWarning, match="unrepaired"):
        done = clutter.repair_files(
            path, tmp_path, detector=STRONG, volume=True, format="odim", plot="none"
        )
    assert done.output[0] == str(tmp_path / "scan.repaired.h5")
    tree = xradar.io.open_odim_datatree(done.output[0])
    ours = pyart.aux_io.read_odim_h5(done.output[0], file_field_names=True)
    order = np.concatenate(
        [r.start + theirs.azimuth["data"][r].argsort() for r in ours.iter_slice()]
    )
    quality = [sweep.quality1.reindex(range=ours.range["data"]) for sweep in tree.children.values()]
    flagged = np.concatenate(quality) < 1
    assert flagged.sum() == done.refilled[0] + done.left_missing[0] > 0
    for name, pyart_name in PYART_NAMES.items():
        assert_repaired(
            values(ours, name), values(theirs, pyart_name)[order], flagged, name == "DBZH"
        )
    np.testing.assert_allclose(tree["sweep_1"].azimuth, np.sort(theirs.get_azimuth(1)), atol=1e-4)
    assert tree["sweep_1"].nyquist_velocity == pytest.approx(theirs.get_nyquist_vel(1))
    assert_same(tree["sweep_0"].range, theirs.range["data"])


def contents(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, member: found.update({name: repr(dict(member.attrs))}))
    return found


def test_odim_gives_odim_with_a_quality_field(data, tmp_path):
    done = clutter.repair_files(data(ODIM), tmp_path, detector=STRONG, volume=True, plot="none")
    [output] = done.output
    assert output.endswith(".h5.repaired.h5")
    assert contents(data(ODIM)).items() <= contents(output).items()
    before, after = (xradar.io.open_odim_datatree(path) for path in (data(ODIM), output))
    flags = [(sweep.quality1 < 1).values for sweep in after.children.values()]
    assert sum(each.sum() for each in flags) == done.refilled[0] + done.left_missing[0] > 0
    for (key, sweep), flagged in zip(before.children.items(), flags, strict=True):
        for name in ("DBZH", "TH", "VRAD", "WRAD", "ZDR", "PHIDP", "RHOHV", "LDR"):
            assert_same(after[key][name].values[~flagged], sweep[name].values[~flagged])
    theirs, ours = (
        pyart.aux_io.read_odim_h5(p, file_field_names=True) for p in (data(ODIM), output)
    )
    for name in theirs.fields:
        pair = values(ours, name), values(theirs, name)
        assert_repaired(*pair, np.concatenate(flags), name in ("DBZH", "TH"))
    with h5py.File(output) as file:
        assert file["dataset1/quality1/how"].attrs["task"] == b"windml.clutter.repair"
    with pytest.raises(InputError, match="repaired already"):
        clutter.repair_file(output, tmp_path / "again.h5", detector=STRONG, volume=True)
    single = clutter.repair_files(data(ODIM), tmp_path, detector=STRONG, plot="none")
    assert single.output[0].endswith(".h5.repaired.nc")
    expected = clutter.read_sweep(single.output[0]).DBZH
    np.testing.assert_allclose(clutter.read_sweep(output).DBZH, expected, atol=0.25)


def test_odim_as_cfradial(data, tmp_path):
    clutter.repair_file(data(ODIM), tmp_path / "out.nc", detector=STRONG, volume=True)
    theirs = pyart.aux_io.read_odim_h5(data(ODIM), file_field_names=True)
    tree = xradar.io.open_cfradial1_datatree(tmp_path / "out.nc")
    for number, sweep in enumerate(tree.children.values()):
        for ours, name in (("DBZH", "DBZH"), ("TH", "TH"), ("VRADH", "VRAD")):
            measured = values(theirs, name)[theirs.get_slice(number)]
            flagged = sweep.repaired.values > 0
            assert_repaired(
                sweep[ours].values.astype(np.float32), measured, flagged, name != "VRAD"
            )


@pytest.fixture
def visits(simulated):
    """Even rain with a hot spot: a split cut, the cut above, and both again in heavier rain."""
    blank = simulated[0][0].drop_vars("DBZH_ABOVE").isel(range=slice(120))

    def cut(seconds, angle, rain, names):
        sweep = blank[["DBZH", *names]].copy(deep=True).fillna(1)
        sweep.DBZH[:] = rain
        if angle < 1:
            sweep.DBZH[100:103, 70:73] = 55
        return sweep.assign_coords(elevation=angle, time=blank.time + np.timedelta64(seconds, "s"))

    return [
        cut(0, 0.5, 4, ["RHOHV"]),
        cut(20, 0.5, 2, ["VRADH"]),
        cut(40, 1.5, 3, ["VRADH"]),
        cut(200, 0.5, 9, ["RHOHV"]),
        cut(220, 0.5, 7, ["VRADH"]),
        cut(240, 1.5, 8, ["VRADH"]),
        cut(260, 19.5, 1, ["VRADH"]),
    ]


def test_each_visit_and_each_half_is_repaired_from_its_own_data(visits, tmp_path):
    seen = []

    def detect(sweep, turbines):
        warn("no turbine is in range")
        seen.append((float(sweep.DBZH[0, 0]), float(sweep.DBZH_ABOVE[0, 0])))
        return flag_strong_echoes(sweep)

    clutter.write_cfradial(visits, scan := tmp_path / "scan.nc")
    with pytest.warns(DataWarning, match="no turbine") as caught:
        row = clutter.repair_file(
            scan, tmp_path / "out.nc", detector=SimpleNamespace(detect=detect), volume=True
        )
    assert [each.category for each in caught].count(DataWarning) == 1
    assert seen == [(4, 3), (3, 1), (9, 8), (8, 1)]
    radar = pyart.io.read_cfradial(row["output"])
    for number, rain in enumerate((4, 2, 3, 9, 7, 8, 1)):
        np.testing.assert_allclose(radar.get_field(number, "DBZH").filled(np.nan), rain, atol=0.5)
    assert [radar.get_field(n, "VRADH").mask.sum() for n in (1, 2, 4)] == [9, 0, 9]
    assert row["refilled"] == 4 * 9

    rate = {dbz: (10 ** (dbz / 10) / 200) ** 0.625 / 1000 for dbz in (4, 55)}
    ranges = visits[0].range.values
    removed = (rate[55] - rate[4]) * 9 * np.radians(1) * ranges[71] * 250
    rest = rate[4] * np.pi * ((ranges[-1] + 125) ** 2 - (ranges[0] - 125) ** 2)
    assert row["rain_removed_m3_per_hour"] == pytest.approx(removed, rel=0.01)
    assert row["rain_removed_share"] == pytest.approx(removed / (removed + rest), rel=0.01)


def test_odim_attributes_are_inherited(visits, tmp_path):
    nothing = SimpleNamespace(detect=lambda sweep, turbines: sweep.assign(mask=sweep.DBZH > 99))
    scan, output = tmp_path / "scan.h5", tmp_path / "out.h5"
    clutter.repair_file(clutter.to_pyart(visits[0]), scan, detector=nothing)
    with h5py.File(scan, "r+") as file:
        dataset = file["dataset1"]
        for name in ("data1/what", "data1/data", "data2", "quality1/how"):
            del dataset[name]
        dataset["data1/data"] = (visits[0].DBZH.values * 4 + 100).astype(np.uint16)
        packing = {"gain": 0.25, "offset": -25, "nodata": 9, "undetect": 7}
        dataset["what"].attrs.update(packing, quantity="DBZH")
    clutter.repair_file(scan, output, detector=STRONG, volume=True)
    with h5py.File(output) as file:
        np.testing.assert_allclose(file["dataset1/data1/data"], 116, atol=2)
        assert (file["dataset1/quality2/data"][:] == 100).sum() == 9


def ragged(source, path):
    flat = xr.load_dataset(source, decode_cf=False)
    rays, gates = flat.reflectivity.shape
    for name in [name for name in flat if flat[name].dims == ("time", "range")]:
        flat[name] = ("n_points", flat[name].values.ravel(), flat[name].attrs)
    flat["ray_n_gates"] = ("time", np.full(rays, gates))
    flat["ray_start_index"] = ("time", np.arange(rays) * gates)
    flat.to_netcdf(path)


def version_2(source, path):
    xradar.io.to_cfradial2(xradar.io.open_cfradial1_datatree(source), path)


@pytest.mark.parametrize("convert", [shutil.copyfile, ragged, version_2])
def test_cfradial_keeps_all_that_it_had(visits, tmp_path, convert):
    first, scan, output = (tmp_path / name for name in ("first.nc", "scan.nc", "out.nc"))
    radar = clutter.to_pyart(visits[:3])
    radar.fields["reflectivity"] = radar.fields.pop("DBZH")
    radar.add_field_like("reflectivity", "SNR", radar.fields["reflectivity"]["data"] + 1)
    radar.metadata["operator"] = "A weather service"
    pyart.io.write_cfradial(first, radar)
    convert(first, scan)
    clutter.repair_file(scan, output, detector=STRONG, volume=True)
    with xr.open_datatree(scan) as before, xr.open_datatree(output) as after:
        assert {**before.attrs, "history": after.history}.items() <= after.attrs.items()
        for old in before.subtree:
            new = after[old.path]
            for name, variable in old.variables.items():
                assert variable.attrs.keys() <= new[name].attrs.keys()
                if name in ("reflectivity", "VRADH", "RHOHV"):
                    pair = new[name].values, variable.values
                    assert_repaired(*pair, new["repaired"].values > 0, name == "reflectivity")
                else:
                    assert variable.equals(new[name].variable)
            if "reflectivity" in old:
                assert new["reflectivity"].max() < 5
                assert_same(new["DBZH"], new["reflectivity"])
                assert_same(new["DBZH_ORIGINAL"], old["reflectivity"])
    with pytest.raises(InputError, match="repaired already"):
        clutter.repair_file(output, tmp_path / "again.nc", detector=STRONG, volume=True)
    with pytest.raises(InputError, match="one of the inputs"):
        clutter.repair_file(scan, scan, detector=STRONG)


def test_sweeps_with_different_gates(visits, tmp_path):
    scan = tmp_path / "scan.h5"
    clutter.repair_file(clutter.to_pyart(visits[1:3]), scan, detector=STRONG, volume=True)
    with h5py.File(scan, "r+") as file:
        file["dataset2/where"].attrs["rscale"] = 500.0
        del file["dataset1/quality1"], file["dataset2/quality1"]
    with pytest.warns(DataWarning, match="different gates"):
        clutter.repair_file(scan, tmp_path / "out.nc", detector=STRONG, volume=True)
    with netCDF4.Dataset(tmp_path / "out.nc") as file:
        assert file["range"].meters_between_gates == 250
        assert file["DBZH"][0].count() == 120
        assert file["DBZH"][360].count() == pytest.approx(240, abs=1)
