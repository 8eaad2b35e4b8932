"""What a learner is given and what it gives back."""

import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import expit, softmax

from ..rows import Rows


class Predictor(Protocol):
    def predict(self, rows: Rows) -> np.ndarray:
        """A column of probabilities for each class, or one column for a regression."""
        ...


@dataclass(frozen=True)
class Fit:
    """The circumstances of one fit."""

    watch: Rows | None = None
    """Validation rows. They may choose when to stop, and nothing may be fitted on them."""
    seconds: float = np.inf
    threads: int = 1
    seed: int = 0
    metric: str = ""
    started: float = field(default_factory=time.monotonic)

    def watched(self, training: Rows) -> Rows | None:
        """As many of the validation rows as are worth scoring after every round."""
        return self.watch and self.watch.sample(max(15_000, len(training) // 4))

    @property
    def spent(self) -> float:
        """The share of the time that is gone."""
        return (time.monotonic() - self.started) / max(self.seconds, 1e-3)


class Learned(NamedTuple):
    predictor: Predictor
    settled: dict[str, Any] = {}
    """What validation rows or the clock chose. Given as parameters, these repeat the fit without either."""


def link(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """Predictions from raw scores: one column of log odds for two classes, or a column for each of more."""
    scores = np.asarray(scores, dtype=float).reshape(len(scores), -1)
    if n_classes == 2:
        return expit(np.hstack([-scores, scores]))
    return softmax(scores, axis=1) if n_classes else scores


def training_loss(predicted: np.ndarray, rows: Rows) -> float:
    """Log loss or squared error: a steadier guide to when to stop than the user's metric."""
    if rows.n_classes:
        losses = -np.log(predicted[np.arange(len(rows)), rows.y] + 1e-7)
    else:
        losses = np.square(predicted[:, 0] - rows.y)
    return float(np.average(losses, weights=rows.weight))


def dense(rows: Rows, dtype: type = np.float32) -> np.ndarray:
    """The matrix for a learner that reads neither blanks nor infinities."""
    matrix = np.ascontiguousarray(rows.matrix(dtype=dtype))
    matrix[np.isnan(matrix)] = 0
    return matrix.clip(-1e30, 1e30, out=matrix)


def scale_of(rows: Rows) -> tuple[float, float]:
    """The mean and deviation that a regression's target is standardised by."""
    return (0.0, 1.0) if rows.n_classes else (float(rows.y.mean()), float(rows.y.std()) or 1.0)


def standardised(rows: Rows) -> tuple[np.ndarray, float, float]:
    """The targets, with that mean and deviation."""
    mean, deviation = scale_of(rows)
    return rows.targets() if rows.n_classes else (rows.targets() - mean) / deviation, mean, deviation
