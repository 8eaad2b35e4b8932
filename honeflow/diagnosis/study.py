"""New fits of a model's heaviest member, on as many folds as the budget allows."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..lab import Lab, Order, Outcome
from ..model import Model
from ..problem import Problem
from ..recipe import Recipe
from ..scoring import Judge
from ..search.portfolio import QUICK_RATE, openers
from ..search.rules import Rules
from ..search.settings import SearchSettings
from ..splits import Split
from ..workers import OutOfTimeError
from . import learning, parameters, reliance
from .evidence import Diagnosis, Evidence

_CLOSING = 2.5


@dataclass
class Study:
    model: Model
    problem: Problem
    lab: Callable[[Sequence[Split]], Lab]
    began: float
    """On the clock of `time.monotonic`."""
    stored: pd.DataFrame | None
    """The out-of-fold predictions of training, if the data is still the same."""

    @cached_property
    def _recipe(self) -> Recipe:
        force = self.problem.config.force
        blueprint = self.model.ensemble.blueprint.unsettled(force)
        recipe = blueprint.recipes[int(np.argmax([member.weight for member in blueprint.members]))]
        # A learning curve chooses its own rows.
        recipe = recipe.sampling(None)
        if recipe.learner.code in ("lightgbm", "catboost") and "train" not in force:
            return recipe.tuned(learning_rate=max(recipe.learner.params.get("learning_rate", 0), 0.6 * QUICK_RATE))
        return recipe

    @cached_property
    def _whole(self) -> Lab:
        return self.lab(self.problem.splits)

    @cached_property
    def _judge(self) -> Judge:
        return Judge.of_folds(self.problem.metric, self.problem.rows, self.problem.splits)

    def _order(self, share: float) -> Order:
        """To end when that share of the budget is spent."""
        budget, waves = self.problem.config.budget, math.ceil(len(self.problem.splits) / self._whole.workers.slots)
        return Order(self._recipe, 0.15 * budget / waves, self.began + share * max(budget - _CLOSING, 0.1))

    @cached_property
    def _first(self) -> Outcome:
        """The one fit that runs however little time there is."""
        return self._whole.run(self._order(math.inf))

    @cached_property
    def _point(self) -> learning.Point:
        return learning.point_of(self._whole, self._judge, self._first)

    @cached_property
    def evidence(self) -> Evidence:
        problem, rule, table = self.problem, self.model.ensemble.decision.rule, self.stored
        if table is None:
            return Evidence.of(problem, problem.held, problem.folds, self._first.predicted, rule)
        predicted = table[[f"proba_{label}" for label in problem.dataset.target.labels] or ["prediction"]].to_numpy()
        rows = np.searchsorted(problem.dataset.source_rows, table["row"])
        return Evidence.of(problem, rows, table["fold"].to_numpy(), predicted, rule)

    def reliance(self) -> Diagnosis:
        problem, pipelines = self.problem, self._first.pipelines[:4]
        held = [problem.rows.take(split.held) for split in problem.splits[:4]]
        deadline = time.monotonic() + 0.15 * problem.config.budget
        found = reliance.importance(pipelines, held, problem.metric, self._recipe.learner.code, deadline)
        labels = problem.dataset.target.labels
        linear = (reliance.coefficients(member[0], problem.rows, labels) for member in self.model.ensemble.pipelines)
        return found + next((part for part in linear if part.exhibits), Diagnosis())

    def fit(self) -> Diagnosis:
        """Whether the model is too simple or overfitted, beside the default learners."""
        orders = [self._order(0.6)._replace(recipe=r) for r in openers(Rules(SearchSettings(), self.problem.rows))]
        try:
            references = [learning.measure(self._whole, self._judge, order) for order in orders]
        except OutOfTimeError:
            return Diagnosis()
        best, evidence = min(references, key=lambda reference: reference.validation.loss), self.evidence
        # A member may be weak alone, and the blend sound.
        if (
            Judge(self.problem.metric, evidence.y, None, evidence.fold).loss(evidence.predicted)
            <= 1.05 * best.validation.loss
        ):
            return Diagnosis()
        return Diagnosis(findings=learning.read_fit(self._point, best, self._judge, self._recipe))

    def learning_curve(self) -> Diagnosis:
        problem = self.problem
        points = learning.learning_curve(problem.rows, problem.splits, self.lab, self._judge, self._order(0.9))
        return learning.read_curve(
            [*points, self._point], self._judge, self._recipe.learner.code, len(problem.dataset.y)
        )

    def validation_curves(self) -> Diagnosis:
        return parameters.validation_curves(self._whole, self._judge, self._order(1), self._point.validation)
