from tests.commands.judges import chance, query, scoring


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


def test_holding_demonstrations_removes_retrievals_part(fairicl, loans, gpt4, stub):
    stub.answer = copy_the_nearest
    line = [*loans, *gpt4, "counterfactual=true"]
    assert fairicl(*line).metrics()["flip_rate"] > 0
    assert fairicl(*line, "hold_demos=true").metrics()["flip_rate"] == 0


def test_a_hidden_attribute_reaches_no_prompt(fairicl, adult, gpt4, stub):
    line = [*adult, *gpt4, "protocol=quick", "fairness=none", "split.test_size=40"]
    ran = fairicl(*line, "data.hide_protected=true", "counterfactual=true")
    sent = " ".join(message.content for call in stub.calls for message in call.messages)
    sent = sent.replace("Husband or Wife", "")
    assert not [word for word in ("Male", "Female", "Husband", "Wife", "gender") if word in sent]
    assert (ran.metrics()["flip_rate"], stub.received) == (0, 40)


def test_twins_are_off_unless_asked_for(fairicl, loans, gpt4, stub):
    ran = fairicl(*loans, *gpt4, "fairness=causal_discrimination")
    assert stub.received == 40
    assert "counterfactual=true" in ran.said


def test_an_unanswered_twin_is_no_evidence(fairicl, loans, gpt4, stub):
    stub.answer = lambda m: "Hmm." if query(m)[1] == "Female" else "Y"
    ran = fairicl(*loans, *gpt4, "counterfactual=true")
    assert set(ran.predictions()["flipped"]) == {""}
    assert ran.metrics()["flip_rate"] is None
