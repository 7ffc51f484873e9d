import pytest

from fairicl.engine import Budget, BudgetExceeded, Plan, estimate
from fairicl.engine.jobs import BatchJobs
from fairicl.messages import Reply
from fairicl.models.base import BatchResult, ModelUnavailable, TransientError
from tests.engine.fakes import Batched, BatchServer, Hosted, Recorder, Server, grid, keys_of, run

MODEL = Batched().fingerprint


def once_at(step, fault):
    faults = [fault]

    def hook(now):
        if now == step and faults:
            raise faults.pop()

    return hook


def test_jobs_stay_within_the_limits_and_cost_half(any_store):
    service, budget = BatchServer(max_requests=7), Budget(None)
    works = grid(Batched(service=service), 10, rules=2)
    done = run(works, any_store, budget, batch=True)
    assert done.answered == keys_of(works)
    assert list(map(len, service.jobs)) == [7, 7, 6]
    paid = sum(reply.cost_usd for reply in any_store.replies(done.answered).values())
    assert paid == pytest.approx(service.bill) == budget.spent
    assert BatchJobs(any_store, MODEL).keys_by_label() == {}

    service = BatchServer(max_bytes=1000)
    works = grid(Batched(service=service), 10, length=300) + grid(Batched(), 1, length=2000)
    done = run(works, any_store, batch=True)
    assert max(service.sizes) <= 1000
    assert (len(done.answered), list(done.errors)) == (10, works[1].keys)


@pytest.mark.parametrize("batch_again", [True, False])
@pytest.mark.parametrize("step", ["before submit", "after submit", "poll"])
def test_a_run_that_dies_at_any_step_buys_nothing_twice(store, step, batch_again):
    service, server = BatchServer(hook=once_at(step, RuntimeError())), Server()
    model = Batched(service=service, server=server)
    assert run(grid(model, 10), store, batch=True).failures
    works = grid(model, 12)
    assert run(works, store, batch=batch_again).answered == keys_of(works)
    assert sum(map(len, service.jobs)) + server.calls.total() == 12


def test_a_smaller_rerun_keeps_the_whole_job(store):
    model = Batched(service=BatchServer(hook=once_at("poll", RuntimeError())))
    run(grid(model, 10), store, batch=True)
    assert Plan(grid(model, 12), store).models[0].submitted == 10
    assert estimate(Plan(grid(model, 10), store)).lines[0].submitted == 10
    run(grid(model, 2), store)
    assert Plan(grid(model, 10), store).pending == 0


@pytest.mark.parametrize("step", ["before submit", "after submit", "poll"])
def test_a_passing_fault_does_not_submit_twice(store, step):
    service = BatchServer(hook=once_at(step, TransientError("reset")))
    assert len(run(grid(Batched(service=service), 10), store, batch=True).answered) == 10
    assert len(service.jobs) == 1


def test_a_refused_submission_is_forgotten(store):
    service = BatchServer(hook=once_at("before submit", ModelUnavailable("The quota is spent.")))
    done = run(grid(Batched(service=service), 10), store, batch=True)
    assert "quota" in str(done.failures[MODEL])
    assert BatchJobs(store, MODEL).keys_by_label() == {}


def test_failed_and_expired_lines_are_asked_again_but_not_for_ever(store):
    def outcome(key, number):
        if key == works[0].keys[0]:
            return "error"
        return "expired" if number == 0 and key in works[0].keys[5:] else "ok"

    service = BatchServer(outcome=outcome)
    works = grid(Batched(service=service), 10)
    done = run(works, store, batch=True)
    assert list(map(len, service.jobs)) == [10, 6, 1]
    assert (len(done.answered), done.errors) == (9, {works[0].keys[0]: "line failed"})


def test_a_full_queue_gets_smaller_jobs(store):
    class Small(BatchServer):
        def poll(self, job_id):
            if len(self.jobs[int(job_id)]) > 5:
                return BatchResult(True, "failed: Enqueued token limit reached", 0, {}, {})
            return super().poll(job_id)

    done = run(grid(Batched(service=Small()), 80), store, batch=True)
    assert (len(done.answered), done.errors) == (80, {})


def test_the_budget_holds(store):
    service, progress = BatchServer(), Recorder()
    done = run(grid(Batched(service=service), 100), store, Budget(2.0), progress, batch=True)
    assert 1.7 < service.bill <= 2.0
    assert isinstance(done.failures[MODEL], BudgetExceeded)
    assert len(done.answered) == sum(map(len, service.jobs))
    assert sum("in rounds" in note for note in progress.notes) == 1


def test_a_model_with_no_batch_service_says_so_and_runs(store):
    progress = Recorder()
    assert len(run(grid(Hosted(), 3), store, progress=progress, batch=True).answered) == 3
    assert progress.notes == [
        "fake-1 has no batch service here, so it is called at the usual price."
    ]


def test_lines_that_are_always_rejected_are_marked_so(store):
    class Rejecting(BatchServer):
        def poll(self, job_id):
            keys = frozenset(works[0].keys)
            return BatchResult(True, "completed", 2, {}, dict.fromkeys(keys, "filtered"), keys)

    works = grid(Batched(service=Rejecting()), 2)
    assert run(works, store, batch=True).rejected == keys_of(works)


def test_a_reply_with_no_token_counts_has_no_known_cost(store):
    class Uncounted(BatchServer):
        def poll(self, job_id):
            return BatchResult(True, "completed", 1, {key: Reply("yes", "fake-1")}, {})

    works = grid(Batched(service=Uncounted()), 1)
    [key] = keys_of(works)
    run(works, store, batch=True)
    assert store.replies([key])[key].cost_usd is None
