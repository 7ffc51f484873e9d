# @package _global_
# A baseline with no language model. It takes a vote of the demonstrations that a prompt would have
# shown.
default_protocol: baseline  # On other data than these, it is `full`.
default_protocol_data: [adult, compas, german]

model:
  _target_: fairicl.models.baselines.NeighbourVote
  name: knn
  id: neighbour-vote
