"""One join: what it decides from the training tables, and how it runs on any tables."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..errors import InputError
from .aggregates import History, summarise
from .cells import aligned, combined, key_hashes, require_columns
from .columns import Column, infer
from .dates import as_days
from .identifiers import is_named_as_id
from .loading import Table
from .settings import DataSettings, Join

_BIRTH = re.compile(r"(?i)issued|created|opened|placed|joined|registered|sign(ed)?.?up|start|valid.?from|^date$")


class Decided(BaseModel, frozen=True):
    """What a join settled on in training."""

    kind: Literal["lookup", "aggregate", "as_of"]
    time: Column | None
    date_keys: dict[str, tuple[Column, Column]]
    """Keys that are dates, which each table may spell its own way."""
    own: list[str]
    """The side table's columns that are used."""
    summarised: list[Column] | None = None


@dataclass
class Joiner:
    """Runs joins, and decides those that are not yet in `decided`."""

    settings: DataSettings
    sides: Mapping[str, Table]
    decided: dict[str, Decided]
    cutoff: Column | None
    matched: dict[str, float] = field(default_factory=dict)
    brought: dict[str, list[str]] = field(default_factory=dict)

    def run(self, left: pd.DataFrame, table: str, joins: Sequence[Join], moments: np.ndarray) -> pd.DataFrame:
        """`left` with the columns of every join, and with its rows as they were."""
        for join in joins:
            added = self._one(left, table, join, moments).add_prefix(f"{join.title}.").set_axis(left.index)
            if clash := left.columns.intersection(added.columns).tolist():
                raise InputError(
                    f'{table} already has a column "{clash[0]}". Give the join of {join.title} another `name`.'
                )
            self.brought[join.title] = list(added.columns)
            left = pd.concat([left, added], axis=1)
        return left

    def _one(self, left: pd.DataFrame, table: str, join: Join, moments: np.ndarray) -> pd.DataFrame:
        name, ours = self.sides[join.title].name, _our_keys(left, table, join)
        side = aligned(self.sides[join.title].frame, join.pairs.values())
        require_columns(join.pairs.values(), side.columns, name)
        if join.title not in self.decided:
            self.decided[join.title] = self._decide(join, ours, side, moments)
        plan = self.decided[join.title]
        needed = [*plan.own, *([plan.time.name] if plan.time else [])]
        require_columns(needed, (side := aligned(side, needed)).columns, name)
        asked, offered = _keys(join, ours, side, plan.date_keys)
        if plan.kind == "lookup":
            _require_unique(name, side, join, offered)
        times = as_days(plan.time.parse(side[plan.time.name]).values) if plan.time else np.zeros(len(side))
        self.matched[join.title] = float((np.isin(asked, offered) & (asked != 0)).sum() / max((asked != 0).sum(), 1))
        if plan.kind == "aggregate":
            return self._aggregate(join, side, History(offered, times), asked, moments, times)
        found = History(offered, times).latest(asked, moments if plan.time else np.ones(len(left)))
        taken = self.run(_rows(side, found), name, join.joins, moments)
        taken = taken[[*plan.own, *taken.columns[len(side.columns) :]]]
        return taken.assign(since_last=moments - np.append(times, np.nan)[found]) if plan.time else taken

    def _aggregate(
        self,
        join: Join,
        side: pd.DataFrame,
        history: History,
        asked: np.ndarray,
        moments: np.ndarray,
        times: np.ndarray,
    ) -> pd.DataFrame:
        plan, width, name = self.decided[join.title], len(side.columns), self.sides[join.title].name
        if join.joins and not plan.time:
            # What its own joins may see depends on who asks, so its rows are repeated for each key and moment.
            pairs = pd.factorize(combined([asked, moments.view(np.uint64)], len(asked)))[0]
            firsts = np.unique(pairs, return_index=True)[1]
            start, end = history.span(asked[firsts], np.ones(len(firsts)))
            owner = np.repeat(np.arange(len(firsts)), end - start)
            within = np.arange(len(owner)) - np.searchsorted(owner, owner)
            side, times = _rows(side, history.order[start[owner] + within]), moments[firsts][owner]
            history, asked = History(owner + 1, np.zeros(len(owner))), pairs + 1
        side = self.run(side, name, join.joins, times)
        if plan.summarised is None:
            columns = [self._typed(join, str(column), side[column]) for column in (*plan.own, *side.columns[width:])]
            # Another date in a row, such as when an order shipped, may lie after the moment of prediction.
            summarised = [
                column for column in columns if column.kind in ("number", "category") and not _is_serial(column, side)
            ]
            plan = self.decided[join.title] = plan.model_copy(update={"summarised": summarised})
        typed = [(column, column.parse(side[column.name]).values) for column in plan.summarised or ()]
        return pd.DataFrame(
            summarise(history, typed, asked, moments if plan.time else np.ones(len(asked)), bool(plan.time))
        )

    def _typed(self, join: Join, name: str, values: pd.Series, *, is_time: bool = False) -> Column:
        column = infer(f"{join.title}.{name}", values, self.settings, is_time=is_time)
        return column.model_copy(update={"name": name})

    def _decide(self, join: Join, ours: pd.DataFrame, side: pd.DataFrame, moments: np.ndarray) -> Decided:
        pairs = {
            key: (infer(key, ours[key], self.settings), self._typed(join, theirs, side[theirs]))
            for key, theirs in join.pairs.items()
        }
        date_keys = {key: pair for key, pair in pairs.items() if pair[0].kind == pair[1].kind == "date"}
        asked, offered = _keys(join, ours, side, date_keys)
        kind = join.kind
        if kind == "auto":
            kind = "aggregate" if pd.Index(offered[offered != 0]).has_duplicates else "lookup"
        if kind == "lookup" and not join.time:
            matches = History(offered, np.zeros(len(side))).latest(asked, np.ones(len(asked)))
            time = self._birth(join, side, matches, moments)
        else:
            time = self._time(join, side)
        if kind == "as_of" and time is None:
            raise InputError(f"The as_of join of {join.title} needs `time`: their column that dates each row.")
        unused = {*join.pairs.values(), *([time.name] if time else [])}
        own = [name for name in side.columns if name not in unused and f"{join.title}.{name}" not in self.settings.drop]
        return Decided(kind=kind, time=time, date_keys=date_keys, own=own)

    def _birth(self, join: Join, side: pd.DataFrame, matches: np.ndarray, moments: np.ndarray) -> Column | None:
        """A lookup's column that says when its rows came to be, if some did only after the moment of prediction."""
        names = [str(name) for name in side.columns if _BIRTH.search(str(name)) and name not in join.pairs.values()]
        for name in names if self.cutoff and self.cutoff.kind == "date" else ():
            if (column := self._typed(join, name, side[name], is_time=True)).kind == "date":
                days = np.append(as_days(column.parse(side[name]).values), np.nan)
                if (days[matches] > moments).any():
                    return column
        return None

    def _time(self, join: Join, side: pd.DataFrame) -> Column | None:
        if join.time and join.time.lower() in ("none", "false"):
            return None
        name, cutoff = self.sides[join.title].name, self.cutoff
        require_columns([join.time], side.columns, name)
        others = [str(column) for column in side.columns if column not in join.pairs.values()]
        stated = join.time or (cutoff.name if cutoff and cutoff.name in others else None)
        dated = [stated] if stated else [c for c in others if _is_dated(self._typed(join, c, side[c]), side[c])]
        if not dated:
            return None
        if cutoff is None:
            raise InputError(
                f'{name} has several rows for a key, dated by "{dated[0]}", so it may hold what happened after the '
                "outcome. Name the moment of prediction with --as-of COL or --as-of DATE. If all of it was known "
                "in time, say so with `time: none` on the join."
            )
        if len(dated) > 1:
            raise InputError(
                f"{name} has the dates {', '.join(dated)}. "
                "Set the join's `time` to the one that says when a row became known."
            )
        time = self._typed(join, dated[0], side[dated[0]], is_time=True)
        if time.kind != cutoff.kind:
            raise InputError(
                f'"{time.name}" of {name} holds a {time.kind}, so it cannot be compared with "{cutoff.name}", '
                f"a {cutoff.kind}."
            )
        return time


