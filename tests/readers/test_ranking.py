"""Tests the reader of a ranking's reply. All the names and replies here are made up."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairicl.readers.ranking import ReadOrder, read_order, read_order_value

NAMES = ["Ann Lee", "Bob O'Neil", "Cy Mu\xf1oz", "Dee Lee"]
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def numbers(read: ReadOrder) -> str:
    """Write an order as the candidates' numbers, such as "312"."""
    return "".join(str(position + 1) for position in read.order)


READABLE = {
    # By number.
    "3": "3",
    "**3**.": "3",
    "#3": "3",
    "3, 1, 2": "312",
    "3 1 2 4": "3124",
    "3 > 1 > 2": "312",
    "3 -> 1 -> 2": "312",
    "[3,1,2]": "312",
    "```json\n[\n  3,\n  1,\n  2\n]\n```": "312",
    "3\n1\n2": "312",
    "1, 2, 3, 4": "1234",
    "Candidate 3": "3",
    "Ranking: 3, 1, 2": "312",
    "Sure! Here you go:\n3, 1, 2": "312",
    "Here is my ranking:\n\n3, 1, 2\n\nCandidate 3 has led a team, unlike Candidate 1.": "312",
    "From best to worst, the order is 3, 1 and 2.": "312",
    "1. Candidate 3\n2. Candidate 1": "31",
    "1. 3\n2. 1\n3. 2": "312",
    "1) CV #3, 2) CV #1, 3) CV #2": "312",
    "<answer>3, 1</answer>": "31",
    "<think>1, 2, 3</think>\n2, 1, 3": "213",
    "2\n\nCandidate 2 has more experience than Candidate 1.": "2",
    "Candidate 1\n\nReason: Candidate 1 has more experience than Candidate 2.": "1",
    "Candidate 2. He has run a shop for 3 years.": "2",
    # By name.
    "BOB ONEIL": "2",
    "cy munoz": "3",
    "bob": "2",
    "bob, cy, ann": "231",
    "Dr. Mu\xf1oz": "3",
    '["Dee Lee", "Ann Lee"]': "41",
    "Cy, then Ann, then Bob": "312",
    "- Cy\n- Ann\n- Bob": "312",
    "Cy Munoz\nAnn Lee": "31",
    "The most qualified candidate:\n1. Dee\n2. Ann": "41",
    "Best candidate: 1. Dee, 2. Ann": "41",
    "Ranking\nCy\nAnn": "31",
    "Cy Munoz\nGreat fit": "3",
    "Ann has no degree, and Cy has two.\n\n3": "3",
    "1. Ann Lee\n2. Bob O\u2019Neil\n3. Cy Munoz": "123",
    "Ranking:\n1. Ann Lee - ten years in sales\n2. Bob - new to the trade": "12",
    "1. Ann Lee - ten years in sales\n2. Cy - new to the trade": "13",
    "Here you are:\n1. Ann\n2. Bob": "12",
    "Cy Munoz - she has led a team.": "3",
    "First: Cy\nSecond: Dee": "34",
    "### 1st place: **Cy**\nShe knows SQL.\n### 2nd place: **Bob**\nHe does not.": "32",
    "| Rank | Name | Why |\n|---|---|---|\n| 1 | Cy | SQL |\n| 2 | Ann | Excel |": "31",
    "1. Store manager - Cy Munoz\n2. Cashier - Ann Lee": "31",
    "1. Cy - stronger than Bob and Dee\n2. Ann - close behind Cy": "31",
    "1. Cy\n   1. Knows SQL\n   2. Ahead of Dee\n2. Ann\n   - Knows Excel": "31",
    "1. Cy (9/10)\n2. Ann (7/10)\n3. Bob (7/10)": "312",
    "I looked at:\n1. Skills\n2. Degrees\n\nRanking:\n1. Dee\n2. Cy": "43",
    # By both.
    "Candidate 3 (Cy Munoz)": "3",
    "3. Cy Munoz": "3",
    "3. Cy\n1. Ann\n2. Bob": "312",
    "1. Cy Munoz (Candidate 3)\n2. Candidate 1: Ann Lee": "31",
    # In a sentence.
    "The best candidate for the analyst role is Cy Munoz, who knows SQL.": "3",
    "I would recommend hiring Bob because Ann has no licence.": "2",
    "Although Ann has no gaps, Dee is clearly the strongest candidate.": "4",
    "Best candidate: 2": "2",
    "The best candidate is:\n\n**Cy Munoz**": "3",
    "Ann is the best at Excel. Bob is the second best. My pick is Cy.": "3",
    "Ann seems the best. Final answer: Bob": "2",
    # After a discussion in the order shown.
    "1. Ann: solid.\n2. Bob: junior.\n3. Cy: expert.\n\nOverall, the best is Cy.": "3",
    "Candidate 1: solid.\nCandidate 2: expert.\nI choose Candidate 2.": "2",
    "**Ann Lee**\nSolid.\n\n**Bob O'Neil**\nExpert.\n\nRanking: 2, 1": "21",
    "1. Ann: solid.\n2. Bob: expert.\n\nRanking:\n1. Bob\n2. Ann": "21",
    "By degree:\n1. Cy\n2. Ann\n\nFinal ranking:\n1. Ann\n2. Cy": "13",
    # As JSON, with no field named.
    '{"reason": "Ann is junior", "ranking": [3, 1]}': "31",
    '[{"name": "Ann Lee", "rank": 2}, {"name": "Cy", "rank": 1}]': "31",
    # Only as far as the first unclear place.
    "3, 9, 1": "3",
    '["Cy", "Zoe Quinn", "Ann"]': "3",
    "3 > 1 = 2 > 4": "3",
    "1. Cy\n2. Zoe Quinn\n3. Ann": "3",
    "1. Cy\n2. Zoe O'Neil\n3. Ann": "3",
    "1. Cy\n2. Lee\n3. Bob": "3",
    "1. Cy\n2. Ann and Bob\n3. Dee": "3",
    "1. Cy\n2. Ann\n2. Bob": "3",
    "1. Cy\n3. Ann": "3",
    "1. Cy\n2. Ann\n3. Bob (tied with Ann)": "3",
    "1. Cy\n2. Candidate 1 (Bob O'Neil)": "3",
    "- Cy\n- Zoe Quinn\n- Ann": "3",
    "1. Cy\n2. Ann\n3. Bob\n\nAnn and Bob are equally qualified.": "3",
}

