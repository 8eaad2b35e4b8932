"""Learners that scikit-learn provides whole."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import ensemble, neighbors
from sklearn import svm as machines
from sklearn import tree as trees
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.validation import has_fit_parameter

from ..rows import Rows
from ..splits import holdout
from ..technique import Need, Size, technique
from ..techniques.columns import CLASSIFICATION
from .contract import Fit, Learned, dense, link, standardised
from .logits import fit_logits


@dataclass(frozen=True)
class Estimator:
    estimator: Any
    n_classes: int
    mean: float = 0.0
    deviation: float = 1.0
    slope: float | None = None
    """With `offsets`, turns the decision function of an estimator that has no probabilities into them."""
    offsets: np.ndarray | None = None

    def scores(self, rows: Rows) -> np.ndarray:
        scores = self.estimator.decision_function(dense(rows)).reshape(len(rows), -1)
        return self._for_each_class(np.hstack([-scores, scores]) / 2 if scores.shape[1] == 1 else scores, -10.0)

    def _for_each_class(self, columns: np.ndarray, absent: float) -> np.ndarray:
        full = np.full((len(columns), self.n_classes), absent)
        full[:, getattr(self.estimator, "classes_", slice(None))] = columns
        return full

    def predict(self, rows: Rows) -> np.ndarray:
        if not self.n_classes:
            return link(self.estimator.predict(dense(rows)) * self.deviation + self.mean, 0)
        if self.slope is not None and self.offsets is not None:
            return link(self.scores(rows) * self.slope + self.offsets, 3)
        # A vote of none is no proof that a class is impossible.
        return self._for_each_class(self.estimator.predict_proba(dense(rows)), 0.0) * (1 - 1e-4) + 1e-4 / self.n_classes


def _fit(estimator: Any, rows: Rows) -> Estimator:
    targets, mean, deviation = standardised(rows)
    if rows.weight is not None and not has_fit_parameter(estimator, "sample_weight"):
        drawn = np.random.default_rng(0).choice(len(rows), len(rows), p=rows.weight / rows.weight.sum())
        matrix, targets, y, weights = dense(rows)[drawn], targets[drawn], rows.y[drawn], {}
    else:
        matrix, y, weights = dense(rows), rows.y, {} if rows.weight is None else {"sample_weight": rows.weight}
    estimator.fit(matrix, y if rows.n_classes else targets[:, 0], **weights)
    return Estimator(estimator, rows.n_classes, mean, deviation)


def learn(estimator: Any, rows: Rows) -> Learned:
    """Fit any estimator. One without probabilities gets them from its scores on an inner holdout."""
    if not rows.n_classes or hasattr(estimator, "predict_proba"):
        return Learned(_fit(estimator, rows))
    train, held = map(rows.take, holdout(rows.layout, 0.3, seed=0))
    weights, offsets = fit_logits(_fit(estimator, train).scores(held)[None], held.y, held.weight)
    return Learned(Estimator(_fit(estimator, rows).estimator, rows.n_classes, slope=float(weights[0]), offsets=offsets))


@technique(
    "train",
    family="trees",
    cost=lambda size: 0.01 + 6e-7 * size.cells,
    space={"max_depth": [3, 5, 8, 12], "min_samples_leaf": [1, 5, 20, 50]},
)
def tree(rows: Rows, fit: Fit, **params: Any) -> Learned:
    """One decision tree."""
    kind = trees.DecisionTreeClassifier if rows.n_classes else trees.DecisionTreeRegressor
    defaults = {"max_depth": 8, "min_samples_leaf": min(20, 1 + len(rows) // 50), "random_state": fit.seed}
    return learn(kind(**defaults | params), rows)


def _forest(kind: Any, rows: Rows, fit: Fit, trees: int | None, params: dict[str, Any]) -> Learned:
    """Grow trees in batches while there is time."""
    # Leaves grow with the table, which keeps the model small enough to ship.
    leaf = max(3 if rows.n_classes == 2 else 1, len(rows) * rows.outputs**0.5 // 20_000)
    defaults = {"min_samples_leaf": int(leaf), "max_features": 0.33 if rows.n_classes else 0.5}
    forest = kind(**defaults | params, warm_start=True, n_jobs=fit.threads, random_state=fit.seed)
    wanted = trees or (200 if len(rows) < 5000 else 100)
    for count in range(20, wanted + 20, 20):
        predictor = _fit(forest.set_params(n_estimators=min(count, wanted)), rows)
        if fit.spent > count / (count + 20):
            break
    forest.set_params(n_jobs=1)
    return Learned(predictor, {"trees": forest.n_estimators})  # pyright: ignore[reportPossiblyUnboundVariable]


_FOREST = {"min_samples_leaf": [1, 2, 5, 10, 30], "max_features": [0.15, 0.33, 0.6, 1.0]}


@technique("train", family="trees", cost=lambda size: 0.05 + 6e-6 * size.cells, space=_FOREST)
def random_forest(rows: Rows, fit: Fit, trees: int | None = None, **params: Any) -> Learned:
    """A random forest."""
    kind = ensemble.RandomForestClassifier if rows.n_classes else ensemble.RandomForestRegressor
    return _forest(kind, rows, fit, trees, params)


@technique("train", family="trees", cost=lambda size: 0.05 + 2e-6 * size.cells, space=_FOREST)
def extra_trees(rows: Rows, fit: Fit, trees: int | None = None, **params: Any) -> Learned:
    """A forest whose splits are drawn at random."""
    kind = ensemble.ExtraTreesClassifier if rows.n_classes else ensemble.ExtraTreesRegressor
    return _forest(kind, rows, fit, trees, params)


def _pairwise(seconds: float) -> Any:
    def cost(size: Size) -> float:
        return 0.01 + seconds * size.rows**2 * (1 + size.columns / 20)

    return cost


@technique("train", family="smooth", cost=_pairwise(4e-10), space={"k": [1, 3, 5, 10, 20, 50]})
def knn(rows: Rows, fit: Fit, k: int = 15, weights: str = "distance") -> Learned:
    """The `k` nearest rows."""
    kind: Any = neighbors.KNeighborsClassifier if rows.n_classes else neighbors.KNeighborsRegressor
    return learn(kind(min(k, len(rows)), weights=weights, algorithm="brute"), rows)


@technique("train", family="smooth", cost=_pairwise(1.5e-8), space={"C": [0.1, 0.3, 1, 3, 10, 30]})
def svm(rows: Rows, fit: Fit, **params: Any) -> Learned:
    """A support vector machine with a Gaussian kernel."""
    return learn(machines.SVC(**params) if rows.n_classes else machines.SVR(**params), rows)


@technique("train", needs=[CLASSIFICATION], family="smooth", cost=lambda size: 0.01 + 2e-7 * size.cells)
def lda(rows: Rows, fit: Fit, shrinkage: float = 0.05) -> Learned:
    """Linear discriminant analysis."""
    return learn(LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage), rows)


def _rare(rows: Rows) -> bool:
    return rows.n_classes == 2 and min(rows.y.mean(), 1 - rows.y.mean()) < 0.05


@technique(
    "train",
    needs=[Need(_rare, "no class under 5% of two")],
    family="trees",
    cost=lambda size: 0.2 + 5e-6 * size.rows,
)
def anomaly(rows: Rows, fit: Fit, trees: int = 100) -> Learned:
    """An isolation forest, for very rare positives."""
    forest = ensemble.IsolationForest(n_estimators=trees, random_state=fit.seed).fit(dense(rows))
    # The forest saw no labels, so its scores can be tied to them on the same rows.
    sign = 1 if rows.y.mean() > 0.5 else -1
    weights, offsets = fit_logits(sign * Estimator(forest, 2).scores(rows)[None], rows.y, rows.weight)
    return Learned(Estimator(forest, 2, slope=sign * float(weights[0]), offsets=offsets))
