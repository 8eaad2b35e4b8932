"""A model's score on labelled rows that it was not trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import BaseModel

from .drift import Shift, drift_findings
from .errors import InputError
from .findings import Finding, weightiest_first
from .model import Model
from .predicting import named
from .scoring import estimate
from .splits import Layout
from .summary import Scored
from .tables.cells import aligned, require_columns
from .tables.dataset import prints
from .tables.dates import as_days
from .tables.labels import read_weights
from .tables.loading import Table, load_sides, read
from .tables.merging import rejoin
from .tables.seen import Prints
from .tables.settings import Source
from .tables.target import UNKNOWN


class Evaluation(BaseModel):
    name: str
    version: int
    metric: str
    rows: int
    """Those that were scored."""
    seen: int
    """Left out, since the model was trained on them."""
    unlabelled: int
    test: Scored
    findings: list[Finding]
    drift: dict[str, float]


@dataclass(frozen=True, eq=False)
class Encounter:
    """Joined, labelled rows as one model reads them."""

    model: Model
    raw: pd.DataFrame
    name: str

    @cached_property
    def _parsed(self) -> tuple[pd.DataFrame, list]:
        return self.model.schema.parse(self.raw, self.name)

    @property
    def typed(self) -> pd.DataFrame:
        return self._parsed[0]

    @property
    def findings(self) -> list[Finding]:
        return [problem.finding for problem in self._parsed[1]]

    @cached_property
    def prints(self) -> Prints:
        return prints(self.raw, self.typed, self.model.schema, self.model.config, self.model.joins)

    @cached_property
    def seen(self) -> np.ndarray:
        return self.model.seen.covers(self.prints)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.model.scores(self.typed.iloc[rows])

    def shifts(self, rows: np.ndarray) -> list[Shift]:
        some = rows[:: 1 + len(rows) // 20_000]
        return self.model.profile.shifts(self.typed.iloc[some], self.scores(some), self.model.config.time)

    def layout(self) -> Layout:
        time, entity = self.model.schema.time, self.prints.entity
        times = as_days(time.parse(self.raw[time.name]).values) if time and time.name in self.raw else None
        groups = pd.factorize(entity)[0] if entity.all() else None
        return Layout(len(self.raw), None, groups, None if times is None or np.isnan(times).any() else times)


def evaluate(
    model: Model, version: int, source: Source, tables: dict[str, str] | None, as_of: str | None
) -> Evaluation:
    config = model.config
    table = read(source, config.source_column, habits=model.habits, as_new=True)
    main = Table(aligned(named(table.frame, model), [config.target]), table.name)
    require_columns([config.target], main.frame.columns, main.name)
    as_of = as_of or (config.cutoff if model.joins.fixed else None)
    raw, matches = rejoin(main, load_sides(config.joins, tables, may_be_empty=True), config, model.joins, as_of)
    met = Encounter(model, raw, main.name)
    y, labelled = model.target.encode(raw[config.target])
    if model.target.labels and (unknown := y == UNKNOWN).any():
        raise InputError(
            f'{main.name} has labels that the model never saw, such as "{raw[config.target][unknown].iloc[0]}" '
            f"({unknown.sum():,} rows), and a score without them would flatter it. Mend them, or retrain."
        )
    rows, seen = np.flatnonzero(labelled & ~met.seen), int((labelled & met.seen).sum())
    if len(rows) < 2 or (model.metric.ranks_only and np.ptp(y[rows]) == 0):
        raise InputError(
            f"{main.name} leaves too little to score: of {len(y):,} rows the model was trained on {seen:,}, and "
            f"{(~labelled).sum():,} have no label. It needs new rows{', of two classes' * bool(model.target.labels)}."
        )
    scores, weight = met.scores(rows), read_weights(raw.iloc[rows], config)
    labels = model.ensemble.decision.rule.labels(scores)
    shifts = model.profile.shifts(met.typed.iloc[rows], scores, config.time)
    return Evaluation(
        name=config.model_name,
        version=version,
        metric=model.metric.name,
        rows=len(rows),
        seen=seen,
        unlabelled=int((~labelled).sum()),
        test=Scored.of(estimate(model.metric, y[rows], scores, labels, weight, met.layout().take(rows))),
        findings=weightiest_first(
            [*drift_findings(shifts), *met.findings, *(match for match in matches if match.weight)]
        ),
        drift={shift.column: shift.distance for shift in shifts},
    )
