"""How each stage's time and memory grow with ten times the rows, for one fixed recipe.

python benchmarks/stages.py ROWS
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from harness import enter_scratch, row, train
from scale import synthetic

RECIPE = """
members:
- recipe: {impute: median, encode: target, scale: standard, select: p_value, resample: class_weight,
           train: {lightgbm: {rounds: 100}}}
"""


def write_tables(rows: int) -> None:
    random, table = np.random.default_rng(0), synthetic(rows, 16)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 365, rows), "D")
    shops = np.char.add("shop ", random.integers(0, 500, rows).astype(str))
    table = table.assign(y=table["y"] > 2, x1=table["x1"].mask(table["x2"] > 1), shop=shops, day=days, key=range(rows))
    table.to_csv("main.csv", index=False)
    orders = {"key": random.integers(0, rows, rows), "placed": days[::-1], "amount": random.gamma(2, 9, rows).round(2)}
    pd.DataFrame(orders).to_csv("orders.csv", index=False)


def measure(rows: int) -> pd.DataFrame:
    """Each stage's seconds, from Prefect's records, and the most memory in use during it."""
    write_tables(rows)
    join = {"data": "orders.csv", "keys": "key", "kind": "aggregate"}
    settings = {"data": "main.csv", "target": "y", "as_of": "day", "joins": [join], "validation": "holdout"}
    run = train("--recipe", "recipe.yaml", watch_memory=True, **settings)
    latest = "SELECT id FROM flow_run ORDER BY created DESC LIMIT 1"
    with closing(sqlite3.connect(".honeflow/prefect/prefect.db")) as database:
        tasks = pd.read_sql(f"SELECT * FROM task_run WHERE flow_run_id = ({latest}) ORDER BY start_time", database)
    start, end = (pd.to_datetime(tasks[key]).map(pd.Timestamp.timestamp) for key in ("start_time", "end_time"))
    moments, memory = np.array(run.memory).T
    peaks = [memory[(moments > a - 0.6) & (moments < b + 0.6)].max(initial=0) for a, b in zip(start, end, strict=True)]
    stages = pd.DataFrame({"seconds": end - start, "peak": peaks}).groupby(
        tasks["name"].str.rpartition("-")[0], sort=False
    )
    return stages.agg({"seconds": "sum", "peak": "max"})


with enter_scratch():
    Path("recipe.yaml").write_text(RECIPE)
    measure(1000)
    small, large = measure(int(sys.argv[1])), measure(10 * int(sys.argv[1]))
    for stage, (time, memory) in (large / small).iterrows():
        row(stage, f"{large['seconds'][stage]:.1f} s", f"×{time:.1f}", f"×{memory:.1f}")
