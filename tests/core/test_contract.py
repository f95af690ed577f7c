"""Every model is held to the one contract here."""

import json
import zipfile
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import windml
from windml import clutter, damage, faults, icing, metrics, tower_radar, vision
from windml.clutter.paper.features import GATE_FEATURES
from windml.core.loading import MODEL_PACKAGES

pytestmark = pytest.mark.traced


@dataclass
class Case:
    model: Any
    training: tuple
    answer: Any


def detector_case():
    scans, turbines = clutter.simulate_scans(2)
    return Case(
        clutter.ClutterDetector(steps=3),
        (scans[:1], turbines),
        lambda model: model.detect(scans[1]).probability.values,
    )


def estimator_case():
    scans, turbines = clutter.simulate_scans(1)
    return Case(
        clutter.ClutterEstimator(steps=2),
        (scans, turbines),
        lambda model: model.estimate(scans[0], turbines).probability.values,
    )


def table_case(model, columns=clutter.FEATURES):
    rng = np.random.default_rng(0)
    y = np.where(rng.random(80) < 0.25, "turbine", "rain")
    X = pd.DataFrame(rng.normal(size=(80, len(columns))), columns=columns)
    X[columns[1]] += 1.5 * (y == "turbine")
    return Case(model, (X, y), lambda m: np.c_[m.predict_proba(X), m.predict(X) == "rain"])


def forecaster_case():
    log = faults.simulate_log(2, 12)
    return Case(
        faults.FaultForecaster(faults.RecencyNet(epochs=2), cleaning=faults.Cleaning(chatter="1s")),
        (log,),
        lambda model: np.r_[model.forecast(log).probability, model.risk(log).probability],
    )


def image_case(model):
    images, labels = damage.simulate_surfaces(30, size=32)
    return Case(model, (images, labels), lambda m: m.predict_proba(images))


def box_case():
    folder = TemporaryDirectory()
    photo = damage.simulate_boxes(1, folder=folder.name, patch_size=32).path[0]

    def answer(model, kept=folder):
        return model.inspect(photo, threshold=0).probability.values

    return Case(damage.DamageDetector(epochs=1, unfamiliar=False), (folder.name,), answer)


def recognizer_case():
    radargrams, passes = tower_radar.simulate_passes(24)
    model = tower_radar.BladeRecognizer(recipe=vision.Recipe(20, 8, 0.004))
    return Case(model, (radargrams, passes.label), lambda m: m.predict_proba(radargrams))


PARK = icing.simulate_park(2)
SCADA = faults.simulate_scada(1, 31)
CASES = {
    "BladeRecognizer": recognizer_case,
    "IceDetector": lambda: image_case(icing.IceDetector("resnet18.tv_in1k", image_size=32)),
    "IceFinder": lambda: Case(
        icing.IceFinder(steps=1),
        (
            PARK.blades,
            windml.load(Path(__file__).parents[1] / "stored_models/IceSynthesizer.windml"),
        ),
        lambda model: model.predict_proba(PARK.ice),
    ),
    "IceSynthesizer": lambda: Case(
        icing.IceSynthesizer("quick", steps=2, size=32),
        (PARK.ice,),
        lambda model: model.transform(PARK.blades[0], PARK.masks[0]),
    ),
    "BladeSegmenter": lambda: Case(
        vision.BladeSegmenter(image_size=64, steps=2),
        (PARK.blades, PARK.masks),
        lambda model: model.predict(PARK.blades),
    ),
    "CycleGAN": lambda: Case(
        icing.CycleGAN(image_size=32, width=4, blocks=1, epochs=2),
        (PARK.blades, PARK.ice),
        lambda model: model.transform(PARK.blades),
    ),
    "ImageClassifier": lambda: image_case(
        vision.ImageClassifier("resnet18.tv_in1k", image_size=32)
    ),
    "DamageClassifier": lambda: image_case(
        damage.DamageClassifier("lacb_ecbam", image_size=32, recipe=vision.Recipe(12, 8))
    ),
    "DamageDetector": box_case,
    "FaultForecaster": forecaster_case,
    "HealthMonitor": lambda: Case(
        faults.HealthMonitor(steps=3), (SCADA,), lambda m: m.predict(SCADA[:300]).iloc[:, 2:].values
    ),
    "ClutterDetector": detector_case,
    "ClutterEstimator": estimator_case,
    "ClutterForest": lambda: table_case(clutter.ClutterForest(15)),
    "ClutterCNN": lambda: table_case(clutter.ClutterCNN(3), GATE_FEATURES),
    "FuzzyClutterRules": lambda: table_case(clutter.FuzzyClutterRules()),
}


