"""Whether intervals cover what they say, and twice the rows gain what the learning curve promises.

python benchmarks/promises.py DATA_FOLDER
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from compare import split
from harness import enter_scratch, honeflow, row, train

from honeflow.config import load_config
from honeflow.diagnosis import learning
from honeflow.lab import Lab, Order
from honeflow.problem import Problem
from honeflow.scoring import Judge
from honeflow.search.portfolio import openers
from honeflow.search.rules import Rules
from honeflow.tables.dataset import build_dataset
from honeflow.tables.loading import Table, Tables
from honeflow.tables.merging import merge
from honeflow.workers import Workers

DATA = Path(sys.argv[1]).resolve()
CASES = {case["name"]: case for case in json.loads(Path(__file__).with_name("suite.json").read_text())}


def coverage(name: str) -> None:
    known, new = split(CASES[name], DATA, 0)
    known.to_csv("train.csv", index=False), new.to_csv("test.csv", index=False)
    train(data="train.csv", target=CASES[name]["target"], budget=25)
    honeflow("predict", "m", "test.csv", "--out", "p.csv")
    table = pd.read_csv("p.csv")
    row(name, f"{table[CASES[name]['target']].between(table['lower'], table['upper']).mean():.1%}")


def doubling(name: str) -> None:
    """The curve is drawn on half of each fold's training rows, and the other half then shows the real gain."""
    config = load_config(target=CASES[name]["target"], task=CASES[name]["task"], folds=5)
    table = Table(split(CASES[name], DATA, 0)[0].reset_index(drop=True), name)
    problem = Problem(build_dataset(merge(Tables(table), config), config), config, 2)
    rows, order = problem.rows, Order(openers(Rules(config, problem.rows))[0])
    judge = Judge.of_folds(problem.metric, rows, problem.splits)

    def lab(splits: list) -> Lab:
        return Lab(rows, splits, Workers(2), 0, problem.metric.name)

    halves = [learning.thinned(rows.layout, fold, 0.5, 99) for fold in problem.splits]
    points = [*learning.learning_curve(rows, halves, lab, judge, order), learning.measure(lab(halves), judge, order)]
    losses = [point.validation.loss for point in points]
    promised = learning.gain_from_doubling([point.rows for point in points], losses, points[-1].rows)
    real = losses[-1] - learning.measure(lab(problem.splits), judge, order).validation.loss
    row(name, *(f"{share:.1%}" for share in np.array([promised, real]) / losses[-1]))


with enter_scratch():
    for name in ("california_housing", "diamonds"):
        coverage(name)
    for name in ("adult", "telco_churn", "concrete", "california_housing", "wine_white"):
        doubling(name)
