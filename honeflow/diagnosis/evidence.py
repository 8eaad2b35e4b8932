"""What diagnosis reads, and what it gives: tables first, which the report then draws."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from ..decision import Rule
from ..findings import Finding
from ..problem import Problem

Section = Literal["search", "errors", "rows", "columns", "data"]


@dataclass(frozen=True, eq=False)
class Evidence:
    """Out-of-fold predictions. No sealed row is among them."""

    problem: Problem
    rows: np.ndarray
    """Places in the dataset, each once."""
    fold: np.ndarray
    predicted: np.ndarray
    rule: Rule

    @classmethod
    def of(cls, problem: Problem, rows: np.ndarray, fold: np.ndarray, predicted: np.ndarray, rule: Rule) -> "Evidence":
        once = np.unique(rows, return_index=True)[1]
        once = once[:: 1 + len(once) // 100_000]
        return cls(problem, rows[once], fold[once], predicted[once], rule)

    @property
    def classes(self) -> list[str]:
        return self.problem.dataset.target.labels

    @cached_property
    def y(self) -> np.ndarray:
        return self.problem.dataset.y[self.rows]

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.problem.dataset.frame.iloc[self.rows].reset_index(drop=True)

    @cached_property
    def answers(self) -> np.ndarray:
        return self.rule.labels(self.predicted) if self.classes else self.predicted[:, 0]

    @cached_property
    def truth(self) -> np.ndarray:
        """Shaped like the predictions."""
        return np.eye(len(self.classes))[self.y] if self.classes else self.y[:, None]

    @cached_property
    def errors(self) -> np.ndarray:
        """Each row's squared error, of the number or of the probabilities."""
        return np.square(self.predicted - self.truth).sum(axis=1)

    def listing(self, index: np.ndarray, leading: dict[str, object]) -> pd.DataFrame:
        """Some rows for a person to read: their place in the source, truth and prediction, then their columns."""
        data = self.problem.dataset
        known = {"row": data.source_rows[self.rows[index]], "truth": data.target.decode(self.y[index])}
        ours = pd.DataFrame({**known, "prediction": data.target.decode(self.answers[index]), **leading})
        theirs = pd.concat(
            [data.aside.iloc[self.rows[index]].reset_index(drop=True), self.frame.iloc[index].reset_index(drop=True)],
            axis=1,
        )
        return pd.concat(
            [ours, theirs.rename(columns=lambda name: f"{name} (input)" if name in ours else name)], axis=1
        )


@dataclass(frozen=True)
class Chart:
    """How to draw a table: which of its columns go where."""

    kind: Literal["lines", "dots", "bars", "grid", "pairs"]
    x: str = ""
    y: tuple[str, ...] = ()
    y_title: str = ""
    diagonal: bool = False


@dataclass(frozen=True)
class Exhibit:
    key: str
    section: Section
    title: str
    caption: str
    table: pd.DataFrame
    chart: Chart | None = None


@dataclass
class Diagnosis:
    exhibits: list[Exhibit] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    lists: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Rows for the user to go through, by file name."""

    def __add__(self, other: "Diagnosis") -> "Diagnosis":
        return Diagnosis(self.exhibits + other.exhibits, self.findings + other.findings, self.lists | other.lists)

    def table(self, key: str) -> pd.DataFrame:
        return next(exhibit.table for exhibit in self.exhibits if exhibit.key == key)
