"""A sample of errors for the user to sort into kinds, and the tally of those kinds."""

import numpy as np
import pandas as pd

from ..errors import InputError
from ..findings import Finding
from ..tables.cells import Distinct, aligned, require_columns
from ..tables.columns import Levels, spellings
from ..tables.loading import Table
from .evidence import Chart, Diagnosis, Evidence, Exhibit

FILE = "errors.csv"
_SIZE = 100


def sample(evidence: Evidence) -> Diagnosis:
    errors = evidence.errors
    wrong = evidence.answers != evidence.y if evidence.classes else errors >= np.quantile(errors, 0.9)
    drawn = np.random.default_rng(0).permutation(np.flatnonzero(wrong))
    turn = pd.Series(drawn).groupby(evidence.fold[drawn]).cumcount().to_numpy()
    drawn = drawn[np.argsort(turn, kind="stable")[:_SIZE]]
    kinds = evidence.problem.dataset.schema.kinds
    texts = {
        f"{name} (prepared)": evidence.frame[name].iloc[drawn].str.lower().str.findall(r"\w+").str.join(" ").to_numpy()
        for name in evidence.frame.columns
        if kinds[name] == "text"
    }
    return Diagnosis(lists={FILE: evidence.listing(drawn, {"category": "", "fold": evidence.fold[drawn], **texts})})


def tally(annotated: Table) -> Diagnosis:
    frame = aligned(annotated.frame, ["category"])
    require_columns(["category"], frame.columns, annotated.name)
    written = Distinct.of(frame["category"])
    if not (kinds := spellings(written)):
        raise InputError(f'The "category" column of {annotated.name} is empty. Write the kind of each error there.')
    codes = written.spread([Levels(kinds).find(text) for text in written.texts])
    counts = np.bincount(codes[codes >= 0], minlength=len(kinds))
    table = pd.DataFrame({"category": kinds, "errors": counts, "share": counts / counts.sum()})
    table = table.sort_values("errors", ascending=False, kind="stable")
    listed = ", ".join(f'"{kind}" {count}' for kind, count, _ in table.head(8).itertuples(index=False))
    finding = Finding(
        code="error_kinds",
        message=f"Of the {counts.sum()} errors that you sorted: {listed}.",
        remedy=f'Mending "{table.iloc[0, 0]}" would remove up to {table["share"].iloc[0]:.0%} of the errors.',
        weight=float(table["share"].iloc[0]),
    )
    chart = Chart("bars", "category", ("errors",))
    return Diagnosis(
        [Exhibit("error_kinds", "errors", "Kinds of error", f"As you sorted them in {annotated.name}.", table, chart)],
        [finding],
    )
