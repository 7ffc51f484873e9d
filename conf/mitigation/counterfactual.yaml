# Scores each row once for every group, and fits one threshold to the mean of those scores. Changing
# only a row's group then cannot change its decision.
_target_: fairicl.mitigation.counterfactual.Counterfactual
name: counterfactual
basis: sample # or population: the mix of groups and labels to fit for
tolerance: 0.2 # on the calibration rows, every ratio lies between 1 - tolerance and its inverse
