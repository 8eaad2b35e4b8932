"""The stages of `diagnose`."""

import numpy as np
from pydantic import BaseModel

from honeflow.contest import pinned
from honeflow.diagnosis import errors, suspects
from honeflow.diagnosis.evidence import Diagnosis
from honeflow.diagnosis.study import Study
from honeflow.findings import Finding, weightiest_first
from honeflow.model import Model
from honeflow.report.page import write_report
from honeflow.summary import Summary
from honeflow.tables.dataset import build_dataset
from honeflow.tables.loading import read
from honeflow.tables.merging import Merged
from honeflow.tables.settings import Source

from .job import Job
from .progress import announce
from .records import ROW_TABLES, run_folder, stored_table
from .stage import stage


class Diagnosed(BaseModel):
    name: str
    version: int | None
    findings: list[Finding]
    report: str
    errors: str
    label_suspects: str
    tally: dict[str, int]


def tally(annotated: str | None) -> Diagnosis:
    return errors.tally(read(Source(data=(annotated,)))) if annotated else Diagnosis()


@stage("split")
def reopen(job: Job, model: Model, summary: Summary, merged: Merged) -> Study:
    """The training problem again, with its out-of-fold predictions if the data is still the same."""
    dataset = build_dataset(merged, pinned(job.config, model, list(merged.frame.columns)))
    if same := job.data_digest == summary.data_digest:
        sealed = stored_table(summary.run_id, "test_rows")["row"]
        dataset = dataset.resealed(np.searchsorted(dataset.source_rows, sealed))
    problem = job.problem(dataset)
    stored = stored_table(summary.run_id, "out_of_fold") if same else None
    return Study(model, problem, lambda splits: job.lab(problem.rows, splits, problem.metric.name), job.began, stored)


@stage("importance")
def rely(study: Study) -> Diagnosis:
    announce("importance")
    return study.reliance() + study.fit()


@stage("learning curve")
def learn(study: Study) -> Diagnosis:
    announce("curves", "learning curve")
    return study.learning_curve()


@stage("validation curves")
def vary(study: Study) -> Diagnosis:
    announce("curves", "validation curves")
    return study.validation_curves()


@stage("report")
def publish(job: Job, summary: Summary, found: Diagnosis) -> Diagnosed:
    announce("report")
    fresh = {finding.code for finding in found.findings} | {"more_evidence"}
    folder = run_folder(summary.name, summary.run_id)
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
