"""Kernel ridge regression that learns which directions matter: a recursive feature machine (Radhakrishnan et al.)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..rows import Rows
from ..splits import kfold
from ..technique import Need, Size, technique
from .contract import Fit, Learned, dense, link, standardised
from .logits import fit_logits

MOST_ROWS = 4000


def _distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    squares = a @ (-2 * b.T)
    squares += np.square(a).sum(axis=1)[:, None]
    squares += np.square(b).sum(axis=1)
    return np.sqrt(squares.clip(0, out=squares), out=squares)


def _laplace(distances: np.ndarray) -> np.ndarray:
    return np.exp(-distances)


def _logs(shares: np.ndarray) -> np.ndarray:
    """Logarithms of estimated class shares, which may stray below 0."""
    shares = np.hstack([1 - shares, shares]) if shares.shape[1] == 1 else shares
    return np.arcsinh(shares / 0.06)


@dataclass(frozen=True)
class Kernel:
    projection: np.ndarray
    points: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray
    n_classes: int
    slope: float = 1.0
    offsets: np.ndarray | float = 0.0

    def predict(self, rows: Rows) -> np.ndarray:
        points = dense(rows, np.float64) @ self.projection
        chunks = np.array_split(points, 1 + len(points) // 128)
        scores = np.vstack([_laplace(_distances(chunk, self.points)) @ self.weights for chunk in chunks])
        scores += self.intercept
        return link(_logs(scores) * self.slope + self.offsets, 3) if self.n_classes else scores


def _solve(gram: np.ndarray, targets: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights, and how unlikely the targets are under a Gaussian process with this noise."""
    gram = gram.copy()
    gram[np.diag_indices_from(gram)] += noise
    factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    weights = cho_solve(factor, targets, check_finite=False)
    return weights, float(np.log((targets * weights).sum() + 1e-12) + 2 * np.log(np.diag(factor[0])).mean())


def _learn_metric(
    matrix: np.ndarray, targets: np.ndarray, passes: int, width: float, rotate: bool
) -> tuple[np.ndarray, float]:
    """A projection that stretches the directions in which the fitted function changes, and the noise level."""
    projection, noise = np.eye(matrix.shape[1]), 0.1
    for remaining in range(passes, -1, -1):
        projection /= width * np.sqrt((matrix @ projection).var(axis=0).sum()) + 1e-9
        distances = _distances(points := matrix @ projection, points)
        gram = _laplace(distances)
        solutions = {n: _solve(gram, targets, np.array(n)) for n in (max(noise / 4, 1e-4), noise, noise * 4)}
        noise = min(solutions, key=lambda level: solutions[level][1])
        if remaining:
            decay = np.divide(gram, distances, out=np.zeros_like(gram), where=distances > 1e-5)
            slopes = [decay @ (w[:, None] * points) - (decay @ w)[:, None] * points for w in solutions[noise][0].T]
            gradients = np.vstack(slopes) @ projection.T
            outer = gradients.T @ gradients + 1e-12 * np.eye(len(projection))
            values, vectors = np.linalg.eigh(outer if rotate else np.diag(np.diag(outer)))
            projection = vectors * values.clip(0) ** 0.3
    return projection, noise


def _cost(size: Size) -> float:
    some, columns = min(size.rows, 1200), size.columns
    products = some * (some + columns) * (1 + size.outputs) + columns**2
    return 0.01 + 1.5e-7 * some**2 + 3e-10 * columns * products + 2e-8 * size.rows**2 + 2e-11 * size.rows**3


@technique(
    "train",
    needs=[Need(lambda rows: len(rows) <= MOST_ROWS, f"more than {MOST_ROWS:,} rows")],
    family="smooth",
    cost=_cost,
    space={"width": [0.5, 1.0, 2.0, 4.0], "passes": [0, 1, 2, 3], "rotate": [False, True]},
)
def kernel(rows: Rows, fit: Fit, passes: int = 2, width: float = 2.0, rotate: bool = False) -> Learned:
    """A Gaussian process with a Laplace kernel, whose distance is learned in `passes` passes."""
    rows = rows.sample(2 * MOST_ROWS, fit.seed)
    matrix = dense(rows, np.float64)
    targets, mean, deviation = standardised(rows)
    level = np.average(targets, axis=0, weights=rows.weight)
    targets = targets - level
    some = np.random.default_rng(fit.seed).permutation(len(rows))[:1200]
    projection, noise = _learn_metric(matrix[some], targets[some], passes, width, rotate)
    points = matrix @ projection
    gram = _laplace(_distances(points, points))
    noises = noise * (np.ones(len(rows)) if rows.weight is None else rows.weight.mean() / rows.weight.clip(1e-9))
    weights = _solve(gram, targets, noises)[0]
    machine = Kernel(projection, points, weights * deviation, level * deviation + mean, rows.n_classes)
    if not rows.n_classes:
        return Learned(machine)
    splits = kfold(rows.layout, 4, seed=0)[: 1 + 2000 // len(rows)]
    held = np.concatenate([split.held for split in splits])
    scores = np.vstack([gram[np.ix_(b, a)] @ _solve(gram[np.ix_(a, a)], targets[a], noises[a])[0] for a, b in splits])
    weight = None if rows.weight is None else rows.weight[held]
    slope, offsets = fit_logits(_logs(scores + level)[None], rows.y[held], weight)
    return Learned(replace(machine, slope=float(slope[0]), offsets=offsets))
