"""The few numbers that turn scores into probabilities."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

MOST_CELLS = 250_000
"""Rows times classes. More would only take time."""


def fit_logits(
    scores: np.ndarray, y: np.ndarray, weight: np.ndarray | None, *, shrink: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Weights w >= 0 and class offsets b that minimise the log loss of softmax(sum of w[i] * scores[i] + b).

    `scores` has a table of rows by classes for each source. `shrink` penalises the offsets, in rows' worth.
    """
    # Every few rows of each class, so that the classes keep their rates.
    some = np.sort(np.argsort(y, kind="stable")[:: 1 + scores[0].size // MOST_CELLS])
    scores, y, weight = scores.take(some, axis=1), y[some], None if weight is None else weight[some]
    sources, size, classes = scores.shape
    share = np.full(size, 1 / size) if weight is None else weight / weight.sum()
    truth = np.arange(size), y

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, offsets = parameters[:sources], parameters[sources:]
        errors = softmax(np.tensordot(weights, scores, 1) + offsets, axis=1)
        surprise = -share @ np.log(errors[truth] + 1e-300)
        errors[truth] -= 1
        errors *= share[:, None]
        penalty = np.concatenate([0.01 * weights, shrink * offsets]) / size
        gradient = np.concatenate([np.tensordot(scores, errors, 2), errors.sum(axis=0)])
        return penalty @ parameters / 2 + surprise, gradient + penalty

    start = np.concatenate([np.full(sources, 1 / sources), np.zeros(classes)])
    bounds = [(0, None)] * sources + [(None, None)] * classes
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 40, "ftol": 1e-6}).x
    return found[:sources], found[sources:]
