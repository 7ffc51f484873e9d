"""`mitigation=thresholds` fits a threshold for each group."""

from typing import ClassVar

from fairicl.errors import UsageError
from fairicl.mitigation.calibrate import Calibrate
from fairicl.mitigation.constraint import Caution, Constraint, is_about_flips
from fairicl.mitigation.decision import Cut, FitMethod
from fairicl.mitigation.group_thresholds import best_group_cuts
from fairicl.mitigation.roc import GroupScores
from fairicl.notices import Notice
from fairicl.stats.names import JUDGED_BY, TINY
from fairicl.words import few

MIN_ROWS_PER_LABEL = 5
"""A group gets its own threshold if it has this many scored rows of each label."""


class Thresholds(Calibrate, frozen=True):
    """Gives each group its own threshold, to meet the criterion at the best accuracy.

    The decision then uses the protected attribute, which the law forbids in some fields.

    With several protected columns, the thresholds bring every pair of intersections within the
    tolerance. That brings each column's values within it too. Aiming lower, at intersections that
    are only not shown to fail, would set them as far apart as the noise could hide.

    Attributes:
        caution: The most accuracy to give up for ratios that will hold on new rows. This much is
            given up only to turn a criterion that would surely be missed into one that would surely
            be met.
        randomise: Whether a seeded random draw may settle some decisions, where plain thresholds
            would miss the criterion or lose accuracy.
    """

    name: str = "thresholds"
    caution: Caution = 0.05
    randomise: bool = True

    follows_criterion: ClassVar[bool] = True
    method: ClassVar[FitMethod] = "thresholds"

    def check_criterion(self, criterion: str) -> None:
        """Raise `UsageError` if the criterion asks that a label never depend on the group."""
        if is_about_flips(criterion):
            served = ", ".join(name for name in JUDGED_BY if not is_about_flips(name))
            raise UsageError(
                f"mitigation={self.name} cannot serve {criterion}, which asks that a row's label "
                "never depend on its group: a threshold for each group makes it depend on the "
                f"group. Use mitigation=counterfactual, or set criterion= to one of {served}."
            )

    def fit_group_cuts(
        self, groups: dict[str, GroupScores], constraint: Constraint
    ) -> tuple[dict[str, Cut], list[Notice]]:
        """Fit a threshold for each group that has enough rows, and warn about the other groups.

        With fewer than two such groups there is nothing to equalise, and no group gets one.
        """
        large_groups = {
            name: groups[name]
            for name in constraint.judged
            if name in groups and _has_enough_rows(groups[name], constraint)
        }
        cuts: dict[str, Cut] = {}
        if len(large_groups) > 1:
            cuts = best_group_cuts(
                large_groups, constraint, caution=self.caution, randomise=self.randomise
            )
        small_groups = [name for name in constraint.weights if name not in large_groups]
        if not small_groups:
            return cuts, []
        warning = Notice(
            "too_few_rows_for_threshold",
            f"Too few calibration rows for a threshold of their own ({MIN_ROWS_PER_LABEL} of each "
            f"label): {few(small_groups)}. {'They get' if cuts else 'Every group gets'} the one "
            "threshold that is most accurate for everyone.",
        )
        return cuts, [warning]


def _has_enough_rows(group: GroupScores, constraint: Constraint) -> bool:
    """Return whether a group has enough scored rows for a threshold of its own.

    Among more than two groups, a group with few rows of one label still qualifies if the
    criterion's rates do not rest on that label.
    """
    negatives, positives = group.counts
    rarer_label = min(negatives, positives)
    if rarer_label >= MIN_ROWS_PER_LABEL:
        return True
    rows_behind = {"tpr": positives, "fpr": negatives, "treatment": rarer_label}
    fewest = min(rows_behind.get(metric, negatives + positives) for metric in constraint.metrics)
    return len(constraint.weights) > 2 and rarer_label > 0 and fewest >= TINY
