"""bike_hour's second year, month by month: a champion that is retrained beside one that never is.

python benchmarks/replay.py DATA_FOLDER
"""

import sys
from pathlib import Path

import pandas as pd
from harness import enter_scratch, honeflow, row, train

hours = pd.read_csv(Path(sys.argv[1]) / "bike_hour/hour.csv").drop(columns=["instant", "casual", "registered"])
months = hours["dteday"].str[:7]

with enter_scratch():
    hours[months < "2012"].to_csv("hours.csv", index=False)
    train(data="hours.csv", target="cnt", time="dteday", budget=20)
    decision = "trained"
    for month in months[months > "2012"].unique():
        hours[months == month].to_csv("next.csv", index=False)
        never, champion = (
            honeflow("evaluate", "m", "next.csv", "--json", *flags).result for flags in (["--version", 1], [])
        )
        row(month, decision, f"{never['test']['value']:.0f}", f"{champion['test']['value']:.0f}")
        hours[months <= month].to_csv("hours.csv", index=False)
        decision = honeflow("retrain", "m", "--json").result["decision"] if month < months.max() else ""
