"""The stages from the user's files to a problem: load, merge, split and audit."""

import numpy as np
import pandas as pd

from ..audit import checks
from ..errors import InputError
from ..findings import Finding
from ..problem import Problem
from ..tables import loading, merging
from ..tables.dataset import Dataset, build_dataset
from .checkpoints import SHOWN_ROWS
from .job import Job
from .progress import announce
from .stage import stage


@stage("load")
def load(job: Job) -> loading.Tables:
    announce("load")
    tables = loading.load(job.config)
    job.data_digest = tables.digest
    job.checkpoints.show("load", "main", tables.main)
    return tables


@stage("merge")
def merge(job: Job, tables: loading.Tables) -> merging.Merged:
    announce("merge")
    merged = merging.merge(tables, job.config)
    job.checkpoints.show("merge", "joined", merged.frame)
    return merged


@stage("split")
def split(job: Job, merged: merging.Merged) -> Problem:
    announce("split")
    return pose(job, build_dataset(merged, job.config))


def pose(job: Job, dataset: Dataset) -> Problem:
    problem = Problem(dataset, job.config, job.cores)
    job.suit(problem)
    fold = np.full(len(dataset.y), -1)
    fold[problem.held] = np.repeat(np.arange(len(problem.splits)), [len(split.held) for split in problem.splits])
    columns = {"row": dataset.source_rows, "sealed": dataset.sealed, "fold": fold}
    job.checkpoints.show("split", "rows", pd.DataFrame({name: values[:SHOWN_ROWS] for name, values in columns.items()}))
    return problem


@stage("audit")
def audit(problem: Problem) -> list[Finding]:
    dataset = problem.dataset
    findings = checks.audit(dataset, problem.config)
    if blocking := [finding for finding in findings if finding.blocking]:
        raise InputError("\n".join(f"{finding.message} {finding.remedy}" for finding in blocking))
    labels = dataset.target.labels
    task = f'binary, positive class "{labels[1]}"' if len(labels) == 2 else dataset.target.task
    rows, columns = dataset.frame.shape
    announce("data", f"{rows:,} rows, {columns:,} columns; {task}; by {problem.metric.name}", done=True)
    folds = f"{len(problem.splits)} fold{'s' * (len(problem.splits) > 1)}"
    announce("split", f"{dataset.sealed.sum():,} rows sealed; {folds}, {dataset.layout.scheme}", done=True)
    return findings
