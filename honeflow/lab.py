"""Runs recipes on a fixed set of folds. Recipes that begin alike share the work of that beginning."""

import math
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from pydantic import BaseModel

from .fitting import FittedStep, Fold, Pipeline, fit_learner, fit_step, restore
from .memory import LARGE, release_memory
from .recipe import Choice, Recipe
from .rows import Rows
from .splits import Split
from .steps import Step
from .workers import Workers

Chain = tuple[Choice, ...]


class Order(NamedTuple):
    recipe: Recipe
    seconds: float = math.inf
    """What the learner may spend on each fold."""
    deadline: float = math.inf
    stage: str = "train"


class Census(BaseModel, frozen=True):
    """What is left of a fold's training rows after a step."""

    stage: str
    technique: str
    rows: int
    columns: int
    blanks: float

    @classmethod
    def of(cls, stage: str, technique: str, rows: Rows) -> "Census":
        some = rows.take(np.arange(0, len(rows), 1 + len(rows) // 1000))
        blanks = [*(some.blank(name).mean() for name in some.columns), *((t == "").mean() for t in some.texts.values())]
        width = len(blanks) + (0 if rows.terms is None else rows.terms.shape[1])
        return cls(stage=stage, technique=technique, rows=len(rows), columns=width, blanks=float(np.mean(blanks or 0)))


@dataclass(frozen=True)
class Prepared:
    """Every fold after a chain of steps."""

    chain: Chain
    folds: list[Fold]
    stages: list[list[Sequence[Step]]]
    seconds: list[float]
    census: list[Census]

    def then(self, choice: Choice, fitted: Sequence[FittedStep]) -> "Prepared":
        stages = [[*before, new.steps] for before, new in zip(self.stages, fitted, strict=True)]
        seconds = [*self.seconds, sum(new.seconds for new in fitted)]
        census = [*self.census, Census.of(choice.stage, choice.code, fitted[-1].fold.train)]
        return Prepared((*self.chain, choice), [new.fold for new in fitted], stages, seconds, census)

    @property
    def nbytes(self) -> int:
        return sum(rows.nbytes for fold in self.folds for rows in fold if rows)


@dataclass(frozen=True)
class Outcome:
    """A recipe as fitted on every fold. Times are summed over the folds."""

    pipelines: list[Pipeline]
    predicted: np.ndarray
    """For the held rows, one fold after another."""
    settled: list[dict[str, Any]]
    step_seconds: list[float]
    fit_seconds: float
    predict_seconds: float
    hurried: bool
    census: list[Census]

    @property
    def seconds(self) -> float:
        return sum(self.step_seconds) + self.fit_seconds + self.predict_seconds


class Lab:
    """Without splits, it fits on all the rows. `step` and `learn` are the hooks that orchestration wraps."""

    def __init__(self, rows: Rows, splits: Sequence[Split], workers: Workers, seed: int, metric: str) -> None:
        self.rows, self.splits, self.workers, self.seed, self.metric = rows, splits, workers, seed, metric
        folds = [Fold(rows.view(train), rows.view(held)) for train, held in splits] or [Fold(rows, None)]
        self._start = Prepared((), folds, [[] for _ in folds], [], [Census.of("split", "", folds[-1].train)])
        self._memory: LRUCache[Chain, Prepared] = LRUCache(2.5e8, lambda kept: kept.nbytes)
        self._guard = threading.Lock()
        self._making: dict[Chain, threading.Lock] = defaultdict(threading.Lock)

    def run(self, order: Order) -> Outcome:
        outcome = self.learn(self.prepare(order.recipe.chain, order.deadline), order)
        if self.rows.nbytes > LARGE:
            release_memory()
        return outcome

    def prepare(self, chain: Chain, deadline: float = math.inf) -> Prepared:
        if not chain:
            return self._start
        with self._guard:
            making = self._making[chain]
        with making:
            with self._guard:
                prepared = self._memory.get(chain)
            if prepared is None:
                prepared = self.step(self.prepare(chain[:-1], deadline), chain[-1], deadline)
                with self._guard:
                    if prepared.nbytes <= self._memory.maxsize:
                        self._memory[chain] = prepared
            return prepared

    def step(self, before: Prepared, choice: Choice, deadline: float) -> Prepared:
        return before.then(choice, self.fit_steps(before, choice, deadline))

    def fit_steps(self, before: Prepared, choice: Choice, deadline: float) -> list[FittedStep]:
        return self.workers.map(fit_step, [(choice, fold) for fold in before.folds], math.inf, deadline)

    def learn(self, prepared: Prepared, order: Order) -> Outcome:
        calls = [(order.recipe, fold, self.seed, self.metric) for fold in prepared.folds]
        fitted = self.workers.map(fit_learner, calls, order.seconds, order.deadline)
        predicted = [
            restore(stages, fit.predicted, fold.held)
            for stages, fit, fold in zip(prepared.stages, fitted, prepared.folds, strict=True)
            if fit.predicted is not None and fold.held
        ]
        return Outcome(
            [Pipeline(stages, fit.predictor) for stages, fit in zip(prepared.stages, fitted, strict=True)],
            np.vstack(predicted) if predicted else np.empty((0, 0)),
            [fit.settled for fit in fitted],
            prepared.seconds,
            sum(fit.seconds for fit in fitted),
            sum(fit.predict_seconds for fit in fitted),
            any(fit.hurried for fit in fitted),
            prepared.census,
        )
