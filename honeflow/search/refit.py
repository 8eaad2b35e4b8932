"""The last fits: scoring the sealed rows with the fold models, then fitting the members on all rows."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import numpy as np

from ..blueprint import Ensemble
from ..fitting import Pipeline
from ..lab import Lab, Order
from ..recipe import Recipe
from ..rows import Rows
from ..workers import OutOfTimeError, Workers
from .selection import Selection
from .timetable import OVERTIME, Timetable


def _predict_each(pipelines: list[Pipeline], rows: Rows, *, seconds: float, threads: int) -> np.ndarray:
    chunks = np.array_split(np.arange(len(rows)), 1 + len(rows) // 20_000)
    parts = [(rows.take(chunk), {}) for chunk in chunks]
    predicted = []
    while parts:
        part, shared = parts.pop(0)
        predicted.append([pipeline.predict(part, shared) for pipeline in pipelines])
    return np.concatenate(predicted, axis=1)


def predict_by_folds(selection: Selection, rows: Rows, workers: Workers) -> np.ndarray:
    """What `selection.fold_ensemble` predicts, with each fold on a worker."""
    folds = zip(*(trial.outcome.pipelines for trial in selection.members), strict=True)
    predicted = workers.map(_predict_each, [(list(fold), rows.unlabelled()) for fold in folds], math.inf, math.inf)
    return selection.blueprint.combine(np.mean(predicted, axis=0))


def _can_hasten(recipe: Recipe) -> bool:
    return {"rounds", "learning_rate"} <= recipe.learner.params.keys()


def _hastened(recipe: Recipe, share: float) -> Recipe:
    """Fewer, longer steps on all rows do better than the fold models, which lack some, and in time the latest."""
    params = recipe.learner.params
    return recipe.tuned(
        rounds=math.ceil(params["rounds"] * share), learning_rate=round(min(params["learning_rate"] / share, 0.4), 3)
    )


def refit(selection: Selection, lab: Lab, timetable: Timetable | None = None) -> Ensemble:
    """Fit each member on the lab's rows. One that the timetable has no room for keeps its fold models."""
    members, deadline = selection.members, timetable.deadline + OVERTIME if timetable else math.inf
    costs = [timetable.refit_cost(trial) if timetable else 0.0 for trial in members]

    def fit(index: int, recipe: Recipe) -> tuple[Recipe, list[Pipeline]] | None:
        room = timetable.room_to_refit(costs[index]) if timetable else 1
        if not selection.blueprint.members[index].refit or (room < 1 and not (room > 0.3 and _can_hasten(recipe))):
            return None
        recipe = _hastened(recipe, 0.9 * room) if room < 1 else recipe
        try:
            outcome = lab.run(Order(recipe, deadline=deadline))
        except OutOfTimeError:
            return None
        # A fit cut short near its end is still better than models that saw fewer rows.
        asked, reached = recipe.learner.params, outcome.settled[0]
        if any(reached[name] < 0.6 * asked[name] for name in reached if outcome.hurried and name in asked):
            return None
        return recipe.tuned(**reached), outcome.pipelines

    recipes = selection.blueprint.recipes
    with ThreadPoolExecutor(lab.workers.slots) as threads:
        dearest_first = sorted(range(len(members)), key=lambda index: -costs[index])
        futures = {index: threads.submit(copy_context().run, fit, index, recipes[index]) for index in dearest_first}
    described, pipelines = [], []
    for index, member in enumerate(selection.blueprint.members):
        done = futures[index].result()
        recipe, fitted = done or (
            recipes[index].tuned(**members[index].outcome.settled[0]),
            members[index].outcome.pipelines,
        )
        described.append(member.model_copy(update={"recipe": recipe.plain(), "refit": done is not None}))
        pipelines.append(fitted)
    return Ensemble(selection.blueprint.model_copy(update={"members": described}), pipelines)
