import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from honeflow.config import load_config
from honeflow.errors import InputError
from honeflow.tables.loading import Table, Tables, load
from honeflow.tables.merging import merge, rejoin
from honeflow.tables.starter import with_joins

MAIN = pd.DataFrame({"k": [1, 2, 3], "day": ["2024-02-01", "2024-03-01", "2024-03-01"], "y": [0, 1, 0]})
ORDERS = pd.DataFrame(
    {
        "k": [1, 1, 1, 2],
        "placed": ["2024-01-10", "2024-01-20", "2024-02-01", "2024-05-01"],
        "amount": [10, 30, 99, 99],
        "via": ["web", "app", "shop", "web"],
    }
)


def joined(joins, sides, main=MAIN, **settings):
    config = load_config(target="y", joins=joins, **settings)
    return merge(
        Tables(Table(main, "main.csv"), {name: Table(frame, f"{name}.csv") for name, frame in sides.items()}), config
    ), config


def test_keys_that_almost_match_do_and_the_rate_is_shown():
    merged, _ = joined(
        [{"data": "s.csv", "keys": {"k": "code"}}], {"s": pd.DataFrame({"code": ["1.0", " 2 "], "v": ["a", "b"]})}
    )
    assert merged.frame["s.v"].fillna("").tolist() == ["a", "b", ""]
    assert "66.7%" in merged.findings[0].message


def test_date_keys_match_whatever_their_spelling():
    side = pd.DataFrame({"day": ["1 Feb 2024", "1 Mar 2024"], "heat": [3, 9]})
    assert joined([{"data": "s.csv", "keys": "day"}], {"s": side})[0].frame["s.heat"].tolist() == [3, 9, 9]


def test_a_lookup_that_would_multiply_rows_is_refused():
    with pytest.raises(InputError, match=r"repeats k 1 \(3 rows\)"):
        joined([{"data": "o.csv", "keys": "k"}], {"o": ORDERS})


def test_an_aggregate_sees_only_strictly_earlier_rows():
    frame = joined([{"data": "o.csv", "keys": "k", "kind": "auto"}], {"o": ORDERS}, as_of="day")[0].frame
    assert frame["o.count"].tolist() == [2, 0, 0]
    first = frame.iloc[0]
    assert [first[f"o.amount.{name}"] for name in ("mean", "min", "max", "last")] == [20, 10, 30, 30]
    assert (first["o.via.distinct"], first["o.via.last"], first["o.since_last"]) == (2, "app", 12)


def test_an_as_of_join_takes_the_latest_earlier_row():
    frame = joined([{"data": "o.csv", "keys": "k", "kind": "as_of", "time": "placed"}], {"o": ORDERS}, as_of="day")[
        0
    ].frame
    np.testing.assert_array_equal(frame["o.amount"], [30, np.nan, np.nan])


def test_a_lookup_hides_rows_that_came_to_be_after_the_cutoff():
    cards = pd.DataFrame({"k": [1, 2], "issued": ["2024-01-05", "2024-06-01"], "level": [3, 4]})
    for stated, levels in (({}, [3, np.nan]), ({"time": "none"}, [3, 4])):
        frame = joined([{"data": "c.csv", "keys": "k"} | stated], {"c": cards}, as_of="day")[0].frame
        np.testing.assert_array_equal(frame["c.level"][:2], levels)


def test_a_dated_table_without_a_cutoff_stops_until_told():
    join = {"data": "o.csv", "keys": "k", "kind": "aggregate"}
    with pytest.raises(InputError, match="--as-of"):
        joined([join], {"o": ORDERS})
    assert joined([join | {"time": "none"}], {"o": ORDERS})[0].frame["o.count"].tolist() == [3, 1, 0]


def test_a_chain_through_an_undated_bridge_keeps_the_cutoff():
    bridge = pd.DataFrame({"owner": [7, 7], "k": [1, 2]})
    main = pd.DataFrame({"owner": [7, 7], "day": ["2024-01-15", "2024-06-01"], "y": [0, 1]})
    inner = {"data": "o.csv", "keys": "k", "kind": "aggregate", "time": "placed"}
    outer = {"data": "b.csv", "keys": "owner", "kind": "aggregate", "joins": [inner]}
    assert joined([outer], {"b": bridge, "o": ORDERS}, main, as_of="day")[0].frame["b.o.count.sum"].tolist() == [1, 4]


def test_a_join_can_use_a_key_that_an_earlier_one_brought():
    sides = {
        "a": pd.DataFrame({"k": [1, 2, 3], "town": ["x", "y", "x"]}),
        "t": pd.DataFrame({"town": ["x", "y"], "size": [5, 6]}),
    }
    assert joined([{"data": "a.csv", "keys": "k"}, {"data": "t.csv", "keys": "town"}], sides)[0].frame[
        "t.size"
    ].tolist() == [5, 6, 5]


def test_prediction_runs_the_same_joins_on_current_tables():
    merged, config = joined([{"data": "o.csv", "keys": "k", "kind": "auto"}], {"o": ORDERS}, as_of="day")
    rows, fewer = Table(pd.DataFrame({"k": [2]}), "new.csv"), {"o": Table(ORDERS.iloc[3:], "o.csv")}
    frame, _ = rejoin(rows, fewer, config, merged.plan, "2024-06-01")
    assert frame["o.count"].tolist() == [1]
    assert set(frame) >= merged.plan.columns


def test_stacked_files_can_name_their_source(saved):
    config = load_config(
        data=[saved("a,y\n1,0\n", "red.csv"), saved("a;y\n2;1\n", "white.csv")], target="y", source_column="wine"
    )
    assert load(config).main.frame["wine"].tolist() == ["red", "white"]


pairs = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 6)), min_size=1, max_size=20)


