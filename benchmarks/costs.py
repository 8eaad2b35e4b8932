"""Each technique's real time for one fit, beside the estimate by which the search decides whether to start it.

python benchmarks/costs.py ROWS [ROWS ...]
"""

import sys

import numpy as np
import pandas as pd
from harness import row
from scale import synthetic
from threadpoolctl import threadpool_limits

from honeflow.config import load_config
from honeflow.lab import Lab, Order
from honeflow.problem import Problem
from honeflow.recipe import Choice, Recipe
from honeflow.search.folds import size_of
from honeflow.search.rules import Rules
from honeflow.tables.dataset import build_dataset
from honeflow.tables.loading import Table, Tables
from honeflow.tables.merging import merge
from honeflow.technique import PREPARATION, Technique
from honeflow.workers import Workers


def problem(rows: int, text: bool) -> Problem:
    random, table = np.random.default_rng(0), synthetic(rows, 16)
    table = table.assign(y=table["y"] > 3, x1=table["x1"].mask(table["x2"] > 1), x3=np.exp(2 * table["x3"]))
    table["shop"], table["code"] = np.char.add("s", random.integers(0, 60, rows).astype(str)), np.arange(rows) % 30
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 365, rows), "D")
    if text:
        table["note"] = [" ".join(f"word{n}" for n in words) for words in random.zipf(1.3, (rows, 10)) % 20_000]
    config = load_config(target="y", validation="holdout")
    return Problem(build_dataset(merge(Tables(Table(table, "table")), config), config), config, 1)


def seconds(entry: Technique, lab: Lab, rules: Rules) -> tuple[float, float]:
    """The estimate and the real time. A learner that can stop early is allowed its estimate."""
    choice = Choice(entry.stage, entry.code)
    learner = Choice("train", "lightgbm" if entry.family in ("boosted", "trees") else "logistic")
    recipe = rules.complete(Recipe((learner,)).plus(choice))
    estimate = entry.cost(size_of(lab.rows.take(lab.splits[0].train)))
    if entry.stage == "train":
        return estimate, lab.run(Order(recipe, estimate)).fit_seconds
    return estimate, lab.prepare(recipe.chain[: recipe.chain.index(choice) + 1]).seconds[-1]


with threadpool_limits(1):
    for rows in map(int, sys.argv[1:]):
        measured = []
        for stage in (*PREPARATION, "train"):
            posed = problem(rows, text=stage == "text")
            lab, rules = Lab(posed.rows, posed.splits, Workers(), 0, "roc_auc"), Rules(posed.config, posed.rows)
            size = size_of(posed.rows)
            for entry in (choice.technique for choice in rules.options(stage)):
                if entry.cost(size) < 10:
                    measured.append((entry.code, *seconds(entry, lab, rules)))
        table = pd.DataFrame(measured, columns=["code", "estimate", "real"]).eval("over = real - estimate")
        worst = ", ".join(
            f"{t.code} {t.real:.2f} s for {t.estimate:.2f}" for t in table.nlargest(8, "over").itertuples()
        )
        row(f"{rows:,}", len(table), f"×{(table['real'] / table['estimate']).median():.1f}", worst)
