"""Changed code is never answered from the store, and unchanged code is never asked twice."""

import importlib
import json
import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path
from textwrap import dedent
from unittest.mock import Mock

import joblib
import pandas as pd
import pytest
from langchain_core.runnables import RunnableLambda
from sklearn.linear_model import LogisticRegression

import fairicl as package
from fairicl.classifiers.function import FunctionModel
from fairicl.classifiers.user_code import UserCode
from fairicl.messages import Message, Reply, Request
from fairicl.store import open_store
from tests.commands.test_function import CVS, ROWS, evaluate, screening  # noqa: F401

DECIDE = 'def decide(row):\n    return "advance" if row["years"] >= {least} else "reject"\n'


@pytest.fixture(autouse=True)
def own_modules(workdir, monkeypatch):
    """Forget the modules that a test imports from its folder."""
    before = set(sys.modules)
    yield
    for name in set(sys.modules) - before:
        if name.partition(".")[0] in ("screening", "limits", "rules"):
            del sys.modules[name]


def write(**files):
    for name, text in files.items():
        file = Path(f"{name.replace('__', '/', 1)}.py")
        file.parent.mkdir(exist_ok=True)
        file.write_text(dedent(text))


def hash_of(code):
    return UserCode(code).state.hash


def rate(ran):
    assert ran.code == 0, ran.said
    return (ran.predictions()["prediction"] == "advance").mean()


def bought(ran):
    return json.loads((ran.folder / "run.json").read_text())["info"]["bought"]


