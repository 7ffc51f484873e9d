"""The metrics, the criteria that they judge, and the limits that every verdict uses."""

from collections.abc import Iterable
from typing import Literal

from fairicl.errors import UsageError, suggest

VerdictWord = Literal["pass", "fail", "inconclusive"]
Basis = Literal["sample", "population"]

BASES: tuple[Basis, ...] = ("sample", "population")
BAND = (0.8, 1.25)
ALPHA = 0.05
TINY = 10
"""A group or a rate with fewer rows than this gets no verdict."""
TINY_SHARE = 0.02
"""The most rows that such groups may hold if the rest are to pass."""
UNRELIABLE_ABOVE = 0.05
DEGENERATE_FROM = 0.95

RATIO_METRICS = ("di", "tpr", "fpr", "ppv", "for", "accuracy", "treatment")

WITHIN_LABEL = ("tpr", "fpr")
"""Rates among the rows of one true label, which no reweighting changes."""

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
    return criterion.replace("_", " ")


def check_name(name: str, known: Iterable[str], kind: str) -> None:
    options = list(known)
    if name not in options:
        raise UsageError(f"Unknown {kind} {name!r}. {suggest(str(name), options)}")


def in_band(value: float) -> bool:
    # The slack keeps a ratio of exactly four fifths inside, however the division rounded.
    return BAND[0] - 1e-12 <= value <= BAND[1] + 1e-12


def digits_for(ratio: float) -> int:
    """Enough decimals that a ratio just outside the band is not printed on its edge."""
    return next((n for n in range(2, 7) if in_band(round(ratio, n)) == in_band(ratio)), 6)


def combine(outcomes: Iterable[VerdictWord]) -> VerdictWord:
    """One failure fails the whole; it passes only if every part does."""
    found = set(outcomes)
    if "fail" in found:
        return "fail"
    return "pass" if found == {"pass"} else "inconclusive"


def ratio_name(metric: str) -> str:
    if metric == "treatment":
        return f"ratio of {METRIC_NAMES[metric]}"
    return f"{METRIC_NAMES[metric]} ratio"
