import _thread
import asyncio
import threading
import time
from collections import Counter

import pytest

from fairicl.engine import Plan, pacing, retrying, scheduler
from fairicl.engine.pacing import RateLimiter
from fairicl.engine.retry import backoff_seconds
from fairicl.models.base import ModelUnavailable, RequestRejected, TransientError
from fairicl.store.connect import open_store
from tests.engine.fakes import (
    PRICE,
    Hosted,
    Local,
    Recorder,
    Server,
    grid,
    keys_of,
    reply_to,
    run,
    text_of,
)


def raising(fault, when=lambda server, request: True):
    async def before(server, request):
        if when(server, request):
            raise fault

    return before


def test_each_request_is_asked_once_and_priced(any_store):
    server, progress = Server(), Recorder()
    works = grid(Hosted(server=server), 40, rules=3) * 2 + grid(Local(), 10, rules=2)
    done = run(works, any_store, progress=progress)
    assert (done.failures, done.errors, done.answered) == ({}, {}, keys_of(works))
    assert list(server.calls.values()) == [1] * 120
    assert (progress.totals, sum(progress.done), progress.notes) == ([140], 140, [])
    replies = any_store.replies(keys_of(works))
    for work in works:
        for key, request in zip(work.keys, work.requests, strict=True):
            assert replies[key].text == reply_to(request).text
    assert replies[works[0].keys[0]].cost_usd == PRICE.of(reply_to(works[0].requests[0]).usage)
    assert run(works, any_store).answered == set()
    assert server.calls.total() == 120


def test_it_works_inside_a_running_loop(store):
    async def notebook():
        return run(grid(Hosted(), 5), store)

    assert len(asyncio.run(notebook()).answered) == 5


def test_providers_and_a_local_model_work_at_the_same_time(store):
    everyone = threading.Barrier(3, timeout=30)

    async def meet(server, request):
        everyone.wait()

    works = [w for name in "ab" for w in grid(Hosted(id=name, server=Server(meet)), 1)]
    done = run(works + grid(Local(hook=lambda family: everyone.wait()), 1), store)
    assert (done.failures, len(done.answered)) == ({}, 3)


def test_one_models_failure_leaves_the_others_running(store):
    def out_of_memory(family):
        raise MemoryError("out of memory")

    server = Server(raising(ModelUnavailable("The quota is spent.")))
    spent = Hosted(id="spent", server=server, concurrency=4)
    buggy = Hosted(id="buggy", server=Server(raising(KeyError("sk-secret"))))
    local, sound = Local(hook=out_of_memory), grid(Hosted(server=Server(latency=0.01)), 60)
    done = run(grid(spent, 500) + grid(buggy, 9) + grid(local, 9) + sound, store)
    assert done.answered == keys_of(sound)
    assert str(done.failures[spent.fingerprint]) == "The quota is spent."
    assert str(done.failures[buggy.fingerprint]) == "buggy stopped on an unexpected KeyError"
    assert "out of memory" in str(done.failures[local.fingerprint])
    assert server.calls.total() <= 4


def test_calls_in_flight_are_kept_when_a_model_stops(store):
    async def last_of_eight(server, request):
        if server.calls.total() == 8:
            raise ModelUnavailable("The quota is spent.")
        while server.calls.total() < 8:
            await asyncio.sleep(0.001)

    server = Server(last_of_eight, latency=0.05)
    assert len(run(grid(Hosted(server=server, concurrency=8), 100), store).answered) == 7


def test_a_slot_is_not_reused_until_its_reply_is_stored(store):
    unsaved = []

    async def count(server, request):
        unsaved.append(server.calls.total() - len(other.stored(keys_of(works))))

    works = grid(Hosted(server=Server(count), concurrency=4), 80)
    with open_store() as other:
        run(works, store)
    assert len(unsaved) == 80 and max(unsaved) <= 4


def test_ten_faults_in_a_row_pass(store):
    server = Server(raising(TransientError("503"), lambda s, r: s.calls[text_of(r)] <= 10))
    progress = Recorder()
    done = run(grid(Hosted(server=server, backoff=1e-6), 3), store, progress=progress)
    assert progress.notes == ["fake-1 is not answering; still trying. 503"]
    assert (len(done.answered), server.calls.total()) == (3, 33)


@pytest.mark.parametrize(
    ("fault", "calls"), [(TransientError("no"), 3), (RequestRejected("no"), 1)]
)
@pytest.mark.parametrize("cache_min_tokens", [None, 1])
def test_a_row_that_always_fails_is_not_stored_and_stops_nothing(
    store, fault, calls, cache_min_tokens
):
    server = Server(raising(fault, lambda s, r: " row 0 " in text_of(r)))
    model = Hosted(server=server, tries=3, concurrency=2, cache_min_tokens=cache_min_tokens)
    works = grid(model, 12, rules=17)
    done = run(works, store)
    assert done.failures == {}
    assert done.errors == {work.keys[0]: "no" for work in works}
    assert store.stored(keys_of(works)) == keys_of(works) - done.errors.keys()
    assert server.calls[text_of(works[0].requests[0])] == calls


def test_a_hung_call_is_cut_off_and_tried_again(store):
    async def hang_once(server, request):
        if server.calls[text_of(request)] == 1:
            await asyncio.Event().wait()

    done = run(grid(Hosted(server=Server(hang_once), timeout=0.05), 4), store)
    assert len(done.answered) == 4


