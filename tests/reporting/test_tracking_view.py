"""A run's description in MLflow is short, and holds only text."""

import html
import re

from hypothesis import given
from hypothesis import strategies as st

from fairicl.reporting.tracking_view import as_markdown_text, description, main_figures
from tests.reporting.made import HOSTILE, notices, run

MARKUP = [HOSTILE, "</p>", "\n\n", "![a](b)", "```", "&" * 400, "x" * 200, " "]


@given(st.lists(st.lists(st.sampled_from(MARKUP) | st.text()).map("".join), min_size=1))
def test_any_text_stays_inside_short_html_paragraphs(paragraphs):
    markdown = as_markdown_text(paragraphs)
    assert len(markdown) <= 5000
    for block in markdown.split("\n\n"):
        text = re.fullmatch(r"<p>([^<>\n]*)</p>", block)[1]
        assert all(len(word) <= 60 for word in html.unescape(text).split(" "))


def test_a_description_gives_the_verdict_and_counts_the_warnings_that_it_leaves_out():
    record = run(info={"warnings": notices(*(f"Fault {n}." for n in range(7)))})
    assert not record.result.warnings
    assert html.unescape(description(record, with_rows=True)).split("\n\n") == [
        f"<p>{record.result.verdict.headline}</p>",
        *(f"<p>Warning: Fault {n}.</p>" for n in range(5)),
        "<p>See 2 more warnings in the artifact report.html.</p>",
    ]


def test_a_balanced_test_set_leads_with_the_figure_that_its_verdict_rests_on():
    result = run(criterion="overall_accuracy_equality").result
    first, second, *_ = main_figures(result)
    assert (first, second) == ("population_accuracy_ratio", "population_accuracy")
    assert result.metrics[first] == result.verdict.leading.value
