"""The `construct` stage: what the target is among similar rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ..learners.lightgbm import sketch
from ..rows import Rows
from ..steps import Step
from ..technique import Fitted, Need, technique
from .columns import TWO_MEASURES, measures, moments
from .crossfit import cross_fitted


@dataclass(frozen=True)
class Neighbours(Step):
    """Adds the mean of `values` over the nearest stored points, for each neighbourhood size."""

    sources: list[str]
    centre: np.ndarray
    scale: np.ndarray
    points: np.ndarray
    values: np.ndarray
    sizes: dict[str, int]

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.points)

    def transform(self, rows: Rows) -> Rows:
        ranks = np.arange(min(max(self.sizes.values()), len(self.points))) + 1
        nearest = self._tree.query(np.nan_to_num((rows.matrix(self.sources) - self.centre) / self.scale), ranks)[1]
        values = self.values[nearest]
        return rows.with_numbers({name: values[:, :size].mean(axis=1) for name, size in self.sizes.items()})


def _plane(rows: Rows) -> list[str]:
    """The two columns whose neighbourhoods say most about what a small model gets wrong: often a map."""
    residuals, relevance = sketch(rows)
    names = sorted(measures(rows), key=lambda name: -relevance[name])[:6]
    matrix = rows.matrix(names)
    centre, scale = moments(matrix)
    # Jitter, so that rows with equal values do not find each other in file order.
    points = np.nan_to_num((matrix - centre) / scale) + np.random.default_rng(0).normal(0, 1e-6, matrix.shape)

    def agreement(pair: tuple[int, int]) -> float:
        nearest = KDTree(points[:, pair]).query(points[:3000, pair], [2, 3, 4])[1]
        return float(residuals[:3000, 0] @ residuals[nearest, 0].mean(axis=1))

    return [names[i] for i in max(((i, j) for j in range(len(names)) for i in range(j)), key=agreement)]


@technique(
    "construct",
    needs=[TWO_MEASURES, Need(lambda rows: rows.n_classes <= 2, "more than two classes")],
    promise=0.012,
    cost=lambda size: 0.1 + 1.5e-5 * size.rows,
)
def neighbours(rows: Rows, columns: list[str] | None = None) -> Fitted:
    """The cross-fitted mean target of the rows nearest in two columns, such as latitude and longitude."""
    sources = columns or _plane(rows.sample(12_000))
    sizes = {f"{'+'.join(sources)}:nearest {size}": size for size in (3, 10, 30)}
    centre, scale = moments(rows.matrix(sources))

    def fit(part: Rows) -> list[Step]:
        part = part.sample(200_000)
        points = np.nan_to_num((part.matrix(sources) - centre) / scale)
        return [Neighbours(sources, centre, scale, points, part.targets()[:, 0], sizes)]

    return cross_fitted(fit, rows, list(sizes), np.full(len(sizes), np.nan))
