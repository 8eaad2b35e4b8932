"""A recipe is plain data: a chain of steps and a learner."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from .catalogue import check_parameters, check_stage, find
from .errors import InputError
from .technique import PREPARATION, STAGES, TABLE, Size, Technique


@dataclass(frozen=True)
class Choice:
    """A technique with its parameters."""

    stage: str
    code: str
    params: dict[str, Any] = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def key(self) -> str:
        return json.dumps([self.stage, self.code, self.params], sort_keys=True, default=str)

    @property
    def technique(self) -> Technique:
        return find(self.stage, self.code)

    def rivals(self, other: "Choice") -> bool:
        """Whether a recipe can hold only one of the two."""
        slot = self.technique.slot
        alike = self.stage == "train" or self.code == other.code or (slot is not None and slot == other.technique.slot)
        return self.stage == other.stage and alike

    def plain(self) -> str | dict[str, Any]:
        return {self.code: self.params} if self.params else self.code


def read_choices(stage: str, written: Any) -> list[Choice]:
    """Choices as users write them: a code, a mapping of codes to parameters, or a list of either."""
    if isinstance(written, list | tuple):
        return [choice for item in written for choice in read_choices(stage, item)]
    if written in ("none", None, False):
        check_stage(stage)
        return []
    choices = []
    for code, params in (written if isinstance(written, dict) else {str(written): {}}).items():
        if not isinstance(params, dict | None):
            raise InputError(f"{stage}: the parameters of {code} must be a mapping, such as {{{code}: {{name: 1}}}}.")
        choices.append(Choice(stage, code, params or {}))
        check_parameters(choices[-1].technique, choices[-1].params)
    return choices


def _position(choice: Choice) -> tuple[int, int]:
    order = list(TABLE)
    key = choice.stage, choice.code
    if key not in TABLE:
        return STAGES.index(choice.stage), len(order)
    return (0, len(order)) if TABLE[key].early else (STAGES.index(choice.stage), order.index(key))


@dataclass(frozen=True)
class Recipe:
    choices: tuple[Choice, ...] = ()
    """In the order they run."""

    @property
    def chain(self) -> tuple[Choice, ...]:
        return tuple(choice for choice in self.choices if choice.stage in PREPARATION)

    @property
    def learner(self) -> Choice:
        return next(choice for choice in self.choices if choice.stage == "train")

    @property
    def wrapper(self) -> Choice | None:
        return next((choice for choice in self.choices if choice.stage == "ensemble"), None)

    @property
    def sample(self) -> int | None:
        """How many rows it trains on, if not on all."""
        return next((choice.params["size"] for choice in self._matching("merge", "sample")), None)

    @property
    def withheld(self) -> list[str]:
        """The joined columns that it does without."""
        return next((choice.params["columns"] for choice in self._matching("merge", "without")), [])

    def sampling(self, rows: int | None) -> Self:
        """Trained on that many rows, or on all."""
        whole = self.minus(self._matching("merge", "sample"))
        return whole.plus(Choice("merge", "sample", {"size": rows})) if rows else whole

    def withholding(self, columns: list[str]) -> Self:
        return self.plus(Choice("merge", "without", {"columns": columns})) if columns else self

    def sized(self, size: Size) -> Size:
        """What it trains on, of a table of that size."""
        return size.at(min(size.rows, self.sample or size.rows))

    def has(self, stage: str, code: str) -> bool:
        return bool(self._matching(stage, code))

    def _matching(self, stage: str, code: str) -> list[Choice]:
        return [choice for choice in self.choices if (choice.stage, choice.code) == (stage, code)]

    def plus(self, *added: Choice) -> Self:
        """With these choices in place of their rivals."""
        choices = list(self.choices)
        for new in added:
            choices = [*(old for old in choices if not new.rivals(old)), new]
        return type(self)(tuple(sorted(choices, key=_position)))

    def minus(self, removed: Iterable[Choice]) -> Self:
        gone = set(removed)
        return type(self)(tuple(choice for choice in self.choices if choice not in gone))

    def tuned(self, **params: Any) -> Self:
        return self.plus(Choice("train", self.learner.code, self.learner.params | params))

    def plain(self) -> dict[str, Any]:
        stages: dict[str, list] = {}
        for choice in self.choices:
            stages.setdefault(choice.stage, []).append(choice.plain())
        return {stage: written[0] if len(written) == 1 else written for stage, written in stages.items()}

    @classmethod
    def read(cls, plain: dict[str, Any]) -> Self:
        if "train" not in plain:
            raise InputError("Each member of a recipe needs a learner under `train`.")
        return cls().plus(*(choice for stage, written in plain.items() for choice in read_choices(stage, written)))

    def __str__(self) -> str:
        return " → ".join(choice.code for choice in self.choices)
