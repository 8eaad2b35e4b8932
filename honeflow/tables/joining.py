"""One join: what it decides from the training tables, and how it runs on any tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..errors import InputError
from . import cutoffs
from .aggregates import History, summarise
from .cells import aligned, combined, key_hashes, require_columns
from .columns import Column, infer
from .dates import as_days
from .identifiers import is_named_as_id
from .loading import Table, every_join
from .schema import Schema, Unread
from .settings import DataSettings, Join


class Decided(BaseModel, frozen=True):
    """What a join settled on in training."""

    kind: Literal["lookup", "aggregate", "as_of"]
    time: Column | None
    daily: bool = False
    """Whether its rows are dated by the day, so that any of them may be from late on that day."""
    date_keys: dict[str, tuple[Column, Column]]
    """Keys that are dates, which each table may spell its own way."""
    own: list[str]
    """The side table's columns that are used."""
    late: list[Column] = []
    """Dates and years that are blank until the moment of prediction has reached them."""
    summarised: list[Column] | None = None
    counted: bool = False
    """Whether its columns hold the share of values that did not parse in training."""

    @property
    def heeds_cutoff(self) -> bool:
        return bool(self.time or self.late)


class _Side(NamedTuple):
    frame: pd.DataFrame
    keys: np.ndarray
    times: np.ndarray

    def take(self, index: np.ndarray) -> "_Side":
        return _Side(_rows(self.frame, index), self.keys[index], self.times[index])


