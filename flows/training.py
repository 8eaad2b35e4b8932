"""The `train` flow: from the user's tables to a registered model and an honest score."""

from pathlib import Path
from typing import Any

from ..blueprint import Blueprint
from ..config import load_config
from ..summary import Summary
from ..tasks.data import audit, load, merge, split
from ..tasks.finishing import evaluate, refit, register
from ..tasks.job import open_job
from ..tasks.records import record
from ..tasks.searching import blend, run_search, timetable
from .hosted import hosted


@hosted
def train(
    config: Any = None,
    recipe: str | None = None,
    fresh: bool = False,
    promote: bool | None = None,
    dask: str | None = None,
    started: float | None = None,
    **settings: Any,
) -> Summary:
    """Search for a model, score it on sealed rows, refit it on all rows and register it.

    `config` is the path of a configuration file, and any of its keys may be given as a keyword instead.
    """
    prescribed = Blueprint.read(Path(recipe)) if recipe else None
    with open_job(load_config(config, **settings), "train", fresh=fresh, dask=dask, started=started) as job:
        merged = merge(job, load(job))
        problem, joins = split(job, merged), merged.plan
        del merged
        findings = audit(problem)
        recipes = prescribed.recipes if prescribed else ()
        search = run_search(job, problem, timetable(job, problem), {}, recipes, further=not prescribed)
        selection = blend(job, problem, search, prescribed)
        summary = evaluate(job, problem, search, selection, findings)
        model = refit(job, problem, search, selection, joins)
        summary = register(job, model, summary, promote)
        return record(job, problem, selection, summary)
