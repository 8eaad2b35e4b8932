"""The two jobs that workers do: fit a step on a fold, and fit a learner on a fold."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .learners.contract import Fit, Predictor
from .recipe import Choice, Recipe
from .rows import Rows
from .steps import Step, replay
from .technique import Trained


class Fold(NamedTuple):
    train: Rows
    held: Rows | None


class FittedStep(NamedTuple):
    steps: Sequence[Step]
    fold: Fold
    replayable: bool
    """Whether replaying the steps on the training rows gives the same rows."""
    seconds: float


class FittedLearner(NamedTuple):
    predictor: Predictor
    predicted: np.ndarray | None
    settled: dict[str, Any]
    seconds: float
    predict_seconds: float
    hurried: bool


def fit_step(choice: Choice, fold: Fold, *, seconds: float = np.inf, threads: int = 1) -> FittedStep:
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        fitted = choice.technique.fit(fold.train, **choice.params)
        steps, train = fitted if isinstance(fitted, Trained) else (fitted, replay(fitted, fold.train))
        fold = Fold(train, fold.held and replay(steps, fold.held))
    return FittedStep(steps, fold, not isinstance(fitted, Trained), time.perf_counter() - started)


def fit_learner(
    recipe: Recipe, fold: Fold, seed: int, metric: str, *, seconds: float = np.inf, threads: int = 1
) -> FittedLearner:
    started = time.perf_counter()
    fit = Fit(fold.held, seconds, threads, seed, metric)
    learn = partial(recipe.learner.technique.fit, **recipe.learner.params)
    if wrapper := recipe.wrapper:
        learn = partial(wrapper.technique.fit, base=learn, **wrapper.params)
    with warnings.catch_warnings(action="ignore"):
        predictor, settled = learn(fold.train, fit)
        fitted, hurried = time.perf_counter(), fit.spent > 0.9
        predicted = predictor.predict(fold.held.unlabelled()) if fold.held else None
    if predicted is not None and not np.isfinite(predicted).all():
        raise FloatingPointError("its predictions are not all finite")
    # A copy leaves behind what the predictor cached, which need not travel.
    bare = replace(predictor)  # pyright: ignore[reportArgumentType]
    return FittedLearner(bare, predicted, settled, fitted - started, time.perf_counter() - fitted, hurried)


@dataclass(frozen=True)
class Pipeline:
    """A recipe as fitted on one set of rows."""

    stages: Sequence[Sequence[Step]]
    predictor: Predictor

    def predict(self, rows: Rows, shared: dict[int, Rows] | None = None) -> np.ndarray:
        """`shared` lets pipelines that begin with the same fitted steps run them once."""
        shared = {} if shared is None else shared
        for step in (step for steps in self.stages for step in steps):
            if id(step) not in shared:
                shared[id(step)] = step.transform(rows)
            rows = shared[id(step)]
        return restore(self.stages, self.predictor.predict(rows), rows)


def restore(stages: Sequence[Sequence[Step]], predicted: np.ndarray, rows: Rows) -> np.ndarray:
    for step in reversed([step for steps in stages for step in steps]):
        predicted = step.restore(predicted, rows)
    return predicted
