# @package _global_
# Looks for equalized odds on the table's own mix, with a classifier that never sees the group.
# The sizes suit model=boosting or knn: price a language model first, with dry_run=true.
# protocol=quick leaves out a data set's minor columns, as in the published results.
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
