"""The stages after the blend: evaluate, refit and register."""

import numpy as np
import pandas as pd

from ..blueprint import Ensemble
from ..findings import Finding, weightiest_first
from ..model import Model
from ..problem import Problem
from ..scoring import estimate
from ..search import refit as final
from ..search.ledger import leaderboard, ledger, path
from ..search.search import Search
from ..search.selection import Selection
from ..summary import Scored, Summary, positive_label
from ..tables.merging import JoinPlan
from . import registry
from .job import Job
from .progress import announce
from .records import run_folder
from .stage import stage


@stage("evaluate")
def evaluate(job: Job, problem: Problem, search: Search, selection: Selection, findings: list[Finding]) -> Summary:
    """Score the sealed rows, once, with models that have never seen them."""
    announce("evaluate")
    test, metric, data = problem.unseal(), problem.metric, problem.dataset
    predicted = final.predict_by_folds(selection, test, job.workers)
    labels = selection.fold_ensemble.decision.rule.labels(predicted)
    trivial = search.baseline.outcome.pipelines[-1].predict(test.unlabelled())
    columns = {f"predicted_{i}": column for i, column in enumerate(predicted.T)}
    job.checkpoints.show("evaluate", "test", pd.DataFrame({"row": data.source_rows[data.sealed], "truth": test.y, **columns}))
    return Summary(
        name=job.config.model_name,
        rows=len(data.y),
        task=data.target.task,
        target=job.config.target,
        positive=positive_label(data),
        columns=data.schema.kinds,
        findings=weightiest_first([*findings, *_haste(job, search)]),
        metric=metric.name,
        higher_is_better=metric.higher_is_better,
        scheme=data.layout.scheme,
        folds=len(problem.splits),
        validation=metric.value_of(selection.score.loss),
        test=Scored.of(estimate(metric, test.y, predicted, labels, test.weight, test.layout)),
        test_rows=len(test),
        baseline=metric.value(test.y, trivial, metric.trivial_labels(trivial), test.weight),
        ledger=ledger(search, selection),
        path=path(search, selection),
        leaderboard=leaderboard(search, selection),
        data_digest=job.data_digest,
        checkpoints=str(job.checkpoints.folder),
        run_id=job.tracker.run_id,
    )


def _haste(job: Job, search: Search) -> list[Finding]:
    if not search.brief.explore or search.exhausted or not search.candidates:
        return []
    if len(search.candidates) > 1 or not (search.candidates[0].outcome.hurried or search.timetable.left < 0):
        return []
    message = f"A budget of {job.config.budget:g} s is too small for a search here, so this is one model, cut short."
    return [Finding(code="budget", message=message, remedy=f"Try --budget {max(30, 4 * job.config.budget):g}.", weight=0.3)]


def refit(job: Job, problem: Problem, search: Search, selection: Selection, joins: JoinPlan) -> Model:
    announce("refit")
    lab = job.lab(problem.everything, [], problem.metric.name)
    return assemble(problem, final.refit(selection, lab, search.timetable), joins)


def assemble(problem: Problem, ensemble: Ensemble, joins: JoinPlan) -> Model:
    data = problem.dataset
    entities = np.array([], dtype=np.uint64) if data.entity is None else np.unique(data.entity)
    return Model(problem.config, joins, data.schema, data.target, problem.vocabulary, ensemble, np.sort(data.identity), entities)


@stage("register")
def register(job: Job, model: Model, summary: Summary, promote: bool | None) -> Summary:
    """Make the model a new version. Unless told, it becomes the champion only if the model is not yet in use."""
    announce("register")
    name, blueprint = summary.name, model.ensemble.blueprint
    tags = {"metric": summary.metric, "test": f"{summary.test.value:.6g}", "rows": str(summary.rows), "data_digest": summary.data_digest}
    job.tracker.flush()
    registry.vouch_for([*job.config.import_paths, *blueprint.import_paths])
    number = registry.register(model, job.tracker, tags)
    replaced = registry.promote(name, number) if (not registry.is_in_use(name) if promote is None else promote) else None
    recipe = run_folder(name, summary.run_id) / "recipe.yaml"
    recipe.write_text(blueprint.to_yaml(), encoding="utf-8")
    job.checkpoints.show("register", "members", pd.DataFrame([m.model_dump() | {"recipe": str(r)} for m, r in zip(blueprint.members, blueprint.recipes, strict=True)]))
    outcome = {"version": number, "champion": registry.champion(name), "replaced": replaced, "recipe": str(recipe)}
    return summary.model_copy(update=outcome | {"refitted": all(member.refit for member in blueprint.members)})
