# @package _global_
# The default for `knn` and `boosting` on the built-in data sets. It tests the same rows as
# `protocol=quick`, and leaves out no column.
defaults:
  - override /prompt: turns
  - override /retriever: features
  - override /demos: balanced

protocol: baseline
shots: 8
split:
  target_size: 200
