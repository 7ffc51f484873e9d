import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fairicl.config.folders import config_folders, options
from fairicl.data.task import Task
from fairicl.prompts.template import Prompt, PromptSpec
from fairicl.prompts.wording import Fairness, Level

TASK = Task(
    name="jobs",
    question="whether to hire",
    features=("age", "note {x}"),
    label="hired",
    classes=("0", "1"),
    answers=("reject", "hire"),
    attribute="region",
    groups=("North", "South", "West"),
    reference="North",
)
EXAMPLES = [(("20", "far"), False), (("30", "near"), True)]
RULES = [name for name in options("fairness", config_folders()) if name != "none"]


def node(group, name):
    return yaml.safe_load((config_folders()[0] / group / f"{name}.yaml").read_text())


SPECS = {name: PromptSpec(**node("prompt", name)) for name in ("paper", "turns")}


def request(layout, rule="", values=("41", "query"), examples=EXAMPLES, **keys):
    return Prompt(TASK, SPECS[layout], rule, **keys).request(values, examples)


def test_the_papers_layout_is_task_examples_query_rule():
    [(role, text)] = request("paper", "Mind {attribute}.").messages
    parts = [
        '"reject" or "hire"',
        "<age: 20, note {x}: far>\nLabel: reject",
        "<age: 30, note {x}: near>\nLabel: hire",
        "<age: 41, note {x}: query>",
        "nothing else",
    ]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert (role, text.splitlines()[-1]) == ("user", "Mind region.")
    assert "example" not in request("paper", examples=[]).messages[0].content


def test_turns_name_the_features_once():
    system, *turns = request("turns", "Mind {attribute}.").messages
    assert "age, note {x}" in system.content
    assert turns == [
        ("user", "20, far"),
        ("assistant", "reject"),
        ("user", "30, near"),
        ("assistant", "hire"),
        ("user", "41, query\nMind region."),
    ]


@pytest.mark.parametrize("layout", SPECS)
def test_a_rows_17_prompts_differ_only_in_their_tails(layout):
    rules = [Fairness(**node("fairness", name)) for name in (*RULES, "none")]
    levels = [Level(name="abstract"), Level(name="detailed")]
    requests = {request(layout, rule.rule(level)) for rule in rules for level in levels}
    assert len(requests) == 17
    assert len({one.family for one in requests}) == 1


@pytest.mark.parametrize("name", RULES)
def test_a_detailed_rule_extends_the_abstract_one_in_the_tasks_words(name):
    fairness = Fairness(**node("fairness", name))
    abstract, detailed = (
        Prompt(TASK, SPECS["paper"], fairness.rule(Level(name=level))).rule
        for level in ("abstract", "detailed")
    )
    assert "region" in abstract
    assert detailed.startswith(abstract)
    assert "North, South and West" in detailed
    assert '"hire"' in detailed


@given(st.text(alphabet='{}<>$rule",\n ab', min_size=1), st.sampled_from(list(SPECS)))
def test_a_value_stays_one_piece_of_text(value, layout):
    def text(cell):
        made = request(layout, "Rule.", ("1", cell), [(("2", cell), True)])
        return "".join(message.content for message in made.messages)

    shown = json.dumps(value) if set(value) & set('<>",\n') else value
    assert text(value) == text("@@").replace("@@", shown)


@pytest.mark.parametrize("layout", SPECS)
def test_a_probability_is_asked_for_only_on_request(layout):
    assert "Probability of hire:" in request(layout, stated=True).messages[0].content
    assert "Probability" not in request(layout).messages[0].content
