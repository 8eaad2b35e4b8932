"""Published figures, by the same recipe on the same split, beside the default search.

python benchmarks/published.py DATA_FOLDER
"""

import sys
from pathlib import Path

import pandas as pd
import yaml
from harness import enter_scratch, honeflow, row, score, train
from sklearn import metrics
from sklearn.model_selection import train_test_split

DATA, BUDGET = Path(sys.argv[1]).resolve(), 30
LIKELIEST = {"rule": {}}


def split(table: pd.DataFrame, share: float, stratified: bool = True) -> None:
    parts = train_test_split(table, test_size=share, random_state=0, stratify=table["y"] if stratified else None)
    for name, part in zip(("train.csv", "test.csv"), parts, strict=True):
        part.to_csv(name, index=False)


def compare(task: str, metric: str, *recipes: tuple[str, float, dict, dict]) -> None:
    settings = {"data": "train.csv", "test": "test.csv", "target": "y", "metric": metric, "budget": BUDGET}
    searched = train(**settings).result
    for title, published, recipe, decision in recipes:
        Path("recipe.yaml").write_text(yaml.safe_dump({"members": [{"recipe": recipe}], "decision": decision}))
        # The published figures are of one model fitted on all training rows, and so is the model that `evaluate`
        # scores. Its twins in training must count here, so the rows are predicted and scored outside.
        train("--recipe", "recipe.yaml", **settings | {"test": None})
        row(task, metric, title, published, f"{outside(metric):.4f}", score(searched))


def forced(title: str, published: float, figure: str = "test", **force: object) -> None:
    """Where the published parameters are not known, the same kind of search stands in for them."""
    plain = dict.fromkeys(("construct", "outliers", "select", "reduce", "resample", "tune", "decide"), "none")
    settings = {
        "data": "train.csv",
        "test": "test.csv",
        "target": "y",
        "metric": "f1_macro",
        "folds": 5,
        "budget": BUDGET,
    }
    summary = train(**settings, force=plain | {"scale": "standard"} | force).result
    row(
        "Red wine",
        "f1_macro",
        title,
        published,
        f"{summary['test']['value'] if figure == 'test' else summary[figure]:.4f}",
        "",
    )


def outside(metric: str) -> float:

    honeflow("predict", "m", "test.csv", "--out", "p.csv")
    table = pd.read_csv("p.csv")
    scorer = {"f1_macro": lambda *pair: metrics.f1_score(*pair, average="macro")}.get(metric) or getattr(
        metrics, f"{metric}_score"
    )
    return scorer(table["y"], table["prediction"])


with enter_scratch():
    red, white = (
        pd.read_csv(DATA / "wine_red/winequality-red.csv"),
        pd.read_csv(DATA / "wine_white/winequality-white.csv", sep=";"),
    )
    split(red.assign(y=(red["quality"] >= 7).astype(int)).drop(columns="quality"), 0.1)
    logistic, neighbours = (
        {"scale": "standard", "train": {"logistic": {"alpha": 1}}},
        {"train": {"knn": {"k": 5, "weights": "uniform"}}},
    )
    # Probabilities are corrected after resampling, so a balanced model's answer is a threshold at the base rate.
    balanced = {"rule": {"threshold": float(pd.read_csv("train.csv")["y"].mean())}}
    compare(
        "Red wine",
        "f1_macro",
        ("balanced logistic regression", 0.66, logistic | {"resample": "class_weight"}, balanced),
    )
    boosting = "sklearn.ensemble.GradientBoostingClassifier"
    penalties, depths = {"grid": {"alpha": [0.01, 0.1, 1, 10]}}, {"grid": {"max_depth": [3, 5, 8]}}
    forced(
        "its grid search, in 5 folds",
        0.6855,
        "validation",
        train="logistic",
        resample="class_weight",
        tune=penalties,
        ensemble="none",
        decide={"threshold": {"at": balanced["rule"]["threshold"]}},
    )
    forced("tuned gradient boosting", 0.7226, train={boosting: {"random_state": 0}}, tune=depths, ensemble="none")
    forced("voting", 0.72, train=["logistic", "random_forest", boosting], ensemble="soft_vote")
    compare(
        "Red wine",
        "f1",
        ("5 neighbours", 0.45, neighbours, LIKELIEST),
        ("5 neighbours, under-sampled", 0.35, neighbours | {"resample": "under"}, balanced),
        ("5 neighbours, SMOTE", 0.51, neighbours | {"resample": "smote"}, balanced),
    )
    split(pd.concat([white.assign(y=0), red.assign(y=1)]).drop(columns="quality"), 0.25)
    compare("White or red", "accuracy", ("logistic regression", 0.99, logistic, LIKELIEST))
    planets = pd.read_csv(DATA / "planets/planets.csv")[["semimajoraxis", "period", "mass", "eccentricity"]].dropna()
    split(planets.rename(columns={"period": "y"}), 0.25, stratified=False)
    compare("Planets' period", "r2", ("linear regression", 0.9209, {"train": "linear"}, {}))
    tweets = train(data=DATA / "disaster_tweets/train.csv", target="target", metric="accuracy", budget=60).result
    row("Disaster tweets", "accuracy", "another test set", 0.794, "", score(tweets))
