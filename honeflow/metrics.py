"""Metrics. The search computes them thousands of times, so the built-in ones skip scikit-learn's input checks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from .errors import InputError, did_you_mean
from .imports import imported, is_import_path

OfRows = Callable[[np.ndarray, np.ndarray, np.ndarray], float]
"""From the truth, the predictions and the weights."""
OfConfusion = Callable[[np.ndarray], np.ndarray]
"""From confusion matrices in the last two axes, truth by prediction."""


def confusion(y: np.ndarray, labels: np.ndarray, weight: np.ndarray | None, classes: int) -> np.ndarray:
    return np.bincount(y * classes + labels, weight, classes**2).reshape(classes, classes).astype(float)


def _divide(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, 1)


def _hits(matrix: np.ndarray) -> np.ndarray:
    return np.diagonal(matrix, axis1=-2, axis2=-1)


def _f_score(beta: float, *, macro: bool = False) -> OfConfusion:
    """Of the positive class, or the mean over the classes that occur. Beta 0 is precision and infinity recall."""
    share = 1.0 if np.isinf(beta) else beta**2 / (1 + beta**2)

    def score(matrix: np.ndarray) -> np.ndarray:
        true, predicted = matrix.sum(axis=-1), matrix.sum(axis=-2)
        scores = _divide(_hits(matrix), share * true + (1 - share) * predicted)
        if matrix.shape[-1] == 2 and not macro:
            return scores[..., 1]
        return scores.sum(axis=-1) / (true + predicted > 0).sum(axis=-1)

    return score


def _accuracy(matrix: np.ndarray) -> np.ndarray:
    return _hits(matrix).sum(axis=-1) / matrix.sum(axis=(-2, -1))


def _balanced_accuracy(matrix: np.ndarray) -> np.ndarray:
    true = matrix.sum(axis=-1)
    return _divide(_hits(matrix), true).sum(axis=-1) / (true > 0).sum(axis=-1)


def _ranked(positive: np.ndarray, scores: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The true and false positives at each distinct score, from the top."""
    order = np.argsort(-scores)
    ends = np.append(np.flatnonzero(np.diff(scores[order])), len(order) - 1)
    true = np.cumsum((weight * positive)[order])[ends]
    return np.append(0, true), np.append(0, np.cumsum(weight[order])[ends] - true)


def _one_against_rest(area: Callable[[np.ndarray, np.ndarray], float], chance: float) -> OfRows:
    def score(y: np.ndarray, proba: np.ndarray, weight: np.ndarray) -> float:
        present = np.flatnonzero(np.bincount(y, weight))
        if len(present) < 2:
            return chance
        classes = [1] if proba.shape[1] == 2 else present
        return float(np.mean([area(*_ranked(y == c, proba[:, c], weight)) for c in classes]))

    return score


def _roc(true: np.ndarray, false: np.ndarray) -> float:
    return float(np.trapezoid(true, false) / (true[-1] * false[-1]))


def _precision_area(true: np.ndarray, false: np.ndarray) -> float:
    return float(np.diff(true) @ _divide(true, true + false)[1:] / true[-1])


def _mean(values: np.ndarray, weight: np.ndarray) -> float:
    return float(values @ weight / weight.sum())


def _log_loss(y: np.ndarray, proba: np.ndarray, weight: np.ndarray) -> float:
    return _mean(-np.log(proba[np.arange(len(y)), y].clip(1e-15)), weight)


def _brier(y: np.ndarray, proba: np.ndarray, weight: np.ndarray) -> float:
    squares = np.square(proba).sum(axis=1) - 2 * proba[np.arange(len(y)), y] + 1
    return _mean(squares, weight) / (2 if proba.shape[1] == 2 else 1)


def _rmse(y: np.ndarray, predicted: np.ndarray, weight: np.ndarray) -> float:
    return _mean(np.square(predicted[:, 0] - y), weight) ** 0.5


def _variance(values: np.ndarray, weight: np.ndarray) -> float:
    return _mean(np.square(values - _mean(values, weight)), weight)


def _r2(y: np.ndarray, predicted: np.ndarray, weight: np.ndarray) -> float:
    return 1 - _rmse(y, predicted, weight) ** 2 / (_variance(y, weight) or np.inf) if y.var() else 0.0


def _explained_variance(y: np.ndarray, predicted: np.ndarray, weight: np.ndarray) -> float:
    return 1 - _variance(y - predicted[:, 0], weight) / (_variance(y, weight) or np.inf) if y.var() else 0.0


f1_macro = _f_score(1, macro=True)


@dataclass(frozen=True)
class Metric:
    name: str
    higher_is_better: bool
    of_rows: OfRows | None = None
    of_confusion: OfConfusion | None = None
    guide: OfConfusion = f1_macro
    """What the threshold maximises."""
    ranks_only: bool = False
    costs: np.ndarray | None = None
    scorer: Callable[[np.ndarray, np.ndarray, np.ndarray | None, np.ndarray | None], float] | None = None
    on_labels: bool = False

    def value(self, y: np.ndarray, predicted: np.ndarray, labels: Any, weight: np.ndarray | None) -> float:
        """`labels` are the predicted classes, which only a metric `on_labels` reads."""
        if self.scorer:
            return self.scorer(y, predicted, labels, weight)
        if self.of_confusion:
            return float(self.of_confusion(confusion(y, labels, weight, predicted.shape[1])))
        assert self.of_rows
        return self.of_rows(y, predicted, np.ones(len(y)) if weight is None else weight)

    def loss(self, value: float) -> float:
        """The distance from perfect: lower is better, and a gain is the same size in either."""
        if not self.higher_is_better:
            return value
        return -value if self.name.startswith("neg_") else 1 - value

    def trivial_labels(self, rates: np.ndarray) -> np.ndarray:
        """The one answer that serves best when only the class rates are known."""
        classes = rates.shape[1]
        worth = [self.guide(np.outer(rates[0], answer)) for answer in np.eye(classes)] if classes > 1 else [0]
        return np.full(len(rates), np.argmax(worth))

    def value_of(self, loss: float) -> float:
        return self.loss(loss)


