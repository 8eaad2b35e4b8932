"""Tunes the leading recipes. A tuned recipe is one more trial, so tuning never loses what it began with."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ..errors import InputError
from ..recipe import Choice, Recipe
from ..scoring import Judge
from .rules import Rules
from .trials import Comparison, Proposal, Trial, relevance
from .tuners import Point, Record

_PATIENCE = 14
"""Trials without a gain after which a recipe is left alone."""
_TURNS = {"random": 3, "grid": 5}


class Tuning:
    """The tuning of one recipe."""

    def __init__(self, start: Trial, rules: Rules, judge: Judge, seed: int) -> None:
        self.start = self.best = start
        self.judge, self.seed = judge, seed
        self._tuners = rules.options("tune")
        self.exhaustive = any(tuner.params for tuner in self._tuners)
        self.space = _space(start.recipe, rules, self._tuners)
        self._asked: dict[Proposal, Point] = {}
        self._losses: list[tuple[Point, float]] = []
        self._turns: Counter[str] = Counter()
        self._next: tuple[Proposal, Point] | None = None
        self._misses = 0

    def promise(self, lowest: float) -> float:
        if self.exhaustive:
            return 0.05
        return 0.003 * relevance(self.best.loss, lowest) * 0.85**self._misses * (self._misses < _PATIENCE)

    def proposal(self, lowest: float) -> Proposal | None:
        if not self.space or not self.promise(lowest):
            return None
        if self._next is None and (found := self._ask()):
            code, point = found
            cost = 1.3 * self.start.outcome.fit_seconds + self.start.outcome.predict_seconds
            self._next = (
                Proposal(self._recipe(point), "tune", code, self.start, self.promise(lowest), cost, cost),
                point,
            )
        return self._next and self._next[0]

    def _ask(self) -> tuple[str, Point] | None:
        sizes = {name: len(values) for name, values in self.space.items()}
        record = Record(sizes, list(self._asked.values()), self._losses, self.seed)
        for tuner in self._tuners:
            has_turn = tuner is self._tuners[-1] or tuner.params or self._turns[tuner.code] < _TURNS.get(tuner.code, 99)
            if has_turn and (point := tuner.technique.fit(record, **tuner.params)):
                return tuner.code, point
        self.space = {}
        return None

    def _recipe(self, point: Point) -> Recipe:
        recipe = self.start.recipe
        for name, position in point.items():
            code, _, parameter = name.rpartition(".")
            old = next(choice for choice in reversed(recipe.choices) if choice.code == code)
            recipe = recipe.plus(Choice(old.stage, code, old.params | {parameter: self.space[name][position]}))
        return recipe

    def begin(self, proposal: Proposal) -> None:
        if self._next and self._next[0] is proposal:
            self._asked[proposal], self._next = self._next[1], None
            self._turns[proposal.code] += 1
            self._misses += 1

    def finish(self, trial: Trial) -> list[Comparison]:
        if trial.proposal not in self._asked:
            return []
        self._losses.append((self._asked[trial.proposal], trial.loss))
        if adopted := self.judge.is_gain(self.best.score, trial.score):
            self.best, self._misses = trial, 0
        gain = self.judge.gain(self.start.score, trial.score)
        reason = f"its best trial, against untuned {trial.recipe.learner.code}"
        return [Comparison("tune", trial.proposal.code, gain, trial.outcome.seconds, reason, adopted)]


def _space(recipe: Recipe, rules: Rules, tuners: Sequence[Choice]) -> dict[str, list[Any]]:
    """Values to try, under `code.parameter`. A parameter that the user set is left alone."""
    if own := {name: values for tuner in tuners for name, values in tuner.params.items()}:
        if wrong := [name for name, values in own.items() if not isinstance(values, list) or not values]:
            raise InputError(f"tune: give a list of values for {wrong[0]}.")
        space = {name if "." in name else f"{recipe.learner.code}.{name}": values for name, values in own.items()}
        codes = {choice.code for choice in recipe.choices}
        return {name: values for name, values in space.items() if name.rpartition(".")[0] in codes}
    return {
        f"{choice.code}.{name}": list(values)
        for choice in (recipe.learner, *recipe.chain)
        for name, values in choice.technique.space.items()
        if name not in (rules.option(choice.stage, choice.code) or Choice("", "")).params
    }


class Tunings:
    """One tuning for each of the leading learners."""

    def __init__(self, rules: Rules, judge: Judge, seed: int) -> None:
        self.rules, self.judge, self.seed = rules, judge, seed
        self.running: dict[str, Tuning] = {}

    def proposals(self, leaders: Sequence[Trial]) -> Iterator[Proposal]:
        for leader in leaders[:3]:
            code = leader.recipe.learner.code
            old = self.running.get(code)
            if old is None or (leader.proposal.stage != "tune" and leader is not old.start and not old.exhaustive):
                self.running[code] = Tuning(leader, self.rules, self.judge, self.seed)
            if proposal := self.running[code].proposal(leaders[0].loss):
                yield proposal
