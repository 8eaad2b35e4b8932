import gzip
import io
import sqlite3
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from honeflow.config import load_config
from honeflow.errors import InputError
from honeflow.tables import limits, loading, sources
from honeflow.tables.columns import infer
from honeflow.tables.schema import Schema
from honeflow.tables.settings import DataSettings, Habits, Source
from honeflow.tables.writing import write

CLEAN = """\
name,price,day,ok
Zoë,1200.5,2024-01-31,yes
Ann,3.25,2024-02-01,no
Zoë,,2024-03-15,yes
Bob,-40,2024-12-24,yes
"""


def typed(*paths, **settings):
    settings = DataSettings(target="y", data=paths, **settings)
    raw = loading.read(settings).frame
    return Schema(columns=[infer(name, raw[name], settings) for name in raw]).read(raw)[0]


def zipped(text):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("inner.csv", text)
    return content.getvalue()


AS_SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace("1200.5", "1.200,50").replace("3.25", "3,25"),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "bare carriage returns": CLEAN.replace("\n", "\r"),
    "a title": "Sales report\nExported:,today\n\n" + CLEAN,
    "a padded title": "Sales report,,,\n,,,\n" + CLEAN,
    "a separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\nAnn", "\n\n,,,\nAnn") + "\n\n",
    "dashes under the header": CLEAN.replace("ok\n", "ok\n----,-----,,--\n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "currency": CLEAN.replace("1200.5", '"$1,200.50"').replace("3.25", "$3.25").replace("-40", "($40)"),
    "question marks": CLEAN.replace(",,", ",?,"),
    "day first": CLEAN.replace("2024-01-31", "31/01/2024").replace("2024-02-01", "01/02/2024"),
    "month first": CLEAN.replace("2024-01-31", "1/31/24").replace("2024-02-01", "2/1/24"),
    "worded dates": CLEAN.replace("2024-01-31", "31 Jan 2024").replace("2024-02-01", '"February 1, 2024"'),
    "time zones": CLEAN.replace("2024-01-31", "2024-01-31T02:00:00+02:00").replace("2024-02-01", "2024-02-01T00:00Z"),
    "mixed case": CLEAN.replace("12-24,yes", "12-24,YES"),
    "a total": CLEAN + "Total,1163.75,,\n",
    "the header again": CLEAN.replace("\nBob", "\nname,price,day,ok\nBob"),
}


def test_a_clean_file_has_the_right_values(saved):
    table = typed(saved(CLEAN))
    assert table["name"].tolist() == ["Zoë", "Ann", "Zoë", "Bob"]
    np.testing.assert_array_equal(table["price"], [1200.5, 3.25, np.nan, -40])
    assert table["day"].iloc[1] == pd.Timestamp("2024-02-01")


