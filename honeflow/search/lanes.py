"""A lane improves one quick learner's preparation, one measured change at a time."""

from collections.abc import Iterator, Mapping

from ..recipe import Choice, Recipe
from ..scoring import Judge
from ..technique import PREPARATION, Size
from .rules import Rules
from .trials import Comparison, Proposal, Trial, relevance

_FOR_THE_OTHER_LANE = ("construct", "encode")


class Lane:
    def __init__(self, opener: Trial, rules: Rules, judge: Judge, size: Size, folds: int) -> None:
        self.opener = self.best = opener
        self.rules, self.judge, self.size, self.folds = rules, judge, size, folds
        self.busy = False
        self.gains: dict[str, float] = {}
        """The share of the loss that each adopted technique removed."""
        self._harm: set[str] = set()
        """The kinds of join that measurably hurt."""
        self._measured: set[str] = set()
        self._tried: set[tuple[str, ...]] = set()
        self._open: dict[Proposal, tuple[str, ...]] = {}
        self._options = [c for stage in PREPARATION if stage not in rules.forced for c in rules.options(stage)]
        self._cache: tuple[object, list[Proposal]] = (None, [])

    @property
    def on_trees(self) -> bool:
        return self.best.recipe.learner.technique.family in ("boosted", "trees")

    @property
    def may_narrow(self) -> bool:
        """Whether it has yet to find out which columns to go on with."""
        return self.on_trees and any(c.technique.early and c.code not in self._measured for c in self._options)

    def proposals(
        self, other: "Lane | None", alone: bool, joins: Mapping[str, list[str]], lowest: float
    ) -> list[Proposal]:
        """Every experiment still to run. `alone` says that no other lane will judge the remaining techniques."""
        state = (self.best, len(self._tried), other and len(other.gains), round(relevance(self.best.loss, lowest), 1))
        if state != self._cache[0]:
            self._open, worth = {}, max(relevance(self.best.loss, lowest), 0.02)
            found = [*self._additions(other, alone, worth), *self._removals(alone, joins)]
            self._cache = state, [proposal for proposal in found if proposal]
        return self._cache[1]

    def _judges(self, choice: Choice, alone: bool) -> bool:
        for_trees = choice.technique.family in ("boosted", "trees")
        if self.on_trees:
            return for_trees or (alone and choice.stage != "scale")
        return not for_trees or (alone and choice.code not in ("native", "ordinal", "score", "svd"))

    def _additions(self, other: "Lane | None", alone: bool, worth: float) -> Iterator[Proposal | None]:
        recipe = self.best.recipe
        for choice in self._options:
            if recipe.has(choice.stage, choice.code) and choice not in self.rules.offered:
                continue
            borrowed = other.gains.get(choice.code, 0) if other and self._can_borrow(choice) else 0
            if not (borrowed or self._judges(choice, alone)) or (choice.stage, choice.code) == ("impute", "native"):
                continue
            partner = choice.technique.partner
            own = 0.05 if choice in self.rules.offered else choice.technique.promise
            if self.on_trees and choice.stage in _FOR_THE_OTHER_LANE and self.best.outcome.hurried:
                # A learner that is short of time gains more from columns that spare it work.
                own *= 2
            promise = max(own, self.gains.get(partner or "", 0) / 2, 2 * borrowed)
            # What a far weaker learner lacks may be just this, so its likeliest experiments keep their promise.
            promise *= max(worth, 0.3) if promise >= 0.03 else worth
            added = [choice]
            if (choice.stage, choice.code) in self._tried and partner and partner not in self.gains:
                added += [c for c in self._options if c.code == partner and choice.code not in self.gains]
            yield self._propose(self.rules.complete(recipe.plus(*added)), added, promise)

    def _can_borrow(self, choice: Choice) -> bool:
        shared = choice.stage in _FOR_THE_OTHER_LANE and choice.technique.slot is None
        return not self.on_trees and (shared or choice.technique.early)

    def _removals(self, alone: bool, joins: Mapping[str, list[str]]) -> Iterator[Proposal | None]:
        """Experiments that measure each join and forced technique. Only a join that plainly hurts may then go."""
        recipe = self.best.recipe
        for choice in recipe.chain:
            if self.rules.is_forced(choice.stage, choice.code) and self._judges(choice, alone):
                yield self._propose(self.rules.with_defaults(recipe.minus([choice])), [choice], 0.002, eligible=False)
        for kind, columns in joins.items() if self.on_trees or alone else ():
            if not columns or not set(self.rules.rows.columns) - set(columns):
                continue
            if ("merge", kind) not in self._tried:
                bare = self.rules.with_defaults(self.opener.recipe.withholding(columns))
                proposal = Proposal(bare, "merge", kind, self.opener, 0.02, self.opener.outcome.seconds, eligible=False)
                self._open[proposal] = "merge", kind
                yield proposal
            elif kind in self._harm and not set(columns) & set(self.rules.rows.roles.keep):
                bare = self.rules.with_defaults(recipe.withholding(columns))
                yield self._propose(bare, [choice for choice in bare.chain if choice not in recipe.chain], 0.05)

    def _propose(self, recipe: Recipe, tested: list[Choice], promise: float, eligible: bool = True) -> Proposal | None:
        key = tuple(part for choice in tested for part in (choice.stage, choice.code))
        if key in self._tried or recipe == self.best.recipe:
            return None
        outcome, old = self.best.outcome, self.best.recipe.chain
        shared = next((i for i, (a, b) in enumerate(zip(old, recipe.chain, strict=False)) if a != b), len(old))
        # Beside a sample, the held rows may be most of a step's work.
        size = self.size.at(max(self.size.rows, len(self.judge.y) // self.folds))
        new = sum(choice.technique.cost(size) for choice in recipe.chain if choice not in old) * self.folds
        around, fit = new + sum(outcome.step_seconds[shared:]) + outcome.predict_seconds, outcome.fit_seconds
        # Against a learner that ran out of time, more time would pass for a gain of the step.
        costs = (fit, fit, around) if outcome.hurried else (around + 1.3 * fit, None, 0.0)
        proposal = Proposal(recipe, tested[0].stage, tested[0].code, self.best, promise, *costs, eligible=eligible)
        self._open[proposal] = key
        return proposal

    def owns(self, proposal: Proposal) -> bool:
        return proposal in self._open

    def start(self, proposal: Proposal) -> None:
        self._tried.add(self._open[proposal])
        self.busy = True

    def finish(self, trial: Trial | None) -> list[Comparison]:
        """Adopt the change if it gains, and say how each technique that came or went compared."""
        self.busy = False
        self._measured = {code for key in self._tried for code in key}
        if trial is None:
            return []
        proposal, before = trial.proposal, trial.proposal.against
        assert before
        gain, seconds, learner = (
            self.judge.gain(before.score, trial.score),
            trial.outcome.seconds,
            trial.recipe.learner.code,
        )
        came = [c for c in trial.recipe.chain if c not in before.recipe.chain and c.stage != "merge"]
        went = [c for c in before.recipe.chain if c not in trial.recipe.chain]

        def reason(alternatives: list[Choice], beside: list[Choice]) -> str:
            against = " and ".join(choice.code for choice in alternatives) or "going without"
            rows = f" and {self.size.rows:,} rows" if trial.recipe.sample else ""
            return f"on {learner}{''.join(f' with {choice.code}' for choice in beside)}{rows}, against {against}"

        if not proposal.eligible:
            if proposal.stage == "merge" and gain.low > 0:
                self._harm.add(proposal.code)
            return [Comparison(proposal.stage, proposal.code, -gain, seconds, reason(came, []), True)]
        adopted = self.judge.is_gain(before.score, trial.score)
        if adopted:
            self.best = trial
            steps = zip(trial.recipe.chain, trial.outcome.census[1:], strict=True)
            left = [census.columns for choice, census in steps if choice.technique.early]
            self.size = self.size._replace(columns=min([self.size.columns, *left]))
            self.gains |= dict.fromkeys((choice.code for choice in came), gain.value / (abs(before.loss) + 1e-12))
        credited = [choice for choice in came if adopted or choice.code == proposal.code]
        return [
            *(
                Comparison(c.stage, c.code, gain, seconds, reason(went, [o for o in came if o != c]), adopted)
                for c in credited
            ),
            *(Comparison(c.stage, c.code, -gain, before.outcome.seconds, reason(came, []), not adopted) for c in went),
        ]
