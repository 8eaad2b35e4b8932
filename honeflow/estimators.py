"""The same search as scikit-learn estimators, for a notebook: no Prefect, no MLflow, no files."""

import time
import warnings
from contextlib import closing
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_sample_weight,
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from .audit.checks import audit
from .config import load_config
from .lab import Lab
from .model import Model
from .problem import Problem
from .processes import MOST_CELLS, Processes
from .search.ledger import leaderboard, ledger
from .search.loop import explore
from .search.refit import refit
from .search.search import Search
from .search.selection import select
from .search.timetable import OVERTIME, Timetable, refits_for
from .tables.dataset import build_dataset
from .tables.loading import Table, Tables
from .tables.merging import merge
from .workers import Workers, usable_cores

_TARGET, _WEIGHT = "(target)", "(weight)"


class _Hone(BaseEstimator):
    def __init__(
        self,
        budget: float = 60,
        metric: str | None = None,
        random_state: int | None = 0,
        n_jobs: int | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        """`settings` takes any key of the configuration that needs no file, such as `force`, `time` or `group`."""
        self.budget = budget
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.settings = settings

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.non_deterministic = True
        return tags

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if not isinstance(X, pd.DataFrame):
            X = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=4 if reset else 1)  # pyright: ignore[reportArgumentType]
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])])
        return pd.DataFrame(X).set_axis(names, axis=1).reset_index(drop=True)

    def _fit(self, X: Any, y: np.ndarray, sample_weight: Any, task: dict[str, Any]) -> Self:
        began, frame = time.monotonic(), self._frame(X, reset=True)
        check_consistent_length(frame, y)
        frame[_TARGET] = y
        if sample_weight is not None:
            frame[_WEIGHT], task["weight"] = _check_sample_weight(sample_weight, y), _WEIGHT
        own = {"budget": self.budget, "metric": self.metric, "seed": self.random_state, "target": _TARGET}
        config = load_config(
            **{key: value for key, value in own.items() if value is not None} | (self.settings or {}) | task
        )
        dataset = build_dataset(merge(Tables(Table(frame, "X")), config), config, with_test=False)
        self.findings_ = audit(dataset, config).findings
        for leak in (finding for finding in self.findings_ if finding.blocking):
            # scikit-learn's own checks fit such tables, so an estimator cannot refuse them as `train` does.
            warnings.warn(f"{leak.message} Leave it out unless it is known at prediction.", stacklevel=3)
        with closing(self._workers(dataset.frame.size, config.budget)) as workers:
            problem = Problem(dataset, config, workers.cores)
            workers.narrow(problem.useful_slots)
            self._search(problem, workers, began)
        return self

    def _workers(self, cells: int, budget: float) -> Workers:
        cores = usable_cores() if self.n_jobs in (None, -1) else self.n_jobs or 1
        if cells > MOST_CELLS:
            return Workers(threads=cores)
        # Worker processes take seconds to start.
        return Processes(cores) if cores > 1 and budget >= 10 else Workers()

    def _search(self, problem: Problem, workers: Workers, began: float) -> None:
        config, rows, metric = problem.config, problem.rows, problem.metric
        seconds = config.budget - min(OVERTIME, 0.1 * config.budget)
        timetable = Timetable(
            rows,
            problem.splits,
            len(rows),
            workers.slots,
            seconds,
            began + seconds,
            refits_for(rows, config.budget, problem.cores),
        )
        search = Search(problem.brief(), timetable)
        explore(search, Lab(rows, problem.splits, workers, config.seed, metric.name))
        selection = select(search)
        ensemble = refit(selection, Lab(rows, [], workers, config.seed, metric.name), timetable)
        self.model_ = Model.of(problem, ensemble, selection.predicted)
        self.validation_score_ = metric.value_of(selection.score.loss)
        self.ledger_ = pd.DataFrame([entry.model_dump() for entry in ledger(search, selection)])
        self.leaderboard_ = pd.DataFrame([row.model_dump() for row in leaderboard(search, selection)])

    def _answers(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        return self.model_.predict(self._frame(X, reset=False))


class HoneClassifier(ClassifierMixin, _Hone):
    """After `fit`: `ledger_`, `leaderboard_`, `findings_`, `validation_score_` and `model_`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = column_or_1d(check_array(_required(y), dtype=None, ensure_2d=False), warn=True)  # pyright: ignore[reportArgumentType]
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, so there is nothing to learn.")
        places, settings = {str(label): str(i) for i, label in enumerate(self.classes_)}, self.settings or {}
        task: dict[str, Any] = {"task": "multiclass"}
        if len(places) == 2:
            if (positive := str(settings.get("positive", self.classes_[1]))) not in places:
                raise ValueError(f'y has no label "{positive}". It has: {", ".join(places)}.')
            task = {"task": "binary", "positive": places[positive]}
        if costs := settings.get("costs"):
            task["costs"] = {
                places.get(str(a), a): {places.get(str(b), b): cost for b, cost in row.items()}
                for a, row in costs.items()
            }
        return self._fit(X, codes, sample_weight, task)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class, as in scikit-learn; or by the tuned threshold, where the metric or costs need one."""
        check_is_fitted(self, "model_")
        tuned = self.model_.metric.on_labels or self.model_.config.costs
        return self.classes_[self._answers(X)["prediction"] if tuned else self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._answers(X)[[f"proba_{i}" for i in range(len(self.classes_))]].to_numpy()


class HoneRegressor(RegressorMixin, _Hone):
    """After `fit`: `ledger_`, `leaderboard_`, `findings_`, `validation_score_` and `model_`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        y = column_or_1d(check_array(_required(y), dtype=float, ensure_2d=False), warn=True)  # pyright: ignore[reportArgumentType]
        return self._fit(X, y, sample_weight, {"task": "regression"})

    def predict(self, X: Any) -> np.ndarray:
        return self._answers(X)["prediction"].to_numpy()

    def predict_interval(self, X: Any) -> np.ndarray:
        """A lower and an upper column."""
        return self._answers(X)[["lower", "upper"]].to_numpy()


def _required(y: Any) -> Any:
    if y is None:
        raise ValueError("honeflow requires y to be passed, but the target y is None.")
    return y
