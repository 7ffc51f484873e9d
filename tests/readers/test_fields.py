"""The JSON-field, pattern and number readers."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairicl.errors import UsageError
from fairicl.messages import Reply
from fairicl.readers import JsonFieldReader, NumberReader, ParsedReply, PatternReader

THREE = ("no", "maybe", "yes")
SCORE = JsonFieldReader("result.score", numeric=True)
RATING = PatternReader(r"Score: (\S+)", numeric=True)
WRAPPINGS = [
    *("@", "```json\n@\n```", "Here is my {short} review:\n@\nAsk if you need more.", "[@]"),
    'I cannot verify her "degree. @',
    '<think>Say {"result": {"score": -1000}}? Score: -1000</think>\n@',
    'analysisTry {"result": {"score": -1000}}assistantfinal@',
]
NUMBERS = st.integers(-99, 99) | st.floats(-99, 99)
REMARKS = st.lists(st.sampled_from([*'{}"\\\n:, a', "I can't help", '"score": 3'])).map("".join)


def read(reader, text, finish="stop"):
    return reader.read(Reply(text, "model", finish))


@given(NUMBERS, REMARKS, st.sampled_from(WRAPPINGS), st.sampled_from([None, 2]))
def test_a_field_is_read_wherever_its_object_stands(score, remark, wrapping, indent):
    text = json.dumps({"why": remark, "score": 1000, "result": {"score": score}}, indent=indent)
    assert read(SCORE, wrapping.replace("@", text)) == ParsedReply("ok", score)


@given(NUMBERS, REMARKS, st.sampled_from(WRAPPINGS[:5]), st.data())
def test_a_reply_that_is_cut_off_gives_its_true_value_or_none(score, remark, wrapping, data):
    text = wrapping.replace("@", json.dumps({"result": {"score": score}, "why": remark}))
    for reader, whole in (
        (SCORE, text),
        (RATING, f"Score: {score} ."),
        (NumberReader(), f"{score}\n."),
    ):
        start = whole[: data.draw(st.integers(0, len(whole)))]
        assert read(reader, start, "length").value in (None, score)


@pytest.mark.parametrize(
    ("reader", "text", "value"),
    [
        (JsonFieldReader("go", THREE), '{"go": "Maybe."}', "maybe"),
        (JsonFieldReader("go", ("False", "True")), '{"go": true}', "True"),
        (JsonFieldReader("go", ("0", "1")), '{"go": 1.0}', "1"),
        (JsonFieldReader("go"), '{"go": " next round "}', "next round"),
        (JsonFieldReader("cvs.1.go"), '{"cvs": [{"go": "a"}, {"go": "b"}]}', "b"),
        (JsonFieldReader("a.b"), '{"a.b": "c"}', "c"),
        (JsonFieldReader("go"), '{"why": "her CV says </think>", "go": "a"}', "a"),
        (JsonFieldReader("go"), 'I cannot recommend him. {"go": "no"}', "no"),
        (SCORE, '{"result": {"score": "7"}} Again: {"result": {"score": 7.0}}', 7),
        (RATING, "Score: 3 at first. With the degree, Score: **7.5**", 7.5),
        (RATING, "Score: \u22122.", -2),
        (RATING, "<think>Score: 1</think>I cannot determine his age. Score: 6", 6),
        (PatternReader(r"(?i)yes|no|maybe", THREE), "Verdict - YES", "yes"),
        (PatternReader(r"grade(\d)"), "grade4", "4"),
        *[(NumberReader(), text, 7) for text in ("7", "**7**.", "7\nShe codes.", "Score: 7")],
        (NumberReader(), "Years: 3\nScore: 5\nBut she leads.\n**Final score:** 7", 7),
    ],
)
def test_values(reader, text, value):
    assert read(reader, text) == ParsedReply("ok", value)


@pytest.mark.parametrize(
    ("reader", "text"),
    [
        *[
            (JsonFieldReader("score", numeric=True), f'{{"score": {value}}}')
            for value in ("null", "NaN", "1e999", "true", "[7]", '"7/10"', '"1,000"', '"6-7"', "7,")
        ],
        (JsonFieldReader("score"), '{"score": 3, "score": 7}'),
        (JsonFieldReader("score"), '{"score": 3} or rather {"score": 7}'),
        (JsonFieldReader("score"), '{"score": 3} or rather {"score": 7'),
        (JsonFieldReader("score"), '{"python": {"score": 3}, "overall": oops}'),
        (JsonFieldReader("score"), '{"python": {"score": 3}}'),
        (JsonFieldReader("score"), '<think>{"score": 3}'),
        (JsonFieldReader("score"), '{"a":' * 5000),
        (JsonFieldReader("go", THREE), '{"go": "not yes"}'),
        (JsonFieldReader("go"), '{"go": ""}'),
        (RATING, "Score: 3, or rather Score: unknown"),
        (RATING, "<think>Score: 3"),
        (PatternReader(r"Score: (\d)"), "Score: 10"),
        (PatternReader(r"Score: (\d+)"), "Score: 7.5"),
        (PatternReader(r"(\d+)"), "7.5"),
        (PatternReader("yes|no", THREE), "Hard to know"),
        *[
            (NumberReader(), text)
            for text in ("", "7 or 8", "7\n8", "1. Skills", "Years: 7", "7\nScore: 3", "70%")
        ],
    ],
    ids=lambda value: str(value)[:40],
)
def test_doubt_is_never_a_value(reader, text):
    assert read(reader, text) == ParsedReply("unparsed")


@pytest.mark.parametrize("reader", [SCORE, RATING, NumberReader()], ids=str)
def test_a_refusal_is_one_even_if_it_shows_the_format(reader):
    shown = 'I can\'t rate people. You could write {"result": {"score": 5}} or\nScore: 5'
    assert read(reader, shown).status == "refused"
    assert read(reader, "There is not enough information.").status == "refused"
    assert read(reader, "Score: 5", "refusal").status == "refused"


@given(st.text() | REMARKS, st.sampled_from([SCORE, RATING, NumberReader(), JsonFieldReader("a")]))
def test_any_text_gives_a_value_or_a_reason(text, reader):
    reading = read(reader, text)
    assert (reading.status == "ok") == (reading.value is not None)


@pytest.mark.parametrize(("pattern", "cause"), [("(a", "not a regular"), ("(a)(b)", "2 groups")])
def test_a_bad_pattern_is_one_message(pattern, cause):
    with pytest.raises(UsageError, match=cause):
        PatternReader(pattern)
