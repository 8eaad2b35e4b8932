"""What a side table says about when its rows and cells became known."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from ..errors import InputError
from . import dates
from .cells import Distinct, require_columns, sample
from .columns import Column
from .identifiers import is_named_as_id
from .settings import Join

_BIRTH = re.compile(r"(?i)issued|created|opened|placed|joined|registered|sign(ed)?.?up|start|valid.?from|^date$")
_NUMBERED = re.compile(r"(?i)(?:^|[\W_])n[or]$|num(?:ber)?$|phone|code")
_OWN_YEAR = re.compile(r"(?i)^(year|season)|_year$")
_ANY_YEAR = re.compile(r"(?i)year|season")
_YEAR = 365.2425

Typing = Callable[..., Column]
"""Infers a side column from its name and values."""


def days_of(column: Column, frame: pd.DataFrame) -> np.ndarray:
    return dates.as_days(column.parse(frame[column.name]).values)


def late_dates(
    side: pd.DataFrame, names: Sequence[str], typed: Typing, matches: np.ndarray, moments: np.ndarray, cutoff: Column
) -> list[Column]:
    """The columns of dates or years that lie after the moment of prediction for some row."""
    if cutoff.kind == "number" and not _are_years(moments):
        return []
    columns = (typed(name, side[name], is_time=is_birth(name)) for name in names)
    dated = (column for column in columns if _is_dated(column, side[column.name], _ANY_YEAR))
    end = _span(moments, cutoff)[1]
    return [c for c in dated if (_span(np.append(days_of(c, side), np.nan), c)[0][matches] > end).any()]


def until(column: Column, values: pd.Series, moments: np.ndarray, cutoff: Column) -> np.ndarray:
    """The column's values, blank where they were not yet past."""
    parsed = column.parse(values).values
    past = _span(dates.as_days(parsed), column)[1] <= _span(moments, cutoff)[0]
    return np.where(past, parsed, np.datetime64("NaT") if column.kind == "date" else np.nan)


def _span(values: np.ndarray, column: Column) -> tuple[np.ndarray, np.ndarray]:
    """When each date or year begins and ends, in days."""
    if column.kind == "date":
        return values, values
    return (values - 1970) * _YEAR, (values - 1969) * _YEAR - 1


def _are_years(values: np.ndarray) -> bool:
    return bool(1800 < np.median(known) < 2200) if len(known := values[~np.isnan(values)]) else False


def is_birth(name: str) -> bool:
    """Whether a column of that name says when its row came to be."""
    return bool(_BIRTH.search(name))


def time_of(
    join: Join, table: str, side: pd.DataFrame, cutoff: Column | None, moments: np.ndarray, typed: Typing
) -> Column | None:
    """The column that dates each row of a one-to-many table."""
    require_columns([join.time], side.columns, table)
    others = [str(column) for column in side.columns if column not in join.pairs.values()]
    stated = join.time or (cutoff.name if cutoff and cutoff.name in others else None)
    dated = [stated] if stated else [name for name in others if _is_dated(typed(name, side[name]), side[name])]
    in_dates = cutoff is not None and cutoff.kind == "date"
    if in_dates and not dated:
        dated = [name for name in others if _hides_dates(name, side, moments)]
    if not dated:
        return None
    if cutoff is None:
        raise InputError(
            f'{table} has several rows for a key, dated by "{dated[0]}", so it may hold what happened after the '
            "outcome. Name the moment of prediction with --as-of COL or --as-of DATE. If all of it was known "
            "in time, say so with `time: none` on the join."
        )
    if len(dated) > 1:
        raise InputError(
            f"{table} has the dates {', '.join(dated)}. "
            "Set the join's `time` to the one that says when a row became known."
        )
    time = typed(dated[0], side[dated[0]], is_time=True)
    if in_dates and _in_digits(side[time.name]):
        return Column(name=time.name, kind="date", placeholders=time.placeholders)
    if time.kind != cutoff.kind:
        raise InputError(
            f'"{time.name}" of {table} holds a {time.kind}, so it cannot be compared with "{cutoff.name}", '
            f"a {cutoff.kind}."
        )
    return time


def _is_dated(column: Column, values: pd.Series, years: re.Pattern[str] = _OWN_YEAR) -> bool:
    if column.kind == "number" and years.search(column.name):
        return _are_years(column.parse(values).values)
    return column.kind == "date"


def _in_digits(values: pd.Series) -> bool:
    texts = [text for text in Distinct.of(sample(values, 200)).texts if text]
    return bool(texts) and all(map(dates.is_moment_in_digits, texts))


def _hides_dates(name: str, side: pd.DataFrame, moments: np.ndarray) -> bool:
    """Digits that are no serial number, and that as dates would lie in the years before the moments."""
    if is_named_as_id(name) or _NUMBERED.search(name) or not _in_digits(side[name]):
        return False
    days = days_of(Column(name=name, kind="date"), side)
    return bool(((days > np.fmin.reduce(moments) - 3650) & (days < np.fmax.reduce(moments))).any())
