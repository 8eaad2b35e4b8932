"""Tells when a row is one that came before: a copy within a table, or a row that a model was trained on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from .cells import combined


def contents(typed: pd.DataFrame, more: Sequence[np.ndarray] = ()) -> np.ndarray:
    """A hash of each row's values, which survives the rounding of a trip through another file format."""

    def hashed(values: pd.Series) -> np.ndarray:
        if values.dtype.kind == "f":
            numbers = np.where(np.isnan(values.to_numpy()), np.inf, values.to_numpy() + 0.0)
            return (numbers.view(np.uint64) + np.uint64(2**15)) >> np.uint64(16)
        return pd.util.hash_pandas_object(values, index=False).to_numpy()

    return combined((*(hashed(typed[name]) for name in sorted(typed.columns)), *more), len(typed))


def by_chance(typed: pd.DataFrame, more: Sequence[np.ndarray] = ()) -> np.ndarray:
    """Which rows have such common values that another row could well have them all without being a copy."""
    expected = np.full(len(typed), np.log(max(len(typed), 1)))
    for values in (*more, *(values for _, values in typed.items())):
        if expected.max(initial=-np.inf) < np.log(0.05):
            break
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        expected += np.log(np.bincount(codes)[codes] / len(codes))
    return expected > np.log(0.05)


class Prints(NamedTuple):
    """What each row of a table is known by."""

    content: np.ndarray
    entity: np.ndarray
    """Its id or group, with its moment where splits run forward; 0 if it has none."""

    @property
    def numbered(self) -> np.ndarray:
        """The content, told apart from its earlier repeats."""
        return combined(
            [self.content, pd.Series(self.content).groupby(self.content).cumcount().to_numpy()], len(self.content)
        )


class Seen(NamedTuple):
    """Hashes of a model's training rows. They hold no value, but would confirm a row that someone guessed."""

    distinctive: np.ndarray
    common: np.ndarray
    entities: np.ndarray

    @classmethod
    def of(cls, prints: Prints, chance: np.ndarray) -> "Seen":
        common = prints.numbered[chance] if chance.any() else prints.content[:0]
        return cls(pd.unique(prints.content[~chance]), common, pd.unique(prints.entity[prints.entity != 0]))

    def covers(self, prints: Prints) -> np.ndarray:
        known = np.isin(prints.content, self.distinctive) | np.isin(prints.entity, self.entities)
        if len(self.entities) or not len(self.common):
            return known
        # A common row proves nothing alone, but it does in a table that holds nearly all of the training rows.
        common = np.isin(prints.numbered, self.common)
        return known | (common & (common.sum() >= 0.95 * len(self.common)))
