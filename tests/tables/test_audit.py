from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import customers, dataset_of, problem_of

from honeflow.audit.checks import audit
from honeflow.errors import InputError
from honeflow.splits import kfold

RANDOM = np.random.default_rng(0)


def findings(frame, **settings):
    return audit(*dataset_of(frame, **settings)).findings


def found(frame, code, **settings):
    return [finding for finding in findings(frame, **settings) if finding.code == code]


def amounts(size=600):
    return pd.DataFrame(np.random.default_rng(1).gamma(2, 10, (size, 3)).round(2), columns=["a", "b", "c"])


def test_clean_data_has_no_findings():
    assert findings(customers()) == []


@pytest.mark.parametrize(
    "leak",
    [lambda y: y.map({"yes": "gone", "no": "here"}), lambda y: pd.Series(RANDOM.random(len(y))).where(y == "yes")],
)
def test_a_column_that_gives_the_target_away_blocks_until_kept(leak):
    frame = customers().assign(status=lambda frame: leak(frame["y"]))
    assert [(finding.columns, finding.blocking) for finding in found(frame, "leak")] == [(("status",), True)]
    assert not found(frame, "leak", keep="status")[0].blocking
    assert not found(frame, "leak", drop="status")


@pytest.mark.parametrize("formula", ["a + b", "a * b"])
def test_a_sum_or_product_is_a_leak(formula):
    first = findings(amounts().eval(f"y = {formula}"))[0]
    assert (first.code, first.columns, first.blocking) == ("leak", ("a", "b"), True)


def test_a_strong_column_does_not_block_and_a_near_leak_is_shown():
    strong = amounts().assign(y=lambda frame: frame["a"] ** 1.7 * RANDOM.lognormal(0, 0.25, len(frame)))
    assert not found(strong, "leak")
    near = found(
        customers().assign(status=lambda frame: (frame["y"] == "yes") ^ (RANDOM.random(len(frame)) < 0.04)), "leak"
    )[0]
    assert not near.blocking and near.weight >= 0.05


def test_the_audit_reads_no_test_label():
    dataset, config = dataset_of(customers().assign(status=lambda frame: frame["y"].str.upper()))
    assert audit(replace(dataset, y=np.where(dataset.sealed, 0, dataset.y)), config) == audit(dataset, config)


def test_identifiers_counters_and_constants_are_left_out():
    frame = customers().assign(
        ref=[f"R{i}" for i in range(600)], n=range(600), one=1, nothing=np.nan, OrderID=RANDOM.permutation(9000)[:600]
    )
    kinds = dataset_of(frame)[0].schema.kinds
    assert [name for name, kind in kinds.items() if kind == "ignored"] == ["ref", "n", "one", "nothing", "OrderID"]


@pytest.mark.parametrize(
    ("column", "settings"),
    [
        *((name, {}) for name in ("patient_id", "subject", "CUSTOMERID", "patient_nbr")),
        ("patient_id", {"drop": "patient_id"}),
        ("ward", {"group": "ward"}),
    ],
)
def test_an_entity_stays_on_one_side_of_every_split(column, settings):
    entity = RANDOM.integers(0, 80, 600)
    problem = problem_of(customers().assign(**{column: entity}), **settings)
    sealed = problem.dataset.sealed
    assert not set(entity[sealed]) & set(entity[~sealed])
    for outer in problem.splits:
        own = entity[~sealed]
        assert not set(own[outer.train]) & set(own[outer.held])
        for inner in kfold(problem.rows.take(outer.train).layout, 3, 0):
            assert not set(own[outer.train][inner.train]) & set(own[outer.train][inner.held])


def test_splits_run_forward_with_a_gap():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(0, 300, 600), "D")
    problem = problem_of(customers().assign(day=days), time="day", gap=7)
    assert days[problem.dataset.sealed].min() > days[~problem.dataset.sealed].max()
    times = problem.rows.layout.times
    assert all(times[train].max() + 7 < times[held].min() for train, held in problem.splits)


def test_copies_share_a_side_unless_rows_repeat_by_chance():
    dataset, _ = dataset_of(pd.concat([customers(300)] * 2, ignore_index=True))
    assert (dataset.sealed[:300] == dataset.sealed[300:]).all()
    coarse = pd.DataFrame(RANDOM.integers(0, 2, (400, 3)), columns=["a", "b", "y"])
    assert dataset_of(coarse)[0].layout.groups is None


