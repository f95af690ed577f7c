"""The health monitor on EDP's real SCADA data, beside boosted trees and EnergyFaultDetector.

That peer runs if ``EFD_PYTHON`` names the Python of an environment that has it.
"""

import os
import subprocess
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from benchmarks.measure import cold_module, run_here, show, timed
from windml import faults
from windml.datasets import data_home

DATA, SINCE = data_home() / "scada/edp", pd.Timestamp("2017-06-01", tz="UTC")
DAY, PRODUCING = pd.Timedelta(days=1), 40
GEARBOX, DEGREES, DRIFT_DAYS, HELD_DAYS = ["Gear_Oil_Temp_Avg", "Gear_Bear_Temp_Avg"], 4, 14, 28
NOTICE = 60 * DAY  # An alert so long before a failure, or a week after it, is about it.
PARTS = {"GEARBOX": "Gear_", "GENERATOR": "Gen_", "TRANSFORMER": "HVTrafo", "HYDRAULIC": "Hyd_"}


def read():
    """Return the signals, and the logbook."""
    scada = faults.read_scada(DATA / "signals.parquet", signals=True).drop(columns="end")
    logbook = faults.read_log(sorted(DATA.glob("htw-failures-*.csv")))
    return scada, logbook[logbook.turbine.isin(scada.turbine.unique())]


def errors(model, scada, since):
    """Return the mean absolute errors of the temperatures after a time, while producing."""
    producing = scada[scada.power > PRODUCING]
    present = producing[model.conditions_].assign(turbine=producing.turbine.astype("category"))
    known = producing.time < since
    ours, rows = model.predict(scada).loc[producing.index[~known]], []
    for signal in model.signals_:
        trees = HistGradientBoostingRegressor(random_state=0).fit(
            present[known], producing[signal][known]
        )
        found = {"windml": ours[signal], "trees": trees.predict(present[~known])}
        rows.append(
            {name: (producing[signal][~known] - each).abs().mean() for name, each in found.items()}
        )
    means = pd.DataFrame(rows).mean()
    return {**means, "ratio": means.windml / means.trees}


def planted(scada, logbook, since):
    """Yield a turbine, some starts, and the data in which its gearbox drifts from each."""
    last = scada.time.max() - HELD_DAYS * DAY
    for turbine, delay in product(sorted(scada.turbine.unique()), (5, 35, 65)):
        failed = logbook.time[(logbook.turbine == turbine) & (logbook.component == "GEARBOX")]
        starts = pd.date_range(since + delay * DAY, last, freq="90D")
        starts = [s for s in starts if not (failed - s).between(-30 * DAY, NOTICE).any()]
        changed = scada.copy()
        for start in starts:
            days = (scada.time - start) / DAY
            rise = DEGREES * (days / DRIFT_DAYS).clip(0, 1) * (days < HELD_DAYS)
            changed[GEARBOX] = changed[GEARBOX].add(rise * (scada.turbine == turbine), axis=0)
        yield turbine, starts, changed


def about(alerts, failure):
    """Mark the alerts of a failure's turbine, time and part. A peer's name no signal."""
    is_near = alerts.start.between(failure.time - NOTICE, failure.time + 7 * DAY)
    part = PARTS[failure.component.split("_")[0]]
    is_part = alerts.signal.str.startswith(part) if "signal" in alerts else True
    return (alerts.turbine == failure.turbine) & is_near & is_part


def false_alerts(alerts, logbook):
    """Return the alerts that are about no logged failure."""
    return alerts[~np.any([about(alerts, each) for each in logbook.itertuples()], axis=0)]


def peer_alerts(scores, limit):
    """Raise alerts from anomaly scores as windml does, by the median of eight six-hour means."""
    rows = []
    for turbine, own in scores.items():
        lasting = own.resample("6h", label="right").mean().dropna().rolling(8).median()
        over = lasting.index[lasting > limit].to_series()
        rows += [(turbine, start) for start in over[~(over.diff() <= 3 * DAY)]]
    return pd.DataFrame(rows, columns=["turbine", "start"]).astype({"start": scores.index.dtype})


def run_peer(scada, logbook, since, cases):
    """Return the peer's seconds of training, and its scores on the true data and on each case."""
    train = scada[scada.time < since].assign(normal=True)
    for failure in logbook[logbook.time < since].itertuples():
        is_near = (train.time - failure.time).between(-30 * DAY, 2 * DAY)
        train.loc[is_near & (train.turbine == failure.turbine), "normal"] = False
    with tempfile.TemporaryDirectory() as name:
        train.to_parquet((folder := Path(name)) / "train.parquet")
        tables = [scada, *(table[table.turbine == turbine] for turbine, _, table in cases)]
        for number, table in enumerate(tables):
            tested = table[(table.time >= since) & (table.power > PRODUCING)]
            tested.to_parquet(folder / f"case-{number}.parquet")
        script = Path(__file__).parent / "peers/autoencoder.py"
        subprocess.run(
            [os.environ["EFD_PYTHON"], script, folder], check=True, capture_output=True, cwd=folder
        )
        scores = [pd.read_parquet(folder / f"scores-{n}.parquet") for n in range(len(tables))]
        return float((folder / "seconds.txt").read_text()), scores


