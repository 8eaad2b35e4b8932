"""The stages from the user's files to a problem: load, merge, split and audit."""

import numpy as np
import pandas as pd

from honeflow.audit import checks
from honeflow.diagnosis.forward import forward_score
from honeflow.errors import InputError
from honeflow.findings import Finding
from honeflow.memory import release_memory
from honeflow.problem import Problem
from honeflow.search.portfolio import openers
from honeflow.search.rules import Rules
from honeflow.search.settings import SearchSettings
from honeflow.tables import loading, merging
from honeflow.tables.dataset import Dataset, build_dataset
from honeflow.wording import counted

from .checkpoints import SHOWN_ROWS
from .job import Job
from .progress import announce
from .stage import stage


@stage("load")
def load(job: Job) -> loading.Tables:
    announce("load")
    tables = loading.load(job.config)
    release_memory()
    job.data_digest = tables.digest
    job.checkpoints.show("load", "main", tables.main.frame)
    return tables


@stage("merge")
def merge(job: Job, tables: loading.Tables, earlier: merging.JoinPlan | None = None) -> merging.Merged:
    announce("merge")
    merged = merging.merge(tables, job.config, earlier)
    job.checkpoints.show("merge", "joined", merged.frame)
    return merged


@stage("split")
def split(job: Job, merged: merging.Merged, prescribed: bool) -> Problem:
    """A prescribed recipe gets the same folds on any machine or cluster, and so gives the same model."""
    announce("split")
    return pose(job, build_dataset(merged, job.config), 2 if prescribed else None)


def pose(job: Job, dataset: Dataset, cores: int | None = None) -> Problem:
    problem = job.problem(dataset, cores)
    release_memory()
    fold = np.full(len(dataset.y), -1)
    fold[problem.held] = problem.folds
    columns = {"row": dataset.source_rows, "sealed": dataset.sealed, "fold": fold}
    job.checkpoints.show("split", "rows", pd.DataFrame({name: values[:SHOWN_ROWS] for name, values in columns.items()}))
    return problem


@stage("audit")
def audit(problem: Problem) -> checks.Audit:
    dataset = problem.dataset
    found = checks.audit(dataset, problem.config)
    findings = found.findings
    if blocking := [finding for finding in findings if finding.blocking]:
        raise InputError("\n".join(f"{finding.message} {finding.remedy}" for finding in blocking))
    labels = dataset.target.labels
    task = f'binary, positive class "{labels[1]}"' if len(labels) == 2 else dataset.target.task
    rows, columns = dataset.frame.shape
    announce("data", f"{rows:,} rows, {columns:,} columns; {task}; by {problem.metric.name}", done=True)
    folds = counted(len(problem.splits), "fold")
    announce("split", f"{dataset.sealed.sum():,} rows sealed; {folds}, {dataset.layout.scheme}", done=True)
    for finding in findings:
        if finding.code == "join":
            announce("merge", finding.message, done=True)
    return found


def look_forward(job: Job, problem: Problem, found: checks.Audit) -> checks.Audit:
    """Where the target drifts along a date, measure what the random split hides."""

    def measured(finding: Finding) -> Finding:
        quick = openers(Rules(SearchSettings(), problem.rows))[0]
        return forward_score(finding, problem.rows, quick, problem.metric, job.workers, 0.02 * job.config.budget)

    findings = [measured(finding) if finding.code == "time_order" else finding for finding in found.findings]
    return found.model_copy(update={"findings": findings})
