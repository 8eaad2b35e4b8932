"""The `retrain` flow: challenge the champion on today's data."""

from dataclasses import replace
from pathlib import Path

from honeflow.contest import carried_over, renewed
from honeflow.drift import drift_findings

from ..tasks import registry
from ..tasks.contest import Retrained, alone, challenge, conclude, inspect, is_unchanged, noting_failure
from ..tasks.data import audit, load, merge, pose
from ..tasks.finishing import crown, refit, register, summarise
from ..tasks.job import Job, open_job
from ..tasks.records import keep_results, record, stored_summary
from ..tasks.searching import run_search, timetable
from .hosted import hosted
from .prediction import score


@hosted
def retrain(
    name: str,
    data: list[str] | str | None = None,
    budget: float | None = None,
    predict: str | None = None,
    out: str | None = None,
    dask: str | None = None,
    started: float | None = None,
    as_of: str | None = None,
) -> Retrained:
    """Reread the model's sources, or `data`, and promote a challenger only on evidence.

    With `predict` and `out`, the champion afterwards scores that file. `as_of` replaces a fixed moment of prediction.
    """
    with alone(name):
        champion = registry.load_to_run(name)
        config = renewed(champion.model, data, budget, as_of)
        with open_job(config, "retrain", dask=dask, started=started) as job, noting_failure(job):
            result = _contest(job, champion)
    if predict and out:
        score(name, predict, Path(out))
    return result


def _contest(job: Job, champion: registry.Loaded) -> Retrained:
    past, tables = stored_summary(champion.run_id), load(job)
    if is_unchanged(job, champion.model, past):
        return conclude(job, "unchanged", "The data is the same as when it was last trained on or tried.", [])
    delivery = inspect(job, champion.model, past, merge(job, tables))
    del tables
    notes = carried_over(champion.model, job.config)
    if delivery.too_few:
        return conclude(job, "kept", delivery.too_few, [*drift_findings(delivery.shifts), *notes])
    problem = pose(job, delivery.dataset)
    found, own = audit(problem), champion.model.ensemble.blueprint.unsettled(job.config.force)
    search = run_search(job, problem, timetable(job, problem, refits=3), own.recipes)
    selection, test, ruling, judged = challenge(job, problem, search, delivery.met, past, own)
    found = found.model_copy(update={"findings": [*found.findings, *notes]})
    summary = summarise(job, problem, search, selection, test, found, delivery.shifts)
    if not ruling.promoted:
        return conclude(job, "kept", ruling.reason, summary.findings)
    keep_results(job, problem, selection, summary)
    model = refit(job, problem, search, selection, judged)
    # A budget for this one retrain is not handed on to every later one.
    model = replace(model, config=model.config.model_copy(update={"budget": champion.model.config.budget}))
    summary = record(job, problem, selection, register(job, model, summary, promote=True))
    summary = crown(job, summary, defending=champion.version)
    if summary.champion != summary.version:
        return conclude(job, "kept", "The champion was changed by hand meanwhile, and stays.", summary.findings)
    return conclude(job, "promoted", ruling.reason, summary.findings, summary.report)
