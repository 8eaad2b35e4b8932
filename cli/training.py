"""`honeflow train`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from .options import Budget, ConfigFile, Dask, Files, Json, configured, with_data_options
from .startup import process_start, running_a_flow

if TYPE_CHECKING:
    from honeflow.summary import Summary


@with_data_options
def train(
    options: dict[str, Any],
    data: Files = None,
    config: ConfigFile = None,
    name: Annotated[str | None, Option(help="The model's name.  [default: the target's]")] = None,
    metric: Annotated[str | None, Option(help="What to optimise.  [default: roc_auc, log_loss or rmse]")] = None,
    budget: Budget = None,
    seed: Annotated[int | None, Option(metavar="N", help="Seeds the splits and the learners.  [default: 0]")] = None,
    test: Annotated[str | None, Option(metavar="FILE", help="Your own test rows, in place of a sealed 20%.")] = None,
    recipe: Annotated[Path | None, Option(metavar="FILE", help="Rebuild a recipe.yaml, with no search.")] = None,
    fresh: Annotated[bool, Option("--fresh", help="Reuse no checkpoint.")] = False,
    promote: Annotated[bool | None, Option(help="Make it the champion.  [default: unless the model is in use]")] = None,
    dask: Dask = None,
    json: Json = False,
) -> None:
    """Search for the best model within the budget, score it on sealed rows, and register it."""
    options |= {"name": name, "metric": metric, "budget": budget, "seed": seed, "test": test}
    with running_a_flow(local_workers=not dask):
        settings = configured(data, config, options)
        from ..flows.training import train as flow

        summary = flow(settings, str(recipe) if recipe else None, fresh, promote, dask, process_start())
    from .terminal import print_json

    print_json(summary) if json else show_summary(summary)


def show_summary(summary: "Summary") -> None:
    from rich.text import Text

    from honeflow.wording import number

    from .terminal import out, section, show_findings, show_places, show_score, table

    out.print()
    show_score(summary.metric, summary.test, f"{summary.test_rows:,} sealed test rows")
    better = "higher" if summary.higher_is_better else "lower"
    out.print(f"Baseline {number(summary.baseline)}, validation {number(summary.validation)}; {better} is better.")
    show_findings("Worth knowing", [finding for finding in summary.findings if finding.weight >= 0.05][:5])
    steps = table("stage", "step", summary.metric, "gain", "95% interval", right=(summary.metric, "gain"))
    for step in summary.path:
        measured = step.gain is not None and step.low is not None and step.high is not None
        figures = [number(v or 0, signed=True) for v in (step.gain, step.low, step.high)] if measured else None
        gain = (
            [Text(figures[0], "green" if (step.low or 0) > 0 else ""), Text(" to ".join(figures[1:]), "dim")]
            if figures
            else []
        )
        steps.add_row(Text(step.stage, "dim"), Text(step.technique), number(step.score), *gain)
    section("What helped, on the validation folds", steps)
    out.print()
    out.print(standing(summary), soft_wrap=True)
    following = f"honeflow predict {shlex.quote(summary.name)} NEW_ROWS.csv --out predictions.csv"
    show_places(Report=summary.report, Recipe=summary.recipe, Next=following)


def standing(summary: "Summary") -> str:
    registered = f"Registered {summary.name} version {summary.version}"
    if summary.champion == summary.version:
        return f"{registered} as the champion{f', replacing version {summary.replaced}' if summary.replaced else ''}."
    kept = f"Version {summary.champion} stays the champion" if summary.champion else "There is no champion"
    return f"{registered}. {kept}; to change that: honeflow promote {shlex.quote(summary.name)} {summary.version}"
