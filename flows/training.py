"""The `train` flow: from the user's tables to a registered model and an honest score."""

from pathlib import Path
from typing import Any

from honeflow.blueprint import Blueprint
from honeflow.config import load_config
from honeflow.summary import Summary

from ..tasks.data import audit, load, look_forward, merge, split
from ..tasks.finishing import crown, evaluate, refit, register, summarise
from ..tasks.job import open_job
from ..tasks.records import keep_results, record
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

    `config` is the path of a configuration file, or else the data: a path or a data frame. Any key of the
    configuration may be given as a keyword.
    """
    if isinstance(config, str | Path) and Path(config).suffix.lower() not in (".yaml", ".yml"):
        config, settings = None, {"data": config} | settings
    prescribed = Blueprint.read(Path(recipe)) if recipe else None
    with open_job(load_config(config, **settings), "train", fresh=fresh, dask=dask, started=started) as job:
        problem = split(job, merge(job, load(job)), bool(prescribed))
        found = look_forward(job, problem, audit(problem))
        recipes = prescribed.recipes if prescribed else ()
        search = run_search(job, problem, timetable(job, problem), recipes, further=not prescribed)
        selection = blend(job, problem, search, prescribed)
        summary = summarise(job, problem, search, selection, evaluate(job, problem, search, selection), found)
        keep_results(job, problem, selection, summary)
        summary = register(job, refit(job, problem, search, selection), summary, promote)
        return crown(job, record(job, problem, selection, summary))
