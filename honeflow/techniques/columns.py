"""Which columns a technique can work on, and the conditions that follow from that."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..errors import InputError, did_you_mean
from ..rows import Rows
from ..steps import distinct, varies
from ..technique import Need


def named(rows: Rows, columns: Sequence[str] | None, default: list[str]) -> list[str]:
    """The columns that the user named, or else the default ones."""
    for name in columns or ():
        if name not in rows.columns:
            raise InputError(f'There is no input column "{name}". {did_you_mean(name, rows.columns)}')
    return default if columns is None else list(columns)


def with_blanks(rows: Rows, names: Sequence[str]) -> list[str]:
    return [name for name in names if rows.blank(name).any()]


def measures(rows: Rows) -> list[str]:
    """Numbers with enough values to be amounts rather than flags or grades."""
    return [name for name in rows.numbers if name not in rows.dates and varies(rows.columns[name], 12)]


def integer_codes(rows: Rows) -> list[str]:
    """Whole numbers that repeat enough to be postcodes or departments."""

    def repeats(values: np.ndarray) -> bool:
        whole = not any(np.nan_to_num(some % 1).any() for some in (values[:200], values))
        return whole and 3 < distinct(values) <= min(len(values), 50_000) / 3

    skipped = {*rows.dates, rows.roles.time}
    return [name for name in rows.numbers if name not in skipped and ":" not in name and repeats(rows.columns[name])]


def filled(rows: Rows, names: Sequence[str]) -> np.ndarray:
    """The columns standardised, with blanks at the mean."""
    matrix = rows.matrix(names)
    centre, scale = moments(matrix)
    return np.nan_to_num((matrix - centre) / scale)


def moments(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation, which are 0 and 1 where it has none."""
    frame = pd.DataFrame(matrix, copy=False)
    mean, deviation = frame.mean().fillna(0).to_numpy(), frame.std(ddof=0).fillna(0).to_numpy()
    return mean, np.where(deviation > 1e-12 * np.abs(mean), deviation, 1.0)


def quantiles(rows: Rows, names: Sequence[str], shares: Sequence[float] | np.ndarray) -> np.ndarray:
    """A row for each share and a column for each name, with 0 for a column that is all blank."""
    ordered = np.sort(rows.sample(50_000).matrix(names), axis=0)
    last = np.maximum((~np.isnan(ordered)).sum(axis=0) - 1, 0)
    at, column = np.outer(shares, last), np.arange(len(names))
    low, high = ordered[np.floor(at).astype(int), column], ordered[np.ceil(at).astype(int), column]
    return np.nan_to_num(low + at % 1 * (high - low))


def correlations(matrix: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each standardised column, its largest absolute correlation with a column of the targets."""
    centre, scale = moments(targets)
    return np.abs(matrix.T @ ((targets - centre) / scale)).max(axis=1) / len(matrix)


def strongest(rows: Rows, names: list[str], count: int) -> list[str]:
    """The columns that follow the target most closely."""
    sample = rows.sample(20_000)
    order = np.argsort(-correlations(filled(sample, names), sample.targets()), kind="stable")
    return [names[i] for i in sorted(order[:count])]


CLASSIFICATION = Need(lambda rows: rows.n_classes, "the target is a number")
REGRESSION = Need(lambda rows: not rows.n_classes, "the target is a class")
BLANKS = Need(lambda rows: with_blanks(rows, list(rows.columns)), "no blanks")
BLANK_NUMBERS = Need(lambda rows: with_blanks(rows, rows.numbers), "no blank numbers")
CATEGORIES = Need(lambda rows: rows.categories, "no categories")
COLUMNS = Need(lambda rows: len(rows.columns) > 1, "fewer than two columns")
MEASURES = Need(measures, "no continuous columns")
TWO_MEASURES = Need(lambda rows: len(measures(rows)) > 1, "fewer than two continuous columns")
TIME = Need(lambda rows: rows.time is not None, "no time column")
