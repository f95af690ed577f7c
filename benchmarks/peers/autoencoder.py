"""Fraunhofer's EnergyFaultDetector. It needs an older numpy, and so an environment of its own.

Usage: ``python autoencoder.py FOLDER``. One model for each turbine learns from ``train.parquet``.
For each ``case-NAME.parquet``, ``scores-NAME.parquet`` gets the anomaly scores, and ``seconds.txt``
gets the time of training.
"""

import sys
import time
from pathlib import Path

import pandas as pd
from energy_fault_detector import FaultDetector
from energy_fault_detector.config import generate_quickstart_config


def _sensors(rows):
    return rows.set_index("time").drop(columns=["turbine", "normal"], errors="ignore")


def main(folder):
    """Train with the package's own quick-start settings, and score each case."""
    train, models, start = pd.read_parquet(folder / "train.parquet"), {}, time.perf_counter()
    angles = [name for name in train if "Dir" in name]
    for turbine, rows in train.groupby("turbine"):
        config = generate_quickstart_config(angle_columns=angles)
        models[turbine] = FaultDetector(config=config, model_directory=str(folder / "models"))
        models[turbine].fit(_sensors(rows), rows.set_index("time").normal, save_models=False)
    (folder / "seconds.txt").write_text(str(time.perf_counter() - start))
    for case in folder.glob("case-*.parquet"):
        scores = {
            turbine: models[turbine].predict_anomaly_score(_sensors(rows))
            for turbine, rows in pd.read_parquet(case).groupby("turbine")
        }
        pd.DataFrame(scores).to_parquet(folder / case.name.replace("case", "scores"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
