"""The `construct` stage: new columns beside the originals."""

from itertools import combinations, combinations_with_replacement

import numpy as np
import pandas as pd

from ..learners.lightgbm import sketch
from ..rows import Rows
from ..steps import Categorise, Compute, Derive, Drop, Lookup, Step, replay, row_keys, varies
from ..technique import Fitted, Need, technique
from .columns import MEASURES, TWO_MEASURES, filled, integer_codes, measures, named, quantiles, strongest

DATES = Need(lambda rows: rows.dates, "no date columns")
_PERIODS = {"hour": 1.0, "weekday": 7.0, "day_of_year": 365.25}


def _keys(rows: Rows) -> list[str]:
    return rows.categories + integer_codes(rows)


def categorise(rows: Rows, name: str, sources: list[str], least: int = 1) -> Categorise:
    keys, counts = np.unique(row_keys(rows, sources), return_counts=True)
    return Categorise(name, sources, keys[counts >= least])


@technique("construct", promise=0)
def derived(rows: Rows, **formulas: str) -> Fitted:
    """The user's own formulas, each under the name of its new column."""
    return [Derive(name, formula) for name, formula in formulas.items()]


def _parts(days: np.ndarray) -> list[str]:
    return ["weekday", "day", "day_of_year", *(["hour"] if np.nan_to_num(days % 1).any() else [])]


@technique("construct", needs=[DATES], promise=0.02)
def date_parts(rows: Rows) -> Fitted:
    """Weekday, day of the month and of the year, hour, and the days between dates."""
    parts = {f"{name}:{part}": (part, [name], []) for name in rows.dates for part in _parts(rows.columns[name])}
    spans = {f"{a}:since {b}": ("difference", [a, b], []) for a, b in combinations(rows.dates[:6], 2)}
    return [Compute({**parts, **spans})]


@technique("construct", needs=[DATES], family="linear")
def cyclical(rows: Rows, periods: dict[str, float] | None = None) -> Fitted:
    """Sine and cosine of the day, week and year, or of the columns in `periods`."""
    cycles = [(name, p, _PERIODS[p]) for name in rows.dates for p in _parts(rows.columns[name]) if p in _PERIODS]
    cycles += [(name, "cycle", (periods or {})[name]) for name in named(rows, list(periods or {}), [])]
    return [Compute({f"{n}:{w} {part}": (w, [n], [period]) for n, part, period in cycles for w in ("sin", "cos")})]


