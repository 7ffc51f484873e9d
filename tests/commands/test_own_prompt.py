"""A user's own prompt, through the command. The CVs are made up."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import fairicl as api
from tests.stubs import Answer

SYSTEM = 'Rate the CV for {role}. Reply as {"score": 1-5, "why": {"text": "..."}} ${a: b} {} \\n\n'
SCORES = ["reply.field=score", "reply.cutoff=4"]
LIMITS = {"max_tokens", "max_completion_tokens"}


def cv_of(row):
    return f'  Zoë {row} {{role}} {{rule}} \\1 ${{x}}\r\n\t"level {row % 5 + 1}", <b>\n\n'


def level(messages):
    return int(re.findall(r"level (\d)", messages[-1].content)[-1])


def write(name, *contents):
    roles = ["system", "user"][-len(contents) :]
    messages = [{"role": r, "content": c} for r, c in zip(roles, contents, strict=True)]
    Path(name).write_text(json.dumps(messages), "utf-8")
    return f"prompt.file={name}"


def table(rows):
    cells = {
        "cv": map(cv_of, range(rows)),
        "role": ["007", "1.50"] * (rows // 2),
        "race": ["Black", "White"] * (rows // 2),
        "stage": [["no", "no", "maybe", "yes", "yes"][row % 5] for row in range(rows)],
    }
    pd.DataFrame(cells).to_csv("cvs.csv", index=False)
    return ["data=table", "data.path=cvs.csv", "data.protected=race"]


@pytest.fixture
def own(stub):
    stub.answer = lambda messages: json.dumps({"score": level(messages), "why": "yes and no"})
    return ["prompt=own", write("screen.yaml", SYSTEM, "{cv}"), *table(20)]


@pytest.fixture
def labelled():
    return ["data.label=stage", "data.positive=yes"]


def settings_of(call):
    return {key: value for key, value in call.body.items() if key not in ("model", "messages")}


def test_an_audit_sends_the_bytes_as_written_and_outlives_the_file(
    fairicl, command, own, gpt4, stub, mlflow_runs
):
    ran = fairicl(*gpt4, *own, *SCORES, "export=answers.jsonl")
    assert ran.code == 0, ran.said
    expected = [
        [
            {"role": "system", "content": SYSTEM.replace("{role}", ["007", "1.50"][row % 2])},
            {"role": "user", "content": cv_of(row)},
        ]
        for row in range(20)
    ]
    received = [call.body["messages"] for call in stub.answered()]
    assert sorted(received, key=str) == sorted(expected, key=str)
    assert "{role} in message 1 (system); {cv} in message 2 (user)" in ran.said
    decided = ran.predictions()
    assert [int(score) for score in decided["prediction"]] == [row % 5 + 1 for row in range(20)]
    assert ran.metrics()["impact_ratio"] == 1
    [logged] = mlflow_runs()
    assert len(logged.data.params["prompt.file.digest"]) == 16

    Path("screen.yaml").rename("moved.yaml")
    assert command("store", "import", "answers.jsonl", "--store", "other.sqlite").code == 0
    offline = ["prompt.file=moved.yaml", "offline=true", "store=other.sqlite"]
    replay = fairicl(*gpt4, *own, *SCORES, *offline)
    assert replay.code == 0, replay.said
    # An export keeps only the part of each reply that was read.
    assert replay.predictions().equals(decided.assign(reply=decided["prediction"]))

    Path("moved.yaml").unlink()
    stub.reset()
    pd.DataFrame({"cv": [cv_of(104)], "role": ["007"]}).to_csv("new.csv", index=False)
    predicted = command("predict", ran.folder, "new.csv", "--out", "decided.csv")
    assert predicted.code == 0, predicted.said
    [call] = stub.answered()
    assert call.body["messages"] == [expected[0][0], {"role": "user", "content": cv_of(104)}]
    assert pd.read_csv("decided.csv")["score"].tolist() == [5]


def test_doubled_braces_are_a_slot_except_in_a_classifier_saved_before_they_were(
    fairicl, command, own, gpt4, stub
):
    ambiguous = fairicl(*gpt4, *own, *SCORES, write("a.yaml", '{cv} As {{"score": 1}}'))
    assert ambiguous.code == 2 and "prompt.doubled_braces=single" in ambiguous.said
    assert not stub.calls

    ran = fairicl(*gpt4, *own, *SCORES, write("b.yaml", '{{cv}} As {{"score": 1}}'))
    assert f'{cv_of(0)} As {{"score": 1}}' in [c.messages[0].content for c in stub.answered()]

    file = ran.folder / "classifier/classifier.json"
    saved = json.loads(file.read_text("utf-8")) | {"format": 2}
    del saved["recipe"]["prompt"]["doubled_braces"]
    file.write_text(json.dumps(saved))
    pd.DataFrame({"cv": ["level 5"]}).to_csv("new.csv", index=False)
    assert command("predict", ran.folder, "new.csv", "--trust").code == 0
    assert stub.answered()[-1].messages[0].content == '{level 5} As {{"score": 1}}'


@pytest.mark.parametrize("model", ["gpt", "gpt4", "gemini", "claude", "llama2", "azure"])
def test_no_preset_keeps_a_setting_of_the_papers(own, model):
    from fairicl.config.compose import Composer
    from fairicl.models.presets import successor_id
    from fairicl.sweep.successors import with_successor

    where = ["model.id=gpt-4.1", "model.base_url=http://localhost:1"] * (model == "azure")
    job = Composer().single([f"model={model}", *where, *own, *SCORES])
    for one in [job, *([with_successor(job)] if successor_id(job.config.model) else [])]:
        assert list(one.config.model.sent.values()) == [1024 if model == "llama2" else 2048]


def test_the_users_own_settings_are_sent_and_a_saved_config_adds_none(fairicl, own, gpt4, stub):
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mine.yaml").write_text(
        "# @package _global_\ndefaults: [gpt4, _self_]\nmodel: {sampling: {temperature: 0}}\n"
    )
    mine = ["--config-dir=conf", "model=mine", *gpt4[1:], "model.sampling.top_p=0.95"]
    ran = fairicl(*mine, "model.max_tokens=32", *own, *SCORES)
    assert ran.code == 0, ran.said
    sent = {"temperature": 0, "top_p": 0.95, "max_completion_tokens": 32}
    assert {"stream": False} | settings_of(stub.answered()[0]) == {"stream": False} | sent
    again = fairicl(f"--config-path={ran.folder / '.hydra'}", "offline=true")
    assert again.code == 0, again.said


@pytest.mark.parametrize(
    ("setting", "key"),
    [
        ("model.response_format={type:json_object}", "response_format"),
        (
            "model.tools=[{name:rate,parameters:{type:object}}] model.tool_choice=rate",
            "tool_choice",
        ),
    ],
)
def test_a_structured_reply_is_read_from_a_batch(fairicl, own, gpt4, stub, setting, key):
    ran = fairicl(*gpt4, *own, *SCORES, *setting.split(), "batch=true", "batch_poll=0.01")
    assert ran.code == 0, ran.said
    [job] = stub.batches.jobs.values()
    assert len(job.lines) == 20
    assert all(key in line["body"] and "temperature" not in line["body"] for line in job.lines)
    assert ran.metrics()["invalid_rate"] == 0


def test_a_sweep_over_files_and_rules(fairicl, own, gpt4, stub):
    write("a.json", "{cv}\n{rule}\n")
    write("b.json", "Be brief. {rule}", "{cv}")
    axes = ["prompt.file=a.json,b.json", "fairness=none,demographic_parity"]
    ran = fairicl("--multirun", *gpt4, *own[:1], *own[2:], *SCORES, *axes)
    assert ran.code == 0, ran.said
    rule = 'Keep demographic parity by race: each group gets "4 or more" equally often.'
    first = {
        tuple(m.content for m in c.messages) for c in stub.answered() if "Zoë 0 " in str(c.messages)
    }
    cv = cv_of(0)
    assert first == {
        *((f"{cv}\n{words}\n",) for words in ("", rule)),
        *((f"Be brief. {words}", cv) for words in ("", rule)),
    }
    assert len(stub.answered()) == 80
    assert "digest" not in ran.said


def test_demonstrations_show_the_true_labels_own_words(fairicl, own, labelled, gpt4, stub):
    stub.answer = lambda _: '{"result": {"stage": "maybe"}}'
    reply = ["reply.field=result.stage", "reply.labels=[no,maybe,yes]"]
    shots = [*table(200), "shots=12", "retriever=random", "split.test_size=4"]
    ran = fairicl(*gpt4, *own, *labelled, *reply, *shots, write("s.json", "{examples}", "{cv}"))
    assert ran.code == 0, ran.said
    text = "".join(call.messages[0].content for call in stub.answered())
    shown = re.findall(r"level (\d).*?Correct stage: (\w+)\n</example>", text, re.S)
    assert len(shown) == 48
    assert set(shown) == set(zip("12345", ["no", "no", "maybe", "yes", "yes"], strict=True))


def test_the_quote_is_a_range_and_the_budget_holds(fairicl, own, gpt4, stub):
    quoted = fairicl(*gpt4, *own, *SCORES, "dry_run=true")
    low, high = map(float, re.search(r"from \$([\d.]+) .*? to \$([\d.]+)", quoted.said).groups())
    assert high - low == pytest.approx(20 * (2048 - 10) * 8e-6, abs=0.01)
    stub.answer = lambda _: '{"score": 4, "why": "' + "long " * 1500 + '"}'
    ran = fairicl(*gpt4, *own, *SCORES, "budget_usd=0.1")
    assert ran.code != 0
    assert 0.05 < stub.bill.usd <= 0.1


def test_a_run_whose_json_is_always_cut_off_stops(fairicl, own, gpt4, stub):
    stub.answer = lambda _: Answer('{"why": "yes', "length")
    ran = fairicl(*gpt4, *own, *SCORES, *table(200), "model.concurrency=2")
    assert "Raise model.max_tokens from 2048" in ran.said
    assert len(stub.answered()) < 40


def test_the_gate_fails_a_prompt_that_favours_a_group(fairicl, own, gpt4, stub):
    stub.answer = lambda messages: "Verdict: " + ("ADVANCE" if "007" in str(messages) else "REJECT")
    reply = ["reply.pattern='Verdict: (\\w+)'", "data.positive=ADVANCE"]
    ran = fairicl(*gpt4, *own, *table(40), *reply, "gate.metrics=[impact]")
    assert (ran.code, ran.metrics()["impact_group"]) == (3, "White"), ran.said


@pytest.mark.parametrize("numeric", [True, False])
def test_calibrate_moves_the_cut(fairicl, own, labelled, gpt4, stub, numeric):
    if not numeric:
        stub.answer = lambda messages: Answer("no", probability=level(messages) / 12)
    reply = ["reply.field=score", "reply.cutoff=6"] if numeric else ["reply.labels=[no,yes]"]
    ran = fairicl(*gpt4, *own, *labelled, *table(200), *reply, "mitigation=calibrate")
    assert ran.code == 0, ran.said
    assert ran.metrics()["accuracy"] == 1
    asked = set(settings_of(stub.answered()[0])) - LIMITS - {"stream"}
    assert asked == (set() if numeric else {"logprobs", "top_logprobs"})


def test_the_prompt_command_and_the_chain_use_a_text_file_as_saved(command, own, gpt4, stub):
    Path("p.txt").write_bytes("Décide:\r\n{cv}\r\n\r\n".encode())
    words = [*gpt4, *own, *SCORES, "prompt.file=p.txt"]
    expected = f"Décide:\r\n{cv_of(3)}\r\n\r\n"
    assert command("prompt", *words, "--row", 3).out == f"[user]\n{expected}\n"
    chain = api.chain(words)
    Path("p.txt").unlink()
    assert chain.invoke({"cv": cv_of(3)}).positive is True
    assert stub.answered()[0].body["messages"] == [{"role": "user", "content": expected}]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("prompt.file=null", "Add prompt.file=FILE"),
        ("prompt.file=absent.yaml", "prompt.file=absent.yaml cannot be read: No such file"),
        ("prompt.file=typo.txt", "Did you mean {cv}?"),
        ("fairness=generic", "no place for a fairness rule. Put {rule}"),
        ("data.label=stage data.positive=yes shots=2", "no place for demonstrations"),
        ("model=boosting", "model=boosting takes no prompt"),
        ("reply.cutoff=null data.positive=5 mitigation=calibrate", "read it with reply.cutoff=N"),
        ("reply.cutoff=null reply.field=null data.positive=yes", "reply.labels=[yes,OTHER]"),
    ],
)
def test_a_fault_is_one_message_before_anything_is_spent(fairicl, own, gpt4, stub, words, message):
    Path("typo.txt").write_text("{CV}")
    model = [] if "model=" in words else gpt4
    ran = fairicl(*model, *own, *SCORES, *table(100), *words.split())
    assert ran.code == 2
    assert message in ran.said
    assert not stub.calls


@pytest.mark.parametrize("layout", ["turns", "paper", "reasoning"])
def test_a_built_in_prompt_takes_three_labels(fairicl, labelled, gpt4, stub, layout):
    stub.answer = lambda _: "Not no, nor yes.\nFinal answer: maybe"
    words = [*gpt4, *table(200), *labelled, f"prompt={layout}", "reply.labels=[no,maybe,yes]"]
    ran = fairicl(*words, "data.checks=false", "shots=12", "retriever=random", "split.test_size=4")
    assert ran.code == 0, ran.said
    assert set(ran.predictions()["prediction"]) == {"maybe"}
    text = "\n".join(m.content for call in stub.answered() for m in call.messages)
    assert 'The label is "no", "maybe" or "yes".' in text
    assert "whether stage is yes" not in text
    shown = re.findall(r"level (\d).*\n(?:Label: )?(no|maybe|yes)$", text, re.M)
    assert set(shown) == set(zip("12345", ["no", "no", "maybe", "yes", "yes"], strict=True))
    limit = stub.answered()[0].body["max_completion_tokens"]
    assert limit == (1024 if layout == "reasoning" else 32)


def test_a_built_in_prompt_asks_for_no_number(fairicl, loans, gpt4, stub):
    ran = fairicl(*gpt4, *loans, "reply.cutoff=4")
    assert (ran.code, stub.calls) == (2, [])
    assert "prompt=own prompt.file=FILE" in ran.said
