"""The `ensemble` techniques that combine finished trials, by their out-of-fold predictions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from scipy.optimize import nnls

from ..decision import logs
from ..learners.logits import fit_logits
from ..scoring import Judge
from ..technique import technique
from ..techniques.columns import CLASSIFICATION

if TYPE_CHECKING:
    from .trials import Trial

_LEAST_WEIGHT = 0.06
_LINEAR = ("linear", "ridge", "lasso", "elastic_net", "logistic", "lda")


def _kind(learner: str) -> str:
    return "linear" if learner in _LINEAR else learner


def shortlist(candidates: Sequence["Trial"], most: int = 10) -> list["Trial"]:
    """The best of each learner, and the next best of the leading ones."""
    seen: Counter[str] = Counter()
    places = []
    for rank, trial in enumerate(candidates):
        code = _kind(trial.recipe.learner.code)
        # Trials of one lane differ little; another entry of the portfolio differs more.
        twin = trial.proposal.stage != "train" and seen[code]
        behind = (trial.loss - candidates[0].loss) / (abs(candidates[0].loss) + 1e-12)
        places.append((behind + 0.04 * seen[code] + 0.1 * bool(twin) if seen[code] else behind / 2, rank))
        seen[code] += 1
    return [candidates[rank] for rank in sorted(rank for _, rank in sorted(places)[:most])]


class Mixture(NamedTuple):
    weights: np.ndarray
    offsets: Sequence[float] = ()


@dataclass(frozen=True)
class Pool:
    predictions: np.ndarray
    """Trials by rows by outputs."""
    learners: Sequence[str]
    slowness: np.ndarray
    """Each trial's share of the pool's time to predict."""
    judge: Judge
    settled: Mixture | None = None
    """Its blend, where that was chosen elsewhere."""

    @classmethod
    def of(cls, trials: Sequence["Trial"], judge: Judge) -> Self:
        seconds = np.array([trial.outcome.predict_seconds for trial in trials]) + 1e-9
        predictions = np.array([trial.outcome.predicted for trial in trials])
        return cls(predictions, [trial.recipe.learner.code for trial in trials], seconds / seconds.sum(), judge)

    def take(self, index: np.ndarray) -> Self:
        return type(self)(self.predictions[:, index], self.learners, self.slowness, self.judge.take(index))

    @cached_property
    def losses(self) -> np.ndarray:
        return np.array([self.judge.loss(predicted) for predicted in self.predictions])

    @cached_property
    def blended(self) -> Mixture:
        return self.settled or blend(self)


def single(pool: Pool) -> Mixture:
    return Mixture(np.eye(len(pool.losses))[pool.losses.argmin()])


@technique("ensemble", slot="combiner")
def blend(pool: Pool, rounds: int = 12) -> Mixture:
    """Greedy weighted selection; on few rows, hedged with the best trial of each learner that is not far behind."""
    y = pool.judge.y
    rows = min(len(y), 3 * np.bincount(y, minlength=2).min() + 1) if pool.predictions.shape[2] == 2 else len(y)
    weights, doubt = _greedy(pool, rounds), min(1.0, 1000 / rows)
    kinds = np.array([*map(_kind, pool.learners)])
    held = np.array([weights[kinds == kind].sum() for kind in kinds])
    weights += (doubt * _hedge(pool, kinds, 5 / rows**0.5) - held).clip(0)
    return Mixture(trimmed(weights / weights.sum()))


def trimmed(weights: np.ndarray) -> np.ndarray:
    """Without the members that would cost a refit and change next to nothing."""
    weights = weights * (weights >= min(_LEAST_WEIGHT, weights.max()))
    return weights / weights.sum()


def _hedge(pool: Pool, kinds: np.ndarray, noise: float) -> np.ndarray:
    """The least weight for each kind of learner. Few rows may lack the odd one on which the best goes far astray."""
    behind = (pool.losses - pool.losses.min()) / (abs(pool.losses.min()) + 1e-12)
    best = list({kinds[i]: i for i in np.argsort(-pool.losses)}.values())
    weights = np.zeros(len(kinds))
    weights[best] = (np.exp(-behind / noise) * (1.001 - pool.slowness) ** 2)[best]
    return weights / weights.sum()


def _greedy(pool: Pool, rounds: int) -> np.ndarray:
    """In each round, add the member that helps most."""
    counts = single(pool).weights
    total, best, lowest = np.tensordot(counts, pool.predictions, 1), counts.copy(), pool.losses.min()
    # A new member must pay for the time that it adds to every prediction.
    fees = abs(lowest) * (2e-4 + 1.5e-3 * pool.slowness)
    for size in range(2, rounds + 2):
        losses = np.array([pool.judge.loss((total + predicted) / size) for predicted in pool.predictions])
        losses += fees @ (counts > 0) + fees * (counts == 0) - fees[pool.losses.argmin()]
        chosen = losses.argmin()
        total += pool.predictions[chosen]
        counts[chosen] += 1
        if losses[chosen] < lowest:
            best, lowest = counts.copy(), losses[chosen]
    return best / best.sum()


@technique("ensemble", slot="combiner")
def soft_vote(pool: Pool, top: int = 4) -> Mixture:
    """The plain mean of the best trial of each of the `top` learners."""
    best = {pool.learners[i]: i for i in np.argsort(-pool.losses)}
    voters = sorted(best.values(), key=lambda i: pool.losses[i])[:top]
    return Mixture(np.isin(np.arange(len(pool.losses)), voters) / len(voters))


@technique("ensemble", needs=[CLASSIFICATION], slot="combiner")
def hard_vote(pool: Pool, top: int = 5) -> Mixture:
    """The same learners each cast one vote for a class."""
    return soft_vote(pool, top)


@technique("ensemble", slot="combiner")
def stacking(pool: Pool) -> Mixture:
    """A linear model with positive weights on the predictions of the blend's members."""
    members, judge = np.flatnonzero(pool.blended.weights), pool.judge
    predictions, weights = pool.predictions[members], np.zeros(len(pool.predictions))
    if predictions.shape[2] > 1:
        found, offsets = fit_logits(logs(predictions), judge.y, judge.weight, shrink=5.0)
    else:
        root = np.ones(len(judge.y)) if judge.weight is None else np.sqrt(judge.weight)
        columns = predictions[:, :, 0].T
        means, mean = np.average(columns, axis=0, weights=root**2), np.average(judge.y, weights=root**2)
        found = nnls((columns - means) * root[:, None], (judge.y - mean) * root)[0]
        offsets = np.array([mean - means @ found])
    weights[members] = found if found.any() else 1e-6
    return Mixture(weights, offsets.tolist())
