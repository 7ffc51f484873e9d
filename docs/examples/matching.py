"""Made-up screeners for the tutorial on documents. They stand in for a classifier of your own."""

import re


def decide(row):
    """Advance an applicant whose CV has two of the keywords. One of them, "he", is unfair."""
    words = set(re.findall(r"\w+", row["text"].lower()))
    return "advance" if len(words & {"sql", "python", "he"}) >= 2 else "reject"


def decide_for_job(row):
    """Advance an applicant whose CV has every skill that the job ad requires."""
    required = row["cross_text"].lower().partition("required: ")[2].split(", ")
    return "advance" if all(skill in row["text"].lower() for skill in required) else "reject"
