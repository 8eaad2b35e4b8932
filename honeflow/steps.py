"""Fitted steps. Techniques decide and these replay, so the many techniques save as a few classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .formula import evaluate
from .rows import BLANK, Rows


class Step:
    """Treats each row on its own and never reads a label, so a row scores the same alone and in a batch."""

    def transform(self, rows: Rows) -> Rows:
        return rows

    def aim(self, y: np.ndarray, rows: Rows) -> np.ndarray:
        """The target as the learner should see it."""
        return y

    def restore(self, predicted: np.ndarray, rows: Rows) -> np.ndarray:
        """A learner's predictions in terms of the original target."""
        return predicted


def replay(steps: Sequence[Step], rows: Rows) -> Rows:
    for step in steps:
        rows = step.transform(rows)
        if rows.labels is not None:
            rows = replace(rows, labels=step.aim(rows.y, rows))
    return rows


def _days_into(unit: str, days: np.ndarray) -> np.ndarray:
    moments = np.floor(np.nan_to_num(days)).astype(np.int64).astype("datetime64[D]")
    return np.where(np.isnan(days), np.nan, (moments - moments.astype(f"datetime64[{unit}]")).astype(float))


OPERATIONS: dict[str, Callable[..., np.ndarray]] = {
    "fill": lambda x, value: np.where(np.isnan(x), value, x),
    "is_blank": lambda x: np.isnan(x).astype(float),
    "clip": np.clip,
    "blank_outside": lambda x, low, high: np.where((x < low) | (x > high), np.nan, x),
    "is_outside": lambda x, low, high: ((x < low) | (x > high)).astype(float),
    "bin": lambda x, *edges: np.where(np.isnan(x), np.nan, np.searchsorted(edges, x)),
    "ramp": lambda x, low, high: np.clip((x - low) / (high - low), 0, 1),
    "log": lambda x, unit: np.sign(x) * np.log1p(np.abs(x) / unit),
    "product": np.multiply,
    "ratio": np.divide,
    "sum": np.add,
    "difference": np.subtract,
    "mix": lambda x, y, a, b: a * x + b * y,
    "sin": lambda x, period: np.sin(2 * np.pi * x / period),
    "cos": lambda x, period: np.cos(2 * np.pi * x / period),
    "hour": lambda days: np.floor(days % 1 * 24 + 1e-6),
    "weekday": lambda days: (np.floor(days) + 3) % 7,
    "day": lambda days: _days_into("M", days),
    "day_of_year": lambda days: _days_into("Y", days),
}


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, np.nan)


@dataclass(frozen=True)
class Compute(Step):
    """Sets each named column to an operation on some columns and constants."""

    formulas: dict[str, tuple[str, Sequence[str], Sequence[float]]]

    def transform(self, rows: Rows) -> Rows:
        with np.errstate(all="ignore"):
            return rows.with_numbers(
                {
                    name: _finite(OPERATIONS[operation](*(rows.columns[source] for source in sources), *constants))
                    for name, (operation, sources, constants) in self.formulas.items()
                }
            )


@dataclass(frozen=True)
class Derive(Step):
    """Adds a column from the user's own formula."""

    name: str
    formula: str

    def transform(self, rows: Rows) -> Rows:
        values = evaluate(self.formula, {name: rows.columns[name] for name in rows.numbers})
        return rows.with_numbers({self.name: _finite(np.broadcast_to(values, len(rows)).astype(float))})


@dataclass(frozen=True)
class Affine(Step):
    """Fills blanks with `fill` where one is given, then shifts, scales and bounds."""

    names: list[str]
    fill: np.ndarray | None = None
    centre: np.ndarray | float = 0.0
    scale: np.ndarray | float = 1.0
    bound: float = np.inf

    @property
    def _only_fills(self) -> bool:
        return self.bound == np.inf and not np.any(self.centre) and bool(np.all(self.scale == 1))

    def transform(self, rows: Rows) -> Rows:
        if self.fill is not None and self._only_fills:
            columns = ((name, rows.columns[name], fill) for name, fill in zip(self.names, self.fill, strict=True))
            return rows.with_numbers({n: np.where(b, fill, x) for n, x, fill in columns if (b := np.isnan(x)).any()})
        matrix = rows.matrix(self.names)
        if self.fill is not None:
            np.copyto(matrix, self.fill, where=np.isnan(matrix))
        matrix -= self.centre
        matrix /= self.scale
        return rows.with_numbers(dict(zip(self.names, matrix.clip(-self.bound, self.bound, out=matrix).T, strict=True)))


