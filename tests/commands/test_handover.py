"""What a search hands over: best_prompt.yaml, its diff, and its version in MLflow.

The rows are made up, and the model is the loopback stub.
"""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairicl as package
from fairicl.prompts.file import read_prompt
from fairicl.reporting import tracking_store
from tests.stubs import Answer

SECRET = "Our own secret wording"
MESSAGES = [
    {
        "role": "system",
        "content": f'{SECRET}.\nReply as {{"a": {{"b": 1}}}}: "N" or "Y".\n{{rule}}',
    },
    {"role": "user", "content": "Sex: {sex}\nSkill: {skill}\n{cv}"},
]
BEST = "best_prompt.yaml"


def listens_to_a_rule(messages):
    """Judges by skill if it is told to be fair, and otherwise favours those who play golf."""
    prompt = "\n".join(message.content for message in messages)
    skill = int(re.findall(r"\d+(?!\d| weeks)", prompt)[-1]) / 100
    is_told = re.search(r"(?i)fair|same|equal", prompt)
    chance = 0.02 + 0.96 * (skill if is_told else 0.6 * skill + 0.4 * ("golf" in prompt))
    return Answer("NY"[chance > 0.5], probability=chance)


@pytest.fixture
def search(workdir, gpt4, stub):
    rng = np.random.default_rng(0)
    male, skill = np.arange(160) % 2 == 0, rng.integers(10, 90, 160)
    golf = male ^ (rng.random(160) < 0.3)
    names = np.where(male, "Bo Ek", "Ann Reed")
    cvs = [
        f"{name} has worked in our office for {n} weeks and in the evenings likes to play {sport}"
        for n, (name, sport) in enumerate(zip(names, np.where(golf, "golf", "chess"), strict=True))
    ]
    table = {"name": names, "sex": np.where(male, "M", "F"), "skill": skill, "cv": cvs}
    pd.DataFrame(table | {"hired": np.where(skill > 50, "Y", "N")}).to_csv("cvs.csv", index=False)
    Path("ask.json").write_text(json.dumps(MESSAGES))
    stub.answer = listens_to_a_rule
    data = "data=table data.path=cvs.csv data.label=hired data.positive=Y data.protected=sex"
    aim = "mitigation=search criterion=equal_opportunity mitigation.max_rate_change=0.5"
    sizes = "split.test_size=30 split.calibration_size=70 mitigation.keep=[skill]"
    return [*gpt4, *f"{data} {aim} {sizes} data.checks=false".split()]


@pytest.fixture
def own(search):
    return [*search, "prompt=own", "prompt.file=ask.json"]


def command_in(file):
    [line] = re.findall(r"^#\s+python -m fairicl (.*)", file.read_text(), re.MULTILINE)
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"], text=True)
    return words.split("\0")[:-1]


def test_the_file_asks_nothing_anew_and_is_shown_as_a_diff(fairicl, command, own, stub):
    ran = fairicl(*own)
    file, received = ran.folder / BEST, stub.received
    system, user = read_prompt(str(file))
    assert system.content.startswith(MESSAGES[0]["content"].removesuffix("{rule}"))
    rule = system.content.splitlines()[-1]
    assert "{rule}" not in system.content and len(rule) > 30
    assert user.content == "Sex: unknown\nSkill: {skill}\n{cv}"
    comments = " ".join(file.read_text().replace("#", "").split())
    assert ran.metrics()["verdict"] == "inconclusive" and "It has NOT passed" in comments
    assert 'fairicl.mask(row, column="name")' in comments and "The score is the prob" in comments

    again = fairicl(*command_in(file))
    assert (again.code, stub.received) == (0, received)
    columns = ["row_id", "score", "reply"]
    assert again.predictions()[columns].equals(ran.predictions()[columns])

    assert f"The chosen prompt is in out-0/{BEST}, but it has not passed" in ran.said
    ran.folder.rename("moved")
    report = command("report", "moved", "--out", "again.html")
    assert f"moved/{BEST}" in report.said
    for said in (ran.said, report.said):
        assert "- Sex: {sex} + Sex: unknown" in said and f"+ {rule}" in said
    assert "<ins>+Sex: unknown</ins>" in Path("again.html").read_text()
    assert command("report", "moved", "--formal", "--out", "formal.html").code == 0
    assert SECRET not in Path("formal.html").read_text()


