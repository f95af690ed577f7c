"""A small model of each class. Run this file to store those that are not stored yet."""

import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import timm
from PIL import Image

import windml
from windml import clutter, damage, faults, icing, tower_radar, vision
from windml.clutter.paper.features import GATE_FEATURES
from windml.core import model_file

FOLDER = Path(__file__).parent
TINY = "test_resnet"
# Drawn without the simulators and random generators, either of which may change.
WAVES = np.sin(np.arange(4 * 48 * 48 * 3) ** 1.3 / 40).reshape(4, 48, 48, 3)
PHOTOS = (130 + 100 * WAVES * np.linspace(0.2, 1, 48)[:, None, None]).astype(np.uint8)
MASKS = np.broadcast_to(np.tri(48, dtype=bool), (4, 48, 48))
COLUMNS = [*clutter.FEATURES, *GATE_FEATURES]
TABLE = pd.DataFrame(WAVES.ravel()[: 60 * len(COLUMNS)].reshape(60, -1), columns=COLUMNS)
LOG = pd.DataFrame(
    {
        "turbine": np.resize(["T1", "T2", "T2"], 600),
        "time": pd.date_range("2024-01-01", periods=600, freq="37min"),
        "code": pd.cut(WAVES.ravel()[:600], 4, labels=["Trip", "Yaw", "Fan", "Run"]).astype(str),
    }
)
SCADA = pd.DataFrame(
    {
        "time": pd.date_range("2023-12-31", periods=2400, freq="10min"),
        "wind_speed": 10 + 9 * WAVES.ravel()[:2400],
        "power": 900 + 1000 * WAVES.ravel()[2400:4800],
    }
)
LONG_LOG = pd.concat(LOG.assign(turbine=LOG.turbine + str(copy)) for copy in range(14))
HEAT = pd.DataFrame(
    {
        "turbine": "T1",
        "time": pd.date_range("2024-01-01", periods=4500, freq="10min"),
        "power": 900 + 1000 * WAVES.ravel()[:4500],
        "oil_temp": 50 + 9 * WAVES.ravel()[1:4501],
    }
)


def radargrams():
    ramp, place = np.indices((200, 64))
    crescent = np.exp(
        -((place - 20 - ((ramp - 100) / 14) ** 2) ** 2) / 9 - ((ramp - 100) / 45) ** 2
    )
    noise = np.sqrt(-np.log((np.sin(ramp * 12.99 + place**2 * 78.23) * 437.59) % 1 + 1e-6).clip(0))
    return np.array([noise + 30 * crescent * (1.2 + np.sin(ramp / n)) for n in (2, 2.1, 9, 9.1)])


def sweep():
    [scan], _ = clutter.simulate_scans(1)
    values = np.resize(WAVES, scan.DBZH.shape).astype(np.float32)
    return scan[["DBZH"]].copy(data={"DBZH": 25 + 20 * values})


def photo_case(model):
    return lambda: model.fit(PHOTOS, list("abab"), range(4)), lambda m: m.predict_proba(PHOTOS)


def table_case(model):
    return lambda: model.fit(TABLE, TABLE.r_max > 0), lambda m: m.predict_proba(TABLE)


def screened_classifier():
    """The default's two networks are too large to store, so a tiny one stands in for each."""
    screen = {"network": f"{TINY}.r160_in1k", "image_size": 24}
    with mock.patch.multiple("windml.damage.classifier", DEFAULT_NETWORK=TINY, SCREEN=screen):
        model = damage.DamageClassifier(TINY, image_size=32, random_state=0)
        labels = ["crack", "normal"] * 24
        model.fit(TILES, labels, range(48))
    return model.set_threshold(TILES, labels, 0.9)


def screened_answers(model):
    findings = model.inspect(list(PHOTOS), tile_size=16, skip=False, unfamiliar=True)
    return np.r_[
        model.predict_proba(PHOTOS).ravel(),
        model.screen_.predict_proba(PHOTOS).ravel(),
        model.threshold_,
        model.screen_.threshold_,
        model.screen_.familiar_.limit / 1000,
        findings.probability,
    ]


def detector_with_share():
    model = icing.IceDetector(TINY, image_size=32, random_state=0)
    model.fit(TILES, ["ice", "blade"] * 24, range(48))
    return model.fit_share(TILES[::2], np.linspace(0.1, 0.9, 24))


def forecaster_with_scada():
    model = faults.FaultForecaster(faults.RecencyNet(8, 1), stops="Trip", exclude="Fan")
    return model.fit(faults.join_scada(LOG, SCADA))


def scada_answers(model):
    log = faults.join_scada(LOG, SCADA)
    tested = model.backtest(log, "2024-01-15", refit=False)
    return np.r_[model.forecast(log).probability, model.risk(log).probability, tested.probability]


