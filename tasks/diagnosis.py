"""The stages of `diagnose`. They study the model's heaviest member, on as many folds as the budget allows."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydantic import BaseModel

from honeflow.contest import pinned
from honeflow.diagnosis import errors, learning, parameters, reliance, suspects
from honeflow.diagnosis.evidence import Diagnosis, Evidence
from honeflow.findings import Finding, weightiest_first
from honeflow.lab import Lab, Order
from honeflow.model import Model
from honeflow.problem import Problem
from honeflow.recipe import Recipe
from honeflow.report.page import write_report
from honeflow.scoring import Judge
from honeflow.search.portfolio import QUICK_RATE, openers
from honeflow.search.rules import Rules
from honeflow.search.settings import SearchSettings
from honeflow.splits import Split
from honeflow.summary import Summary
from honeflow.tables.dataset import build_dataset
from honeflow.tables.loading import read
from honeflow.tables.merging import Merged
from honeflow.tables.settings import Source
from honeflow.workers import OutOfTimeError

from .job import Job
from .progress import announce
from .records import ROW_TABLES, run_folder, stored_table
from .stage import stage

_CLOSING = 2.5


class Diagnosed(BaseModel):
    name: str
    version: int | None
    findings: list[Finding]
    report: str
    errors: str
    label_suspects: str
    tally: dict[str, int]


@dataclass
class Case:
    job: Job
    model: Model
    problem: Problem
    recipe: Recipe
    stored: Evidence | None

    def lab(self, splits: Sequence[Split]) -> Lab:
        return self.job.lab(self.problem.rows, splits, self.problem.metric.name)

    @cached_property
    def whole(self) -> Lab:
        return self.lab(self.problem.splits)

    @cached_property
    def judge(self) -> Judge:
        return Judge.of_folds(self.problem.metric, self.problem.rows, self.problem.splits)

    def order(self, share: float) -> Order:
        """To end when that share of the budget is spent."""
        budget, waves = self.job.config.budget, math.ceil(len(self.problem.splits) / self.job.workers.slots)
        return Order(self.recipe, 0.15 * budget / waves, self.job.began + share * max(budget - _CLOSING, 0.1))

    @cached_property
    def first(self) -> Order:
        """The one fit that runs however little time there is."""
        return self.order(math.inf)

    @cached_property
    def point(self) -> learning.Point:
        return learning.measure(self.whole, self.judge, self.first)

    @cached_property
    def evidence(self) -> Evidence:
        problem, rule = self.problem, self.model.ensemble.decision.rule
        return self.stored or Evidence.of(
            problem, problem.held, problem.folds, self.whole.run(self.first).predicted, rule
        )


def tally(annotated: str | None) -> Diagnosis:
    return errors.tally(read(Source(data=(annotated,)))) if annotated else Diagnosis()


@stage("split")
def reopen(job: Job, model: Model, summary: Summary, merged: Merged) -> Case:
    """The training problem again, with its out-of-fold predictions if the data is still the same."""
    dataset, same = (
        build_dataset(merged, pinned(job.config, model, list(merged.frame.columns))),
        job.data_digest == summary.data_digest,
    )
    if same:
        dataset = dataset.resealed(
            np.searchsorted(dataset.source_rows, stored_table(summary.run_id, "test_rows")["row"])
        )
    problem, stored = Problem(dataset, job.config, job.cores), None
    job.suit(problem)
    if same:
        table = stored_table(summary.run_id, "out_of_fold")
        predicted = table[[f"proba_{label}" for label in dataset.target.labels] or ["prediction"]].to_numpy()
        rows = np.searchsorted(dataset.source_rows, table["row"])
        stored = Evidence.of(problem, rows, table["fold"].to_numpy(), predicted, model.ensemble.decision.rule)
    blueprint = model.ensemble.blueprint.unsettled(job.config.force)
    recipe = blueprint.recipes[int(np.argmax([member.weight for member in blueprint.members]))]
    if recipe.learner.code in ("lightgbm", "catboost") and "train" not in job.config.force:
        recipe = recipe.tuned(learning_rate=max(recipe.learner.params.get("learning_rate", 0), 0.6 * QUICK_RATE))
    return Case(job, model, problem, recipe, stored)


@stage("importance")
def fit_and_rely(job: Job, case: Case) -> Diagnosis:
    announce("importance")
    problem, point, ensemble = case.problem, case.point, case.model.ensemble
    held = [problem.rows.take(split.held) for split in problem.splits[:4]]
    pipelines, deadline = case.whole.run(case.first).pipelines[:4], time.monotonic() + 0.15 * job.config.budget
    found = reliance.importance(pipelines, held, problem.metric, case.recipe.learner.code, deadline)
    linear = (
        reliance.coefficients(member[0], problem.rows, problem.dataset.target.labels) for member in ensemble.pipelines
    )
    found += next((part for part in linear if part.exhibits), Diagnosis())
    try:
        defaults = openers(Rules(SearchSettings(), problem.rows))
        references = [
            learning.measure(case.whole, case.judge, case.order(0.6)._replace(recipe=recipe)) for recipe in defaults
        ]
    except OutOfTimeError:
        return found
    best = min(references, key=lambda reference: reference.validation.loss)
    # A member may be weak alone, and the blend sound.
    evidence = case.evidence
    blend = Judge(problem.metric, evidence.y, None, evidence.fold).loss(evidence.predicted)
    return found + Diagnosis(
        findings=learning.read_fit(point, best, case.judge, case.recipe) * (blend > 1.05 * best.validation.loss)
    )


@stage("learning curve")
def learn(job: Job, case: Case) -> Diagnosis:
    announce("curves", "learning curve")
    problem = case.problem
    points = learning.learning_curve(problem.rows, problem.splits, case.lab, case.judge, case.order(0.9))
    return learning.read_curve([*points, case.point], case.judge, case.recipe.learner.code, len(problem.dataset.y))


@stage("validation curves")
def vary(job: Job, case: Case) -> Diagnosis:
    announce("curves", "validation curves")
    return parameters.validation_curves(case.whole, case.judge, case.order(1), case.point.validation)


@stage("report")
def publish(job: Job, summary: Summary, found: Diagnosis) -> Diagnosed:
    announce("report")
    fresh, folder = (
        {finding.code for finding in found.findings} | {"more_evidence"},
        run_folder(summary.name, summary.run_id),
    )
    earlier = [finding for finding in summary.findings if finding.code not in fresh]
    if job.data_digest != summary.data_digest:
        message = (
            "The data has changed since training, "
            "so the errors shown are those of the model's heaviest member on today's rows."
        )
        earlier.append(
            Finding(code="data_changed", message=message, remedy=f"honeflow retrain {summary.name}", weight=0.05)
        )
        folder = run_folder(summary.name, job.tracker.run_id)
    findings = weightiest_first([*found.findings, *earlier])
    report = write_report(folder, summary, found, findings)
    job.tracker.log({"version": summary.version, "data_digest": job.data_digest})
    job.tracker.attach(folder, leave_out=ROW_TABLES)
    kinds = found.table("error_kinds") if "error_kinds" in fresh else None
    return Diagnosed(
        name=summary.name,
        version=summary.version,
        findings=findings,
        report=str(report),
        errors=str(folder / errors.FILE),
        label_suspects=str(folder / suspects.FILE),
        tally={} if kinds is None else dict(zip(kinds["category"], kinds["errors"].tolist(), strict=True)),
    )
