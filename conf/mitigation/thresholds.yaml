# Fits a threshold for each group. This uses the protected attribute in the decision, which the law
# forbids in some fields.
_target_: fairicl.mitigation.thresholds.Thresholds
name: thresholds
basis: sample # or population: the mix of groups and labels to fit for
tolerance: 0.2 # on the calibration rows, every ratio lies between 1 - tolerance and its inverse
caution: 0.05 # the most accuracy to give up for ratios that will hold on new rows
randomise: true # whether some labels may be settled by a seeded draw
