"""What a training run found: the value of the `train` flow, and of `honeflow train --json`."""

from typing import Literal, Self

from pydantic import BaseModel

from .findings import Finding
from .scoring import Estimate
from .search.ledger import Entry, Milestone, Standing
from .tables.dataset import Dataset
from .tables.settings import Kind, Task


class Scored(BaseModel):
    """A score and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: Estimate) -> Self:
        return cls(**estimate._asdict())


class Summary(BaseModel):
    format: Literal[1] = 1
    name: str
    rows: int
    task: Task
    target: str
    positive: str | None
    columns: dict[str, Kind]
    findings: list[Finding]
    metric: str
    higher_is_better: bool
    scheme: str
    folds: int
    validation: float
    test: Scored
    test_rows: int
    baseline: float
    """The trivial model's score on the same test rows."""
    ledger: list[Entry]
    path: list[Milestone]
    leaderboard: list[Standing]
    data_digest: str
    checkpoints: str
    refitted: bool = False
    """Whether every member that ships was refitted on all rows. The scores are always those of the fold models."""
    run_id: str = ""
    report: str = ""
    recipe: str = ""
    version: int | None = None
    champion: int | None = None
    """The champion's version afterwards."""
    replaced: int | None = None
    seconds: float = 0.0


def positive_label(dataset: Dataset) -> str | None:
    return dataset.target.labels[1] if dataset.target.task == "binary" else None
