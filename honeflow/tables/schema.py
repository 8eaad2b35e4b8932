"""Every parsing decision for one table."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..errors import InputError
from ..findings import Finding
from ..wording import counted
from .cells import aligned, require_columns
from .columns import Column
from .settings import Kind, Mark

_TOO_MANY = 0.25


class Unread(NamedTuple):
    """Values of one column that did not parse, and were taken as blanks."""

    column: Column
    rows: int
    example: str

    @property
    def finding(self) -> Finding:
        name, kind = self.column.name, self.column.kind
        return Finding(
            code="unparsed",
            columns=(name,),
            message=f'"{name}" is no {kind} in {counted(self.rows, "row")}, such as "{self.example}"; taken as blank.',
            remedy="Mend them, or give the column another kind under `types`.",
            weight=0.05,
        )


class Schema(BaseModel, frozen=True):
    columns: list[Column]
    decimal: Mark = "."
    entities: list[str] = []
    """Identifiers that repeat."""
    time: Column | None = None

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {column.name: column.kind for column in self.columns}

    @cached_property
    def inputs(self) -> list[str]:
        return [column.name for column in self.columns if column.kind != "ignored"]

    def read(self, raw: pd.DataFrame, table: str = "The input") -> tuple[pd.DataFrame, list[Unread]]:
        """The inputs as numbers, categories, dates and text, with a RangeIndex."""
        raw = aligned(raw, self.inputs)
        require_columns(self.inputs, raw.columns, table)
        if not raw.columns.is_unique and (repeated := set(raw.columns[raw.columns.duplicated()]) & set(self.inputs)):
            raise InputError(f'{table} has two columns named "{min(repeated)}". Rename or remove one.')
        typed, problems = {}, []
        for column in self.columns:
            if column.kind != "ignored":
                typed[column.name], unread = column.parse(raw[column.name], self.decimal)
                if unread is not None and unread.any():
                    problems.append(
                        Unread(column, int(unread.sum()), str(raw[column.name].iloc[np.argmax(unread)])[:40])
                    )
        return pd.DataFrame(typed, index=pd.RangeIndex(len(raw)), copy=False), problems

    def parse(self, raw: pd.DataFrame, table: str = "The input") -> tuple[pd.DataFrame, list[Unread]]:
        """The same for new rows, which are refused if many values no longer parse."""
        typed, problems = self.read(raw, table)
        refuse_unread(problems, len(raw), table)
        return typed, problems


def refuse_unread(problems: Iterable[Unread], total: int, table: str) -> None:
    for column, rows, example in problems:
        if rows / total > _TOO_MANY + column.unread and (rows > 2 or not column.unread):
            raise InputError(
                f'{table}: "{column.name}" held {column.kind}s in training, but {rows:,} of {total:,} values '
                f'are something else, such as "{example}". Mend the column, or leave those cells blank.'
            )
