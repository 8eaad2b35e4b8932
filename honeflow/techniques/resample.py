"""The `resample` stage. It changes training rows only, and undoes the shifted class rates in the probabilities."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from imblearn.over_sampling import ADASYN, SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler
from sklearn.neighbors import NearestNeighbors

from ..rows import Rows
from ..steps import Step
from ..technique import Fitted, Need, Trained, technique
from .columns import CLASSIFICATION, filled, moments


def _imbalanced(rows: Rows) -> bool:
    counts = np.bincount(rows.y)
    return counts.max() > 1.5 * counts[counts > 0].min()


sampler: dict[str, Any] = {
    "needs": [CLASSIFICATION, Need(_imbalanced, "the classes are balanced")],
    "slot": "resample",
    "promise": 0.001,
}


@dataclass(frozen=True)
class Reweigh(Step):
    """Multiplies each class's probability by a factor."""

    factors: np.ndarray

    def restore(self, predicted: np.ndarray, rows: Rows) -> np.ndarray:
        weighted = predicted * self.factors + 1e-300
        return weighted / weighted.sum(axis=1, keepdims=True)


def _rebalanced(before: Rows, after: Rows) -> Trained:
    was, now = (np.bincount(rows.y, rows.weight, rows.n_classes) + 1e-9 for rows in (before, after))
    return Trained([Reweigh(was / now)], after)


def _grown(rows: Rows, least: int = 0) -> dict[int, int]:
    """The size to grow to, for each class of more than `least` rows. Many classes stop short of the largest."""
    counts = np.bincount(rows.y)
    size = int(min(counts.max(), 2 * len(rows) // np.count_nonzero(counts)))
    return {label: size for label, count in enumerate(counts) if least < count < size / 1.2}


def _picked(rows: Rows, picker: Any) -> Trained:
    return _rebalanced(rows, rows.take(picker.fit_resample(np.arange(len(rows))[:, None], rows.y)[0][:, 0]))


@technique("resample", **sampler | {"promise": 0.003})
def class_weight(rows: Rows) -> Fitted:
    """Weigh each class equally."""
    weight = (1 if rows.weight is None else rows.weight) / np.bincount(rows.y, rows.weight)[rows.y].clip(1e-12)
    return _rebalanced(rows, replace(rows, weight=weight / weight.mean()))


@technique("resample", **sampler)
def over(rows: Rows) -> Fitted:
    """Repeat rows of the rare classes."""
    return _picked(rows, RandomOverSampler(sampling_strategy=_grown(rows), random_state=0))  # pyright: ignore[reportArgumentType]


@technique("resample", **sampler)
def under(rows: Rows) -> Fitted:
    """Leave out rows of the common classes."""
    return _picked(rows, RandomUnderSampler(random_state=0))


def _synthesised(rows: Rows, maker: Any) -> Trained:
    """Numbers are interpolated. Categories, flags, text and blanks come from the nearest real row of the class."""
    real = filled(rows, rows.numbers)
    points, labels = (values[len(rows) :] for values in maker.fit_resample(real, rows.y))
    donors = np.zeros(len(labels), dtype=int)
    for label in np.unique(labels):
        pool = np.flatnonzero(rows.y == label)
        nearest = NearestNeighbors(n_neighbors=1).fit(real[pool]).kneighbors(points[labels == label])[1]
        donors[labels == label] = pool[nearest[:, 0]]
    grown = rows.take(np.concatenate([np.arange(len(rows)), donors]))
    centre, scale = moments(rows.matrix(rows.numbers))
    for name, values in zip(rows.numbers, (points * scale + centre).T, strict=True):
        if not np.isin(rows.columns[name], (0, 1)).all():
            made = grown.columns[name][len(rows) :]
            np.copyto(made, values, where=~np.isnan(made), casting="same_kind")
    return _rebalanced(rows, grown)


def _plan(rows: Rows, k: int) -> tuple[dict[int, int], int]:
    """The size for each class that has a neighbour to interpolate towards, and how many neighbours all of them have."""
    counts, sizes = np.bincount(rows.y), _grown(rows, least=1)
    return sizes, min([k, *(int(counts[label]) - 1 for label in sizes)])


synthesiser = sampler | {
    "needs": [*sampler["needs"], Need(lambda rows: rows.numbers, "no numbers to interpolate")],
    "cost": lambda size: 1e-6 * size.cells + 2e-9 * size.rows**2,
}


@technique("resample", **synthesiser | {"promise": 0.002})
def smote(rows: Rows, k: int = 5) -> Fitted:
    """Make rows of the rare classes between real ones."""
    sizes, k = _plan(rows, k)
    return _synthesised(rows, SMOTE(sampling_strategy=sizes, k_neighbors=k, random_state=0)) if sizes else []  # pyright: ignore[reportArgumentType]


@technique("resample", **synthesiser)
def adasyn(rows: Rows, k: int = 5) -> Fitted:
    """The same, mostly where the classes meet. Where they never do, it is SMOTE."""
    sizes, neighbours = _plan(rows, k)
    try:
        maker = ADASYN(sampling_strategy=sizes, n_neighbors=neighbours, random_state=0)  # pyright: ignore[reportArgumentType]
        return _synthesised(rows, maker) if sizes else []
    except RuntimeError:
        return smote(rows, k)
