"""How many folds the budget affords."""

import numpy as np

from ..rows import Rows
from ..splits import Split, holdout, kfold, require
from ..technique import Size
from .settings import SearchSettings


def size_of(rows: Rows) -> Size:
    characters = sum(sum(map(len, texts[:1000])) * len(texts) // len(texts[:1000]) for texts in rows.texts.values())
    return Size(len(rows), max(len(rows.columns), 1), rows.outputs, characters)


def quick_fit_seconds(size: Size) -> float:
    """Roughly what one quick LightGBM takes on one core."""
    return 0.06 + 4e-7 * size.rows * (size.columns + 10) * size.outputs**0.8 + 2.5e-7 * size.characters


def plan_folds(rows: Rows, settings: SearchSettings, seed: int, cores: int) -> list[Split]:
    """Up to ten folds, such that one quick trial takes about a hundredth of the budget.

    Below five, the folds keep a fifth of the rows each and only the first few are used, since a fold that trains on
    half the rows would choose for a smaller table. The plan reads no clock, so a rerun finds its checkpoints.
    """
    layout = rows.layout
    if settings.validation == "holdout":
        return [holdout(layout, 0.25, seed)]
    affordable = round(0.011 * settings.budget * cores / quick_fit_seconds(size_of(rows)))
    count = int(np.clip(affordable, 2 if len(rows) < 5000 else 1, 10))
    if settings.folds:
        count = k = settings.folds
    elif layout.times is not None:
        count = k = min(count, 5)
    else:
        k = max(count, 5, len(rows) // 50_000)
    if layout.times is not None:
        return require(kfold(layout, k, seed, start=0.8 if k == 1 else 0.6), layout)
    return require([s for i in range(settings.repeats) for s in kfold(layout, k, seed + i)[:count]], layout)
