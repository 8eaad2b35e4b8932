"""The time of each command and interface, on a small and a large input.

python benchmarks/speed.py DATA_FOLDER
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

import httpx
import pandas as pd
from harness import HONEFLOW, enter_scratch, honeflow, row, timed, train
from scale import synthetic

from honeflow import HoneClassifier
from honeflow.home import switch_off_telemetry

DATA = Path(sys.argv[1]).resolve()
switch_off_telemetry()


def typical(work: Callable[[], object], repeats: int = 30) -> float:
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return median(seconds)


with enter_scratch():
    adult = DATA / "adult/data.csv"
    rows = pd.read_csv(adult, skipinitialspace=True)
    rows.head(1000).to_csv("small.csv", index=False), pd.concat([rows] * 10).to_csv("large.csv", index=False)
    synthetic(1_000_000, 19).to_csv("million.csv", index=False)
    row("`--help`", f"{typical(lambda: honeflow('--help'), 5):.2f} s")
    row("`check`, adult", f"{honeflow('check', adult, '--target', 'income').seconds:.1f} s")
    row("`check`, a million rows of 20 columns", f"{honeflow('check', 'million.csv', '--target', 'y').seconds:.1f} s")
    row(
        "`train` with no time to search, first run",
        f"{train(data='small.csv', target='income', budget=1).seconds:.1f} s",
    )
    row("The same, warm", f"{train(data='small.csv', target='income', budget=1).seconds:.1f} s")
    before = os.times()
    run = train(data=adult, target="income", budget=30)
    busy = sum(os.times()[2:4]) - sum(before[2:4])
    row("`train`, adult, `--budget 30`", f"{run.seconds:.1f} s, {busy / run.seconds:.2f} cores busy")
    row("`retrain`, unchanged", f"{honeflow('retrain', 'm').seconds:.1f} s")
    row("`predict`, 1,000 rows", f"{honeflow('predict', 'm', 'small.csv', '--out', 'p.csv').seconds:.1f} s")
    row("`predict`, 325,610 rows", f"{honeflow('predict', 'm', 'large.csv', '--out', 'p.csv').seconds:.1f} s")

    X, y = rows.drop(columns="income"), rows["income"]
    for size in (1000, len(rows)):
        estimator = HoneClassifier(budget=20)
        row(
            f"`HoneClassifier(budget=20).fit`, {size:,} rows",
            f"{typical(partial(estimator.fit, X[:size], y[:size]), 1):.1f} s",
        )
    row(
        "Its `predict`: one row; all",
        f"{1000 * typical(lambda: estimator.predict(X[:1])):.0f} ms; {typical(lambda: estimator.predict(X), 3):.2f} s",
    )
    flow = "from honeflow.flows import train; train('small.csv', target='income', name='flow', budget=1)"
    row("The `train` flow in a script, with no time to search", f"{timed(sys.executable, '-c', flow).seconds:.1f} s")
    row("`evaluate`, 32,561 rows", f"{honeflow('evaluate', 'flow', adult).seconds:.1f} s")
    row("`diagnose --budget 30`", f"{honeflow('diagnose', 'm', '--budget', 30).seconds:.1f} s")
    row("`models`", f"{honeflow('models').seconds:.1f} s")

    import mlflow

    mlflow.set_tracking_uri("sqlite:///.honeflow/mlflow.db")
    model, one = mlflow.pyfunc.load_model("models:/m@champion"), rows.head(1)
    row("MLflow model, one row", f"{1000 * typical(lambda: model.predict(one)):.0f} ms")
    row("MLflow model, in a batch", f"{len(rows) / typical(lambda: model.predict(rows), 3):,.0f} rows a second")
    with subprocess.Popen([HONEFLOW, "serve", "m", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        address = next(word for word in server.stdout.readline().split() if word.startswith("http")).rstrip(".")
        with httpx.Client(trust_env=False, timeout=60) as client, ExitStack() as stack:
            stack.callback(server.terminate)
            for size in (1, 10_000):
                body = {"dataframe_records": json.loads(rows.head(size).to_json(orient="records"))}
                seconds = typical(lambda body=body: client.post(address, json=body).raise_for_status(), 30)
                row(f"HTTP, {size:,} at a time", f"{1000 * seconds:.0f} ms")
