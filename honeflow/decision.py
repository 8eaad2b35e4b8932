"""From blended predictions to the answers a user gets: calibrated probabilities, a label, an interval."""

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import softmax

from .metrics import Metric, confusion


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def logs(proba: np.ndarray) -> np.ndarray:
    return np.log(proba + 1e-9)


class Calibration(Stored):
    slope: float
    offsets: list[float]

    def apply(self, proba: np.ndarray) -> np.ndarray:
        return softmax(self.slope * logs(proba) + self.offsets, axis=1)


class Rule(Stored):
    """Chooses a class: by a threshold on the positive one, by the greatest expected utility, or else the likeliest."""

    threshold: float | None = None
    utility: list[list[float]] | None = None

    def labels(self, proba: np.ndarray) -> np.ndarray:
        if self.threshold is not None:
            return (proba[:, 1] >= self.threshold).astype(np.int64)
        return (proba if self.utility is None else proba @ np.array(self.utility)).argmax(axis=1)


class Interval(Stored):
    """Conformal offsets from the prediction, which vary with its size."""

    coverage: float
    at: list[float]
    below: list[float]
    above: list[float]

    def around(self, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (
            predicted + np.interp(predicted, self.at, self.below),
            predicted + np.interp(predicted, self.at, self.above),
        )


class Decision(Stored):
    calibration: Calibration | None = None
    rule: Rule = Rule()
    interval: Interval | None = None


def best_rule(metric: Metric, y: np.ndarray, proba: np.ndarray, weight: np.ndarray | None, exact: bool = False) -> Rule:
    """The rule that serves the metric best on these rows. `exact` asks a user's own scorer too, which is slow."""
    if proba.shape[1] > 2:
        return _best_utility(metric, y, proba, weight)
    scores = proba[:, 1]
    by_class = [np.sort(scores[y == label]) for label in (0, 1)]
    marks = np.unique(np.concatenate([[0, 1], *(own[:: 1 + len(own) // 60] for own in by_class)]))
    cuts = (marks[1:] + marks[:-1]) / 2
    if exact and metric.scorer and metric.on_labels:
        cuts = cuts[:: 1 + len(cuts) // 30]
        values = np.array([metric.value(y, proba, (scores >= cut).astype(int), weight) for cut in cuts])
    else:
        size = len(cuts) + 1
        counts = np.bincount(y * size + np.searchsorted(cuts, scores, side="right"), weight, 2 * size).reshape(2, size)
        below = counts.cumsum(axis=1)[:, :-1].T
        values = metric.guide(np.stack([below, counts.sum(axis=1) - below], axis=-1))
    best = np.flatnonzero(values >= values.max() - 1e-12)
    return Rule(threshold=float(cuts[best[np.abs(cuts[best] - 0.5).argmin()]]))


def _best_utility(metric: Metric, y: np.ndarray, proba: np.ndarray, weight: np.ndarray | None) -> Rule:
    if metric.costs is not None:
        return Rule(utility=(-metric.costs).tolist())
    classes = proba.shape[1]
    rates = (np.bincount(y, weight, classes) + 1) / len(y)
    factors = [rates**-power for power in (0, 0.25, 0.5, 0.75, 1)]
    values = [metric.guide(confusion(y, (proba * factor).argmax(axis=1), weight, classes)) for factor in factors]
    best = int(np.argmax(values))
    return Rule(utility=np.diag(factors[best]).tolist()) if best else Rule()


def conformal(y: np.ndarray, predicted: np.ndarray, coverage: float) -> Interval:
    """Quantiles of out-of-fold errors, in bands of the prediction of at least 400 rows."""
    bands = np.array_split(np.argsort(predicted, kind="stable"), int(np.clip(len(y) // 400, 1, 20)))
    at, below, above = [], [], []
    for band in bands:
        errors = np.sort(y[band] - predicted[band])
        outside = max(0, int((len(band) + 1) * (1 - coverage) / 2) - 1)
        at.append(float(np.median(predicted[band])))
        below.append(min(0.0, float(errors[outside])))
        above.append(max(0.0, float(errors[-1 - outside])))
    return Interval(coverage=coverage, at=at, below=below, above=above)
