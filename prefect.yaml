# Deployments of the example in data/, for a process worker. The commands are in docs/retraining.md.
name: honeflow

pull:
  - prefect.deployments.steps.set_working_directory:
      directory: "{{ $HONEFLOW_PROJECT }}"

deployments:
  - name: on-demand
    entrypoint: honeflow.flows.training.train
    work_pool: &pool {name: honeflow}
    parameters: {config: data/honeflow.yaml}

  - name: nightly
    entrypoint: honeflow.flows.retraining.retrain
    work_pool: *pool
    parameters: {name: churn}
    schedules: [{cron: "0 2 * * *", timezone: UTC}]
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}

  - name: batch
    entrypoint: honeflow.flows.prediction.predict
    work_pool: *pool
    parameters: {name: churn, data: data/new_customers.csv, out: predictions.csv}
