"""The `merge` stage as the search sees it. Joins run before the split, so it can only take less of their table."""

from dataclasses import dataclass, replace

import numpy as np

from ..rows import Rows
from ..steps import Step
from ..technique import Fitted, Trained, technique


@technique("merge", promise=0, cost=lambda size: 0.0)
def sample(rows: Rows, size: int) -> Fitted:
    """Train on about `size` rows. A rare class keeps more than its share of them, and weights make up for that."""
    share = size / len(rows)
    chance = np.full(len(rows), share)
    if rows.n_classes:
        chance = np.maximum(share, 0.1 * size / rows.n_classes / np.bincount(rows.y)[rows.y])
    drawn = np.flatnonzero(np.random.default_rng(0).random(len(rows)) < chance)
    some, weight = rows.take(drawn), 1 / chance[drawn].clip(max=1)
    if np.ptp(weight):
        some = replace(some, weight=weight / weight.mean() * (1 if some.weight is None else some.weight))
    return Trained([], some)


@dataclass(frozen=True)
class Withhold(Step):
    names: list[str]

    def transform(self, rows: Rows) -> Rows:
        texts = {name: texts for name, texts in rows.texts.items() if name not in self.names}
        return replace(rows.without(self.names), texts=texts, dates=[d for d in rows.dates if d not in self.names])


@technique("merge", promise=0)
def without(rows: Rows, columns: list[str]) -> Fitted:
    """Leave out the columns that a join brought."""
    return [Withhold(columns)]
