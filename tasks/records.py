"""What a training run leaves behind: a folder of results with the report, and the same in MLflow."""

import tempfile
from pathlib import Path

import pandas as pd

from honeflow.diagnosis.evidence import Evidence
from honeflow.diagnosis.overview import overview
from honeflow.findings import Finding, weightiest_first
from honeflow.home import home, project
from honeflow.problem import Problem
from honeflow.report.page import write_report
from honeflow.search.selection import Selection
from honeflow.summary import Summary
from honeflow.tables.writing import write
from honeflow.wording import number

from . import store
from .job import Job
from .progress import announce
from .searching import out_of_fold
from .stage import stage

ROW_TABLES = ("out_of_fold.parquet", "test_rows.parquet")
"""Large, and uploaded once, by `keep_results`."""


def run_folder(name: str, run_id: str) -> Path:
    return home("runs", name) / run_id[:12]


def keep_results(job: Job, problem: Problem, selection: Selection, summary: Summary) -> None:
    """What `retrain` and `diagnose` need later. It is stored before the model is, so that no version lacks it."""
    folder, data = run_folder(summary.name, summary.run_id), problem.dataset
    folder.mkdir(exist_ok=True)
    out_of_fold(problem, selection).to_parquet(folder / "out_of_fold.parquet")
    pd.DataFrame({"row": data.source_rows[data.sealed]}).to_parquet(folder / "test_rows.parquet")
    (folder / "summary.json").write_text(summary.model_dump_json(indent=1), encoding="utf-8")
    job.tracker.attach(folder)


def stored_summary(run_id: str) -> Summary:
    with tempfile.TemporaryDirectory() as scratch:
        return Summary.model_validate_json(
            Path(store.client().download_artifacts(run_id, "summary.json", scratch)).read_bytes()
        )


def stored_table(run_id: str, name: str) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as scratch:
        return pd.read_parquet(store.client().download_artifacts(run_id, f"{name}.parquet", scratch))


@stage("report")
def record(job: Job, problem: Problem, selection: Selection, summary: Summary) -> Summary:
    announce("report")
    folder, rule = run_folder(summary.name, summary.run_id), selection.fold_ensemble.decision.rule
    summary = summary.model_copy(update={"seconds": round(job.elapsed, 1)})
    diagnosis = overview(Evidence.of(problem, problem.held, problem.folds, selection.predicted, rule), summary)
    deeper = Finding(
        code="more_evidence",
        message="Whether more rows would help, and which columns the model relies on, takes a few more fits to tell.",
        remedy=f"Run: honeflow diagnose {summary.name}",
        weight=0.04,
    )
    findings = weightiest_first([*summary.findings, *diagnosis.findings, deeper])
    report = write_report(folder, summary, diagnosis, findings)
    summary = summary.model_copy(update={"findings": findings, "report": str(report)})
    (folder / "summary.json").write_text(summary.model_dump_json(indent=1), encoding="utf-8")
    ledger = pd.DataFrame([entry.model_dump() for entry in summary.ledger])
    for name in ("ledger.parquet", "ledger.csv"):
        write(folder / name, [ledger])
    _log(job, summary)
    job.tracker.attach(folder, leave_out=ROW_TABLES)
    return summary


def _log(job: Job, summary: Summary) -> None:
    metric, config = summary.metric, job.config
    described = summary.model_dump(
        include={"task", "positive", "metric", "rows", "scheme", "folds", "data_digest", "version"}
    )
    figures = {
        f"validation_{metric}": summary.validation,
        f"test_{metric}": summary.test.value,
        f"test_{metric}_low": summary.test.low,
        f"test_{metric}_high": summary.test.high,
        f"baseline_{metric}": summary.baseline,
        "seconds": summary.seconds,
    }
    low, high, value, baseline = map(
        number, (summary.test.low, summary.test.high, summary.test.value, summary.baseline)
    )
    note = (
        f"Test {metric} **{value}** ({low} to {high}), against a baseline of {baseline}. "
        "See report.html under Artifacts."
    )
    job.tracker.tag("mlflow.note.content", note)
    gains = {f"gain.{e.stage}.{e.technique}": e.gain for e in summary.ledger if e.verdict in ("kept", "forced")}
    settings = config.relative_to(project()).model_dump(mode="json", exclude_defaults=True)
    job.tracker.log(settings | {"budget": config.budget, "seed": config.seed} | described, figures | gains)
