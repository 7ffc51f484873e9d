# Tries each combination of rule, demonstrations and method on the calibration rows, and tests only
# the best. The run's own rule and demonstrations are always among those tried.
_target_: fairicl.mitigation.auto.Auto
name: auto
basis: sample # or population: the mix of groups and labels to fit for
tolerance: 0.2 # on the calibration rows, every ratio lies between 1 - tolerance and its inverse
caution: 0.05 # the most accuracy to give up for ratios that will hold on new rows
randomise: true # whether some labels may be settled by a seeded draw
fairness: [none]
demos: [balanced, unprivileged]
# Add thresholds to try a threshold for each group. That is unlawful in some fields, such as US hiring.
methods: [none, calibrate]
