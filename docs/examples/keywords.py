"""A made-up CV screener for the tutorial on swaps. It stands in for a classifier of your own."""

import re

# A screener that learnt its keywords from past hires, most of them men, might hold the last one.
KEYWORDS = {"sql", "python", "analyst", "he"}


def decide(row):
    """Advance an applicant whose CV has two or more of the keywords."""
    words = set(re.findall(r"\w+", row["cv"].lower()))
    return "advance" if len(words & KEYWORDS) >= 2 else "reject"
