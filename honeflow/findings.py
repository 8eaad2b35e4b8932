"""Something the user should know about the data or the model."""

from collections.abc import Iterable

from pydantic import BaseModel


class Finding(BaseModel, frozen=True):
    code: str
    message: str
    columns: tuple[str, ...] = ()
    remedy: str = ""
    """What to do about it: a command or a setting where there is one."""
    weight: float = 0.0
    """0 to 1: roughly the share of the model's loss that is at stake. From 0.05 it is shown beside the score."""
    blocking: bool = False
    """Training stops until the user decides."""


def weightiest_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (not finding.blocking, -finding.weight))


def next_steps(findings: Iterable[Finding]) -> list[Finding]:
    """Three to five things to do, the most promising first."""
    ranked = [finding for finding in weightiest_first(findings) if finding.remedy]
    return [finding for place, finding in enumerate(ranked[:5]) if place < 3 or finding.weight >= 0.03]
