"""The `scale` stage. Columns of zeros and ones are left as they are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn.preprocessing import PowerTransformer

from ..rows import Rows
from ..steps import Affine, Apply, Step, distinct
from ..technique import Fitted, Need, technique
from .columns import moments, quantiles

scaler: dict[str, Any] = {"needs": [Need(lambda rows: rows.numbers, "no numbers")], "slot": "scale", "family": "linear"}
_BOUND = 12.0
"""No scaled value lies further out, so one wild input cannot make a wild prediction."""


def _amounts(rows: Rows) -> list[str]:
    return [name for name in rows.numbers if ((rows.columns[name] != 0) & (rows.columns[name] != 1)).any()]


@technique("scale", **scaler)
def minmax(rows: Rows) -> Fitted:
    """Map each column's range to 0 to 1."""
    names = _amounts(rows)
    low, high = quantiles(rows, names, [0, 1])
    return [Affine(names, None, low, np.where(high > low, high - low, 1), _BOUND)]


@technique("scale", **scaler)
def standard(rows: Rows) -> list[Step]:
    """Mean 0 and deviation 1."""
    names = _amounts(rows)
    return [Affine(names, None, *moments(rows.matrix(names)), _BOUND)]


@technique("scale", **scaler)
def robust(rows: Rows) -> Fitted:
    """Median 0 and interquartile range 1."""
    names = _amounts(rows)
    low, middle, high = quantiles(rows, names, [0.25, 0.5, 0.75])
    return [Affine(names, None, middle, np.where(high > low, high - low, moments(rows.matrix(names))[1]), _BOUND)]


@dataclass(frozen=True)
class Warp(Step):
    """Maps columns through piecewise linear curves, each given as a row of inputs over a row of outputs."""

    curves: dict[str, np.ndarray]

    def transform(self, rows: Rows) -> Rows:
        return rows.with_numbers({name: np.interp(rows.columns[name], *curve) for name, curve in self.curves.items()})


@technique("scale", **scaler, promise=0.004)
def quantile(rows: Rows) -> Fitted:
    """Map each column to a normal distribution."""
    names = _amounts(rows)
    shares = (np.arange(200) + 0.5) / 200
    curves = {}
    for name, values in zip(names, quantiles(rows, names, shares).T, strict=True):
        knots, tie = np.unique(values, return_inverse=True)
        curves[name] = np.array([knots, np.bincount(tie, ndtri(shares)) / np.bincount(tie)])
    return [Warp(curves)]


@technique("scale", **scaler, cost=lambda size: size.columns * (0.002 + 1e-6 * min(size.rows, 5000)))
def power(rows: Rows) -> Fitted:
    """Yeo-Johnson: the power that makes each column most nearly normal."""
    (first,) = standard(rows)
    names = [name for name in _amounts(rows) if distinct(rows.columns[name]) > 12]
    if not names:
        return [first]
    transformer = PowerTransformer().fit(first.transform(rows.sample(5000)).matrix(names))
    return [first, Apply(transformer, names, names), Affine(names, bound=_BOUND)]
