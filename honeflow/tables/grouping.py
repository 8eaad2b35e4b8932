"""Which rows belong together, and so stay on one side of every split."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..findings import Finding
from .cells import key_hashes


class Grouping(NamedTuple):
    groups: np.ndarray | None
    entities: list[str]
    """The detected identifiers that it respects."""
    findings: list[Finding]


def group_rows(raw: pd.DataFrame, copies: np.ndarray, stated: Sequence[str], detected: Sequence[str]) -> Grouping:
    """Rows belong together if any chain of copies and shared identifiers connects them. -1 is a copy of nothing."""
    groups = _linked(np.arange(len(raw)), copies)
    for name in stated:
        groups = _linked(groups, _codes(raw[name]))
    codes = {name: _codes(raw[name]) for name in detected}
    entities, findings = [], []
    for name in sorted(detected, key=lambda name: (-codes[name].max(), name)):
        wider = _linked(groups, codes[name])
        # Customers and the products that they buy would chain into one group, which leaves nothing to hold out.
        if np.bincount(wider).max() > max(len(raw) / 2, np.bincount(groups).max()):
            findings.append(_too_tangled(name))
        else:
            groups = wider
            entities.append(name)
            message = f'Rows that share "{name}" stay on one side of every split.'
            findings += [Finding(code="identifier", columns=(name,), message=message, weight=0.01)]
    return Grouping(groups if groups.max() + 1 < len(raw) else None, sorted(entities), findings)


def _codes(column: pd.Series) -> np.ndarray:
    hashes = key_hashes(column)
    return np.where(hashes == 0, -1, pd.factorize(hashes)[0])


def _linked(groups: np.ndarray, ties: np.ndarray) -> np.ndarray:
    """With the groups merged that hold rows of one tie."""
    tied = np.flatnonzero(ties >= 0)
    if not len(tied):
        return groups
    firsts = pd.Series(groups[tied]).groupby(ties[tied]).transform("first").to_numpy()
    links = coo_array((np.ones(len(tied)), (groups[tied], firsts)), shape=(groups.max() + 1,) * 2)
    return connected_components(links, directed=False)[1][groups]


def _too_tangled(name: str) -> Finding:
    return Finding(
        code="entity",
        columns=(name,),
        message=f'Keeping the rows of each "{name}" together would tie most of the table into one group, '
        "so the score holds only for values of it seen in training.",
        remedy=f"To use it as an input: --keep {shlex.quote(name)}",
        weight=0.15,
    )
