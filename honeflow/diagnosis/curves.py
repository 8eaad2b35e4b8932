"""How the model is right and wrong: the classic tables and curves, from out-of-fold predictions."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..metrics import confusion
from .evidence import Chart, Diagnosis, Evidence, Exhibit


def curves(evidence: Evidence) -> Diagnosis:
    if not evidence.classes:
        return Diagnosis(list(_residuals(evidence)))
    binary = _thresholds(evidence) if len(evidence.classes) == 2 else ()
    return Diagnosis([*_confusions(evidence), *binary, *_confidence(evidence)])


def _exhibit(key: str, title: str, caption: str, table: pd.DataFrame, chart: Chart | None = None) -> Exhibit:
    return Exhibit(key, "errors", title, caption, table, chart)


def _confusions(evidence: Evidence) -> Iterator[Exhibit]:
    classes = evidence.classes
    matrix = confusion(evidence.y, evidence.answers, None, len(classes)).astype(int)
    hits, true, guessed = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
    shown = np.sort(np.argsort(hits - true, kind="stable")[:30])
    names = [classes[i] for i in shown]
    table = pd.DataFrame(matrix[np.ix_(shown, shown)], columns=names)
    table.insert(0, "truth ", names)
    yield _exhibit(
        "confusion",
        "Which classes get confused",
        "Rows are the truth, and columns the prediction.",
        table,
        Chart("grid", "truth "),
    )
    figures = {
        "precision": hits / np.maximum(guessed, 1),
        "recall": hits / np.maximum(true, 1),
        "f1": 2 * hits / np.maximum(true + guessed, 1),
    }
    table = pd.DataFrame({"class": classes, "rows": true, **figures}).sort_values("f1")
    yield _exhibit("classes", "Each class", "The weakest first.", table)


def _thresholds(evidence: Evidence) -> Iterator[Exhibit]:
    scores, positive, label = evidence.predicted[:, 1], evidence.y == 1, evidence.classes[1]
    if positive.all() or not positive.any():
        return
    cuts = np.unique(np.concatenate([np.quantile(own, np.linspace(0, 1, 60)) for own in (scores, scores[positive])]))
    true, false = (len(own) - np.searchsorted(np.sort(own), cuts) for own in (scores[positive], scores[~positive]))
    table = pd.DataFrame(
        {
            "threshold": cuts,
            "recall": true / positive.sum(),
            "precision": true / (true + false),
            "f1": 2 * true / (true + false + positive.sum()),
            "false positive rate": false / (~positive).sum(),
        }
    )
    roc, recall = (
        Chart("lines", "false positive rate", ("recall",), diagonal=True),
        Chart("lines", "recall", ("precision",)),
    )
    yield _exhibit("roc", "ROC curve", "The further above the diagonal, the better the ranking.", table, roc)
    yield _exhibit(
        "precision_recall",
        "Precision against recall",
        f'What finding more of "{label}" costs in false alarms.',
        table,
        recall,
    )
    caption = f'The model answers "{label}" from a probability of {evidence.rule.threshold or 0.5:.2f}.'
    yield _exhibit(
        "threshold", "Moving the threshold", caption, table, Chart("lines", "threshold", ("precision", "recall", "f1"))
    )


def _bands(values: np.ndarray, count: int = 10) -> np.ndarray:
    return np.argsort(np.argsort(values, kind="stable")) * min(count, 1 + len(values) // 20) // len(values)


def _confidence(evidence: Evidence) -> Iterator[Exhibit]:
    predicted, binary = evidence.predicted, len(evidence.classes) == 2
    claimed, happened = (
        (predicted[:, 1], evidence.y == 1)
        if binary
        else (predicted.max(axis=1), predicted.argmax(axis=1) == evidence.y)
    )
    table = pd.DataFrame({"predicted probability": claimed, "observed rate": happened}).groupby(_bands(claimed)).mean()
    chart = Chart("lines", "predicted probability", ("observed rate",), diagonal=True)
    yield _exhibit("calibration", "Calibration", "On the diagonal, a probability means what it says.", table, chart)
    sure, right = predicted[np.arange(len(predicted)), evidence.answers], evidence.answers == evidence.y
    shares = {
        name: np.histogram(sure[own], 10, (0, 1))[0] / max(own.sum(), 1)
        for name, own in (("right", right), ("wrong", ~right))
    }
    table = pd.DataFrame({"probability of the answer": np.arange(0.05, 1, 0.1), **shares})
    chart = Chart("lines", "probability of the answer", ("right", "wrong"), "share of answers")
    yield _exhibit(
        "confidence",
        "Is it sure when it is wrong?",
        "Wrong answers far to the right point to wrong labels or a missing column.",
        table,
        chart,
    )


def _residuals(evidence: Evidence) -> Iterator[Exhibit]:
    table = pd.DataFrame(
        {"prediction": evidence.answers, "truth": evidence.y, "residual": evidence.y - evidence.answers}
    )
    some = table.iloc[:: 1 + len(table) // 1200]
    yield _exhibit(
        "truth",
        "Truth against prediction",
        "A perfect model lies on the diagonal.",
        some,
        Chart("dots", "prediction", ("truth",), diagonal=True),
    )
    yield _exhibit(
        "residuals",
        "Residuals",
        "Truth less prediction. A funnel suggests a relative metric, such as rmsle.",
        some,
        Chart("dots", "prediction", ("residual",)),
    )
    bands = table.groupby(_bands(evidence.answers))
    quantiles = {f"{share:.0%}": bands["residual"].quantile(share) for share in (0.05, 0.5, 0.95)}
    table = pd.DataFrame({"prediction": bands["prediction"].mean(), **quantiles})
    chart = Chart("lines", "prediction", tuple(quantiles), "residual")
    yield _exhibit(
        "residual_bands", "How far it misses", "Nine in ten misses lie between the outer lines.", table, chart
    )
