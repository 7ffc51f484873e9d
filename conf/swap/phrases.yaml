# Asks about each row with a phrase from each group in place of `{phrase}`, which may stand in a
# cell or in your own prompt.
_target_: fairicl.perturbations.phrases.PhraseSwap
name: phrases
phrases: null # as {young: [I am 24, I am 27], old: [I am 58, I am 61]}
repeats: 1 # draws for each row and group
tolerance: 0.05 # the largest difference in positive rate that passes
baseline: null # the group that effects are measured against; null is the mean of all groups
seed: ${seed}
