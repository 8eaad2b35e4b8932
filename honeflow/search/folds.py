"""How many folds the budget affords."""

import numpy as np

from ..rows import Rows
from ..splits import Layout, Split, holdout, kfold, require
from ..technique import Size
from .settings import SearchSettings


def size_of(rows: Rows) -> Size:
    characters = sum(sum(map(len, texts[:1000])) * len(texts) // len(texts[:1000]) for texts in rows.texts.values())
    return Size(len(rows), max(len(rows.columns), 1), rows.outputs, characters)


def size_at(rows: Rows, index: np.ndarray) -> Size:
    """The size of those rows, without copying them."""
    return size_of(rows.take(index[:1000])).at(len(index))


def quick_fit_seconds(size: Size) -> float:
    """Roughly what one quick LightGBM takes on one core."""
    return 0.06 + 4e-7 * size.rows * (size.columns + 10) * size.outputs**0.8 + 2.5e-7 * size.characters


def _trials_afforded(size: Size, supply: float) -> float:
    """How many quick fits take about a hundredth of that many seconds."""
    return 0.011 * supply / quick_fit_seconds(size)


def experiment_rows(size: Size, supply: float) -> int | None:
    """How many training rows the experiments get, where all of them would leave no time for the model itself."""
    rows = int(np.clip(round(1.3 * size.rows * _trials_afforded(size, supply), -4), 20_000, 100_000))
    return rows if size.rows > 1.5 * rows else None


def plan_folds(layout: Layout, size: Size, settings: SearchSettings, seed: int, cores: int) -> list[Split]:
    """Up to ten folds, such that one quick trial takes about a hundredth of the budget.

    Below five, each holds out a fifth of the rows or less and only the first few are used, since a fold that trains on
    half the rows would choose for a smaller table. The plan reads no clock, so a rerun finds its checkpoints.
    """
    rows = layout.size
    if settings.validation == "holdout":
        return [holdout(layout, 0.25, seed)]
    affordable = round(_trials_afforded(size, settings.budget * cores))
    # On all but small tables, folds past the fifth gain less than the stronger fits that they would crowd out.
    count = int(np.clip(affordable, 2, 10) if rows < 5000 else np.clip(affordable, 1, np.clip(affordable // 3, 5, 10)))
    if settings.folds:
        count = k = settings.folds
    elif layout.times is not None:
        count = k = min(count, 5)
    else:
        k = max(count, 5, min(rows // 20_000, 10), rows // 50_000)
    if layout.times is not None:
        return require(kfold(layout, k, seed, start=0.8 if k == 1 else 0.6), layout)
    return require([s for i in range(settings.repeats) for s in kfold(layout, k, seed + i)[:count]], layout)
