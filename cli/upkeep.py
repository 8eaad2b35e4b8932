"""`honeflow diagnose`, `retrain` and `schedule`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from honeflow.errors import InputError

from .options import Budget, Dask, Files, Json, Name, Version
from .startup import process_start, running_a_flow


def diagnose(
    name: Name,
    annotated: Annotated[
        Path | None, Option(metavar="FILE", help="The error sample, with its categories filled in.")
    ] = None,
    budget: Budget = None,
    version: Version = None,
    json: Json = False,
) -> None:
    """Find out why the model errs and what would help, with new fits."""
    from honeflow.findings import next_steps

    from . import terminal

    with running_a_flow():
        from ..flows.diagnosing import diagnose as flow

        found = flow(name, annotated and str(annotated), 60 if budget is None else budget, version, process_start())
    if json:
        return terminal.print_json(found)
    terminal.show_findings(f"What to do next with {name} version {found.version}", next_steps(found.findings))
    terminal.show_places(Report=found.report, Errors=found.errors, Labels=found.label_suspects)


RetrainBudget = Annotated[
    float | None, Option(metavar="SECONDS", help="Wall time of a retrain.  [default: the model's own]")
]


def retrain(
    name: Name,
    data: Files = None,
    budget: RetrainBudget = None,
    as_of: Annotated[str | None, Option(metavar="DATE", help="In place of the date that it was trained with.")] = None,
    dask: Dask = None,
    json: Json = False,
) -> None:
    """Challenge the champion on today's data."""
    from . import terminal

    with running_a_flow(local_workers=not dask):
        from ..flows.retraining import retrain as flow

        result = flow(name, data or None, budget, dask=dask, started=process_start(), as_of=as_of)
    if json:
        return terminal.print_json(result)
    style = "bold green" if result.decision == "promoted" else "bold"
    terminal.out.print(f"{result.decision.capitalize()}: {name} version {result.version} is the champion.", style=style)
    terminal.out.print(result.reason)
    terminal.show_findings("Worth knowing", [finding for finding in result.findings if finding.weight >= 0.05][:5])
    if result.report:
        terminal.show_places(Report=result.report)


def schedule(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Without one, the saved schedules are served.")] = None,
    cron: Annotated[str | None, Option(metavar="EXPR", help='When to retrain, such as "0 2 * * *".')] = None,
    timezone: Annotated[str, Option(metavar="ZONE", help="Such as Europe/Paris.")] = "UTC",
    budget: RetrainBudget = None,
    predict: Annotated[Path | None, Option(metavar="FILE", help="Rows to score after each retrain.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Where their predictions go.")] = None,
    port: Annotated[int, Option(metavar="N", help="Of the Prefect server.  [default: 4200, or any free one]")] = 0,
    listed: Annotated[bool, Option("--list", help="Show the schedules.")] = False,
    remove: Annotated[bool, Option("--remove", help="Remove this model's schedule.")] = False,
) -> None:
    """Retrain on a schedule. Runs in the foreground until it is stopped."""
    from ..tasks import schedules

    if listed:
        lines = [str(entry) for entry in schedules.saved().values() if name in (None, entry.name)]
        return print("\n".join(lines) or "Nothing is scheduled.")
    if (remove or cron) and not name:
        raise InputError('Name the model, as in: honeflow schedule churn --cron "0 2 * * *"')
    if not cron and (budget or predict or out or timezone != "UTC"):
        raise InputError("--budget, --predict, --out and --timezone belong to a schedule. Give --cron with them.")
    if name and remove:
        schedules.remove(name)
        return print(f"Removed the schedule of {name}.")
    if name and cron:
        schedules.add(name, cron, timezone, budget, predict, out)
    elif not schedules.saved() or (name and name not in schedules.saved()):
        raise InputError(
            f'Nothing is scheduled. Say when, as in: honeflow schedule {name or "NAME"} --cron "0 2 * * *"'
        )
    if os.environ["PREFECT_LOGGING_LEVEL"] == "CRITICAL":
        # Other commands speak for themselves. Here Prefect's log is what tells of drift and of a retrain that failed.
        os.environ["PREFECT_LOGGING_LEVEL"] = "WARNING"
    from ..flows.scheduling import serve_schedules

    serve_schedules(port, lambda line: print(line, flush=True))
