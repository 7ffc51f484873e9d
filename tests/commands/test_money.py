"""Nothing is bought twice, bought for nothing, or left off the bill without a word."""

import signal
import time

import pytest

from tests.commands.processes import finish, start, wait_for
from tests.stubs import Answer, Faults

BATCH = ["batch=true", "batch_poll=0.01"]


@pytest.mark.parametrize("name", ["loans.csv", "other.sqlite"])
def test_an_export_replaces_only_an_export(fairicl, command, loans, gpt4, stub, workdir, name):
    assert fairicl(*loans, *gpt4, "store=other.sqlite", "export=out.gz").code == 0
    assert fairicl(*loans, *gpt4, "export=out.gz").code == 0
    before, calls = (workdir / name).read_bytes(), stub.received
    assert command("store", "export", name).code == 2
    assert fairicl(*loans, *gpt4, "seed=1", f"export={name}").code == 2
    assert ((workdir / name).read_bytes(), stub.received) == (before, calls)


def test_a_download_that_fails_once_buys_nothing_again(fairicl, loans, gpt4, stub):
    stub.faults = Faults([None, "404"], only="files")
    assert fairicl(*loans, *gpt4, *BATCH).code == 0
    assert stub.bill.requests == 40


def test_a_lost_job_is_bought_again_only_when_the_user_says_so(fairicl, command, loans, gpt4, stub):
    stub.faults = Faults([None, *["404"] * 6], only="files")
    for _ in range(2):
        ran = fairicl(*loans, *gpt4, *BATCH)
        [job] = stub.batches.jobs
        assert ran.code == 1
        assert f"fairicl store forget {job}" in ran.said
    assert "no batch job" in command("store", "forget", "another").err
    assert "40 requests" in command("store", "forget", job).said
    assert fairicl(*loans, *gpt4, *BATCH).code == 0
    assert len(stub.batches.jobs) == 2


def test_an_ordered_job_is_collected_under_any_budget(fairicl, loans, gpt4, stub):
    stub.faults = Faults([None, *["404"] * 3], only="files")
    assert fairicl(*loans, *gpt4, *BATCH).code == 1
    assert fairicl(*loans, *gpt4, *BATCH, "budget_usd=0").code == 0
    assert stub.bill.requests == 40


@pytest.mark.parametrize(
    ("word", "message"),
    [("+model.sampling.top_k=5", "these settings"), ("model.id=gpt-4-1106-preview", "retired")],
)
def test_a_lasting_fault_ends_a_batch_run_at_once(fairicl, loans, gpt4, stub, word, message):
    ran = fairicl(*loans, *gpt4, *BATCH, word)
    assert (ran.code, len(stub.batches.jobs)) == (1, 1)
    assert message in ran.said


def test_a_budget_below_one_call_is_too_small_to_start(fairicl, loans, gpt4, stub):
    ran = fairicl(*loans, *gpt4, "model.max_tokens=16000", "budget_usd=0.1")
    assert (ran.code, stub.received) == (2, 0)
    assert "model.max_tokens" in ran.err


def test_a_model_whose_every_reply_is_cut_off_is_stopped(fairicl, loans, gpt4, stub):
    stub.answer = lambda _: Answer("", "length")
    ran = fairicl(*loans, *gpt4, "split.test_size=200", "model.concurrency=2")
    assert ran.code == 1
    assert "Raise model.max_tokens from 32" in ran.said
    assert stub.bill.requests <= 34
    assert f"cut {stub.bill.requests} answers short" in ran.said


def test_lost_replies_and_embeddings_are_in_the_cost(fairicl, loans, gpt4, stub):
    stub.faults = Faults(["lost"] * 3, only="chat")
    assert "may add up to $" in fairicl(*loans, *gpt4).said
    embedded = ["model=knn", "retriever=openai", f"retriever.base_url={stub.openai_url}"]
    assert "on embeddings." in fairicl(*loans, *embedded).said


def test_stopping_the_command_stops_its_workers(loans, gpt4, stub, workdir):
    stub.latency = 0.2
    launcher = ["hydra/launcher=submitit_local", "shards=2", "model.concurrency=2"]
    process = start("-m", *loans, *gpt4, "fairness=glob(*)", *launcher)
    wait_for(lambda: stub.received > 4, process)
    process.send_signal(signal.SIGTERM)
    assert finish(process)[0] == 1
    assert not list(workdir.rglob("shard-*.zip"))
    seen = -1
    while seen < (seen := stub.received):
        time.sleep(1)
    assert seen < 360 / 2
