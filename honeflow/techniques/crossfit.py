"""Columns made from the target, such that no row's value has seen its own label."""

from collections.abc import Callable, Sequence

import numpy as np

from ..rows import Rows
from ..splits import kfold
from ..steps import Step, replay
from ..technique import Trained


def cross_fitted(fit: Callable[[Rows], Sequence[Step]], rows: Rows, names: list[str], prior: np.ndarray) -> Trained:
    """Fit on all rows for later use, and give each training row the values from a fit that left it out.

    The inner split follows the rows' layout. Rows that it never holds out, such as the earliest, get the prior.
    """
    values = np.tile(prior[:, None], len(rows))
    for train, held in kfold(rows.layout, 5 if rows.layout.times is None else 9, seed=0, start=0.1):
        values[:, held] = replay(fit(rows.take(train)), rows.take(held).unlabelled()).matrix(names).T
    return Trained(fit(rows), rows.with_numbers(dict(zip(names, values, strict=True))))
