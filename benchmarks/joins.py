"""Each table with and without its side tables.

python benchmarks/joins.py DATA_FOLDER
"""

import sys
from pathlib import Path

import pandas as pd
from harness import enter_scratch, row, score, train

DATA, BUDGET = Path(sys.argv[1]).resolve(), 20


def join(file: str, keys: object, **more: object) -> dict:
    return {"data": DATA / file, "keys": keys, **more}


def both(title: str, joins: list[dict], joined_only: dict | None = None, **settings: object) -> None:
    alone, joined = (
        train(**{"budget": BUDGET} | settings | more).result for more in ({}, {"joins": joins} | (joined_only or {}))
    )
    row(title, alone["metric"], score(alone), score(joined))


with enter_scratch():
    loans = pd.read_csv(DATA / "berka/loan.csv", sep=";")
    loans.assign(bad=loans.pop("status").isin(["B", "D"])).to_csv("loans.csv", index=False)
    cards = join("berka/card.csv", "disp_id", kind="aggregate", time="issued")
    berka = [
        join("berka/account.csv", "account_id", joins=[join("berka/district.csv", {"district_id": "A1"})]),
        join("berka/disp.csv", "account_id", kind="aggregate", joins=[cards]),
    ]
    both("berka", berka, data="loans.csv", target="bad", as_of="date")
    future = [
        f"People.{column}"
        for column in ("finalGame", *(f"death{part}" for part in ("Year", "Month", "Day", "Country", "State", "City")))
    ]
    lahman = [
        join("lahman/People.csv", "playerID"),
        *(
            join(f"lahman/{name}.csv", "playerID", kind="aggregate", time="yearID")
            for name in ("AwardsPlayers", "AllstarFull")
        ),
        join("lahman/Teams.csv", "teamID", kind="as_of", time="yearID"),
    ]
    both(
        "lahman", lahman, {"drop": future}, data=DATA / "lahman/Salaries.csv", target="salary", time="yearID", budget=30
    )
    walmart = [join("walmart/stores.csv", "Store"), join("walmart/features.csv", ["Store", "Date"])]
    both("walmart", walmart, data=DATA / "walmart/train.csv.zip", target="Weekly_Sales", time="Date", budget=45)
    wines = [DATA / "wine_red/winequality-red.csv", DATA / "wine_white/winequality-white.csv"]
    both("red and white wine, stacked", [], {"source_column": "colour"}, data=wines, target="quality")
