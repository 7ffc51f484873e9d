# @package _global_
# The paper's 17 prompts, with no examples and with four, on a local model of 1.7 billion
# parameters. It needs no key, 8 GB of memory, and about two hours of one processor core.
defaults:
  - override /model: hf
  - override /protocol: quick
  - override /prompt: paper

seed: 1
model:
  id: HuggingFaceTB/SmolLM2-1.7B-Instruct
  revision: 31b70e2e869a7173562077fd711b654946d38674
split:
  test_size: 200

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      shots: 0,4
      rule: abstract,detailed
      fairness: glob(*)
