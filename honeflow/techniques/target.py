"""The `construct` stage, on the target: its scale, its trend and its past."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..rows import Rows
from ..steps import Step, positions, row_keys
from ..technique import Fitted, Need, technique
from .columns import REGRESSION, TIME, named

YEAR = 365.25


@dataclass(frozen=True)
class LogTarget(Step):
    shift: float
    ceiling: float

    def aim(self, y: np.ndarray, rows: Rows) -> np.ndarray:
        return np.log(np.maximum(y + self.shift, self.shift / 2 or 1e-12))

    def restore(self, predicted: np.ndarray, rows: Rows) -> np.ndarray:
        # The ceiling keeps a learner that extrapolates from overflowing.
        return np.exp(np.minimum(predicted, self.ceiling)) - self.shift


@technique(
    "construct",
    needs=[REGRESSION, Need(lambda rows: rows.y.min() >= 0, "the target has negative values")],
    promise=0.03,
)
def log_target(rows: Rows) -> Fitted:
    """Learn the logarithm of the target, so that effects multiply."""
    shift = max(0.0, 0.1 * float(rows.y.mean()) - float(rows.y.min()))
    return [LogTarget(shift, float(np.log(1.1 * rows.y.max() + shift + 1e-12)))]


def _basis(time: np.ndarray, first: float, last: float, harmonics: int) -> np.ndarray:
    time = np.nan_to_num(time, nan=last)
    along = (time - last) / (last - first or 1)
    # A trend is not trusted for ever: beyond the data it levels off.
    waves = [wave(2 * np.pi * k * time / YEAR) for k in range(1, harmonics + 1) for wave in (np.sin, np.cos)]
    return np.column_stack([np.where(along > 0, 0.3 * np.tanh(along / 0.3), along.clip(-1)), *waves])


@dataclass(frozen=True)
class Detrend(Step):
    first: float
    last: float
    coefficients: np.ndarray

    def _level(self, rows: Rows) -> np.ndarray:
        assert rows.time is not None
        return _basis(rows.time, self.first, self.last, len(self.coefficients) // 2) @ self.coefficients

    def aim(self, y: np.ndarray, rows: Rows) -> np.ndarray:
        return y - self._level(rows)

    def restore(self, predicted: np.ndarray, rows: Rows) -> np.ndarray:
        return predicted + self._level(rows)[:, None]


@technique("construct", needs=[REGRESSION, TIME], promise=0.03, partner="log_target")
def trend_season(rows: Rows) -> Fitted:
    """Take a trend and a yearly season out of the target, since trees cannot extrapolate."""
    assert rows.time is not None
    first, last = float(np.nanmin(rows.time)), float(np.nanmax(rows.time))
    harmonics = 2 if rows.roles.time in rows.dates and last - first > YEAR else 0
    basis = _basis(rows.time, first, last, harmonics)
    return [Detrend(first, last, np.linalg.lstsq(basis - basis.mean(axis=0), rows.y - rows.y.mean())[0])]


@dataclass(frozen=True)
class History(Step):
    """Adds the latest stored value of a row's series from at least `delay` before the row."""

    name: str
    by: list[str]
    delay: float
    series: np.ndarray
    moments: np.ndarray
    stamps: np.ndarray
    """Sorted: the series' position times the number of moments, plus the moment's position."""
    values: np.ndarray

    def transform(self, rows: Rows) -> Rows:
        assert rows.time is not None
        series = positions(self.series, row_keys(rows, self.by)).astype(np.int64)
        moment = np.searchsorted(self.moments, rows.time - self.delay, side="right") - 1
        at = np.searchsorted(self.stamps, series * len(self.moments) + moment, side="right") - 1
        found = (at >= 0) & (self.stamps[at] // len(self.moments) == series)
        return rows.with_numbers({self.name: np.where(found, self.values[at], np.nan)})


def history(rows: Rows, name: str, values: np.ndarray, by: list[str], delay: float) -> History:
    assert rows.time is not None
    known = ~np.isnan(values) & ~np.isnan(rows.time)
    series, of_series = np.unique(row_keys(rows, by)[known], return_inverse=True)
    moments, of_moment = np.unique(rows.time[known], return_inverse=True)
    stamps, of_stamp = np.unique(of_series * len(moments) + of_moment, return_inverse=True)
    means = np.bincount(of_stamp, values[known]) / np.bincount(of_stamp)
    return History(name, by, delay, series, moments, stamps, means)


def series_of(rows: Rows) -> list[str]:
    return [rows.roles.group] if rows.roles.group and rows.roles.group in rows.columns else []


@technique("construct", needs=[TIME, Need(lambda rows: rows.n_classes <= 2, "more than two classes")], promise=0)
def lags(rows: Rows, known_after: float, by: list[str] | None = None, also: tuple[float, ...] = ()) -> Fitted:
    """The target of the same series `known_after` days before the row, and `also` that many days before."""
    if known_after <= 0:
        raise InputError("lags needs a known_after above 0, or each row would see its own target.")
    delays = {known_after, *(delay for delay in also if delay > known_after)}
    keys = named(rows, by, series_of(rows))
    return [history(rows, f"target:lag {delay:g}", rows.targets()[:, 0], keys, delay) for delay in sorted(delays)]
