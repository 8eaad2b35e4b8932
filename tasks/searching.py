"""The search, with each proposal run as tasks and logged as a child run; then the `blend` stage."""

import math
from collections.abc import Mapping, Sequence
from importlib import import_module

import pandas as pd

from honeflow.blueprint import Blueprint
from honeflow.problem import Problem
from honeflow.recipe import Recipe
from honeflow.search.loop import explore
from honeflow.search.search import Search
from honeflow.search.selection import Selection, follow, select
from honeflow.search.timetable import Timetable, refits_for
from honeflow.search.trials import Failure, Trial
from honeflow.wording import counted, number

from .job import Job
from .progress import announce
from .stage import stage

_START_UP = 4.0
_CLOSING = 2.6
"""Seconds for what follows the last fit: the report, saving, registering and Prefect's records."""


def timetable(job: Job, problem: Problem, refits: float = 1) -> Timetable:
    budget, (rows, columns) = job.config.budget, problem.dataset.frame.shape
    closing = _CLOSING + 0.01 * budget + 1e-6 * rows + 1e-3 * columns
    return Timetable(
        problem.rows,
        problem.splits,
        rows,
        job.workers.slots,
        budget - _START_UP - closing,
        job.began + budget - closing,
        refits * refits_for(problem.rows, budget, problem.cores),
    )


def run_search(
    job: Job,
    problem: Problem,
    schedule: Timetable,
    recipes: Sequence[Recipe] = (),
    further: bool = True,
) -> Search:
    """Run the recipes and then, unless told to go no further, whatever the search proposes."""
    metric = problem.metric
    if not further:
        schedule.deadline = math.inf
    search = Search(problem.brief(recipes, further), schedule)

    def progress() -> str:
        best = search.candidates[:1] or search.trials
        score = (
            f"; best {metric.name} {number(metric.value_of(best[0].loss))} ({best[0].recipe.learner.code})"
            if best
            else ""
        )
        return counted(len(search.trials), "trial") + score

    def observe(result: Trial | Failure) -> None:
        proposal = result.proposal
        params = {"stage": proposal.stage, "technique": proposal.code, **_flat(proposal.recipe)}
        title = f"{proposal.stage}: {proposal.code}"
        if isinstance(result, Failure):
            job.tracker.child(title, params, {}, result.reason)
        else:
            gain = proposal.against and proposal.against.loss - result.loss
            figures = {f"validation_{metric.name}": metric.value_of(result.loss), "seconds": result.outcome.seconds}
            job.tracker.child(title, params, {**figures, "gain": gain})
        announce(proposal.stage, f"{proposal.code}; {progress()}")

    announce("train")
    # Saving needs it, and this way the search's clock sees what it costs. In a thread, it would race with SciPy.
    import_module("skops.io")
    explore(search, job.lab(problem.rows, problem.splits, metric.name), observe)
    announce("search", progress(), done=True)
    return search


def _flat(recipe: Recipe) -> Mapping[str, object]:
    stages = {
        choice.stage: ", ".join(c.code for c in recipe.choices if c.stage == choice.stage) for choice in recipe.choices
    }
    return stages | {f"{c.code}.{name}": value for c in recipe.choices for name, value in c.params.items()}


@stage("blend")
def blend(job: Job, problem: Problem, search: Search, prescribed: Blueprint | None = None) -> Selection:
    announce("blend")
    selection = follow(search, prescribed) if prescribed else select(search)
    job.checkpoints.show("blend", "out_of_fold", out_of_fold(problem, selection))
    learners = ", ".join(dict.fromkeys(trial.recipe.learner.code for trial in selection.members))
    announce("blend", f"{counted(len(selection.members), 'member')}: {learners}", done=True)
    return selection


def out_of_fold(problem: Problem, selection: Selection) -> pd.DataFrame:
    data, held = problem.dataset, problem.held
    table = pd.DataFrame(
        {
            "row": data.source_rows[held],
            "fold": problem.folds,
            "truth": data.y[held],
            "prediction": selection.predicted[:, 0],
        }
    )
    if not data.target.labels:
        return table
    probabilities = {f"proba_{label}": selection.predicted[:, i] for i, label in enumerate(data.target.labels)}
    return table.assign(
        truth=data.target.decode(data.y[held]), prediction=data.target.decode(selection.labels), **probabilities
    )
