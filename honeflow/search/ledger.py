"""What each technique was worth, the path that was taken, and the leaderboard."""

import itertools
from typing import Literal

import numpy as np
from pydantic import BaseModel

from ..catalogue import techniques
from ..scoring import Estimate
from .search import Search
from .selection import Selection
from .trials import Comparison, Trial

Fate = Literal["kept", "forced", "no_gain", "inconclusive", "not_applicable", "out_of_time", "failed"]
JOINS = ("stack", "lookup", "aggregate", "as_of")
_REAL = 0.005
"""The share of the loss that counts as a real gain."""


class Entry(BaseModel, frozen=True):
    stage: str
    technique: str
    gain: float | None = None
    """In the metric's units unless the reason names another; positive is better. None where it was not measured."""
    low: float | None = None
    high: float | None = None
    seconds: float = 0.0
    reason: str
    verdict: Fate


class Milestone(BaseModel, frozen=True):
    stage: str
    technique: str
    score: float
    gain: float | None = None
    low: float | None = None
    high: float | None = None


class Placing(BaseModel, frozen=True):
    recipe: str
    learner: str
    score: float
    seconds: float
    weight: float


def _figures(gain: Estimate | None) -> dict[str, float]:
    return dict(zip(("gain", "low", "high"), gain, strict=True)) if gain else {}


def path(search: Search, selection: Selection) -> list[Milestone]:
    """From the baseline to the final model; each gain is against the step before."""
    lineage: list[Trial] = []
    chosen = selection.milestones[0][1] == "single"
    trial = min(search.candidates if chosen and search.candidates else selection.members, key=_loss)
    while trial:
        lineage.insert(0, trial)
        trial = trial.proposal.against
    steps = [("train", "baseline", search.baseline.score)]
    steps += [(t.proposal.stage, _name(t), t.score) for t in lineage]
    for stage, code, score in selection.milestones:
        if abs(score.loss - steps[-1][2].loss) > 1e-12:
            steps.append((stage, "less selection bias" if code == "single" else code, score))
    gains = [None, *(search.judge.gain(a[2], b[2]) for a, b in itertools.pairwise(steps))]
    value = search.judge.metric.value_of
    return [
        Milestone(stage=stage, technique=code, score=value(score.loss), **_figures(gain))
        for (stage, code, score), gain in zip(steps, gains, strict=True)
    ]


def _loss(trial: Trial) -> float:
    return trial.loss


def _name(trial: Trial) -> str:
    proposal = trial.proposal
    again = proposal.stage == "train" and proposal.against and proposal.against.recipe.learner.code == proposal.code
    return f"{proposal.code}, full strength" if again else proposal.code


def leaderboard(search: Search, selection: Selection) -> list[Placing]:
    members = selection.blueprint.members
    total = sum(member.weight for member in members)
    weights = {trial: member.weight / total for trial, member in zip(selection.members, members, strict=True)}
    return [
        Placing(
            recipe=str(trial.recipe),
            learner=trial.recipe.learner.code,
            score=search.judge.metric.value_of(trial.loss),
            seconds=trial.outcome.seconds,
            weight=weights.get(trial, 0.0),
        )
        for trial in [*search.candidates, search.baseline]
    ]


def agreement(search: Search, selection: Selection) -> list[list[float]]:
    """The correlation between the members' errors, in the order of the leaderboard."""
    y, members = search.judge.y[:20_000], sorted(selection.members, key=_loss)
    classes = selection.predicted.shape[1]
    truth = np.eye(classes)[y] if classes > 1 else y[:, None]
    errors = np.array([(trial.outcome.predicted[:20_000] - truth).ravel() for trial in members])
    errors /= np.linalg.norm(errors, axis=1, keepdims=True) + 1e-300
    return (errors @ errors.T).round(3).tolist()


def ledger(search: Search, selection: Selection) -> list[Entry]:
    """A row for every technique."""
    book, rules = _Book(search, selection), search.rules
    own = [*rules.offered, *(c for cs in rules.forced.values() for c in cs), *book.shipped_choices]
    codes = [(t.stage, t.code) for t in techniques()] + [(choice.stage, choice.code) for choice in own]
    order = list(dict.fromkeys(stage for stage, _ in codes))
    codes = sorted(dict.fromkeys(codes), key=lambda key: order.index(key[0]))
    return [*map(book.join, JOINS), *(book.entry(stage, code) for stage, code in codes if stage != "merge")]


