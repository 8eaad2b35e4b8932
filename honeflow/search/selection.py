"""From finished trials to one model: which members, how they are combined, and how their answer is decided."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median, median_low

import numpy as np

from ..blueprint import Blueprint, Ensemble, Member, combine
from ..decision import Decision
from ..recipe import Choice, Recipe
from ..scoring import Estimate, Score
from .combining import Mixture, Pool, blend, shortlist, single, trimmed
from .deciding import Standing
from .search import Search
from .timetable import MORE_ROUNDS
from .trials import Trial

_MOST_ROWS = 20_000
"""Out-of-fold rows that weights are chosen on."""


@dataclass(frozen=True)
class Verdict:
    """How an `ensemble` or `decide` technique fared."""

    stage: str
    code: str
    gain: Estimate | None
    seconds: float
    reason: str
    kept: bool


@dataclass(frozen=True)
class Selection:
    blueprint: Blueprint
    members: list[Trial]
    predicted: np.ndarray
    """Out of fold, and cross-fitted over every choice made here."""
    labels: np.ndarray
    milestones: list[tuple[str, str, Score]]
    """The stage, technique and score of each step from the best trial to the final model."""
    verdicts: list[Verdict]

    @property
    def score(self) -> Score:
        return self.milestones[-1][2]

    @property
    def fold_ensemble(self) -> Ensemble:
        """The members' fold models, which have seen no test row."""
        return Ensemble(self.blueprint, [trial.outcome.pipelines for trial in self.members])


@dataclass(frozen=True)
class _Combined:
    code: str
    mixture: Mixture
    predicted: np.ndarray
    score: Score


