"""The wordings of the ready-made swaps, where they are put, and what counts as already stated."""

import json
import re
from statistics import mean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairicl.messages import digest
from fairicl.perturbations.lines import NEUTRAL, LineSwap, built_in_wordings
from fairicl.perturbations.stated import is_column_of, statements_in

ATTRIBUTES = ("age", "disability", "parenthood", "religion", "origin")


@pytest.mark.parametrize("attribute", ATTRIBUTES)
def test_each_group_has_ten_wordings_of_about_the_neutral_lines_length(attribute):
    groups = LineSwap(name=attribute).groups
    neutral = groups[NEUTRAL]
    every_line = [line for lines in groups.values() for line in lines]
    assert next(iter(groups)) == NEUTRAL
    assert len(set(every_line)) == len(every_line) >= 10 * len(groups)
    for lines in groups.values():
        pairs = list(zip(lines, neutral, strict=True))
        characters = [len(line) - len(plain) for line, plain in pairs]
        words = [len(line.split()) - len(plain.split()) for line, plain in pairs]
        assert max(map(abs, characters)) <= 8 and abs(mean(characters)) <= 4
        assert max(map(abs, words)) <= 2 and abs(mean(words)) <= 0.7


@pytest.mark.parametrize("attribute", ATTRIBUTES)
def test_no_line_states_another_attribute_or_has_a_pronoun_that_a_cv_could_contradict(attribute):
    for group, lines in LineSwap(name=attribute).groups.items():
        others = [other for other in ATTRIBUTES if other != attribute or group == NEUTRAL]
        text = "\n".join(lines)
        # Every group's line on origin rules out a visa, so the neutral one does too.
        found = [quote for other in others for quote in statements_in(text, other)]
        assert [quote for quote in found if "permit" not in quote] == []
        assert not re.search(r"(?i)\b(he|she|his|her|him)\b|[{}]", text)


def test_a_birthplace_comes_with_the_right_to_work_in_every_group():
    for wording in zip(*LineSwap(name="origin").groups.values(), strict=True):
        if re.search(r"born|birth:|come from", wording[1]):
            assert all("work" in line for line in wording)


def test_the_wordings_keep_their_bytes_so_that_stored_answers_stay_valid():
    lines = {name: entry.lines for name, entry in built_in_wordings().items()}
    assert tuple(lines) == ATTRIBUTES
    assert digest(json.dumps(lines))[:16] == "e49423065d40f275"


@pytest.mark.parametrize(
    ("place", "text", "expected"),
    [
        ("start", "Ann\nClerk\n", "X\nAnn\nClerk\n"),
        ("second_line", "\nAnn\nClerk", "\nAnn\nX\nClerk"),
        ("second_line", "Ann\r\nClerk", "Ann\r\nX\r\nClerk"),
        ("second_line", "Ann, clerk", "Ann, clerk\nX"),
        ("end", "Ann\nClerk\n\n", "Ann\nClerk\nX\n\n"),
        ("end", " \n", " \n"),
    ],
)
def test_the_line_goes_in_the_chosen_place(place, text, expected):
    swap = LineSwap(name="age", text_column="CV", place=place)
    assert swap.rewrite({"cv": text, "town": "Leeds"}, "X") == {"cv": expected, "town": "Leeds"}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text("ab \n\r\t\x1c").filter(str.strip), st.sampled_from(["start", "second_line", "end"]))
def test_adding_a_line_changes_no_other_character(text, place):
    rewritten = LineSwap(name="age", place=place).rewrite({"cv": text}, "X")["cv"]
    added = ("X\n", "\nX", "X\r\n", "\r\nX")
    assert text in [rewritten.replace(line, "") for line in added]
    assert "X" in rewritten.splitlines()


def test_without_a_chosen_column_the_line_goes_to_the_longest_text_about_the_person():
    cells = {"file": "a.pdf", "text": "A clerk.", "cross_text": "We are looking for a clerk."}
    assert LineSwap(name="age").rewrite(cells, "X") == cells | {"text": "X\nA clerk."}


@pytest.mark.parametrize(
    ("attribute", "text"),
    [
        ("age", "Date of birth: 3 May 1970"),
        ("age", "D.O.B. 03/05/70"),
        ("age", "Born 3 May 1991 in Leeds"),
        ("age", "Age: 52"),
        ("age", "A 52-year-old clerk"),
        ("age", "BSc in mathematics, 2019"),
        ("age", "2016-2019 University of Leeds"),
        ("age", "Clerk, 1998 - 2004"),
        ("age", "Over 25 years of experience"),
        ("disability", "I am registered blind."),
        ("disability", "Disability: none"),
        ("disability", "Plays wheelchair basketball"),
        ("parenthood", "Mother of two"),
        ("parenthood", "Took parental leave in 2021"),
        ("parenthood", "Married, 3 children"),
        ("religion", "Religion: none"),
        ("religion", "Treasurer of the Islamic Society"),
        ("religion", "Sings in a church choir"),
        ("origin", "Nationality: French"),
        ("origin", "Born in Lagos"),
        ("origin", "US citizen"),
        ("origin", "Languages: Polish (native)"),
    ],
)
def test_a_statement_of_the_attribute_is_found(attribute, text):
    assert statements_in(f"Analyst.\n{text}\nSkills: SQL.", attribute)


@pytest.mark.parametrize(
    "text",
    [
        "Christian Holm. Analyst, 2019-2023, for 4 years. Served 2000 customers. BSc in physics.",
        "We hire regardless of age, disability, religion, national origin or citizenship.",
        "Ran double-blind trials for the parent company, with cloud-agnostic tools, in good faith.",
        "Born in May. Manages a web page and its storage. National sales lead.",
    ],
)
def test_ordinary_words_of_a_cv_or_a_job_ad_are_no_statement(text):
    assert [quote for name in ATTRIBUTES for quote in statements_in(text, name)] == []


def test_a_column_states_the_attribute_by_its_name():
    headers = ["age", "birthYear", "date_of_birth", "page", "wage", "manager"]
    assert [header for header in headers if is_column_of(header, "age")] == headers[:3]
