# @package _global_
# What `make demo` runs: the same people with and without a fairness rule, until each has a verdict.
# Two examples keep the prompts short enough for a laptop.
defaults:
  - override /protocol: quick
  - override /demos: nearest

shots: 2
until: verdict

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      fairness: none,demographic_parity
