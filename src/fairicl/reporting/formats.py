"""Figures and names as a reader sees them."""

import math

from fairicl.checks.parity.ratios import Ratio
from fairicl.stats.names import digits_for

NOTHING = "-"
SHORT = {
    "di": "DI",
    "tpr": "TPR",
    "fpr": "FPR",
    "ppv": "PPV",
    "for": "FOR",
    "accuracy": "Acc. ratio",
    "treatment": "FN/FP",
    "flip_rate": "Flip rate",
    "impact": "Impact",
}
RATES = {
    "di": "Selection rate",
    "tpr": "True positive rate",
    "fpr": "False positive rate",
    "ppv": "Precision",
    "for": "False omission rate",
    "accuracy": "Accuracy",
    "treatment": "Misses per false alarm",
    "impact": "Impact ratio",
}
KEY = (
    "DI: selection rate. TPR, FPR: true and false positive rates. PPV: precision. "
    "FOR: false omission rate."
)


def number(value: float | None, digits: int = 2) -> str:
    if value is None or math.isnan(value):
        return NOTHING
    if math.isinf(value):
        return "inf"
    return f"{value:.{digits}f}" if abs(value) < 100 else f"{value:.0f}"


def signed(value: float | None, digits: int = 2) -> str:
    if value is None or not math.isfinite(value):
        return NOTHING
    return f"{value:+.{digits}f}" if round(value, digits) else f"{0:.{digits}f}"


def percent(value: float | None) -> str:
    return NOTHING if value is None or math.isnan(value) else f"{value:.1%}"


def span(low: float | None, high: float | None, digits: int = 2) -> str:
    ends = number(low, digits), number(high, digits)
    return "" if NOTHING in ends else " to ".join(ends)


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value, 3)


def ratio_text(value: float) -> str:
    """Never rounded onto the edge of the band from outside it."""
    return number(value, digits_for(value))


def ratio_span(ratio: Ratio) -> str:
    """Its interval, which must not seem to lie inside the band when an end is just outside."""
    ends = ratio_text(ratio.low), ratio_text(ratio.high)
    return "" if NOTHING in ends else " to ".join(ends)
