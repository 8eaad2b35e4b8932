"""Scores and paired gains, with their uncertainty."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit
from scipy.stats import rankdata

from .decision import best_rule
from .metrics import Metric
from .rows import Rows
from .splits import Layout, Split, blocks


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def __neg__(self) -> "Estimate":
        return Estimate(-self.value, -self.high, -self.low)


class Score(NamedTuple):
    loss: float
    partial: np.ndarray
    """The loss without each block of rows in turn: a jackknife, which serves for any metric."""


def _jackknife(value: float, partial: np.ndarray, inflation: float = 1.0) -> Estimate:
    count = max(len(partial), 2)
    margin = float(stdtrit(count - 1, 0.975) * np.sqrt(inflation * (count - 1) * partial.var()))
    return Estimate(value, value - margin, value + margin)


@dataclass(frozen=True)
class Judge:
    """Scores predictions for one fixed set of rows."""

    metric: Metric
    y: np.ndarray
    weight: np.ndarray | None
    block: np.ndarray
    inflation: float = 1.0

    @classmethod
    def of_folds(cls, metric: Metric, rows: Rows, splits: Sequence[Split]) -> Self:
        """For the held rows of the splits, one split after another."""
        held = np.concatenate([split.held for split in splits])
        once, repeat = np.unique(held, return_inverse=True)
        # Folds share training rows, so their errors are not independent (Nadeau and Bengio's correction).
        inflation = 1 + len(once) / np.mean([len(split.train) for split in splits])
        block = blocks(rows.layout.take(once), 12, seed=0)[repeat]
        return cls(metric, rows.y[held], None if rows.weight is None else rows.weight[held], block, float(inflation))

    def take(self, index: np.ndarray) -> Self:
        weight = None if self.weight is None else self.weight[index]
        return replace(self, y=self.y[index], weight=weight, block=self.block[index])

    def thirds(self) -> Iterator[Split]:
        """For cross-fitting a choice: rows to make it on, and other rows to try it on."""
        for third in np.unique(self.block % 3):
            held = self.block % 3 == third
            yield Split(np.flatnonzero(held if held.all() else ~held), np.flatnonzero(held))

    def loss(self, predicted: np.ndarray, labels: np.ndarray | None = None) -> float:
        """Without labels, at the threshold that is best for these very rows: for choosing, not for reporting."""
        if labels is None and self.metric.on_labels:
            labels = best_rule(self.metric, self.y, predicted, self.weight).labels(predicted)
        return self.metric.loss(self.metric.value(self.y, predicted, labels, self.weight))

    def cross_labels(self, predicted: np.ndarray, exact: bool = False) -> np.ndarray:
        labels = np.zeros(len(self.y), dtype=np.int64)
        for train, held in self.thirds():
            part = self.take(train)
            labels[held] = best_rule(self.metric, part.y, predicted[train], part.weight, exact).labels(predicted[held])
        return labels

    def score(self, predicted: np.ndarray, labels: np.ndarray | None = None) -> Score:
        if labels is None:
            labels = self.cross_labels(predicted) if self.metric.on_labels else self.y
        rests = [rest for block in np.unique(self.block) if len(rest := np.flatnonzero(self.block != block))]
        partial = [self.take(rest).loss(predicted[rest], labels[rest]) for rest in rests]
        return Score(self.loss(predicted, labels), np.array(partial or [0.0]))

    def gain(self, before: Score, after: Score) -> Estimate:
        """Positive when `after` is better, in the metric's own units."""
        return _jackknife(before.loss - after.loss, before.partial - after.partial, self.inflation)

    def is_gain(self, before: Score, after: Score) -> bool:
        """Whether `after` is ahead by more than counts as level: a quarter of the margin, and 0.1% of the loss."""
        gain = self.gain(before, after)
        return gain.value > max((gain.high - gain.value) / 4, 0.001 * abs(before.loss), 1e-9)


def estimate(
    metric: Metric, y: np.ndarray, predicted: np.ndarray, labels: np.ndarray, weight: np.ndarray | None, layout: Layout
) -> Estimate:
    """A final score and its interval, by resampling whole groups or stretches of time where rows go together."""
    value = metric.value(y, predicted, labels, weight)
    if len(y) > 20_000 or (metric.scorer and len(y) > 500):
        partial = Judge(metric, y, weight, blocks(layout, 20, seed=0)).score(predicted, labels).partial
        return _jackknife(value, partial)
    if layout.times is not None:
        unit = blocks(layout, 20, seed=0)
    else:
        unit = np.arange(len(y)) if layout.groups is None else layout.groups
    unit = np.unique(unit, return_inverse=True)[1]
    random, values = np.random.default_rng(0), []
    for _ in range(200 if len(y) > 2000 else 500):
        # The Bayesian bootstrap never loses a rare class, as drawing rows can.
        draws = random.exponential(size=unit.max() + 1)[unit]
        values.append(metric.value(y, predicted, labels, draws if weight is None else draws * weight))
    low, high = np.quantile(values, [0.025, 0.975]).tolist()
    if predicted.shape[1] > 1 and metric.higher_is_better and not metric.scorer and high - low < 1e-9:
        # No spread is no certainty: by the rule of three, few rows allow many errors.
        slack = 3 / max(np.bincount(y, minlength=2)[: predicted.shape[1]].min(), 1)
        low, high = max(0.0, value - slack), min(1.0, value + slack)
    return Estimate(value, min(low, value), max(high, value))


def signal(y: np.ndarray, predicted: np.ndarray) -> float:
    """How truth and prediction go together, whatever their levels. Times the root of the rows, it is a z-score."""
    truth = np.eye(predicted.shape[1])[y] if predicted.shape[1] > 1 else rankdata(y)[:, None]
    ranks = predicted if predicted.shape[1] > 1 else rankdata(predicted, axis=0)
    products = ((truth - truth.mean(axis=0)) * (ranks - ranks.mean(axis=0))).sum(axis=1)
    return float(products.mean() / (np.sqrt(np.square(products).mean()) + 1e-300))
