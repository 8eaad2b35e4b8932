"""The two consoles, live progress, and the pieces of output that commands share. Users' text is never markup."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.padding import Padding
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from honeflow.wording import number

if TYPE_CHECKING:
    from honeflow.findings import Finding
    from honeflow.summary import Scored

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def print_json(value: Any) -> None:
    print(json.dumps(json.loads(value.model_dump_json()) if hasattr(value, "model_dump_json") else value, indent=2))


class _Stages(logging.Handler):
    def __init__(self, display: Progress) -> None:
        super().__init__()
        self.display, self.line = display, display.add_task("starting", detail="")

    def emit(self, record: logging.LogRecord) -> None:
        stage, detail = getattr(record, "stage", ""), getattr(record, "detail", "")
        if getattr(record, "done", False):
            err.print(Text.assemble(("✓ ", "green"), (f"{stage:<10}", "bold"), detail), soft_wrap=True)
        else:
            self.display.update(self.line, description=stage, detail=detail)


@contextmanager
def progress() -> Iterator[None]:
    """Finished stages stay on standard error; on a terminal, a live line shows the current one."""
    detail = TextColumn("{task.fields[detail]}", markup=False, table_column=Column(no_wrap=True))
    columns = SpinnerColumn(), TextColumn("{task.description:<9}", "bold", markup=False), TimeElapsedColumn(), detail
    logger = logging.getLogger("honeflow")
    with Progress(*columns, console=err, transient=True, refresh_per_second=5, disable=not err.is_terminal) as display:
        logger.addHandler(handler := _Stages(display))
        logger.setLevel(logging.INFO)
        logger.propagate = False
        try:
            yield
        finally:
            logger.removeHandler(handler)


def short(path: str | Path) -> str:
    with suppress(ValueError):
        return min(os.path.relpath(path), str(path), key=len)
    return str(path)


def table(*headers: str, right: Sequence[str] = ()) -> Table:
    columns = [Column(header, justify="right" if header in right else "left", overflow="fold") for header in headers]
    return Table(*columns, box=None, header_style="dim", pad_edge=False, show_header=any(headers))


def section(title: str, body: Any) -> None:
    out.print()
    out.print(title, style="bold")
    out.print(Padding(body, (0, 0, 0, 2), expand=False))


def show_findings(title: str, findings: Sequence["Finding"]) -> None:
    if findings:
        body = table("", "")
        for finding in findings:
            style = "red" if finding.blocking else "yellow" if finding.weight >= 0.05 else "dim"
            body.add_row(Text(finding.code, style), Text.assemble(finding.message, (f" {finding.remedy}", "cyan")))
        section(title, body)


def show_score(metric: str, score: "Scored", rows: str) -> None:
    interval = f" on {rows} (95% interval {number(score.low)} to {number(score.high)})"
    out.print(Text.assemble((f"{metric} {number(score.value)}", "bold green"), interval), soft_wrap=True)


def show_places(**places: str) -> None:
    out.print()
    for label, place in places.items():
        out.print(
            Text.assemble((f"{label:<8}", "bold"), short(place) if Path(place).is_absolute() else place), soft_wrap=True
        )
