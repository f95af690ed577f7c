"""Reading logs, training and forecasting."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import pandas as pd

from benchmarks.faults import EDP, KELMARSH, protocol_log
from benchmarks.peers import keras_gru, logs
from benchmarks.speed.race import benchmark, cold, warm
from windml import faults

GERMAN = {"sep": ";", "date_format": "%d.%m.%Y %H:%M:%S"}


def _repeated(log, rows):
    """Let a real log happen again and again, until it has so many rows."""
    span = log.time.max() - log.time.min() + pd.Timedelta(days=1)
    times = {name: log[name].dt.tz_localize(None) for name in ("time", "end")}
    later = (
        log.assign(**{name: each + turn * span for name, each in times.items()})
        for turn in range(-(-rows // len(log)))
    )
    return pd.concat(later).head(rows)


@benchmark
def run(scratch, tiny):
    """Faults: real logs where they are named, and else simulated ones."""
    whole = protocol_log()
    for length in [500] if tiny else [4000, len(whole)]:
        log = whole[-length:].reset_index(drop=True)
        size, ends = f"{len(log):,} events", [int(share * len(log)) for share in (0.8, 0.9)]
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            *_, keras_seconds = process.submit(keras_gru.run, log, *ends, 0, tiny).result()
        training, forecast, backtest = keras_seconds
        model = faults.FaultForecaster(random_state=0)
        yield warm("train", size, partial(model.fit, log[: ends[1]]), training)
        yield warm("forecast", size, partial(model.forecast, log), forecast)
        every = partial(model.backtest, log, log.time[0], refit=False)
        yield warm("predict every event", size, every, backtest)

    path, model = scratch / "log.csv", scratch / "model.windml"
    for name, source in {"EDP": EDP, "Kelmarsh": KELMARSH}.items():
        log = _repeated(faults.read_log(source), 1000 if tiny else 1_000_000)
        log.to_csv(path, index=False)
        ours, peer = partial(faults.read_log, path), partial(logs.read, path)
        yield warm(f"read, ISO, {name}", f"{len(log):,} rows", ours, peer)
    yield cold("train, with backtests", "Kelmarsh", ["faults", "train", path, "-o", model])
    for days in [3] if tiny else [2, 180, 1800]:
        log = faults.simulate_log(3 if tiny else 100, days)
        size = f"{len(log):,} rows"
        for spelling, how in {"day first": GERMAN, "ISO": {}}.items():
            log.assign(time=log.time.dt.tz_localize(None)).to_csv(path, index=False, **how)
            ours, peer = partial(faults.read_log, path), partial(logs.read, path, **how)
            yield warm(f"read, {spelling}", size, ours, peer)
        yield cold("train, with backtests", size, ["faults", "train", path, "-o", model])
        yield cold("forecast and risk", size, ["faults", "forecast", path, "--model", model])
