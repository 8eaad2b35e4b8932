"""The `impute` stage. A fill covers every number, since new rows may have blanks where training had none."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer  # pyright: ignore[reportAttributeAccessIssue]
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import nan_euclidean_distances

from ..rows import BLANK_LABEL, Rows
from ..steps import Affine, Apply, Compute, Drop, Recode, Step, replay, row_keys, seen_counts
from ..technique import Fitted, Need, Trained, technique
from .columns import BLANK_NUMBERS, BLANKS, TIME, moments, quantiles, strongest, with_blanks
from .outliers import leave_out
from .target import History, history, series_of

fill: dict[str, Any] = {"slot": "fill", "family": "linear"}


@technique("impute", needs=[BLANKS], family="linear", promise=0.0005)
def drop_columns(rows: Rows, share: float = 0.5) -> Fitted:
    """Drop the columns that are blank in more than `share` of the rows."""
    empty = [name for name in rows.columns if rows.blank(name).mean() > share and name not in rows.roles.keep]
    return [Drop(empty)] if len(empty) < len(rows.columns) else []


@technique("impute", needs=[BLANKS], family="linear", promise=0.0005)
def drop_rows(rows: Rows) -> Fitted:
    """Leave out the training rows that have a blank."""
    return leave_out(rows, np.any([rows.blank(name) for name in rows.columns], axis=0))


@technique("impute", needs=[BLANK_NUMBERS], family="linear", promise=0.005)
def indicator(rows: Rows) -> Fitted:
    """Add a column that marks the blanks of a number."""
    patterns = {rows.blank(name).tobytes(): name for name in reversed(with_blanks(rows, rows.numbers))}
    return [Compute({f"{name}:blank": ("is_blank", [name], []) for name in patterns.values()})]


@technique(
    "impute",
    needs=[Need(lambda rows: with_blanks(rows, rows.categories), "no blank categories")],
    slot="categories",
    family="linear",
)
def missing_category(rows: Rows) -> Fitted:
    """Make blank a category of its own."""
    names = with_blanks(rows, rows.categories)
    codes = {name: np.arange(len(rows.levels[name]) + 1, dtype=np.int32) for name in names}
    return [Recode(codes, {name: np.array([*map(str, rows.levels[name]), BLANK_LABEL]) for name in names})]


@dataclass(frozen=True)
class CarryForward(Step):
    """Fills a blank with the latest value that its series had in training."""

    past: list[History]

    def transform(self, rows: Rows) -> Rows:
        latest = {past.name: past.transform(rows).columns[past.name] for past in self.past}
        return rows.with_numbers({n: np.where(rows.blank(n), v, rows.columns[n]) for n, v in latest.items()})


@technique("impute", needs=[BLANK_NUMBERS, TIME], slot="series", family="linear")
def ffill(rows: Rows) -> list[Step]:
    """Carry the last value forward in time, within the group."""
    names = [name for name in with_blanks(rows, rows.numbers) if not rows.blank(name).all()]
    return [CarryForward([history(rows, name, rows.columns[name], series_of(rows), 0) for name in names])]


def _from_later_rows(rows: Rows, method: Any) -> Trained:
    assert rows.time is not None
    steps, names = ffill(rows), with_blanks(rows, rows.numbers)
    frame = pd.DataFrame(rows.matrix(names), columns=names).iloc[np.argsort(rows.time, kind="stable")]
    mended = frame.groupby(row_keys(rows, series_of(rows))[frame.index]).transform(method).sort_index()
    return Trained(steps, replay(steps, rows.with_numbers({name: mended[name].to_numpy() for name in names})))


@technique("impute", needs=[BLANK_NUMBERS, TIME], slot="series", family="linear", promise=0)
def bfill(rows: Rows) -> Fitted:
    """Fill training rows from the next value in time; other rows get the last value."""
    return _from_later_rows(rows, lambda values: values.bfill())


@technique("impute", needs=[BLANK_NUMBERS, TIME], slot="series", family="linear", promise=0)
def interpolate(rows: Rows) -> Fitted:
    """Fill training rows from the values on either side in time; other rows get the last value."""
    return _from_later_rows(rows, lambda values: values.interpolate())


@technique("impute", "native", needs=[BLANKS], slot="fill")
def leave_blank(rows: Rows) -> Fitted:
    """Leave blanks to a learner that reads them."""
    return []


@technique("impute", needs=[BLANK_NUMBERS], **fill)
def mean(rows: Rows) -> Fitted:
    """Fill with the mean."""
    return [Affine(rows.numbers, moments(rows.matrix(rows.numbers))[0])]


@technique("impute", needs=[BLANK_NUMBERS], **fill)
def median(rows: Rows) -> list[Step]:
    """Fill with the median."""
    return [Affine(rows.numbers, quantiles(rows, rows.numbers, [0.5])[0])]


@technique("impute", needs=[BLANKS], **fill)
def mode(rows: Rows) -> Fitted:
    """Fill numbers and categories with their commonest value."""
    commonest = [next(iter(pd.Series(rows.columns[name]).mode()), 0.0) for name in rows.numbers]
    counts = {name: seen_counts(rows, name)[:-1] for name in rows.categories if len(rows.levels[name])}
    codes = {name: np.append(np.arange(len(seen)), seen.argmax()).astype(np.int32) for name, seen in counts.items()}
    return [Affine(rows.numbers, np.array(commonest, dtype=float)), Recode(codes)]


@technique("impute", needs=[BLANK_NUMBERS], **fill)
def constant(rows: Rows, value: float = 0.0) -> Fitted:
    """Fill with `value`."""
    return [Affine(rows.numbers, np.full(len(rows.numbers), float(value)))]


@dataclass(frozen=True)
class FillFromDonors(Step):
    """Fills a blank from the nearest stored rows that have a value: their mean, or their commonest category."""

    numbers: list[str]
    centre: np.ndarray
    scale: np.ndarray
    points: np.ndarray
    donors: dict[str, np.ndarray]
    k: int

    def transform(self, rows: Rows) -> Rows:
        blank = {name: rows.blank(name) for name in self.donors}
        columns = {name: rows.columns[name].copy() for name in self.donors}
        wanting = np.flatnonzero(np.any([np.zeros(len(rows), dtype=bool), *blank.values()], axis=0))
        points = (rows.matrix(self.numbers) - self.centre) / self.scale
        for start in range(0, len(wanting), 2000):
            chunk = wanting[start : start + 2000]
            distances = np.nan_to_num(nan_euclidean_distances(points[chunk], self.points), nan=1e9).round(6)
            for name, values in self.donors.items():
                able, asking = ~np.isnan(values), blank[name][chunk]
                k = min(self.k, int(able.sum()))
                near = values[able][np.argpartition(distances[asking][:, able], k - 1, axis=1)[:, :k]]
                columns[name][chunk[asking]] = _commonest(near) if name in rows.levels else near.mean(axis=1)
        return replace(rows, columns=rows.columns | columns)


def _commonest(codes: np.ndarray) -> np.ndarray:
    votes = (codes[:, :, None] == codes[:, None, :]).sum(axis=2)
    return codes[np.arange(len(codes)), votes.argmax(axis=1)]


@technique(
    "impute",
    needs=[BLANKS, Need(lambda rows: rows.numbers, "no numbers to measure distance by")],
    **fill,
    promise=0.003,
    cost=lambda size: 2e-8 * size.rows * min(size.rows, 3000),
)
def knn(rows: Rows, k: int = 5) -> Fitted:
    """Fill numbers and categories from the `k` most similar rows."""
    pool = rows.sample(3000)
    names = [name for name in with_blanks(rows, list(rows.columns)) if not pool.blank(name).all()]
    matrix = pool.matrix(rows.numbers)
    centre, scale = moments(matrix)
    donors = dict(zip(names, pool.matrix(names).T.copy(), strict=True))
    return [FillFromDonors(rows.numbers, centre, scale, (matrix - centre) / scale, donors, k), *median(rows)]


@technique("impute", needs=[BLANK_NUMBERS], **fill, promise=0.003, cost=lambda size: 0.05 + 1e-6 * size.cells)
def iterative(rows: Rows, rounds: int = 4) -> Fitted:
    """Fill each number by regression on the others, in turn."""
    names = list(dict.fromkeys([*with_blanks(rows, rows.numbers)[:20], *strongest(rows, rows.numbers, 20)]))
    imputer = IterativeImputer(Ridge(), max_iter=rounds, skip_complete=True, keep_empty_features=True)
    return [Apply(imputer.fit(rows.sample(20_000).matrix(names)), names, names), *median(rows)]
