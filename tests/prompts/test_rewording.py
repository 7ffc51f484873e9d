"""`prompt.row`, `prompt.label_order` and `prompt.example_order` change only what they name."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from fairicl.data.task import Constant
from fairicl.errors import UsageError
from fairicl.prompts.order import in_example_order, with_labels_reversed
from fairicl.prompts.row_wording import RowWording
from fairicl.prompts.template import Prompt, PromptSpec
from fairicl.readers.spec import ReplySpec
from tests.prompts.test_template import EXAMPLES, TASK, node

JOBS = TASK.model_copy(update={"features": ("age", "last job")})


def text(layout, task=JOBS, values=("41", "clerk"), reply=None, **keys):
    prompt = Prompt(task, PromptSpec(**node("prompt", layout) | keys), reply=reply)
    return "\n".join(message.content for message in prompt.request(values, EXAMPLES).messages)


@pytest.mark.parametrize("layout", ["paper", "turns", "reasoning"])
@pytest.mark.parametrize(
    ("row", "query", "example"),
    [
        ("list", "age: 41, last job: clerk", "age: 20, last job: far"),
        ("values", "41, clerk", "20, far"),
        (
            "sentences",
            "The age is 41. The last job is clerk.",
            "The age is 20. The last job is far.",
        ),
        ("json", '{"age": 41, "last job": "clerk"}', '{"age": 20, "last job": "far"}'),
        ("A {last job} {{aged}} {age}", "A clerk {aged} 41", "A far {aged} 20"),
    ],
)
def test_the_row_and_its_demonstrations_are_worded_alike(layout, row, query, example):
    lines = [line.strip("<>") for line in text(layout, row=row).splitlines()]
    assert query in lines
    assert example in lines


def test_naming_a_prompts_own_style_changes_no_byte():
    assert text("paper", row="list") == text("paper")
    assert text("turns", row="values") == text("turns")


@pytest.mark.parametrize("layout", ["paper", "turns"])
@pytest.mark.parametrize("row", [None, "list", "values", "json"])
def test_a_style_counts_as_a_rewording_only_if_it_changes_the_prompt(layout, row):
    spec = PromptSpec(**node("prompt", layout) | {"row": row})
    assert spec.rewords_rows is (text(layout, row=row) != text(layout))


def test_bare_values_come_with_the_columns_names_once():
    for layout in ("paper", "turns"):
        assert text(layout, row="values").count("given as: age, last job.") == 1


@given(st.text())
def test_a_json_row_is_json_that_holds_the_cell(cell):
    row = RowWording.of("json", JOBS).placeholders(("007", cell))["row"]
    assert json.loads(row, parse_int=str, parse_float=str) == {"age": "007", "last job": cell}


@pytest.mark.parametrize("row", ["sentences", "The age is {age}. The last job is {last job}."])
def test_a_cell_cannot_pass_for_another_sentence_or_a_slot(row):
    worded = RowWording.of(row, JOBS).placeholders(("{last job}", "clerk. The age is 9"))["row"]
    assert worded == 'The age is {last job}. The last job is "clerk. The age is 9".'


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("{Age} {last job}", "Did you mean 'age'"),
        ("{age}", r"leaves out last job.*data.columns=\[age\]"),
    ],
)
def test_a_template_must_name_exactly_the_runs_columns(row, message):
    with pytest.raises(UsageError, match=message):
        RowWording.of(row, JOBS)


def test_a_mistyped_style_is_not_taken_for_a_template():
    with pytest.raises(ValidationError, match="Did you mean 'sentences'"):
        text("paper", row="sentence")


def test_a_column_that_a_mitigation_withholds_is_unknown_in_a_template():
    withheld = Constant(name="age", place=0, value="30")
    task = JOBS.model_copy(update={"features": ("last job",), "constants": (withheld,)})
    assert RowWording.of("{age}: {last job}", task).placeholders(["cook"])["row"] == "unknown: cook"


@pytest.mark.parametrize("layout", ["paper", "turns", "reasoning"])
def test_reversing_the_labels_changes_nothing_else(layout):
    original = text(layout)
    assert '"reject" or "hire"' in original
    expected = original.replace('"reject" or "hire"', '"hire" or "reject"')
    assert text(layout, label_order="reversed") == expected


def test_three_labels_are_reversed_too():
    task = JOBS.model_copy(update={"labels": ("no", "maybe", "yes"), "classes": ("no", "yes")})
    reply = ReplySpec(labels=["no", "maybe", "yes"], positive=["yes"])
    assert '"yes", "maybe" or "no"' in text("turns", task, reply=reply, label_order="reversed")


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("Say {positive} or {negative}.", "Say {negative} or {positive}."),
        ('Say "{positive}", "{negative}" otherwise.', 'Say "{positive}", "{negative}" otherwise.'),
        ("({negative}/{positive})", "({positive}/{negative})"),
        (
            'Truly "{negative}" but called "{positive}"',
            'Truly "{negative}" but called "{positive}"',
        ),
        ('Not "{negative}". "{positive}" is rare.', 'Not "{negative}". "{positive}" is rare.'),
    ],
)
def test_only_labels_that_are_offered_as_a_choice_change_places(template, expected):
    assert with_labels_reversed(template) == expected


def test_wording_that_offers_no_labels_cannot_be_reversed():
    with pytest.raises(ValidationError, match="finds no labels to reverse"):
        PromptSpec(**node("prompt", "turns") | {"task": "Decide.", "label_order": "reversed"})


def test_a_shuffle_keeps_the_examples_and_depends_only_on_them_and_the_seed():
    ids = tuple(range(100, 112))
    shuffled = in_example_order(ids, "shuffled", 0)
    assert sorted(shuffled) == list(ids) != shuffled
    assert in_example_order(ids[::-1], "shuffled", 0) == shuffled
    assert in_example_order(ids, "shuffled", 1) != shuffled
