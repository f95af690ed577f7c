"""The probabilities that a stoppage outlasts some durations, and that another follows it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from windml.arrays import Floats, Rows
from windml.core.model_file import Arrays, State, take
from windml.core.trees import Trees
from windml.faults.seconds import DAY, to_seconds
from windml.faults.triage.boosting import boost
from windml.faults.triage.cases import EDGES, N_NUMBERS, Cases

QUESTIONS = len(EDGES) + 1  # Outlasting each edge, and stopping again.
MAX_CASES, MAX_TOKENS, TREE_TOKENS = 20_000, 2000, 300
MIN_CASES = 60  # With fewer, each first alarm's own rate is the answer.
RATE_CASES = 400  # With so many, that rate and the learned models count alike.
TREE_SHARE, STRENGTH, NUMBER_SCALE = 0.7, 0.06, 0.3
MEMORY = 120 * DAY  # Crews and spares change, so older stoppages weigh less.


@dataclass(frozen=True)
class TriageModel:
    """Boosted trees and logistic regressions, pulled towards each first alarm's own rates."""

    alarms: list[str]
    tokens: list[str]
    arrays: Arrays

    @classmethod
    def fit(cls, cases: Cases, seed: int) -> Self:
        """Learn from the latest stoppages. Each teaches only the answers that are known."""
        rows = np.arange(len(cases.table))[-MAX_CASES:]
        known, answers = ~np.isnan(cases.answers[rows]), np.nan_to_num(cases.answers[rows])
        base = (answers.sum(0) + 0.5) / (known.sum(0) + 1)
        which, alarms = pd.factorize(cases.table["first_alarm"].iloc[rows])
        members = sparse.csr_array(
            (np.ones(len(rows)), (which, np.arange(len(rows)))), (len(alarms) + 1, len(rows))
        )
        arrays = {"rates": (members @ answers + 2 * base) / (members @ known + 2)}
        if len(rows) < MIN_CASES:
            return cls(alarms.tolist(), [], arrays)
        counts = cases.tokens["token"][cases.tokens["case"] >= rows[0]].value_counts()
        tokens = counts.index[counts >= 3][:MAX_TOKENS].tolist()
        numbers = cases.numbers[rows].astype(float)
        arrays |= {"scaling": np.array([numbers.mean(0), numbers.std(0) + 1e-3])}
        arrays |= {"trust": np.array(len(rows) / (len(rows) + RATE_CASES))}
        wide, narrow = cls([], tokens, arrays).features(cases, rows)
        start = to_seconds(cases.table["start"].iloc[rows])
        weights = known * (0.6 + 1.2 * np.exp((start - start[-1]) / MEMORY))[:, None]
        trees, arrays["leaves"] = boost(narrow, answers, weights, logit(base), seed)
        arrays["linear"] = _regress(wide, answers, weights, base)
        return cls(alarms.tolist(), tokens, arrays | trees.arrays())

    def features(self, cases: Cases, rows: Rows) -> tuple[sparse.csr_array, Floats]:
        """Return the regressions' sparse inputs, and the trees' dense ones."""
        marks = cases.marks(self.tokens)[rows]
        mean, deviation = self.arrays["scaling"]
        numbers = NUMBER_SCALE * ((cases.numbers[rows] - mean) / deviation).clip(-5, 5)
        narrow = np.hstack([numbers, marks[:, :TREE_TOKENS].toarray()], dtype=np.float32)
        return sparse.hstack([sparse.csr_array(numbers), marks], format="csr"), narrow

    def rates(self, cases: Cases, rows: Rows) -> Floats:
        """Return the rates of each stoppage's first alarm, on (case, question)."""
        which = pd.Index(self.alarms).get_indexer(cases.table["first_alarm"].iloc[rows])
        return self.arrays["rates"][which]  # The last row is for an unknown alarm.

    def predict(self, cases: Cases, rows: Rows) -> Floats:
        """Return the probabilities one minute after each first alarm, on (case, question)."""
        found, arrays = self.rates(cases, rows), self.arrays
        if "trust" in arrays and len(rows):
            wide, narrow = self.features(cases, rows)
            trees = Trees.from_arrays(arrays, narrow.shape[1])
            sums = np.column_stack([trees.total(narrow, leaves) for leaves in arrays["leaves"]])
            boosted = expit(logit(arrays["rates"][-1]) + sums)
            linear = expit(wide @ arrays["linear"][:-1] + arrays["linear"][-1])
            found += arrays["trust"] * (TREE_SHARE * boosted + (1 - TREE_SHARE) * linear - found)
        found[:, : len(EDGES)] = np.minimum.accumulate(found[:, : len(EDGES)], axis=1)
        return found

    def pack(self) -> tuple[State, Arrays]:
        """Return what `unpack` takes."""
        arrays = {f"triage.{name}": array for name, array in self.arrays.items()}
        return {"alarms": self.alarms, "tokens": self.tokens}, arrays

    @classmethod
    def unpack(cls, state: State, stored: Arrays) -> Self:
        """Take a stored model, after checking its shapes."""
        alarms, tokens = list(state["alarms"]), list(state["tokens"])
        own = {n.removeprefix("triage."): a for n, a in stored.items() if n.startswith("triage.")}
        shapes: dict[str, tuple[int, ...]] = {"rates": (len(alarms) + 1, QUESTIONS)}
        if "trust" in own:
            trees = Trees.from_arrays(own, N_NUMBERS + min(len(tokens), TREE_TOKENS))
            take(own, "leaves", np.float32, (QUESTIONS, len(trees.feature)))
            shapes |= {"trust": (), "scaling": (2, N_NUMBERS)}
            shapes |= {"linear": (N_NUMBERS + len(tokens) + 1, QUESTIONS)}
        for name, shape in shapes.items():
            take(own, name, np.float64, shape)
        if not (pd.Index(alarms).is_unique and pd.Index(tokens).is_unique):
            raise ValueError("the triage lists a code twice")
        return cls(alarms, tokens, own)


def _regress(features: sparse.csr_array, answers: Floats, weights: Floats, base: Floats) -> Floats:
    """Return coefficients on (feature, question), with the intercepts last."""
    from sklearn.linear_model import LogisticRegression

    linear = np.r_[np.zeros((features.shape[1], QUESTIONS)), logit(base)[None]]
    with threadpool_limits(1, "blas"):
        for column, (answer, weight) in enumerate(zip(answers.T, weights.T, strict=True)):
            if min(answer @ weight, (1 - answer) @ weight) >= 3:
                fitted = LogisticRegression(C=STRENGTH, max_iter=300).fit(features, answer, weight)
                linear[:, column] = np.r_[fitted.coef_[0], fitted.intercept_]
    return linear