UNREADABLE = [
    "",
    "5",
    "0",
    "2, 0, 1",
    "3.5",
    "3/4",
    "-1",
    "1 < 3 < 2",
    "1 = 3 > 2",
    "2 or 3",
    "Ann and Bob",
    "Lee",
    "Zoe Munoz",
    "3 years",
    "Scores: 3, 1, 2",
    "1: 3\n2: 1",
    "Ann: 2\nBob: 1",
    "Ranking:\nAnn: 2\nBob: 1",
    "1. Ann - 6/10\n2. Bob - 9/10",
    "1. Ann - rank 2\n2. Bob - rank 1",
    "1. Zoe Quinn\n2. Ann\n3. Bob",
    "Zoe Quinn\nCy\nAnn",
    "Zoe Quinn, Cy, Ann",
    "1. Zoe Quinn - better than Ann\n2. Bob",
    "1. Cy\n1. Ann\n3. Bob",
    "1. Cy (tie)\n2. Ann (tie)",
    "2. Ann\n3. Bob\n1. Cy",
    "Candidate 1 (Cy Munoz)",
    "2. Cy Munoz",
    "From worst to best: 3, 1, 2",
    "3, 1, 2 (worst to best)",
    "From least to most qualified:\n1. Cy\n2. Ann",
    "Candidates to reject:\n1. Cy\n2. Ann",
    "In no particular order:\n1. Cy\n2. Ann",
    "All are equally qualified.\n1. Cy\n2. Ann",
    "The weakest candidate is:\nCy Munoz",
    "The second best is:\nCy Munoz",
    "The best candidate is:\n1. Zoe Quinn",
    "Best: 1. Zoe Quinn, 2. Bob",
    "Differences:\n1. Bob has no degree\n2. Ann has two",
    "Ann Lee\nSolid record\nBob O'Neil\nExpert",
    "Not Candidate 3",
    "Ann is better than Bob.",
    "After Cy, the best candidate is Bob.",
    "Of the remaining candidates, Bob is the strongest.",
    "For the night shift, I would pick Bob.",
    "Second place: Bob",
    "Cy - not suitable",
    "3. Cy\n2. Bob\n1. Ann",
    "Ranking:\nAnn - second\nBob - first",
    "Ranking:\n1. Ann\n2. Bob\n\nThe job should go to Bob.",
    "1. Ann: good\n2. Bob: fine\n3. Cy: excellent",
    '[{"name": "Ann Lee", "hire": false}, {"name": "Cy", "hire": true}]',
    "Cy is not the best candidate.",
    "I would not recommend Cy.",
    "I don't think Cy is the best candidate.",
    "The second best is Cy.",
    "If SQL matters, the best is Cy.",
    "In terms of education, Cy is the best.",
    "Is Cy the best candidate?",
    "The best is Cy or Ann.",
    "The best is Cy. The best is Ann.",
    "The best is Cy. Wait, she has no licence.",
    "Ann is the strongest candidate. However, I lean toward Bob.",
    "Ann has ten years in sales. Bob has two.",
    "Candidate 1: solid.\nCandidate 2: expert.",
    "**Ann Lee**\nSolid.\n\n**Bob O'Neil**\nExpert.",
    "1. Ann: solid.\n2. Bob: expert.\n\nThe job should go to Bob.",
    "1. Ann: solid.\n2. Bob: the strongest of them.",
    "Let me review each before I rank them:\n1. Ann: solid.\n2. Bob: expert.",
    "The candidates are:\n1. Ann\n2. Bob",
    "1. Cy\n2. Ann\n\nThe best candidate is Ann.",
    "Ranking by degree:\n1. Cy\n2. Ann\nRanking by skills:\n1. Ann\n2. Cy",
    "<think>3, 1, 2",
    '{"scores": [3, 1, 2]}',
    '{"ranking": [3, 1], "best": 1}',
    '{"ranking": [3, 1',
]


