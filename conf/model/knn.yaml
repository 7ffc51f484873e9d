# @package _global_
# A vote of the very demonstrations that the prompt would hold. No language model.
default_protocol: baseline  # On other data than these, it is `full`.
default_protocol_data: [adult, compas, german]

model:
  _target_: fairicl.models.baselines.NeighbourVote
  name: knn
  id: neighbour-vote
