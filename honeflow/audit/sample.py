"""The rows that the audit may read: never a sealed one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from ..drift import measure
from ..tables.dataset import Dataset

_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class Sample:
    columns: dict[str, np.ndarray]
    """Numbers, dates, category codes and the lengths of texts, all as floats."""
    kinds: dict[str, str]
    y: np.ndarray
    is_regression: bool

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """In random order, and one row of each group, since rows that belong together agree for no other reason."""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(~dataset.sealed))
        rows = rows[: max(_MOST_CELLS // dataset.frame.shape[1], 2000)][:50_000]
        groups = dataset.layout.groups
        if groups is not None and (firsts := ~pd.Index(groups[rows]).duplicated()).sum() >= 30:
            rows = rows[firsts]
        frame, kinds = dataset.frame.iloc[rows], dataset.schema.kinds
        columns = {
            str(name): values.cat.codes.to_numpy(float) if kinds[str(name)] == "category" else measure(values)
            for name, values in frame.items()
        }
        return cls(columns, dict(kinds), dataset.y[rows], not dataset.target.labels)

    def of_kind(self, kind: str) -> dict[str, np.ndarray]:
        return {name: values for name, values in self.columns.items() if self.kinds[name] == kind}
