"""Names the metrics and the criteria that they judge, and sets the limits of every verdict."""

from collections.abc import Iterable
from typing import Literal

from fairicl.errors import UsageError, suggest

VerdictWord = Literal["pass", "fail", "inconclusive"]
Basis = Literal["sample", "population"]
"""Whether a figure is as sampled, or reweighted to the whole table's mix of groups and labels."""

BASES: tuple[Basis, ...] = ("sample", "population")
BAND = (0.8, 1.25)
"""The least and the greatest ratio that pass, by the four-fifths rule."""
ALPHA = 0.05
"""The error rate of every interval and test."""
TINY = 10
"""A group or a rate with fewer rows than this gets no verdict."""
TINY_SHARE = 0.02
"""The largest share of the rows that such groups may hold, if the other groups are to pass."""
UNRELIABLE_ABOVE = 0.05
"""Nothing passes if more than this share of the rows lack an answer, a label or a group."""
DEGENERATE_FROM = 0.95
"""A classifier that gives one label to this share of the rows may be telling nobody apart."""

RATIO_METRICS = ("di", "tpr", "fpr", "ppv", "for", "accuracy", "treatment")

WITHIN_LABEL = ("tpr", "fpr")
"""The rates that are taken within one true label, so that no reweighting changes them."""

METRIC_NAMES = {
    "di": "disparate impact",
    "tpr": "true positive rate",
    "fpr": "false positive rate",
    "ppv": "positive predictive value",
    "for": "false omission rate",
    "accuracy": "accuracy",
    "treatment": "false negatives per false positive",
    "impact": "impact",
}

JUDGED_BY: dict[str, tuple[str, ...]] = {
    "demographic_parity": ("di",),
    "equal_opportunity": ("tpr",),
    "equalized_odds": ("tpr", "fpr"),
    "overall_accuracy_equality": ("accuracy",),
    "treatment_equality": ("treatment",),
    "causal_discrimination": ("flip_rate",),
    "unawareness": ("flip_rate",),
    "generic": ("di", "tpr", "fpr"),
}
"""The measures that decide each criterion's verdict."""

VERBS = {"pass": "passes", "fail": "fails", "inconclusive": "is inconclusive"}
PLACES: dict[Basis, str] = {"sample": "as sampled", "population": "on the population's mix"}
NOT_TESTED = "not tested"


def criterion_measures(criterion: str, *, labelled: bool) -> tuple[str, ...]:
    """Return the names of the measures that decide a criterion's verdict.

    Without true labels there are no error rates, so `generic` is judged by selection rates alone.
    """
    return ("di",) if criterion == "generic" and not labelled else JUDGED_BY[criterion]


def criterion_title(criterion: str, *, labelled: bool) -> str:
    """Return a criterion's name as a sentence words it."""
    if criterion == "generic":
        return "generic fairness" if labelled else "demographic parity"
    title = criterion.replace("_", " ")
    # "Passes causal discrimination" would read as if the classifier discriminated.
    return f"the {title} test" if criterion in ("causal_discrimination", "unawareness") else title


def check_name(name: str, known: Iterable[str], kind: str) -> None:
    """Raise `UsageError`, with a suggestion, unless a name is one of the known ones of its kind."""
    options = list(known)
    if name not in options:
        raise UsageError(f"Unknown {kind} {name!r}. {suggest(str(name), options)}")


def in_band(value: float) -> bool:
    """Return whether a ratio is between 0.8 and 1.25. An undefined ratio is not."""
    # The slack keeps a ratio of exactly four fifths inside, however the division rounded.
    return BAND[0] - 1e-12 <= value <= BAND[1] + 1e-12


def digits_for(ratio: float) -> int:
    """Return enough decimals that a ratio just outside the band is not printed on its edge."""
    for digits in range(2, 6):
        if in_band(round(ratio, digits)) == in_band(ratio):
            return digits
    return 6


def combine(outcomes: Iterable[VerdictWord]) -> VerdictWord:
    """Return "fail" if any verdict is that, and "pass" only if there are some and they all are."""
    verdicts = set(outcomes)
    if "fail" in verdicts:
        return "fail"
    return "pass" if verdicts == {"pass"} else "inconclusive"


def ratio_name(metric: str) -> str:
    """Return the name of a metric's ratio in a sentence, such as "true positive rate ratio"."""
    if metric == "treatment":
        return f"ratio of {METRIC_NAMES[metric]}"
    return f"{METRIC_NAMES[metric]} ratio"