def select(search: Search) -> Selection:
    """The best combination that there is time to refit."""
    trials = _affordable(search, shortlist(search.candidates) or [search.baseline])
    pool = Pool.of(trials, search.judge)
    parts = [(pool.take(train[:: 1 + len(train) // _MOST_ROWS]), held) for train, held in search.judge.thirds()]
    whole = pool.take(np.arange(0, len(pool.judge.y), 1 + len(pool.judge.y) // _MOST_ROWS))

    def cross_fit(code: str, choose: Callable[[Pool], Mixture]) -> _Combined:
        nonlocal whole
        predicted, mixtures = np.empty(pool.predictions.shape[1:]), [choose(part) for part, _ in parts]
        for mixture, (_, held) in zip(mixtures, parts, strict=True):
            predicted[held] = combine(code, *mixture, pool.predictions[:, held])
        if code == "blend":
            # The mean of the three is steadier than a fourth choice on all rows.
            final = Mixture(trimmed(np.mean([mixture.weights for mixture in mixtures], axis=0)))
            whole = replace(whole, settled=final)
        else:
            final = choose(whole)
        return _Combined(code, final, predicted, search.judge.score(predicted))

    best = alone = cross_fit("single", single)
    tried: list[tuple[_Combined, float]] = []
    for choice in _combiners(search) if len(trials) > 1 else ():
        started = time.perf_counter()
        combined = cross_fit(choice.code, _chooser(choice))
        tried.append((combined, time.perf_counter() - started))
        if best is alone:
            wins = _beats_single(search, combined, alone) or search.rules.is_forced("ensemble", choice.code)
        else:
            # The blend is the safest of them, so another must be plainly better.
            wins = search.judge.gain(best.score, combined.score).low > 0
        best = combined if wins else best
    verdicts = [_verdict(search, combined, seconds, best, alone) for combined, seconds in tried]
    members = [trial for trial, weight in zip(trials, best.mixture.weights, strict=True) if weight > 0]
    blueprint = Blueprint.model_validate(
        {
            "members": [
                Member(
                    weight=round(float(weight), 6) or 1e-6,
                    recipe=frozen(trial, search.timetable.growth_of(trial)).plain(),
                )
                for trial, weight in zip(members, best.mixture.weights[best.mixture.weights > 0], strict=True)
            ],
            "method": "blend" if best is alone else best.code,
            "offsets": best.mixture.offsets,
        }
    )
    milestones = [
        ("ensemble", "single", alone.score),
        *([("ensemble", best.code, best.score)] if best is not alone else []),
    ]
    return _decided(
        search, Selection(blueprint, members, best.predicted, best.predicted.argmax(axis=1), milestones, verdicts)
    )


def _beats_single(search: Search, combined: _Combined, alone: _Combined) -> bool:
    """A blend is steadier on new rows than the best single model, so it stays unless that is plainly better."""
    gain = search.judge.gain(alone.score, combined.score)
    several = combined.code == "blend" and np.count_nonzero(combined.mixture.weights) > 1
    return gain.high > 0 if several else gain.value > 0


def _combiners(search: Search) -> list[Choice]:
    rules = search.rules
    choices = [choice for choice in rules.options("ensemble") if choice.technique.slot == "combiner"]
    return choices or ([Choice("ensemble", "blend")] if rules.forced.get("ensemble") else [])


def _chooser(choice: Choice) -> Callable[[Pool], Mixture]:
    if choice == Choice("ensemble", "blend"):
        return lambda pool: pool.blended
    return partial(choice.technique.fit, **choice.params)


def _verdict(search: Search, combined: _Combined, seconds: float, best: _Combined, alone: _Combined) -> Verdict:
    rival = alone if combined is best else best
    reason = f"cross-fitted, against {'the best single model' if rival is alone else rival.code}"
    return Verdict(
        "ensemble", combined.code, search.judge.gain(rival.score, combined.score), seconds, reason, combined is best
    )


def _affordable(search: Search, trials: list[Trial]) -> list[Trial]:
    """Without the trials that a blend would want but that there is no time to refit."""
    timetable, judge = search.timetable, search.judge
    some = np.arange(0, len(judge.y), 1 + len(judge.y) // 4000)
    while len(trials) > 2 and timetable.finishing(trials) > timetable.left:
        weights = blend(Pool.of(trials, judge).take(some), rounds=8).weights
        worth = (weights + 0.02) / [timetable.finishing([trial]) for trial in trials]
        worth[weights.argmax()] = np.inf
        unused = [trials[i] for i in np.argsort(worth) if not weights[i]]
        for trial in unused or [trials[worth.argmin()]]:
            if timetable.finishing(trials) > timetable.left and len(trials) > 2:
                trials = [other for other in trials if other is not trial]
    return trials


def follow(search: Search, blueprint: Blueprint) -> Selection:
    """The selection that a blueprint prescribes, from the trials of its recipes."""
    members = [next(trial for trial in search.trials if trial.recipe == recipe) for recipe in blueprint.recipes]
    settled = [
        member.model_copy(update={"recipe": frozen(trial, search.timetable.growth_of(trial)).plain()})
        for member, trial in zip(blueprint.members, members, strict=True)
    ]
    blueprint = blueprint.model_copy(update={"members": settled})
    predicted = blueprint.combine([trial.outcome.predicted for trial in members])
    labels = blueprint.decision.rule.labels(predicted) if blueprint.decision else predicted.argmax(axis=1)
    milestones = [("ensemble", blueprint.method, search.judge.score(predicted, labels if blueprint.decision else None))]
    selection = Selection(blueprint, members, predicted, labels, milestones, [])
    return selection if blueprint.decision else _decided(search, selection)


def _decided(search: Search, selection: Selection) -> Selection:
    judge, rules = search.judge, search.rules
    fitted = selection.blueprint.combine([trial.outcome.predicted for trial in selection.members])
    now = Standing(judge, Decision(), selection.predicted, selection.labels, fitted, search.brief.settings.coverage)
    milestones, verdicts = list(selection.milestones), list(selection.verdicts)
    for choice in rules.options("decide"):
        started = time.perf_counter()
        attempt = choice.technique.fit(now, **choice.params)
        if kept := attempt.gains or rules.is_forced("decide", choice.code):
            now = attempt.standing
        verdicts.append(
            Verdict("decide", choice.code, attempt.gain, time.perf_counter() - started, attempt.reason, kept)
        )
    final = judge.score(now.predicted, now.labels)
    if abs(final.loss - milestones[-1][2].loss) > 1e-12:
        codes = [verdict.code for verdict in verdicts if verdict.stage == "decide" and verdict.kept]
        milestones.append(("decide", " and ".join(codes) or "likeliest class", final))
    blueprint = selection.blueprint.model_copy(update={"decision": now.decision})
    # For a ranking metric the score was taken before calibration, and the threshold applies after it.
    calibration = now.decision.calibration if judge.metric.ranks_only else None
    predicted = calibration.apply(now.predicted) if calibration else now.predicted
    return Selection(blueprint, selection.members, predicted, now.labels, milestones, verdicts)


def frozen(trial: Trial, growth: float) -> Recipe:
    """The recipe with what its folds settled on, for a fit that has no validation rows."""
    settled: Sequence[dict] = trial.outcome.settled
    params = {name: median_low(fold[name] for fold in settled) for name in settled[0]}
    if "rounds" in params:
        rounds = [fold["rounds"] for fold in settled]
        params["rounds"] = round((median(rounds) + float(np.mean(rounds))) / 2 * growth**MORE_ROUNDS)
    own = trial.recipe.learner.params
    # A network that had to hurry shortened its own schedule, and its refit must follow the shorter one.
    return trial.recipe.tuned(**params | {name: own[name] for name in own if name != "epochs" or "stop" in own})
