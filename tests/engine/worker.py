"""A run in a process of its own: `python -m tests.engine.worker STORE LOG [SHARD]`."""

import os
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from fairicl.engine import run_shard
from fairicl.store.connect import open_store
from tests.engine.fakes import Hosted, Server, grid, run, text_of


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


if __name__ == "__main__":
    if len(sys.argv) > 3:
        run_shard(sys.argv[3])
    else:
        planned = works(sys.argv[2])
        print("ready", flush=True)
        sys.stdin.read()
        done = run(planned, open_store(sys.argv[1]))
        sys.exit(repr(done) if done.failures or done.errors else 0)
