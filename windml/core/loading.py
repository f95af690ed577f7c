"""Opening a model file, whichever model it holds."""

from importlib import import_module
from pathlib import Path
from typing import Any

from windml.core import model_file
from windml.errors import ModelFileError
from windml.files import PathLike

# A file can only name a class from this list, so opening one never runs code of its choosing.
MODEL_PACKAGES = {
    "ClutterDetector": "windml.clutter",
    "ClutterEstimator": "windml.clutter",
    "ClutterForest": "windml.clutter",
    "ClutterCNN": "windml.clutter",
    "FuzzyClutterRules": "windml.clutter",
    "FaultForecaster": "windml.faults",
    "HealthMonitor": "windml.faults",
    "ImageClassifier": "windml.vision",
    "DamageClassifier": "windml.damage",
    "DamageDetector": "windml.damage",
    "BladeRecognizer": "windml.tower_radar",
    "IceDetector": "windml.icing",
    "IceFinder": "windml.icing",
    "IceSynthesizer": "windml.icing",
    "BladeSegmenter": "windml.vision",
    "CycleGAN": "windml.icing",
}


def shipped_file(package: str) -> Path:
    """Return the model file that ships in one of windml's packages."""
    return Path(__file__).parents[2].joinpath(*package.split("."), "pretrained.windml")


def load(path: PathLike) -> Any:
    """Open a model that was written with its ``save`` method.

    Parameters
    ----------
    path : path
        The model file. No pickle is read and no network is used.

    Returns
    -------
    estimator
        The fitted model.

    Raises
    ------
    windml.errors.ModelFileError
        If the file is damaged, or was written by a newer windml.

    Examples
    --------
    >>> import windml
    >>> scans, turbines = windml.clutter.simulate_scans(1)
    >>> windml.clutter.ClutterDetector("fuzzy").fit(scans, turbines).save("rules.windml")
    >>> windml.load("rules.windml")
    ClutterDetector(method='fuzzy')
    """
    manifest = model_file.read_manifest(path)
    with model_file.blaming(path):
        name = manifest["class"]
        if name not in MODEL_PACKAGES:
            raise ModelFileError(
                f"{path} holds a {name!r}, which this windml does not know. Upgrade windml."
            )
        model_class = getattr(import_module(MODEL_PACKAGES[name]), name)
        return model_class.unpack(manifest, model_file.read_arrays(path))


def info(path: PathLike) -> model_file.State:
    """Check a model file and describe it.

    Parameters
    ----------
    path : path
        The model file.

    Returns
    -------
    dict
        Format version, class, settings, classes, threshold, library versions, scores and
        what the model was trained on.

    Examples
    --------
    >>> import windml
    >>> scans, turbines = windml.clutter.simulate_scans(1)
    >>> windml.clutter.ClutterDetector("fuzzy").fit(scans, turbines).save("rules.windml")
    >>> windml.info("rules.windml")["class"]
    'ClutterDetector'
    """
    settings = load(path).get_params(deep=False)
    manifest = model_file.read_manifest(path)
    del manifest["state"]
    return {**manifest, "settings": settings}
