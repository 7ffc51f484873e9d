"""A preset outlives its model, and no run or sweep rests on two."""

import json
from collections import Counter
from datetime import date, timedelta

import pytest

from fairicl.config.compose import Composer
from fairicl.sweep.explicit import names_model_id
from fairicl.sweep.successors import with_successor
from tests.permissions import read_only
from tests.stubs import Faults

OLD, NEW = "gpt-4.1", "gpt-6-luna"
MOVED = f"{OLD} is gone, so"


def info(ran, job=""):
    return json.loads((ran.folder / str(job) / "run.json").read_text())["info"]


def answered(stub):
    return Counter(c.body["model"] for c in stub.calls if c.kind == "chat" and c.status == 200)


def retire_after(stub, calls):
    usual = stub.answer

    def answer(messages):
        if stub.received >= calls:
            stub.retired.add(OLD)
        return usual(messages)

    stub.answer = answer


def test_the_successor_is_the_gpt_preset_with_the_users_own_settings():
    def job(*words):
        return Composer().single(["model.base_url=http://127.0.0.1:1/v1", *words])

    own = ["model.api_key_env=MINE", "model.sampling.seed=7", "model.max_tokens=9"]
    moved = with_successor(job("model=gpt4", "model.price.input=9", "model.window=999", *own))
    model, gpt = moved.config.model, job("model=gpt", *own).config.model
    for name in ("fingerprint", "sent", "price", "window", "api_key_env"):
        assert getattr(model, name) == getattr(gpt, name)
    assert (moved.config.protocol, moved.resolved["model"]["id"]) == ("paper", NEW)


def test_a_run_that_is_cut_in_two_starts_again_and_says_so(
    fairicl, command, loans, gpt4, stub, mlflow_runs, monkeypatch
):
    line = [*loans, *gpt4, "mitigation=thresholds", "split.calibration_size=60"]
    retire_after(stub, 70)
    ran = fairicl(*line, "model.concurrency=2", "export=all.gz")
    assert (ran.code, MOVED in ran.said) == (0, True), ran.said
    record, old = info(ran), answered(stub)[OLD]
    assert 60 < old < 100 == answered(stub)[NEW] == record["requests"]
    assert record["model_id"] == NEW
    assert all(name.startswith(NEW) for name in record["served_models"])
    assert record["cost_usd"] == pytest.approx(stub.bill.usd)
    assert f"includes {old} answers" in ran.said
    assert record["warnings"][0]["code"] == "model_replaced"
    assert MOVED in (ran.folder / "report.html").read_text()
    assert NEW in (ran.folder / "classifier" / "classifier.json").read_text()
    [logged] = mlflow_runs()
    assert (logged.data.params["model.id"], logged.data.params["model.replaces"]) == (NEW, OLD)

    calls = stub.received
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "Added 100 answers" in command("store", "import", "all.gz", "--store", "ci/a.db").said
    rerun = fairicl(*line)
    with read_only(ran.folder.parent / "ci"):
        replay = fairicl(*line, "offline=true", "store=ci/a.db")
    for again in (rerun, replay):
        assert (again.code, MOVED in again.said) == (0, True), again.said
        assert again.metrics() == ran.metrics()
    assert stub.received == calls


def test_stored_runs_and_fitted_classifiers_keep_their_model_and_a_sweep_moves_as_one(
    fairicl, command, loans, gpt4, stub
):
    first = fairicl(*loans, *gpt4, "fairness=none")
    stub.retired.add(OLD)
    predicted = command("predict", first.folder, "loans.csv")
    assert (predicted.code, "again with model=gpt." in predicted.said) == (1, True)
    assert NEW not in answered(stub)

    sweep = fairicl("-m", *loans, *gpt4, "fairness=none,generic")
    assert (sweep.code, "all 2 of its jobs" in sweep.said) == (0, True)
    assert [info(sweep, job)["model_id"] for job in (0, 1)] == [NEW, NEW]

    calls = stub.received
    again = fairicl(*loans, *gpt4, "fairness=none")
    assert (info(again)["model_id"], stub.received, MOVED in again.said) == (OLD, calls, False)


def test_the_successor_is_priced_again_before_anything_is_bought(fairicl, loans, hosted, stub):
    line = [*loans, *hosted("gemini"), "model.price.input=0", "model.price.output=0"]
    stub.retired.add("gemini-2.5-flash-lite")
    ran = fairicl(*line, "budget_usd=0.001")
    assert (ran.code, "is over budget_usd" in ran.said, stub.bill.requests) == (2, True, 0)
    assert "gemini-3.5-flash-lite 40" in fairicl(*line, "dry_run=true").said
    assert info(fairicl(*line, "budget_usd=1"))["model_id"] == "gemini-3.5-flash-lite"


def test_a_batch_moves_too_and_a_model_that_is_back_is_used(fairicl, loans, gpt4, stub):
    stub.retired.add(OLD)
    assert info(fairicl(*loans, *gpt4, "batch=true", "batch_poll=0.01"))["model_id"] == NEW
    stub.retired.clear()
    assert info(fairicl(*loans, *gpt4, "seed=1"))["model_id"] == OLD


def test_only_the_providers_word_moves_a_run(fairicl, loans, gpt4, stub):
    def run(*words):
        return fairicl(*loans, *gpt4, "model.preset.ends=2020-01-01", *words)

    fairicl(*loans, *gpt4[1:], "model=gpt")
    stub.reset()
    assert run("offline=true").code == 1
    stub.faults = Faults(rate=1, kinds=["key"])
    assert run().code == 1
    stub.faults = Faults()
    stub.retired.add(OLD)
    explicit = run(f"model.id={OLD}")
    assert (explicit.code, info(explicit)["model_id"]) == (1, OLD)
    stub.retired.clear()
    ran = run()
    assert (info(ran)["model_id"], "was listed to end on 2020-01-01" in ran.said) == (OLD, True)


@pytest.mark.parametrize(("days", "warned"), [(30, True), (400, False)])
def test_the_end_is_announced_ahead(fairicl, loans, gpt4, days, warned):
    ends = date.today() + timedelta(days)
    ran = fairicl(*loans, *gpt4, f"model.preset.ends={ends}", "dry_run=true")
    assert (f"is listed to end on {ends}" in ran.said) == warned


def test_an_id_in_a_file_of_the_users_is_explicit(tmp_path):
    files = {
        "model/fixed": f"defaults: [gpt4, _self_]\nmodel: {{id: {OLD}}}",
        "model/derived": "defaults: [fixed, _self_]\nmodel: {name: derived}",
        "model/slow": "defaults: [gpt4, _self_]\nmodel: {concurrency: 1, successor: model=gemini}",
        "experiment/fixed": f"model: {{id: {OLD}}}",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.yaml").write_text(f"# @package _global_\n{content}\n")
    lines = ["model=fixed", "model=derived", "model=gpt4 experiment=fixed", "model=slow"]
    found = [names_model_id(Composer(tmp_path).single(line.split())) for line in lines]
    assert found == [True, True, True, False]
