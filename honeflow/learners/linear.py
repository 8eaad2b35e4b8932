"""Linear models, and the baseline, which is one without columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import ElasticNet, LinearRegression, LogisticRegression, Ridge

from ..rows import Rows
from ..technique import Size, technique
from ..techniques.columns import CLASSIFICATION, REGRESSION
from .contract import Fit, Learned, dense, link, standardised, training_loss


def _design(rows: Rows) -> Any:
    matrix = dense(rows, np.float64)
    if rows.terms is None:
        return matrix
    # Columns are shrunk beside terms, which need a far weaker penalty.
    return sparse.hstack([sparse.csr_matrix(matrix * _BESIDE_TERMS), rows.terms], format="csr", dtype=np.float64)


_BESIDE_TERMS = 0.5


@dataclass(frozen=True)
class Linear:
    weights: np.ndarray
    """A row for each column and then each term; none at all for the baseline."""
    intercept: np.ndarray
    n_classes: int

    def predict(self, rows: Rows) -> np.ndarray:
        scores = _design(rows) @ self.weights if len(self.weights) else np.zeros((len(rows), 1))
        return link(scores + self.intercept, self.n_classes)

    def per_column(self, rows: Rows) -> np.ndarray:
        return self.weights[: len(rows.columns)] * (1 if rows.terms is None else _BESIDE_TERMS)


@technique("train", cost=lambda size: 0.0)
def dummy(rows: Rows, fit: Fit) -> Learned:
    """The baseline: the class rates, or the mean."""
    if rows.n_classes:
        logs = np.log(np.bincount(rows.y, rows.weight, rows.n_classes) + 1e-3)
        intercept = np.diff(logs) if rows.n_classes == 2 else logs
    else:
        intercept = np.array([np.median(rows.y) if fit.metric == "mae" else np.average(rows.y, weights=rows.weight)])
    return Learned(Linear(np.empty((0, 0)), intercept, rows.n_classes))


def _fitted(model: Any, design: Any, rows: Rows) -> Linear:
    targets, mean, deviation = standardised(rows)
    model.fit(design, rows.y if rows.n_classes else targets[:, 0], sample_weight=rows.weight)
    weights, intercept = np.atleast_2d(model.coef_).T * deviation, np.atleast_1d(model.intercept_) * deviation + mean
    if rows.n_classes <= 2:
        return Linear(weights, intercept, rows.n_classes)
    scored = model.classes_ if len(model.classes_) > 2 else model.classes_[1:]
    all_weights, all_intercepts = np.zeros((len(weights), rows.n_classes)), np.full(rows.n_classes, -30.0)
    all_intercepts[model.classes_] = 0
    all_weights[:, scored], all_intercepts[scored] = weights, intercept
    return Linear(all_weights, all_intercepts, rows.n_classes)


def _along_path(rows: Rows, fit: Fit, alpha: float | None, path: list[float], make: Any) -> Learned:
    """Weaken the penalty until the validation rows stop gaining."""
    design = _design(rows)
    if alpha is not None or fit.watch is None:
        alpha = path[len(path) // 2] if alpha is None else alpha
        return Learned(_fitted(make(alpha), design, rows), {"alpha": alpha})
    tried: list[tuple[float, Learned]] = []
    for value in path:
        predictor = _fitted(make(value), design, rows)
        loss = training_loss(predictor.predict(fit.watch), fit.watch)
        if tried and loss > 0.999 * tried[-1][0]:
            break
        tried.append((loss, Learned(predictor, {"alpha": value})))
        if fit.spent > 0.7:
            break
    return tried[-1][1]


def _cost(size: Size) -> float:
    return 0.02 + (3e-7 * size.cells + 2e-7 * size.characters) * size.outputs**0.7


@technique("train", needs=[REGRESSION], family="linear", cost=_cost)
def linear(rows: Rows, fit: Fit) -> Learned:
    """Ordinary least squares."""
    return Learned(_fitted(LinearRegression(), _design(rows), rows))


@technique("train", needs=[REGRESSION], family="linear", cost=_cost, space={"alpha": [0.1, 1, 10, 100, 1000]})
def ridge(rows: Rows, fit: Fit, alpha: float | None = None) -> Learned:
    """Least squares with a penalty on large weights."""
    return _along_path(rows, fit, alpha, [300.0, 50.0, 10.0, 2.0, 0.3], Ridge)


@technique("train", needs=[REGRESSION], family="linear", cost=_cost, space={"l1_ratio": [0.1, 0.3, 0.5, 0.8]})
def elastic_net(rows: Rows, fit: Fit, alpha: float | None = None, l1_ratio: float = 0.5) -> Learned:
    """Least squares with both penalties."""

    def make(value: float) -> ElasticNet:
        return ElasticNet(value, l1_ratio=l1_ratio, tol=1e-3, max_iter=300, precompute=rows.terms is None)

    return _along_path(rows, fit, alpha, [0.03, 0.01, 0.003, 0.001, 0.0003], make)


@technique("train", needs=[REGRESSION], family="linear", cost=_cost, space={"alpha": [0.0003, 0.003, 0.03]})
def lasso(rows: Rows, fit: Fit, alpha: float | None = None) -> Learned:
    """Least squares with a penalty that sets weights to zero."""
    return elastic_net(rows, fit, alpha, l1_ratio=1.0)


@technique("train", needs=[CLASSIFICATION], family="linear", cost=_cost, space={"alpha": [0.1, 0.3, 1, 3, 10, 100]})
def logistic(rows: Rows, fit: Fit, alpha: float | None = None) -> Learned:
    """Logistic regression; `alpha` is 1 / C."""
    small = rows.terms is None and len(rows.columns) * rows.outputs <= 200
    model = LogisticRegression(solver="newton-cholesky" if small else "lbfgs", tol=1e-4, max_iter=100, warm_start=True)
    path = [30.0, 6.0, 1.0, 0.1] if rows.terms is None else [3.0, 1.0, 0.4, 0.1]
    return _along_path(rows, fit, alpha, path, lambda value: model.set_params(C=1 / value))
