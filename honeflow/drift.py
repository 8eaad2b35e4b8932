"""How the training rows were distributed, and how far new rows have moved from that."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from .findings import Finding
from .tables.cells import sample
from .tables.dates import as_days

NOTABLE = 0.15
"""The share of the rows that would have to move for the two distributions to agree."""
PREDICTIONS = "(predictions)"
_SAMPLE = 20_000


def measure(values: pd.Series) -> np.ndarray:
    """Numbers as they are, dates in days, and texts by their length."""
    if values.dtype.kind in "fM":
        return as_days(values.to_numpy())
    return values.str.len().where(values != "").to_numpy(float)


class Spread(BaseModel, frozen=True):
    rows: int
    edges: list[float] = []
    levels: list[str] | None = None
    shares: list[float] = []
    """Of each range or level, then of any other level, then of blanks."""

    @classmethod
    def of(cls, values: pd.Series) -> Self:
        values = sample(values, _SAMPLE)
        if isinstance(values.dtype, pd.CategoricalDtype):
            bare = cls(rows=len(values), levels=values.value_counts().index[:15].tolist())
        else:
            known = (measured := measure(values))[~np.isnan(measured)]
            edges = np.quantile(known, np.arange(1, 10) / 10, method="lower").tolist() if len(known) else []
            bare = cls(rows=len(values), edges=edges)
        return bare.model_copy(update={"shares": bare.shares_of(values).round(5).tolist()})

    def shares_of(self, values: pd.Series) -> np.ndarray:
        if self.levels is None:
            measured, size = measure(values), len(self.edges) + 2
            places = np.where(np.isnan(measured), size - 1, np.searchsorted(self.edges, measured))
        else:
            size, found = len(self.levels) + 2, pd.Index(self.levels).get_indexer(values.cat.categories)
            places = np.append(np.where(found < 0, size - 2, found), size - 1)[values.cat.codes]
        return np.bincount(places, minlength=size) / max(len(values), 1)

    def distance(self, values: pd.Series) -> float:
        """The total variation distance, less what samples of these sizes would show by chance."""
        before, now = np.array(self.shares), self.shares_of(values := sample(values, _SAMPLE))
        chance = 0.6 * np.sqrt(before * (1 - before) * (1 / self.rows + 1 / max(len(values), 1))).sum()
        return float(max(np.abs(now - before).sum() / 2 - chance, 0))


class Shift(NamedTuple):
    column: str
    distance: float
    blank_before: float
    blank_now: float


class Profile(BaseModel, frozen=True):
    spreads: dict[str, Spread] = {}

    @classmethod
    def of(cls, typed: pd.DataFrame, predicted: np.ndarray) -> Self:
        return cls(spreads={name: Spread.of(values) for name, values in _columns(typed, predicted).items()})

    def shifts(self, typed: pd.DataFrame, predicted: np.ndarray, time: str | None = None) -> list[Shift]:
        """The largest first. Dates and the time column move on by nature, so only their blanks count."""
        shifts = []
        for name, values in _columns(typed, predicted).items():
            spread = self.spreads[name]
            blanks = spread.shares[-1], float(spread.shares_of(sample(values, _SAMPLE))[-1])
            moves_on = values.dtype.kind == "M" or name == time
            shifts.append(Shift(name, abs(blanks[0] - blanks[1]) if moves_on else spread.distance(values), *blanks))
        return sorted(shifts, key=lambda shift: -shift.distance)


def _columns(typed: pd.DataFrame, predicted: np.ndarray) -> dict[str, Any]:
    answers = pd.Series(predicted[:, 0])
    if (classes := predicted.shape[1]) > 1:
        # In coarse bands, since a refit moves tiny probabilities a long way without changing what they mean.
        bands = predicted.argmax(axis=1) if classes > 2 else np.digitize(predicted[:, 1], [0.1, 0.3, 0.7, 0.9])
        answers = pd.Series(pd.Categorical.from_codes(bands.tolist(), pd.RangeIndex(max(classes, 5)).astype(str)))
    return {**{str(name): values for name, values in typed.items()}, PREDICTIONS: answers}


def drift_findings(shifts: list[Shift]) -> list[Finding]:
    moved = [shift for shift in shifts if shift.distance >= NOTABLE]
    if not moved:
        return []
    named = ", ".join(f"{shift.column} {shift.distance:.0%}" for shift in moved[:6]) + " and more" * (len(moved) > 6)
    return [
        Finding(
            code="drift",
            columns=tuple(shift.column for shift in moved),
            message=f"These rows differ from the training rows, by the share that has moved: {named}.",
            remedy="If the change is real and not a fault of the source, retrain.",
            weight=0.05 + moved[0].distance / 4,
        )
    ]
