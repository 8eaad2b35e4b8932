"""Labels that may be wrong."""

import numpy as np

from ..audit.checks import conflicting
from ..findings import Finding
from .evidence import Diagnosis, Evidence, Exhibit

FILE = "label_suspects.csv"
_HOW = f"fill in its correction column, save it beside your configuration, and set `corrections: {FILE}`."


def suspects(evidence: Evidence) -> Diagnosis:
    predicted, y = evidence.predicted, evidence.y
    if evidence.classes:
        doubt = 1 - predicted[np.arange(len(y)), y]
        likely = doubt > 0.5
    else:
        misses = np.abs(predicted[:, 0] - y)
        doubt = misses / (np.median(misses) or 1)
        likely = doubt > 5
    order = np.argsort(-doubt, kind="stable")[: int(np.clip(likely.sum(), 100, 2000))]
    twin = np.isin(evidence.rows[order], conflicting(evidence.problem.dataset))
    listing = evidence.listing(order, {"doubt": doubt[order].round(4), "twin_disagrees": twin, "correction": ""})
    how = "the probability that the model gives to other labels" if evidence.classes else "the miss, in median misses"
    caption = f"Doubt is {how}. All are in {FILE}: {_HOW}"
    exhibit = Exhibit("label_suspects", "errors", "Labels that may be wrong", caption, listing.iloc[:10, :4])
    return Diagnosis([exhibit], _noise(evidence) if evidence.classes else [], {FILE: listing})


def _noise(evidence: Evidence) -> list[Finding]:
    """Honest uncertainty fades as the model grows surer. Flipped labels leave a floor of errors that does not."""
    guess, sure = evidence.predicted.argmax(axis=1), evidence.predicted.max(axis=1)
    wrong = guess != evidence.y
    thirds = [np.array_split(np.flatnonzero(guess == c)[np.argsort(-sure[guess == c])], 3) for c in np.unique(guess)]
    surest, middle, least = (np.concatenate(parts) for parts in zip(*thirds, strict=True))
    each = [wrong[parts[0]].mean() for parts in thirds if len(parts[0]) >= 15]
    floor = wrong[surest].mean()
    level = floor >= 0.5 * wrong[middle].mean() and floor >= 0.08 * wrong[least].mean()
    if len(each) < 2 or wrong[surest].sum() < 6 or not (level and floor >= 0.015 and sorted(each)[1] <= 0.2):
        return []
    return [
        Finding(
            code="label_noise",
            columns=(evidence.problem.config.target,),
            message=f"About {floor:.1%} of the labels look wrong: "
            "that many disagree with the model even where it is surest.",
            remedy=f"Go through {FILE}, beside the report: {_HOW}",
            weight=min(0.45, 0.1 + float(floor / wrong.mean()) / 2),
        )
    ]