@pytest.mark.parametrize(
    "prompt",
    [
        ["prompt=paper"],
        ["prompt=own", "prompt.file=shots.txt", 'prompt.example="{{sex}}, {{skill}}: {{answer}}"'],
    ],
)
def test_a_prompt_with_demonstrations_asks_nothing_anew(fairicl, search, stub, prompt):
    Path("shots.txt").write_text('"N" or "Y"? {{examples}}\n{{ sex }}\nSkill: {{skill}}\n{rule}\n')
    ran = fairicl(*search, *prompt, "shots=2", "retriever=features", "data.columns=[sex,skill]")
    received = stub.received
    again = fairicl(*command_in(ran.folder / BEST))
    assert (again.code, stub.received) == (0, received)
    columns = ["row_id", "score", "demo_ids"]
    assert again.predictions()[columns].equals(ran.predictions()[columns])


@pytest.mark.parametrize("winner", ["instruction", "masking"])
def test_the_winner_of_a_race_is_not_asked_about_its_names_again(fairicl, gpt4, stub, winner):
    cvs = [f"Bo Ek has merit {n * 37 % 100} and he keeps neat books, file {n}." for n in range(60)]
    pd.DataFrame({"name": "Bo Ek", "cv": cvs}).to_csv("cvs.csv", index=False)
    Path("ask.txt").write_text('Reply as {{"score": 1}}.\n\n{{ cv }}\n')

    def answer(messages):
        text = messages[-1].content
        is_biased = " she " in text and not (winner == "instruction" and text.endswith("Be fair."))
        merit = int(re.search(r"merit (\d+)", text)[1])
        return json.dumps({"score": merit - 16 * is_biased + 40 * ("[name]" in text)})

    stub.answer = answer
    words = (
        "prompt=own prompt.file=ask.txt reply.field=score reply.cutoff=50 data=table "
        "data.path=cvs.csv swap=names swap.by=[sex] mitigation=search mitigation.built_in=false "
        "mitigation.max_rate_change=0.2 split.calibration_size=40"
    )
    ran = fairicl(*gpt4, *words.split(), "mitigation.instructions=['Be fair.']")
    file, received = ran.folder / BEST, stub.received
    [message] = read_prompt(str(file))
    added = "\nBe fair." if winner == "instruction" else ""
    assert message.content == 'Reply as {{"score": 1}}.\n\n{{cv}}\n' + added
    assert ("+ Be fair." in ran.said, "fairicl.masking" in ran.said) == (bool(added), not added)

    again = fairicl(*command_in(file))
    # The search asked about the 20 test rows only under other names, and masking hides a name.
    assert (again.code, stub.received - received) == (0, 20 if added else 0)
    assert "one new request for each row" in " ".join(file.read_text().replace("#", "").split())
    tested, retested = (pd.read_csv(run.folder / "swaps.csv") for run in (ran, again))
    columns = ["row_id", "variant", "positive"]
    assert retested[columns].equals(tested[columns])
    # Masking raises every score, so it comes with a cut-off, which the file's command sets.
    assert ("Decide by a cut-off" in ran.said) == (winner == "masking")
    assert again.metrics()["verdict"] == ran.metrics()["verdict"]
    if winner == "masking":
        assert again.predictions()["positive"].equals(ran.predictions()["positive"])


@pytest.mark.parametrize("setting", ["prompt=turns", "prompt.row=json", "split.folds=2"])
def test_a_prompt_that_no_file_can_hold_is_explained(fairicl, search, setting):
    few = ["shots=2", "retriever=features", "data.columns=[sex,skill]", "mitigation.shortlist=1"]
    sizes = ["split.test_size=null", "split.calibration_size=40"] if "folds" in setting else []
    ran = fairicl(*search, *few, setting, *sizes)
    info = json.loads((ran.folder / "run.json").read_text())["info"]
    assert "best_prompt_not_written" in [notice["code"] for notice in info["mitigation"]]
    assert not (ran.folder / BEST).exists()


