"""`mitigation=counterfactual` averages a row's score over every group, so that no label flips."""

from typing import ClassVar

from fairicl.mitigation.calibrate import Calibrate
from fairicl.mitigation.decision import FitMethod


class Counterfactual(Calibrate, frozen=True):
    """Scores each row once for every group, and fits one threshold to the mean of those scores.

    Changing only a row's group then cannot change its label. Each row costs one request for
    every group.
    """

    name: str = "counterfactual"

    averages_groups: ClassVar[bool] = True
    method: ClassVar[FitMethod] = "counterfactual"