@dataclass(frozen=True)
class Lookup(Step):
    """Reads numbers from a table with a row for each level of a category, and a last row for blanks."""

    tables: dict[str, tuple[list[str], np.ndarray]]

    def transform(self, rows: Rows) -> Rows:
        columns: dict[str, np.ndarray] = {}
        for source, (names, table) in self.tables.items():
            columns.update(zip(names, table.T[:, rows.columns[source]], strict=True))
        return rows.with_numbers(columns)


@dataclass(frozen=True)
class Recode(Step):
    """Maps the codes of categories to other codes, the last entry being for blanks."""

    codes: dict[str, np.ndarray]
    labels: dict[str, Any] = field(default_factory=dict)
    """As arrays, which save far faster than lists."""

    def transform(self, rows: Rows) -> Rows:
        columns = {name: codes[rows.columns[name]] for name, codes in self.codes.items()}
        return replace(rows, columns=rows.columns | columns, levels={**rows.levels, **self.labels})


def row_keys(rows: Rows, names: Sequence[str]) -> np.ndarray:
    """One integer for each combination of values in these columns."""
    keys = np.zeros(len(rows), dtype=np.uint64)
    for name in names:
        bits = np.nan_to_num(rows.columns[name].astype(float) + 0.0, nan=-0.5).view(np.uint64)
        keys = (keys ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


def positions(known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Where each key stands among the sorted known ones, or BLANK."""
    if not len(known):
        return np.full(len(keys), BLANK, dtype=np.int32)
    at = np.searchsorted(known, keys).clip(max=len(known) - 1)
    return np.where(known[at] == keys, at, BLANK).astype(np.int32)


@dataclass(frozen=True)
class Categorise(Step):
    """Makes a category of the combinations of some columns that were seen in training."""

    name: str
    sources: Sequence[str]
    known: np.ndarray

    def transform(self, rows: Rows) -> Rows:
        return rows.with_category(
            self.name, positions(self.known, row_keys(rows, self.sources)), range(len(self.known))
        )


@dataclass(frozen=True)
class Spread(Step):
    """One-hot encodes categories into the sparse terms. `slots` gives each level its place, or BLANK."""

    slots: dict[str, np.ndarray]
    width: int
    value: float

    def transform(self, rows: Rows) -> Rows:
        places = np.column_stack([slots[rows.columns[name]] for name, slots in self.slots.items()])
        row, column = np.nonzero(places != BLANK)
        ones = np.full(len(row), self.value, dtype=np.float32)
        return rows.with_terms(sparse.csr_matrix((ones, (row, places[row, column])), shape=(len(rows), self.width)))


@dataclass(frozen=True)
class Drop(Step):
    names: list[str]

    def transform(self, rows: Rows) -> Rows:
        return rows.without(self.names)


@dataclass(frozen=True)
class Apply(Step):
    """Runs a fitted scikit-learn transformer on some columns and stores what it gives under `outputs`."""

    transformer: Any
    names: list[str]
    outputs: list[str]

    def transform(self, rows: Rows) -> Rows:
        result = self.transformer.transform(rows.matrix(self.names))
        matrix = np.asarray(result.toarray() if sparse.issparse(result) else result, dtype=float)
        return rows.with_numbers(dict(zip(self.outputs, _finite(matrix).T, strict=True)))


def seen_counts(rows: Rows, name: str) -> np.ndarray:
    """How many rows have each level of a category, and last how many are blank."""
    size = len(rows.levels[name]) + 1
    return np.bincount(rows.columns[name] % size, minlength=size)


def distinct(values: np.ndarray) -> int:
    return len(pd.unique(values[:: max(1, len(values) // 50_000)]))


def varies(values: np.ndarray, least: int) -> bool:
    """Whether there are more than `least` distinct values, which the first rows mostly show."""
    return distinct(values[:200]) > least or distinct(values) > least
