"""Write the synthetic churn example. No row describes a real customer.

python data/make_example.py
"""

from pathlib import Path

import numpy as np
import pandas as pd

PLANS = pd.DataFrame(
    {
        "plan_code": ["basic", "plus", "family", "pro"],
        "monthly_fee": [9.5, 19.0, 29.0, 49.0],
        "contract": ["monthly", "monthly", "yearly", "yearly"],
    }
)
TOPICS = ["the invoice", "my delivery", "the app", "a refund", "my account", "the new plan", "an upgrade"]
CALM = ["Quick question about {}", "Thanks for the help with {}", "Please send details of {}", "All fine now with {}"]
UPSET = ["Still no answer about {}", "Very unhappy with {} again", "Thinking of cancelling over {}"]
ENDINGS = ["", " this week", " as discussed", " since last month", " on the phone", " by email"]


def example(size: int = 2500, seed: int = 7) -> dict[str, pd.DataFrame]:
    random = np.random.default_rng(seed)
    ids = np.array([f"C{number:05}" for number in range(1, size + 1)])
    snapshot = pd.Timestamp("2025-06-30") - pd.to_timedelta(random.integers(0, 180, size), "D")
    tenure, plan = random.integers(30, 1500, size), random.choice(4, size, p=[0.4, 0.3, 0.2, 0.1])
    keenness, upset = random.normal(size=size), random.random(size) < 0.15
    age = random.normal(42, 13, size).clip(18, 85).round()
    risk = -2.2 - 1.1 * keenness + 2.0 * upset + 0.9 * (plan < 2) - tenure / 900 + 0.9 * (age < 28)
    churned = random.random(size) < 1 / (1 + np.exp(-risk))
    notes = [random.choice(UPSET if u else CALM).format(random.choice(TOPICS)) + random.choice(ENDINGS) for u in upset]
    customers = pd.DataFrame(
        {
            "customer_id": ids,
            "snapshot_date": snapshot,
            "signed_up": snapshot - pd.to_timedelta(tenure, "D"),
            "age": pd.Series(age).mask(random.random(size) < 0.08).astype("Int64"),
            "region": pd.Series(random.choice(["north", "south", "east", "west"], size)).mask(
                random.random(size) < 0.03
            ),
            "plan": PLANS["plan_code"].to_numpy()[plan],
            "last_ticket": pd.Series(notes).mask(random.random(size) < 0.25),
            "churned": np.where(churned, "yes", "no"),
        }
    )
    # Customers who stay go on ordering after the snapshot, which a join without a cutoff would count.
    before = np.repeat(np.arange(size), random.poisson(3 * np.exp(0.6 * keenness)))
    after = np.repeat(np.arange(size), random.poisson(1.0 * ~churned))
    days = np.concatenate([-random.integers(1, tenure[before].clip(max=365)), random.integers(0, 60, len(after))])
    buyer = np.concatenate([before, after])
    orders = pd.DataFrame(
        {
            "customer_id": ids[buyer],
            "placed": snapshot[buyer] + pd.to_timedelta(days, "D"),
            "amount": random.lognormal(3.3, 0.6, len(buyer)).round(2),
            "channel": random.choice(["web", "app", "shop"], len(buyer), p=[0.5, 0.35, 0.15]),
        }
    ).sort_values(["placed", "customer_id"])
    new = customers.iloc[-100:].drop(columns="churned")
    return {"customers": customers.iloc[:-100], "new_customers": new, "orders": orders, "plans": PLANS}


if __name__ == "__main__":
    for name, table in example().items():
        table.to_csv(Path(__file__).with_name(f"{name}.csv"), index=False, lineterminator="\n")
