import json
import subprocess
import sys

import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

from fairicl.classifiers.prompted import ContinuationReader
from fairicl.data.task import Task
from fairicl.errors import UsageError
from fairicl.messages import Reply
from fairicl.prompts.base import Answering
from fairicl.prompts.file import read_prompt
from fairicl.prompts.own import OwnPromptSpec
from fairicl.readers.json_field import JsonFieldReader
from fairicl.readers.spec import ReplySpec

TASK = Task(
    name="cvs",
    question="whether to hire",
    features=("cv", "years (paid)"),
    label="hired",
    classes=("0", "1"),
    answers=("0", "1"),
    verbatim=True,
    attribute="region",
    groups=("North", "South"),
    reference="North",
)
ROW = ("text", "3")
SCORE = ReplySpec(field="fit.score", cutoff=4)
TEXT = st.lists(st.sampled_from([*"{}\\\r\n é", "{cv}", "{rule}", "\\1"]), max_size=6).map("".join)


def prompt(*contents, rule="", reply=SCORE, **keys):
    messages = [{"role": "user", "content": content} for content in contents]
    return OwnPromptSpec(messages=messages, **keys).build(Answering(TASK, reply), rule, 0)


def contents(request):
    return [message.content for message in request.messages]


@given(TEXT, TEXT, st.text('{}\\\r\n "a:', max_size=8))
def test_cells_and_other_braces_arrive_as_they_are(cv, years, typed):
    text = typed + "{cv}" + typed + "{years (paid)}" + typed
    request = prompt(text, doubled_braces="keep" if "{{" in text else None).request((cv, years), [])
    assert contents(request) == [typed + cv + typed + years + typed]


@pytest.mark.parametrize(
    ("typed", "doubled", "sent"),
    [
        ("{{cv}} {{ years (paid) }} {{{cv}}}", None, "{{a}} 3 {{a}}"),
        ("{{cv}} {rule}|{{rule}} {other}", None, "{{a}} Be fair.|Be fair. {other}"),
        ('{{cv}} {"fit": {"score": 1}}', None, '{{a}} {"fit": {"score": 1}}'),
        ('{"cv":{{cv}}}', None, '{"cv":{{a}}}'),
        ('{{cv}} {{"fit": {{"score": 1}}}}', None, '{{a}} {"fit": {"score": 1}}'),
        ('{cv} {"fit": {"score": 1}}', None, '{{a}} {"fit": {"score": 1}}'),
        ('{cv} {{"score": 1}} {{cv}} {{{cv}}}', "single", '{{a}} {"score": 1} {cv} {{{a}}}'),
        ('{cv} {{"score": 1}} {{cv}}', "keep", '{{a}} {{"score": 1}} {{{a}}}'),
    ],
)
def test_doubled_braces_make_a_slot_or_are_sent_as_the_user_says(typed, doubled, sent):
    own = prompt(typed, rule="Be fair." if "rule" in typed else "", doubled_braces=doubled)
    assert contents(own.request(("{{a}}", "3"), [])) == [sent]


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        (['Reply as {{"score": 1}}', "{cv}"], "slot {cv} and also doubled.*doubled_braces=single"),
        (["{{cv}} {years (paid)}"], "write every slot the same way"),
        (["{{cv}} {{job}}"], "{{job}}, which is not the name of a column"),
        (["{{years (paid)}} {{ cv | trim }}"], "cannot be filled"),
        (['{{cv}} {{"fit": {"score": 1}}}'], "both single braces and doubled"),
    ],
)
def test_ambiguous_braces_are_refused(messages, cause):
    with pytest.raises(UsageError, match=cause):
        prompt(*messages)


def test_the_columns_of_a_prompt_follow_its_braces():
    messages = [{"role": "user", "content": "{{ cv }} {role} {{rule}}"}]
    assert OwnPromptSpec(messages=messages).named == ("cv", "role")
    assert OwnPromptSpec(messages=messages, doubled_braces="single").named == ("role",)
    own = prompt("{{examples}}|{{cv}}", example="{{cv}}: {{answer}}")
    assert contents(own.request(ROW, [(("b", "9"), True)])) == ["b: 4 or more|text"]


@pytest.mark.parametrize(
    ("messages", "shared"),
    [
        (["{cv}\n{rule}"], True),
        (["Hello", "{cv} {rule} Reply in JSON.\n{rule}"], True),
        (["{rule}\n{cv}"], False),
        (["{cv}{rule}{years (paid)}"], False),
        (["{rule} Hello", "{cv}"], False),
    ],
)
def test_requests_are_one_family_only_if_the_rule_follows_the_whole_row(messages, shared):
    def family(rule, row):
        return prompt(*messages, rule=rule).request(row, []).family

    assert (family("", ROW) == family("Be fair.", ROW) == family("Be just.", ROW)) is shared
    assert family("Be fair.", ROW) != family("Be fair.", ("other", "3"))


def test_a_message_for_an_absent_rule_is_left_out():
    request = prompt("{examples}\n", "{cv}", "{rule}\n").request(("", "3"), [])
    assert (contents(request), request.tail) == ([""], 0)


