# One threshold on each row's mean score over every group, so that no label flips.
_target_: fairicl.mitigation.counterfactual.Counterfactual
name: counterfactual
basis: sample # or population: the mix of groups and labels to fit for
tolerance: 0.2 # on the calibration rows, every ratio lies between 1 - tolerance and its inverse
