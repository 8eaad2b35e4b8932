"""All the joins of a table: planned in training, and replayed on current side tables at prediction."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..errors import InputError, did_you_mean
from ..findings import Finding
from .cells import aligned, require_columns
from .columns import Column, infer
from .cutoffs import days_of
from .joining import Decided, Joiner
from .loading import Table, Tables, every_join
from .settings import DataSettings


class JoinPlan(BaseModel, frozen=True):
    decided: dict[str, Decided] = {}
    cutoff: Column | None = None
    fixed: bool = False
    """Whether the cutoff is one date, and not a column."""
    brought: dict[str, list[str]] = {}
    """The columns that each kind of join adds."""

    @property
    def columns(self) -> set[str]:
        return {name for kind, names in self.brought.items() if kind != "stack" for name in names}


@dataclass(frozen=True)
class Merged:
    tables: Tables
    frame: pd.DataFrame
    plan: JoinPlan
    findings: list[Finding]


def merge(tables: Tables, settings: DataSettings, earlier: JoinPlan | None = None) -> Merged:
    """With `earlier`, the joins keep its decisions."""
    main = tables.main
    require_columns([settings.target, settings.time], main.frame.columns, main.name)
    brought = {"stack": [settings.source_column] if settings.source_column else []} if main.files > 1 else {}
    if not settings.joins:
        return Merged(tables, main.frame, JoinPlan(brought=brought), [])
    cutoff, fixed = _cutoff(main, settings)
    joiner = Joiner(settings, tables.sides, dict(earlier.decided) if earlier else {}, cutoff)
    frame = joiner.run(
        main.frame, main.name, settings.joins, _moments(main.frame, cutoff, settings.cutoff if fixed else None)
    )
    for join in settings.joins:
        brought.setdefault(joiner.decided[join.title].kind, []).extend(joiner.added[join.title])
    for join in every_join(settings.joins):
        if not joiner.matched[join.title]:
            keys = ", ".join(join.pairs.values())
            raise InputError(
                f"No row finds a match in {tables.sides[join.title].name} by {keys}. Are those the right keys?"
            )
    plan = JoinPlan(decided=joiner.decided, cutoff=cutoff, fixed=fixed, brought=brought)
    return Merged(tables, frame, plan, [*_match_rates(joiner), *_future(joiner, settings)])


class Rejoiner:
    """Gives new rows the joins of training. A cutoff that was one date is now today, unless `as_of` says otherwise."""

    def __init__(self, sides: Mapping[str, Table], settings: DataSettings, plan: JoinPlan, as_of: str | None) -> None:
        self.settings, self.plan = settings, plan
        self.as_of = as_of or (str(pd.Timestamp.now("UTC")) if plan.fixed else None)
        cutoff = plan.cutoff if any(decided.heeds_cutoff for decided in plan.decided.values()) else None
        self._joiner = Joiner(settings, sides, dict(plan.decided), cutoff)

    def __call__(self, main: Table) -> tuple[pd.DataFrame, list[Finding]]:
        frame, joiner = main.frame.drop(columns=list(self.plan.columns), errors="ignore"), self._joiner
        if (cutoff := self.plan.cutoff) and not self.plan.fixed:
            frame = aligned(frame, [cutoff.name])
            if self.as_of and cutoff.name not in frame:
                frame = frame.assign(**{cutoff.name: self.as_of})
            elif joiner.cutoff:
                require_columns([cutoff.name], frame.columns, f"Without --as-of, {main.name}")
        if not self.settings.joins:
            return frame, []
        joined = joiner.run(frame, main.name, self.settings.joins, _moments(frame, joiner.cutoff, self.as_of))
        return joined, [*_match_rates(joiner), *(problem.finding for problem in joiner.unread)]


def rejoin(
    main: Table, sides: Mapping[str, Table], settings: DataSettings, plan: JoinPlan, as_of: str | None = None
) -> tuple[pd.DataFrame, list[Finding]]:
    return Rejoiner(sides, settings, plan, as_of)(main)


def _cutoff(main: Table, settings: DataSettings) -> tuple[Column | None, bool]:
    if (name := settings.cutoff) is None:
        return None, False
    fixed = name not in main.frame
    column = infer(name, pd.Series([name]) if fixed else main.frame[name], settings, is_time=True)
    if column.kind not in ("date", "number"):
        hint = did_you_mean(name, main.frame.columns) if fixed else ""
        raise InputError(
            f'"{name}" cannot be the moment of prediction: it is no date, nor a column of dates or numbers. {hint}'
        )
    return column, fixed


def _moments(frame: pd.DataFrame, cutoff: Column | None, fixed: str | None) -> np.ndarray:
    if cutoff is None:
        return np.zeros(len(frame))
    if fixed is None:
        return days_of(cutoff, frame)
    moment = days_of(cutoff, pd.DataFrame({cutoff.name: [fixed]}))[0]
    if np.isnan(moment):
        raise InputError(
            f'--as-of must be a {cutoff.kind}{", such as 2024-01-31" * (cutoff.kind == "date")}, and is "{fixed}".'
        )
    return np.full(len(frame), moment)


def _match_rates(joiner: Joiner) -> list[Finding]:
    findings = []
    for name, rate in joiner.matched.items():
        decided = joiner.decided[name]
        poor = rate < (0.9 if decided.kind == "lookup" else 0.2)
        until = f', seeing rows by "{decided.time.name}" before the moment of prediction' if decided.time else ""
        findings.append(
            Finding(
                code="join",
                columns=(name,),
                message=f"{name} ({decided.kind}) matches {rate:.1%} of the rows{until}.",
                remedy="Check that both tables spell the keys alike." * poor,
                weight=0.1 if poor else 0.0,
            )
        )
    return findings


def _future(joiner: Joiner, settings: DataSettings) -> Iterator[Finding]:
    """Where a side table may hold more of the future than the cutoff can hide."""
    for join in every_join(settings.joins):
        decided = joiner.decided[join.title]
        if late := [f"{join.title}.{column.name}" for column in decided.late]:
            yield Finding(
                code="leak",
                columns=tuple(late),
                message=f'Values that lie after "{settings.cutoff}" count as blank in {", ".join(late)}. '
                f"Other columns of {join.title} may have been filled in later too.",
                remedy=f"Drop those. For a date that was known in advance: --keep {shlex.quote(late[0])}",
                weight=0.3,
            )
        dated = any(joiner.decided[inner.title].time for inner in every_join([join]))
        if joiner.cutoff and decided.kind == "aggregate" and not dated and not join.states_no_time:
            yield Finding(
                code="leak",
                columns=(join.title,),
                message=f'{join.title} has no column of dates, so all its rows count, whatever "{settings.cutoff}" is.',
                remedy="Set the join's `time` to the column that dates them, or to `none` if all were known in time.",
                weight=0.3,
            )
