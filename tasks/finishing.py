"""The stages after the blend: evaluate, refit, register and promote."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from honeflow.audit.checks import Audit
from honeflow.blueprint import Ensemble
from honeflow.drift import Shift, drift_findings
from honeflow.findings import Finding, weightiest_first
from honeflow.model import Model
from honeflow.problem import Problem
from honeflow.rows import Rows
from honeflow.scoring import estimate, signal
from honeflow.search import refit as final
from honeflow.search.ledger import agreement, leaderboard, ledger, path
from honeflow.search.search import Search
from honeflow.search.selection import Selection
from honeflow.summary import Scored, Summary
from honeflow.trust import vouch_for

from . import registry
from .job import Job
from .progress import announce
from .records import run_folder
from .stage import stage


class Test(NamedTuple):
    rows: Rows
    predicted: np.ndarray


@stage("evaluate")
def evaluate(job: Job, problem: Problem, search: Search, selection: Selection) -> Test:
    """Predict the sealed rows, once, with models that have never seen them."""
    announce("evaluate")
    test, data = problem.unseal(), problem.dataset
    predicted = final.predict_by_folds(selection, test, job.workers)
    columns = {f"predicted_{i}": column for i, column in enumerate(predicted.T)}
    job.checkpoints.show(
        "evaluate", "test", pd.DataFrame({"row": data.source_rows[data.sealed], "truth": test.y, **columns})
    )
    return Test(test, predicted)


def summarise(
    job: Job,
    problem: Problem,
    search: Search,
    selection: Selection,
    test: Test,
    audit: Audit,
    shifts: Sequence[Shift] = (),
) -> Summary:
    metric, (rows, predicted) = problem.metric, test
    labels = selection.fold_ensemble.decision.rule.labels(predicted)
    trivial = search.baseline.outcome.pipelines[-1].predict(rows.unlabelled())
    heaviest = int(np.argmax([member.weight for member in selection.blueprint.members]))
    findings = weightiest_first([*audit.findings, *drift_findings(list(shifts)), *_haste(job, search)])
    return Summary(
        **audit.model_dump(exclude={"findings"}),
        findings=findings,
        name=job.config.model_name,
        metric=metric.name,
        higher_is_better=metric.higher_is_better,
        folds=len(problem.splits),
        validation=metric.value_of(selection.score.loss),
        test=Scored.of(estimate(metric, rows.y, predicted, labels, rows.weight, rows.layout)),
        test_rows=len(rows),
        baseline=metric.value(rows.y, trivial, metric.trivial_labels(trivial), rows.weight),
        signal=signal(search.judge.y, selection.predicted),
        ledger=ledger(search, selection),
        path=path(search, selection),
        leaderboard=leaderboard(search, selection),
        stages=selection.members[heaviest].outcome.census,
        agreement=agreement(search, selection),
        drift={shift.column: shift.distance for shift in shifts},
        data_digest=job.data_digest,
        checkpoints=str(job.checkpoints.folder),
        run_id=job.tracker.run_id,
        recipe=str(run_folder(job.config.model_name, job.tracker.run_id) / "recipe.yaml"),
    )


def _haste(job: Job, search: Search) -> list[Finding]:
    if not search.brief.explore or search.exhausted or len(search.candidates) != 1:
        return []
    message = f"A budget of {job.config.budget:g} s is too small for a search here, so this is one quick model."
    return [
        Finding(code="budget", message=message, remedy=f"Try --budget {max(30, 4 * job.config.budget):g}.", weight=0.3)
    ]


def refit(job: Job, problem: Problem, search: Search, selection: Selection, judged: Ensemble | None = None) -> Model:
    announce("refit")
    lab = job.lab(problem.everything, [], problem.metric.name)
    return Model.of(problem, final.refit(selection, lab, search.timetable, judged), selection.predicted)


@stage("register")
def register(job: Job, model: Model, summary: Summary, promote: bool | None) -> Summary:
    """Make the model a new version. Unless told, it is to be the champion only if the model is not yet in use."""
    announce("register")
    name, blueprint = summary.name, model.ensemble.blueprint
    Path(summary.recipe).write_text(blueprint.to_yaml(), encoding="utf-8")
    members = [
        {"recipe": str(r), "weight": m.weight, "refit": m.refit}
        for m, r in zip(blueprint.members, blueprint.recipes, strict=True)
    ]
    job.checkpoints.show("register", "members", pd.DataFrame(members))
    tags = {"metric": summary.metric, "test": f"{summary.test.value:.6g}", "rows": str(summary.rows)}
    tags |= {"command": job.command, "data_digest": summary.data_digest, "delivery": job.delivery}
    job.tracker.flush()
    vouch_for([*job.config.import_paths, *blueprint.import_paths])
    number = registry.register(model, job.tracker, tags)
    current = registry.champion(name)
    wins = not registry.is_in_use(name) if promote is None else promote
    standing = {"champion": number, "replaced": current} if wins else {"champion": current}
    refitted = all(member.refit for member in blueprint.members)
    return summary.model_copy(update={"refitted": refitted, "version": number, **standing})


@stage("promote")
def crown(job: Job, summary: Summary, defending: int | None = None) -> Summary:
    """Move the alias, last of all, so that a run that fails changes nothing that is in use.

    With `defending`, only while that version is still the champion.
    """
    job.tracker.flush()
    if summary.version is None or summary.champion != summary.version:
        return summary
    if defending is None:
        return summary.model_copy(update={"replaced": registry.promote(summary.name, summary.version)})
    if registry.succeed(summary.name, summary.version, defending):
        return summary
    return summary.model_copy(update={"champion": registry.champion(summary.name), "replaced": None})
