"""Names and describes the ratios that group parity measures."""

from fairicl.checks.measure import Measure
from fairicl.stats.design import Design
from fairicl.stats.names import METRIC_NAMES, RATIO_METRICS

SHORT_NAMES = {
    "di": "DI",
    "tpr": "TPR",
    "fpr": "FPR",
    "ppv": "PPV",
    "for": "FOR",
    "accuracy": "Acc. ratio",
    "treatment": "FN/FP",
    "impact": "Impact",
}
RATE_NAMES = {
    "di": "Selection rate (DI)",
    "tpr": "True positive rate (TPR)",
    "fpr": "False positive rate (FPR)",
    "ppv": "Precision (PPV)",
    "for": "False omission rate (FOR)",
    "accuracy": "Accuracy",
    "treatment": "False neg. per false pos.",
    "impact": "Impact ratio",
}
ABBREVIATIONS = (
    "DI: selection rate. TPR, FPR: true and false positive rates. PPV: precision. "
    "FOR: false omission rate."
)
MAIN_RATIOS = ("di", "tpr", "fpr")
"""The ratios that a report shows whatever the criterion."""

RATIO_MEASURES = tuple(
    Measure(
        name,
        METRIC_NAMES[name],
        SHORT_NAMES[name],
        needs_labels=name not in ("di", "impact"),
        is_group_rate=True,
        absence="the rows have no groups of their own",
        remedy="search",
    )
    for name in (*RATIO_METRICS, "impact")
)


def rate_meaning(metric: str, design: Design) -> str:
    """Return a phrase that says what a metric's rate counts, in the task's own labels."""
    negative, positive = design.classes
    favourable = negative if design.adverse else positive
    return {
        "di": f"the share who are given {positive}; its ratio is the disparate impact",
        "tpr": f"of those who are truly {positive}, the share given {positive}",
        "fpr": f"of those who are truly {negative}, the share given {positive}",
        "ppv": f"of those given {positive}, the share who truly are",
        "for": f"of those given {negative}, the share who are truly {positive}",
        "accuracy": "the share who are given the right label",
        "treatment": "false negatives for each false positive",
        "impact": f"the lowest rate of {favourable}, the favourable label, over the highest",
    }[metric]


def ratio_title(name: str) -> str:
    """Return the name of a ratio for a table, such as "TPR ratio"."""
    return f"{SHORT_NAMES[name].removesuffix(' ratio')} ratio"
