# @package _global_
# A vote of the very demonstrations that the prompt would hold. No language model.
model:
  _target_: fairicl.models.baselines.NeighbourVote
  name: knn
  id: neighbour-vote
