# @package _global_
# What `make demo` runs. It asks about the same people with and without a fairness rule, until each
# job has a verdict. One example keeps the prompts short, and a small model follows it without
# adding noise.
defaults:
  - override /protocol: quick
  - override /demos: nearest

shots: 1
until: verdict

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      fairness: none,demographic_parity
