"""The dispatcher's table: wait, reset, or drive out."""

import numpy as np
import pandas as pd

from windml.arrays import Floats, Rows
from windml.faults.logs.read import described
from windml.faults.seconds import DAY, HOUR, to_seconds
from windml.faults.triage.cases import EDGES, WAIT, Cases
from windml.faults.triage.model import TriageModel
from windml.reporting.words import spell_duration

ASKED = {"over_1h": 2, "over_4h": 3, "again_24h": len(EDGES)}  # Their places among the questions.
LIKEST, SEARCHED, CHUNK = 3, 5000, 500  # Stoppages to list, to look through, and to take at once.


def triage_table(model: TriageModel, cases: Cases, log: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    """Return what `FaultForecaster.triage` describes, for some of the cases."""
    found = model.predict(cases, rows)
    found[:, : len(EDGES)] = _given_elapsed(
        found[:, : len(EDGES)], np.where(cases.is_open[rows], cases.lasted[rows], 0)
    )
    table = cases.table.iloc[rows].reset_index(drop=True)
    return table[["turbine", "start"]].assign(
        alarm=described(log.iloc[table["row"]]).to_numpy(),
        open=cases.is_open[rows],
        **{name: found[:, column] for name, column in ASKED.items()},
        similar=pd.Series(_likest(cases, rows), dtype=str),
    )


def _given_elapsed(outlasting: Floats, elapsed: Floats) -> Floats:
    """Divide by the probability of having lasted so long, which is 1 up to the first minute."""
    result = outlasting.copy()
    for row in np.flatnonzero(elapsed > WAIT):
        reached = np.exp(np.interp(np.log(elapsed[row]), np.log(EDGES), np.log(outlasting[row])))
        result[row] = (outlasting[row] / reached).clip(max=1)
    return result


def _likest(cases: Cases, rows: Rows) -> list[str]:
    """Describe the earlier stoppages whose first minute shares the most alarms with each."""
    table, tokens = cases.table, cases.tokens
    marks = cases.marks(tokens["token"][tokens["of_shower"]].unique().tolist())
    sizes, turbine = marks.sum(1), pd.factorize(table["turbine"])[0]
    start = to_seconds(table["start"])
    over = np.where(cases.is_open, np.inf, start + cases.lasted)
    texts = table["turbine"] + " on " + table["start"].dt.strftime("%Y-%m-%d") + ": "
    texts = (texts + pd.Series(cases.lasted).map(spell_duration)).tolist() if len(table) else []
    described_rows = []
    for chunk in np.split(rows, range(CHUNK, len(rows), CHUNK)) if len(rows) else []:
        past = np.arange(max(chunk[0] - SEARCHED, 0), chunk[-1] + 1)
        shared = (marks[chunk] @ marks[past].T).toarray()
        likeness = shared / (sizes[chunk, None] + sizes[past] - shared)
        # Only an hour later is it sure that a stoppage was over.
        allowed = (likeness > 0.25) & (over[past] + HOUR < start[chunk, None])
        allowed &= chunk[:, None] - past <= SEARCHED
        merit = likeness + 0.05 * (turbine[chunk, None] == turbine[past]) + 1e-9 * past
        for row, permitted, scores in zip(chunk, allowed, merit, strict=True):
            best = past[permitted][np.argsort(-scores[permitted])[:LIKEST]]
            again = (cases.answers[best, -1] == 1) & (over[best] + DAY < start[row])
            endings = np.where(again, ", then again within a day", "")
            described_rows.append(
                "; ".join(texts[n] + e for n, e in zip(best, endings, strict=True))
            )
    return described_rows