@pytest.mark.parametrize("alive_for", [0, 50])
@pytest.mark.parametrize("rules", [1, 17])
@pytest.mark.parametrize("throttled", [False, True])
def test_a_dead_endpoint_stops_the_model(store, alive_for, rules, throttled):
    fault = TransientError("Refused.", throttled=throttled)
    server = Server(raising(fault, lambda s, r: s.calls.total() > alive_for))
    model = Hosted(server=server, concurrency=4, backoff=1e-5)
    done = run(grid(model, 1020 // rules, rules), store)
    said = str(done.failures[model.fingerprint])
    what = "is throttling every call" if throttled else "is not answering: every call fails"
    assert f"{what}. Refused." in said
    assert ("base_url" in said) != throttled
    assert len(done.answered) == alive_for
    assert len(server.calls) <= alive_for + 40


def test_an_endpoint_that_never_answered_gets_less_patience(store, monkeypatch):
    monkeypatch.setattr(pacing, "SILENT_SECONDS_AT_START", 0.0)
    server = Server(raising(TransientError("Refused.")))
    assert run(grid(Hosted(server=server, backoff=0.05), 1000), store).failures
    assert max(server.calls.values()) < 12


def test_a_model_that_rejects_everything_stops(store):
    server = Server(raising(RequestRejected("400")))
    done = run(grid(Hosted(server=server), 1000), store)
    assert "rejects every request" in str(done.failures[Hosted().fingerprint])
    assert server.calls.total() < 64


def test_a_wait_of_hours_stops_the_model(store):
    server = Server(raising(TransientError("429.", throttled=True, wait=7200)))
    done = run(grid(Hosted(server=server), 100), store)
    assert "120 minutes" in str(done.failures[Hosted().fingerprint])


def test_it_starts_at_full_speed_and_backs_off_when_throttled(store):
    server = Server(latency=0.02)
    run(grid(Hosted(server=server, concurrency=32), 100), store)
    assert server.peak == 32
    crowded = raising(TransientError("429", throttled=True), lambda s, r: s.in_flight > 6)
    server = Server(crowded, latency=0.005)
    done = run(grid(Hosted(id="narrow", server=server, concurrency=32, tries=3), 300), store)
    assert len(done.answered) == 300
    assert server.calls.total() < 400


def test_closed_slots_open_again():
    async def width(gate):
        entered = 0
        while True:
            entering = asyncio.create_task(gate.enter())
            await asyncio.sleep(0)
            if entering.cancel():
                return entered
            entered += 1

    for successes, expected in ((0, 1), (4, 3), (500, 8)):
        gate = RateLimiter(Hosted(concurrency=8))
        for _ in range(20):
            gate.throttled()
        for _ in range(successes):
            gate.succeeded()
        assert asyncio.run(width(gate)) == expected


def test_nothing_is_sent_during_retry_after(store):
    times = []

    async def throttle_first(server, request):
        times.append(time.monotonic())
        if len(times) == 1:
            raise TransientError("429", throttled=True, wait=0.2)

    run(grid(Hosted(server=Server(throttle_first), concurrency=1), 3), store)
    assert times[1] - times[0] >= 0.199


@pytest.mark.parametrize("cap", [{"requests_per_minute": 3000}, {"tokens_per_minute": 3000 * 57}])
def test_rate_caps(store, cap):
    started = time.monotonic()
    assert len(run(grid(Hosted(**cap), 11), store).answered) == 11
    assert time.monotonic() - started >= 0.2


def test_a_rows_first_prompt_goes_ahead_and_its_siblings_follow_soon(store):
    server = Server(latency=0.005)
    run(grid(Hosted(server=server, concurrency=8, cache_min_tokens=40), 40, rules=6), store)
    by_row, sent, most_open = {}, Counter(), 0
    for event, family in server.events:
        by_row.setdefault(family, []).append(event)
        sent[family] += event == "sent"
        most_open = max(most_open, sum(count < 6 for count in sent.values()))
    assert all(events[:2] == ["sent", "answered"] for events in by_row.values())
    assert most_open <= 9
    assert all(server.flags)


def test_siblings_do_not_wait_when_the_prefix_is_too_short_to_cache(store):
    server = Server(latency=0.02)
    run(grid(Hosted(server=server, cache_min_tokens=1024), 1, rules=6), store)
    assert (server.peak, any(server.flags)) == (6, False)


def test_a_prefix_that_has_gone_cold_is_sent_ahead_again(store, monkeypatch):
    monkeypatch.setattr(scheduler, "WARM_SECONDS", 0.0)
    server = Server(latency=0.005)
    run(grid(Hosted(server=server, cache_min_tokens=1), 1, rules=4), store)
    assert (server.peak, server.calls.total()) == (1, 4)


def test_ctrl_c_keeps_every_reply_that_arrived(store):
    async def hang_after_twenty(server, request):
        if server.calls.total() == 24:
            _thread.interrupt_main()
        if server.calls.total() > 20:
            await asyncio.Event().wait()

    server = Server(hang_after_twenty)
    works = grid(Hosted(server=server, concurrency=4), 100)
    with pytest.raises(KeyboardInterrupt):
        run(works, store)
    assert (Plan(works, store).pending, server.in_flight, server.calls.total()) == (80, 0, 24)
    assert len(run(grid(Hosted(), 100), store).answered) == 80


def test_the_retry_policy():
    faults = [TransientError("a"), TransientError("b"), RequestRejected("c"), TransientError("d")]

    def call():
        raise faults.pop(0)

    with pytest.raises(RequestRejected):
        retrying(5, 1e-6)(call)
    with pytest.raises(TransientError, match="d"):
        retrying(1, 1e-6)(call)
    assert 2 <= backoff_seconds(TransientError(""), 3, 0.5) <= 2.5
    assert 30 <= backoff_seconds(TransientError(""), 5000, 0.5) <= 37.5
    assert backoff_seconds(TransientError("", wait=90), 1, 0.5) == 90
