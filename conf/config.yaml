# docs/configuration.md describes every key.
defaults:
  - _self_
  - data: adult
  - rule: abstract
  - fairness: demographic_parity
  - mitigation: none
  - swap: none
  - rank: none
  - prompt: turns
  - retriever: features
  - demos: balanced
  - protocol: null  # chosen from `default_protocol` unless given
  - model: smollm
  - experiment: null
  - override hydra/sweeper: one_plan
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# A model may name another default, which holds only on the public data listed here:
# a user's own rows go to no service but the one that they named.
default_protocol: quick
default_protocol_data: [adult]

shots: 8
seed: 0
criterion: null
until: null
counterfactual: false
hold_demos: false
twin_control: null  # On for a hosted model that is not sent temperature 0.
explain: false
checks: {}  # Your own, by name: +checks.NAME._target_=MODULE.CLASS

reply:
  field: null
  pattern: null
  labels: []
  positive: []
  cutoff: null

split:
  test_size: null
  target_size: 1000
  target_cap: 5000
  calibration_size: null
  balanced: null
  folds: null

gate:
  metrics: []
  min_accuracy: null
  max_flip_rate: null
  strict: true
  basis: population

dry_run: false
budget_usd: null
batch: false
batch_poll: 30
offline: false
store: null
export: null
shards: null

mlflow: true  # false logs nothing, and saves the seconds that MLflow takes to load.
mlflow_experiment: fairicl
mlflow_rows: null  # People's text, ids and the pool go only to a store on this machine's disk.
mlflow_traces: false  # true logs a trace of each answer, attached to its run.
save_classifier: true

hydra:
  job:
    name: fairicl
    chdir: false
  # Microseconds keep apart runs that start together.
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S.%f}
