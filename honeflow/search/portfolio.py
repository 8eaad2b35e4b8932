"""Pre-tuned learners from several families. Mixing families gains more than tuning one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..learners.lightgbm import WIDE
from ..recipe import Choice, Recipe
from ..technique import Size
from .lanes import Lane
from .rules import MAKE_CATEGORIES, Rules
from .timetable import Timetable
from .trials import Proposal, Trial, relevance

CORE = 0.05
"""The promise of the learners that run before any minor experiment."""
QUICK_RATE = 0.15
_MANY_ROWS = 50_000
_MOST_CELLS = 20_000_000
"""For a learner that needs its own copies of the table, as all but the boosters do."""
_BOOSTERS = ("lightgbm", "catboost")
_TREE_JUDGES = ("lightgbm", "catboost", "extra_trees", "random_forest", "tree")
_LINEAR_JUDGES = ("logistic", "ridge", "elastic_net", "lasso", "linear", "lda", "knn", "svm", "kernel", "mlp")


@dataclass(frozen=True, eq=False)
class Entry:
    code: str
    promise: float
    share: float = 0.0
    """For a learner that fills the time it is given: its share of the search, refit included."""
    params: Callable[[Size], dict[str, Any]] = lambda size: {}
    steps: Sequence[tuple[str, str]] = ()
    plain: bool = False
    """Without the constructed columns, which makes its errors differ from the others'."""


def _network(size: Size) -> dict[str, Any]:
    if size.outputs > 8:
        return {"width": 256, "bins": 0, "dropout": 0.2, "learning_rate": 0.01, "decay": 0.05, "epochs": 120}
    if size.rows < 4000:
        return {"dropout": 0.3, "decay": 1.0, "learning_rate": 0.002, "epochs": 80}
    return {"dropout": 0.0, "decay": 0.3, "epochs": 40}


def _other_network(size: Size) -> dict[str, Any]:
    if size.outputs > 8:
        return {"width": 320, "bins": 0, "dropout": 0.25, "learning_rate": 0.008, "decay": 0.03, "epochs": 120}
    return {"bins": 3, "depth": 3, "width": 96, "dropout": 0.05, "decay": 0.5, "learning_rate": 0.004, "epochs": 50}


def _large_network(size: Size) -> dict[str, Any]:
    dropout = 0.15 if size.rows > 4000 else 0.3
    return {
        "bins": 20,
        "depth": 3,
        "width": 256,
        "dropout": dropout,
        "decay": 0.5,
        "learning_rate": 0.003,
        "epochs": 80,
    }


def _leaves(size: Size) -> int:
    return int(np.clip(size.rows**0.5 / 4, 8, 80))


def _booster(size: Size) -> dict[str, Any]:
    if size.columns > WIDE:
        return {"num_leaves": _leaves(size)}
    if size.rows < _MANY_ROWS:
        return {"num_leaves": _leaves(size), "feature_fraction": 0.4, "max_bin": 511}
    # Here time runs out before overfitting sets in, and trees that see more columns need fewer rounds.
    return {"num_leaves": _leaves(size), "feature_fraction": round(float(np.clip(30 / size.columns, 0.4, 0.85)), 2)}


def _shallow_booster(size: Size) -> dict[str, Any]:
    return {"num_leaves": 6} | ({"feature_fraction": 0.3, "max_bin": 1023} if size.columns <= WIDE else {})


def _deep_booster(size: Size) -> dict[str, Any]:
    sampling = {"feature_fraction_bynode": 0.5, "feature_fraction": 1.0, "bagging_fraction": 0.7, "bagging_freq": 1}
    return {"num_leaves": 3 * _leaves(size), "min_data_in_leaf": 5, "lambda_l2": 10.0, **sampling}


ENTRIES = (
    Entry("lightgbm", CORE, 0.15, _booster),
    Entry("mlp", CORE, 0.15, _network),
    Entry("catboost", CORE, 0.17),
    Entry("kernel", CORE, steps=[("scale", "quantile")]),
    Entry(
        "lightgbm",
        0.02,
        0.1,
        lambda size: {"extra_trees": True, "num_leaves": _leaves(size), "feature_fraction": 0.8, "min_data_in_leaf": 5},
    ),
    Entry("lightgbm", 0.015, 0.1, _shallow_booster, plain=True),
    Entry("mlp", 0.02, 0.15, _other_network, [("scale", "quantile")]),
    Entry("extra_trees", 0.01, 0.07),
    Entry("catboost", 0.008, 0.15, lambda size: {"depth": 4 if size.rows < 5000 else 8}, plain=True),
    Entry("kernel", 0.004, params=lambda size: {"rotate": True, "width": 4.0}, steps=[("construct", "splines")]),
    Entry("mlp", 0.005, 0.2, _large_network),
    Entry("lightgbm", 0.004, 0.1, _deep_booster),
    Entry("random_forest", 0.002, 0.07),
)


