# @package _global_
# The default for knn and boosting on your own table. It leaves out no column, and tests the whole
# test share, which is 40% of the rows. The limit keeps the search for neighbours in a very large
# table short. For a language model these are many requests, so price them with dry_run=true.
defaults:
  - override /prompt: turns
  - override /retriever: features
  - override /demos: balanced

protocol: full
shots: 8
split:
  target_size: 20000
  target_cap: 20000
