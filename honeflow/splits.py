"""Stratified, grouped and forward-in-time splits. The test set, the folds and every inner split come from here."""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np

from .errors import InputError


class Split(NamedTuple):
    train: np.ndarray
    held: np.ndarray


@dataclass(frozen=True)
class Layout:
    """What a split must respect. With a time, splits run forward and neither classes nor groups constrain them."""

    size: int
    classes: np.ndarray | None = None
    """Class numbers from 0, to be spread evenly."""
    groups: np.ndarray | None = None
    """Integers; rows that share one stay on one side."""
    times: np.ndarray | None = None
    """Days since 1970 for a date column, or else the column's own numbers."""
    gap: float = 0.0
    """How long before the held rows the training rows end, in the unit of `times`."""

    def take(self, index: np.ndarray | slice) -> Self:
        arrays = {f.name: value[index] for f in fields(self) if isinstance(value := getattr(self, f.name), np.ndarray)}
        return replace(self, size=len(range(self.size)[index] if isinstance(index, slice) else index), **arrays)

    @property
    def scheme(self) -> str:
        if self.times is not None:
            return "forward in time"
        if self.groups is not None:
            return "grouped"
        return "random" if self.classes is None else "stratified"


def holdout(layout: Layout, share: float, seed: int) -> Split:
    """Hold out about `share` of the rows: the latest ones where there is a time."""
    if layout.times is not None:
        splits = _forward(layout, layout.times, [1 - share])
    else:
        turn = _deal(layout, seed)
        held = (turn >= 0) & (np.floor((turn + 1) * share + 0.5) > np.floor(turn * share + 0.5))
        splits = [Split(np.flatnonzero(~held), np.flatnonzero(held))]
    return require(_usable(splits), layout)[0]


def kfold(layout: Layout, k: int, seed: int, *, start: float = 0.5) -> list[Split]:
    """Up to k splits with disjoint held rows. Forward in time, they cover the rows after the first `start` share."""
    if layout.times is not None:
        return _usable(_forward(layout, layout.times, np.linspace(start, 1, k + 1)[:-1].tolist()))
    turn = _deal(layout, seed)
    fold = np.where(turn >= 0, turn % k, -1)
    return _usable([Split(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(k)])


def gathered(split: Split, size: int) -> tuple[np.ndarray, Split]:
    """An order of the rows in which each side of the split is consecutive, and the split in that order."""
    side = np.ones(size, dtype=np.int8)
    side[split.train], side[split.held] = 0, 2
    return np.argsort(side, kind="stable"), Split(np.arange(len(split.train)), np.arange(size - len(split.held), size))


def blocks(layout: Layout, count: int, seed: int) -> np.ndarray:
    """A block number for each row, such that blocks are as independent of each other as the layout allows."""
    if layout.times is not None:
        edges = np.quantile(layout.times, np.linspace(0, 1, count + 1)[1:-1])
        if len(np.unique(edges)) == len(edges):
            return np.searchsorted(edges, layout.times)
    return _deal(layout, seed) % count


def require(splits: list[Split], layout: Layout) -> list[Split]:
    """The splits, or an error that says why there are none."""
    if splits:
        return splits
    if layout.times is not None:
        raise InputError(
            f"The time column leaves no earlier rows to train on: {len(np.unique(layout.times))} distinct "
            f"moments with a gap of {layout.gap:g}. Lower `gap`, or leave out --time."
        )
    if layout.groups is not None:
        raise InputError(
            f"{len(np.unique(layout.groups))} groups are too few to hold some out for testing. "
            "Choose a finer --group column."
        )
    raise InputError(f"{layout.size} rows are too few to hold some out for testing.")


def _usable(splits: list[Split]) -> list[Split]:
    return [split for split in splits if len(split.train) > 1 and len(split.held)]


def _forward(layout: Layout, times: np.ndarray, shares: list[float]) -> list[Split]:
    # Cuts fall on a moment of the data, so that rows of one moment stay on one side.
    cuts = np.quantile(times, shares, method="higher")
    later = times[times > times.min()]
    starts = np.unique(np.maximum(cuts, later.min())) if len(later) else np.array([])
    return [
        Split(np.flatnonzero(times < start - layout.gap), np.flatnonzero((times >= start) & (times < end)))
        for start, end in zip(starts, [*starts[1:], np.inf], strict=False)
    ]


def _deal(layout: Layout, seed: int) -> np.ndarray:
    """Each row's turn when groups are dealt like cards, class by class and large before small.

    A class that lives in one group gets turn -1 and is never held out: no model could have learned it.
    """
    unit = np.arange(layout.size) if layout.groups is None else np.unique(layout.groups, return_inverse=True)[1]
    sizes = np.bincount(unit)
    stratum = np.zeros(len(sizes), dtype=np.int64)
    alone = np.zeros(len(sizes), dtype=bool)
    if layout.classes is not None:
        rarity = np.argsort(np.argsort(-np.bincount(layout.classes), kind="stable"))[layout.classes]
        np.maximum.at(stratum, unit, rarity)
        alone = (np.bincount(stratum)[stratum] == 1) & (stratum > 0)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(~alone))
    order = order[np.lexsort((-np.log2(sizes[order]).astype(int), stratum[order]))]
    turn = np.full(len(sizes), -1)
    turn[order] = np.arange(len(order))
    return turn[unit]
