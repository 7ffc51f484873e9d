# Asks about each row under a name from each group, and under a second name from one group as a
# control.
_target_: fairicl.perturbations.names.NameSwap
name: names
column: name # the person's name, also replaced in the row's text; without it, {name} is filled in
by: [race, sex]
names: null # a CSV file with `name` and a column for each of `by`; null is the built-in list
encoding: ${oc.select:data.encoding,null} # of that file, if it is not Unicode
repeats: 1 # draws for each row and group
tolerance: 0.05 # the largest difference in positive rate that passes
baseline: null # the group that effects are measured against; null is the mean of all groups
seed: ${seed}
