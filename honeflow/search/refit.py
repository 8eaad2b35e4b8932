"""The last fits: scoring the sealed rows with the fold models, then fitting the members on all rows."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import NamedTuple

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


def _hastened(recipe: Recipe, share: float) -> Recipe | None:
    """Fewer steps, so that the model has the rows that the fold models lack: in time, the latest."""
    params = recipe.learner.params
    if {"rounds", "learning_rate"} <= params.keys() and share >= 0.27:
        rate = round(min(params["learning_rate"] / share, 0.4), 3)
        return recipe.tuned(rounds=math.ceil(params["rounds"] * share), learning_rate=rate)
    if {"epochs", "stop"} <= params.keys() and share >= 0.6:
        return recipe.tuned(**{name: round(params[name] * share, 2) for name in ("epochs", "stop")})
    return None


def _copies(recipes: list[Recipe], costs: list[float], timetable: Timetable) -> dict[int, int]:
    """Time to spare goes to more copies of each network, whose mean errs less than one does."""
    networks = [i for i, r in enumerate(recipes) if r.learner.code == "mlp" and "copies" not in r.learner.params]
    spare = 0.7 * (timetable.left * timetable.slots - 1.3 * sum(costs)) / max(len(networks), 1)
    extra = {i: int(min(spare, timetable.left - 1.3 * costs[i]) / (1.3 * costs[i] + 0.02)) for i in networks}
    return {i: min(1 + more, _MOST_COPIES) for i, more in extra.items() if more > 0}


class _Fitted(NamedTuple):
    recipe: Recipe
    pipelines: list[Pipeline]


def _fit_in_time(order: Order, cost: float, lab: Lab, timetable: Timetable | None) -> _Fitted | None:
    room = timetable.room_to_refit(cost) if timetable else 1
    if room < 1:
        if (recipe := _hastened(order.recipe, 0.9 * room)) is None:
            return None
        order = order._replace(recipe=recipe)
    try:
        outcome = lab.run(order)
    except OutOfTimeError:
        return None
    # A fit cut short near its end is still better than models that saw fewer rows.
    asked, reached = order.recipe.learner.params, outcome.settled[0]
    if outcome.hurried and any(
        reached[name] < 0.6 * asked[name] for name in reached.keys() & asked.keys() - {"copies"}
    ):
        return None
    return _Fitted(order.recipe.tuned(**reached), outcome.pipelines)


def _fit_members(selection: Selection, lab: Lab, timetable: Timetable | None, last: bool) -> dict[int, _Fitted]:
    trials, recipes = selection.members, selection.blueprint.recipes
    deadline = timetable.deadline + OVERTIME if timetable else math.inf
    costs = [timetable.refit_cost(trial) if timetable else 0.0 for trial in trials]
    orders = {i: Order(recipes[i], deadline=deadline) for i, m in enumerate(selection.blueprint.members) if m.refit}
    # A prescribed recipe has no deadline, and is built as it is written.
    if timetable and deadline < math.inf:
        orders = {i: order for i, order in orders.items() if timetable.wants_refit(trials[i])}
        for i, copies in _copies(recipes, costs, timetable).items() if last else ():
            if i in orders:
                orders[i] = Order(recipes[i].tuned(copies=copies), copies * (1.3 * costs[i] + 0.1), deadline)
    with ThreadPoolExecutor(lab.workers.slots) as threads:
        futures = {
            i: threads.submit(copy_context().run, _fit_in_time, orders[i], costs[i], lab, timetable)
            for i in sorted(orders, key=lambda i: -costs[i])
        }
    return {i: fitted for i, future in futures.items() if (fitted := future.result())}


def refit(
    selection: Selection,
    lab: Lab,
    timetable: Timetable | None = None,
    earlier: Ensemble | None = None,
    *,
    last: bool = True,
) -> Ensemble:
    """Fit each member on the lab's rows. Only the `last` refit of a run may spend what time is left.

    A member that there is no time for stays as `earlier`, or as its fold models. Forward in time those are stale:
    a blend does better without them, and anything else with only the latest.
    """
    blueprint, done = selection.blueprint, _fit_members(selection, lab, timetable, last)
    forward = lab.rows.layout.times is not None
    described, pipelines = [], []
    for i, (member, trial) in enumerate(zip(blueprint.members, selection.members, strict=True)):
        if i in done:
            fitted = done[i]
        elif earlier and len(earlier.pipelines) == len(blueprint.members):
            fitted = _Fitted(earlier.blueprint.recipes[i], earlier.pipelines[i])
        elif forward and done and member.refit and blueprint.method == "blend":
            continue
        else:
            folds = trial.outcome.pipelines
            fitted = _Fitted(blueprint.recipes[i].tuned(**trial.outcome.settled[0]), folds[-1:] if forward else folds)
        described.append(member.model_copy(update={"recipe": fitted.recipe.plain(), "refit": i in done}))
        pipelines.append(fitted.pipelines)
    return Ensemble(blueprint.model_copy(update={"members": described}), pipelines)
