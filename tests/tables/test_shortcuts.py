"""Long and wide tables are read by shortcuts, which must give what the slow way gives."""

import numpy as np
import pandas as pd
import pytest
from support import dataset_of

from honeflow.config import load_config
from honeflow.tables import dates, numerals
from honeflow.tables.columns import infer

COUNT = np.arange(1, 301)


@pytest.mark.parametrize("name", ["x", "date", "CREATED_AT"])
@pytest.mark.parametrize(
    "values",
    [
        COUNT / 7,
        COUNT + 20_240_100,
        COUNT + 1_700_000_000,
        COUNT + 10**16,
        np.full(300, np.nan),
        pd.array([None] * 300, dtype="Int64"),
        COUNT > 100,
        *([f"{n}{end}" for n in COUNT] for end in ("", ".5", "e3", " kg", "0000000000000000")),
        [f"{n:05}" for n in COUNT],
        ["", "NA", "-"] * 100,
        ["", "1.5", "inf"] * 100,
    ],
)
def test_a_columns_kind(name, values, monkeypatch):
    column, settings = pd.Series(values), load_config(target="y")
    quick = infer(name, column, settings)
    monkeypatch.setattr(numerals, "are_plain", lambda column: False)
    assert quick == infer(name, column, settings)


@pytest.mark.parametrize("zone", ["Z", "+02:00", "-0530"])
def test_iso_times_with_a_zone(zone):
    column = pd.Series([f"2024-03-01T10:{n % 60:02}:00{zone}" for n in COUNT])
    np.testing.assert_array_equal(dates.plain_iso(column)[:50], dates.dates("x", column[:50], None)[0])


def test_a_long_column_of_codes_that_never_repeat_is_an_identifier_unless_kept():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 2)), columns=["a", "y"])
    frame["order"] = [f"ORD-{n}" for n in range(len(frame))]
    short, long = (dataset_of(table)[0] for table in (frame[:500], frame))
    assert (long.schema.kinds, long.findings) == (short.schema.kinds, short.findings)
    assert dataset_of(frame, keep=["order"])[0].schema.kinds["order"] == "category"
