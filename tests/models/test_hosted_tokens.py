import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairicl.messages import Message, Request
from fairicl.models.tokens import (
    GROUPED_DIGITS,
    SINGLE_DIGITS,
    SMALL_VOCABULARY,
    in_request,
    in_text,
)

NAMED = (
    "<age: 39, workclass: Private, final weight: 177516, education: Bachelors, "
    "capital gain: 2174>\n"
)


@pytest.mark.parametrize(
    ("row", "o200k", "llama2"),
    [
        (NAMED, 600, 780),
        ("0.25, 1834.5, -12, 7, 99210, 3.1416\n", 520, 701),
        ("y, n, yes, no, n, y\n", 240, 240),
    ],
)
def test_estimates_are_a_little_above_the_tokenizers_counts(row, o200k, llama2):
    assert o200k <= in_text(row * 20, GROUPED_DIGITS) <= 1.2 * o200k
    assert llama2 <= in_text(row * 20, SMALL_VOCABULARY) <= 1.2 * llama2


@given(
    st.lists(st.text(st.characters(codec=None)), min_size=1, max_size=5),
    st.sampled_from([GROUPED_DIGITS, SINGLE_DIGITS, SMALL_VOCABULARY]),
)
def test_no_estimate_passes_the_bound_that_lets_a_window_check_skip_it(texts, weights):
    request = Request(tuple(Message("user", text) for text in texts), ("no", "yes"))
    assert 0 < in_request(request, weights) <= sum(4 * len(text) + 16 for text in texts)
