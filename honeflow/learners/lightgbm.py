"""LightGBM."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import lightgbm as lgb
import numpy as np

from ..rows import Rows
from ..technique import technique
from .contract import Fit, Learned, link, scale_of, standardised

WIDE = 120
"""Columns beyond which finding each split among fine bins takes most of the time."""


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


def _rows_for_bins(rows: Rows) -> int:
    """Rare categories must be among them."""
    levels = max(map(len, rows.levels.values()), default=0)
    return 200_000 if levels > 50 else int(np.clip(1_500_000 // len(rows.columns), 3000, 50_000))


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
    mean, deviation = scale_of(rows)
    settings = {
        **_objective(rows, fit.metric),
        "learning_rate": learning_rate,
        "feature_fraction": float(np.clip(WIDE / 2 / len(rows.columns), 0.2, 0.5)),
        "max_bin": 255 if len(rows.columns) <= WIDE else 63,
        "min_data_in_leaf": int(np.clip(len(rows) // 100, 2, 20)),
        "min_data_per_group": int(np.clip(len(rows) // 100, 2, 50)),
        "min_data_in_bin": 1 if len(rows) < 200 else 3,
        "cat_smooth": 20,
        "max_cat_to_onehot": 8,
        "lambda_l2": 1.0,
        "bin_construct_sample_cnt": _rows_for_bins(rows),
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


def _rough(rows: Rows, y: np.ndarray, rounds: int, **params: Any) -> tuple[lgb.Booster, dict[str, float]]:
    """A small model, and how much it relied on each column."""
    settings = {"learning_rate": 0.3, "num_leaves": 12, "min_data_in_leaf": min(20, 1 + len(rows) // 20)}
    booster = lgb.train(settings | {"num_threads": 1} | params | _QUIET, _dataset(rows, y), rounds)
    return booster, dict(zip(rows.columns, booster.feature_importance("gain").tolist(), strict=True))


def sketch(rows: Rows) -> tuple[np.ndarray, dict[str, float]]:
    """A small model's residuals on its own rows, and how much it relied on each column."""
    targets = standardised(rows)[0]
    y = targets[:, targets.sum(axis=0).argmax()]
    booster, gains = _rough(rows, y, 20, objective="l2", max_bin=63)
    return (y - np.asarray(booster.predict(rows.matrix(dtype=np.float32), num_threads=1)))[:, None], gains


def reliance(rows: Rows) -> dict[str, float]:
    """The same from more trees, which see few columns each and take small steps, so that twins share the credit."""
    mean, deviation = scale_of(rows)
    quick = {"learning_rate": 0.1, "max_bin": 15, "feature_fraction": 0.3, "bin_construct_sample_cnt": 1000}
    params = _objective(rows) | quick | {"num_leaves": int(np.clip(len(rows) // 80, 8, 48))}
    return _rough(rows, (rows.y - mean) / deviation, 3 + 80 // rows.outputs, **params)[1]