@dataclass
class Joiner:
    """Runs joins, and decides those that are not yet in `decided`. It indexes each side table once."""

    settings: DataSettings
    sides: Mapping[str, Table]
    decided: dict[str, Decided]
    cutoff: Column | None
    matched: dict[str, float] = field(default_factory=dict)
    added: dict[str, list[str]] = field(default_factory=dict)
    """The columns of each join."""
    unread: list[Unread] = field(default_factory=list)
    _indexed: dict[str, _Side] = field(default_factory=dict)

    def run(self, left: pd.DataFrame, table: str, joins: Sequence[Join], moments: np.ndarray) -> pd.DataFrame:
        """`left` with the columns of every join, and with its rows as they were."""
        for join in joins:
            added = self._one(left, table, join, moments).add_prefix(f"{join.title}.").set_axis(left.index)
            if clash := left.columns.intersection(added.columns).tolist():
                raise InputError(
                    f'{table} already has a column "{clash[0]}". Give the join of {join.title} another `name`.'
                )
            self.added[join.title] = list(added.columns)
            left = pd.concat([left, added], axis=1)
        return left

    def _one(self, left: pd.DataFrame, table: str, join: Join, moments: np.ndarray) -> pd.DataFrame:
        ours = _our_keys(left, table, join)
        if join.title not in self.decided:
            self.decided[join.title] = self._decide(join, ours, moments)
        if join.title not in self._indexed:
            self._indexed[join.title] = self._index(join)
        plan, side = self.decided[join.title], self._indexed[join.title]
        asked = _keys(ours, join.pairs, plan.date_keys, theirs=False)
        wanted = pd.Series(side.keys).isin(asked).to_numpy()
        found = pd.Series(asked).isin(side.keys[wanted]).to_numpy() & (asked != 0)
        self.matched[join.title] = float(found.sum() / max((asked != 0).sum(), 1))
        if (plan.kind != "aggregate" or plan.summarised is not None) and not wanted.all():
            side = side.take(np.flatnonzero(wanted))
        moments = np.floor(moments) if plan.daily else moments
        return (self._aggregate if plan.kind == "aggregate" else self._look_up)(join, side, asked, moments)

    def _table(self, join: Join, needed: Sequence[str] = ()) -> pd.DataFrame:
        table, needed = self.sides[join.title], [*join.pairs.values(), *needed]
        require_columns(needed, (frame := aligned(table.frame, needed)).columns, table.name)
        return frame

    def _index(self, join: Join) -> _Side:
        plan, name = self.decided[join.title], self.sides[join.title].name
        time = [plan.time] if plan.time else []
        side = self._table(join, [*plan.own, *(column.name for column in time)])
        keys = _keys(side, join.pairs, plan.date_keys, theirs=True)
        if plan.kind == "lookup":
            _require_unique(name, side, join, keys)
        schema = Schema(columns=[*time, *(column for column in plan.summarised or () if column.name in side)])
        typed, unread = (schema.parse if plan.counted else schema.read)(side, name)
        self.unread += unread
        return _Side(side, keys, as_days(typed[plan.time.name].to_numpy()) if plan.time else np.zeros(len(side)))

    def _look_up(self, join: Join, side: _Side, asked: np.ndarray, moments: np.ndarray) -> pd.DataFrame:
        plan = self.decided[join.title]
        found = History(side.keys, side.times).latest(asked, moments if plan.time else np.ones(len(asked)))
        taken = self.run(_rows(side.frame, found), self.sides[join.title].name, join.joins, moments)
        taken = taken[[*plan.own, *taken.columns[len(side.frame.columns) :]]]
        for column in plan.late:
            assert self.cutoff
            taken[column.name] = cutoffs.until(column, taken[column.name], moments, self.cutoff)
        return taken.assign(since_last=moments - np.append(side.times, np.nan)[found]) if plan.time else taken

    def _aggregate(self, join: Join, side: _Side, asked: np.ndarray, moments: np.ndarray) -> pd.DataFrame:
        plan, name, history = self.decided[join.title], self.sides[join.title].name, History(side.keys, side.times)
        if plan.time or not join.joins:
            frame = self.run(side.frame, name, join.joins, side.times)
        else:
            earliest = np.full(len(side.frame), np.fmin.reduce(moments, initial=np.inf))
            frame = self.run(side.frame, name, join.joins, earliest)
            if any(self.decided[inner.title].heeds_cutoff for inner in every_join(join.joins)):
                side, asked = _for_each_asker(side, history, asked, moments)
                frame = self.run(side.frame, name, join.joins, side.times)
                history = History(side.keys, np.zeros(len(frame)))
        if plan.summarised is None:
            names = [*plan.own, *frame.columns[len(side.frame.columns) :]]
            plan = self.decided[join.title] = plan.model_copy(update={"summarised": self._summable(join, frame[names])})
        typed = [(column, column.parse(frame[column.name]).values) for column in plan.summarised or ()]
        return pd.DataFrame(
            summarise(history, typed, asked, moments if plan.time else np.ones(len(asked)), bool(plan.time))
        )

    def _summable(self, join: Join, frame: pd.DataFrame) -> list[Column]:
        columns = [self._typed(join, str(name), values) for name, values in frame.items()]
        # Another date in a row, such as when an order shipped, may lie after the moment of prediction.
        useful = [
            column for column in columns if column.kind in ("number", "category") and not _is_serial(column, frame)
        ]
        return [_with_unread(column, frame) for column in useful]

    def _typed(self, join: Join, name: str, values: pd.Series, *, is_time: bool = False) -> Column:
        column = infer(f"{join.title}.{name}", values, self.settings, is_time=is_time)
        return column.model_copy(update={"name": name})

    def _decide(self, join: Join, ours: pd.DataFrame, moments: np.ndarray) -> Decided:
        side, typed = self._table(join), partial(self._typed, join)
        pairs = {key: (infer(key, ours[key], self.settings), typed(own, side[own])) for key, own in join.pairs.items()}
        date_keys = {key: pair for key, pair in pairs.items() if pair[0].kind == pair[1].kind == "date"}
        asked = _keys(ours, join.pairs, date_keys, theirs=False)
        offered = _keys(side, join.pairs, date_keys, theirs=True)
        kind = _kind_by_keys(side, join, offered) if join.kind == "auto" else join.kind
        timeless = join.states_no_time
        time = None
        if not timeless and (kind != "lookup" or join.time):
            time = cutoffs.time_of(join, self.sides[join.title].name, side, self.cutoff, moments, typed)
        if kind == "as_of" and time is None:
            raise InputError(f"The as_of join of {join.title} needs `time`: their column that dates each row.")
        late: list[Column] = []
        if kind != "aggregate" and not timeless and (cutoff := self.cutoff):
            history = History(offered, cutoffs.days_of(time, side) if time else np.zeros(len(side)))
            matches = history.latest(asked, moments if time else np.ones(len(asked)))
            others = [str(name) for name in side.columns if name not in join.pairs.values()]
            late = cutoffs.late_dates(side, others, typed, matches, moments, cutoff)
            time = time or next((c for c in late if cutoffs.is_birth(c.name) and c.kind == cutoff.kind), None)
        unused = {*join.pairs.values(), *([time.name] if time else [])}
        own = [name for name in side.columns if name not in unused and f"{join.title}.{name}" not in self.settings.drop]
        return Decided(
            kind=kind,
            time=time and _with_unread(time, side),
            daily=bool(time and time.kind == "date" and not np.nan_to_num(cutoffs.days_of(time, side) % 1).any()),
            date_keys=date_keys,
            counted=True,
            own=own,
            late=[c for c in late if c.name in own and f"{join.title}.{c.name}" not in self.settings.keep],
        )


