"""The usable rows of the user's data, typed, with the test rows sealed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..errors import InputError
from ..findings import Finding
from ..splits import Layout, holdout
from .cells import aligned, combined, key_hashes, require_columns
from .dates import as_days
from .grouping import group_rows
from .inputs import Inputs, choose_inputs
from .labels import read_labels, read_weights
from .limits import LEAST_ROWS
from .merging import JoinPlan, Merged
from .schema import Schema
from .seen import Prints, Seen, by_chance, contents
from .settings import DataSettings
from .target import Target


@dataclass(frozen=True)
class Dataset:
    frame: pd.DataFrame
    """The inputs, as `schema.parse` gives them, with a RangeIndex."""
    aside: pd.DataFrame
    """The columns that are no inputs, as they were written."""
    y: np.ndarray
    """Positions in `target.labels`, or the numbers of a regression."""
    weight: np.ndarray | None
    layout: Layout
    sealed: np.ndarray
    """True for the rows of the test set."""
    source_rows: np.ndarray
    """Each row's place among the data rows of the source, from 0."""
    copies: np.ndarray
    """A number that rows with the same inputs share."""
    seen: Seen
    schema: Schema
    target: Target
    joins: JoinPlan
    findings: list[Finding]

    def resealed(self, held: np.ndarray) -> Self:
        return replace(self, sealed=np.isin(np.arange(len(self.y)), held))


def build_dataset(merged: Merged, settings: DataSettings, *, with_test: bool = True) -> Dataset:
    raw, name = merged.frame, merged.tables.main.name
    named = [settings.group, settings.id, settings.weight, *settings.keep]
    require_columns(named, raw.columns, name)
    side_columns = [f"{title}.{column}" for title, side in merged.tables.sides.items() for column in side.frame.columns]
    require_columns([*settings.drop, *settings.types, *settings.placeholders], [*raw.columns, *side_columns], name)
    labels = read_labels(raw, settings, merged.tables.corrections)
    rows = np.flatnonzero(labels.usable)
    if with_test and len(rows) < LEAST_ROWS:
        raise InputError(f"{name} has {len(rows)} rows with a target, and honeflow needs at least {LEAST_ROWS}.")
    raw = raw if labels.usable.all() else raw.iloc[rows].reset_index(drop=True)
    inputs = choose_inputs(raw, settings, merged.plan, merged.tables.main.decimal)
    own, keys = _own(raw, inputs.frame, settings, merged.plan)
    content = contents(own, keys)
    copies = pd.factorize(contents(inputs.frame) if settings.joins else content)[0]
    repeats = copies.max() + 1 < len(raw)
    true_copies = np.where(by_chance(inputs.frame), -1, copies) if repeats else np.full(len(raw), -1)
    stated = [name for name in (settings.group, settings.id) if name]
    grouping = group_rows(raw, true_copies, stated, inputs.schema.entities)
    schema = inputs.schema.model_copy(update={"entities": grouping.entities})
    classes = labels.original[rows] if labels.target.labels else None
    layout = Layout(len(rows), classes, grouping.groups, _times(inputs, settings), settings.gap)
    sealed = _sealed(layout, rows, merged, settings) if with_test else np.zeros(len(rows), dtype=bool)
    y = labels.y[rows]
    if np.ptp(y[~sealed]) == 0:
        raise InputError(
            f'"{settings.target}" has only one value in the rows before the test rows, so there is nothing to learn.'
        )
    return Dataset(
        frame=inputs.frame,
        aside=raw[[name for name, kind in schema.kinds.items() if kind == "ignored"]].copy(),
        y=y,
        weight=read_weights(raw, settings),
        layout=layout,
        sealed=sealed,
        source_rows=rows,
        copies=copies,
        seen=Seen.of(Prints(content, _entities(raw, schema, settings)), by_chance(own, keys)),
        schema=schema,
        target=labels.target,
        joins=merged.plan,
        findings=[*merged.findings, *labels.findings, *inputs.findings, *grouping.findings],
    )


def _sealed(layout: Layout, rows: np.ndarray, merged: Merged, settings: DataSettings) -> np.ndarray:
    if not merged.tables.test_rows:
        return np.isin(np.arange(len(rows)), holdout(layout, settings.test_share, settings.seed).held)
    sealed = rows >= len(merged.frame) - merged.tables.test_rows
    if sealed.sum() < 2 or (~sealed).sum() < LEAST_ROWS:
        raise InputError(f'Both the data and the test file need rows with a value for "{settings.target}".')
    return sealed


def _times(inputs: Inputs, settings: DataSettings) -> np.ndarray | None:
    if inputs.times is None:
        return None
    times = as_days(inputs.times)
    if blank := int(np.isnan(times).sum()):
        raise InputError(
            f'"{settings.time}" is blank or unreadable in {blank:,} rows, which cannot be placed in time. '
            "Fill or remove them."
        )
    return times


def _own(
    raw: pd.DataFrame, typed: pd.DataFrame, settings: DataSettings, plan: JoinPlan
) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """What a row says for itself, which stays the same when its side tables grow."""
    keys = sorted({key for join in settings.joins for key in join.pairs if key in raw and key not in typed})
    return typed.drop(columns=list(plan.columns), errors="ignore"), [key_hashes(raw[key]) for key in keys]


def _entities(raw: pd.DataFrame, schema: Schema, settings: DataSettings) -> np.ndarray:
    name = settings.id if settings.time else settings.group or settings.id or next(iter(schema.entities), None)
    raw = aligned(raw, filter(None, [name, settings.time]))
    entity = key_hashes(raw[name]) if name and name in raw else np.zeros(len(raw), dtype=np.uint64)
    if schema.time and schema.time.name in raw and entity.any():
        moments = as_days(schema.time.parse(raw[schema.time.name]).values)
        entity = np.where(entity == 0, entity, combined([entity, moments.view(np.uint64)], len(raw)))
    return entity


def prints(raw: pd.DataFrame, typed: pd.DataFrame, schema: Schema, settings: DataSettings, plan: JoinPlan) -> Prints:
    return Prints(contents(*_own(raw, typed, settings, plan)), _entities(raw, schema, settings))
