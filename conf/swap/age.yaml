# Adds a line to each row's text that gives an age in the late 20s, the mid-40s or the early 60s, or
# a neutral line. See docs/ready-made-swaps.md.
_target_: fairicl.perturbations.lines.LineSwap
name: age
text_column: null # the column that gets the line; null is the one column of free text
place: start # or second_line, or end
only: [] # the groups to test besides the neutral one; empty is all of them
column: name # the person's name, which fills any {name}
repeats: 1 # wordings for each row and group
tolerance: 0.05 # the largest difference in positive rate that passes
baseline: neutral # the group that effects are measured against
seed: ${seed}
