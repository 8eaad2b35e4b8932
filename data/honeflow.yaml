# Synthetic customer churn, written by make_example.py.
name: churn
data: customers.csv
target: churned
id: customer_id
as_of: snapshot_date
joins:
  - {data: plans.csv, keys: {plan: plan_code}}
  - {data: orders.csv, keys: customer_id, kind: aggregate, time: placed}
