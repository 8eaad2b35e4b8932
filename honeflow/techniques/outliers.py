"""The `outliers` stage."""

import numpy as np

from ..rows import Rows
from ..steps import Compute
from ..technique import Fitted, Need, Trained, technique
from .columns import measures, quantiles


def _fences(rows: Rows, spread: float = 3.0) -> dict[str, list[float]]:
    """Tukey's fences, for the columns that have values beyond them."""
    names = measures(rows)
    fences = {
        name: [float(low - spread * (high - low)), float(high + spread * (high - low))]
        for name, (low, high) in zip(names, quantiles(rows, names, [0.25, 0.75]).T, strict=True)
        if high > low
    }
    return {name: fence for name, fence in fences.items() if _outside(rows, name, fence).any()}


def _outside(rows: Rows, name: str, fence: list[float]) -> np.ndarray:
    return (rows.columns[name] < fence[0]) | (rows.columns[name] > fence[1])


outliers = {"needs": [Need(_fences, "no outliers")], "family": "linear", "slot": "treatment"}


@technique("outliers", **outliers | {"slot": None})
def flag(rows: Rows, spread: float = 3.0) -> Fitted:
    """Add a column that marks values more than `spread` interquartile ranges out."""
    return [Compute({f"{name}:outlier": ("is_outside", [name], f) for name, f in _fences(rows, spread).items()})]


@technique("outliers", **outliers, promise=0.004, space={"spread": [1.5, 3.0, 6.0]})
def clip(rows: Rows, spread: float = 3.0) -> Fitted:
    """Pull outliers in to the fence."""
    return [Compute({name: ("clip", [name], fence) for name, fence in _fences(rows, spread).items()})]


@technique("outliers", **outliers)
def as_missing(rows: Rows, spread: float = 3.0) -> Fitted:
    """Treat outliers as blanks."""
    return [Compute({name: ("blank_outside", [name], fence) for name, fence in _fences(rows, spread).items()})]


@technique("outliers", "bin", **outliers)
def binned(rows: Rows, bins: int = 10) -> Fitted:
    """Replace a column that has outliers by the number of its quantile bin."""
    names = list(_fences(rows))
    edges = quantiles(rows, names, np.linspace(0, 1, bins + 1)[1:-1]).T
    return [Compute({name: ("bin", [name], np.unique(cuts).tolist()) for name, cuts in zip(names, edges, strict=True)})]


@technique("outliers", **outliers)
def remove(rows: Rows, spread: float = 3.0) -> Fitted:
    """Leave out the training rows that hold an outlier."""
    marks = [_outside(rows, name, fence) for name, fence in _fences(rows, spread).items()]
    return leave_out(rows, np.any([np.zeros(len(rows), dtype=bool), *marks], axis=0))


def leave_out(rows: Rows, unwanted: np.ndarray) -> Trained:
    """The rows without the unwanted ones, unless that would leave a class, or the table, all but empty."""
    strata = rows.y if rows.n_classes else np.zeros(len(rows), dtype=int)
    too_few = np.bincount(strata, ~unwanted) < 2
    return Trained([], rows.take(np.flatnonzero(~unwanted | too_few[strata])))
