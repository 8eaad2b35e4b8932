"""Large tables: time, memory and loss, beside one LightGBM that is given the same time.

python benchmarks/scale.py DATA_FOLDER walmart|ROWS BUDGET
"""

import sys
import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from harness import enter_scratch, honeflow, row, train


def synthetic(rows: int, columns: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns)).round(4)
    y = (
        x[:, :10] @ np.linspace(1, 0.1, 10)
        + np.sin(3 * x[:, 10])
        + x[:, 11] * x[:, 12]
        + np.abs(x[:, 13]) * (x[:, 0] > 0)
    )
    return pd.DataFrame(x).add_prefix("x").assign(y=(y + random.normal(size=rows)).round(4))


def walmart(folder: Path) -> pd.DataFrame:
    sales = pd.read_csv(folder / "train.csv.zip").merge(pd.read_csv(folder / "stores.csv"))
    joined = sales.merge(pd.read_csv(folder / "features.csv")).rename(columns={"Weekly_Sales": "y"})
    return joined.assign(Date=pd.to_datetime(joined["Date"])).sort_values("Date", kind="stable", ignore_index=True)


def one_lightgbm(known: pd.DataFrame, new: pd.DataFrame, seconds: float) -> np.ndarray:
    """Default parameters, stopped early on the last tenth of the rows or when the time is up."""
    deadline, cut = time.monotonic() + seconds, int(0.9 * len(known))

    def inputs(table: pd.DataFrame) -> pd.DataFrame:
        kinds = dict.fromkeys(table.select_dtypes("str"), "category") | dict.fromkeys(
            table.select_dtypes("datetime"), "int64"
        )
        return table.drop(columns="y").astype(kinds)

    def on_time(env: lightgbm.callback.CallbackEnv) -> None:
        if time.monotonic() > deadline:
            raise lightgbm.callback.EarlyStopException(env.iteration, env.evaluation_result_list)

    fitting = lightgbm.Dataset(inputs(known[:cut]), known["y"][:cut])
    watched = [fitting.create_valid(inputs(known[cut:]), known["y"][cut:])]
    stops = [lightgbm.early_stopping(50, verbose=False), on_time]
    return lightgbm.train({"verbosity": -1}, fitting, 100_000, watched, callbacks=stops).predict(inputs(new))


def main(data: str, case: str, budget: str) -> None:
    table = walmart(Path(data).resolve() / "walmart") if case == "walmart" else synthetic(int(case) + 50_000, 30)
    known, new = table[:-50_000], table[-50_000:]
    with enter_scratch():
        known.to_parquet("train.parquet"), new.to_parquet("test.parquet")
        run = train(
            data="train.parquet",
            target="y",
            budget=float(budget),
            time="Date" if case == "walmart" else None,
            watch_memory=True,
        )
        honeflow("predict", "m", "test.parquet", "--out", "p.parquet")
        predictions = pd.read_parquet("p.parquet")["prediction"].to_numpy(), one_lightgbm(known, new, float(budget))
    errors = [f"{np.sqrt(np.mean(np.square(predicted - new['y']))):.5g}" for predicted in predictions]
    row(case, budget, f"{run.seconds:.0f} s", f"{known.size * 8 / 2**30:.2f} GB", f"{run.peak:.2f} GB", *errors)


if __name__ == "__main__":
    main(*sys.argv[1:])
