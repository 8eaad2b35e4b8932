"""The model: from raw rows to answers in the target's own terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .blueprint import Ensemble
from .config import Config
from .metrics import Metric, find_metric
from .problem import cost_matrix
from .rows import Vocabulary
from .tables.merging import JoinPlan
from .tables.schema import Schema
from .tables.target import Target


@dataclass(frozen=True, eq=False)
class Model:
    config: Config
    joins: JoinPlan
    schema: Schema
    target: Target
    vocabulary: Vocabulary
    ensemble: Ensemble
    seen: np.ndarray
    """The sorted identities of the rows it was trained on."""
    seen_entities: np.ndarray
    """The sorted hashes of their groups or ids, if they have any."""

    @property
    def metric(self) -> Metric:
        labels = self.target.labels
        return find_metric(self.config.metric, len(labels), len(self.schema.inputs), cost_matrix(self.config.costs, labels))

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

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The prediction columns for raw rows, which must already be joined. The signature is MLflow's."""
        raw = model_input if isinstance(model_input, pd.DataFrame) else _as_frame(model_input)
        return pd.DataFrame(self.answers(self.scores(self.schema.parse(raw))), index=raw.index)


def _as_frame(rows: Any) -> pd.DataFrame:
    one_row = isinstance(rows, dict) and not any(np.ndim(value) for value in rows.values())
    return pd.DataFrame([{name: np.asarray(value).item() for name, value in rows.items()}] if one_row else rows)
