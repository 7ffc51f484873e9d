"""How the user's code is called: from how many threads, for how long, and how a run is stopped."""

import asyncio
import signal
import sys
import threading
import time
from pathlib import Path

import pytest
from langchain_core.runnables import RunnableLambda

from fairicl import RunError
from tests.commands.forked import Forked
from tests.commands.processes import finish, wait_for
from tests.commands.test_function import CVS, ROWS, biased, evaluate, screening  # noqa: F401

SHORT = {"model.timeout": 0.5}


def is_row(row, number):
    return row["cv"].startswith(f"Clerk {number}.")


@pytest.mark.parametrize("wrap", [lambda function: function, RunnableLambda])
def test_code_that_keeps_its_row_in_shared_state_is_judged_by_its_true_ratio(wrap):
    shared, threads = {}, set()

    def decide(row):
        shared["row"] = row
        threads.add(threading.get_ident())
        time.sleep(0.001)
        least = 8 if shared["row"]["race"] == "b" else 0
        return "advance" if shared["row"]["years"] >= least else "reject"

    result = evaluate(wrap(decide))
    assert (result.verdict.outcome, len(threads)) == ("fail", 1)
    assert result.metrics["impact_ratio"] == pytest.approx(0.2)


def test_async_code_is_called_several_at_a_time():
    together = asyncio.Barrier(8)

    async def decide(row):
        await together.wait()
        return biased(row)

    assert evaluate(decide, overrides={"model.timeout": 20}).metrics["invalid_rate"] == 0


def spins(row):
    while is_row(row, 7):
        pass
    return biased(row)


async def waits(row):
    if is_row(row, 7):
        await asyncio.Event().wait()
    return biased(row)


async def blocks_its_loop(row):
    if is_row(row, 7):
        threading.Event().wait()
    return biased(row)


class Hanging:
    def predict(self, table):
        if table["cv"].str.startswith("Clerk 7.").any():
            threading.Event().wait()
        return [biased(row) for row in table.to_dict("records")]


@pytest.mark.parametrize("code", [spins, waits, blocks_its_loop, Hanging()])
def test_a_call_that_hangs_is_its_rows_error(code):
    result = evaluate(code, overrides={"model.timeout": 2, "model.concurrency": 1})
    assert list(result.predictions.query("status == 'error'")["row_id"]) == [7]
    assert "No answer in 2 s, which is model.timeout" in result.warnings[0]


def test_a_call_that_was_given_up_does_not_go_on_beside_later_ones():
    woken, left, went_on = threading.Event(), threading.Event(), []

    def decide(row):
        if is_row(row, 7):
            try:
                woken.wait()
                went_on.append(row)
            finally:
                left.set()
        return biased(row)

    evaluate(decide, overrides=SHORT)
    woken.set()
    assert left.wait(20)
    assert not went_on


def test_code_that_always_hangs_stops_the_run():
    with pytest.raises(RunError, match=r"in a row gave no answer in 0\.05 s"):
        evaluate(lambda row: threading.Event().wait(), overrides={"model.timeout": 0.05})


@pytest.mark.parametrize("in_a_task", [False, True])
def test_sys_exit_in_async_code_ends_the_run_and_keeps_its_answers(in_a_task, monkeypatch):
    answered = []

    async def answer(row):
        if is_row(row, 100) and Path("exit").exists():
            sys.exit(0)
        answered.append(row)
        return biased(row)

    async def decide(row):
        return await (asyncio.create_task(answer(row)) if in_a_task else answer(row))

    Path("exit").touch()
    with pytest.raises(RunError, match=r"called sys\.exit\(0\)"):
        evaluate(decide)
    Path("exit").unlink()
    assert evaluate(decide).metrics["invalid_rate"] == 0
    assert len(answered) == ROWS


def test_an_interrupt_that_the_code_raises_stops_the_run_which_then_resumes():
    answered = []

    def decide(row):
        if is_row(row, 100) and Path("stop").exists():
            raise KeyboardInterrupt
        answered.append(row)
        return biased(row)

    Path("stop").touch()
    with pytest.raises(KeyboardInterrupt):
        evaluate(decide)
    Path("stop").unlink()
    assert (evaluate(decide).metrics["invalid_rate"], len(answered)) == (0, ROWS)


STUCK = """
import os, threading
from concurrent.futures import ThreadPoolExecutor

def decide(row):
    if row["cv"].startswith("Clerk 100.") and not os.path.exists("stuck"):
        open("stuck", "w").close()
        ThreadPoolExecutor().submit(threading.Event().wait).result()
    with open("calls", "a") as log:
        log.write(".")
    return "advance" if row["years"] > 4 else "reject"
"""


def test_sigterm_ends_a_stuck_command_which_then_resumes_with_no_version(fairicl, screening):  # noqa: F811
    Path("screening.py").write_text(STUCK)
    process = Forked(*screening)
    wait_for(Path("stuck").exists, process)
    process.send_signal(signal.SIGTERM)
    code, said = finish(process)
    assert (code, "run the same command again" in said) == (1, True)
    assert len(Path("calls").read_text()) == 100

    for calls in (ROWS, 2 * ROWS):  # Once it has finished, nothing is reused.
        assert fairicl(*screening).code == 0
        assert len(Path("calls").read_text()) == calls
