"""The clutter models, trained with the radars held out in five folds, and the shipped ones.

``python -m benchmarks.clutter_folds`` writes the shipped weights. The folds take long, so they are
kept in, and taken from, the folder that ``WINDML_FOLDS`` names, if it is set.
"""

import os
from functools import cache
from pathlib import Path

import pandas as pd

import windml
from benchmarks.clutter import TURBINES
from windml import clutter, splits
from windml.datasets import data_home

FOLDERS, REACH = ("nexrad", "nexrad_more"), 230e3
# The farms across Lake Erie are missing from the table, and would be learned as clean.
NEVER_TRAINED_ON = "KCLE"
STEPS = {clutter.ClutterDetector: 4000, clutter.ClutterEstimator: 3000}


class Folds:
    """Both folders' sweeps, and for each radar the models that have not seen it."""

    def __init__(self, seed, tiny=False):
        self.seed, self.tiny = seed, tiny
        if tiny:
            self.sweeps, self.turbines = clutter.simulate_scans(2)
            names = [sweep.source for sweep in self.sweeps]
            self.about = pd.DataFrame({"folder": "simulated", "clutter": "clear"}, names)
        else:
            tables = [pd.read_csv(data_home() / f / "scans.csv").assign(folder=f) for f in FOLDERS]
            self.about = pd.concat(tables).set_index("file")
            self.turbines = clutter.read_turbines(TURBINES)
            self.sweeps = [
                clutter.read_sweep(data_home() / folder / file).sel(range=slice(REACH)).copy(True)
                for file, folder in self.about.folder.items()
            ]
        sites = pd.Series([sweep.site for sweep in self.sweeps])
        folds = splits.by_group(sites, n_splits=2 if tiny else 5)
        self.fold_of = {site: n for n, (_, test) in enumerate(folds) for site in sites[test]}
        self.model = cache(self._model)

    def named(self, start):
        """Return the first sweep whose file's name starts so."""
        return next(sweep for sweep in self.sweeps if sweep.source.startswith(start))

    def _model(self, kind, fold):
        """Train without a fold's radars, or for the fold None on all."""
        folder = None if self.tiny else os.environ.get("WINDML_FOLDS")
        kept = folder and Path(folder, f"{kind.__name__}.{self.seed}.{fold}.windml")
        if kept and kept.exists():
            return windml.load(kept)
        usable = [sweep for sweep in self.sweeps if sweep.site != NEVER_TRAINED_ON]
        model = kind(steps=2 if self.tiny else STEPS[kind], random_state=self.seed)
        model.fit([sweep for sweep in usable if self.fold_of[sweep.site] != fold], self.turbines)
        if kept:
            model.save(kept)
        return model

    def detect(self, sweep, turbines=None):
        """Detect with the models that have not seen the sweep's radar."""
        fold = self._fold(sweep)
        estimator = self.model(clutter.ClutterEstimator, fold)
        detector = self.model(clutter.ClutterDetector, fold)
        return detector.detect(sweep, turbines, estimator=estimator)

    def repair(self, sweep, turbines):
        """Repair with the models that have not seen the sweep's radar."""
        estimator = self.model(clutter.ClutterEstimator, self._fold(sweep))
        return clutter.repair(sweep, self.detect(sweep, turbines), estimator=estimator)

    def _fold(self, sweep):
        return self.fold_of.get(sweep.site, 0)

    def choose_thresholds(self):
        """Give each fold's detector the threshold that does best at the other folds' radars.

        Returns the scored blocks of all scans.
        """
        parts = [clutter.score_blocks(self.detect(s), s, self.turbines) for s in self.sweeps]
        blocks = pd.concat(parts, ignore_index=True)
        folds = blocks.site.map(self.fold_of)
        for fold in folds.unique():
            threshold = best_threshold(blocks[folds != fold])
            self.model(clutter.ClutterDetector, fold).threshold_ = threshold
            blocks.loc[folds == fold, "flagged"] = blocks.probability > threshold
        return blocks


def best_threshold(blocks):
    """Return the threshold of best CSI."""
    return clutter.Evaluation("", blocks[blocks.site != NEVER_TRAINED_ON]).best_threshold()


def write_shipped_weights():
    """Train on all radars, and take the detector's threshold from the folds."""
    folds, package = Folds(0), Path(__file__).parents[1] / "windml/clutter"
    folds.model(clutter.ClutterEstimator, None).save(package / "correction/pretrained.windml")
    detector = folds.model(clutter.ClutterDetector, None)
    detector.threshold_ = best_threshold(folds.choose_thresholds())
    detector.save(package / "network/pretrained.windml")


if __name__ == "__main__":
    write_shipped_weights()
