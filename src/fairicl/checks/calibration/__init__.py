"""Calibration of the scores, overall and by group. It gives a section, and no verdict."""
