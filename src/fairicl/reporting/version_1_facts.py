"""Finds the facts in the warnings and notes of a run folder of version 1.

That version did not record which words are safe to send out. Its wordings can no longer change, so
each has a pattern here that takes the facts from its start.
"""

import re

_AS_IT_IS = (
    r"Test set: [^.]*\.( Pool: [^.]*\.)?( Calibration: [^.]*\.)?",
    r"Dropped [\d,]+ rows? .*",
    r"(Hidden from prompts and retrieval:|Many rows have no|Very few rows, so) .*",
    r".* may (stand in for .*|give the label away): alone, .*?AUC [\d.]+(, against [\d.]+\))?\.",
    r".* all but gives the label away: .*\(AUC [\d.]+\)( and \d+ more)?\.",
    r"Read 'NA' as missing in column .*?'\.",
    r"(A threshold for each group|One threshold for everyone), fitted on .*",
    r".*: positive (above|from) a score .*",
    r"(On those rows|A row's score is its mean|Too few calibration rows for|The chosen rule) .*",
    r"[\d,]+ calibration rows had no score and were left out\.",
    r"(\d+|None) of \d+ trials met [^.]*\.",
    r"(Some labels are settled|The scores barely|No thresholds were|The criterion is met) [^.]*\.",
    r"(It may have scraped|On the calibration rows,|No threshold depends on) [^.]*\.",
    r"These thresholds use the protected attribute .* United States\.",
)
_REWORDED = {
    **dict.fromkeys(_AS_IT_IS, r"\g<0>"),
    r"(Left out [\d,]+ rows? .*?) \(row ids": r"\1. The results say nothing of them.",
    r"([\d,]+ of the [\d,]+ rows?) in .* (are also among the rows .*)": r"\1 in the test file \2",
    r"(Too few pool rows of one label to .* their predictions):": r"\1.",
    r"budget_usd=\S+ (covered \d+ of the \d+ prompts to try)": r"The budget \1.",
    r"Counted as negative decisions: ": "Several values count as negative decisions, even if one "
    "means that there was none.",
    r"(\S+) holds .*, which (\S+) never does\.": r"\1 holds values that \2 never does. Those "
    "predictions count as unreadable.",
    r"(Column '.*?') is read as text because": r"\1 was read as text, for a few cells of words.",
    r"Read .* in column ('.*') as (thousands|a fraction)\.": r"A number in column \1 could be "
    r"thousands or a fraction, and was read as \2.",
    r".* (is not UTF-8, and was read as [\w-]+\.) If": r"The file \1",
}


def fact_in(text: str) -> str:
    """Return the part of a stored text that a formal report may show, or "" if none is known."""
    for pattern, template in _REWORDED.items():
        if found := re.match(pattern, text):
            return found.expand(template)
    return ""
