"""Where the errors gather: values, ranges, blanks and words."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..findings import Finding
from ..tables.dates import as_days
from .evidence import Chart, Diagnosis, Evidence, Exhibit

_LEAST_ROWS = 20
_MOST_CELLS = 3_000_000


class Partition(NamedTuple):
    column: str
    codes: np.ndarray
    names: list[str | None]
    """None for a part that is no slice of its own."""


def _partitions(name: str, values: pd.Series) -> Iterator[Partition]:
    if isinstance(values.dtype, pd.CategoricalDtype):
        yield Partition(
            name,
            values.cat.codes.to_numpy(np.int64) + 1,
            ["is blank", *(f"is {level}" for level in values.cat.categories)],
        )
    elif values.dtype.kind in "fM":
        measured = as_days(values.to_numpy())
        known = measured[~np.isnan(measured)]
        show = (
            (lambda days: str(np.datetime64(int(days), "D")))
            if values.dtype.kind == "M"
            else lambda value: f"{value:.6g}"
        )
        if len(levels := np.unique(known)) <= 12:
            yield Partition(
                name, np.searchsorted(levels, measured), [*(f"is {show(level)}" for level in levels), "is blank"]
            )
            return
        edges = np.unique(np.quantile(known, [0.1, 0.25, 0.5, 0.75, 0.9], method="lower"))
        between = (f"is over {show(low)}, up to {show(high)}" for low, high in itertools.pairwise(edges))
        names: list[str | None] = [f"is up to {show(edges[0])}", *between, f"is over {show(edges[-1])}", "is blank"]
        yield Partition(name, np.where(np.isnan(measured), len(edges) + 1, np.searchsorted(edges, measured)), names)
    else:
        words = [set(text.lower().split()) for text in values.tolist()]
        yield Partition(name, np.array([bool(own) for own in words], dtype=np.int64), ["is blank", None])
        for word, _ in Counter(word for own in words[:5000] for word in own if len(word) > 3).most_common(40):
            yield Partition(name, np.array([word in own for own in words], dtype=np.int64), [None, f'has "{word}"'])


def _measure(partition: Partition, errors: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(partition.codes, values, len(partition.names))

    rows, total, size = summed(np.ones(len(errors))), summed(errors), len(errors)
    scatter = summed(np.square(truth).sum(axis=1)) - sum(np.square(summed(column)) for column in truth.T) / np.maximum(
        rows, 1
    )
    with np.errstate(all="ignore"):
        inside, outside = total / rows, (total.sum() - total) / (size - rows)
        spread = np.maximum(summed(np.square(errors)) / rows - inside**2, errors.var())
        measures = {
            "column": np.full(len(rows), partition.column, dtype=object),
            "slice": np.array([name and f"{partition.column} {name}" for name in partition.names], dtype=object),
            "rows": rows.astype(int),
            "error against the rest": inside / outside,
            "removable share": (inside - outside) * rows / total.sum(),
            "z": (inside - outside) / np.sqrt(spread / rows + errors.var() / (size - rows)),
            # How much of the target's variation the model explains within the slice, and within its siblings.
            "skill": 1 - total / scatter,
            "skill elsewhere": 1 - (total.sum() - total) / (scatter.sum() - scatter),
        }
    usable = (rows >= _LEAST_ROWS) & (rows <= 0.6 * size) & pd.notna(measures["slice"])
    return {name: values[usable] for name, values in measures.items()}


def slices(evidence: Evidence) -> Diagnosis:
    some = slice(None, None, 1 + max(evidence.frame.size // _MOST_CELLS, len(evidence.y) // 30_000))
    errors, truth = evidence.errors[some], evidence.truth[some]
    if len(errors) < 3 * _LEAST_ROWS or not errors.any():
        return Diagnosis()
    columns = evidence.frame.iloc[some].items()
    parts = [_measure(p, errors, truth) for name, values in columns for p in _partitions(str(name), values)]
    table = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    # Bonferroni's correction, for the many slices that were tried.
    table = table[table["z"] > -ndtri(0.01 / max(len(table), 1))].sort_values("removable share", ascending=False)
    # Columns that say the same, as the summaries of one join often do, pick out the very same rows.
    table = table[~table[["rows", "z"]].round(6).duplicated()]
    if table.empty:
        return Diagnosis()
    # Rows near a class boundary, or with large values, err more by nature. A weak slice is where the model lacks skill.
    unskilled = (
        (table["skill elsewhere"] > 0.15)
        & (table["skill"] < table["skill elsewhere"] - 0.2)
        & (table["skill"] < 0.7 * table["skill elsewhere"])
    )
    weak = table[unskilled & (table["error against the rest"] > 1.5) & (table["removable share"] > 0.03)]
    findings = [
        Finding(
            code="weak_slice",
            columns=(row["column"],),
            message=f"Where {row['slice']} ({row['rows']:,} rows), "
            f"the error is {row['error against the rest']:,.1f} times that of "
            f"the rest. Mending that would remove {row['removable share']:.0%} of all error.",
            remedy="Check how those rows were labelled, and look for a column that would explain them.",
            weight=min(0.45, 0.1 + row["removable share"]),
        )
        for _, row in weak.drop_duplicates("column").head(2).iterrows()
    ]
    shown = pd.concat([weak.head(4), table.head(10)]).drop_duplicates("slice").drop(columns=["column", "z"])
    caption = (
        "Slices that err more than chance allows, "
        "by the share of all squared error that would go if they did as well as the rest."
    )
    chart = Chart("bars", "slice", ("removable share",))
    return Diagnosis([Exhibit("slices", "errors", "Where the errors gather", caption, shown, chart)], findings)
