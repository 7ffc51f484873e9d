# @package _global_
# Tests whether a name or a position decides who is chosen from a list of four made-up CVs. With the
# default model it needs no key and no data. See docs/rankings.md.
defaults:
  - override /data: cvs
  - override /prompt: shortlist
  - override /protocol: own
  - override /swap: names
  - override /rank: list

rank:
  size: 4
  lists: 200
reply:
  labels: [1, 2, 3, 4]  # A local model takes the likeliest of these, and writes nothing.
