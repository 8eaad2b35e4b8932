"""What a training run found: the value of the `train` flow, and of `honeflow train --json`."""

from typing import Literal, Self

from pydantic import BaseModel

from .audit.checks import Audit
from .lab import Census
from .scoring import Estimate
from .search.ledger import Entry, Milestone, Placing


class Scored(BaseModel):
    """A score and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, estimate: Estimate) -> Self:
        return cls(**estimate._asdict())


class Summary(Audit):
    format: Literal[1] = 1
    name: str
    metric: str
    higher_is_better: bool
    folds: int
    validation: float
    test: Scored
    test_rows: int
    baseline: float
    """The trivial model's score on the same test rows."""
    signal: float
    """How strongly its out-of-fold predictions go with the truth; a retrain expects as much of new labels."""
    ledger: list[Entry]
    path: list[Milestone]
    leaderboard: list[Placing]
    stages: list[Census]
    """The training rows of one fold after each step of the heaviest member."""
    agreement: list[list[float]]
    """The correlation between the members' out-of-fold errors."""
    drift: dict[str, float] = {}
    """For a retrained model, how far each column of the new rows had moved."""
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

    @property
    def beats_baseline(self) -> bool:
        return self.test.low > self.baseline if self.higher_is_better else self.test.high < self.baseline
