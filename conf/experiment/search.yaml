# @package _global_
# Looks for equalized odds on the table's own mix of people, with a classifier that never sees the
# group. The sizes suit `model=boosting` or `model=knn`, so price a language model first with
# `dry_run=true`. As in the published results, `protocol=quick` leaves out a data set's minor
# columns.
defaults:
  - override /protocol: quick
  - override /retriever: learned
  - override /demos: nearest
  - override /fairness: none
  - override /mitigation: search

criterion: equalized_odds
split:
  balanced: false
  test_size: 10000
  calibration_size: 8000
