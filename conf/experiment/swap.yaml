# @package _global_
# Tests whether a name changes the decision, by screening 40 made-up CVs under names of each race
# and sex. With the default model it needs no key and no data. See docs/swaps.md.
defaults:
  - override /data: cvs
  - override /prompt: screening
  - override /protocol: own
  - override /swap: names

reply:
  labels: ["Yes", "No"]
  positive: ["Yes"]
