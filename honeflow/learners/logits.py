"""The few numbers that turn scores into probabilities."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax


def fit_logits(
    scores: np.ndarray, y: np.ndarray, weight: np.ndarray | None, *, shrink: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Weights w >= 0 and class offsets b that minimise the log loss of softmax(sum of w[i] * scores[i] + b).

    `scores` has a table of rows by classes for each source. `shrink` penalises the offsets, in rows' worth.
    """
    sources, size, classes = scores.shape
    share = np.full(size, 1 / size) if weight is None else weight / weight.sum()
    truth = np.eye(classes)[y]

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights, offsets = parameters[:sources], parameters[sources:]
        logs = log_softmax(np.tensordot(weights, scores, 1) + offsets, axis=1)
        errors = (np.exp(logs) - truth) * share[:, None]
        penalty = np.concatenate([0.01 * weights, shrink * offsets]) / size
        gradient = np.concatenate([np.tensordot(scores, errors, 2), errors.sum(axis=0)])
        return penalty @ parameters / 2 - share @ logs[np.arange(size), y], gradient + penalty

    start = np.concatenate([np.full(sources, 1 / sources), np.zeros(classes)])
    bounds = [(0, None)] * sources + [(None, None)] * classes
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 40, "ftol": 1e-6}).x
    return found[:sources], found[sources:]
