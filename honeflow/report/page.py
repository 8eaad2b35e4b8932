"""The report as one self-contained page, with each figure and table beside it as a file."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ..diagnosis.evidence import Diagnosis
from ..findings import Finding, next_steps
from ..summary import Summary
from ..tables.writing import write
from ..wording import number
from . import charts


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else number(value)
    return f"{value:,}" if type(value) is int else str(value)[:200]


def _prose(text: str) -> Markup:
    """Text between backticks as code."""
    return Markup("").join(
        Markup("<code>{}</code>").format(part) if i % 2 else part for i, part in enumerate(text.split("`"))
    )


@cache
def _templates() -> Environment:
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"number": number, "cell": _cell, "prose": _prose}
    return templates


def write_report(folder: Path, summary: Summary, diagnosis: Diagnosis, findings: Sequence[Finding]) -> Path:
    svg = _templates().get_template("figure.svg.j2")
    drawn = {e.key: (e.title, charts.draw(e.table, e.chart)) for e in diagnosis.exhibits if e.chart}
    drawn["waterfall"] = "What each step was worth", charts.waterfall(summary)
    figures = {key: Markup(svg.render(title=title, figure=figure)) for key, (title, figure) in drawn.items()}
    leaderboard = pd.DataFrame([row.model_dump() for row in summary.leaderboard])
    tables = {exhibit.key: exhibit.table for exhibit in diagnosis.exhibits} | {"leaderboard": leaderboard}
    tables["waterfall"] = pd.DataFrame([step.model_dump() for step in summary.path])
    for part in ("figures", "tables"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for key, figure in figures.items():
        (folder / "figures" / f"{key}.svg").write_text(figure, encoding="utf-8")
    for key, table in tables.items():
        write(folder / "tables" / f"{key}.csv", [table])
    for name, listing in diagnosis.lists.items():
        # The user may have begun to fill in an earlier one.
        if not (folder / name).exists():
            write(folder / name, [listing])
    steps = next_steps(findings)
    ranked = leaderboard.sort_values("weight", ascending=False, kind="stable").drop(columns="learner")
    page = (
        _templates()
        .get_template("report.html.j2")
        .render(
            summary=summary,
            steps=steps,
            others=[finding for finding in findings if finding not in steps],
            exhibits=diagnosis.exhibits,
            figures=figures,
            leaderboard=ranked.assign(weight=(100 * ranked["weight"]).round().astype(int)).rename(
                columns={"score": summary.metric, "weight": "weight, %"}
            ),
        )
    )
    (report := folder / "report.html").write_text(page, encoding="utf-8")
    return report
