"""Which columns are inputs, and of what kind."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import InputError
from ..findings import Finding
from . import identifiers
from .columns import Column, glance, infer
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
    chosen = {*settings.keep, *settings.types, settings.time, settings.group, settings.target}
    serials = [
        name for name in raw.columns if name not in spent and name not in chosen and _is_serial(name, raw, settings)
    ]
    spent.update(serials)
    columns = {
        name: Column(name=name, kind="ignored")
        if name in spent
        else infer(name, raw[name], settings, is_time=name == settings.cutoff)
        for name in raw.columns
        if name != settings.target
    }
    frame, problems = Schema(columns=list(columns.values())).read(raw)
    findings, entities = [problem.finding for problem in problems], []
    findings += [identifiers.naming_each_row(name).finding for name in serials]
    for column, rows, _ in problems:
        columns[column.name] = column.model_copy(update={"unread": rows / len(raw)})
    lookup_keys = {key for join in settings.joins if plan.decided[join.title].kind == "lookup" for key in join.pairs}
    for name in set(frame.columns) - chosen:
        described = name in lookup_keys or name in plan.columns
        if useless := identifiers.judge(name, frame[name], in_time=bool(settings.time), is_described=described):
            columns[name] = Column(name=name, kind="ignored")
            findings.append(useless.finding)
            entities += [name] * useless.is_entity
    entities += [name for name in settings.drop if _is_dropped_entity(name, raw, settings, name in lookup_keys)]
    time, times = _time(settings.time, columns, raw, frame, settings) if settings.time else (None, None)
    schema = Schema(columns=list(columns.values()), decimal=decimal or ".", entities=sorted(entities), time=time)
    if not schema.inputs:
        raise InputError(
            f'No column is left to predict "{settings.target}" from: all are dropped, constant or identifiers.'
        )
    findings.sort(key=lambda finding: finding.columns)
    return Inputs(frame[schema.inputs], schema, times, findings)


def _is_serial(name: str, raw: pd.DataFrame, settings: DataSettings) -> bool:
    """A long column of codes that never repeat, which would be slow to read as categories first."""
    if len(raw) < 20_000 or not isinstance(raw[name].dtype, pd.StringDtype):
        return False
    return glance(name, raw[name], settings, is_time=name == settings.cutoff).kind == "category" and raw[name].is_unique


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


def _time(
    name: str, columns: dict[str, Column], raw: pd.DataFrame, typed: pd.DataFrame, settings: DataSettings
) -> tuple[Column, np.ndarray]:
    """The time column and its values, which are read anew only if it is no input or was not read as a time."""
    if name in typed and name == settings.cutoff and columns[name].kind in ("date", "number"):
        return columns[name], typed[name].to_numpy()
    column = infer(name, raw[name], settings, is_time=True)
    if column.kind not in ("date", "number"):
        raise InputError(f'--time needs dates or numbers, and "{name}" holds values such as "{raw[name].iloc[0]}".')
    return column, column.parse(raw[name]).values
