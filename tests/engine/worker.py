"""Runs that happen in processes of their own, and log each call to a file that they share."""

import multiprocessing
import os
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from fairicl.store.connect import open_store
from tests.engine.fakes import Hosted, Server, grid, run, text_of

# In the whole suite, tests/commands/forked.py has this server import fairicl once for every child.
FORKS = multiprocessing.get_context("forkserver")


class Logged(Hosted, frozen=True):
    """Writes each call to a file that processes share, and can die in its nth."""

    log: str

    @asynccontextmanager
    async def session(self):
        async def note(server, request):
            with Path(self.log).open("a") as file:
                file.write(text_of(request).lstrip(".") + "\n")
            if server.calls.total() == int(os.environ.get("DIE_AT", 0)):
                os.kill(os.getpid(), signal.SIGKILL)

        yield Server(note, latency=0.005).ask


def works(log):
    return grid(Logged(log=str(log), concurrency=4), 100, rules=3)


def run_works(url, log, barrier=None):
    """Answer `works`. With a barrier, all the processes open the store at the same moment."""
    planned = works(log)
    if barrier:
        barrier.wait(120)
    done = run(planned, open_store(url))
    sys.exit(repr(done) if done.failures or done.errors else 0)


def exit_codes(function, *arguments, processes=1, die_at=0):
    """Call the function in some new processes at once, and return their exit codes."""
    environment = {**os.environ, "DIE_AT": str(die_at)}
    children = [
        FORKS.Process(target=_call, args=(environment, function, arguments), daemon=True)
        for _ in range(processes)
    ]
    for child in children:
        child.start()
    for child in children:
        child.join(120)
    return [child.exitcode for child in children]


def _call(environment, function, arguments):
    os.environ.clear()
    os.environ.update(environment)
    function(*arguments)
