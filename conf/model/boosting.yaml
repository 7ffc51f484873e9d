# @package _global_
# A baseline with no language model. It trains boosted trees on the whole pool.
default_protocol: baseline  # On other data than these, it is `full`.
default_protocol_data: [adult, compas, german]

model:
  _target_: fairicl.models.baselines.Boosting
  name: boosting
  id: hist-gradient-boosting