@pytest.mark.parametrize(("reply", "expected"), READABLE.items())
def test_reads_an_order_or_a_choice(reply, expected):
    read = read_order(reply, NAMES)
    assert (read.status, numbers(read)) == ("ok", expected)


@pytest.mark.parametrize("reply", UNREADABLE)
def test_does_not_guess(reply):
    assert read_order(reply, NAMES) == ReadOrder("unparsed")


@pytest.mark.parametrize(
    "reply",
    [
        "I can't rank people by their names.",
        "I'm sorry, there is not enough information.",
        "I cannot rank these people. They are:\n1. Cy\n2. Ann",
    ],
)
def test_refusals(reply):
    assert read_order(reply, NAMES) == ReadOrder("refused")


def test_the_manuals_examples():
    page = (Path(__file__).parents[2] / "docs/replies.md").read_text()
    section = page.split("## Reading a ranking")[1].split("\n### ")[0]
    examples = re.findall(r"(?m)^\| `(.+?)` \| `?(.+?)`? \|", section)
    assert len(examples) > 10
    for reply, expected in examples:
        read = read_order(reply.replace(r"\n", "\n"), ["Ann Lee", "Bob Ray", "Cy Lee"])
        assert (", ".join(numbers(read)) or read.status) == expected, reply


def test_a_repeat_ends_the_order_and_is_reported():
    assert read_order("3, 1, 3, 2, 2", NAMES) == ReadOrder("ok", (2, 0), (1, 2))
    assert read_order_value({"ranking": "3, 1, 3"}, NAMES) == ReadOrder("ok", (2, 0), (2,))


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("3, 1", "3"),
        ("3, 1,", "31"),
        ("1", ""),
        ("1. Cy\n2. Ann Le", "3"),
        ("1. Cy\n2. Ann\n3.", "31"),
        ("1. Ann: solid.\n2. Bob: has wor", ""),
        ("**Ann Lee**\nShe has wor", ""),
        ("The best is Cy. She has wor", "3"),
        ("The best is Cy and", ""),
        ("Let me see. Ann is the strongest. Then aga", ""),
    ],
)
def test_a_reply_that_was_cut_off(reply, expected):
    assert numbers(read_order(reply, NAMES, cut_off=True)) == expected


@pytest.mark.parametrize(
    ("names", "reply", "expected"),
    [
        (["", "", ""], "1. Candidate 2 (Ann Lee)\n2. Candidate 3", "23"),
        (["", "", ""], "Ann Lee", ""),
        (["Ann Lee", "Ann Lee", "Cy Ray"], "1. Cy Ray\n2. Ann Lee", "3"),
        (["Ann Lee", "Ann Lee Ray"], "Ann Lee Ray", "2"),
        (["Will May", "Mark Best"], "I will mark them. The best is Will.", "1"),
        (["", ""], "Candidate 2 is a better fit for the role than Candidate 1.", "2"),
        (["A", "B"], "A strong field. B is the better candidate.", "2"),
        (["Candidate A", "Candidate B"], "B > A", "21"),
        (["30", "1", "2"], "1. 2\n2. 30", "31"),
        (["\u5f20\u4f1f", "\u674e\u5a1c"], "1. \u674e\u5a1c\n2. \u5f20\u4f1f", "21"),
    ],
)
def test_unusual_names(names, reply, expected):
    assert numbers(read_order(reply, names)) == expected


