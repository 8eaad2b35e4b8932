"""One deadline for everything: which trials there is time for, given the refit and scoring that must follow."""

import math
import time
from collections.abc import Sequence

import numpy as np

from ..lab import Order
from ..learners.logits import MOST_CELLS
from ..rows import Rows
from ..scoring import Judge
from ..splits import Split
from ..technique import Size
from .combining import Pool, blend, shortlist
from .folds import quick_fit_seconds, size_of
from .trials import Proposal, Trial

MORE_ROUNDS = 0.5
"""Boosting rounds grow with the rows to this power."""
OVERTIME = 0.8
"""Seconds past the deadline that a refit may take; the margin of whoever sets the deadline allows for them."""


def refits_for(rows: Rows, budget: float, cores: int) -> int:
    """Where even one quick fit is dear, a longer fit gains more than a second one on a few more rows.

    Forward in time there is always a refit, since the rows left out are the most recent.
    """
    cheap = len(rows) < 100_000 or quick_fit_seconds(size_of(rows)) < 0.02 * budget * min(cores, 2)
    return int(cheap or rows.layout.times is not None)


class Timetable:
    def __init__(
        self,
        rows: Rows,
        splits: Sequence[Split],
        final_rows: int,
        slots: int,
        budget: float,
        deadline: float,
        refits: float = 1,
    ) -> None:
        """`budget` sizes the trials and `deadline` stops them, so that a resumed run proposes what the first did."""
        self.folds, self.slots, self.deadline = len(splits), slots, deadline
        self.fold_rows = float(np.mean([len(split.train) for split in splits]))
        self.growth = final_rows / self.fold_rows
        self._tested = (final_rows - len(rows)) / np.mean([len(split.held) for split in splits])
        self._calibrating = 7e-6 * min(sum(len(split.held) for split in splits) * rows.n_classes, MOST_CELLS)
        self._size = Size(int(self.fold_rows), max(len(rows.columns), 1), rows.outputs)
        self.refits, self._forward = refits, rows.layout.times is not None
        self.supply = max(budget, 1.0) * slots
        """The seconds of one core that the search and the refit share."""
        self.refit_ratio = refits * self.growth**1.3
        self.started: dict[Proposal, float] = {}
        self._granted: dict[Proposal, float] = {}
        self._members: list[Trial] = []
        self._began = self._reviewed = time.monotonic()
        self._review_seconds = 0.0

    @property
    def left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def progress(self) -> float:
        return (time.monotonic() - self._began) / max(self.deadline - self._began, 1e-9)

    def span(self, cost: float) -> float:
        """The least wall time for a trial of that cost, whose folds are all that can run side by side."""
        return cost / self.folds * math.ceil(self.folds / self.slots)

    def allowance(self, share: float) -> float:
        """The cost of a trial that takes that share of the supply with its refit, or as much as the clock allows."""
        by_supply = share * self.supply / (self.folds + self.refit_ratio)
        by_clock = 0.72 * self.supply / self.slots / (self.span(self.folds) + self.refit_ratio)
        return min(by_supply, by_clock) * self.folds

    def growth_of(self, trial: Trial) -> float:
        """How many times more rows its refit has than its folds had."""
        return 1.0 if trial.recipe.sample else self.growth

    def wants_refit(self, trial: Trial) -> bool:
        """Another sample is no better than the first, unless it holds later rows."""
        return self._forward or not trial.recipe.sample

    def refit_cost(self, trial: Trial) -> float:
        """The seconds of one core to refit a trial's recipe."""
        outcome, cost = trial.outcome, trial.recipe.learner.technique.cost
        if self.growth_of(trial) == 1:
            return (outcome.fit_seconds + sum(outcome.step_seconds)) / self.folds
        larger = self._size.at(int(self._size.rows * self.growth))
        growth = max(self.growth, cost(larger) / (cost(self._size) or 1))
        growth *= self.growth**MORE_ROUNDS * 0.9 if "rounds" in outcome.settled[0] else 1
        return (outcome.fit_seconds * growth + sum(outcome.step_seconds) * self.growth) / self.folds

    def room_to_refit(self, cost: float) -> float:
        """The share of a refit of that cost that there is time for."""
        room = (max(self.left, 0) + OVERTIME) / (cost + 1e-9)
        return room if self.refits or room >= 1 else 0.0

    def _reserved(self, trial: Trial) -> float:
        """With a margin where a missed refit means a stale model. Where none is planned, a quick member gets one."""
        cost = self.refit_cost(trial) * self.wants_refit(trial)
        cost *= 1.3 if self._forward else 1
        return self.refits * cost if self.refits else cost * (cost < 0.12 * self.supply and not trial.outcome.hurried)

    def finishing(self, members: Sequence[Trial], extra: Sequence[float] = ()) -> float:
        """The wall time to blend, score and refit these members, and others that would cost `extra`."""
        costs = [*map(self._reserved, members), *extra]
        loads = [0.0] * self.slots
        for cost in sorted(costs, reverse=True):
            loads[loads.index(min(loads))] += 1.15 * cost + 0.1
        scoring = sum(t.outcome.predict_seconds * self._tested + 0.15 * sum(t.outcome.step_seconds) for t in members)
        return float(max(loads) + scoring / self.slots)

    def review(self, candidates: Sequence[Trial], judge: Judge) -> None:
        """Guess the blend's members again, as often as takes a fortieth of the time."""
        now = time.monotonic()
        if not candidates:
            return
        if now - self._reviewed < 40 * self._review_seconds:
            newest = max(candidates, key=lambda trial: self.started[trial.proposal])
            fresh = [t for t in {candidates[0], newest} if t not in self._members and t.loss <= candidates[:4][-1].loss]
            self._members += fresh
            return
        trials = shortlist(candidates)
        some = np.arange(0, len(judge.y), 1 + len(judge.y) // 4000)
        weights = blend(Pool.of(trials, judge).take(some), rounds=8).weights
        self._members = [trial for trial, weight in zip(trials, weights, strict=True) if weight]
        self._reviewed = time.monotonic()
        self._review_seconds = self._reviewed - now

    def _blending(self) -> float:
        return 0.2 + 8 * self._review_seconds + self._calibrating

    def open(self, proposal: Proposal, first: bool) -> Order | None:
        """An order for an opening trial. The very first always runs, however little time there is."""
        seconds = min(0.08 * self.supply / self.folds, 0.16 * self.supply / self.slots)
        if first:
            least = proposal.cost / self.folds
            share = max(self.left, 0) / (self.span(self.folds) + self.refit_ratio)
            # Where even a quick fit is dear, the first learner is the only one, and may take all the time.
            return Order(
                proposal.recipe, share * 0.85 if least > seconds else min(seconds, share, max(seconds / 2.5, 6 * least))
            )
        if proposal.cost > 0.15 * self.supply or self.span(proposal.cost) > self.left / 2:
            return None
        return Order(proposal.recipe, 1.5 * seconds, self.deadline - self.left / 4)

    def renew(self, proposal: Proposal, members: int) -> Order | None:
        """An order for one member of an earlier model. Together they come first, and may take most of the time."""
        seconds = 0.6 * self.supply / max(members, self.slots) / (self.folds + self.refit_ratio)
        if self.span(proposal.cost) > self.left / 2:
            return None
        return Order(proposal.recipe, max(seconds, 2 * proposal.cost / self.folds), self.deadline - self.left / 4)

    def admit(self, proposal: Proposal, running: Sequence[Proposal]) -> Order | None:
        """An order for the proposal, with less time than it asks for if need be; or None if it cannot finish."""
        now = time.monotonic()
        width = min(self.slots, self.folds)
        costs = {p: self._granted.get(p, p.cost) for p in running}
        queued = sum(max(0.2 * cost, cost - (now - self.started[p]) * width) for p, cost in costs.items())
        pending = [self._refit_of(cost) for p, cost in costs.items() if p.least and p.stage == "train"]
        for cost in np.linspace(proposal.cost, min(proposal.least or proposal.cost, proposal.cost), 8):
            likely = proposal.stage == "train" and proposal.promise > 0.003
            after = self._blending() + self.finishing(self._members, [*pending, *[self._refit_of(cost)] * likely])
            whole = cost + proposal.set_up
            if max(self.span(whole), (whole + queued) / self.slots) + 0.1 < self.left - after:
                if proposal.least and proposal.least > proposal.cost:
                    return None
                # An experiment may outlast its estimate, but not by a share of the budget that others would miss.
                grace = 0 if proposal.least else min(1.5 * cost, 0.2 * cost + 0.02 * self.supply)
                seconds = (cost + grace) / self.folds + 0.05
                self._granted[proposal] = float(cost)
                # The margin lets the last fold of a slow trial end; the blend then drops what it cannot refit.
                return Order(proposal.recipe, float(seconds), self.deadline - 0.85 * after)
        return None

    def _refit_of(self, cost: float) -> float:
        return 0.8 * cost / self.folds * self.refit_ratio
