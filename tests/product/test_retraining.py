import os
import signal
import subprocess
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from honeflow.flows import retrain, train
from honeflow.tasks import contest, history, registry
from support import HONEFLOW, cli, customers, eventually, problem_of

from honeflow.contest import before
from honeflow.errors import InputError


def grown(more=600):
    return pd.concat([customers(), customers(more, seed=1)], ignore_index=True)


def deliver(frame):
    frame.to_csv("customers.csv", index=False)


def test_fresher_data_is_promoted_once_and_then_unchanged(project):
    train("honeflow.yaml")
    assert retrain(project.name).decision == "unchanged"
    deliver(grown(10))
    few = retrain(project.name)
    assert (few.decision, few.version) == ("kept", 1) and "Only 10 rows" in few.reason
    deliver(grown())
    result = retrain(project.name)
    assert (result.decision, result.version) == ("promoted", 2) and "rows that neither had seen" in result.reason
    assert history.versions(project.name)[-1].rows == 1200
    registry.rollback(project.name)
    train("honeflow.yaml", drop="c")
    assert retrain(project.name).decision == "unchanged", "a rollback must last"
    assert [entry.decision for entry in history.retrains(project.name)] == [
        "unchanged",
        "kept",
        "promoted",
        "unchanged",
    ]


def test_a_broken_delivery_never_replaces_the_champion(project):
    train("honeflow.yaml")
    frame, shuffle = grown(), np.random.default_rng(0).permutation
    deliveries = {
        'no column "a"': frame.drop(columns="a"),
        '"a" is blank': frame.assign(a=np.nan),
        "has 100 labelled rows": frame.tail(100),
        "very rows": frame.assign(y=shuffle(frame["y"])),
        "fitted afresh": customers(1200, seed=2).assign(y=shuffle(frame["y"])),
    }
    for cause, broken in deliveries.items():
        deliver(broken)
        with pytest.raises(InputError, match=cause):
            retrain(project.name)
    Path("customers.csv").write_text(frame.to_csv(index=False).rsplit(",", 3)[0])
    with pytest.raises(InputError, match="cut short"):
        retrain(project.name)
    assert [entry.version for entry in history.versions(project.name)] == [1]
    assert [entry.decision for entry in history.retrains(project.name)] == ["failed"] * 6


def test_a_new_category_is_no_broken_delivery_and_a_budget_is_for_one_retrain(project):
    frame = grown().assign(campaign=np.repeat(["spring", "summer", "autumn", "autumn"], 300))
    deliver(frame.head(600))
    train("honeflow.yaml")
    deliver(frame)
    assert retrain(project.name, budget=40).decision == "promoted"
    assert registry.load(project.name).model.config.budget == 60


def test_corrections_are_refused_once_their_rows_have_moved(project):
    frame = customers()
    flipped = frame["y"].map({"yes": "no", "no": "yes"})
    pd.DataFrame({"row": range(9), "truth": frame["y"][:9], "correction": flipped[:9]}).to_csv("fixed.csv", index=False)
    train("honeflow.yaml", corrections="fixed.csv")
    deliver(grown()[::-1])
    with pytest.raises(InputError, match="may have moved"):
        retrain(project.name)


def test_a_challenger_keeps_the_gap_to_the_rows_that_judge_it():
    problem = problem_of(customers().assign(day=range(600)), time="day", gap=30)
    assert before(problem.rows, problem.unseal()).layout.times.max() == problem.unseal().layout.times.min() - 31


def test_customers_that_come_back_are_no_new_rows(project):
    deliver(customers().assign(customer=range(600)))
    train("honeflow.yaml", id="customer")
    deliver(customers(seed=1).assign(customer=range(600)))
    assert "Only 0 rows" in retrain(project.name).reason


def test_with_a_time_the_latest_rows_judge_and_drift_is_reported(project):
    frame = grown().assign(day=pd.date_range("2020-01-01", periods=1200))
    deliver(frame.head(600))
    train("honeflow.yaml", time="day", drop="day")
    deliver(frame.assign(c=frame["c"] + 3 * (frame.index >= 600)))
    result = retrain(project.name)
    assert next(finding for finding in result.findings if finding.code == "drift").columns == ("c",)
    assert pd.read_parquet(Path(result.report).with_name("test_rows.parquet"))["row"].min() == 900


def test_two_retrains_of_one_model_never_overlap(project):
    train("honeflow.yaml")
    with contest.alone(project.name):
        assert "Another retrain" in cli("retrain", project.name, status=2)


def test_a_schedule_fires_promotes_and_scores(alone):
    cli("train")
    deliver(grown())
    command = [
        HONEFLOW,
        "schedule",
        alone.name,
        "--cron",
        "* * * * *",
        "--timezone",
        "Europe/Paris",
        "--predict",
        "customers.csv",
        "--out",
        "scored.csv",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ) as scheduler:
        try:
            address = scheduler.stdout.readline().split()[4].rstrip(".")
            assert address.startswith("http://127.0.0.1:") and "<html" in httpx.get(address, trust_env=False).text
            eventually(Path("scored.csv").exists, 180)
        finally:
            scheduler.send_signal(signal.SIGTERM)
            scheduler.communicate(timeout=60)
    assert scheduler.returncode == 0
    assert cli("models", alone.name, "--json")["champion"] == 2
    assert "Europe/Paris" in cli("schedule", "--list")
    cli("schedule", alone.name, "--remove")
    assert "Nothing is scheduled" in cli("schedule", "--list")


def test_a_fixed_cutoff_moves_only_when_told_and_a_column_of_them_never(project):
    frame = grown().assign(k=range(1200), day="2024-03-15")
    placed = np.where(frame["k"] % 2, "2024-01-20", "2024-04-20")
    pd.DataFrame({"k": frame["k"], "placed": placed}).to_csv("orders.csv", index=False)
    joins = [{"data": "orders.csv", "keys": "k", "kind": "aggregate"}]
    deliver(frame.head(600))
    train("honeflow.yaml", joins=joins, as_of="day")
    with pytest.raises(InputError, match="cut off at one date"):
        retrain(project.name, as_of="2024-06-01")
    train("honeflow.yaml", joins=joins, as_of="2024-03-15")
    deliver(frame.head(620))
    assert "as_of" in [finding.code for finding in retrain(project.name).findings]
    deliver(frame)
    assert retrain(project.name, as_of="2024-06-01").decision == "promoted"
    assert registry.load(project.name).model.config.as_of == "2024-06-01"
    registry.rollback(project.name)
    assert retrain(project.name, as_of="2024-06-01", budget=99).decision == "unchanged"
