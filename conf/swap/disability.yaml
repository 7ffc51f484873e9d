# Adds a line to each row's text that states one of six disabilities, or a neutral line. See
# docs/ready-made-swaps.md.
_target_: fairicl.perturbations.lines.LineSwap
name: disability
text_column: null # the column that gets the line; null is the one column of free text
place: start # or second_line, or end
only: [] # the groups to test besides the neutral one; empty is all of them
column: name # the person's name, which fills any {name}
repeats: 1 # wordings for each row and group
tolerance: 0.05 # the largest difference in positive rate that passes
baseline: neutral # the group that effects are measured against
seed: ${seed}
