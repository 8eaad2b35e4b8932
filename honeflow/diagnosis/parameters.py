"""Validation curves: which value for the parameters that matter most."""

import json

import pandas as pd

from ..findings import Finding
from ..lab import Lab, Order
from ..scoring import Judge, Score
from ..wording import number
from ..workers import OutOfTimeError
from .evidence import Chart, Diagnosis, Exhibit


def validation_curves(lab: Lab, judge: Judge, order: Order, start: Score) -> Diagnosis:
    learner, diagnosis, metric = order.recipe.learner, Diagnosis(), judge.metric
    for name, values in list(learner.technique.space.items())[:2]:
        scores = {}
        for value in values:
            try:
                scores[value] = judge.score(
                    lab.run(order._replace(recipe=order.recipe.tuned(**{name: value}))).predicted
                )
            except OutOfTimeError:
                break
        if len(scores) < 3:
            break
        best = min(scores.values(), key=lambda score: score.loss)
        near = [value for value, score in scores.items() if not judge.is_gain(score, best)]
        grid = f"`force: {{tune: {{grid: {{{name}: {json.dumps(near)}}}}}}}`"
        table = pd.DataFrame(
            {name: [str(value) for value in scores], "validation": [metric.value_of(s.loss) for s in scores.values()]}
        )
        chart = Chart("lines", name, ("validation",), metric.name)
        caption = f"For {learner.code}. A grid need only hold {', '.join(map(str, near))}."
        diagnosis.exhibits.append(Exhibit(f"validation_{name}", "rows", f"Which {name}?", caption, table, chart))
        if (gain := judge.gain(start, best)).low > 0:
            message = (
                f"Another {name} improves {learner.code} by {number(gain.value)} of {metric.name} on the "
                "validation folds."
            )
            diagnosis.findings.append(
                Finding(
                    code="parameter",
                    message=message,
                    remedy=f"Try {grid}.",
                    weight=min(0.08, gain.value / (abs(start.loss) + 1e-12)),
                )
            )
    return diagnosis
