import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from honeflow.flows import diagnose, predict, train
from honeflow.tasks import housekeeping, registry
from support import QUICK, customers

from honeflow.errors import InputError
from honeflow.home import home
from honeflow.tables import grid


def stamps(summary):
    return {path: path.stat().st_mtime_ns for path in Path(summary.checkpoints).rglob("*.pickle")}


def test_a_rerun_reuses_checkpoints_and_recomputes_a_truncated_one(project):
    first = train("honeflow.yaml")
    before = stamps(first)
    damaged = next(path for path in before if path.parent.name == "scale")
    damaged.write_bytes(damaged.read_bytes()[:20])
    second = train("honeflow.yaml")
    assert [path for path, stamp in stamps(second).items() if before.get(path) != stamp] == [damaged]
    assert (second.test, second.version, second.replaced) == (first.test, 2, 1)
    assert all(before[path] != stamp for path, stamp in stamps(train("honeflow.yaml", fresh=True)).items())


def test_a_changed_file_or_setting_is_never_served_stale(project):
    first, without = train("honeflow.yaml"), train("honeflow.yaml", drop="a")
    customers(seed=5).to_csv("customers.csv", index=False)
    changed = train("honeflow.yaml")
    assert len({first.validation, without.validation, changed.validation}) == 3
    assert changed.data_digest != first.data_digest


def test_a_recipe_rebuilds_the_same_predictions(project):
    first = train(data="customers.csv", target="y", name=project.name, budget=9, folds=3)
    train(data="customers.csv", target="y", name=project.name, recipe=first.recipe, fresh=True, folds=3)
    for version in (1, 2):
        predict(project.name, "customers.csv", f"{version}.csv", version)
    pd.testing.assert_frame_equal(pd.read_csv("1.csv"), pd.read_csv("2.csv"), atol=1e-5)


def test_predict_streams_and_never_overwrites_an_input(project, monkeypatch):
    train("honeflow.yaml")
    customers().assign(prediction="mine").to_csv("new.csv", index=False)
    predict(project.name, "new.csv", "whole.csv")
    monkeypatch.setattr(grid, "CELLS_AT_A_TIME", 1)
    assert predict(project.name, "new.csv", "parts.csv").rows == 600
    pd.testing.assert_frame_equal(parts := pd.read_csv("parts.csv"), pd.read_csv("whole.csv"))
    assert set(parts["prediction"]) == {"mine"} and set(parts["prediction_new"]) == {"yes", "no"}
    with pytest.raises(InputError, match="one of the inputs"):
        predict(project.name, "new.csv", "customers.csv")
    train("honeflow.yaml", data="cust*.csv")
    with pytest.raises(InputError, match="one of the inputs"):
        predict(project.name, "new.csv", "customers.csv")


def test_an_experiment_does_not_replace_a_model_in_use(project):
    train("honeflow.yaml")
    registry.mark_in_use(project.name, "scheduled")
    assert train("honeflow.yaml").champion == 1
    assert train("honeflow.yaml", promote=True).champion == 3
    assert registry.rollback(project.name) == (3, 1)
    assert housekeeping.clean(0) > 0
    assert registry.load(project.name).version == 1


def test_the_users_own_test_file_is_the_test_set(project):
    customers(77, seed=3).to_csv("test.csv", index=False)
    assert train("honeflow.yaml", test="test.csv").test_rows == 77


def test_a_target_that_drifts_shows_its_forward_score(project):
    frame = customers(1000).assign(day=pd.date_range("2020-01-01", periods=1000))
    frame.assign(y=frame["a"] + np.arange(1000) / 200).assign(y=lambda f: f["y"] + f["b"] ** 2).to_csv(
        "customers.csv", index=False
    )
    summary = train("honeflow.yaml", force=QUICK["force"] | {"train": "ridge"})
    assert "forward score" in next(finding.message for finding in summary.findings if finding.code == "time_order")


def test_a_stage_that_blanks_out_data_comes_first(project):
    frame = customers()
    frame.assign(**np.exp(2 * frame[["a", "b", "c"]])).to_csv("customers.csv", index=False)
    summary = train("honeflow.yaml", force=QUICK["force"] | {"outliers": {"as_missing": {"spread": 0}}})
    assert summary.findings[0].code == "data_loss"


def test_diagnose_puts_the_planted_fault_first_and_keeps_users_text_as_text(project):
    evil = "<script>alert(1)</script>"
    customers(1200).replace("pro", "=cmd()").rename(columns={"a": evil}).to_csv("customers.csv", index=False)
    train("honeflow.yaml", force=QUICK["force"] | {"train": {"tree": {"min_samples_leaf": 1, "max_depth": None}}})
    found = diagnose(project.name, budget=30)
    assert found.findings[0].code == "high_variance"
    page = Path(found.report).read_text()
    assert "<script" not in page and all(f'id="{key}"' in page for key in ("learning_curve", "importance"))
    assert pd.read_csv(Path(found.report).with_name("tables") / "importance.csv")["column"][0] == evil
    sample = pd.read_csv(found.errors)
    assert "'=cmd()" in set(sample["plan"])
    sample.assign(category="unclear").to_csv("sorted.csv", index=False)
    assert diagnose(project.name, "sorted.csv", budget=3).tally == {"unclear": 100}


def test_corrections_go_back_in_as_a_file(project):
    first = train("honeflow.yaml")
    suspects = pd.read_csv(Path(first.report).with_name("label_suspects.csv")).head(30)
    suspects.assign(correction=suspects["prediction"]).to_csv("fixed.csv", index=False)
    second = train("honeflow.yaml", corrections="fixed.csv")
    assert second.validation > first.validation + 0.03
    assert second.test.value == pytest.approx(first.test.value, abs=0.02)


def test_the_flows_nest_in_a_users_own_and_take_data_frames(project):
    from honeflow.flows.connection import prefect_server
    from prefect import flow

    @flow
    def mine():
        summary = train(customers(), target="y", name=project.name, **QUICK)
        return summary.rows, predict(project.name, customers(50), "p.csv").rows

    with prefect_server():
        assert mine() == (600, 50)


def test_dates_in_a_new_spelling_ask_for_their_order(project):
    customers().assign(day=pd.date_range("2020-01-01", periods=600)).to_csv("customers.csv", index=False)
    train("honeflow.yaml")
    model, row = registry.load(project.name).model, customers(1)
    with pytest.raises(InputError, match="--date-order"):
        model.predict(row.assign(day="03/04/2021"))
    assert (
        model.reading_dates("dmy")
        .predict(row.assign(day="03/04/2021"))
        .equals(model.predict(row.assign(day="2021-04-03")))
    )


def test_tidying_keeps_a_list_that_was_filled_in(project):
    folders = [home("runs", "m", str(i)) for i in range(12)]
    for age, (folder, category) in enumerate(zip(folders, [""] * 11 + ["unclear"], strict=True)):
        (folder / "errors.csv").write_text(f"row,category\n1,{category}\n")
        os.utime(folder, (1000 - age,) * 2)
    housekeeping.tidy("m")
    assert [folder.exists() for folder in folders[9:]] == [True, False, True]
