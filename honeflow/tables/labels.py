"""Each row's label and weight."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from ..findings import Finding
from .cells import Distinct, require_columns
from .loading import Table
from .numerals import numbers
from .settings import DataSettings
from .target import Target, read_target


class Labels(NamedTuple):
    target: Target
    y: np.ndarray
    original: np.ndarray
    """Before corrections. Splits follow these, so that a corrected training row never moves into the test set."""
    usable: np.ndarray
    findings: list[Finding]


def read_labels(raw: pd.DataFrame, settings: DataSettings, corrections: Table | None) -> Labels:
    name = settings.target
    target = read_target(raw[name], settings)
    y, usable = target.encode(raw[name])
    findings = []
    if left_out := int((~usable).sum()):
        message = f'{left_out:,} of {len(y):,} rows have no usable "{name}", and are left out.'
        findings.append(
            Finding(code="blank_target", columns=(name,), message=message, weight=0.05 + left_out / len(y) / 4)
        )
    if corrections is None:
        return Labels(target, y, y, usable, findings)
    corrected = _corrected(y, target, corrections)
    message = f"{corrections.name} changes {(corrected != y)[usable].sum():,} labels."
    return Labels(
        target, corrected, y, usable, [*findings, Finding(code="corrections", columns=(name,), message=message)]
    )


def _corrected(y: np.ndarray, target: Target, corrections: Table) -> np.ndarray:
    require_columns(["row", "correction"], corrections.frame.columns, corrections.name)
    written = Distinct.of(corrections.frame["correction"])
    frame = corrections.frame[written.spread([bool(text) for text in written.texts], bool)]
    rows, (labels, known) = numbers(frame["row"])[0], target.encode(frame["correction"])
    if not (valid := known & (rows >= 0) & (rows < len(y)) & (rows % 1 == 0)).all():
        row, label = frame[["row", "correction"]].iloc[int(valid.argmin())]
        raise InputError(
            f'{corrections.name} gives row {row} the label "{label}", but the data has no such row or label.'
        )
    if "truth" in frame:
        listed, given = target.encode(frame["truth"])
        _require_same_rows(corrections.name, rows[given], y[rows[given].astype(int)], listed[given], labels[given])
    corrected = y.copy()
    corrected[rows.astype(int)] = labels
    return corrected


def _require_same_rows(name: str, rows: np.ndarray, now: np.ndarray, listed: np.ndarray, right: np.ndarray) -> None:
    """Rows are named by their place, which a new export may have changed."""
    moved = ~np.isclose(now, listed, rtol=1e-3) & ~np.isclose(listed, right, rtol=1e-3)
    if moved.any() and not np.allclose(now, right, rtol=1e-3):
        raise InputError(
            f"Row {rows[moved][0]:.0f} no longer has the label that {name} lists under `truth`, so the rows may have "
            "moved. Correct the labels in the source, and train without `corrections`."
        )


def read_weights(raw: pd.DataFrame, settings: DataSettings) -> np.ndarray | None:
    if settings.weight is None or settings.weight not in raw:
        return None
    weights = numbers(raw[settings.weight])[0]
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any() or not weights.any():
        example = raw[settings.weight].iloc[int(bad.argmax())]
        raise InputError(f'Weights must be numbers of 0 or more, and not all 0; "{settings.weight}" holds "{example}".')
    return np.maximum(weights / weights.mean(), 1e-12)
