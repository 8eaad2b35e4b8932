"""Which original columns moved each prediction most: how it changes when a column takes typical values instead."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .model import Model
from .rows import BLANK, Rows

_REASONS = 3
_MOST_COLUMNS = 25


def explain(model: Model, typed: pd.DataFrame, scores: np.ndarray) -> dict[str, Any]:
    """Effects are on the prediction, or on the probability of the positive class, or of the predicted one."""
    rows, names = model.vocabulary.rows(typed), list(typed.columns)
    many = scores.shape[1] > 2
    about = model.ensemble.decision.rule.labels(scores) if many else np.full(len(rows), scores.shape[1] - 1)

    def effects(index: np.ndarray, names: list[str]) -> np.ndarray:
        some = rows.take(index)
        moved = [scores[index] - _typical(model, some, name) for name in names]
        return np.column_stack([change[np.arange(len(index)), about[index]] for change in moved])

    if len(names) > _MOST_COLUMNS and len(rows) > 200:
        largest = np.abs(effects(np.linspace(0, len(rows) - 1, 200).astype(int), names)).max(axis=0)
        names = [names[i] for i in np.argsort(-largest)[:_MOST_COLUMNS]]
    table = effects(np.arange(len(rows)), names) if len(rows) else np.empty((0, len(names)))
    order = np.argsort(-np.abs(table), axis=1, kind="stable")[:, :_REASONS]
    columns = {}
    for rank, chosen in enumerate(order.T, 1):
        columns[f"reason_{rank}"] = np.array(names, dtype=object)[chosen]
        columns[f"effect_{rank}"] = table[np.arange(len(rows)), chosen]
    return columns


def _typical(model: Model, rows: Rows, name: str) -> np.ndarray:
    """The mean prediction over a few typical values of one column."""
    if name in rows.texts:
        return model.ensemble.predict(replace(rows, texts=rows.texts | {name: np.full(len(rows), "", dtype=object)}))
    spread = model.profile.spreads[name]
    if spread.levels is None:
        values, shares = spread.edges[::2], [(1 - spread.shares[-1]) / 5] * len(spread.edges[::2])
    else:
        known = [(level, share) for level, share in zip(spread.levels[:5], spread.shares, strict=False) if share]
        values, shares = [rows.levels[name].index(level) for level, _ in known], [share for _, share in known]
    if spread.shares[-1] > 0.1:
        values, shares = [*values, np.nan if spread.levels is None else BLANK], [*shares, spread.shares[-1]]
    repeated = rows.take(np.tile(np.arange(len(rows)), len(values)))
    column = np.repeat(np.array(values, dtype=rows.columns[name].dtype), len(rows))
    predicted = model.ensemble.predict(replace(repeated, columns=repeated.columns | {name: column}))
    return np.average(predicted.reshape(len(values), len(rows), -1), axis=0, weights=shares)
