"""The `ensemble` techniques that make one learner out of many copies of another."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

from ..rows import Rows
from ..technique import technique
from .classic import learn
from .contract import Fit, Learned, Predictor


@dataclass(frozen=True)
class Average:
    predictors: list[Predictor]

    def predict(self, rows: Rows) -> np.ndarray:
        return np.mean([predictor.predict(rows) for predictor in self.predictors], axis=0)


@technique("ensemble", slot="wrapper", family="trees", cost=lambda size: 0.05 + 5e-6 * size.cells)
def bagging(rows: Rows, fit: Fit, base: Callable[[Rows, Fit], Learned], copies: int = 10) -> Learned:
    """Average `copies` of a learner, each fitted on a bootstrap sample."""
    predictors = []
    for copy in range(copies):
        drawn = np.random.default_rng([fit.seed, copy]).integers(len(rows), size=len(rows))
        # One row of each class is always in, so that every copy knows them all.
        drawn = np.append(drawn, np.unique(rows.y, return_index=True)[1]) if rows.n_classes else drawn
        predictors.append(base(rows.take(drawn), replace(fit, watch=None, seed=fit.seed + copy)).predictor)
        if fit.spent > 1:
            break
    return Learned(Average(predictors))


@technique("ensemble", slot="wrapper", family="trees", cost=lambda size: 0.1 + 1.5e-5 * size.cells * size.outputs)
def boosting(
    rows: Rows, fit: Fit, base: object, trees: int = 100, max_depth: int = 3, learning_rate: float = 0.1
) -> Learned:
    """Add shallow trees that each mend the errors so far, in place of the one `tree`."""
    kind = GradientBoostingClassifier if rows.n_classes else GradientBoostingRegressor
    return learn(
        kind(n_estimators=trees, max_depth=max_depth, learning_rate=learning_rate, random_state=fit.seed), rows
    )
