import numpy as np
import pytest

from windml import clutter, metrics
from windml.clutter.grid import reduce_blocks
from windml.clutter.network import gates
from windml.core.loading import shipped_file
from windml.errors import InputError

SCAN = "nexrad/KLOT20220317_000842_V06"


def test_network_learns_and_holds_at_an_unseen_radar(simulated):
    scans, turbines = simulated
    found = (
        clutter.ClutterDetector(steps=60, random_state=0).fit(scans[:2], turbines).detect(scans[2])
    )
    labels = clutter.block_labels(scans[2], turbines)
    flagged = reduce_blocks(np.logical_or, found["mask"].values)
    assert metrics.contingency(labels[labels >= 0], flagged[labels >= 0]).csi > 0.7
    assert not found["mask"].values[np.isnan(scans[2].DBZH)].any()


def test_papers_cnn_by_its_protocol(simulated):
    model = clutter.ClutterDetector("cnn", random_state=0)
    assert clutter.evaluate(model, *simulated, protocol="paper").scores["accuracy"] > 0.9
    with pytest.raises(InputError, match="paper's methods"):
        clutter.evaluate(clutter.ClutterDetector(), *simulated, protocol="paper")


@pytest.mark.parametrize(
    "degrade",
    [
        lambda sweep: sweep,
        lambda sweep: sweep.isel(azimuth=slice(None, None, 2), range=slice(None, None, 2)),
        lambda sweep: sweep.drop_vars(["ZDR", "PHIDP", "RHOHV"]),
        lambda sweep: sweep.isel(azimuth=slice(300, 600)),
    ],
)
def test_pretrained_flags_farms_in_a_training_scan(data, degrade):
    sweep = degrade(clutter.read_sweep(data(SCAN)))
    found = clutter.ClutterDetector.pretrained().detect(sweep)
    labels = clutter.block_labels(sweep, data("turbines/uswtdb_V8_3_20260325.zip"))
    flagged = reduce_blocks(np.logical_or, found["mask"].values)
    assert flagged[labels == 1].mean() > 0.15
    assert flagged[labels == 0].mean() < 0.01
    assert found.probability.sel(range=slice(232e3, None)).isnull().all()


def test_pretrained_is_small_and_its_card_is_complete(request):
    assert shipped_file("windml.clutter.network").stat().st_size < 2e6
    card = (request.config.rootpath / "docs/clutter_model.md").read_text()
    for scan in clutter.ClutterDetector.pretrained().trained_on_["scans"]:
        line = next(line for line in card.splitlines() if line.startswith(f"| {scan['site']} | 20"))
        assert scan["time"][:16].replace("T", " ") in line


@pytest.mark.filterwarnings("ignore::windml.errors.DataWarning")
def test_another_countrys_radars_need_no_options(data, run, tmp_path, monkeypatch):
    folder = data("odim")
    monkeypatch.chdir(tmp_path)
    assert run("clutter", "detect", folder, "--plot", "none", "--geojson").status == 0
    assert len(list(tmp_path.glob("*.clutter.nc"))) == len(list(tmp_path.glob("*.geojson"))) == 2


def test_mixing_by_hand():
    rain = np.array([20, 10, 0, 0, 0, 1, 20, 0.0])[:, None]
    farm = np.array([20, 0, 0, 0, 90, 1, np.nan, 30])[:, None]
    np.testing.assert_allclose(
        gates.mix(rain, farm)[:, 0], [23.0103, 5, 5, 0, 45, 0.70711, 20, 15], atol=1e-3
    )
    np.testing.assert_array_equal(gates.mix(rain, farm * np.nan), rain)


def test_the_map_spares_rain_over_silent_turbines(simulated):
    (sweep, other, _), turbines = simulated
    detector = clutter.ClutterDetector.pretrained()
    labels = clutter.block_labels(sweep, turbines)
    loud = reduce_blocks(np.logical_or, detector.detect(sweep, turbines)["mask"].values)
    elsewhere = other.assign_coords(longitude=sweep.longitude)
    silent = reduce_blocks(np.logical_or, detector.detect(elsewhere, turbines)["mask"].values)
    assert loud[labels == 1].mean() > 0.95
    assert silent[labels == 1].mean() < 0.1