def test_each_fault_has_its_finding():
    frame = customers().assign(pressure=np.where(RANDOM.random(600) < 0.05, 0, RANDOM.integers(60, 120, 600)))
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        (frame["a"].rank() + RANDOM.normal(0, 100, 600)).round(), "D"
    )
    frame = pd.concat([frame, frame.head(20).assign(y="other")], ignore_index=True)
    assert {"placeholder", "time_order", "duplicates", "conflicting_labels", "imbalance"} <= {
        f.code for f in findings(frame)
    }
    assert dataset_of(frame, placeholders={"pressure": 0})[0].frame["pressure"].min() == 60


def test_blank_and_infinite_targets_are_left_out_and_counted():
    frame = amounts().assign(y=[np.nan, np.inf, *RANDOM.normal(size=598)])
    assert len(dataset_of(frame)[0].y) == 598
    assert found(frame, "blank_target")[0].message.startswith("2 of 600")


@pytest.mark.parametrize(
    ("values", "task", "answers"),
    [
        (np.arange(600) % 2 == 0, "binary", [False, True]),
        (np.arange(600) % 3 + 1, "multiclass", [1, 2]),
        (np.where(np.arange(600) % 3, "None", "NA"), "binary", ["None", "NA"]),
        (RANDOM.poisson(1.5, 600), "regression", [0, 1]),
    ],
)
def test_the_task_and_the_labels_follow_the_target(values, task, answers):
    target = dataset_of(amounts().assign(y=values))[0].target
    decoded = target.decode(np.array([0, 1])).tolist()
    assert (target.task, decoded, type(decoded[0])) == (task, answers, type(answers[0]))


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (amounts().assign(y="a"), "only one value"),
        (amounts(10).assign(y=[0, 1] * 5), "at least 20"),
        (amounts().assign(Y=1), 'Did you mean "Y"'),
        (amounts().assign(y=[f"c{i}" for i in range(600)]), "600 classes"),
    ],
)
def test_a_target_that_cannot_be_learned_names_the_cause(frame, cause):
    with pytest.raises(InputError, match=cause):
        dataset_of(frame)


def test_new_rows_follow_the_stored_decisions():
    schema = dataset_of(customers())[0].schema
    rows = pd.DataFrame(
        {"extra": 1, "PLAN": ["Basic ", "unseen", None, "pro"] * 2, "c": np.inf, "b": [*"1234567", "oops"], "a": "1,5"}
    )
    typed, problems = schema.parse(rows)
    assert typed["plan"].cat.codes.tolist()[:4] == [0, -1, -1, 2]
    assert typed["c"].isna().all() and (typed["a"] == 1.5).all()
    assert [(problem.column.name, problem.rows) for problem in problems] == [("b", 1)]
    with pytest.raises(InputError, match='"b" held numbers'):
        schema.parse(rows.assign(b="oops"))
    with pytest.raises(InputError, match='no column "a"'):
        schema.parse(rows.drop(columns="a"))


def test_a_customer_stays_whole_where_products_would_tie_all_rows_together():
    customer = RANDOM.integers(0, 100, 600)
    dataset, _ = dataset_of(customers().assign(customer_id=customer, product_id=np.arange(600) % 40))
    assert not set(customer[dataset.sealed]) & set(customer[~dataset.sealed]) and 90 < dataset.sealed.sum() < 150
    assert [finding.columns for finding in dataset.findings if finding.code == "entity"] == [("product_id",)]


def test_a_text_that_only_one_class_has_is_a_leak():
    reasons = [f"left because of reason number {i}" for i in range(600)]
    assert found(customers().assign(why=lambda f: np.where(f["y"] == "yes", reasons, "")), "leak")[0].blocking


@pytest.mark.parametrize("y", [RANDOM.normal(size=600), np.arange(600) % 2])
def test_a_placeholder_in_the_target_is_no_label(y):
    dataset, _ = dataset_of(amounts().assign(y=np.where(np.arange(600) < 9, -999, y)), placeholders={"y": -999})
    assert len(dataset.y) == 591 and "-999" not in dataset.target.labels
