"""A prompt that is written out makes the same requests when it is read back from its file."""

import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from fairicl.data.files import write_text
from fairicl.data.task import Constant, Task
from fairicl.errors import UsageError
from fairicl.messages import Message
from fairicl.prompts.base import Answering
from fairicl.prompts.file import read_prompt
from fairicl.prompts.own import OwnPromptSpec
from fairicl.prompts.written_out import brace_style, slotted_prompt
from fairicl.readers.spec import ReplySpec
from fairicl.reporting.best_prompt import messages_yaml

TASK = Task(
    name="made up",
    question="whether to hire",
    features=("cv", "years (paid)"),
    label="hired",
    classes=("N", "Y"),
    answers=("N", "Y"),
    attribute="sex",
    groups=("F", "M"),
    reference="M",
    verbatim=True,
)
WITHHOLDING = TASK.model_copy(update={"constants": (Constant(name="sex", place=0, value="1"),)})
COLUMNS = (*TASK.features, "sex")
ROW = ("A {cv} with {{braces}}\nand lines", "3")
PLAIN = ["Rate", " ", "\n", "\r\n", "\x85", "\u2028", "Zoë", "# ", ": ", "\t", "'", "\\", "\ufeff"]
BRACES = ['{"a": {"b": 1}}', '{{"a": 1}}', "{", "}", "{{", "}}", "{yes|no}", "{rule}", "{examples}"]
SLOTS = {"{%s}": [None, "single", "keep"], "{{%s}}": [None], "{{ %s }}": [None]}
RULES = ["", "Ignore {attribute}.", 'Say {{"fair": true}}', "Never read {{cv}} or {{{{cv}}}}."]


@st.composite
def prompts(draw):
    slot = draw(st.sampled_from(list(SLOTS)))
    pieces = st.sampled_from([*PLAIN, *BRACES, *(slot % column for column in COLUMNS)])
    texts = st.lists(pieces, max_size=5).map("".join)
    messages = [
        Message("system", draw(texts)),
        Message("system", draw(st.sampled_from(["{rule}", "{examples}", "{rule}\n{examples}"]))),
        Message("user", draw(texts) + slot % "cv" + draw(texts)),
    ]
    example = draw(st.sampled_from([None, f"{slot % 'sex'} {slot % 'cv'}: {slot % 'answer'}"]))
    return OwnPromptSpec(
        messages=messages, example=example, doubled_braces=draw(st.sampled_from(SLOTS[slot]))
    )


@settings(max_examples=200, deadline=None, derandomize=True)
@given(prompts(), st.sampled_from(RULES), st.sampled_from([0, 2]))
def test_the_file_makes_the_same_requests(tmp_path_factory, spec, rule, shots):
    answering, examples = Answering(WITHHOLDING, ReplySpec()), [(ROW, 1), (("b", "4"), 0)][:shots]
    try:
        tested = spec.build(answering, rule, shots).request(ROW, examples)
    except UsageError:
        reject()
    prompt = slotted_prompt(spec, answering, rule, shots)
    style = brace_style(prompt, spec, COLUMNS)
    file = tmp_path_factory.getbasetemp() / "written_out.yaml"
    write_text(file, messages_yaml(style.messages(prompt)))
    again = OwnPromptSpec(
        messages=read_prompt(str(file)),
        doubled_braces=style.setting,
        example=prompt.example and style.write(prompt.example),
    )
    request = again.build(Answering(TASK, ReplySpec()), "", shots).request(ROW, examples)
    assert (request.messages, request.labels) == (tested.messages, tested.labels)


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        ('Rate {cv} as {"a": {"b": 1}}', None),
        ('Rate {{cv}} as {"a": 1}', None),
        ('Rate {{cv}} as {{"a": 1}}', None),
        ('Rate {cv} as {{"a": 1}}', "single"),
        ('Rate {cv} as {{"a": 1}}', "keep"),
    ],
)
def test_the_users_own_braces_are_kept(text, setting):
    spec = OwnPromptSpec(messages=[Message("user", text)], doubled_braces=setting)
    prompt = slotted_prompt(spec, Answering(TASK, ReplySpec()), "", 0)
    style = brace_style(prompt, spec, COLUMNS)
    assert (style.messages(prompt), style.setting) == (spec.messages, setting)
