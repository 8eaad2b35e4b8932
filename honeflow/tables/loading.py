"""Reads every table that the settings name, whole, with a digest of what was read."""

import hashlib
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ..errors import InputError, did_you_mean
from . import sources
from .cells import aligned, loosely
from .limits import check_size
from .settings import NO_HABITS, DataSettings, Habits, Join, Mark, Source, is_url


class Table(NamedTuple):
    frame: pd.DataFrame
    name: str
    digest: str = ""
    decimal: Mark | None = None
    files: int = 1


def _digest(tables: Sequence[Table]) -> str:
    return hashlib.sha256("".join(table.digest for table in tables).encode()).hexdigest()


@dataclass(frozen=True)
class Tables:
    main: Table
    sides: dict[str, Table] = field(default_factory=dict)
    test_rows: int = 0
    """The last so many rows of the main table are the user's own test file."""
    corrections: Table | None = None

    @property
    def digest(self) -> str:
        tables = [self.main, *self.sides.values(), *filter(None, [self.corrections])]
        return _digest(tables)[:16]


def load(settings: DataSettings) -> Tables:
    main, test_rows = read(settings, settings.source_column), 0
    if settings.test:
        own = read(settings.model_copy(update={"data": (settings.test,)}), settings.source_column)
        main, test_rows = _stacked([main, own])._replace(name=main.name, files=main.files), len(own.frame)
    corrections = read(Source(data=(settings.corrections,))) if settings.corrections else None
    return Tables(main, load_sides(settings.joins), test_rows, corrections)


def every_join(joins: Sequence[Join]) -> Iterator[Join]:
    for join in joins:
        yield join
        yield from every_join(join.joins)


def load_sides(
    joins: Sequence[Join], replaced: Mapping[str, str] | None = None, *, may_be_empty: bool = False
) -> dict[str, Table]:
    """The side tables by name. `replaced` gives other files for some."""
    named: dict[str, Source] = {}
    for join in every_join(joins):
        if named.setdefault(join.title, join) is not join:
            raise InputError(f'Two joins are both called "{join.title}". Give one a `name`.')
    for name, file in (replaced or {}).items():
        if name not in named:
            raise InputError(f'The model joins no table "{name}". {did_you_mean(name, named) if named else ""}')
        named[name] = Source(data=(file,), header=named[name].header, query=named[name].query)
    habits = {join.title: join.habits for join in every_join(joins)}
    return {name: read(source, habits=habits[name], may_be_empty=may_be_empty) for name, source in named.items()}


def read(
    source: Source,
    source_column: str | None = None,
    *,
    habits: Habits = NO_HABITS,
    may_be_empty: bool = False,
    as_new: bool = False,
) -> Table:
    """The source's files, stacked. `as_new` rows may say for themselves which source they are like."""
    found = sources.locations(source)
    check_size(sources.title(found[0]), sum(Path(path).stat().st_size for path in found if not is_url(path)))
    tables = [_read_one(location, source, habits) for location in found]
    if clash := next((table for table in tables if source_column in table.frame and not as_new), None):
        raise InputError(f'{clash.name} already has a column "{source_column}". Choose another `source_column`.')
    stacked = _stacked([with_source(table, source_column) for table in tables])
    if stacked.frame.empty and not may_be_empty:
        raise InputError(f"{stacked.name} has a header but no rows.")
    return stacked


def with_source(table: Table, column: str | None) -> Table:
    if column is None or column in table.frame:
        return table
    return table._replace(frame=table.frame.assign(**{column: table.name.split(".")[0]}))


def _read_one(location: str, source: Source, habits: Habits) -> Table:
    name, before = sources.title(location), _state(location)
    frames, size, decimal = [], 0, None
    for part in sources.parts(location, source, habits):
        frames.append(part.frame)
        size, decimal = size + part.written.memory_usage().sum(), part.decimal
        check_size(name, size)
    frame = pd.concat(frames, ignore_index=True)
    if is_url(location):
        content = hashlib.sha256(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    else:
        with Path(location).open("rb") as file:
            content = hashlib.file_digest(file, "sha256")
    content.update(repr((list(frame.columns), len(frame))).encode(errors="backslashreplace"))
    if _state(location) != before:
        raise InputError(f"{name} changed while it was being read. Run again once it is written.")
    return Table(frame, name, content.hexdigest(), decimal)


def _state(location: str) -> tuple[int, int] | None:
    return None if is_url(location) else ((stat := Path(location).stat()).st_size, stat.st_mtime_ns)


class DifferentColumnsError(InputError):
    pass


def _stacked(tables: list[Table]) -> Table:
    first = tables[0]
    if len(tables) == 1:
        return first
    frames = [aligned(table.frame, first.frame.columns) for table in tables]
    for table, frame in zip(tables, frames, strict=True):
        if odd := first.frame.columns.symmetric_difference(frame.columns, sort=False).tolist():
            flags = " ".join(
                "--join " + shlex.quote(f"{t.name}:{','.join(keys)}")
                for t in tables[1:]
                if (keys := likely_keys(first.frame, t.frame))
            )
            way = (
                f"To join them instead, try: {shlex.quote(first.name)} {flags}"
                if flags and len(odd) > 1
                else "Give them the same columns."
            )
            raise DifferentColumnsError(
                f'{first.name} and {table.name} cannot be stacked, since only one has "{odd[0]}". {way}'
            )
    digest = _digest(tables)
    name = f"{first.name} (and {len(tables) - 1} more)"
    return Table(pd.concat(frames, ignore_index=True), name, digest, first.decimal, len(tables))


def likely_keys(ours: pd.DataFrame, theirs: pd.DataFrame) -> list[str]:
    """The shared columns to join by: the fewest that identify their rows, or else the most varied one."""
    known = {loosely(name) for name in theirs.columns}
    shared = [name for name in ours.columns if loosely(name) in known]
    theirs = aligned(theirs, shared)
    shared = [name for name in shared if ours[name].astype(str).isin(theirs[name].astype(str)).mean() > 0.05]
    shared.sort(key=lambda name: (not loosely(name).endswith("id"), -theirs[name].nunique()))
    for count in range(1, min(len(shared), 2) + 1):
        if not theirs.duplicated(shared[:count]).any():
            return shared[:count]
    return shared[:1]
