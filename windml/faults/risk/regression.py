"""Logistic regression whose strength and trust are chosen on stretches of time it has not seen."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from windml.arrays import Flags, Floats

STRENGTHS = np.array([0.01, 0.1, 1.0])  # As scikit-learn's C.
FOLDS = 4
WHITENED = 48


def regress(
    features: sparse.csr_array, outcome: Flags, weights: Floats, seconds: Floats, horizon: float
) -> tuple[Floats, tuple[float, float]]:
    """Return coefficients, and the intercept and the fit's share against the base rate."""
    weights = weights / weights[outcome].mean()
    tests, trained = [], [weights]
    for start, end in pairwise(np.quantile(seconds, np.linspace(0, 1, FOLDS + 1))):
        # Moments within a horizon of the test stretch share its stops.
        train = (seconds < start - horizon) | (seconds > end + horizon)
        if 0 < outcome[train].sum() < train.sum():
            tests.append((seconds >= start) & (seconds <= end))
            trained.append(weights * train)
    with threadpool_limits(1, "blas"):  # Threads only slow down problems this small.
        whole, *folds = fit_together(features, outcome, np.array(trained))
    base = np.full(len(outcome), np.average(outcome, weights=weights))
    held_out = np.tile(base, (len(STRENGTHS), 1))
    for test, known, fitted in zip(tests, trained[1:], folds, strict=True):
        base[test] = np.average(outcome, weights=known)
        held_out[:, test] = expit(features[test] @ fitted[:, :-1].T + fitted[:, -1]).T
    departure, residual = held_out - base, outcome - base
    share = (departure * residual @ weights / (departure**2 @ weights + 1e-12)).clip(0, 1)
    best = np.argmin((residual - share[:, None] * departure) ** 2 @ weights)
    return whole[best, :-1], (whole[best, -1], share[best])


def fit_together(features: sparse.csr_array, outcome: Flags, weights: Floats) -> Floats:
    """Return coefficients on (row of weights, strength, feature), with the intercept last.

    All are solved as one problem, so that they share each pass over the features.
    """
    inputs = sparse.hstack([features, np.ones((len(outcome), 1))], format="csr", dtype=np.float32)
    rates = weights @ outcome / weights.sum(1)
    penalties = np.r_[np.ones(features.shape[1]), 0] / STRENGTHS[:, None]
    evened = _preconditioner(inputs, weights * (outcome - rates[:, None]) ** 2, penalties)
    start = np.zeros((len(weights), *penalties.shape))
    start[..., -1] = logit(rates)[:, None]
    each_weight = weights.T.repeat(len(STRENGTHS), 1).astype(np.float32)
    signed = sparse.csr_array(inputs * np.where(outcome, -1, 1).astype(np.float32)[:, None])

    def loss(steps: Floats) -> tuple[float, Floats]:
        coefficients = start + evened(steps.reshape(start.shape))
        columns = coefficients.reshape(-1, inputs.shape[1]).T.astype(np.float32)
        odds = np.exp((signed @ columns).clip(max=80))  # Of the wrong answer.
        slopes = (signed.T @ (each_weight * odds / (1 + odds))).T.reshape(start.shape)
        pull = penalties * coefficients
        total = (each_weight * np.log1p(odds)).sum(dtype=float) + np.vdot(pull, coefficients) / 2
        return float(total), evened(slopes + pull).ravel()

    how = {"gtol": 0.1, "ftol": 3e-5, "maxiter": 200, "maxcor": 5}
    found = optimize.minimize(loss, np.zeros(start.size), method="L-BFGS-B", jac=True, options=how)
    return start + evened(found.x.reshape(start.shape))


def _preconditioner(
    inputs: sparse.csr_array, curvatures: Floats, penalties: Floats
) -> Callable[[Floats], Floats]:
    """Return a symmetric map under which the loss curves about equally in all directions.

    The commonest features go together, so they are whitened. The rest are only scaled.
    """
    common = np.argsort(-np.bincount(inputs.indices), kind="stable")[:WHITENED]
    dense = inputs[:, common].toarray()
    blocks = np.array([dense.T * each @ dense for each in curvatures])
    values, vectors = np.linalg.eigh(blocks[:, None] + [np.diag(p[common]) for p in penalties])
    whitening = vectors / np.sqrt(values)[..., None, :] @ vectors.mT
    scale = 1 / np.sqrt((curvatures @ inputs.power(2))[:, None] + penalties)

    def evened(steps: Floats) -> Floats:
        result = scale * steps
        result[..., common] = (whitening @ steps[..., common, None])[..., 0]
        return result

    return evened
