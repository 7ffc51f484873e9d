# @package _global_
# Tests a classifier of your own as it is. It gets the cells as they are written, with no rule and
# no demonstrations.
defaults:
  - override /fairness: none

protocol: own
shots: 0
data:
  verbatim: true
