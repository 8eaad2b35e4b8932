"""One peer on train.csv and test.csv in the working folder; called by compare.py."""

import json
import sys
import time
from pathlib import Path

import pandas as pd

name, budget, case, started = sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3]), float(sys.argv[4])
task, target = case["task"], case["target"]
train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
X, y = train.drop(columns=target), train[target]


def autogluon(preset: str) -> tuple:
    from autogluon.tabular import TabularPredictor

    metric = {"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}[task]
    model = TabularPredictor(target, problem_type=task, eval_metric=metric, path="model", verbosity=0)
    model.fit(train, presets=preset, time_limit=budget)
    model.persist()
    return model, model.class_labels


def flaml() -> tuple:
    from flaml import AutoML

    model = AutoML()
    model.fit(
        X,
        y,
        task="regression" if task == "regression" else "classification",
        metric={"binary": "roc_auc", "multiclass": "log_loss", "regression": "rmse"}[task],
        time_budget=budget,
        split_type="time" if "time" in case else "auto",
        verbose=0,
    )
    return model, None if task == "regression" else model.classes_


model, classes = {
    "autogluon-best": lambda: autogluon("best_quality_v150"),  # its strongest CPU portfolio
    "autogluon-medium": lambda: autogluon("medium_quality"),  # its default
    "flaml": flaml,
}[name]()
fitted = time.time()
if task == "regression":
    predicted = pd.DataFrame({"prediction": pd.Series(model.predict(test)).to_numpy()})
else:
    predicted = pd.DataFrame(
        pd.DataFrame(model.predict_proba(test)).to_numpy(), columns=[f"proba_{c}" for c in classes]
    )
timing = {"fit_s": fitted - started, "predict_rows_per_s": len(test) / (time.time() - fitted)}
predicted.to_csv("predictions.csv", index=False)
Path("timing.json").write_text(json.dumps(timing))
