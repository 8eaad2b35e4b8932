"""The `diagnose` flow: what needs new fits, beside all that training already showed."""

from honeflow.config import load_config
from honeflow.diagnosis.overview import overview

from ..tasks import registry
from ..tasks.data import load, merge
from ..tasks.diagnosis import Diagnosed, learn, publish, rely, reopen, tally, vary
from ..tasks.job import open_job
from ..tasks.records import stored_summary
from .hosted import hosted


@hosted
def diagnose(
    name: str,
    annotated: str | None = None,
    budget: float = 60,
    version: int | None = None,
    started: float | None = None,
) -> Diagnosed:
    """Learning curves, validation curves and permutation importance, and a new report that holds them.

    `annotated` is the error sample with its category column filled in.
    """
    kinds = tally(annotated)
    model, _, run_id = registry.load_to_run(name, version)
    summary = stored_summary(run_id)
    with open_job(load_config(model.config, budget=budget), "diagnose", started=started) as job:
        study = reopen(job, model, summary, merge(job, load(job), model.joins))
        found = kinds + rely(study) + overview(study.evidence, summary) + learn(study) + vary(study)
        return publish(job, summary, found)
