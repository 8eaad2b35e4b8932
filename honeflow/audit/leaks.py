"""Columns that give the target away."""

import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..findings import Finding
from ..tables.settings import DataSettings
from .sample import Sample

_THRESHOLDS = {False: (0.75, 0.95), True: (0.975, 0.998)}
"""From where a column is a suspect, and from where it stops training: for classes, and for a regression."""


def determination(sample: Sample) -> dict[str, float]:
    """How well each column alone settles the target, from 0 to 1: whether neighbours in its order agree.

    It needs no fit and assumes no shape (Chatterjee's correlation, with disagreement for classes).
    """
    y, size = sample.y, len(sample.y)
    if sample.is_regression:
        y = pd.Series(y).rank().to_numpy()
        least, chance = np.square(np.diff(np.sort(y))).sum(), 2 * y.var() * size
    else:
        counts = np.bincount(y)
        least, chance = np.count_nonzero(counts) - 1, size - np.square(counts).sum() / size
    if chance - least < 8:
        return {}
    steps = ((name, np.diff(y[np.argsort(values, kind="stable")])) for name, values in sample.columns.items())
    cost = (lambda step: step @ step) if sample.is_regression else np.count_nonzero
    return {name: float(1 - (cost(step) - least) / (chance - least)) for name, step in steps}


def leaks(sample: Sample, scores: dict[str, float], settings: DataSettings) -> Iterator[Finding]:
    suspect, certain = _THRESHOLDS[sample.is_regression]
    scores = {name: score for name, score in scores.items() if name != settings.time}
    exact = [name for name, score in scores.items() if score >= certain]
    for name in exact:
        yield _stop([name], f'"{name}" alone gives "{settings.target}" away all but exactly.', settings)
    parts, how = _formula(sample, exact) if sample.is_regression else ([], "")
    if parts:
        quoted = " and ".join(f'"{name}"' for name in parts)
        yield _stop(parts, f'"{settings.target}" is a {how} of {quoted}, all but exactly.', settings)
    weaker = [
        name for name, score in scores.items() if suspect <= score < certain and name not in (*parts, *settings.keep)
    ]
    for name in sorted(weaker, key=lambda name: -scores[name])[:3]:
        yield Finding(
            code="leak",
            columns=(name,),
            message=f'"{name}" alone settles {scores[name]:.0%} of "{settings.target}". '
            "Is it known before the outcome?",
            remedy=f"If not: --drop {shlex.quote(name)}",
            weight=0.5,
        )


def _stop(names: list[str], message: str, settings: DataSettings) -> Finding:
    if set(names) <= set(settings.keep):
        return Finding(code="leak", columns=tuple(names), message=f"{message} You chose to keep that.", weight=0.6)
    drop, keep = (" ".join(f"--{flag} {shlex.quote(name)}" for name in names) for flag in ("drop", "keep"))
    remedy = f"If that is known only after the outcome, pass {drop}; if it is known at prediction, {keep}."
    return Finding(code="leak", columns=tuple(names), message=message, remedy=remedy, weight=1, blocking=True)


def _formula(sample: Sample, known: list[str]) -> tuple[list[str], str]:
    """Columns that add or multiply up to the target."""
    numbers = {n: v[:5000] for n, v in sample.of_kind("number").items() if n not in known and np.isnan(v).mean() < 0.3}
    y = sample.y[:5000]
    if parts := _linear(numbers, y):
        return parts, "sum"
    positive = {name: np.log(values) for name, values in numbers.items() if np.nanmin(values) > 0}
    return _linear(positive, np.log(y)) if y.min() > 0 else [], "product"


def _linear(numbers: dict[str, np.ndarray], y: np.ndarray) -> list[str]:
    with np.errstate(all="ignore"):
        scaled = {name: (values - np.nanmean(values)) / np.nanstd(values) for name, values in numbers.items()}
        y = (y - y.mean()) / y.std()
        names = [name for name, values in scaled.items() if np.isfinite(values).any()]
        names = sorted(names, key=lambda name: -abs(np.nanmean(scaled[name] * y)))[: min(150, len(y) // 4)]
    # First the columns without blanks, since every blank costs a row.
    for chosen in ([name for name in names if not np.isnan(scaled[name]).any()], names):
        matrix = np.column_stack([np.ones(len(y)), *(scaled[name] for name in chosen)])
        whole = np.isfinite(matrix).all(axis=1)
        if chosen and whole.sum() >= 2 * len(chosen) + 10 and y[whole].var() > 0.01:
            weights = np.linalg.lstsq(matrix[whole], y[whole], rcond=1e-9)[0]
            # A few rows that were mistyped do not make the leak any less.
            near = np.abs(y - matrix @ weights)[whole].argsort()[: int(0.97 * whole.sum())]
            rows, values = matrix[whole][near], y[whole][near]
            weights = np.linalg.lstsq(rows, values, rcond=1e-9)[0]
            if (values - rows @ weights).var() < 1e-5 * values.var():
                return [name for name in numbers if name in chosen and abs(weights[1 + chosen.index(name)]) > 3e-3]
    return []
