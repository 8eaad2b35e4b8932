"""Tables and shortcuts that several test modules use."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_info

from honeflow.config import load_config
from honeflow.lab import Lab
from honeflow.model import Model
from honeflow.problem import Problem
from honeflow.search.loop import explore
from honeflow.search.refit import refit
from honeflow.search.search import Search
from honeflow.search.selection import select
from honeflow.search.timetable import Timetable
from honeflow.tables.dataset import build_dataset
from honeflow.tables.loading import Table, Tables
from honeflow.tables.merging import merge
from honeflow.workers import Workers

ROOT = Path(__file__).parents[1]
HONEFLOW = str(Path(sys.executable).with_name("honeflow"))
QUICK = {
    "force": {
        "train": "logistic",
        **dict.fromkeys(("construct", "outliers", "select", "reduce", "resample", "tune"), "none"),
        "scale": "standard",
        "impute": "median",
        "encode": "one_hot",
    },
    "folds": 3,
}
"""Settings that leave the search nothing to try."""


def customers(size=600, seed=0):
    """A binary target that follows `a`, `b` and `plan`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(size, 3)).round(4), columns=["a", "b", "c"])
    frame["plan"] = random.choice(["basic", "plus", "pro"], size)
    risk = 2 * frame["a"] - frame["b"] + (frame["plan"] == "basic") - 1
    frame["y"] = np.where(random.random(size) < 1 / (1 + np.exp(-risk)), "yes", "no")
    frame.loc[random.random(size) < 0.05, "c"] = np.nan
    return frame


def dataset_of(frame, **settings):
    config = load_config(**{"target": "y"} | settings)
    return build_dataset(merge(Tables(Table(frame, "table.csv")), config), config), config


def problem_of(frame, **settings):
    return Problem(*dataset_of(frame, **settings), cores=1)


def lab_of(problem, splits=None):
    return Lab(problem.rows, problem.splits if splits is None else splits, Workers(), 0, problem.metric.name)


def searched(problem, seconds=60.0, recipes=()):
    timetable = Timetable(problem.rows, problem.splits, len(problem.dataset.y), 1, seconds, time.monotonic() + seconds)
    brief = problem.brief(recipes, explore=not recipes)
    explore(search := Search(brief, timetable), lab_of(problem))
    return search, select(search)


def model_of(problem, selection):
    ensemble = refit(selection, Lab(problem.everything, [], Workers(), 0, problem.metric.name))
    return Model.of(problem, ensemble, selection.predicted)


def cli(*arguments, cwd=None, status=0, env=None):
    done = subprocess.run(
        [HONEFLOW, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return json.loads(done.stdout) if "--json" in arguments and not status else done.stdout + done.stderr


def eventually(condition, seconds=90):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.1)
    return result


def misbehave(how, seconds, threads):
    """A job for a worker process."""
    hoard = np.ones(2**27) if how == "hoard" else None
    if how == "crash":
        os._exit(9)
    time.sleep(60 * (how != "fine"))
    return hoard or "done"


def thread_limits(seconds, threads):
    """A job for a worker process."""
    return threads, {pool["num_threads"] for pool in threadpool_info()}