@pytest.mark.parametrize(
    ("start", "least"),
    [
        ("import limits", "limits.LEAST"),
        ("from limits import LEAST", "LEAST"),
        ("from rules.outer import LEAST", "LEAST"),
        ("def least():\n    from limits import LEAST\n    return LEAST", "least()"),
        ("import importlib", "importlib.import_module('lim' + 'its'.lower()).LEAST"),
    ],
)
def test_a_quick_edit_of_an_imported_module_is_seen_and_run(start, least, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    write(
        screening=f"{start}\n{DECIDE.format(least=least)}",
        rules__outer="from .inner.deep import LEAST",
        limits="LEAST = 3",
    )
    Path("rules/inner").mkdir()
    Path("rules/inner/deep.py").write_text("from limits import LEAST")

    def seen():
        code = UserCode("screening:decide")
        return code.state.hash, code.target({"years": 5})

    first = seen()
    write(limits="LEAST = 7")
    second = seen()
    assert (first[1], second[1]) == ("advance", "reject")
    assert first[0] != second[0]


def test_a_run_and_predict_both_follow_an_imported_module(fairicl, command, screening):  # noqa: F811
    write(screening="import limits\n" + DECIDE.format(least="limits.LEAST"), limits="LEAST = 3")
    first = fairicl(*screening, "model.version=1")
    loaded = package.FairICLClassifier.load(first.folder)
    assert rate(first) == (loaded.predict(CVS) == "advance").mean() == 0.7

    write(limits="LEAST = 8")
    refused = command("predict", first.folder, "cvs.csv", "--offline")
    assert (refused.code, "has changed since" in refused.said) == (1, True)
    assert command("predict", first.folder, "cvs.csv").code == 0
    assert (pd.read_csv("cvs-predicted.csv")["prediction"] == "advance").mean() == 0.2
    assert (loaded.predict(CVS) == "advance").mean() == 0.2
    second = fairicl(*screening, "model.version=1")
    assert (rate(second), bought(second)) == (0.2, 0)


def above(least, row):
    return row["years"] >= least


class Screen:
    def __init__(self, least):
        self.least = least

    def __call__(self, row):
        return above(self.least, row)


def with_default(least):
    return lambda row, *, least=least: above(least, row)


def with_class_attribute(least):
    class Local(Screen):
        def __init__(self):
            pass

    Local.least = least
    return Local()


def with_settings(least):
    settings = {"limits": {frozenset("abc"): pd.Series([least])}}
    return lambda row: above(settings["limits"][frozenset("abc")][0], row)


def with_a_cycle_of_sets(least):
    screens = [Screen(least + step) for step in range(30)]
    for screen in screens:
        screen.others = set(screens)
    return screens[0]


def with_cached_helper(least):
    helper = cache(lambda: least)
    return lambda row: above(helper(), row)


@pytest.mark.parametrize(
    "make",
    [
        with_default,
        with_settings,
        with_class_attribute,
        with_cached_helper,
        with_a_cycle_of_sets,
        lambda least: Mock(side_effect=Screen(least), spec=above),
        Screen,
        lambda least: Screen(least).__call__,
        lambda least: partial(above, least),
        lambda least: RunnableLambda(dict) | RunnableLambda(partial(above, least)),
        lambda least: LogisticRegression().fit(CVS[["years"]], CVS["years"] >= least),
    ],
)
def test_the_hash_follows_the_values_that_code_holds(make):
    assert hash_of(make(3)) == hash_of(make(3)) != hash_of(make(7))


def test_the_hash_follows_globals_and_helpers_as_a_notebook_changes_them():
    cells = ["def helper(): return LEAST", "LEAST = 3", "def decide(row): return helper()"]
    notebook, hashes = {"__name__": "__main__"}, []
    for cell in ("\n".join(cells), "unrelated = 1", "LEAST = 7", "def helper(): return -LEAST"):
        exec(cell, notebook)
        hashes.append(hash_of(notebook["decide"]))
    assert hashes[0] == hashes[1]
    assert len(set(hashes)) == 3


def test_the_hash_follows_a_value_that_is_set_in_an_imported_module():
    write(screening="import limits\n" + DECIDE.format(least="limits.LEAST"), limits="LEAST = 3")
    before = hash_of("screening:decide")
    importlib.import_module("limits").LEAST = 7
    assert hash_of("screening:decide") != before


def test_code_that_changes_its_own_variables_is_not_asked_twice():
    calls, settings = [], {"least": 3}

    def decide(row):
        calls.append(row)
        return "advance" if row["years"] >= settings["least"] else "reject"

    rates = []
    for settings["least"] in (3, 3, 8, 3):
        rates.append(evaluate(decide, version="1").counts["a"].selection_rate)
    assert (rates, len(calls)) == ([0.7, 0.7, 0.2, 0.7], 2 * ROWS)


def test_an_estimator_that_is_refitted_in_place_is_asked_again():
    estimator, rates = LogisticRegression(), []
    for least in (3, 8):
        estimator.fit(CVS[["years"]], CVS["years"] >= least)
        rates.append(evaluate(estimator, positive=True, version="1").counts["a"].selection_rate)
    assert rates == [0.7, 0.2]


def test_a_model_file_that_is_read_at_the_first_call_counts_as_code():
    @cache
    def least():
        return json.loads((Path("models") / "limits.json").read_text())

    def selection_rate():
        result = evaluate(lambda row: above(least(), row), positive=True, version="1")
        return result.counts["a"].selection_rate

    Path("models").mkdir()
    Path("models/limits.json").write_text("3")
    assert selection_rate() == 0.7
    Path("models/limits.json").write_text("8")
    assert selection_rate() == 0.7  # The process still holds the earlier value.
    least.cache_clear()
    assert selection_rate() == 0.2


@pytest.mark.parametrize("name", ["prompt.txt", "prompt.md", "prompt.j2"])
def test_a_prompt_that_is_read_at_each_call_counts_as_code(name):
    hashes = []
    for text in ("Be strict.", "Be kind.", "Be strict."):
        Path(name).write_text(text)
        hashes.append(hash_of(lambda row: Path(name).read_text()))
    assert hashes[0] == hashes[2] != hashes[1]


@pytest.mark.parametrize(
    "log",
    ["print(row, file=open(LOG, 'a'))", "Path(LOG).write_text(str(row))"],
)
def test_a_text_file_that_the_code_logs_to_does_not(log):
    write(screening=f"from pathlib import Path\nLOG = 'calls.txt'\ndef decide(row): {log}")
    before = hash_of("screening:decide")
    Path("calls.txt").write_text("a row")
    assert hash_of("screening:decide") == before


@pytest.mark.parametrize(
    ("holder", "in_ci"),
    [
        ("token = os.getenv('MADE_UP_KEY')", None),
        ("API_KEY = os.getenv('MADE_UP_KEY', '')", None),
        ("headers = {'Authorization': 'Bearer ' + os.getenv('MADE_UP_KEY', '')}", None),
        ("client = OpenAI(api_key=os.environ['MADE_UP_KEY'], base_url=URL)", "dummy"),
        ("chat = ChatOpenAI(api_key=os.environ['MADE_UP_KEY'], base_url=URL)", "dummy"),
    ],
)
def test_a_replay_knows_code_that_has_no_key_or_a_stand_in(holder, in_ci, monkeypatch):
    def state():
        sys.modules.pop("screening", None)
        return UserCode("screening:decide").state

    write(
        screening=f"""
        import os
        from langchain_openai import ChatOpenAI
        from openai import OpenAI
        URL = "http://127.0.0.1:9"
        {holder}
        def decide(row):
            return {holder.split()[0]}
        """
    )
    monkeypatch.setenv("MADE_UP_KEY", "made-up-key-12345")
    with_key = state().hash
    monkeypatch.delenv("MADE_UP_KEY")
    if in_ci:
        monkeypatch.setenv("MADE_UP_KEY", in_ci)
    assert state().hash_with_key == with_key
    assert (state().hash == with_key) == bool(in_ci)


def test_only_a_replay_takes_the_answers_that_code_gave_with_its_key(
    fairicl,
    screening,  # noqa: F811
    monkeypatch,
):
    start = "import os\nTOKEN = os.getenv('MADE_UP_KEY')\n"
    write(screening=start + DECIDE.format(least="(3 if TOKEN else 8)"))
    monkeypatch.setenv("MADE_UP_KEY", "made-up-key-12345")
    assert rate(fairicl(*screening, "model.version=1")) == 0.7
    monkeypatch.delenv("MADE_UP_KEY")
    del sys.modules["screening"]
    assert rate(fairicl(*screening, "model.version=1", "offline=true")) == 0.7
    assert rate(fairicl(*screening, "model.version=1")) == 0.2


PROJECT = """
import dataclasses, enum, logging, os, random, re, threading
from pathlib import Path
import joblib, openai, pydantic, requests

class Stage(enum.Enum):
    ADVANCE = "advance"

class Verdict(pydantic.BaseModel):
    stage: Stage

@dataclasses.dataclass
class Limits:
    words: frozenset = frozenset({"a", "b", "c", "d"})

client = openai.OpenAI(api_key=os.environ["MADE_UP_KEY"], base_url="http://127.0.0.1:9")
model = joblib.load(Path(__file__).with_name("model.joblib"))
held = Path(__file__).parent, threading.Lock(), random.Random(), re.compile("a"), requests.Session()
log = logging.getLogger(__name__)

def decide(row):
    return client, model, held, log, Verdict, Limits(), os.environ, row["a"] in {"b", "c", "d"}
"""


def test_another_process_finds_the_same_hash_until_the_estimator_is_refitted(workdir, monkeypatch):
    def fit(least):
        fitted = LogisticRegression().fit(CVS[["years"]], CVS["years"] >= least)
        joblib.dump(fitted, "model.joblib")

    def hash_in(folder, seed):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        monkeypatch.setenv("MADE_UP_KEY", f"made-up-key-{seed}")
        program = (
            "from fairicl.classifiers.user_code import UserCode;"
            "print(UserCode('screening:decide').state.hash)"
        )
        return subprocess.check_output([sys.executable, "-c", program], cwd=folder)

    write(screening=PROJECT)
    fit(3)
    first = hash_in(workdir, "1")
    assert hash_in(shutil.copytree(workdir, workdir.with_name("clone")), "2") == first
    fit(8)
    assert hash_in(workdir, "1") != first


def test_a_replay_checks_the_source_of_code_that_it_cannot_import(fairicl, screening, monkeypatch):  # noqa: F811
    def replay():
        sys.modules.pop("screening", None)
        return fairicl(*screening, "model.version=1", "offline=true")

    start = "import os\nos.environ['NEEDED']\n"
    monkeypatch.setenv("NEEDED", "1")
    for least in (3, 8):
        write(screening=start + DECIDE.format(least=least))
        fairicl(*screening, "model.version=1")
    monkeypatch.delenv("NEEDED")
    assert rate(replay()) == 0.2
    write(screening=start + DECIDE.format(least=5))
    assert "has changed since" in replay().said
    Path("screening.py").unlink()
    assert "answers from 2 versions" in replay().said


def test_an_earlier_releases_answers_serve_only_offline(fairicl, screening):  # noqa: F811
    source = "import limits\n" + DECIDE.format(least="limits.LEAST")
    write(screening=source, limits="LEAST = 3")
    earlier = FunctionModel(function="screening:decide", version="1")
    reply = Reply("advance", earlier.id, details={"code": earlier.code.earlier_hash})
    rows = (Request((Message("user", json.dumps(row)),), ()) for row in CVS.to_dict("records"))
    with open_store() as store:
        store.save_replies(earlier, dict.fromkeys(map(earlier.key, rows), reply))

    assert rate(fairicl(*screening, "model.version=1", "offline=true")) == 1
    write(screening=DECIDE.format(least=8))
    assert "has changed since" in fairicl(*screening, "model.version=1", "offline=true").said
    write(screening=source)
    assert rate(fairicl(*screening, "model.version=1")) == 0.7
    assert rate(fairicl(*screening, "model.version=1", "offline=true")) == 0.7
    write(limits="LEAST = 8")
    assert "has changed since" in fairicl(*screening, "model.version=1", "offline=true").said
