"""A classifier that was saved elsewhere imports no code and sends no key, unless it is trusted."""

import json
import sys
from pathlib import Path

import pytest

from fairicl import FairICLClassifier, UsageError, serving
from fairicl.config.compose import Composer
from fairicl.experiment.trust import risk_to_keys
from tests.commands.judges import scoring
from tests.commands.test_function import CVS, screening  # noqa: F401
from tests.samples import people

LOCAL = "base_url=http://127.0.0.1:9/v1"


@pytest.fixture
def become_another_user(monkeypatch):
    monkeypatch.delenv("FAIRICL_TRUST", raising=False)
    return lambda: monkeypatch.setenv("FAIRICL_CACHE_DIR", "another cache")


def test_a_function_is_imported_only_with_trust(
    fairicl,
    command,
    screening,  # noqa: F811
    become_another_user,
    monkeypatch,
):
    folder = fairicl(*screening).folder
    assert command("predict", folder, "cvs.csv").code == 0
    become_another_user()
    del sys.modules["screening"]

    for more in ([], ["--offline"]):
        ran = command("predict", folder, "cvs.csv", *more)
        assert (ran.code, "screening:decide" in ran.said, "--trust" in ran.said) == (2, True, True)
    for load in (FairICLClassifier.load, serving._load_pyfunc):
        with pytest.raises(UsageError, match="FAIRICL_TRUST=1"):
            load(folder)
    assert "screening" not in sys.modules

    assert command("predict", folder, "cvs.csv", "--trust").code == 0
    assert len(FairICLClassifier.load(folder, trust=True).predict(CVS)) == len(CVS)
    monkeypatch.setenv("FAIRICL_TRUST", "1")
    assert len(serving._load_pyfunc(folder).predict(CVS)) == len(CVS)


@pytest.mark.parametrize(
    ("part", "changes"),
    [
        ("model", {"_target_": "planted.Model"}),
        ("retriever", {"_target_": "planted.Retriever"}),
        ("prompt", {"layout": "own", "file": "loans.csv"}),
    ],
)
def test_an_edited_classifier_is_no_longer_the_users_own(
    fairicl, loans, monkeypatch, part, changes
):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("planted.py").write_text("")
    file = fairicl(*loans, "model=knn").folder / "classifier" / "classifier.json"
    saved = json.loads(file.read_text())
    saved["recipe"][part] |= changes
    file.write_text(json.dumps(saved))
    with pytest.raises(UsageError, match="no record of saving it"):
        FairICLClassifier.load(file.parent)
    assert "planted" not in sys.modules


def test_a_key_goes_to_a_stored_address_only_with_trust(
    fairicl, command, loans, gpt4, stub, become_another_user, monkeypatch
):
    stub.answer = scoring()
    folder = fairicl(*loans, *gpt4).folder
    people(5, seed=5).to_csv("new.csv", index=False)
    become_another_user()
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    stub.reset()

    FairICLClassifier.load(folder).save("copy")  # Saving it again does not make it ours.
    for saved in (folder, "copy"):
        ran = command("predict", saved, "new.csv")
        assert (ran.code, stub.calls) == (2, [])
        assert f"send the key in OPENAI_API_KEY to {stub.openai_url}" in ran.said
    assert command("predict", folder, "new.csv", "--trust").code == 0
    assert command("predict", folder, "new.csv").code == 0  # These answers are now stored.
    assert len(stub.calls) == 5


@pytest.mark.parametrize(
    ("words", "is_risky"),
    [
        *((f"model={name}", False) for name in ("gpt", "gpt4", "gemini", "claude", "llama2")),
        ("model=langchain model.id=anthropic:claude", False),
        (f"model=openai_compatible model.id=m model.{LOCAL}", False),
        (f"model=gpt shots=0 retriever=openai retriever.{LOCAL}", False),
        (f"model=knn retriever=openai retriever.{LOCAL}", True),
        (f"model=claude model.{LOCAL}", True),
        (f"model=claude model.{LOCAL} model.api_key_env=null", True),
        (f"model=azure model.id=m model.{LOCAL}", True),
        (f"model=openai_compatible model.id=m model.{LOCAL} model.api_key_env=MY_KEY", True),
        ("model=gpt model.api_key_env=ANTHROPIC_API_KEY", True),
        ("model=claude +model.sampling.anthropic_api_url=http://127.0.0.1:9", True),
        ("model=langchain model.id=huggingface:name", True),
    ],
)
def test_which_settings_could_expose_a_key(loans, words, is_risky):
    recipe = Composer().single([*loans, *words.split()]).config.recipe
    assert bool(risk_to_keys(recipe)) == is_risky


def test_the_users_own_gateway_needs_no_trust(loans, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    recipe = Composer().single([*loans, "model=gpt", f"model.{LOCAL}"]).config.recipe
    assert risk_to_keys(recipe) is None
