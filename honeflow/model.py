"""The model: from raw rows to answers in the target's own terms."""

from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from .blueprint import Ensemble
from .config import Config
from .drift import Profile
from .errors import InputError
from .metrics import Metric, find_metric
from .problem import Problem, cost_matrix
from .rows import Vocabulary
from .tables.columns import Column
from .tables.loading import Table, load_sides
from .tables.merging import JoinPlan, rejoin
from .tables.schema import Schema
from .tables.seen import Seen
from .tables.settings import DateOrder, Habits
from .tables.target import Target


@dataclass(frozen=True, eq=False)
class Model:
    config: Config
    joins: JoinPlan
    schema: Schema
    target: Target
    vocabulary: Vocabulary
    ensemble: Ensemble
    seen: Seen
    profile: Profile

    @classmethod
    def of(cls, problem: Problem, ensemble: Ensemble, out_of_fold: np.ndarray) -> "Model":
        data = problem.dataset
        profile = Profile.of(data.frame, out_of_fold)
        return cls(
            problem.config, data.joins, data.schema, data.target, problem.vocabulary, ensemble, data.seen, profile
        )

    @property
    def metric(self) -> Metric:
        labels = self.target.labels
        return find_metric(
            self.config.metric, len(labels), len(self.schema.inputs), cost_matrix(self.config.costs, labels)
        )

    @property
    def habits(self) -> Habits:
        """Of the training file. Its sheet says nothing about where new rows are."""
        return self.config.habits._replace(decimal=self.schema.decimal, sheet=None)

    def scores(self, parsed: pd.DataFrame) -> np.ndarray:
        """For rows that the schema has parsed: a column of probabilities for each class, or one column of numbers."""
        if not len(parsed):
            return np.empty((0, len(self.target.labels) or 1))
        return self.ensemble.predict(self.vocabulary.rows(parsed))

    def answers(self, scores: np.ndarray) -> dict[str, Any]:
        decision = self.ensemble.decision
        if self.target.labels:
            probabilities = {f"proba_{label}": scores[:, i] for i, label in enumerate(self.target.labels)}
            return {"prediction": self.target.decode(decision.rule.labels(scores)), **probabilities}
        bounds = decision.interval.around(scores[:, 0]) if decision.interval else ()
        return {"prediction": scores[:, 0], **dict(zip(("lower", "upper"), bounds, strict=False))}

    def reading_dates(self, order: str | None) -> "Model":
        """For new rows that spell their dates in another order than the training rows did."""
        if order is None:
            return self
        if order not in get_args(DateOrder):
            raise InputError(f'--date-order is dmy, mdy or ymd, and not "{order}".')

        def told(column: Column | None) -> Column | None:
            return column and column.model_copy(update={"order": order})

        columns = [column if column.name in self.joins.columns else told(column) for column in self.schema.columns]
        schema = self.schema.model_copy(update={"columns": columns, "time": told(self.schema.time)})
        return replace(self, schema=schema, joins=self.joins.model_copy(update={"cutoff": told(self.joins.cutoff)}))

    def get_raw_model(self) -> "Model":
        """How MLflow's wrapper hands out this object, and with it `join`."""
        return self

    def join(self, rows: pd.DataFrame, tables: dict[str, str] | None = None, as_of: str | None = None) -> pd.DataFrame:
        """The rows with the columns of the current side tables, which is how `predict` takes them."""
        sides = load_sides(self.config.joins, tables, may_be_empty=True)
        return rejoin(Table(rows, "The input"), sides, self.config, self.joins, as_of)[0]

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The prediction columns for raw rows, which must already be joined. The signature is MLflow's."""
        raw = model_input if isinstance(model_input, pd.DataFrame) else _as_frame(model_input)
        if not set(self.schema.inputs) <= set(raw.columns):
            raw = raw.rename(columns=str)
            if missing := sorted(self.joins.columns.intersection(self.schema.inputs).difference(raw.columns)):
                raise InputError(
                    f'The input has no column "{missing[0]}", which a join brings. '
                    "Pass the rows through the model's `join` first."
                )
        return pd.DataFrame(self.answers(self.scores(self.schema.parse(raw)[0])), index=raw.index)


def _as_frame(rows: Any) -> pd.DataFrame:
    one_row = isinstance(rows, dict) and not any(np.ndim(value) for value in rows.values())
    return pd.DataFrame([{name: np.asarray(value).item() for name, value in rows.items()}] if one_row else rows)
