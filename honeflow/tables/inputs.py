"""Which columns are inputs, and of what kind."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from ..findings import Finding
from . import identifiers
from .columns import Column, infer
from .merging import JoinPlan
from .schema import Schema
from .settings import DataSettings, Mark


class Inputs(NamedTuple):
    frame: pd.DataFrame
    schema: Schema
    times: np.ndarray | None
    findings: list[Finding]


def choose_inputs(raw: pd.DataFrame, settings: DataSettings, plan: JoinPlan, decimal: Mark | None) -> Inputs:
    if both := set(settings.drop) & set(settings.keep):
        raise InputError(f'"{min(both)}" is both dropped and kept.')
    # Forward in time a group comes again, and what was learned of it still holds.
    spent = {settings.weight, settings.id, None if settings.time else settings.group, *settings.drop} - {*settings.keep}
    spent |= {name for name, kind in settings.types.items() if kind == "ignored"}
    columns = {
        name: Column(name=name, kind="ignored")
        if name in spent
        else infer(name, raw[name], settings, is_time=name == settings.cutoff)
        for name in raw.columns
        if name != settings.target
    }
    frame, problems = Schema(columns=list(columns.values())).read(raw)
    findings, entities = [problem.finding for problem in problems], []
    for column, rows, _ in problems:
        columns[column.name] = column.model_copy(update={"unread": rows / len(raw)})
    lookup_keys = {key for join in settings.joins if plan.decided[join.title].kind == "lookup" for key in join.pairs}
    for name in set(frame.columns) - {*settings.keep, *settings.types, settings.time, settings.group}:
        described = name in lookup_keys or name in plan.columns
        if useless := identifiers.judge(name, frame[name], in_time=bool(settings.time), is_described=described):
            columns[name] = Column(name=name, kind="ignored")
            findings.append(useless.finding)
            entities += [name] * useless.is_entity
    entities += [name for name in settings.drop if _is_dropped_entity(name, raw, settings, name in lookup_keys)]
    time = _time(raw, settings)
    schema = Schema(columns=list(columns.values()), decimal=decimal or ".", entities=sorted(entities), time=time)
    if not schema.inputs:
        raise InputError(
            f'No column is left to predict "{settings.target}" from: all are dropped, constant or identifiers.'
        )
    findings.sort(key=lambda finding: finding.columns)
    return Inputs(frame[schema.inputs], schema, time.parse(raw[time.name]).values if time else None, findings)


def _is_dropped_entity(name: str, raw: pd.DataFrame, settings: DataSettings, is_described: bool) -> bool:
    """Dropping an identifier does not make its rows any less alike."""
    if (
        name not in raw
        or name in (settings.group, settings.id, *settings.types)
        or not identifiers.may_name_entity(name)
    ):
        return False
    values = pd.Series(infer(name, raw[name], settings).parse(raw[name]).values)
    useless = identifiers.judge(name, values, in_time=bool(settings.time), is_described=is_described)
    return bool(useless and useless.is_entity)


def _time(raw: pd.DataFrame, settings: DataSettings) -> Column | None:
    if settings.time is None:
        return None
    column = infer(settings.time, raw[settings.time], settings, is_time=True)
    if column.kind not in ("date", "number"):
        raise InputError(
            f'--time needs dates or numbers, and "{settings.time}" holds values such as "{raw[settings.time].iloc[0]}".'
        )
    return column