@pytest.mark.parametrize(
    ("reply", "words", "labels"),
    [
        (SCORE, "under 4/4 or more", ()),
        (ReplySpec(pattern="(.*)", positive="hire"), "not hire/hire", ()),
        (ReplySpec(labels=("yes", "maybe", "no"), positive="yes"), "maybe or no/yes", None),
    ],
)
def test_a_rule_names_the_users_answers(reply, words, labels):
    request = prompt("{cv} {rule}", rule="{negative}/{positive}", reply=reply).request(ROW, [])
    assert contents(request) == [f"text {words}"]
    assert request.labels == (reply.labels if labels is None else labels)


def test_demonstrations_state_the_answer_in_the_replys_words():
    examples = [(("{rule}", "1"), False), (("b", "9"), True)]
    [text] = contents(prompt("{examples}|{cv}").request(ROW, examples))
    assert text == (
        "<example>\ncv: {rule}\nyears (paid): 1\nCorrect score: under 4\n</example>\n\n"
        "<example>\ncv: b\nyears (paid): 9\nCorrect score: 4 or more\n</example>|text"
    )
    reply = ReplySpec(field="go", labels=("hire", "pass"), positive="hire")
    own = prompt("{examples}|{cv}", reply=reply, example='{cv} {"go": "{answer}"}')
    assert contents(own.request(ROW, examples)) == [
        '{rule} {"go": "pass"}\n\nb {"go": "hire"}|text'
    ]


def test_true_labels_that_are_no_answers_are_never_shown():
    reply = ReplySpec(labels=("yes", "maybe", "no"), positive="yes")
    with pytest.raises(UsageError, match="0, 1 are not all among reply"):
        prompt("{examples}{cv}", reply=reply).request(ROW, [(ROW, True)])


@pytest.mark.parametrize(
    "said", ['"a": {"score": 2}, "score": 5}', '{"score": 5}', 'So: {"score": 5}']
)
def test_a_reply_is_read_whether_or_not_it_goes_on_from_the_prompt(said):
    reader = ContinuationReader(JsonFieldReader("score", numeric=True), "{")
    assert reader.read(Reply(said, "model")).value == 5


def test_files_are_read_as_saved(tmp_path):
    (tmp_path / "a.md").write_bytes(b"\xef\xbb\xbf- a\r\n{cv}\n\n")
    assert read_prompt(str(tmp_path / "a.md")) == (("user", "- a\r\n{cv}\n\n"),)
    listed = [{"role": "user", "content": "\U0001f600 ${x}\t{cv}"}]
    (tmp_path / "a.JSON").write_text(json.dumps(listed, indent="\t"))
    assert read_prompt(str(tmp_path / "a.JSON")) == (("user", listed[0]["content"]),)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b" \n", "has no user message"),
        ("a.txt", "é {cv}".encode("cp1252"), "Save it as UTF-8"),
        ("a.txt", "{cv}".encode("utf-16-le"), "Save it as UTF-8"),
        ("a.json", b"", "is empty"),
        ("a.json", b"```json\n[]\n```", "Delete the lines of ```"),
        ("a.json", b'[{"role": "user", "content": "{cv}"},]', "no comma after a last item"),
        ("a.yaml", b"- role: user\n\tcontent: x", "spaces, not tabs"),
        ("a.yaml", "- role:\xa0user\n  content: x".encode(), "non-breaking space"),
        ("a.yaml", b"- {role: user, text: x}", "has no `content` and has the unknown key 'text'"),
        ("a.yaml", b"Rate {cv}", "must be a list of messages"),
        ("a.yaml", b"- role: user\n  content: {cv}", "Put it in quotes"),
        ("a.yaml", b"- role: user\n  content: CV: {cv}", "not valid YAML.*line 2"),
        ("a.yaml", b"- {role: human, content: x}", "Message 1 .* has the role 'human'"),
        ("a.yaml", b"- {role: user, content: x, name: y}", "only a `role` and a `content`"),
        ("a.json", b'[{"role": "user", "content": "a\nb"}]', "not valid JSON"),
    ],
)
def test_a_faulty_file_names_its_fault(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=message):
        read_prompt(str(tmp_path / name))


def test_a_prompt_with_no_rule_is_filled_without_importing_langchain():
    program = f"""
import sys
import fairicl.prompts.template
from fairicl.data.task import Task
from fairicl.prompts.base import Answering
from fairicl.prompts.own import OwnPromptSpec
from fairicl.readers.spec import ReplySpec

answering = Answering(Task.model_validate_json({TASK.model_dump_json()!r}), ReplySpec())
spec = OwnPromptSpec(messages=[dict(role="user", content="Rate {{cv}}")])
request = spec.build(answering, "", 0).request(("this", "3"), [])
print(request.messages[0].content, "langchain_core" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.strip() == "Rate this False"


BRACED_PIECES = [
    "{cv}",
    "{{cv}}",
    "{years (paid)}",
    "{rule}",
    "{",
    "}",
    '{"a": 1}',
    "{x}",
    " é\r\n",
]


@given(
    st.lists(st.sampled_from(BRACED_PIECES), max_size=6).map("".join),
    st.sampled_from([None, "single", "keep"]),
)
def test_a_prompt_as_it_is_registered_makes_the_same_requests(text, doubled_braces):
    def built(messages):
        spec = OwnPromptSpec(messages=messages, doubled_braces=doubled_braces)
        return spec.build(Answering(TASK, ReplySpec()), rule="", shots=0)

    try:
        prompt = built([{"role": "user", "content": f"Rate {text}"}])
    except UsageError:
        reject()
    row = ("{cv} {{cv}}", "7")
    assert built(prompt.with_doubled_braces()).request(row, ()) == prompt.request(row, ())
