"""The `predict` flow."""

from pathlib import Path

from ..tasks.prediction import Predicted, predict_to_file
from ..tasks.stage import stage
from .hosted import hosted

score = stage("predict")(predict_to_file)


@hosted
def predict(
    name: str,
    data: str,
    out: str,
    version: int | None = None,
    tables: dict[str, str] | None = None,
    as_of: str | None = None,
    columns: list[str] | None = None,
    explain: bool = False,
) -> Predicted:
    """Write a prediction for each row of `data` to `out`, by the champion or by that version."""
    return score(name, str(data), Path(out), version, tables, as_of, columns, explain)
