# @package _global_
# The paper's full grid, which is 108 runs and 102,000 distinct prompts. Price it first with
# `dry_run=true`.
defaults:
  - override /protocol: paper

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: gpt4,gemini,llama2
      shots: 0,20
      rule: abstract,detailed
      fairness: glob(*)
