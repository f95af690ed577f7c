"""Fault forecasting on the real EDP and Enercon logs, and on generated ones."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pandas as pd

from benchmarks.measure import show, show_spread, timed
from benchmarks.peers import keras_gru
from windml import faults
from windml.datasets import data_home
from windml.errors import DataWarning

EDP = data_home() / "alarms/edp/wind-farm-1-logs-testing.csv"
ENERCON = data_home() / "alarms/enercon/status_data_wec.csv"
KELMARSH, BAITA = data_home() / "alarms/kelmarsh", data_home() / "alarms/baita"
BAITA_STOPS = ["故障", "跳闸", "触发", "紧急"]
LATEST = 40_000  # Events of each long log, on more of which Keras would take an hour.
EDP_STOPS = ["^(Stop|Pause|Emergency) #"]
EDP_MANUAL = ["keyboard", "over RCS", "Key switch", "Remote Reboot", "SERVICE state"]
SHOWN = ("macro_f1", "actionable_f1", "accuracy")

warnings.simplefilter("ignore", DataWarning)


def _collapse(log):
    return log[log.code != log.groupby("turbine").code.shift()].reset_index(drop=True)


def protocol_log():
    """Return the EDP log with numbers masked, repeats collapsed and codes seen 30 times."""
    log = faults.read_log(EDP)
    log = log.assign(code=log.message.str.replace(r"\s*-?\d+(\.\d+)?", "", regex=True))
    log = _collapse(log[["turbine", "time", "code"]])
    return _collapse(log[log.groupby("code").code.transform("size") >= 30])


def real_logs():
    """Return the four real logs, with repeats collapsed."""
    logs = {"EDP": protocol_log()}
    for name, path in (("Enercon", ENERCON), ("Kelmarsh", KELMARSH), ("baita", BAITA)):
        log = _collapse(faults.read_log(path)[["turbine", "time", "code"]])
        logs[name] = log.tail(LATEST).reset_index(drop=True)
    return logs


def _compare(log, seed, keras_process, models, tiny):
    """Score the Keras recipe, the baselines and some models on the last tenth of a log."""
    train_end, test_start = (log.time.searchsorted(log.time[int(f * len(log))]) for f in (0.8, 0.9))
    since = log.time[test_start]
    rows, predicted, (seconds, *_) = keras_process.submit(
        keras_gru.run, log, train_end, test_start, seed, tiny
    ).result()
    notice = log.groupby("turbine").time.diff()
    tested = {"actual": log.code[rows], "predicted": predicted, "notice": notice[rows]}
    results = {
        "Keras recipe": {**faults.score_predictions(pd.DataFrame(tested)), "training_s": seconds}
    }
    for name, model in models.items():
        model.set_params(random_state=seed)
        if name == "default":
            baselines = faults.evaluate(model, log, since=since).scores.set_index("method")[1:]
            results |= baselines.to_dict("index")
        _, seconds = timed(lambda model=model: model.fit(log[:test_start]))
        results[name] = {
            **faults.score_predictions(model.backtest(log, since)),
            "training_s": seconds,
        }
    for name, scores in results.items():
        yield {
            "method": name,
            **{key: scores[key] for key in (*SHOWN, "training_s") if key in scores},
        }


def quality(seeds, tiny=False):
    """Compare next-event prediction with the article's recipe in Keras."""
    logs = {"EDP": protocol_log()[:600]} if tiny else real_logs()
    models = {"default": faults.FaultForecaster()}
    with ProcessPoolExecutor(1, get_context("spawn")) as keras:
        for name, log in logs.items():
            paper = {"paper": faults.FaultForecaster.paper(min_count=1)} if name == "EDP" else {}
            for model in (models | paper).values() if tiny else ():
                model.set_params(epochs=1)
            rows = [
                row for seed in seeds for row in _compare(log, seed, keras, models | paper, tiny)
            ]
            show_spread(
                f"{name}, real: {len(log)} events, {log.code.nunique()} codes", rows, "method"
            )


def triage(seeds, tiny=False):
    """Train on each long log up to a day, and triage its later stoppages."""
    cases = {
        "Kelmarsh": (KELMARSH, "2019-07-01", None),
        "baita": (BAITA, "2018-07-01", BAITA_STOPS),
    }
    for name, (path, since, stops) in list(cases.items())[: 1 if tiny else 2]:
        log = faults.read_log(path)
        scores = [faults.backtest_triage(log, since, stops=stops, random_state=s) for s in seeds]
        show_spread(f"{name}, real, from {since}", pd.concat(scores), "question")


def risk(seeds, tiny=False):
    """Backtest the risk of a stop, with the one seed that the command line uses."""
    edp = faults.read_log(EDP)
    cases = {
        "EDP, real, all stops": (edp, {"stops": EDP_STOPS}),
        "EDP, real, without manual stops": (edp, {"stops": EDP_STOPS, "exclude": EDP_MANUAL}),
        "Enercon, real": (faults.read_log(ENERCON), {}),
        "Kelmarsh, real": (KELMARSH, {}),
        "baita, real": (BAITA, {"stops": BAITA_STOPS}),
        "Simulated": (faults.simulate_log(5, 180, random_state=1), {"exclude": "Manual stop"}),
    }
    for name, (log, settings) in list(cases.items())[: 2 if tiny else None]:
        if tiny:
            log = log[log.time < log.time[0] + pd.Timedelta("12D")]
            settings = {**settings, "horizons": "6h", "n_origins": 1}
        result = faults.backtest_risk(log, **settings)
        show(name, [row.dropna().to_dict() for _, row in result.scores.iterrows()])
        print(*result.verdicts, sep="\n")