def _with_unread(column: Column, frame: pd.DataFrame) -> Column:
    unread = None if column.kind == "category" else column.parse(frame[column.name]).unread
    return column if unread is None else column.model_copy(update={"unread": float(unread.mean())})


def _for_each_asker(side: _Side, history: History, asked: np.ndarray, moments: np.ndarray) -> tuple[_Side, np.ndarray]:
    """What an undated table's own joins may see depends on who asks, so its rows repeat for each key and moment."""
    pairs = pd.factorize(combined([asked, moments.view(np.uint64)], len(asked)))[0]
    firsts = np.unique(pairs, return_index=True)[1]
    start, end = history.span(asked[firsts], np.ones(len(firsts)))
    owner = np.repeat(np.arange(len(firsts)), end - start)
    within = np.arange(len(owner)) - np.searchsorted(owner, owner)
    return _Side(_rows(side.frame, history.order[start[owner] + within]), owner + 1, moments[firsts][owner]), pairs + 1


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
    frame: pd.DataFrame, pairs: Mapping[str, str], date_keys: Mapping[str, tuple[Column, Column]], *, theirs: bool
) -> np.ndarray:
    """One hash for each of our rows or of theirs, which is 0 where a key is blank."""
    parts = []
    for key, their_key in pairs.items():
        values = frame[their_key if theirs else key]
        parts.append(key_hashes(pd.Series(date_keys[key][theirs].parse(values).values) if key in date_keys else values))
    return np.where(np.all(parts, axis=0), combined(parts, len(frame)), np.uint64(0))


def _repeats(keys: np.ndarray) -> np.ndarray:
    return pd.Index(keys).duplicated() & (keys != 0)


def _conflicts(side: pd.DataFrame, join: Join, keys: np.ndarray) -> np.ndarray:
    """The rows that give a key a second answer. One that is merely listed twice does not."""
    if not (repeated := _repeats(keys)).any():
        return repeated
    return repeated & ~side.drop(columns=[*join.pairs.values()]).assign(**{" key": keys}).duplicated().to_numpy()


def _kind_by_keys(side: pd.DataFrame, join: Join, keys: np.ndarray) -> Literal["lookup", "aggregate"]:
    many = _repeats(keys).sum() > max(1, 0.05 * len(keys))
    return "aggregate" if many or _conflicts(side, join, keys).any() else "lookup"


def _require_unique(name: str, side: pd.DataFrame, join: Join, keys: np.ndarray) -> None:
    if (conflicts := _conflicts(side, join, keys)).any():
        row = int(conflicts.argmax())
        key = ", ".join(f"{column} {side[column].iloc[row]}" for column in join.pairs.values())
        raise InputError(
            f"{name} repeats {key} ({(keys == keys[row]).sum()} rows), so joining it would multiply rows. "
            "Summarise it with `kind: aggregate`, or take the latest row with `kind: as_of`."
        )