def summarise(true, drifting, cases, logbook, years):
    """Score a method by its alerts on the true data and on each case."""
    delays = [
        ((found.start[(found.turbine == turbine) & (found.start > start)].min() - start) / DAY)
        for found, (turbine, starts, _) in zip(drifting, cases, strict=True)
        for start in starts
    ]
    delays = pd.Series(delays, dtype=float).fillna(HELD_DAYS).clip(upper=HELD_DAYS)
    return {
        "false alerts a turbine-year": len(false_alerts(true, logbook)) / years,
        "drifts": len(delays),
        "found in time": (delays <= DRIFT_DAYS).mean(),
        f"median days, of {HELD_DAYS} at most": delays.median(),
    }


def notices(alerts, failures):
    """Say for each failure how many days before it the first alert came."""
    for failure in failures.itertuples():
        days = (failure.time - alerts.start[about(alerts, failure)].min()) / DAY
        yield f"{days:.1f} days" if days > 0 else "missed"


def compare(scada, logbook, since, model, tiny=False):
    """Train before a time, and print all figures for the rest."""
    known = scada[scada.time < since]
    seconds = timed(partial(model.fit, known, logbook=logbook[logbook.time < since]))[1]
    show("Mean absolute error in °C, real", [errors(model, scada, since)])
    cases = list(planted(scada, logbook, since))[: 1 if tiny else None]
    years = scada.turbine.nunique() * (scada.time.max() - since) / (365 * DAY)
    true = model.alerts(scada, since).query("start >= @since")
    drifting = [model.alerts(table, since).query("signal in @GEARBOX") for *_, table in cases]
    rows = [
        {
            "method": "windml",
            **summarise(true, drifting, cases, logbook, years),
            "training s": seconds,
        }
    ]
    failures = logbook[logbook.time.between(since, scada.time.max())]
    listed = failures[["turbine", "time", "message"]].assign(windml=list(notices(true, failures)))
    if "EFD_PYTHON" in os.environ and not tiny:
        seconds, (scores, *planted_scores) = run_peer(scada, logbook, since, cases)
        allowed = len(false_alerts(true, logbook))
        # Its limit is set on the test itself: the lowest before it has more false alerts than ours.
        best = scores.stack().max()
        for share in np.arange(0.999, 0.5, -0.005):
            limit = scores.stack().quantile(share)
            if len(false_alerts(peer_alerts(scores, limit), logbook)) > allowed:
                break
            best = limit
        theirs, *drifting = (peer_alerts(each, best) for each in (scores, *planted_scores))
        scored = summarise(theirs, drifting, cases, logbook, years)
        rows.append({"method": "EnergyFaultDetector", **scored, "training s": seconds})
        listed["EnergyFaultDetector"] = list(notices(theirs, failures))
    show("Real signals, with planted drifts", rows)
    if not tiny:
        show("The real failures", listed.astype({"time": str}))
        show("The false alerts", false_alerts(true, logbook).astype({"start": str, "end": str}))


def quality(seeds, tiny=False):
    """Train before June 2017, and test after."""
    scada, logbook = read()
    settings = {"signals": GEARBOX, "steps": 10} if tiny else {}
    if tiny:
        scada = scada[scada.time.between(SINCE - 60 * DAY, SINCE + 40 * DAY)]
    for seed in seeds:
        compare(scada, logbook, SINCE, faults.HealthMonitor(**settings, random_state=seed), tiny)


def memory(seeds, tiny=False):
    """Run the command on a file of about 100 turbine-years, made of copies of the real turbines."""
    scada = read()[0]
    scada = scada[scada.time >= SINCE + (150 if tiny else 0) * DAY]
    copies = [scada.assign(turbine=scada.turbine + f"-{n}") for n in range(1 if tiny else 43)]
    with tempfile.TemporaryDirectory() as folder:
        pd.concat(copies).to_parquet(path := f"{folder}/scada.parquet")
        command = "windml", "faults", "health", path, "-o", f"{folder}/out"
        seconds, peak = (run_here if tiny else cold_module)(*command)
    years = len(copies) * len(scada) / 144 / 365
    show("Training and assessing", [{"turbine-years": years, "s": seconds, "MB": peak}])
