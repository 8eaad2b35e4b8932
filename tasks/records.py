"""What a training run leaves behind: a folder of results, and the same in MLflow."""

from pathlib import Path

import pandas as pd

from ..home import home
from ..problem import Problem
from ..search.selection import Selection
from ..summary import Summary
from .job import Job
from .searching import out_of_fold


def run_folder(name: str, run_id: str) -> Path:
    return home("runs", name, run_id[:12])


def record(job: Job, problem: Problem, selection: Selection, summary: Summary) -> Summary:
    summary = summary.model_copy(update={"seconds": round(job.elapsed, 1)})
    folder, metric = run_folder(summary.name, summary.run_id), summary.metric
    (folder / "summary.json").write_text(summary.model_dump_json(indent=1), encoding="utf-8")
    for name, rows in (("ledger", summary.ledger), ("leaderboard", summary.leaderboard)):
        table = pd.DataFrame([row.model_dump() for row in rows])
        table.to_parquet(folder / f"{name}.parquet")
    pd.DataFrame([row.model_dump() for row in summary.ledger]).to_csv(folder / "ledger.csv", index=False)
    out_of_fold(problem, selection).to_parquet(folder / "out_of_fold.parquet")
    described = summary.model_dump(include={"task", "positive", "metric", "rows", "scheme", "folds", "data_digest", "version"})
    figures = {
        f"validation_{metric}": summary.validation,
        f"test_{metric}": summary.test.value,
        f"test_{metric}_low": summary.test.low,
        f"test_{metric}_high": summary.test.high,
        f"baseline_{metric}": summary.baseline,
        "seconds": summary.seconds,
    }
    gains = {f"gain.{e.stage}.{e.technique}": e.gain for e in summary.ledger if e.verdict in ("kept", "forced")}
    settings = job.config.model_dump(mode="json", exclude_defaults=True) | {"budget": job.config.budget, "seed": job.config.seed}
    job.tracker.log(settings | described, figures | gains)
    job.tracker.attach(folder)
    return summary