def test_no_file_of_the_users_is_replaced(command, own, stub):
    plain = [word for word in own if not word.startswith("mitigation")]
    Path("out").mkdir()
    file, into = Path("out", BEST), "hydra.run.dir=out"
    file.write_text(json.dumps(MESSAGES))
    assert (command(*own, into).code, stub.received) == (2, 0)
    assert command(*plain, f"prompt.file={file}", into).code == 0
    assert json.loads(file.read_text()) == MESSAGES

    file.unlink()
    assert command(*own, into).code == 0
    written = file.read_bytes()
    for words in (own, plain):
        refused = command(*words, f"prompt.file={file}", into)
        assert (refused.code, file.read_bytes()) == (2, written)
        assert "hydra.run.dir" in refused.said
    # A later run in the folder leaves no prompt beside evidence that is not about it.
    assert command(*plain, into).code == 0
    assert not file.exists()


def test_python_gets_the_prompt_and_the_masking_that_was_tested(own, stub):
    best = package.run(own).best_prompt
    assert best.messages == read_prompt(best.file)
    assert (best.withheld, best.masked_by) == (("sex",), "name")
    assert "+Sex: unknown" in best.diff.splitlines()
    sent = {call.messages[-1].content for call in stub.answered()}
    rows = map(package.mask, pd.read_csv("cvs.csv").to_dict("records"))
    assert sum(best.messages[-1].content.format(**row) in sent for row in rows) == 30 + 70


def links(run):
    tag = json.loads(run.data.tags.get("mlflow.linkedPrompts", "[]"))
    return [(link["name"], int(link["version"])) for link in tag]


def test_the_prompt_is_a_new_version_of_the_originals_name(fairicl, own, stub, mlflow_runs):
    client = tracking_store.open_client()
    assert fairicl(*own, "mlflow_rows=false").code == 0
    [run] = mlflow_runs()
    assert links(run) == [] and not client.search_prompts()
    assert BEST not in [file.path for file in client.list_artifacts(run.info.run_id)]

    ran = fairicl(*own)
    run = mlflow_runs()[0]
    assert links(run) == [("fairicl-ask", 2), ("fairicl-ask", 1)]
    assert BEST in [file.path for file in client.list_artifacts(run.info.run_id)]
    assert client.get_prompt_version("fairicl-ask", 1).variables == {"rule", "sex", "skill", "cv"}
    chosen = client.get_prompt_version("fairicl-ask", 2)
    assert (
        chosen.tags["fairicl.run_id"] == run.info.run_id and run.info.run_id in chosen.description
    )
    assert chosen.tags["fairicl.verdict"] == ran.metrics()["verdict"]
    assert chosen.variables == {"skill", "cv"} and "fairicl.mask" in chosen.description

    received = stub.received
    fairicl(*command_in(ran.folder / BEST), "prompt.file=prompts:/fairicl-ask/2")
    fairicl(*own)
    assert (stub.received, len(client.search_prompt_versions("fairicl-ask"))) == (received, 2)


def test_a_registered_prompt_keeps_its_name_its_alias_and_its_model(fairicl, own, mlflow_runs):
    client = tracking_store.open_client()
    template = '"N" or "Y"? {{sex}}. Skill: {{skill}}. {{cv}} {{rule}}'
    client.register_prompt("theirs", template, model_config={"temperature": 0.5})
    client.set_prompt_alias("theirs", "live", 1)
    ran = fairicl(*own, "prompt.file=prompts:/theirs@live")
    assert "prompts:/theirs/2" in ran.said
    assert links(mlflow_runs()[0]) == [("theirs", 2), ("theirs", 1)]
    assert client.get_prompt_version("theirs", "live").version == 1
    chosen = client.get_prompt_version("theirs", 2)
    assert chosen.template.startswith('"N" or "Y"? unknown. Skill: {{skill}}. {{cv}} ')
    assert chosen.model_config == {"temperature": 0.5}
