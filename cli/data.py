"""`honeflow check` and `honeflow init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from honeflow.errors import InputError

from .options import ConfigFile, Files, Json, configured, with_data_options

if TYPE_CHECKING:
    from honeflow.audit.checks import Audit
    from honeflow.config import Config
    from honeflow.tables.merging import JoinPlan


def _audited(config: "Config") -> tuple["Audit", "JoinPlan"]:
    from honeflow.audit.checks import audit
    from honeflow.tables.dataset import build_dataset
    from honeflow.tables.loading import load
    from honeflow.tables.merging import merge

    dataset = build_dataset(merge(load(config), config), config)
    return audit(dataset, config), dataset.joins


@with_data_options
def check(options: dict[str, Any], data: Files = None, config: ConfigFile = None, json: Json = False) -> None:
    """Audit the data, and train nothing."""
    from rich.text import Text

    from .terminal import out, print_json, section, show_findings, table

    audit, _ = _audited(configured(data, config, options))
    if json:
        return print_json(audit)
    positive = f', positive class "{audit.positive}"' if audit.positive else ""
    out.print(f'{audit.rows:,} usable rows; "{audit.target}" is {audit.task}{positive}; splits are {audit.scheme}.')
    kinds = table("", "")
    for kind in ("number", "category", "date", "text", "ignored"):
        if names := [name for name, own in audit.columns.items() if own == kind]:
            kinds.add_row(
                Text(f"{len(names):,} {kind}", "dim"), Text(", ".join(names[:40]) + ", ..." * (len(names) > 40))
            )
    section("Columns", kinds)
    show_findings("Findings", audit.findings)
    blocked = any(finding.blocking for finding in audit.findings)
    out.print("\nTraining stops until you decide on the red findings." if blocked else "\nReady to train.")


@with_data_options
def init(
    options: dict[str, Any],
    data: Annotated[list[str], Argument(metavar="DATA...", help="The table with the target, and any side tables.")],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write it.")] = Path("honeflow.yaml"),
) -> None:
    """Write a commented honeflow.yaml, with the joins that the files suggest."""
    from honeflow.tables.starter import starter, with_joins

    from . import terminal

    if out.exists():
        raise InputError(f"{out} already exists. Move it away, or choose another name with --out.")
    config: Any = with_joins(configured(data, None, options))
    try:
        audit, plan = _audited(config)
        notes = [f"{finding.message} {finding.remedy}" for finding in audit.findings if finding.weight >= 0.05]
    except InputError as error:
        # What a join still lacks is best settled in the file.
        if not config.joins:
            raise
        plan, notes = None, [f"To settle: {error}"]
    out.write_text(starter(config, plan, notes, out.absolute().parent), encoding="utf-8")
    for note in notes:
        terminal.out.print(note, style="yellow")
    terminal.out.print(f"Wrote {out}. Next: honeflow check, then honeflow train")