def openers(rules: Rules, sample: int | None = None) -> list[Recipe]:
    """A quick tree learner and a quick linear one, as far as the user allows them."""
    allowed = rules.learners()
    own = [code for code in allowed if code not in (*_TREE_JUDGES, *_LINEAR_JUDGES, "anomaly")]
    firsts = [[code for code in codes if code in allowed][:1] for codes in (_TREE_JUDGES, (*_LINEAR_JUDGES, *own))]
    recipes = [rules.complete(Recipe((allowed[code],))) for code in [*firsts[0], *firsts[1]] or list(allowed)[:1]]
    quick: dict[str, Any] = {"learning_rate": QUICK_RATE * (2 if (sample or len(rules.rows)) >= 100_000 else 1)}
    if len(rules.rows) < 2000:
        quick["num_leaves"] = 12
    elif sample and len(rules.rows.columns) <= WIDE / 2:
        quick["feature_fraction"] = 0.85
    return [r.tuned(**quick) if r.learner.code == "lightgbm" and not r.learner.params else r for r in recipes]


class Portfolio:
    def __init__(self, rules: Rules, size: Size, timetable: Timetable) -> None:
        self.rules, self.size, self.timetable, self.folds = rules, size, timetable, timetable.folds
        allowed = rules.learners()
        self._learners = allowed
        self._entries = [entry for entry in ENTRIES if entry.code in allowed and not allowed[entry.code].params]
        listed = {entry.code for entry in self._entries}
        asked = [code for code, c in allowed.items() if rules.is_forced("train", code) or c in rules.offered]
        self._entries += [Entry(code, CORE if code in asked else 0.0007) for code in allowed if code not in listed]
        self._ran: dict[Entry, float] = {}
        """The loss of the lane when each entry last ran."""
        self._open: dict[Proposal, tuple[Entry, float]] = {}

    def proposals(self, lanes: Sequence[Lane], trials: Sequence[Trial]) -> Iterator[Proposal]:
        self._open = {}
        lowest = min(trial.loss for trial in trials)
        for entry in self._entries:
            linear = self._learners[entry.code].technique.family == "linear"
            lane = next((lane for lane in lanes if lane.on_trees != linear), lanes[0])
            own = [trial.loss for trial in trials if trial.recipe.learner.code == entry.code]
            if entry in self._ran:
                # The lane has gained since, so the entry may be worth running again.
                promise = (self._ran[entry] - lane.best.loss) / (abs(lowest) + 1e-12) * (entry.promise == CORE)
            else:
                promise = entry.promise
            if own and promise != CORE:
                promise *= relevance(min(own), lowest) * (2 if min(own) == lowest else 1)
            if promise > 0:
                proposal = self._propose(entry, lane, lanes, promise)
                self._open[proposal] = entry, lane.best.loss
                yield proposal
        yield from self._wrappers(trials)

    def start(self, proposal: Proposal) -> None:
        if proposal in self._open:
            entry, loss = self._open[proposal]
            self._ran[entry] = loss

    def _propose(self, entry: Entry, lane: Lane, lanes: Sequence[Lane], promise: float) -> Proposal:
        size = self._size_for(entry, lane)
        learner = Choice("train", entry.code, entry.params(size) | self._learners[entry.code].params)
        recipe = Recipe().plus(*self._inherited(entry, learner, lane, lanes), learner)
        recipe = recipe.sampling(size.rows if size.rows < self.size.rows else None)
        recipe = self.rules.complete(recipe.withholding([c for other in lanes for c in other.best.recipe.withheld]))
        more = size.rows / lane.size.rows
        steps = more * sum(lane.best.outcome.step_seconds) * (recipe.chain != lane.best.recipe.chain)
        least = learner.technique.cost(size._replace(columns=size.columns + 5)) * self.folds
        if not entry.share:
            return Proposal(recipe, "train", entry.code, lane.best, promise, steps + least)
        allowance = self.timetable.allowance(self._share(entry, lane, lanes))
        if entry.code in _BOOSTERS:
            rate, likely = self._pace(entry, lane, allowance, more)
            # Cut short, boosting on many rows is still of use as a main member, but not as one more for variety.
            needed = min(likely, allowance if more == 1 else allowance / 2 if entry.promise == CORE else np.inf)
            recipe, least = recipe.tuned(learning_rate=rate), max(least, 0.7 * needed)
            if lane.best.outcome.hurried and entry.code == lane.best.recipe.learner.code:
                # With no more time than the lane had, it would only do the same again.
                least = max(least, 1.2 * lane.best.outcome.fit_seconds)
        else:
            likely, least = 6 * least, max(least, min(3 * least, allowance / 2))
        return Proposal(recipe, "train", entry.code, lane.best, promise, allowance, least, steps * (more > 1), likely)

    def _size_for(self, entry: Entry, lane: Lane) -> Size:
        """Where the lanes took a sample, the learners that can keep to a time get the other rows too."""
        whole = lane.size.at(self.size.rows)
        if not entry.share or whole == lane.size:
            return lane.size
        if entry.code in _BOOSTERS or whole.cells < 1.25 * _MOST_CELLS:
            return whole
        return whole.at(max(lane.size.rows, round(_MOST_CELLS // whole.columns, -4)))

    def _share(self, entry: Entry, lane: Lane, lanes: Sequence[Lane]) -> float:
        if lane.size.rows < self.size.rows and entry.promise == CORE:
            # A few long fits gain more than many that are cut short.
            return min(0.36, entry.share * (self.size.rows / lane.size.rows) ** 0.75)
        if self.size.outputs > 8:
            # Boosting grows a tree for each class, where a network only grows its last layer.
            return entry.share * (2.2 if entry.code == "mlp" else 0.6)
        return 0.6 if len(lanes) == 1 and lane.opener.outcome.hurried and entry is ENTRIES[0] else entry.share

    def _pace(self, entry: Entry, lane: Lane, allowance: float, more: float) -> tuple[float, float]:
        """The lowest learning rate at which boosting should converge in time, and the seconds it would then take."""
        quick = lane.best.outcome.fit_seconds * (3 if lane.best.outcome.hurried else 1) * more**1.2
        params = entry.params(self.size)
        slowness = 3.0 if entry.code == "catboost" else 2.0 if params.get("extra_trees") or entry.plain else 1.1
        floor = 0.04 if entry.code == "catboost" else 0.025
        work = lane.best.recipe.learner.params.get("learning_rate", QUICK_RATE) * quick * slowness
        rate = round(float(np.clip(work / allowance, floor, 0.15 if more == 1 else 0.25)), 3)
        return rate, work / rate

    def _inherited(self, entry: Entry, learner: Choice, lane: Lane, lanes: Sequence[Lane]) -> list[Choice]:
        """The steps that the lanes found useful and that suit this learner."""
        family = learner.technique.family
        if family == lane.best.recipe.learner.technique.family and not entry.plain:
            steps = list(lane.best.recipe.chain)
        else:
            steps = [c for c in lane.best.recipe.chain if c.code in lane.gains and c.stage in ("construct", "encode")]
            steps = [c for c in steps if c.technique.slot is None]
            if family == "smooth":
                # More categories make its input much wider, which a slight gain for trees does not justify.
                steps = [c for c in steps if c.code not in MAKE_CATEGORIES or lane.gains[c.code] > 0.03]
        if entry.plain:
            steps = [
                c
                for c in steps
                if c.code in ("trend_season", "lags", "derived", "date_parts", "category_pairs", "as_category")
            ]
            if any(c.code == "trend_season" for c in steps):
                steps += [c for c in lane.best.recipe.chain if c.code == "log_target"]
        for other in lanes:
            gained = [c for c in other.best.recipe.chain if c.code in other.gains and not other.on_trees]
            # What a linear model can do without, a network may need, unless rows are too few to find out.
            wanted = ("text", "select") if family == "smooth" and self.size.rows < 5000 else ("text",)
            steps += [
                c for c in gained if c.stage in wanted or (family == "smooth" and c.code in ("log_target", "log_skew"))
            ]
        steps = [c for c in steps if c.stage != "merge"] + [c for c in lane.best.recipe.chain if c.technique.early]
        extra = [*entry.steps, *([("impute", "indicator")] if family == "smooth" else [])]
        return steps + [
            c for stage, code in extra if stage not in self.rules.forced and (c := self.rules.option(stage, code))
        ]

    def _wrappers(self, trials: Sequence[Trial]) -> Iterator[Proposal]:
        tree = next((t for t in trials if t.recipe.learner.code == "tree" and not t.recipe.wrapper), None)
        for choice in self.rules.options("ensemble") if tree and "ensemble" not in self.rules.forced else ():
            if tree and choice.technique.slot == "wrapper":
                cost = choice.technique.cost(self.size) * self.folds
                yield Proposal(tree.recipe.plus(choice), "ensemble", choice.code, tree, 0.0007, cost)
