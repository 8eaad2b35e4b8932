"""What a technique is, and the table that holds them all."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from .rows import Rows
from .steps import Step

PREPARATION = ("merge", "text", "construct", "outliers", "impute", "encode", "scale", "select", "reduce", "resample")
STAGES = (*PREPARATION, "train", "tune", "ensemble", "decide")

Family = Literal["boosted", "trees", "linear", "smooth"]
"""What a learner needs of its input. `boosted` reads blanks and categories, `linear` reads sparse terms."""


class Need(NamedTuple):
    """A condition on the data, and what the ledger says when it fails."""

    holds: Callable[[Rows], object]
    otherwise: str


class Size(NamedTuple):
    rows: int
    columns: int
    outputs: int
    characters: int = 0

    @property
    def cells(self) -> int:
        return self.rows * self.columns

    def at(self, rows: int) -> "Size":
        return self._replace(rows=rows, characters=self.characters * rows // self.rows)


class Trained(NamedTuple):
    """Steps, with training rows that a replay would not give: cross-fitted, filtered or resampled ones."""

    steps: Sequence[Step]
    rows: Rows


Fitted = Sequence[Step] | Trained


@dataclass(frozen=True)
class Technique:
    stage: str
    code: str
    fit: Callable[..., Any]
    needs: Sequence[Need] = ()
    slot: str | None = None
    """Techniques that share a slot are alternatives; the others stand beside each other."""
    family: Family = "boosted"
    """For a learner, its own; for a step, that of the learner it is judged with."""
    promise: float = 0.002
    """The share of the loss that it tends to remove, where it applies. At 0 it runs only on request."""
    partner: str | None = None
    """A technique that this one tends to pay off with, even where neither does alone."""
    early: bool = False
    """A step that drops columns before the stages ahead of its own, to spare them work."""
    cost: Callable[[Size], float] = lambda size: 5e-8 * size.cells
    """Seconds for one fit on one core. For a learner that can stop early, the least that is of use."""
    space: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Values worth tuning over, the weightiest parameter first."""

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self.fit) or "").split("\n\n")[0].split())

    def obstacle(self, rows: Rows) -> str | None:
        """Why the technique does not apply to these rows."""
        return next((need.otherwise for need in self.needs if not need.holds(rows)), None)


TABLE: dict[tuple[str, str], Technique] = {}
"""Filled as the modules are imported; within a stage, steps run in this order. Read it through `catalogue`."""

F = TypeVar("F", bound=Callable[..., Any])


def technique(stage: str, code: str | None = None, /, **traits: Any) -> Callable[[F], F]:
    """Enter a function in the table. Its name is the code, its docstring the summary, its keywords the parameters."""

    def enter(fit: F) -> F:
        entry = Technique(stage, code or fit.__name__, fit, **traits)
        TABLE[entry.stage, entry.code] = entry
        return fit

    return enter
