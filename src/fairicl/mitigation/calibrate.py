"""One threshold for everyone, at the best accuracy."""

import numpy as np

from fairicl.mitigation.constraint import Constraint
from fairicl.mitigation.decision import Cut
from fairicl.mitigation.roc import GroupScores, cuts_for


def shared_cut(groups: dict[str, GroupScores], constraint: Constraint) -> Cut:
    cuts = cuts_for(np.concatenate([group.scores for group in groups.values()]))
    curves = [group.curve(cuts) for group in groups.values()]
    accuracy = np.sum([curve.accuracy for curve in curves], axis=0)
    selected = np.sum([curve.seen.selected for curve in curves], axis=0)
    selected /= sum(sum(group.weights) for group in groups.values())
    # Where one label is rare, giving it to nobody is often the most accurate, and is no use.
    return cuts[int(np.argmax(accuracy - constraint.degenerate(selected)))]
