"""The search: it proposes the next recipe from the results so far and the time left, and runs nothing itself."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from ..errors import InputError
from ..lab import Order, Outcome
from ..metrics import Metric
from ..recipe import Choice, Recipe
from ..rows import Rows
from ..scoring import Judge
from ..splits import Split
from .folds import experiment_rows, size_at
from .lanes import Lane
from .portfolio import CORE, Portfolio, openers
from .rules import Rules
from .settings import SearchSettings
from .timetable import Timetable
from .trials import Comparison, Failure, Proposal, Trial
from .tuning import Tunings

BASELINE = Recipe((Choice("train", "dummy"),))


@dataclass(frozen=True)
class Brief:
    """What a search is asked to do."""

    rows: Rows
    splits: Sequence[Split]
    metric: Metric
    settings: SearchSettings
    seed: int = 0
    joins: Mapping[str, list[str]] = field(default_factory=dict)
    """The columns that each kind of join brought."""
    recipes: Sequence[Recipe] = ()
    """Recipes to run first."""
    explore: bool = True
    """False runs those recipes and no others."""


class Search:
    def __init__(self, brief: Brief, timetable: Timetable) -> None:
        self.brief, self.timetable = brief, timetable
        self.rules = Rules(brief.settings, brief.rows)
        self.judge = Judge.of_folds(brief.metric, brief.rows, brief.splits)
        self.size = size_at(brief.rows, brief.splits[-1].train)
        self.trials: list[Trial] = []
        self.failures: list[Failure] = []
        self.comparisons: list[Comparison] = []
        self.lanes: list[Lane] = []
        self.exhausted = False
        """Whether it ended for lack of ideas rather than of time."""
        self._portfolio = Portfolio(self.rules, self.size, timetable)
        self._tunings = Tunings(self.rules, self.judge, brief.seed)
        self._openers = self._choose_openers() if brief.explore else []
        if brief.explore and not self._openers and not self.rules.is_forced("train", "dummy"):
            raise InputError(f"No learner is left to train: {self._why_no_learner()}. Loosen `force` or `forbid`.")
        self._queue = list(dict.fromkeys([BASELINE, *self._openers[:1], *brief.recipes, *self._openers[1:]]))
        self._seen: set[Recipe] = set()
        self._running: dict[Proposal, Lane | None] = {}

    def _choose_openers(self) -> list[Recipe]:
        """On a large table they take a sample, unless the user's choices, such as lags, may need every row."""
        rules, rows = self.rules, experiment_rows(self.size, self.timetable.supply)
        own = rules.offered or any(rules.forced.get(stage) for stage in ("construct", "impute", "train"))
        if not rows or own or "lightgbm" not in rules.learners():
            return openers(rules)
        return [recipe.sampling(rows) for recipe in openers(rules, rows)]

    def _why_no_learner(self) -> str:
        choices = self.rules.forced.get("train") or self.rules.options("train")
        reasons = [f"{c.code} ({self.rules.obstacle('train', c.code) or self.rules.misfit(c)})" for c in choices]
        return ", ".join(reason for reason in reasons if not reason.startswith("dummy")) or "all are ruled out"

    @property
    def baseline(self) -> Trial:
        return next(trial for trial in self.trials if trial.recipe == BASELINE)

    @property
    def candidates(self) -> list[Trial]:
        """The trials that may be part of the model, best first."""
        eligible = [trial for trial in self.trials if trial.proposal.eligible and trial.recipe != BASELINE]
        return sorted(eligible, key=lambda trial: trial.loss)

    @property
    def leaders(self) -> list[Trial]:
        """The best trial of each learner, best first."""
        best = {trial.recipe.learner.code: trial for trial in reversed(self.candidates)}
        return sorted(best.values(), key=lambda trial: trial.loss)

    def propose(self) -> tuple[Proposal, Order] | None:
        """The next thing to run. None means to wait for a running trial or, if there is none, to stop."""
        while self._queue:
            if started := self._open(self._queue.pop(0)):
                return started
        if not self.lanes:
            return None
        ranked = [
            proposal for proposal in self._ranked() if proposal.recipe not in self._seen or proposal.stage == "tune"
        ]
        self.exhausted = not ranked
        for proposal in ranked:
            if order := self.timetable.admit(proposal, list(self._running)):
                return self._start(proposal, order)
        return None

    def _open(self, recipe: Recipe) -> tuple[Proposal, Order] | None:
        cost = recipe.learner.technique.cost(recipe.sized(self.size)) * len(self.brief.splits)
        proposal = Proposal(recipe, "train", recipe.learner.code, None, 1.0, cost)
        if not self.brief.explore or recipe == BASELINE:
            return self._start(proposal, Order(recipe))
        if recipe in self.brief.recipes and recipe not in self._openers:
            order = self.timetable.renew(proposal, len(self.brief.recipes))
            return order and self._start(proposal, order)
        pending = any(running.recipe != BASELINE for running in self._running)
        order = self.timetable.open(proposal, first=not (pending or self.candidates))
        return order and self._start(proposal, order)

    def _ranked(self) -> list[Proposal]:
        """Promising experiments, then the core learners, then one experiment for each stage, then the rest by rate."""
        supply, early = self.timetable.supply, self.timetable.progress < 0.3
        experiments = {lane: self._experiments(lane) for lane in self.lanes}
        promising = {
            lane: [i for i in ideas if early and i.rate * supply > 0.35] for lane, ideas in experiments.items()
        }
        # The other learners inherit what the lane on trees keeps, so they wait for it.
        settling = any(lane.on_trees and (promising[lane] or (early and lane.busy)) for lane in self.lanes)
        opening = any(proposal.recipe == self._openers[0] for proposal in self._running)
        learners = [] if opening else self._learners(settling)
        core = [proposal for proposal in learners if proposal.promise == CORE]
        core_done = not (settling or opening) and all(proposal.recipe in self._seen for proposal in core[:1])
        tunings = self._tunings.proposals(self.leaders) if core_done else ()
        rest = _by_rate(*experiments.values(), learners, tunings)
        measured = {proposal.stage for proposal in (*self._running, *(trial.proposal for trial in self.trials))}
        covering = [idea for idea in rest if idea.stage not in measured and idea.cost < 0.03 * supply]
        asked = [idea for idea in rest if not idea.eligible and idea.cost < 0.04 * supply]
        # On a large table even a quick trial takes much memory.
        worthwhile = [i for i in rest if not self._sampled or (i.promise > 0.001 and i.rate * supply > 0.01)]
        return list(dict.fromkeys([*_by_rate(*promising.values()), *core, *covering, *asked, *worthwhile]))

    @property
    def _sampled(self) -> bool:
        return self.lanes[0].size.rows < self.size.rows

    def _experiments(self, lane: Lane) -> list[Proposal]:
        if lane.busy:
            return []
        other = next((other for other in self.lanes if other is not lane), None)
        return lane.proposals(other, len(self._openers) == 1, self.brief.joins, self.candidates[0].loss)

    def _learners(self, settling: bool) -> list[Proposal]:
        """The network owes least to the lanes, so where fits are dear it waits only for a choice of columns."""
        dear = self._sampled or len(self.brief.splits) == 1 or self.size.outputs > 8
        if (settling and not dear) or any(lane.may_narrow and (settling or lane.busy) for lane in self.lanes):
            return []
        proposals = self._portfolio.proposals(self.lanes, self.candidates)
        return [idea for idea in proposals if not settling or (idea.code == "mlp" and idea.promise == CORE)]

    def _start(self, proposal: Proposal, order: Order) -> tuple[Proposal, Order]:
        lane = next((lane for lane in self.lanes if lane.owns(proposal)), None)
        if lane:
            lane.start(proposal)
        self._portfolio.start(proposal)
        for tuning in self._tunings.running.values():
            tuning.begin(proposal)
        if proposal.eligible:
            self._seen.add(proposal.recipe)
        self._running[proposal] = lane
        self.timetable.started[proposal] = time.monotonic()
        return proposal, order._replace(stage="tune" if proposal.stage == "tune" else "train")

    def record(self, proposal: Proposal, outcome: Outcome) -> Trial:
        lane = self._running.pop(proposal)
        trial = Trial(proposal, outcome, self.judge.score(outcome.predicted))
        self.trials.append(trial)
        if lane:
            self.comparisons += lane.finish(trial)
        elif proposal.recipe in self._openers:
            self.lanes.append(
                Lane(trial, self.rules, self.judge, trial.recipe.sized(self.size), len(self.brief.splits))
            )
        for tuning in self._tunings.running.values():
            self.comparisons += tuning.finish(trial)
        self.timetable.review(self.candidates, self.judge)
        return trial

    def fail(self, proposal: Proposal, reason: str, out_of_time: bool) -> Failure:
        if lane := self._running.pop(proposal):
            lane.finish(None)
        self.failures.append(Failure(proposal, reason, out_of_time))
        if proposal.recipe in self._openers:
            self._replace_opener(proposal.recipe)
        return self.failures[-1]

    def _replace_opener(self, failed: Recipe) -> None:
        self.rules.unusable.add(failed.learner.code)
        self._openers = self._choose_openers()
        self._queue += [recipe for recipe in self._openers if recipe not in self._seen and recipe not in self._queue]


def _by_rate(*groups: Iterable[Proposal]) -> list[Proposal]:
    return sorted(chain(*groups), key=lambda proposal: -proposal.rate)
