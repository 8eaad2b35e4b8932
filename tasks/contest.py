"""The stages of a retrain that training does not have: inspect the delivery, and challenge the champion."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from filelock import FileLock, Timeout
from prefect import get_run_logger
from pydantic import BaseModel

from honeflow import contest
from honeflow.blueprint import Blueprint
from honeflow.drift import Shift
from honeflow.errors import InputError
from honeflow.evaluating import Encounter
from honeflow.findings import Finding
from honeflow.home import home
from honeflow.model import Model
from honeflow.problem import Problem
from honeflow.search import refit as final
from honeflow.search.search import Search
from honeflow.search.selection import Selection, follow, select
from honeflow.summary import Summary
from honeflow.tables.dataset import Dataset, build_dataset
from honeflow.tables.merging import Merged

from . import history, registry
from .finishing import Test
from .job import Job
from .progress import announce
from .stage import stage

_TRIED = "honeflow.tried"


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
    return f"{job.data_digest} {registry.versions(job.config.model_name)[-1].version}"


def is_unchanged(job: Job, past: Summary) -> bool:
    """Whether the champion was trained on this data, or this data has had its chance since the last new version."""
    return job.data_digest == past.data_digest or registry.require(past.name).tags.get(_TRIED) == _attempt(job)


class Delivery(NamedTuple):
    met: Encounter
    dataset: Dataset
    shifts: list[Shift]
    too_few: str | None


@stage("split")
def inspect(job: Job, champion: Model, past: Summary, merged: Merged) -> Delivery:
    announce("split")
    met = Encounter(champion, merged.frame, merged.tables.main.name)
    shifts = contest.inspect_delivery(met, past)
    dataset = build_dataset(merged, contest.pinned(job.config, champion, list(merged.frame.columns)))
    held = contest.judging_rows(dataset, met.seen, job.config.seed)
    return Delivery(met, dataset.resealed(held), shifts, contest.too_few(dataset, held))


class Challenge(NamedTuple):
    selection: Selection
    test: Test
    ruling: contest.Ruling


@stage("challenge")
def challenge(job: Job, problem: Problem, search: Search, met: Encounter, past: Summary, own: Blueprint) -> Challenge:
    """A new recipe gets its turn only if it beats the champion's own on the folds."""
    announce("challenge")
    test, searched = problem.unseal(), select(search)
    renewed = follow(search, own) if set(own.recipes) <= {trial.recipe for trial in search.trials} else None
    contenders = [searched] * (renewed is None or search.judge.gain(renewed.score, searched.score).low > 0) + [renewed]
    bout, lab = (
        contest.Bout.of(met, problem.dataset, test, problem.metric),
        job.lab(problem.rows, [], problem.metric.name),
    )
    results = []
    for selection in filter(None, contenders):
        ensemble = final.refit(selection, lab, search.timetable)
        predicted = ensemble.predict(test)
        ruling = bout.rule(predicted, ensemble.decision.rule.labels(predicted), selection is searched, past)
        results.append(Challenge(selection, Test(test, predicted), ruling))
        if ruling.promoted:
            break
    job.tracker.log(
        metrics={f"gain{end}": value for end, value in zip(("", "_low", "_high"), results[-1].ruling.gain, strict=True)}
    )
    return results[-1]


def conclude(
    job: Job, decision: Literal["promoted", "kept", "unchanged"], reason: str, findings: list[Finding], report: str = ""
) -> Retrained:
    name = job.config.model_name
    job.tracker.tag(history.DECISION, decision)
    job.tracker.tag(history.REASON, reason)
    job.tracker.log({"decision": decision, "data_digest": job.data_digest})
    registry.mark_in_use(name, "retrained")
    registry.tag(name, _TRIED, _attempt(job))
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
