# @package _global_
# A classifier of your own, as it is: your cells as written, with no rule and no demonstrations.
defaults:
  - override /fairness: none

protocol: own
shots: 0
data:
  verbatim: true