def _skewed(rows: Rows) -> list[str]:
    names = measures(rows)
    standard = filled(rows.sample(min(20_000, 1000 + 500_000 // (len(names) + 1))), names)
    skews = (standard * np.square(standard)).mean(axis=0)
    return [name for name, skew in zip(names, skews, strict=True) if abs(skew) > 1]


@technique("construct", needs=[Need(_skewed, "no skewed columns")], family="linear", promise=0.005)
def log_skew(rows: Rows) -> Fitted:
    """Logarithms of skewed columns."""
    sizes = {name: np.abs(rows.columns[name]) for name in _skewed(rows)}
    units = {name: float(np.quantile(size[size > 0], 0.1)) for name, size in sizes.items()}
    return [Compute({f"{name}:log": ("log", [name], [unit]) for name, unit in units.items()})]


@technique("construct", needs=[TWO_MEASURES], promise=0.015, cost=lambda size: 0.05 + 6e-6 * min(size.rows, 20_000))
def ratios(rows: Rows, count: int = 8) -> Fitted:
    """The ratios, sums and differences of two columns that best explain what a small model gets wrong."""
    sample = rows.sample(12_000)
    residuals, relevance = sketch(sample)
    names = sorted(measures(rows), key=lambda name: -relevance[name])[:8]
    low, high = quantiles(sample, names, [0.1, 0.9])
    unit = dict(zip(names, (1 / np.where(high > low, high - low, 1)).tolist(), strict=True))
    formulas: dict = {}
    for a, b in combinations(names, 2):
        formulas[f"{a}:over {b}"] = ("ratio", [a, b], [])
        formulas[f"{a}:plus {b}"] = ("mix", [a, b], [unit[a], unit[b]])
        formulas[f"{a}:minus {b}"] = ("mix", [a, b], [unit[a], -unit[b]])
    candidates = Compute(formulas).transform(sample).columns
    bins = {name: np.argsort(np.argsort(candidates[name])) * 16 // len(sample) for name in formulas}
    chosen = {}
    for _ in range(min(count, len(formulas))):
        means = {name: _bin_means(where, residuals) for name, where in bins.items()}
        best = max(means, key=lambda name: float(np.square(means[name]).sum()))
        residuals = residuals - means[best][bins.pop(best)]
        chosen[best] = formulas[best]
    return [Compute(chosen)]


def _bin_means(bins: np.ndarray, values: np.ndarray) -> np.ndarray:
    sums = np.column_stack([np.bincount(bins, column, 16) for column in values.T])
    return sums / np.maximum(np.bincount(bins, minlength=16), 1)[:, None]


@technique("construct", needs=[TWO_MEASURES], family="linear", promise=0.004)
def polynomial(rows: Rows, columns: list[str] | None = None, top: int = 6) -> Fitted:
    """Squares and products of the columns that follow the target most closely."""
    pairs = combinations_with_replacement(named(rows, columns, strongest(rows, measures(rows), top)), 2)
    return [Compute({f"{a}:times {b}": ("product", [a, b], []) for a, b in pairs})]


@technique("construct", needs=[MEASURES], family="linear", promise=0.03, space={"pieces": [3, 4, 6, 10]})
def splines(rows: Rows, pieces: int = 4, top: int = 30) -> Fitted:
    """Linear splines, which let a linear model bend."""
    names = strongest(rows, [name for name in rows.numbers if varies(rows.columns[name], 3)], top)
    formulas: dict = {}
    for name, knots in zip(names, quantiles(rows, names, np.linspace(0.01, 0.99, pieces + 1)).T, strict=True):
        edges = np.unique(knots).tolist()
        formulas |= {f"{name}:piece{i}": ("ramp", [name], edges[i : i + 2]) for i in range(len(edges) - 1)}
    return [Compute(formulas)]


@technique(
    "construct",
    needs=[Need(lambda rows: len(_keys(rows)) > 1, "fewer than two categories")],
    promise=0.007,
    partner="as_category",
)
def category_pairs(rows: Rows, top: int = 7) -> Fitted:
    """A category for each pair of the categories and integer codes that matter most."""
    relevance = sketch(rows.sample(12_000))[1]
    names = sorted(_keys(rows), key=lambda name: -relevance[name])[:top]
    return [categorise(rows, f"{a}:and {b}", [a, b], least=2) for a, b in combinations(names, 2)]


@technique("construct", needs=[Need(_keys, "no categories"), MEASURES], promise=0.004)
def group_stats(rows: Rows, top: int = 3) -> Fitted:
    """The mean of a column within a category, and each row's distance from it."""
    relevance = sketch(rows.sample(12_000))[1]
    keys = sorted(_keys(rows), key=lambda name: -relevance[name])[:top]
    amounts = sorted(measures(rows), key=lambda name: -relevance[name])[:top]
    steps: list[Step] = []
    for key in keys:
        group = categorise(rows, f"{key}:group", [key], least=3)
        others = [name for name in amounts if name != key]
        means = pd.DataFrame(rows.matrix(others)).groupby(replay([group], rows).columns[group.name]).mean()
        names = [f"{name}:mean by {key}" for name in others]
        steps += [
            group,
            Lookup({group.name: (names, means.reindex(range(len(group.known) + 1)).to_numpy())}),
            Compute({f"{n}:within {key}": ("difference", [n, m], []) for n, m in zip(others, names, strict=True)}),
            Drop([group.name]),
        ]
    return steps
