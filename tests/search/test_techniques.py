"""One contract for every entry in the technique table: a technique is tested by being there."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import model_of, problem_of, searched

from honeflow import saving
from honeflow.catalogue import techniques
from honeflow.problem import Problem
from honeflow.recipe import Choice, Recipe
from honeflow.search.rules import Rules
from honeflow.technique import PREPARATION

PARAMETERS = {
    "sample": {"size": 200},
    "without": {"columns": ["b"]},
    "derived": {"ratio": "a / b"},
    "lags": {"known_after": 2},
    "ordered": {"size": ["small", "medium", "large"]},
    "mlp": {"epochs": 3},
    "catboost": {"rounds": 10},
    "random_forest": {"trees": 10},
    "extra_trees": {"trees": 10},
    "bagging": {"copies": 2},
}


@cache
def table(task, wide=False):
    random, size = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {"a": random.normal(size=size), "b": random.lognormal(0, 1.5, size), "c": random.normal(size=size)}
    )
    frame["shop"] = random.choice(np.arange(100, 900, 40), size)
    frame["size"] = random.choice(["small", "medium", "large", None], size)
    frame["colour"] = random.choice(["red", "green", "blue"], size)
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(size) * 4, "D")
    for name in ("note", "title"):
        frame[name] = [
            " ".join(random.choice(["late", "parcels", "thanks", "broken", "refund", "quickly"], 5))
            for _ in range(size)
        ]
    if wide:
        frame = frame.join(pd.DataFrame(random.normal(size=(size, 60))).add_prefix("noise"))
    score = frame["a"] + random.normal(size=size)
    frame.loc[::9, "c"] = np.nan
    frame["y"] = {
        "regression": np.exp(score),
        "binary": score.rank() > 290,
        "multiclass": np.digitize(score, [0, 1.7]),
    }[task]
    if task == "binary":
        frame["y"] = np.arange(size) % 24 == 0
    return frame


@cache
def base(task, wide):
    return problem_of(table(task, wide), time="day", folds=2)


def cases():
    for entry in techniques():
        tasks = [t for t in ("binary", "multiclass", "regression") if not entry.obstacle(base(t, entry.early).rows)]
        assert tasks, f"the test table gives {entry.code} nothing to do"
        for task in tasks if entry.stage == "train" else {tasks[0], tasks[-1]}:
            yield pytest.param(entry, task, id=f"{entry.stage}-{entry.code}-{task}")


@pytest.mark.parametrize(("entry", "task"), sorted(cases(), key=lambda case: case.id))
def test_fits_saves_loads_and_predicts(entry, task, tmp_path):
    choice, simple = (
        Choice(entry.stage, entry.code, PARAMETERS.get(entry.code, {})),
        "ridge" if task == "regression" else "logistic",
    )
    problem = base(task, entry.early)
    if entry.stage in (*PREPARATION, "train") or entry.slot == "wrapper":
        learner = (
            "tree" if entry.stage == "ensemble" else "lightgbm" if entry.family in ("boosted", "trees") else simple
        )
        recipe = Rules(problem.config, problem.rows).complete(Recipe().plus(Choice("train", learner), choice))
        _, selection = searched(problem, recipes=[recipe])
    else:
        force = dict.fromkeys(("text", "construct", "outliers", "select", "reduce", "resample", "tune"), "none")
        force |= {
            "train": [simple, "tree"],
            "impute": "median",
            "encode": "one_hot",
            "scale": "standard",
            entry.stage: entry.code,
        }
        problem = Problem(problem.dataset, problem.config.model_copy(update={"force": force}), 1)
        search, selection = searched(problem, 2.5)
        assert entry.code in {
            *(t.proposal.code for t in search.trials),
            *(verdict.code for verdict in selection.verdicts),
        }
    model, rows = model_of(problem, selection), table(task, entry.early).tail(30)
    saving.save(model, tmp_path / "model", tmp_path)
    loaded = saving.load(tmp_path / "model")
    batch = loaded.predict(rows)
    pd.testing.assert_frame_equal(batch, model.predict(rows))
    pd.testing.assert_frame_equal(loaded.predict(rows.iloc[[3]]), batch.iloc[[3]], rtol=1e-4, atol=1e-5)
    assert np.isfinite(batch.select_dtypes("float")).all(axis=None)
