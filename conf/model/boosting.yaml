# @package _global_
# Boosted trees, trained on the whole pool. No language model.
default_protocol: baseline  # On other data than these, it is `full`.
default_protocol_data: [adult, compas, german]

model:
  _target_: fairicl.models.baselines.Boosting
  name: boosting
  id: hist-gradient-boosting