@pytest.fixture(scope="module", params=MODEL_PACKAGES)
def case(request):
    case = CASES[request.param]()
    case.model.set_params(random_state=0)
    assert type(case.model) is getattr(import_module(MODEL_PACKAGES[request.param]), request.param)
    return case


@pytest.fixture(scope="module")
def fitted(case):
    return clone(case.model).fit(*case.training)


def test_constructor_only_stores_settings(case):
    settings = {name: object() for name in case.model.get_params()}
    assert vars(type(case.model)(**settings)) == settings
    assert type(case.model).paper(random_state=7).random_state == 7


def test_fit_leaves_settings_alone_and_repeats(case, fitted):
    assert fitted.get_params() == case.model.get_params()
    again = clone(fitted).fit(*case.training)
    np.testing.assert_array_equal(case.answer(again), case.answer(fitted))


def test_a_failed_fit_leaves_the_model_as_it_was(case, fitted):
    def interrupt_at_the_end(model, name, value):
        if name == "trained_on_":
            raise KeyboardInterrupt
        object.__setattr__(model, name, value)

    expected, before = case.answer(fitted), dict(vars(fitted))
    with (
        mock.patch.object(type(fitted), "__setattr__", interrupt_at_the_end),
        pytest.raises(KeyboardInterrupt),
    ):
        fitted.set_params(random_state=1).fit(*case.training)
    fitted.set_params(random_state=0)
    assert all(value is before[name] for name, value in vars(fitted).items())
    np.testing.assert_array_equal(case.answer(fitted), expected)


def test_unfitted_model_says_so(case, tmp_path):
    with pytest.raises(NotFittedError):
        case.answer(case.model)
    with pytest.raises(NotFittedError):
        case.model.save(tmp_path / "model.windml")


def test_saved_model_is_the_same_model(case, fitted, tmp_path):
    fitted.save(tmp_path / "model.windml")
    loaded = windml.load(tmp_path / "model.windml")
    assert loaded.get_params() == fitted.get_params()
    np.testing.assert_array_equal(case.answer(loaded), case.answer(fitted))
    with zipfile.ZipFile(tmp_path / "model.windml") as archive:
        manifest = json.loads(archive.read("manifest.json"))
    assert manifest["trained_on"]
    assert manifest["versions"]["windml"] == windml.__version__


def test_class_weight_is_used_and_checked(case, fitted):
    if "class_weight" not in case.model.get_params():
        assert not is_classifier(fitted)
        return
    weighted = clone(case.model).set_params(class_weight={fitted.classes_.tolist()[0]: 30})
    answers = case.answer(weighted.fit(*case.training)), case.answer(fitted)
    assert not np.array_equal(*answers, equal_nan=True)
    with pytest.raises(ValueError, match="'log', 'mean', 'mix'"):
        clone(case.model).set_params(class_weight="heavy").fit(*case.training)


def test_classifiers_return_the_users_labels_in_a_search(case):
    if not is_classifier(case.model):
        marks_pixels = isinstance(case.model, vision.BladeSegmenter | icing.IceFinder)
        assert marks_pixels == hasattr(case.model, "predict_proba")
        return
    X, y = case.training
    scoring = metrics.scorer("f1", average="macro")
    grid = {"class_weight": ["log"]}
    search = GridSearchCV(case.model, grid, scoring=scoring, cv=2, error_score="raise").fit(X, y)
    assert set(search.predict(X)) <= set(y)
    assert search.classes_.tolist() == sorted(set(y))
