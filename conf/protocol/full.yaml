# @package _global_
# The default for `knn` and `boosting` on your own table. It leaves out no column, and tests 40% of
# the rows, up to a limit that keeps the search for neighbours short in a very large table. For a
# language model these are many requests, so price them with `dry_run=true`.
defaults:
  - override /prompt: turns
  - override /retriever: features
  - override /demos: balanced

protocol: full
shots: 8
split:
  target_size: 20000
  target_cap: 20000