def _is_dated(column: Column, values: pd.Series) -> bool:
    if column.kind == "number" and re.search(r"(?i)^(year|season)|_year$", column.name):
        return bool(1800 < np.nanmedian(column.parse(values).values) < 2200)
    return column.kind == "date"


def _is_serial(column: Column, side: pd.DataFrame) -> bool:
    """Whether it only names things, so that neither its mean nor its last value says anything."""
    return (column.kind == "number" and is_named_as_id(column.name)) or len(column.levels) > max(0.5 * len(side), 50)


def _rows(frame: pd.DataFrame, index: np.ndarray) -> pd.DataFrame:
    """-1 gives a blank row. Whole numbers become text first, since a blank would turn them into floats."""
    exact = {
        name: "str"
        for name, values in frame.items()
        if values.dtype.kind == "b" or (values.dtype.kind in "iu" and (values > 2**53).any())
    }
    return frame.astype(exact).reset_index(drop=True).reindex(index).reset_index(drop=True)


def _our_keys(left: pd.DataFrame, table: str, join: Join) -> pd.DataFrame:
    """A key may be a column that an earlier join brought, with or without that join's prefix."""
    left, keys = aligned(left, join.pairs), {}
    for key in join.pairs:
        brought = [name for name in left.columns if str(name).endswith(f".{key}")]
        name = key if key in left or len(brought) != 1 else brought[0]
        require_columns([name], left.columns, table)
        keys[key] = left[name]
    return pd.DataFrame(keys)


def _keys(
    join: Join, ours: pd.DataFrame, side: pd.DataFrame, date_keys: Mapping[str, tuple[Column, Column]]
) -> list[np.ndarray]:
    """One hash for each of our rows and each of theirs, which is 0 where a key is blank."""
    hashes = []
    for place, (frame, names) in enumerate(((ours, join.pairs), (side, join.pairs.values()))):
        columns = [
            pd.Series(date_keys[key][place].parse(frame[name]).values) if key in date_keys else frame[name]
            for key, name in zip(join.pairs, names, strict=True)
        ]
        parts = [key_hashes(column) for column in columns]
        hashes.append(np.where(np.all(parts, axis=0), combined(parts, len(frame)), np.uint64(0)))
    return hashes


def _require_unique(name: str, side: pd.DataFrame, join: Join, keys: np.ndarray) -> None:
    repeated = pd.Index(keys).duplicated() & (keys != 0)
    # A row that is merely listed twice is still one answer.
    if (
        repeated.any()
        and (
            repeated := repeated
            & ~side.drop(columns=[*join.pairs.values()]).assign(**{" key": keys}).duplicated().to_numpy()
        ).any()
    ):
        row = int(repeated.argmax())
        key = ", ".join(f"{column} {side[column].iloc[row]}" for column in join.pairs.values())
        raise InputError(
            f"{name} repeats {key} ({(keys == keys[row]).sum()} rows), so joining it would multiply rows. "
            "Summarise it with `kind: aggregate`, or take the latest row with `kind: as_of`."
        )