TILES = np.array([PHOTOS[n % 4, n // 4 :][:32, :32] // (1 + n % 2) for n in range(48)])
QUICK = {"image_size": 32, "recipe": vision.Recipe(6, validation=0)}


def detector_answers(model):
    photo = Image.fromarray(damage.simulate_flight(1, patch_size=48)[0][0])
    return [found["probability"] for found in model.search(photo, None, 0.02)[:2]]


CASES = {
    "ClutterDetector": (
        lambda: clutter.ClutterDetector(steps=20).fit(*clutter.simulate_scans(1)),
        lambda m: m.detect(sweep()).probability.values[::16, ::16],
    ),
    "ClutterDetector.wide": (
        lambda: clutter.ClutterDetector(steps=20).fit(*clutter.simulate_scans(1)),
        lambda m: m.detect(sweep()).probability.values[::32, ::32],
    ),
    "ClutterEstimator": (
        lambda: clutter.ClutterEstimator(steps=20).fit(*clutter.simulate_scans(1)),
        lambda m: m.estimate(sweep(), sweep().DBZH > 25).probability.values[::32, ::32],
    ),
    "ClutterForest": table_case(clutter.ClutterForest(3)),
    "ClutterCNN": table_case(clutter.ClutterCNN(2)),
    "FuzzyClutterRules": table_case(clutter.FuzzyClutterRules()),
    "FaultForecaster": (
        lambda: faults.FaultForecaster(faults.RecencyNet(8, 1), stops="Trip").fit(LOG),
        lambda m: np.r_[m.forecast(LOG).probability, m.risk(LOG).probability],
    ),
    "FaultForecaster.paper": (
        lambda: faults.FaultForecaster.paper(units=8, embedding_size=4, min_count=1).fit(LOG),
        lambda m: m.forecast(LOG).probability,
    ),
    "FaultForecaster.scada": (forecaster_with_scada, scada_answers),
    "FaultForecaster.triage": (
        lambda: faults.FaultForecaster(faults.RecencyNet(8, 1), stops="Trip").fit(LONG_LOG),
        lambda m: m.triage(LOG)[["over_1h", "over_4h", "again_24h"]][-5:],
    ),
    "HealthMonitor": (
        lambda: faults.HealthMonitor(steps=20).fit(HEAT),
        lambda m: np.r_[m.predict(HEAT)["oil_temp"][::500], m.limits_.iloc[0]] / 100,
    ),
    "DamageClassifier.screen": (screened_classifier, screened_answers),
    "DamageDetector": (damage.DamageDetector.pretrained, detector_answers),
    "IceDetector.share": (detector_with_share, lambda m: m.iced_share(TILES)),
    "ImageClassifier": photo_case(vision.ImageClassifier(TINY, image_size=32)),
    "DamageClassifier": photo_case(
        damage.DamageClassifier("lacb_ecbam", **QUICK).set_params(epochs=60)
    ),
    "IceDetector": photo_case(
        icing.IceDetector(TINY, pretrained=False, **QUICK).set_params(epochs=25)
    ),
    "BladeRecognizer": (
        lambda: tower_radar.BladeRecognizer(recipe=vision.Recipe(40, validation=0)).fit(
            radargrams(), [1, 1, 2, 2]
        ),
        lambda m: m.predict_proba(radargrams()),
    ),
    "IceFinder": (
        icing.IceFinder.pretrained,
        lambda m: next(m.analyse(PHOTOS[:2])).features[:, -1] / 10,
    ),
    "IceSynthesizer": (
        lambda: icing.IceSynthesizer(pretrained=False).fit(PHOTOS[:1]),
        lambda m: np.r_[m.textures_.ravel()[::99], m.styles_[0].ravel()[::99]],
    ),
    "BladeSegmenter": (
        lambda: icing.BladeSegmenter(TINY, image_size=64, steps=40).fit(PHOTOS, MASKS),
        lambda m: np.mean(m.predict(PHOTOS), axis=(1, 2)) / 100,
    ),
    "CycleGAN": (
        lambda: icing.CycleGAN(image_size=32, width=4, blocks=1, epochs=1).fit(PHOTOS, PHOTOS),
        lambda m: np.mean(m.transform(PHOTOS), axis=(1, 2)) / 255,
    ),
}


def store(name, path):
    create = timm.create_model
    with mock.patch("timm.create_model", lambda name, _, **more: create(name, **more)):
        manifest, arrays = CASES[name][0]().pack()
    if name == "DamageDetector":  # Its backbone is downloaded.
        arrays = {key: array for key, array in arrays.items() if not key.startswith("encoder.")}
    for key, array in arrays.items():
        if array.dtype.kind == "f" and array.itemsize < 8 and array.ndim > 1 and array.size > 500:
            step = array.std(dtype=np.float32) + np.float32(
                1e-9
            )  # Coarse weights pack into a small file.
            arrays[key] = ((array / step).round() * step).astype(array.dtype)
    model_file.write(path, manifest, arrays)
    with zipfile.ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    np.savetxt(path.with_suffix(".txt"), np.ravel(CASES[name][1](windml.load(path))), "%.6f")


if __name__ == "__main__":
    for name in CASES:
        if not (path := FOLDER / f"{name}.windml").exists():
            store(name, path)
