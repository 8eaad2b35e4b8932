"""What the search did, as exhibits, and what its record suggests."""

from collections.abc import Iterator

import pandas as pd

from ..findings import Finding
from ..summary import Summary
from ..wording import number
from .evidence import Chart, Diagnosis, Exhibit


def journey(summary: Summary) -> Diagnosis:
    members = [row for row in summary.leaderboard if row.weight]
    stages = pd.DataFrame([census.model_dump() for census in summary.stages])
    caption = "One fold's training rows after each step of the heaviest member; blanks are a share of the cells."
    exhibits = [Exhibit("stages", "data", "What each stage left", caption, stages)]
    if len(summary.agreement) > 1:
        names = [f"{i}. {row.learner}" for i, row in enumerate(members, 1)]
        table = pd.DataFrame(summary.agreement, columns=names)
        table.insert(0, "member", names)
        caption = "The correlation of their errors. A blend gains most from members that err differently."
        exhibits.append(
            Exhibit("agreement", "search", "How far the members agree", caption, table, Chart("grid", "member"))
        )
    if summary.drift:
        table = pd.DataFrame({"column": list(summary.drift), "share moved": list(summary.drift.values())}).head(12)
        caption = "The new rows against those that the previous champion was trained on."
        exhibits.append(Exhibit("drift", "data", "Drift", caption, table, Chart("bars", "column", ("share moved",))))
    return Diagnosis(exhibits, [*_losses(summary), *_leads(summary)])


def _losses(summary: Summary) -> Iterator[Finding]:
    for before, after in zip(summary.stages, summary.stages[1:], strict=False):
        blanked = after.blanks - before.blanks if after.columns <= before.columns else 0
        dropped = 1 - after.rows / before.rows if after.stage not in ("merge", "resample") else 0
        if (lost := max(blanked, dropped)) > 0.1:
            what = (
                "blanks out another {:.0%} of the cells" if blanked > dropped else "drops {:.0%} of the training rows"
            )
            yield Finding(
                code="data_loss",
                message=f"The step {after.stage}: {after.technique} {what.format(lost)}.",
                remedy=f"Try it without: `forbid: {{{after.stage}: [{after.technique}]}}`, in place of any `force`.",
                weight=min(0.9, 0.3 + lost),
            )


def _leads(summary: Summary) -> Iterator[Finding]:
    """What the ledger leaves open."""
    test = summary.test
    loss = abs(1 - summary.validation if summary.higher_is_better else summary.validation) + 1e-9
    if not summary.beats_baseline:
        message = f"The model is not clearly better than the baseline of {number(summary.baseline)}."
        yield Finding(
            code="no_signal",
            message=message,
            remedy="Add columns that bear on the target, or more rows; --join brings in side tables.",
            weight=0.25,
        )
    if (test.low - summary.validation if summary.higher_is_better else summary.validation - test.high) > 0.02 * loss:
        message = (
            f"The test score is clearly better than the validation score of {number(summary.validation)}: "
            "the test rows may be easy ones."
        )
        yield Finding(code="lucky_test", message=message, remedy="Expect a score between the two.", weight=0.05)
    harmful = [
        e for e in summary.ledger if e.verdict == "forced" and e.stage != "train" and e.high is not None and e.high < 0
    ]
    for entry in harmful:
        message = (
            f"You asked for {entry.stage}: {entry.technique}, "
            f"and it costs {number(-(entry.gain or 0))} of {summary.metric}."
        )
        yield Finding(
            code="harmful_step",
            message=message,
            remedy="Try the configuration without it.",
            weight=min(0.29, -(entry.gain or 0) / loss),
        )
    if untried := [entry.technique for entry in summary.ledger if entry.verdict == "out_of_time"]:
        message = f"{len(untried)} techniques were not tried for lack of time, among them {', '.join(untried[:3])}."
        yield Finding(
            code="more_time",
            message=message,
            remedy=f"Try --budget {round(4 * summary.seconds + 30, -1):g}",
            weight=0.012,
        )
    hopeful = [
        e
        for e in summary.ledger
        if e.verdict == "inconclusive" and (e.gain or 0) > 0 and e.stage not in ("train", "tune", "decide")
    ]
    if best := max(hopeful, key=lambda entry: entry.gain or 0, default=None):
        message = f"{best.stage}: {best.technique} gained {number(best.gain or 0)}, too little to tell from chance."
        yield Finding(
            code="inconclusive",
            message=message,
            remedy="`repeats: 3` draws the folds again and narrows the interval.",
            weight=min(0.03, (best.gain or 0) / loss),
        )
