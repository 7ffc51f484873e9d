"""Lists the faults in a run's rows and answers that keep every check from passing."""

from fairicl.notices import Cause
from fairicl.stats.names import TINY_SHARE


class HealthCause(Cause):
    """Says what is wrong with the rows or the answers. Each value is the clause that is shown."""

    UNRELIABLE = "the run is unreliable: too many rows have no usable answer"
    DEGENERATE = "the run is degenerate: nearly every row got the same label"
    NO_LABELS = "there are no true labels"
    UNANSWERED = "{group} has no usable answer for {missing:,} of its {rows:,} rows{weight}"
    COULD_REVERSE = (
        "{group} lacks more answers than the other groups ({share:.1%}), and they could put the "
        "ratio outside the band"
    )
    UNLABELLED = "{group} has no true label for {missing:,} of its {rows:,} answered rows{weight}"
    MAY_LACK = "the rows{whose} are too few to show that under 5% lack a usable answer"
    MAY_MISS_WEIGHT = "the rows of {group} have missed some that hold much of its weight"
    MAY_BE_DEGENERATE = "the rows are too few to show that the run is not degenerate"
    UNGROUPED = "{rows:,} of {of:,} rows ({share:.1%}{weight}) were left out for having no group"
    TINY_GROUPS = (
        f"groups too small to judge hold {{share:.1%}} of the rows, which is over {TINY_SHARE:.0%}"
    )
