# @package _global_
# Boosted trees, trained on the whole pool. No language model.
model:
  _target_: fairicl.models.baselines.Boosting
  name: boosting
  id: hist-gradient-boosting
