"""What the search proposes, and what came of it."""

from dataclasses import dataclass
from typing import NamedTuple

from ..lab import Outcome
from ..recipe import Recipe
from ..scoring import Estimate, Score


@dataclass(frozen=True, eq=False)
class Proposal:
    recipe: Recipe
    stage: str
    """With `code`, the technique on trial."""
    code: str
    against: "Trial | None"
    promise: float
    """The share of the loss that it may remove."""
    cost: float
    """The seconds of one core that it should take, over all folds."""
    least: float | None = None
    """For a learner that can stop early, the least cost at which it is still worth running."""
    set_up: float = 0.0
    """Seconds that its steps take before the learner's own time begins, where they matter."""
    likely: float | None = None
    """What it will probably take, where `cost` is an allowance that it may not need."""
    eligible: bool = True
    """False when it only measures something, and breaks the user's rules to do so."""

    @property
    def rate(self) -> float:
        return self.promise / (min(self.cost, self.likely or self.cost) + self.set_up + 0.15)


@dataclass(frozen=True, eq=False)
class Trial:
    proposal: Proposal
    outcome: Outcome
    score: Score

    @property
    def recipe(self) -> Recipe:
        return self.proposal.recipe

    @property
    def loss(self) -> float:
        return self.score.loss


class Failure(NamedTuple):
    proposal: Proposal
    reason: str
    out_of_time: bool


class Comparison(NamedTuple):
    """A technique against its alternative, on the same folds."""

    stage: str
    code: str
    gain: Estimate
    seconds: float
    reason: str
    adopted: bool


def relevance(loss: float, best: float) -> float:
    """How much improving a model is worth, given how far it is behind the best."""
    return 1 / (1 + (max(loss - best, 0) / (0.12 * abs(best) + 1e-9)) ** 2)
