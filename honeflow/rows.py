"""The rows that steps and learners work on: plain arrays, cheap to slice, share and send to a worker."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from .splits import Layout
from .tables.dates import as_days

BLANK = -1
"""The code of a blank or unseen category. As an index it selects the last row of a lookup table."""
BLANK_LABEL = " (blank)"
"""No real label starts with a space."""


@dataclass(frozen=True)
class Roles:
    """The input columns that the user gave a meaning to."""

    time: str | None = None
    group: str | None = None
    keep: Sequence[str] = ()


@dataclass(frozen=True)
class Rows:
    layout: Layout
    columns: dict[str, np.ndarray]
    """Numbers and dates (days since 1970) as floats, categories as integer codes."""
    levels: dict[str, Sequence[Any]] = field(default_factory=dict)
    """The labels behind the codes of each category column."""
    dates: Sequence[str] = ()
    texts: dict[str, np.ndarray] = field(default_factory=dict)
    terms: Any = None
    """A sparse matrix of words or rare categories, for the learners that can read one."""
    time: np.ndarray | None = None
    """The time column as it came, which no step changes."""
    roles: Roles = Roles()
    n_classes: int = 0
    """0 for a regression."""
    labels: np.ndarray | None = None
    weight: np.ndarray | None = None

    def __len__(self) -> int:
        return self.layout.size

    @property
    def y(self) -> np.ndarray:
        assert self.labels is not None, "these rows carry no labels"
        return self.labels

    @property
    def numbers(self) -> list[str]:
        return [name for name in self.columns if name not in self.levels]

    @property
    def categories(self) -> list[str]:
        return [name for name in self.columns if name in self.levels]

    @property
    def outputs(self) -> int:
        """How many numbers a learner must estimate for a row."""
        return self.n_classes if self.n_classes > 2 else 1

    @property
    def nbytes(self) -> int:
        return 8 * len(self) * (len(self.columns) + 1) + (0 if self.terms is None else 12 * self.terms.nnz)

    def blank(self, name: str) -> np.ndarray:
        return self.columns[name] == BLANK if name in self.levels else np.isnan(self.columns[name])

    def matrix(self, names: Sequence[str] | None = None, dtype: type = np.float64) -> np.ndarray:
        """The columns side by side, with NaN for every blank."""
        names = list(self.columns) if names is None else names
        matrix = np.empty((len(self), len(names)), dtype=dtype, order="F")
        with np.errstate(over="ignore"):
            for i, name in enumerate(names):
                column = self.columns[name]
                matrix[:, i] = np.where(column == BLANK, np.nan, column) if name in self.levels else column
        return matrix

    def targets(self) -> np.ndarray:
        """The labels as `outputs` numeric columns."""
        if self.n_classes > 2:
            return np.eye(self.n_classes)[self.y]
        return self.y.astype(float)[:, None]

    def take(self, index: np.ndarray | slice) -> Self:
        def taken(values: Any) -> Any:
            return None if values is None else values[index]

        return replace(
            self,
            layout=self.layout.take(index),
            columns={name: column[index] for name, column in self.columns.items()},
            texts={name: column[index] for name, column in self.texts.items()},
            terms=taken(self.terms),
            time=taken(self.time),
            labels=taken(self.labels),
            weight=taken(self.weight),
        )

    def view(self, index: np.ndarray) -> Self:
        """As `take`, for rows that are only read: consecutive ones are not copied."""
        consecutive = len(index) > 0 and (np.diff(index) == 1).all()
        return self.take(slice(index[0], index[-1] + 1) if consecutive else index)

    def parts(self, most: int) -> list[Self]:
        """In order, and as views of these rows."""
        return [self.take(slice(start, start + most)) for start in range(0, len(self), most)]

    def sample(self, size: int, seed: int = 0) -> Self:
        if len(self) <= size:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), size, replace=False)))

    def unlabelled(self) -> Self:
        return replace(self, labels=None, weight=None, layout=Layout(len(self)))

    def with_numbers(self, columns: Mapping[str, np.ndarray]) -> Self:
        levels = {name: labels for name, labels in self.levels.items() if name not in columns}
        return replace(self, columns={**self.columns, **columns}, levels=levels)

    def with_category(self, name: str, codes: np.ndarray, labels: Sequence[Any]) -> Self:
        return replace(self, columns=self.columns | {name: codes}, levels=self.levels | {name: labels})

    def with_terms(self, terms: Any) -> Self:
        return replace(self, terms=terms if self.terms is None else sparse.hstack([self.terms, terms], format="csr"))

    def without(self, names: Iterable[str]) -> Self:
        gone = set(names)
        return replace(
            self,
            columns={name: column for name, column in self.columns.items() if name not in gone},
            levels={name: labels for name, labels in self.levels.items() if name not in gone},
        )

    def readable(self, name: str) -> np.ndarray:
        """A column with labels in place of codes, or all blank if these rows lack it."""
        if name in self.levels:
            return np.array([*map(str, self.levels[name]), None], dtype=object)[self.columns[name]]
        return self.texts[name] if name in self.texts else self.columns.get(name, np.full(len(self), np.nan))


@dataclass(frozen=True)
class Vocabulary:
    """Turns a typed table into rows. Codes only rename categories: each encoder learns its own from training rows."""

    levels: dict[str, list[str]]
    roles: Roles

    @classmethod
    def of(cls, frame: pd.DataFrame, roles: Roles) -> Self:
        categories = [str(name) for name, dtype in frame.dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]
        return cls({name: sorted(frame[name].dropna().unique().tolist()) for name in categories}, roles)

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        return {name: {label: i for i, label in enumerate(labels)} for name, labels in self.levels.items()}

    def rows(self, frame: pd.DataFrame) -> Rows:
        columns: dict[str, np.ndarray] = {}
        texts, dates = {}, []
        for key, series in frame.items():
            name, values = str(key), series.array
            if isinstance(values, pd.Categorical):
                codes = [self._codes[name].get(label, BLANK) for label in values.categories.tolist()]
                columns[name] = np.array([*codes, BLANK], dtype=np.int32)[values.codes]
            elif series.dtype.kind == "M":
                columns[name] = as_days(np.asarray(values))
                dates.append(name)
            elif series.dtype.kind == "f":
                columns[name] = np.asarray(values)
            else:
                texts[name] = series.to_numpy(dtype=object, na_value="")
        time = columns.get(self.roles.time) if self.roles.time and self.roles.time not in self.levels else None
        return Rows(Layout(len(frame)), columns, dict(self.levels), dates, texts, time=time, roles=self.roles)
