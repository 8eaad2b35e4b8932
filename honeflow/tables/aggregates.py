"""Finds and summarises the side rows that each main row may see: those with its key, from strictly earlier."""

from typing import Any

import numpy as np
import pandas as pd

from .columns import Column

_FEW_LEVELS = 8


class History:
    """Side rows in order of key and time. A row with a blank key (0) or a blank time is never seen."""

    def __init__(self, keys: np.ndarray, times: np.ndarray) -> None:
        usable = np.flatnonzero((keys != 0) & ~np.isnan(times))
        self.order = usable[np.lexsort((times[usable], keys[usable]))]
        self.keys, self.times = keys[self.order], times[self.order]

    def span(self, keys: np.ndarray, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each key and moment, where in `order` its visible rows start and end."""
        start = np.searchsorted(self.keys, keys)
        instants = np.unique(self.times)
        rank = np.searchsorted(self.keys, self.keys) * (len(instants) + 1) + np.searchsorted(instants, self.times)
        end = np.searchsorted(rank, start * (len(instants) + 1) + np.searchsorted(instants, moments))
        return start, np.where(np.isin(keys, self.keys) & ~np.isnan(moments), end, start)

    def latest(self, keys: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """The side row, or -1."""
        start, end = self.span(keys, moments)
        return np.append(self.order, -1)[np.where(end > start, end - 1, -1)]


def summarise(
    history: History, side: list[tuple[Column, Any]], keys: np.ndarray, moments: np.ndarray, dated: bool
) -> dict[str, Any]:
    """Each statistic runs along a key's rows, and a main row takes its value at the last row that it may see."""
    start, end = history.span(keys, moments)
    last = np.where(end > start, end - 1, -1)

    def at_last(running: Any, empty: float = np.nan) -> np.ndarray:
        return np.append(np.asarray(running, dtype=float), empty)[last]

    summary: dict[str, Any] = {"count": (end - start).astype(float)}
    if dated:
        summary["since_last"] = moments - at_last(history.times)
        summary["since_first"] = moments - np.append(history.times, np.nan)[np.where(end > start, start, -1)]
    for column, values in side:
        name, ordered = column.name, pd.Series(values[history.order])
        known = ordered.notna().groupby(history.keys).cumsum()
        if column.kind == "number":
            total = ordered.fillna(0).groupby(history.keys).cumsum()
            summary[f"{name}.mean"] = at_last(total / known.where(known > 0))
            summary[f"{name}.sum"] = at_last(total, 0)
            by_key = ordered.groupby(history.keys)
            for statistic, running in (("min", by_key.cummin()), ("max", by_key.cummax()), ("last", ordered)):
                summary[f"{name}.{statistic}"] = at_last(running.groupby(history.keys).ffill())
        else:
            codes = ordered.cat.codes.to_numpy()
            new = ~pd.DataFrame({"key": history.keys, "code": codes}).duplicated() & (codes >= 0)
            summary[f"{name}.distinct"] = at_last(new.groupby(history.keys).cumsum(), 0)
            latest = at_last(pd.Series(codes).where(codes >= 0).groupby(history.keys).ffill())
            summary[f"{name}.last"] = np.array([*column.levels, ""], dtype=object)[
                np.nan_to_num(latest, nan=-1).astype(int)
            ]
            for code, level in enumerate(column.levels if 1 < len(column.levels) <= _FEW_LEVELS else ()):
                summary[f"{name}={level}.count"] = at_last(pd.Series(codes == code).groupby(history.keys).cumsum(), 0)
    return summary