class _Book:
    def __init__(self, search: Search, selection: Selection) -> None:
        self.search, self.selection, self.rules = search, selection, search.rules
        self.shipped_choices = [choice for trial in selection.members for choice in trial.recipe.choices]
        self.shipped = {(choice.stage, choice.code) for choice in self.shipped_choices}
        self.shipped |= {("tune", t.proposal.code) for t in selection.members if t.proposal.stage == "tune"}
        self.in_lanes = {(c.stage, c.code) for lane in search.lanes for c in lane.best.recipe.chain}

    def join(self, kind: str) -> Entry:
        if kind not in self.search.brief.joins:
            return Entry(stage="merge", technique=kind, verdict="not_applicable", reason="none was asked for")
        found = self._comparisons("merge", kind)
        if not found:
            return Entry(stage="merge", technique=kind, verdict="forced", reason="asked for; not measured")
        brought = self.search.brief.joins[kind]
        if all(trial.recipe.withheld == brought for trial in self.selection.members):
            return self._measured(found[0]._replace(reason=f"{found[0].reason}; left out, since it hurts"), "no_gain")
        return self._measured(found[0], "forced")

    def entry(self, stage: str, code: str) -> Entry:
        forced = self.rules.is_forced(stage, code) or (not self.search.brief.explore and (stage, code) in self.shipped)
        verdict = next((v for v in self.selection.verdicts if (v.stage, v.code) == (stage, code)), None)
        if verdict:
            outcome = "forced" if forced else "kept" if verdict.kept else self._rejected(verdict.gain)
            return Entry(
                stage=stage,
                technique=code,
                verdict=outcome,
                reason=verdict.reason,
                seconds=verdict.seconds,
                **_figures(verdict.gain),
            )
        found = self._of_learner(stage, code) if stage in ("train", "ensemble") else self._comparisons(stage, code)
        if not found or (self.rules.obstacle(stage, code) and not any(c.adopted for c in found)):
            return self._unmeasured(stage, code, forced)
        kept = (stage, code) in self.in_lanes or (stage in ("train", "ensemble") and (stage, code) in self.shipped)
        if kept and stage != "tune" and not any(c.adopted for c in found):
            # One learner needs it, and the trial that it lost was with another.
            return self._unmeasured(stage, code, forced)
        if stage == "tune":
            telling = max(found, key=lambda comparison: comparison.gain.value)
            telling, kept = telling._replace(seconds=sum(c.seconds for c in found)), any(c.adopted for c in found)
        elif kept:
            # Its hardest test is the one that it passed most narrowly.
            telling = min([c for c in found if c.adopted] or found, key=lambda comparison: comparison.gain.value)
        else:
            telling = found[-1]
        if kept and (stage, code) not in self.shipped:
            telling = telling._replace(reason=f"{telling.reason}; the final blend has no member with it")
        elif not kept and (stage, code) in self.shipped:
            telling = telling._replace(reason=f"{telling.reason}; another learner in the blend uses it")
        return self._measured(telling, "forced" if forced else "kept" if kept else self._rejected(telling.gain))

    def _comparisons(self, stage: str, code: str) -> list[Comparison]:
        return [comparison for comparison in self.search.comparisons if comparison[:2] == (stage, code)]

    def _of_learner(self, stage: str, code: str) -> list[Comparison]:
        """Its best trial alone: against the baseline if it is in the model, or else against the best trial of all."""
        search = self.search
        own = [trial for trial in [*search.candidates, search.baseline] if trial.recipe.has(stage, code)]
        if not own:
            return []
        shares = [
            row.weight
            for row, t in zip(leaderboard(search, self.selection), search.candidates, strict=False)
            if t in own
        ]
        if (stage, code) in self.shipped:
            rival, reason = search.baseline, f"alone, against the baseline; {sum(shares):.0%} of the model"
        else:
            rival = search.candidates[0]
            reason = f"alone, against the best trial, of {rival.recipe.learner.code}"
        seconds = sum(trial.outcome.fit_seconds for trial in own)
        return [Comparison(stage, code, search.judge.gain(rival.score, own[0].score), seconds, reason, True)]

    def _rejected(self, gain: Estimate | None) -> Fate:
        return "inconclusive" if gain and gain.high > _REAL * abs(self.selection.score.loss) else "no_gain"

    def _measured(self, found: Comparison, verdict: Fate) -> Entry:
        return Entry(
            stage=found.stage,
            technique=found.code,
            verdict=verdict,
            reason=found.reason,
            seconds=found.seconds,
            **_figures(found.gain),
        )

    def _unmeasured(self, stage: str, code: str, forced: bool) -> Entry:
        verdict, reason = self._why(stage, code, forced)
        return Entry(stage=stage, technique=code, verdict=verdict, reason=reason)

    def _why(self, stage: str, code: str, forced: bool) -> tuple[Fate, str]:
        search, rules = self.search, self.rules
        if obstacle := rules.obstacle(stage, code):
            return "not_applicable", obstacle
        if failure := next((f for f in search.failures if (f.proposal.stage, f.proposal.code) == (stage, code)), None):
            return "out_of_time" if failure.out_of_time else "failed", failure.reason
        choice = rules.option(stage, code)
        if choice and stage == "train" and (misfit := rules.misfit(choice)):
            return "not_applicable", misfit
        if forced and (stage not in ("train", "tune") or (stage, code) in self.shipped):
            return "forced", "not measured"
        filled = any(
            c.technique.slot == "fill" for lane in search.lanes if lane.on_trees for c in lane.best.recipe.chain
        )
        if (stage, code) in self.shipped | self.in_lanes or (
            (stage, code) == ("impute", "native") and choice and not filled
        ):
            return "kept", "a default; not measured"
        if not search.brief.explore:
            return "not_applicable", "not in the recipe"
        if choice is None:
            return "not_applicable", "another is forced" if stage in rules.forced else "only on request"
        if search.exhausted or (stage == "ensemble" and choice.technique.slot == "combiner"):
            return "not_applicable", "none of the learners in use calls for it"
        return "out_of_time", "other experiments promised more"
