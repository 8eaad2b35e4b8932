"""LightGBM."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import lightgbm as lgb
import numpy as np

from ..rows import Rows
from ..technique import technique
from .contract import Fit, Learned, link, standardised


@dataclass(frozen=True)
class LightGBM:
    text: str
    """The booster in LightGBM's own format."""
    n_classes: int
    mean: float
    deviation: float

    @cached_property
    def _booster(self) -> lgb.Booster:
        return lgb.Booster(model_str=self.text)

    def predict(self, rows: Rows) -> np.ndarray:
        matrix, few = np.ascontiguousarray(rows.matrix(dtype=np.float32)), len(rows) < 100
        rounds = self._booster.current_iteration() or 1
        # A batch passes twice as fast through a few trees at a time, which stay in the processor's cache.
        step = rounds if few else 1 + max(32, len(rows.columns)) // self._booster.num_model_per_iteration()
        parts = (
            np.asarray(self._booster.predict(matrix, start, step, raw_score=True, num_threads=int(few)))
            for start in range(0, rounds, step)
        )
        return link(reduce(np.add, parts) * self.deviation + self.mean, self.n_classes)


def _objective(rows: Rows, metric: str = "") -> dict[str, Any]:
    if rows.n_classes > 2:
        return {"objective": "multiclass", "num_class": rows.n_classes}
    if rows.n_classes:
        return {"objective": "binary"}
    return {"objective": "huber", "alpha": 0.2, "metric": "l1"} if metric == "mae" else {"objective": "l2"}


def _dataset(rows: Rows, y: np.ndarray, **options: Any) -> lgb.Dataset:
    categories = [i for i, name in enumerate(rows.columns) if name in rows.levels]
    return lgb.Dataset(rows.matrix(dtype=np.float32), y, weight=rows.weight, categorical_feature=categories, **options)


_QUIET = {"verbosity": -1, "deterministic": True, "force_col_wise": True}


@technique(
    "train",
    family="boosted",
    cost=lambda size: 0.01 + 6e-8 * size.cells * size.outputs,
    space={
        "num_leaves": [4, 8, 16, 31, 63, 127],
        "min_data_in_leaf": [2, 5, 10, 20, 50, 100],
        "feature_fraction": [0.2, 0.35, 0.5, 0.7, 1.0],
        "lambda_l2": [0.01, 1.0, 10.0, 50.0],
        "extra_trees": [False, True],
    },
)
def lightgbm(rows: Rows, fit: Fit, rounds: int | None = None, learning_rate: float = 0.05, **params: Any) -> Learned:
    """Gradient-boosted trees. Other parameters go to LightGBM."""
    _, mean, deviation = standardised(rows)
    settings = {
        **_objective(rows, fit.metric),
        "learning_rate": learning_rate,
        "feature_fraction": 0.5,
        "min_data_in_leaf": int(np.clip(len(rows) // 100, 2, 20)),
        "min_data_per_group": int(np.clip(len(rows) // 100, 2, 50)),
        "min_data_in_bin": 1 if len(rows) < 200 else 3,
        "cat_smooth": 20,
        "max_cat_to_onehot": 8,
        "lambda_l2": 1.0,
        "bin_construct_sample_cnt": 200_000 if rows.categories else 50_000,
        **params,
        **_QUIET,
        "num_threads": fit.threads,
        "seed": fit.seed,
    }
    train = _dataset(rows, (rows.y - mean) / deviation, params=settings)
    booster = lgb.Booster(settings, train)
    watch = fit.watched(rows) if rounds is None else None
    if watch is not None:
        booster.add_valid(_dataset(watch, (watch.y - mean) / deviation, reference=train), "watch")
    best, kept = np.inf, 1
    for done in range(1, (rounds or (5000 if watch else 300)) + 1):
        exhausted = booster.update()
        loss = booster.eval_valid()[0][2] if watch else -done
        if loss < best:
            best, kept = loss, done
        if (exhausted and not watch) or done - kept > 10 + 1.5 / learning_rate or (done >= 10 and fit.spent > 1):
            break
    predictor = LightGBM(booster.model_to_string(num_iteration=kept), rows.n_classes, mean, deviation)
    return Learned(predictor, {"rounds": kept})


def sketch(rows: Rows) -> tuple[np.ndarray, dict[str, float]]:
    """A small model's residuals on its own rows, and how much it relied on each column."""
    targets = standardised(rows)[0]
    y = targets[:, targets.sum(axis=0).argmax()]
    settings = {"objective": "l2", "learning_rate": 0.3, "num_leaves": 12, "max_bin": 63, "num_threads": 1, **_QUIET}
    booster = lgb.train(settings | {"min_data_in_leaf": min(20, 1 + len(rows) // 20)}, _dataset(rows, y), 20)
    residuals = y - np.asarray(booster.predict(rows.matrix(dtype=np.float32), num_threads=1))
    return residuals[:, None], dict(zip(rows.columns, booster.feature_importance("gain").tolist(), strict=True))