@pytest.mark.parametrize("habit", AS_SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(saved, habit):
    pd.testing.assert_frame_equal(typed(saved(AS_SAVED[habit], "other.csv")), typed(saved(CLEAN)))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.zip", "t.XLSX", "t.parquet", "t.jsonl", "t.json", "t.db"])
def test_every_format_gives_the_same_table(saved, tmp_path, name):
    frame, path, settings = pd.read_csv(io.StringIO(CLEAN), parse_dates=["day"]), tmp_path / name, {}
    if name.endswith(("gz", "zip")):
        path.write_bytes(zipped(CLEAN) if name.endswith("zip") else gzip.compress(CLEAN.encode()))
    elif "json" in name:
        frame.to_json(path, orient="records", lines=name.endswith("l"), date_format="iso")
    elif name.endswith("db"):
        frame.to_sql("sales", sqlite3.connect(path), index=False)
        path, settings = f"sqlite:///{path}", {"query": "SELECT * FROM sales WHERE name NOT LIKE '%:x%'"}
    else:
        write(path, [frame])
    pd.testing.assert_frame_equal(typed(str(path), **settings), typed(saved(CLEAN)))


def test_a_workbook_with_two_tables_asks_for_the_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        for i, sheet in enumerate(("old", "new")):
            pd.DataFrame({"a": [i, i], "b": [1, 2]}).to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(InputError, match="--sheet"):
        typed(str(path))
    assert typed(str(path), sheet="new")["a"].tolist() == [1, 1]


def test_a_glob_stacks_files_whatever_their_column_order(saved, tmp_path):
    saved("a,b\n1,2\n", "p1.csv"), saved("B;a\n4;3\n", "p2.csv")
    assert typed(str(tmp_path / "p*.csv")).to_numpy().tolist() == [[1, 2], [3, 4]]


def test_files_with_other_columns_propose_a_join(saved):
    with pytest.raises(InputError, match=r"--join orders\.csv:id"):
        typed(saved("id,y\n1,a\n2,b\n"), saved("id,amount\n1,5\n1,6\n", "orders.csv"))


@pytest.mark.parametrize(
    ("content", "setting", "value", "right"),
    [
        ("a,b\n03/04/2024,x\n05/06/2024,y\n", "date_order", "dmy", pd.Timestamp("2024-04-03")),
        ("a;b\n1,234;x\n5,678;y\n", "decimal", ",", 1.234),
        ("a;b\n1,234;x\n5,678;y\n", "decimal", ".", 1234),
        ("1.5,2\n3.5,4\n", "header", False, 1.5),
    ],
)
def test_an_ambiguous_file_names_the_setting_that_decides(saved, content, setting, value, right):
    with pytest.raises(InputError, match=setting):
        typed(saved(content))
    assert typed(saved(content), **{setting: value}).iloc[0, 0] == right


def test_spreadsheet_days_and_unix_time_are_dates_where_the_name_says_so(saved):
    table = typed(saved("order_date,seen_at,seconds\n45322,1706659200,45322\n"))
    assert table.iloc[0].tolist() == [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-01-31"), 45322]


@pytest.mark.parametrize("first", ["-1.5,-2.5,a", "$1,$2,a", "pending,refused,b", "pending,7,z"])
def test_no_row_of_data_is_taken_for_units_or_a_total(saved, first):
    assert len(typed(saved(f"x,y,kind\n{first}\n" + "1,2,b\n" * 4))) == 5
    assert len(typed(saved("op,x\nsum,1\nmean,2\nsum,3\n"))) == 3


def test_a_row_of_units_is_left_out(saved):
    assert typed(saved("x,y,kind\nkg,m/s,\n" + "1,2,b\n" * 4))["x"].tolist() == [1] * 4


def test_codes_keep_their_digits_and_na_is_a_category(saved):
    table = typed(saved("code,long,league,share\n007,12345678901234567891,NA,12%\n7,12345678901234567892,None,5%\n"))
    assert table.to_numpy().tolist() == [
        ["007", "12345678901234567891", "NA", 0.12],
        ["7", "12345678901234567892", "None", 0.05],
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b,a\n1,2,3\n", 'more than one column named "a"'),
        ("a,b,c\n1,2,3\n4,5", "row 3, has 2 values"),
        ('a,b\n1,"never closed\n', "quote left open"),
        (",".join(f"c{i}" for i in range(limits.MOST_COLUMNS + 1)) + "\n", "the limit is 20,000"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        typed(saved(content))


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.zip", "t.csv.gz", "t.jsonl"])
def test_a_file_that_is_not_what_its_name_says_is_refused(saved, name):
    with pytest.raises(InputError, match=name):
        typed(saved(CLEAN, name))


def test_a_table_beyond_memory_is_refused_before_it_is_read(saved, monkeypatch):
    monkeypatch.setattr(limits, "MEMORY_SHARE", 1e-12)
    with pytest.raises(InputError, match="memory"):
        typed(saved(CLEAN))


def test_a_source_that_changes_while_it_is_read_is_refused(saved, monkeypatch):
    path, parts = saved(CLEAN), sources.parts

    def growing(*arguments):
        yield from parts(*arguments)
        saved(CLEAN + "Eve,1,2024-01-01,no\n")

    monkeypatch.setattr(sources, "parts", growing)
    with pytest.raises(InputError, match="changed while"):
        typed(path)


def test_a_password_reaches_no_dump_or_message(tmp_path):
    config = load_config(data="nodriver://ann:hunter2@127.0.0.1/shop", query="SELECT 1", target="y")
    with pytest.raises(InputError) as error:
        loading.load(config)
    assert "hunter2" not in f"{config!r} {config.model_dump_json()} {error.value}"


def test_formulas_stay_text_in_a_spreadsheet(tmp_path):
    frame = pd.DataFrame({"=h": ["=1+1", "@x", "-5.5", "+cmd|' /C calc'!A0"]})
    write(tmp_path / "o.csv", [frame]), write(tmp_path / "o.xlsx", [frame])
    assert (tmp_path / "o.csv").read_text().splitlines() == ["'=h", "'=1+1", "'@x", "-5.5", "'+cmd|' /C calc'!A0"]
    assert pd.read_excel(tmp_path / "o.xlsx", engine="openpyxl")["=h"].tolist() == frame["=h"].tolist()


words = st.text("abcé ,;\"'\n\t|", min_size=1, max_size=8).map(lambda text: f"w{text}w")


@given(
    rows=st.lists(
        st.tuples(words, st.floats(-1e9, 1e9).map(lambda x: round(x, 2)), st.integers(0, 999)), min_size=3, max_size=30
    ),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
    comma=st.booleans(),
)
def test_any_table_survives_any_dialect(tmp_path_factory, rows, separator, encoding, comma):
    frame, path = pd.DataFrame(rows, columns=["word", "amount", "count"]), tmp_path_factory.mktemp("t") / "t.csv"
    frame.to_csv(path, sep=separator, encoding=encoding, decimal="," if comma else ".", index=False)
    read = loading.read(Source(data=(str(path),))).frame
    assert read["word"].tolist() == frame["word"].tolist()
    assert read["amount"].astype(float).tolist() == frame["amount"].tolist()


@pytest.mark.parametrize(
    ("content", "right"),
    [
        ('a,b\n"1,234,567,890",x\n"$1,000,000,000,000.50",y\n', [1_234_567_890, 1e12 + 0.5]),
        ('a,b\n"12,34,56,789",x\n"1,000",y\n', [123_456_789, 1000]),
        ("a;b\n1.234.567.890;x\n1.234.567.890,25;y\n", [1_234_567_890, 1_234_567_890.25]),
    ],
)
def test_numbers_keep_all_their_groups(saved, content, right):
    assert typed(saved(content))["a"].tolist() == right


def test_one_impossible_date_does_not_change_the_order_of_the_others(saved):
    days = ["15/04/24", "03/04/24"] * 10 + ["99/99/99"]
    assert typed(saved("day\n" + "\n".join(days)))["day"][:2].tolist() == list(
        pd.to_datetime(["2024-04-15", "2024-04-03"])
    )


def test_a_short_year_is_the_same_in_every_spelling(saved):
    table = typed(saved("born\n15-JAN-65\n15/01/65\n15 Jan 1965\n3-FEB-24\nFeb 2024\nMon Jan 15 10:30:00 2024\n"))
    assert table["born"].dt.year.tolist() == [1965, 1965, 1965, 2024, 2024, 2024]


@pytest.mark.parametrize("size", [4, 400])
def test_long_columns_read_like_short_ones(saved, size):
    table = typed(saved("a,day\n" + '1.5,2024-01-31 09:30\nNA,?\n2,2024-02-01T00:00:01\n,"n/a"\n' * size))
    np.testing.assert_array_equal(table["a"][:4], [1.5, np.nan, 2, np.nan])
    assert table["day"][:4].astype(str).fillna("").tolist() == ["2024-01-31 09:30:00", "", "2024-02-01 00:00:01", ""]


@pytest.mark.parametrize(
    "content", ["town~n\nМосква~1\n".encode("cp1251"), "town,n\nМосква,~1\n", "town,n\nМосква,1\n".encode("utf-16")]
)
def test_the_habits_of_training_give_way_to_a_file_that_shows_its_own(saved, content):
    table = loading.read(Source(data=(saved(content),)), habits=Habits(encoding="cp1251", separator="~"))
    assert table.frame["town"].tolist() == ["Москва"]


def test_a_lone_row_follows_the_decimal_mark_of_training(saved):
    assert loading.read(Source(data=(saved("price;w\n1.200;4\n"),)), habits=Habits(",")).frame["price"].tolist() == [
        "1200"
    ]
    assert loading.read(Source(data=(saved("price;w\n1.200;4.5\n"),)), habits=Habits(",")).frame["price"].tolist() == [
        "1.200"
    ]


def test_a_number_cell_of_a_workbook_has_a_point_whatever_the_habit(tmp_path):
    write(path := tmp_path / "t.xlsx", [pd.DataFrame({"a": [1.125], "b": ["x"]})])
    assert loading.read(Source(data=(str(path),)), habits=Habits(",")).frame["a"].tolist() == ["1.125"]


def test_nested_parquet_becomes_columns(tmp_path):
    pd.DataFrame({"address": [{"town": "Ys", "at": {"floor": 2}}]}).to_parquet(path := tmp_path / "t.parquet")
    assert typed(str(path)).to_dict("records") == [{"address.at.floor": 2, "address.town": "Ys"}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("joins: [{data: o.csv, keys: id, knd: lookup}]", 'Did you mean "kind"'), ("as_of: 2024-02-30", "not valid YAML")],
)
def test_a_slip_in_the_configuration_is_named(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        load_config(saved(f"target: y\n{text}\n", "honeflow.yaml"))


def test_dropping_one_more_column_keeps_the_others_dropped(saved):
    file = saved("target: y\ndrop: [a, b]\n", "honeflow.yaml")
    assert set(load_config(file, drop=["c"]).drop) == {"a", "b", "c"}


def test_a_link_to_the_latest_export_stays_a_link(saved, tmp_path):
    (tmp_path / "latest.csv").symlink_to(saved(CLEAN, "january.csv"))
    assert load_config(data=tmp_path / "latest.csv", target="y").relative_to(tmp_path).data == ("latest.csv",)
