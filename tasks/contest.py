"""The stages of a retrain that training does not have: inspect the delivery, and challenge the champion."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from filelock import FileLock, Timeout
from prefect import get_run_logger
from pydantic import BaseModel

from honeflow import contest
from honeflow.blueprint import Blueprint, Ensemble
from honeflow.drift import Shift
from honeflow.errors import HoneflowError, InputError
from honeflow.evaluating import Encounter
from honeflow.findings import Finding
from honeflow.home import home
from honeflow.model import Model
from honeflow.problem import Problem
from honeflow.search import refit as final
from honeflow.search.search import Search
from honeflow.search.selection import Selection
from honeflow.summary import Summary
from honeflow.tables.dataset import Dataset, build_dataset
from honeflow.tables.merging import Merged

from . import history, registry
from .finishing import Test
from .job import Job
from .progress import announce
from .stage import stage

_TRIED, _TRIED_BUDGET = "honeflow.tried", "honeflow.tried_budget"


class Retrained(BaseModel):
    name: str
    decision: Literal["promoted", "kept", "unchanged"]
    reason: str
    version: int
    """The champion afterwards."""
    findings: list[Finding] = []
    report: str = ""
    run_id: str = ""


@contextmanager
def alone(name: str) -> Iterator[None]:
    """Two retrains of one model never overlap. The system frees the lock when its process dies."""
    registry.require(name)
    lock = FileLock(home("locks") / f"{name}.retrain.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f'Another retrain of "{name}" is running. Try again when it has ended.') from None
    try:
        yield
    finally:
        lock.release()


def _attempt(job: Job) -> str:
    return f"{job.delivery} {registry.versions(job.config.model_name)[-1].version}"


def is_unchanged(job: Job, champion: Model, past: Summary) -> bool:
    """Whether this data made the champion, made a version that was rolled back, or has had as good a chance."""
    tags = registry.require(past.name).tags
    tried = tags.get(_TRIED) == _attempt(job) and job.config.budget <= float(tags.get(_TRIED_BUDGET, "inf"))
    rejected, same_moment = registry.rejected_data(past.name), job.config.as_of == champion.config.as_of
    return tried or job.delivery in rejected or (same_moment and job.data_digest in (past.data_digest, *rejected))


class Delivery(NamedTuple):
    met: Encounter
    dataset: Dataset
    shifts: list[Shift]
    too_few: str | None


@stage("split")
def inspect(job: Job, champion: Model, past: Summary, merged: Merged) -> Delivery:
    announce("split")
    met = contest.encounter(champion, merged, job.config)
    shifts = contest.inspect_delivery(met, past)
    dataset = build_dataset(merged, contest.pinned(job.config, champion, list(merged.frame.columns)))
    held = contest.judging_rows(dataset, met.seen, job.config.seed)
    return Delivery(met, dataset.resealed(held), shifts, contest.too_few(dataset, held))


class Challenge(NamedTuple):
    selection: Selection
    test: Test
    ruling: contest.Ruling
    ensemble: Ensemble


@stage("challenge")
def challenge(job: Job, problem: Problem, search: Search, met: Encounter, past: Summary, own: Blueprint) -> Challenge:
    announce("challenge")
    test = problem.unseal()
    bout = contest.Bout.of(met, problem.dataset, test, problem.metric)
    lab = job.lab(contest.before(problem.rows, test), [], problem.metric.name)
    contenders = contest.contenders(search, own)

    def contend(selection: Selection, is_new: bool) -> Challenge:
        ensemble = final.refit(selection, lab, search.timetable, last=False)
        predicted = ensemble.predict(test)
        ruling = bout.rule(predicted, ensemble.decision.rule.labels(predicted), is_new, past)
        if not ruling.promoted and all(is_new for _, is_new in contenders):
            ruling = ruling._replace(reason=f"{ruling.reason} The champion's own recipe needs a larger --budget.")
        return Challenge(selection, Test(test, predicted), ruling, ensemble)

    result = contend(*contenders[0])
    if not result.ruling.promoted and len(contenders) > 1:
        result = contend(*contenders[1])
    job.tracker.log(metrics=dict(zip(("gain", "gain_low", "gain_high"), result.ruling.gain, strict=True)))
    return result


@contextmanager
def noting_failure(job: Job) -> Iterator[None]:
    """Nobody watches a scheduled retrain, so its failure goes into the model's history."""
    try:
        yield
    except HoneflowError as error:
        job.tracker.tag(history.DECISION, "failed")
        job.tracker.tag(history.REASON, str(error)[:1000])
        job.tracker.flush()
        raise


def conclude(
    job: Job, decision: Literal["promoted", "kept", "unchanged"], reason: str, findings: list[Finding], report: str = ""
) -> Retrained:
    name = job.config.model_name
    job.tracker.tag(history.DECISION, decision)
    job.tracker.tag(history.REASON, reason)
    job.tracker.log({"decision": decision, "data_digest": job.data_digest})
    registry.mark_in_use(name, "retrained")
    if decision != "unchanged":
        registry.tag(name, _TRIED, _attempt(job))
        registry.tag(name, _TRIED_BUDGET, str(job.config.budget))
    for finding in findings:
        if finding.code == "drift":
            get_run_logger().warning("%s", finding.message)
    version = int(registry.resolve(name).version)
    return Retrained(
        name=name,
        decision=decision,
        reason=reason,
        version=version,
        findings=findings,
        report=report,
        run_id=job.tracker.run_id,
    )
