"""The example project, used as the README says."""

import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest
from support import HONEFLOW, ROOT, cli, customers, eventually

STAGES = {
    "load",
    "merge",
    "split",
    "audit",
    "impute",
    "encode",
    "scale",
    "train",
    "blend",
    "evaluate",
    "refit",
    "register",
}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example") / "first"
    shutil.copytree(ROOT / "data", folder)
    summary = cli("train", "--budget", 35, "--json", cwd=folder)
    # Everything after training runs in a folder that has moved.
    return folder.rename(folder.with_name("moved")), summary


def query(database, sql):
    with sqlite3.connect(database) as connection:
        return connection.execute(sql).fetchall()


def test_train_reports_an_honest_score(example):
    _, summary = example
    assert summary["test"]["low"] < summary["test"]["value"] < summary["test"]["high"]
    assert 0.62 < summary["test"]["value"] < 0.9, "orders after the snapshot would flatter it"
    assert (summary["version"], summary["task"], summary["columns"]["customer_id"]) == (1, "binary", "ignored")


def test_every_stage_is_in_prefects_database_after_exit(example):
    folder, summary = example
    runs = query(folder / ".honeflow/prefect/prefect.db", "SELECT name, state_type FROM task_run")
    names = [name.rpartition("-")[0] for name, _ in runs]
    assert set(names) >= STAGES and {state for _, state in runs} <= {"COMPLETED", "FAILED"}
    assert names.count("train") + names.count("tune") >= len(summary["leaderboard"])
    assert {path.parent.name for path in folder.glob(".honeflow/checkpoints/**/*.parquet")} >= STAGES - {
        "audit",
        "refit",
    }


def test_mlflow_has_a_child_run_for_each_candidate(example):
    folder, summary = example
    ((children,),) = query(folder / ".honeflow/mlflow.db", "SELECT count(*) FROM tags WHERE key = 'mlflow.parentRunId'")
    assert children >= len(summary["leaderboard"])
    assert query(folder / ".honeflow/mlflow.db", "SELECT status FROM runs WHERE status = 'RUNNING'") == []
    assert list(folder.glob(f".honeflow/artifacts/churn/{summary['run_id']}/artifacts/figures/roc.svg"))


def test_the_cli_and_the_mlflow_model_agree(example):
    folder, _ = example
    assert "version 1" in cli("predict", "churn", "new_customers.csv", "--out", "p.parquet", "--explain", cwd=folder)
    script = """
import mlflow, pandas
mlflow.set_tracking_uri("sqlite:///.honeflow/mlflow.db")
model = mlflow.pyfunc.load_model("models:/churn@champion")
model.predict(model.get_raw_model().join(pandas.read_csv("new_customers.csv"))).to_parquet("m.parquet")
"""
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)
    ours, theirs = pd.read_parquet(folder / "p.parquet"), pd.read_parquet(folder / "m.parquet")
    pd.testing.assert_frame_equal(ours[["prediction", "proba_no", "proba_yes"]], theirs)
    assert list(ours.columns[:2]) == ["customer_id", "snapshot_date"]
    upset = ours["last_ticket"].str.contains("unhappy|cancelling|Still")
    assert (ours["reason_1"][upset] == "last_ticket").mean() > 0.5


def test_evaluate_leaves_out_the_rows_it_was_trained_on(example):
    folder, _ = example
    new = pd.read_csv(folder / "new_customers.csv").assign(churned=["yes", "no"] * 50)
    pd.concat([pd.read_csv(folder / "customers.csv").head(70), new]).to_csv(folder / "mixed.csv", index=False, sep=";")
    result = cli("evaluate", "churn", "mixed.csv", "--json", cwd=folder)
    assert (result["rows"], result["seen"]) == (100, 70)


def test_the_report_opens_without_an_error_or_a_request(example, tmp_path):
    folder, summary = example
    report = next(folder.glob(".honeflow/runs/churn/*/report.html"))
    assert report.stat().st_size < 3e6
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    flags = "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --enable-logging=stderr --dump-dom"
    done = subprocess.run(
        ["chromium", *flags.split(), f"--user-data-dir={tmp_path}", report.as_uri()],
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert f"{summary['test']['value']:.4f}" in done.stdout
    # The page's policy forbids every request, and a refused one would show on the console.
    assert "default-src 'none'" in done.stdout and "CONSOLE" not in done.stderr


def test_init_writes_the_joins_that_check_accepts(tmp_path):
    shutil.copytree(ROOT / "data", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.yaml"))
    cli("init", "customers.csv", "orders.csv", "--target", "churned", "--as-of", "snapshot_date", cwd=tmp_path)
    assert "time: placed" in (tmp_path / "honeflow.yaml").read_text()
    assert cli("check", "--json", cwd=tmp_path)["columns"]["orders.count"] == "number"


@pytest.mark.parametrize(
    ("data", "target", "cause"),
    [
        ("custmers.csv", "y", 'Did you mean "customers.csv"'),
        ("customers.csv", "Y", 'Did you mean "y"'),
        ("empty.csv", "y", "is empty"),
        ("one.csv", "y", "only one value"),
        ("leak.csv", "y", "--drop gone"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_registers_nothing(project, data, target, cause):
    from honeflow.tasks import registry

    Path("empty.csv").touch()
    customers().assign(y="a").to_csv("one.csv", index=False)
    customers().assign(gone=lambda frame: frame["y"] == "yes").to_csv("leak.csv", index=False)
    assert cause in cli("train", data, "--target", target, "--name", "bad", status=2)
    assert registry.find("bad") is None


def test_an_unknown_key_suggests_the_near_match(alone):
    Path("honeflow.yaml").write_text("data: customers.csv\ntarget: y\nbudgte: 5\n")
    assert 'Did you mean "budget"' in cli("check", status=2)


def test_serve_answers_raw_rows_on_loopback(project):
    from honeflow.flows import train

    train("honeflow.yaml")
    with subprocess.Popen(
        [HONEFLOW, "serve", project.name, "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(
                word for word in server.stdout.readline().split() if word.startswith("http://127.0.0.1:")
            ).rstrip(".")
            rows = [{"a": 3, "b": "-1.5", "c": None, "plan": "new"}, {"a": -3, "b": 1.5, "c": None, "plan": "pro"}]
            answer = eventually(
                lambda: httpx.post(address, json={"dataframe_records": rows}, trust_env=False, timeout=30)
            )
        finally:
            server.terminate()
    assert [row["prediction"] for row in answer.json()["predictions"]] == ["yes", "no"]
