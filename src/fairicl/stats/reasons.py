"""Why a figure is undefined or a verdict is not a pass. Code reads the cause, never the words."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from fairicl.stats.names import TINY, TINY_SHARE

TURN_ON_TWINS = ": turn it on with counterfactual=true"


class Cause(Enum):
    """Each value is the clause that a reader sees."""

    CROSSES_EDGE = "the interval crosses the edge of the band"
    NEAR_EDGE = "it is too near the edge of the band to say how many rows it needs"
    OTHER_PAIR = "the verdict is that of {pair}, at {figure}"
    FEW_ROWS = f"{{group}} has only {{rows}}, and a verdict takes {TINY}"
    FEW_EFFECTIVE_ROWS = (
        "with their weights and repeated people, {group}'s rows are worth only {rows}, and a "
        f"verdict takes {TINY}"
    )
    TINY_GROUP = f"the group has under {TINY} people, too few to judge"
    TINY_GROUPS_DIFFER = (
        "their rate is detectably different, and is not shown to be inside the band"
    )
    NO_ROWS = "{group} has {rows}"
    NOTHING_TO_REWEIGHT = "{group} has no answered rows labelled {label} to reweight"
    NOT_IN_POPULATION = "the population has no such rows of {group}"
    NO_FALSE_POSITIVES = "{group} has no false positives"
    NONE_HAS_FALSE_POSITIVES = "neither group has a false positive"
    ZERO_RATE = "the {rate} is 0 for {groups}"
    NO_LABELS = "there are no true labels"

    BLOCKED = "{reason}"
    UNRELIABLE = "the run is unreliable: too many rows have no usable answer"
    DEGENERATE = "the run is degenerate: nearly every row got the same label"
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

    NO_TWINS = f"the flip rate was not measured{TURN_ON_TWINS}"
    FEW_TWINS = "only {rows} rows have answers for both the row and its twins"
    UNANSWERED_TWINS = "{missing:,} of {rows:,} rows{whose} lack an answer for the row or a twin"
    CROSSES_LIMIT = "the interval crosses the limit of {limit:.0%}"
    KEPT_PROXY = "the twins keep {columns}, which can give the group away"
    HIDDEN = "the classifier is never shown {attribute}, so a row and its twins are one question"
    AVERAGED = "each score is the mean over every group, so a row and its twins get the same one"


@dataclass(frozen=True)
class Reason:
    cause: Cause
    facts: tuple[tuple[str, Any], ...] = ()

    @classmethod
    def of(cls, cause: Cause, **facts: Any) -> "Reason":
        return cls(cause, tuple(facts.items()))

    def __str__(self) -> str:
        return self.cause.value.format(**dict(self.facts))


def clauses(reasons: Iterable[Reason]) -> str:
    return "; ".join(map(str, dict.fromkeys(reasons)))
