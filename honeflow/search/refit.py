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

_MOST_COPIES = 4


def _predict_each(pipelines: list[Pipeline], rows: Rows, *, seconds: float, threads: int) -> np.ndarray:
    shared: dict[int, Rows] = {}
    return np.array([pipeline.predict(rows, shared) for pipeline in pipelines])


def predict_by_folds(selection: Selection, rows: Rows, workers: Workers) -> np.ndarray:
    """What `selection.fold_ensemble` predicts, with each fold's share of a few thousand rows on a worker."""
    folds = list(zip(*(trial.outcome.pipelines for trial in selection.members), strict=True))
    parts = rows.unlabelled().parts(10_000)
    calls = [(list(fold), part) for part in parts for fold in folds]
    predicted = workers.map(_predict_each, calls, math.inf, math.inf)
    means = [np.mean(predicted[start : start + len(folds)], axis=0) for start in range(0, len(calls), len(folds))]
    return selection.blueprint.combine(list(np.concatenate(means, axis=1)))


def _can_hasten(recipe: Recipe) -> bool:
    return {"rounds", "learning_rate"} <= recipe.learner.params.keys()


def _hastened(recipe: Recipe, share: float) -> Recipe:
    """Fewer, longer steps, so that the model has the rows that the fold models lack: in time, the latest."""
    params = recipe.learner.params
    return recipe.tuned(
        rounds=math.ceil(params["rounds"] * share), learning_rate=round(min(params["learning_rate"] / share, 0.4), 3)
    )


def _with_copies(recipes: list[Recipe], costs: list[float], timetable: Timetable) -> list[Recipe]:
    """Time to spare goes to more copies of each network, whose mean errs less than one does."""
    networks = [i for i, r in enumerate(recipes) if r.learner.code == "mlp" and "copies" not in r.learner.params]
    spare = timetable.left * timetable.slots - 1.2 * sum(costs)
    for i in networks:
        extra = int(min(spare / len(networks), timetable.left - 1.2 * costs[i]) / (1.2 * costs[i] + 0.02))
        if extra > 0:
            recipes[i] = recipes[i].tuned(copies=min(1 + extra, _MOST_COPIES))
    return recipes


def refit(
    selection: Selection,
    lab: Lab,
    timetable: Timetable | None = None,
    earlier: Ensemble | None = None,
    *,
    last: bool = True,
) -> Ensemble:
    """Fit each member on the lab's rows. One that there is no time for stays as `earlier`, or as its fold models."""
    members, deadline = selection.members, timetable.deadline + OVERTIME if timetable else math.inf
    costs = [timetable.refit_cost(trial) if timetable else 0.0 for trial in members]

    def fit(index: int, recipe: Recipe) -> tuple[Recipe, list[Pipeline]] | None:
        if timetable and deadline < math.inf and not timetable.wants_refit(members[index]):
            return None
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
        if any(
            reached[name] < 0.6 * asked[name] for name in reached.keys() & asked.keys() - {"copies"} if outcome.hurried
        ):
            return None
        return recipe.tuned(**reached), outcome.pipelines

    recipes = selection.blueprint.recipes
    # No time is spare before the `last` refit; and a prescribed recipe, which has no deadline, is built as written.
    planned = _with_copies([*recipes], costs, timetable) if timetable and last and deadline < math.inf else recipes
    with ThreadPoolExecutor(lab.workers.slots) as threads:
        dearest_first = sorted(range(len(members)), key=lambda index: -costs[index])
        futures = {index: threads.submit(copy_context().run, fit, index, planned[index]) for index in dearest_first}
    described, pipelines = [], []
    for index, member in enumerate(selection.blueprint.members):
        outcome = members[index].outcome
        if done := futures[index].result():
            recipe, fitted = done
        elif earlier:
            recipe, fitted = earlier.blueprint.recipes[index], earlier.pipelines[index]
        else:
            recipe, fitted = recipes[index].tuned(**outcome.settled[0]), outcome.pipelines
        described.append(member.model_copy(update={"recipe": recipe.plain(), "refit": done is not None}))
        pipelines.append(fitted)
    return Ensemble(selection.blueprint.model_copy(update={"members": described}), pipelines)
