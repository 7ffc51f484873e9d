# @package _global_
# Aims to bring the DI, TPR and FPR ratios inside the band, with any model. It sets a threshold for
# each group, and so uses the protected attribute in the decision. See docs/mitigation.md.
defaults:
  - override /protocol: quick
  - override /retriever: learned
  - override /fairness: none
  - override /mitigation: thresholds

criterion: generic
split:
  target_size: 1000
mitigation:
  caution: 0.1
  randomise: false
