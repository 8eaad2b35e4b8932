"""The `tune` stage: ways to pick the next parameters to try."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sklearn.model_selection import ParameterGrid, ParameterSampler

from ..technique import technique

Point = dict[str, int]
"""For each parameter, the position of a value in its list."""


class Record(NamedTuple):
    sizes: dict[str, int]
    """How many values each parameter has."""
    asked: Sequence[Point]
    losses: Sequence[tuple[Point, float]]
    seed: int

    @property
    def positions(self) -> dict[str, list[int]]:
        return {name: list(range(size)) for name, size in self.sizes.items()}

    def first_new(self, points: Any) -> Point | None:
        return next((point for point in points if point not in self.asked), None)


@technique("tune")
def random(record: Record, **space: list[Any]) -> Point | None:
    """Draw parameters at random."""
    draws = min(len(record.asked) + 1, len(ParameterGrid(record.positions)))
    return record.first_new(ParameterSampler(record.positions, draws, random_state=record.seed))


@technique("tune")
def grid(record: Record, **space: list[Any]) -> Point | None:
    """Try every combination of the user's values, or else every value of the weightiest parameter."""
    return record.first_new(ParameterGrid(record.positions if space else dict([*record.positions.items()][:1])))


@technique("tune")
def bayes(record: Record, **space: list[Any]) -> Point | None:
    """Let Optuna's tree-structured Parzen estimator choose, from all results so far."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    ranges: dict[str, Any] = {name: optuna.distributions.IntDistribution(0, n - 1) for name, n in record.sizes.items()}
    sampler = optuna.samplers.TPESampler(n_startup_trials=3, seed=record.seed + len(record.asked))
    study = optuna.create_study(sampler=sampler)
    for point, loss in record.losses:
        study.add_trial(optuna.create_trial(params=point, distributions={n: ranges[n] for n in point}, value=loss))
    return record.first_new(study.ask(ranges).params for _ in range(5)) or random(record)