def _of_labels(name: str, function: OfConfusion, guide: OfConfusion | None = None) -> Metric:
    return Metric(name, True, of_confusion=function, guide=guide or function, on_labels=True)


CLASSIFICATION = {
    metric.name: metric
    for metric in (
        Metric("roc_auc", True, _one_against_rest(_roc, 0.5), ranks_only=True),
        Metric("average_precision", True, _one_against_rest(_precision_area, 0.0), ranks_only=True),
        Metric("log_loss", False, _log_loss),
        Metric("brier", False, _brier),
        _of_labels("accuracy", _accuracy),
        _of_labels("balanced_accuracy", _balanced_accuracy),
        # Alone, either is perfect at a useless threshold, so the threshold leans towards it instead.
        _of_labels("precision", _f_score(0), guide=_f_score(0.5)),
        _of_labels("recall", _f_score(np.inf), guide=_f_score(2)),
        _of_labels("f1", _f_score(1)),
        _of_labels("f1_macro", f1_macro),
    )
}
REGRESSION = {
    metric.name: metric
    for metric in (
        Metric("rmse", False, _rmse),
        Metric("mae", False, lambda y, predicted, weight: _mean(np.abs(predicted[:, 0] - y), weight)),
        Metric("r2", True, _r2),
        Metric("explained_variance", True, _explained_variance),
        Metric("rmsle", False, lambda y, p, weight: _rmse(np.log1p(y.clip(0)), np.log1p(p.clip(0)), weight)),
    )
}


def find_metric(name: str | None, n_classes: int, columns: int = 0, costs: np.ndarray | None = None) -> Metric:
    """The named metric, or the default one. `costs` has a row for each true class and a column for each predicted."""
    known = CLASSIFICATION if n_classes else REGRESSION
    name = name or ("cost" if costs is not None else {0: "rmse", 2: "roc_auc"}.get(n_classes, "log_loss"))
    if name == "cost":
        if costs is None:
            raise InputError("The metric cost needs a cost matrix: set `costs` in the configuration.")
        metric = Metric(name, False, of_confusion=lambda m: -_saving(costs)(m), on_labels=True)
    elif name == "adjusted_r2" and not n_classes:
        metric = Metric(
            name, True, lambda y, p, w: 1 - (1 - _r2(y, p, w)) * (len(y) - 1) / max(len(y) - columns - 1, 1)
        )
    elif name in known:
        metric = known[name]
    elif name in (*CLASSIFICATION, *REGRESSION, "adjusted_r2"):
        task = "classification" if n_classes else "regression"
        raise InputError(f"{name} is not a metric for {task}. Choose one of: {', '.join(known)}; or set --task.")
    elif name in get_scorer_names() or is_import_path(name):
        metric = _from_scorer(name, n_classes)
    else:
        raise InputError(f'There is no metric "{name}". {did_you_mean(name, [*known, *get_scorer_names()])}')
    if costs is not None and (name == "cost" or not metric.on_labels):
        return replace(metric, guide=_saving(costs), costs=costs)
    return metric


def _saving(costs: np.ndarray) -> OfConfusion:
    return lambda matrix: -(matrix * costs).sum(axis=(-2, -1)) / matrix.sum(axis=(-2, -1))


class _Recorded(BaseEstimator):
    """Stands in for a model, so that a scikit-learn scorer can read predictions already made."""

    def __init__(self, predicted: np.ndarray, labels: np.ndarray | None) -> None:
        self.predicted, self.labels = predicted, labels


class _RecordedRegressor(RegressorMixin, _Recorded):
    def predict(self, _: Any) -> np.ndarray:
        return self.predicted[:, 0]


class _RecordedClassifier(ClassifierMixin, _Recorded):
    asked_for_labels = False

    @property
    def classes_(self) -> np.ndarray:
        return np.arange(self.predicted.shape[1])

    def predict(self, _: Any) -> np.ndarray | None:
        self.asked_for_labels = True
        return self.labels

    def predict_proba(self, _: Any) -> np.ndarray:
        return self.predicted


def _from_scorer(name: str, n_classes: int) -> Metric:
    scorer: Any = imported(name) if is_import_path(name) else get_scorer(name)
    recorded = _RecordedClassifier if n_classes else _RecordedRegressor

    def score(y: np.ndarray, predicted: np.ndarray, labels: np.ndarray | None, weight: np.ndarray | None) -> float:
        weights = {} if weight is None else {"sample_weight": weight}
        return float(scorer(recorded(predicted, labels), predicted, y, **weights))

    y = np.arange(max(n_classes, 2))
    probe = recorded(np.eye(n_classes) if n_classes else y[:, None] + 1.0, y)
    try:
        scorer(probe, probe.predicted, y if n_classes else y + 1.0)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"The scorer {name} cannot score this target: {error}") from None
    return Metric(name, True, scorer=score, on_labels=getattr(probe, "asked_for_labels", False))
