"""The audit: what in the data could make a score false or a model poor. It reads no test label."""

import json
import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..findings import Finding, weightiest_first
from ..tables.dataset import Dataset
from ..tables.settings import DataSettings, Kind, Task
from ..wording import counted
from .leaks import determination, leaks
from .sample import Sample

_SENTINELS = (0, -1, -9, -99, -999, -9999, 99, 999, 9999, 99999, 999999)


class Audit(BaseModel):
    """The value of `honeflow check --json`."""

    rows: int
    task: Task
    target: str
    positive: str | None
    columns: dict[str, Kind]
    scheme: str
    findings: list[Finding]


def audit(dataset: Dataset, settings: DataSettings) -> Audit:
    sample, target = Sample.of(dataset), dataset.target
    scores = determination(sample)
    findings = [
        *leaks(sample, scores, settings),
        *dataset.findings,
        *_duplicates(dataset, settings),
        *_imbalance(dataset),
        *_placeholders(sample, dataset.joins.brought.get("aggregate", [])),
        *(() if settings.time else _time_order(sample, settings.as_of)),
        *(() if settings.time or settings.group else _entities(sample, scores)),
    ]
    return Audit(
        rows=len(dataset.y),
        task=target.task,
        target=target.name,
        positive=target.labels[1] if target.task == "binary" else None,
        columns=dataset.schema.kinds,
        scheme=dataset.layout.scheme,
        findings=weightiest_first(findings),
    )


def conflicting(dataset: Dataset) -> np.ndarray:
    """The unsealed rows that have the same inputs as another and a different target."""
    rows = np.flatnonzero(~dataset.sealed)
    rows = rows[np.bincount(dataset.copies[rows])[dataset.copies[rows]] > 1]
    return rows[pd.Series(dataset.y[rows]).groupby(dataset.copies[rows]).transform("nunique").to_numpy() > 1]


def _duplicates(dataset: Dataset, settings: DataSettings) -> Iterator[Finding]:
    copies, sealed = dataset.copies, dataset.sealed
    if not (repeats := len(copies) - copies.max() - 1):
        return
    across = int(np.isin(copies[sealed], copies[~sealed]).sum())
    message = f"{counted(repeats, 'row')} with the same inputs as an earlier one. "
    if settings.test and across:
        message += f"{across:,} of your {sealed.sum():,} test rows have a twin in training, which flatters the score."
        yield Finding(
            code="duplicates",
            message=message,
            remedy="Leave out --test for a split without twins.",
            weight=0.05 + across / sealed.sum(),
        )
    else:
        message += (
            "The columns are so coarse that rows repeat by chance."
            if across
            else "Copies stay on one side of every split."
        )
        yield Finding(
            code="duplicates", message=message, remedy="If they are one record twice, remove them.", weight=0.02
        )
    if count := len(conflicting(dataset)):
        message = f"{count:,} training rows have the same inputs as another but a different target."
        yield Finding(
            code="conflicting_labels",
            message=message,
            remedy="Check their labels, or add a column that tells them apart.",
            weight=0.02,
        )


def _imbalance(dataset: Dataset) -> Iterator[Finding]:
    if not (labels := dataset.target.labels):
        return
    counts = np.bincount(dataset.y[~dataset.sealed], minlength=len(labels))
    rarest, name = int(counts.argmin()), dataset.target.name
    if counts[rarest] < 0.25 * counts.max() or counts[rarest] < 10:
        few = counts[rarest] < 10
        yield Finding(
            code="imbalance",
            columns=(name,),
            message=f'"{labels[rarest]}" has {counts[rarest]:,} of {counts.sum():,} training rows '
            f"({counts[rarest] / counts.sum():.1%}).",
            remedy="That is too few to learn or to test: gather more, or merge the class."
            if few
            else "Accuracy would mislead; to serve the rare class, try --metric f1_macro or set `costs`.",
            weight=0.06 if few else 0.03,
        )


def _placeholders(sample: Sample, computed: list[str]) -> Iterator[Finding]:
    suspects = {}
    for name, values in sample.of_kind("number").items():
        levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        steps = np.diff(levels)
        for end in (0, -1) if len(levels) > 12 and name not in computed else ():
            # The values beside it are far closer to each other than to it.
            usual = max(np.median(steps), np.median(steps[1:6] if end == 0 else steps[-6:-1]))
            if (
                levels[end] in _SENTINELS
                and counts[end] >= 2
                and (steps[end] >= 5 * usual or (levels[end] == -1 and levels[1] >= 0))
            ):
                suspects[name] = f"{levels[end]:g}"
    if suspects:
        pairs = ", ".join(
            f"{json.dumps(name, ensure_ascii=False)}: {value}" for name, value in list(suspects.items())[:8]
        )
        message = (
            f"In {counted(len(suspects), 'column')}, one value stands apart from the rest, "
            "as a stand-in for a blank does."
        )
        yield Finding(
            code="placeholder",
            columns=tuple(suspects),
            message=message,
            remedy=f"For those where it is no true amount, set `placeholders: {{{pairs}}}`.",
            weight=0.02,
        )


def _time_order(sample: Sample, as_of: str | None) -> Iterator[Finding]:
    """The date along which the target drifts most, if it does."""
    ranks = pd.Series(sample.y).rank().to_numpy()[:, None]
    y = pd.DataFrame(ranks if sample.is_regression else np.eye(sample.y.max() + 1)[sample.y])
    shares = {}
    for name, days in sample.of_kind("date").items():
        if (
            not np.isnan(days).any()
            and len(days) >= 100
            and np.ptp(days)
            and (as_of == name or as_of not in sample.columns)
        ):
            period = np.searchsorted(np.quantile(days, np.linspace(0, 1, 7)[1:-1]), days)
            shares[name] = y.groupby(period).transform("mean").var().sum() / y.var().sum()
    if shares and shares[name := max(shares, key=shares.__getitem__)] > max(0.01, 25 / len(y)):
        yield Finding(
            code="time_order",
            columns=(name,),
            message=f'The target drifts along "{name}", and a random split lets the model learn from later rows.',
            remedy=f"To predict the future, pass --time {shlex.quote(name)}",
            weight=0.2,
        )


def _entities(sample: Sample, scores: dict[str, float]) -> Iterator[Finding]:
    """A category of many small sets of rows, which agree on the target and on some fine measurement."""
    fine = [values for values in list(sample.of_kind("number").values())[:50] if len(np.unique(values)) > 20]
    for name, codes in sample.of_kind("category").items():
        count = len(np.unique(codes))
        if 30 <= count <= len(codes) / 2 and scores.get(name, 0) > 0.3:
            same = np.diff(codes[order := np.argsort(codes)]) == 0
            if scores[name] > 0.7 or any((np.diff(values[order])[same] == 0).mean() > 0.9 for values in fine):
                yield Finding(
                    code="entity",
                    columns=(name,),
                    message=f'Rows that share "{name}" are much alike, '
                    "so the score holds only for values of it seen in training.",
                    remedy=f"To predict for new ones, pass --group {shlex.quote(name)}",
                    weight=0.15,
                )