@given(main=pairs, side=pairs)
def test_aggregates_equal_a_plain_filter(main, side):
    left = pd.DataFrame([*main, side[0]], columns=["k", "t"]).assign(y=0)
    right = pd.DataFrame(side, columns=["k", "when"]).assign(v=lambda frame: np.arange(len(frame)) * 1.5)
    frame = joined(
        [{"data": "s.csv", "keys": "k", "kind": "aggregate", "time": "when"}], {"s": right}, left, as_of="t"
    )[0].frame
    visible = [right["v"][(right["k"] == k) & (right["when"] < t)] for k, t in zip(left["k"], left["t"], strict=True)]
    assert frame[["k", "t"]].equals(left[["k", "t"]])
    assert frame["s.count"].tolist() == [len(values) for values in visible]
    np.testing.assert_allclose(frame["s.v.max"], [values.max() for values in visible])
    np.testing.assert_allclose(frame["s.v.mean"], [values.mean() for values in visible])


AGGREGATE = [{"data": "o.csv", "keys": "k", "kind": "aggregate"}]


@pytest.mark.parametrize(
    "digits", [lambda days: days.dt.strftime("%Y%m%d"), lambda days: days.astype("datetime64[s]").astype(int)]
)
def test_dates_in_digits_are_cut_off_whatever_their_name(digits):
    orders = ORDERS.assign(placed=digits(pd.to_datetime(ORDERS["placed"])))
    assert joined(AGGREGATE, {"o": orders}, as_of="day")[0].frame["o.count"].tolist() == [2, 0, 0]


def test_a_table_that_no_cutoff_can_reach_is_reported():
    merged, _ = joined(AGGREGATE, {"o": ORDERS.drop(columns="placed")}, as_of="day")
    assert [finding.columns for finding in merged.findings if finding.code == "leak"] == [("o",)]


def test_a_row_dated_by_the_day_is_not_known_on_that_morning():
    morning = MAIN.assign(day=MAIN["day"] + " 09:00")
    assert joined(AGGREGATE, {"o": ORDERS}, morning, as_of="day")[0].frame["o.count"].tolist() == [2, 0, 0]


def test_a_lookups_later_dates_are_blank_unless_kept():
    people = {"p": pd.DataFrame({"k": [1, 2], "left": ["2024-01-05", "2024-06-01"]})}
    join = [{"data": "p.csv", "keys": "k"}]
    assert joined(join, people, as_of="day")[0].frame["p.left"].isna().tolist() == [False, True, True]
    assert joined(join, people, as_of="day", keep="p.left")[0].frame["p.left"].isna().tolist() == [False, False, True]


def test_a_line_listed_twice_leaves_a_lookup_a_lookup():
    plans = pd.DataFrame({"k": [1, 2, 2], "fee": [5, 6, 6]})
    assert joined([{"data": "p.csv", "keys": "k", "kind": "auto"}], {"p": plans})[0].frame["p.fee"][:2].tolist() == [
        5,
        6,
    ]


@pytest.mark.parametrize("column", ["amount", "placed"])
def test_a_side_table_that_no_longer_parses_is_refused(column):
    merged, config = joined(AGGREGATE, {"o": ORDERS}, as_of="day")
    with pytest.raises(InputError, match=f'o.csv: "{column}" held'):
        rejoin(Table(MAIN, "new.csv"), {"o": Table(ORDERS.assign(**{column: "soon"}), "o.csv")}, config, merged.plan)


def test_a_date_stands_in_for_the_column_of_moments():
    merged, config = joined(AGGREGATE, {"o": ORDERS}, as_of="day")
    frame, _ = rejoin(Table(MAIN[["k"]], "new.csv"), {"o": Table(ORDERS, "o.csv")}, config, merged.plan, "2024-06-01")
    assert frame["day"].tolist() == ["2024-06-01"] * 3 and frame["o.count"].tolist() == [3, 1, 0]


def test_a_serial_number_is_not_taken_for_unix_time():
    orders = ORDERS.drop(columns="placed").assign(invoice=np.arange(4) + 1_900_000_001)
    assert joined(AGGREGATE, {"o": orders}, as_of="day")[0].frame["o.count"].tolist() == [3, 1, 0]


def test_the_latest_row_shows_no_date_that_is_still_to_come():
    join = {"data": "o.csv", "keys": "k", "kind": "as_of", "time": "placed"}
    frame = joined([join], {"o": ORDERS.assign(cancelled="2024-09-01")}, as_of="day")[0].frame
    assert frame["o.amount"][0] == 30 and frame["o.cancelled"].isna().all()


def test_a_cutoff_in_years_hides_later_dates_and_years():
    people = pd.DataFrame({"k": [1, 2], "left": ["2019-05-01", "2024-06-01"], "deathYear": [2019, 2024], "born": 1950})
    frame = joined([{"data": "p.csv", "keys": "k"}], {"p": people}, MAIN[:2].assign(day=2020), time="day")[0].frame
    assert frame[["p.left", "p.deathYear", "p.born"]].isna().to_numpy().tolist() == [[0, 0, 0], [1, 1, 0]]


def test_init_joins_a_table_by_its_identifier_and_not_by_a_district_that_it_shares(saved):
    files = {
        "loan.csv": "account_id,y\n1,0\n2,1\n3,0\n",
        "account.csv": "account_id,district_id\n1,7\n2,7\n3,8\n",
        "owner.csv": "account_id,client_id\n1,11\n1,12\n2,13\n",
        "client.csv": "client_id,district_id\n11,7\n12,7\n13,8\n",
    }
    account, owner = with_joins(load_config(data=[saved(text, name) for name, text in files.items()], target="y")).joins
    assert not account.joins and owner.joins[0].pairs == {"client_id": "client_id"}
