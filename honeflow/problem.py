"""A dataset as the search takes it: the rows to learn from, their folds, the metric, and the sealed rows apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .config import Config
from .errors import InputError, did_you_mean
from .metrics import Metric, find_metric
from .recipe import Recipe
from .rows import Roles, Rows, Vocabulary
from .search.folds import plan_folds, size_at
from .search.search import Brief
from .splits import Split, gathered
from .tables.columns import Levels
from .tables.dataset import Dataset


def cost_matrix(costs: dict[str, dict[str, float]] | None, labels: list[str]) -> np.ndarray | None:
    if costs is None:
        return None
    if not labels:
        raise InputError("`costs` is for classification, and this target is a number.")
    levels = Levels(labels)

    def place(label: str) -> int:
        if (found := levels.find(label)) < 0:
            raise InputError(f'`costs` names "{label}", which is not a label. {did_you_mean(label, labels)}')
        return found

    matrix = 1 - np.eye(len(labels))
    for truth, row in costs.items():
        for predicted, cost in row.items():
            matrix[place(truth), place(predicted)] = cost
    return matrix


@dataclass(frozen=True, eq=False)
class Problem:
    dataset: Dataset
    config: Config
    cores: int

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self.dataset.frame, Roles(self.config.time, self.config.group, self.config.keep))

    @cached_property
    def everything(self) -> Rows:
        """Sealed rows included: for the final fit, after they are scored."""
        data = self.dataset
        rows = self.vocabulary.rows(data.frame)
        return replace(rows, layout=data.layout, labels=data.y, weight=data.weight, n_classes=len(data.target.labels))

    @cached_property
    def _plan(self) -> tuple[np.ndarray, list[Split]]:
        """Where `rows` stand in the dataset, and their folds. In this order a lone fold needs no copy of them."""
        unsealed, config = np.flatnonzero(~self.dataset.sealed), self.config
        layout, size = self.dataset.layout.take(unsealed), size_at(self.everything, unsealed)
        splits = plan_folds(layout, size, config, config.seed, self.cores)
        if len(splits) > 1:
            return unsealed, splits
        order, split = gathered(splits[0], len(unsealed))
        return unsealed[order], [split]

    @cached_property
    def rows(self) -> Rows:
        """The rows that the search may see."""
        return self.everything.view(self._plan[0])

    @property
    def useful_slots(self) -> int:
        """How many fits its search can keep running at a time."""
        return 2 + 2 * len(self.splits)

    def brief(self, recipes: Sequence[Recipe] = (), explore: bool = True) -> Brief:
        joins = self.dataset.joins.brought
        return Brief(self.rows, self.splits, self.metric, self.config, self.config.seed, joins, recipes, explore)

    def unseal(self) -> Rows:
        return self.everything.view(np.flatnonzero(self.dataset.sealed))

    @property
    def splits(self) -> list[Split]:
        return self._plan[1]

    @cached_property
    def held(self) -> np.ndarray:
        """For each out-of-fold prediction, its row in the dataset."""
        return self._plan[0][np.concatenate([split.held for split in self.splits])]

    @cached_property
    def folds(self) -> np.ndarray:
        """For each out-of-fold prediction, its fold."""
        return np.repeat(np.arange(len(self.splits)), [len(split.held) for split in self.splits])

    @cached_property
    def metric(self) -> Metric:
        labels, columns = self.dataset.target.labels, self.dataset.frame.shape[1]
        metric = find_metric(self.config.metric, len(labels), columns, cost_matrix(self.config.costs, labels))
        if metric.name == "rmsle" and self.dataset.y.min() < 0:
            raise InputError(f'rmsle needs a target of 0 or more, and "{self.config.target}" has negative values.')
        return metric
