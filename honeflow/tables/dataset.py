"""The usable rows of the user's data, typed and ready to be split."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..findings import Finding
from ..splits import Layout
from .schema import Schema
from .target import Target


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    """The inputs, as `schema.parse` gives them, with a RangeIndex."""
    y: np.ndarray
    """Positions in `target.labels`, or the numbers of a regression."""
    weight: np.ndarray | None
    layout: Layout
    sealed: np.ndarray
    """True for the rows of the test set."""
    source_rows: np.ndarray
    """Each row's place among the data rows of the source, from 0."""
    identity: np.ndarray
    """A hash that is the same when this observation comes again in another file."""
    schema: Schema
    target: Target
    findings: list[Finding]
