"""What the model relies on, by original column."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..fitting import Pipeline
from ..learners.linear import Linear
from ..metrics import Metric
from ..rows import Rows
from ..scoring import Judge
from ..steps import replay
from .evidence import Chart, Diagnosis, Exhibit


def importance(
    pipelines: Sequence[Pipeline], held: Sequence[Rows], metric: Metric, about: str, deadline: float
) -> Diagnosis:
    """The loss that shuffling each column adds, on rows that each fold's model has not seen."""
    held = [rows.sample(4000 // len(held)) for rows in held]
    weight = (
        None if held[0].weight is None else np.concatenate([rows.weight for rows in held if rows.weight is not None])
    )
    judge = Judge(metric, y := np.concatenate([rows.y for rows in held]), weight, np.zeros(len(y), dtype=int))
    random = np.random.default_rng(0)

    def loss(name: str | None) -> float:
        parts = []
        for pipeline, rows in zip(pipelines, held, strict=True):
            order = random.permutation(len(rows))
            columns, texts = (
                {k: v[order] if k == name else v for k, v in own.items()} for own in (rows.columns, rows.texts)
            )
            parts.append(pipeline.predict(replace(rows, columns=columns, texts=texts).unlabelled()))
        return judge.loss(np.vstack(parts))

    names, intact, costs = [*held[0].texts, *held[0].columns], loss(None), {}
    for name in names:
        if time.monotonic() < deadline:
            costs[name] = loss(name) - intact
    if not costs:
        return Diagnosis()
    table = pd.DataFrame({"column": list(costs), "loss when shuffled": list(costs.values())}).sort_values(
        "loss when shuffled", ascending=False
    )
    caption = (
        f"How much worse the {metric.name} of {about} gets when one column is shuffled. "
        "Columns that repeat each other hide each other."
    )
    caption += f" There was time for {len(costs)} of {len(names)} columns." * (len(costs) < len(names))
    return Diagnosis(
        [
            Exhibit(
                "importance",
                "columns",
                "What it relies on",
                caption,
                table,
                Chart("bars", "column", ("loss when shuffled",)),
            )
        ]
    )


def coefficients(pipeline: Pipeline, rows: Rows, classes: Sequence[str]) -> Diagnosis:
    if not isinstance(linear := pipeline.predictor, Linear) or not len(linear.weights):
        return Diagnosis()
    rows = replay([step for steps in pipeline.stages for step in steps], rows.sample(2))
    names = list(rows.columns)
    weights, intercepts = linear.per_column(rows), linear.intercept
    outputs = list(classes[-weights.shape[1] :]) if len(classes) > 2 else ["coefficient"]
    table = pd.DataFrame(np.vstack([intercepts, weights]), columns=outputs).iloc[:, :8]
    table.insert(0, "term ", ["(intercept)", *names])
    order = np.append(0, 1 + np.argsort(-np.abs(weights).max(axis=1)))
    caption = "Of the linear member, on the columns as it sees them, which are scaled unless `scale` is none."
    return Diagnosis([Exhibit("coefficients", "columns", "Coefficients", caption, table.iloc[order])])