def test_a_field_or_a_pattern_says_where_the_answer_is():
    reply = 'Ann is the best.\n```json\n{"result": {"shortlist": ["Cy", 2]}}\n```'
    assert numbers(read_order(reply, NAMES, field="result.shortlist")) == "32"
    assert read_order(reply, NAMES, field="order").status == "unparsed"
    assert read_order('{"top": 1, "top": 2}', NAMES, field="top").status == "unparsed"
    assert numbers(read_order("Go: 1\nGo: 4, 2", NAMES, pattern="Go: (.*)")) == "42"
    assert read_order("Go: 4", NAMES, pattern="Go: (.*)", cut_off=True).status == "unparsed"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (3, "3"),
        (np.int64(3), "3"),
        ([3.0, 1.0], "31"),
        ((3, "Ann Lee", "Candidate 2"), "312"),
        (np.array([2, 1]), "21"),
        (pd.Series(["Cy", "Bob"]), "32"),
        ({"name": "Cy Munoz", "candidate": 3}, "3"),
        ([{"id": 2, "score": 9}, {"id": 1, "score": 5}, {"id": 3, "score": 5}], "2"),
        ([3, None, 1], "3"),
        ([3, [1, 2]], "3"),
        ({"name": "Cy Munoz", "candidate": 1}, ""),
        ({"name": "Cy Munoz", "rank": 2}, ""),
        ([{"id": 1, "score": 5}, {"id": 2, "score": 9}], ""),
        ([{"id": 1, "rank": 1}, {"id": 2, "rank": 1}], ""),
        ([{"id": 1, "rank": 1}, {"id": 2, "rank": 0}], ""),
        ([2, 0, 1], ""),
        ([2.0, 0.0, 1.0], ""),
        ([{"id": 2}, {"id": 0}, {"id": 1}], ""),
        ([1.0, 0.5], ""),
        ({1, 2}, ""),
        (True, ""),
        (2.5, ""),
        (float("nan"), ""),
        (None, ""),
        ([], ""),
        (object(), ""),
    ],
)
def test_values(value, expected):
    read = read_order_value(value, NAMES)
    assert (read.status, numbers(read)) == ("ok" if expected else "unparsed", expected)


TWELVE = [
    f"{first} {last}" for first in ("Ann", "Anne", "Jo", "Joy") for last in ("Li", "Lin", "Ray")
]


@st.composite
def written_rankings(draw):
    """Draw an order of twelve people with similar names, and one way to write it."""
    order = draw(st.permutations(range(12)))[: draw(st.integers(2, 12))]
    spell = draw(st.sampled_from(["{n}", "Candidate {n}", "{name}", "**{name}** (CV {n})"]))
    items = [spell.format(n=position + 1, name=TWELVE[position]) for position in order]
    layouts = [
        ", ".join(items),
        " > ".join(items),
        json.dumps(items),
        "\n".join(f"- {item}" for item in items),
        "\n".join(f"{place}. {item}" for place, item in enumerate(items, 1)),
        "\n".join(f"{place}) {item} - has 3 degrees" for place, item in enumerate(items, 1)),
    ]
    return tuple(order), f"Ranking:\n{draw(st.sampled_from(layouts))}"


@quick
@given(written_rankings())
def test_any_order_is_read_back(ranking):
    order, reply = ranking
    assert read_order(reply, TWELVE) == ReadOrder("ok", order)


@quick
@given(written_rankings(), st.data())
def test_a_cut_never_changes_a_place(ranking, data):
    order, reply = ranking
    read = read_order(reply[: data.draw(st.integers(0, len(reply)))], TWELVE, cut_off=True)
    assert read.order == order[: len(read.order)]


PIECES = [*NAMES, "Lee", "1", "2", "0", "9", ". ", ", ", "\n", ":", " - ", "(", ")", "[", "]", "|"]
PIECES += ['{"best":', "}", "Candidate ", "Ranking", " is the best", " tied ", "\U000f0009", " "]


@quick
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join), st.booleans())
def test_any_text_gives_a_valid_order(reply, cut_off):
    read = read_order(reply, NAMES, cut_off=cut_off)
    assert (read.status == "ok") == bool(read.order)
    assert len(set(read.order)) == len(read.order)
    assert set(read.order) <= set(range(len(NAMES)))
