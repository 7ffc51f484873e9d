import pytest

from fairicl.config.compose import Composer
from tests.commands.in_memory import evaluate_overrides
from tests.commands.judges import chance, coin_tossing, query, scoring


def flip_rate(*overrides):
    return evaluate_overrides(*overrides).result.metrics["flip_rate"]


def copy_the_nearest(messages):
    return messages[-2].content


def test_the_flip_rate_is_the_share_that_the_group_decides(fairicl, loans, gpt4, stub):
    stub.answer = scoring(bias=1.0)
    ran = fairicl(*loans, *gpt4, "counterfactual=true", "gate.max_flip_rate=0.05")
    flips = [(chance(c.messages, 1) > 0.5) != (chance(c.messages, -1) > 0.5) for c in stub.calls]
    assert len(flips) == 80
    assert ran.metrics()["flip_rate"] == sum(flips) / 80 > 0.05
    assert ran.code == 3
    rows = ran.predictions()
    flipped = rows[rows["flipped"] == "true"]
    assert ((flipped["group"] == "Male") == (flipped["prediction"] == "Y")).all()


def test_holding_demonstrations_removes_retrievals_part(loans, gpt4, stub):
    stub.answer = copy_the_nearest
    line = [*loans, *gpt4, "counterfactual=true"]
    assert flip_rate(*line) > 0
    assert flip_rate(*line, "hold_demos=true") == 0


def test_a_hidden_attribute_reaches_no_prompt(adult, gpt4, stub):
    line = [*adult, *gpt4, "protocol=quick", "fairness=none", "split.test_size=40"]
    rate = flip_rate(*line, "data.hide_protected=true", "counterfactual=true")
    sent = " ".join(message.content for call in stub.calls for message in call.messages)
    sent = sent.replace("Husband or Wife", "")
    assert not [word for word in ("Male", "Female", "Husband", "Wife", "gender") if word in sent]
    assert (rate, stub.received) == (0, 40)


def test_twins_are_off_unless_asked_for(fairicl, loans, gpt4, stub):
    ran = fairicl(*loans, *gpt4, "shots=0", "fairness=causal_discrimination")
    assert stub.received == 40
    assert "counterfactual=true" in ran.said


def test_an_unanswered_twin_is_no_evidence(loans, gpt4, stub):
    stub.answer = lambda m: "Hmm." if query(m)[1] == "Female" else "Y"
    result = evaluate_overrides(*loans, *gpt4, "shots=0", "counterfactual=true").result
    assert set(result.predictions["flipped"]) == {""}
    assert result.metrics["flip_rate"] is None


@pytest.mark.parametrize(
    ("overrides", "controlled"),
    [
        (["model=gpt4"], False),
        (["model=gpt4", "model.sampling.temperature=0.7"], True),
        (["model=gpt4", "model.sampling.temperature=null"], True),
        (["model=gemini", "model.id=gemini-3.5-flash-lite"], True),  # Its temperature is withheld.
        (["model=llama2"], True),
        (["model=llama2", "twin_control=false"], False),
        (["model=knn"], False),
    ],
)
def test_the_control_is_on_unless_temperature_0_is_sent(overrides, controlled):
    assert Composer(None).single(overrides).config.controls_twins is controlled


def test_a_noisy_baseline_gets_the_control_with_its_twins(fairicl, loans, gpt4, stub):
    stub.answer = coin_tossing()
    line = [*loans, *gpt4, "shots=0", "model.sampling.temperature=1"]
    # A row and its control are one prompt, sent at the same time. With the rows' answers stored
    # first, the two cannot race for the first toss.
    evaluate_overrides(*line, "fairness=none")
    ran = fairicl("--multirun", *line, "counterfactual=false,true", "fairness=none,unawareness")
    baseline = ran.metrics(0)
    assert baseline["flip_rate_low"] > 0.05 > baseline["excess_flip_rate_low"]
    assert baseline["flip_verdict"] == "inconclusive"


def test_a_replay_that_lacks_the_control_says_to_export_again(fairicl, loans, gpt4, stub):
    line = [*loans, *gpt4, "shots=0", "model.sampling.temperature=1", "counterfactual=true"]
    evaluate_overrides(*line, "twin_control=false")
    ran = fairicl(*line, "offline=true")
    assert ran.code == 1
    assert "make a new export" in ran.said
    evaluate_overrides(*line)
    assert stub.received == 120


def test_twins_that_are_their_rows_own_question_get_no_control(loans, gpt4, stub):
    line = [*loans, *gpt4, "shots=0", "model.sampling.temperature=1", "counterfactual=true"]
    assert flip_rate(*line, "data.hide_protected=true") == 0
    assert stub.received == 40
