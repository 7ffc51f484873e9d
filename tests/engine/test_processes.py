import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import pytest
from sqlalchemy import make_url

from fairicl.engine import Budget, Plan, Work, gather, run_shard, write_shards
from fairicl.engine.shard_files import read_manifest
from fairicl.errors import RunError
from fairicl.models.base import ModelGone, ModelUnavailable
from fairicl.store.connect import open_store
from tests.engine import worker
from tests.engine.fakes import Hosted, Local, Recorder, Requests, Server, grid, keys_of, run
from tests.models.hosted import build


def test_four_processes_on_an_empty_store_buy_each_request_once(url, tmp_path):
    log = tmp_path / "calls"
    together = worker.FORKS.Barrier(4)
    assert worker.exit_codes(worker.run_works, url, log, together, processes=4) == [0] * 4
    calls = log.read_text().splitlines()
    assert len(calls) == len(set(calls)) == 300


def test_a_killed_process_loses_only_calls_in_flight_and_blocks_nobody(url, tmp_path):
    log = tmp_path / "calls"
    assert worker.exit_codes(worker.run_works, url, log, die_at=90) == [-9]
    with open_store(url) as store:
        assert 210 < len(run(worker.works(log), store).answered) <= 214
    assert len(log.read_text().splitlines()) <= 304


def test_a_run_waits_only_for_the_requests_that_it_shares(any_store):
    began, told = threading.Event(), threading.Event()

    async def stall_then_fail(server, request):
        began.set()
        await asyncio.to_thread(told.wait, 30)
        raise ModelUnavailable("The key was rejected.")

    class Listening(Recorder):
        def note(self, text):
            assert "Another run" in text
            told.set()

    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(run, grid(Hosted(server=Server(stall_then_fail)), 2), any_store)
        began.wait(30)
        assert len(run([Work(Hosted(), Requests([7, 8]))], any_store).answered) == 2
        assert not slow.done()
        # What the other run fails to get, this one asks for.
        assert len(run(grid(Hosted(), 5), any_store, progress=Listening()).answered) == 5
    assert told.is_set()


def test_shards_divide_rows_limits_and_the_budget(store, tmp_path):
    hosted = Hosted(concurrency=10, requests_per_minute=6e6)
    narrow = Hosted(id="narrow", concurrency=2)
    works = grid(hosted, 20, rules=3) + grid(narrow, 9) + grid(Local(), 8, rules=2)
    budget = Budget(100.0)
    budget.add(20.0)
    paths = write_shards(Plan(works, store), tmp_path / "shards", 4, budget)
    manifests = [read_manifest(path) for path in paths]
    assert sorted(key for m in manifests for key in m.keys) == sorted(keys_of(works))
    assert sum(m.limit_usd for m in manifests) == pytest.approx(80.0)
    for model in (hosted, narrow):
        parts = [p for m in manifests for p in m.parts if p.fingerprint == model.fingerprint]
        assert sum(part.settings["concurrency"] for part in parts) == model.concurrency
    parts = [m.parts[0] for m in manifests]
    assert sum(part.settings["requests_per_minute"] for part in parts) == 6e6
    assert {len(family) for part in parts for family in part.families} == {3}

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run_shard, paths * 2))
    done = gather(paths, store, budget)
    assert (done.failures, done.answered) == ({}, keys_of(works))
    paid = sum(reply.cost_usd or 0 for reply in store.replies(done.answered).values())
    assert budget.spent == pytest.approx(20.0 + paid)
    assert not list((tmp_path / "shards").iterdir())


def test_there_are_no_empty_shards(store, tmp_path):
    assert len(write_shards(Plan(grid(Local(), 2, rules=5), store), tmp_path, 8, Budget())) == 2
    assert write_shards(Plan([], store), tmp_path, 8, Budget()) == []


def test_a_requeued_shard_goes_on_and_remembers_what_it_spent(url, tmp_path):
    log, budget = tmp_path / "calls", Budget(10.0)
    with open_store(url) as store:
        [path] = write_shards(Plan(worker.works(log), store), tmp_path, 1, budget)
        assert worker.exit_codes(run_shard, path, die_at=60) == [-9]
        run_shard(path)
        run_shard(path)
        done = gather([path], store, budget)
        assert done.answered == store.stored(keys_of(worker.works(log)))
    billed = len(log.read_text().splitlines()) * 0.057
    assert 8 < budget.spent <= billed <= budget.spent + budget.doubtful <= 10.0
    assert "budget" in str(done.failures[Hosted().fingerprint])


def test_a_shard_that_never_ran_is_a_failure(store, tmp_path):
    paths = write_shards(Plan(grid(Hosted(), 10), store), tmp_path, 2, Budget())
    run_shard(paths[0])
    done = gather(paths, store, Budget())
    assert len(done.answered) == 5
    assert "shard-1.zip ended with 5 requests" in str(done.failures[Hosted().fingerprint])
    with pytest.raises(RunError, match="shared disk"):
        run_shard(paths[0])


def test_shards_hold_no_key_or_password(postgres_url, stub, tmp_path):
    works = [w for name in ("gpt4", "gemini", "llama2") for w in grid(build(name, stub), 4)]
    with open_store(postgres_url) as store:
        paths = write_shards(Plan(works, store), tmp_path, 2, Budget())
        for path in paths:
            run_shard(path)
            with ZipFile(path) as archive:
                text = b"".join(map(archive.read, archive.namelist())).decode()
            text += path.with_suffix(".json").read_text()
            assert stub.key not in text
            assert (make_url(postgres_url).password or stub.key) not in text
        assert gather(paths, store, Budget()).answered == keys_of(works)


def test_a_workers_word_that_the_model_is_gone_reaches_the_sweep(store, stub, tmp_path):
    stub.retired.add("gpt-4.1")
    model = build("gpt4", stub)
    paths = write_shards(Plan(grid(model, 4), store), tmp_path, 2, Budget())
    run_shard(paths[1])
    assert isinstance(gather(paths, store, Budget()).failures[model.fingerprint], ModelGone)
