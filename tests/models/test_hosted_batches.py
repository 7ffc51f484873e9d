import json

import pytest

from fairicl.models.base import ModelUnavailable, TransientError
from tests.models.hosted import ask, build, request
from tests.stubs import Faults

REQUESTS = {f"key{row}": request(row, " Be fair.") for row in range(6)}
both = pytest.mark.parametrize("name", ["gpt4", "gemini"])


def submit(service, label="mine"):
    return service.submit(b"".join(service.line(*item) for item in REQUESTS.items()), label)


def outcome(name, stub, kind):
    stub.batches.polls, stub.batches.outcomes = 0, [kind]
    service = build(name, stub).batch_service()
    return service.poll(submit(service))


@pytest.mark.parametrize("name", ["gpt4", "gpt", "gemini"])
def test_a_job_gives_the_same_replies_at_half_the_price(name, stub):
    model = build(name, stub)
    job = submit(model.batch_service())
    later = model.batch_service()
    assert not later.poll(job).finished
    result, billed = later.poll(job), stub.bill.usd
    assert (result.finished, result.done, result.errors) == (True, 6, {})
    assert billed == pytest.approx(stub.bill.uncached_usd / 2)
    assert result.replies == dict(zip(REQUESTS, ask(model, *REQUESTS.values()), strict=True))
    line = json.loads(later.line("key5", REQUESTS["key5"]))
    direct = stub.calls[-1].body
    if name == "gemini":  # The SDK adds two fields that say nothing.
        assert not direct.pop("safetySettings", None)
        direct["systemInstruction"].pop("role", None)
    assert (line.get("body") or line["request"]) == direct


@both
def test_lines_are_written_without_a_key(name):
    line = build(name).batch_service().line("key0", request(rule="\n\u2028"))
    assert line.endswith(b"\n")
    assert len(line.decode().splitlines()) == 1


@pytest.mark.parametrize("name", ["llama2", "openai_compatible"])
def test_other_providers_have_no_batch_service(name, stub):
    assert build(name, stub).batch_service() is None


@both
def test_failed_lines_are_errors_and_the_rest_are_kept(name, stub):
    result = outcome(name, stub, "flawed")
    assert set(result.errors) == {"key2", "key5"}
    assert set(result.replies) == set(REQUESTS) - set(result.errors)


@pytest.mark.parametrize("kind", ["expired", "cancelled"])
def test_an_unfinished_job_keeps_the_answers_that_were_billed(kind, stub):
    result = outcome("gpt4", stub, kind)
    assert (result.finished, result.state, result.errors) == (True, kind, {})
    assert set(result.replies) == {"key0", "key1", "key2"}


@pytest.mark.parametrize(
    ("name", "kind", "state"),
    [
        ("gpt4", "failed", "failed: Enqueued token limit"),
        ("gemini", "failed", "failed"),
        ("gemini", "expired", "expired"),
    ],
)
def test_a_job_that_ran_nothing_says_why(name, kind, state, stub):
    result = outcome(name, stub, kind)
    assert (result.finished, result.state, result.replies) == (True, state, {})


@both
def test_a_lost_submission_is_found_on_a_later_page(name, stub):
    service = build(name, stub).batch_service()
    assert service.find("lost") is None
    stub.faults, stub.batches.page_size = Faults(["lost"], only="batches"), 1
    with pytest.raises(TransientError):
        submit(service, "lost")
    for label in ("second", "third"):
        submit(service, label)
    assert len(stub.batches.jobs) == 3
    assert service.find("lost") == next(iter(stub.batches.jobs))
    assert service.find("never") is None


@both
@pytest.mark.parametrize("fault", ["503", "reset", "cut", "html"])
def test_a_broken_listing_is_not_taken_for_an_empty_one(name, fault, stub):
    stub.faults = Faults([fault])
    with pytest.raises(TransientError):
        build(name, stub).batch_service().find("mine")


@both
@pytest.mark.parametrize("kind", ["poll", "files"])
def test_a_broken_poll_or_download_loses_nothing(name, kind, stub):
    stub.batches.polls = 0
    service = build(name, stub).batch_service()
    job = submit(service)
    stub.faults = Faults(["429", "500", "reset", "cut", "html", "empty"], only=kind)
    while stub.faults.script:
        with pytest.raises(TransientError) as caught:
            service.poll(job)
        assert stub.key not in str(caught.value)
    assert set(service.poll(job).replies) == set(REQUESTS)


@both
@pytest.mark.parametrize("deleted", ["jobs", "files"])
def test_a_job_that_the_provider_has_deleted_is_lost(name, deleted, stub):
    stub.batches.polls = 0
    service = build(name, stub).batch_service()
    service.poll(job := submit(service))
    getattr(stub.batches, deleted).clear()
    result = service.poll(job)
    assert (result.lost, result.finished) == (True, False)


@both
def test_a_rejected_key_stops_polling(name, stub):
    service = build(name, stub).batch_service()
    job, stub.key = submit(service), "another"
    with pytest.raises(ModelUnavailable, match="rejected"):
        service.poll(job)
