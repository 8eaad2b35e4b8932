import pandas as pd
import pytest
from support import QUICK, customers, model_of, problem_of, searched

from honeflow.errors import InputError
from honeflow.predicting import Batch, source_for
from honeflow.tables import grid
from honeflow.tables.writing import write


@pytest.fixture(scope="module")
def model():
    problem = problem_of(customers(), **QUICK)
    return model_of(problem, searched(problem)[1])


def written(model, data, out):
    write(out, batch := Batch(model, source_for(model, [str(data)]), typed=out.suffix == ".parquet"))
    return (pd.read_parquet if out.suffix == ".parquet" else pd.read_csv)(out), [f.code for f in batch.findings]


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_files_with_other_layouts_share_the_first_header(model, tmp_path, out):
    rows = customers(20).drop(columns="y")
    rows[:10].to_csv(tmp_path / "new_1.csv", index=False)
    rows[10:].iloc[:, ::-1].assign(note="x").to_csv(tmp_path / "new_2.csv", index=False)
    table, findings = written(model, tmp_path / "new_*.csv", tmp_path / out)
    pd.testing.assert_frame_equal(table, pd.concat([rows, model.predict(rows)], axis=1), check_dtype=False)
    assert findings == ["not_copied"]


@pytest.mark.parametrize("out", ["out.csv", "out.parquet"])
def test_one_bad_value_in_the_last_part_is_only_counted(model, tmp_path, monkeypatch, out):
    monkeypatch.setattr(grid, "CELLS_AT_A_TIME", 1)
    rows = customers(201).astype({"a": object})
    rows.loc[200, "a"] = "oops"
    rows.to_csv(tmp_path / "new.csv", index=False)
    table, findings = written(model, tmp_path / "new.csv", tmp_path / out)
    assert len(table) == 201 and findings == ["unparsed"]
    rows.assign(a="oops").to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(InputError, match='"a" held numbers'):
        written(model, tmp_path / "new.csv", tmp_path / out)


def test_a_file_names_its_source_as_in_training(tmp_path):
    problem = problem_of(
        customers().assign(shop=lambda f: f["plan"]).drop(columns="plan"), source_column="shop", **QUICK
    )
    model, rows = model_of(problem, searched(problem)[1]), customers(5)[["a", "b", "c"]]
    rows.to_csv(tmp_path / "basic.csv", index=False)
    table, _ = written(model, tmp_path / "basic.csv", tmp_path / "out.csv")
    assert table["proba_yes"].tolist() == pytest.approx(model.predict(rows.assign(shop="basic"))["proba_yes"].tolist())
