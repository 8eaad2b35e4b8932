"""Everything that out-of-fold predictions give without a new fit."""

import shlex
from pathlib import Path

from ..findings import Finding
from ..home import project
from ..summary import Summary
from ..tables.settings import portable
from . import errors
from .curves import curves
from .evidence import Diagnosis, Evidence
from .journey import journey
from .slices import slices
from .structure import structure
from .suspects import suspects


def overview(evidence: Evidence, summary: Summary) -> Diagnosis:
    parts = (
        journey(summary),
        slices(evidence),
        curves(evidence),
        suspects(evidence),
        errors.sample(evidence),
        structure(evidence),
    )
    diagnosis = sum(parts, Diagnosis())
    if count := len(diagnosis.lists[errors.FILE]):
        file = shlex.quote(portable(str(Path(summary.recipe).with_name(errors.FILE)), project()))
        remedy = f"Fill in its category column, then run: honeflow diagnose {summary.name} --annotated {file}"
        message = (
            f"{errors.FILE}, beside the report, holds {count} of the model's errors. "
            "Reading them is the quickest way to learn what it lacks."
        )
        diagnosis.findings.append(Finding(code="read_errors", message=message, remedy=remedy, weight=0.035))
    return diagnosis
