"""CatBoost."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import catboost as cb
import numpy as np

from ..rows import Rows
from ..technique import technique
from .contract import Fit, Learned, link, scale_of
from .lightgbm import WIDE


@dataclass(frozen=True)
class CatBoost:
    blob: bytes
    """The model in CatBoost's own format."""
    classes: np.ndarray
    n_classes: int
    mean: float
    deviation: float

    @cached_property
    def _model(self) -> cb.CatBoost:
        return cb.CatBoost().load_model(blob=self.blob)

    def predict(self, rows: Rows) -> np.ndarray:
        scores = self._model.predict(rows.matrix(dtype=np.float32), "RawFormulaVal", thread_count=1)
        if self.n_classes > 2:
            known, scores = scores, np.full((len(rows), self.n_classes), -30.0)
            scores[:, self.classes] = known
        return link(scores * self.deviation + self.mean, self.n_classes)


class _Clock:
    def __init__(self, fit: Fit) -> None:
        self.fit = fit

    def after_iteration(self, info: Any) -> bool:
        return info.iteration < 10 or self.fit.spent < 1


@technique(
    "train",
    family="trees",
    cost=lambda size: 0.1 + (3e-7 * size.cells + 0.004 * size.columns) * size.outputs**0.7,
    space={"depth": [3, 4, 6, 8], "l2_leaf_reg": [1, 3, 10, 30], "random_strength": [0.2, 1, 5]},
)
def catboost(rows: Rows, fit: Fit, rounds: int | None = None, learning_rate: float = 0.08, **params: Any) -> Learned:
    """Gradient-boosted symmetric trees. Other parameters go to CatBoost."""
    mean, deviation = scale_of(rows)
    classes = np.unique(rows.y) if rows.n_classes else np.array([])

    def pool(part: Rows) -> cb.Pool:
        y = part.y if part.n_classes else (part.y - mean) / deviation
        return cb.Pool(part.matrix(dtype=np.float32), y, weight=part.weight, thread_count=fit.threads)

    watch = fit.watched(rows) if rounds is None else None
    if watch and rows.n_classes:
        watch = watch.take(np.flatnonzero(np.isin(watch.y, classes)))
    regression = "Huber:delta=0.3" if fit.metric == "mae" else "RMSE"
    loss = {0: regression, 2: "Logloss"}.get(rows.n_classes, "MultiClass")
    model = cb.CatBoost(
        {
            # The clock's callback is handed the whole history of every loss, at each round.
            "loss_function": f"{loss}{';' if ':' in loss else ':'}hints=skip_train~true",
            "iterations": rounds or (5000 if watch else 500),
            "learning_rate": learning_rate,
            "boosting_type": "Plain",
            "bootstrap_type": "No",
            "leaf_estimation_iterations": 1,
            "border_count": 128 if len(rows) > 5000 and len(rows.columns) <= WIDE else 64,
            "rsm": min(1.0, max(0.25, 10 / len(rows.columns))),
            **params,
            "random_seed": fit.seed,
            "thread_count": fit.threads,
            "allow_writing_files": False,
            "logging_level": "Silent",
        }
    )
    stopping = {"eval_set": pool(watch), "early_stopping_rounds": int(20 + 3 / learning_rate)} if watch else {}
    model.fit(pool(rows), callbacks=[_Clock(fit)], **stopping)
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder) / "model.cbm"))
        predictor = CatBoost(path.read_bytes(), classes, rows.n_classes, mean, deviation)
    return Learned(predictor, {"rounds": model.tree_count_})
