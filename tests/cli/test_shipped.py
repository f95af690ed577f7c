"""The shipped models in commands. ``make wheel`` runs the whole demo, without the detector."""

import json

from PIL import Image

import windml
from windml import clutter, damage
from windml.cli import demo, samples


def test_info_takes_the_word_pretrained(run):
    trained_on = damage.DamageDetector.pretrained().trained_on_
    assert json.loads(run("info", "pretrained", "--json").out)["trained_on"] == trained_on


def test_evaluate_takes_the_word_pretrained(run, simulated, tmp_path):
    scan, turbines = tmp_path / "scan.nc", tmp_path / "turbines.csv"
    clutter.write_cfradial(simulated[0][0], scan)
    simulated[1][["latitude", "longitude"]].to_csv(turbines, index=False)
    options = "--turbines", turbines, "--model", "pretrained", "--json"
    assert json.loads(run("clutter", "evaluate", scan, *options).out)["scores"]["csi"] > 0.3


def test_the_demo_shows_the_detectors_boxes(tmp_path):
    damage.DamageDetector.pretrained()  # Without its backbone, the demo would train a classifier.
    photos, _ = damage.simulate_flight(len(samples.FLIGHT), patch_size=samples.PATCH)
    for name, photo in zip(samples.FLIGHT, photos, strict=True):
        (tmp_path / name).parent.mkdir(parents=True)
        Image.fromarray(photo).save(tmp_path / name)
    assert demo.show_damage(demo.Setup(tmp_path, tmp_path, {"device": "cpu"})).value > 0.5
    assert isinstance(windml.load(tmp_path / "damage.windml"), damage.DamageDetector)
