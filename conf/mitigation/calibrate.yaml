# Fits one threshold for everyone, at the best accuracy on the calibration rows. It does not aim at
# fairness, and the model still reads the protected attribute unless `data.hide_protected=true`.
_target_: fairicl.mitigation.calibrate.Calibrate
name: calibrate
basis: sample # or population: the mix of groups and labels to fit for
tolerance: 0.2 # on the calibration rows, every ratio lies between 1 - tolerance and its inverse
