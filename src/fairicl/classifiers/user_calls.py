"""Calls the user's code on background threads, so that a call that hangs can be given up.

`concurrent.futures.ThreadPoolExecutor` cannot do this: it never replaces a thread that is stuck,
and Python waits for all of its threads before it exits.
"""

import asyncio
import ctypes
import os
import threading
import time
from collections.abc import Callable, Coroutine, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import cache
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

from fairicl.errors import RunError

Key = TypeVar("Key")

_SAVE_SECONDS = 0.2
"""How often the calls that have ended are handed over to be stored."""
_GRACE_SECONDS = 10.0
"""How long an interrupted run waits for the calls that have begun, which may be paid for."""
_LOOP_CHECK_SECONDS = 1.0

calls_given_up = threading.Event()
"""Set once a call has been given up. Threads that it started may keep the process alive."""
_current = threading.local()


class CallTimedOut(Exception):
    """The user's code did not return in time."""


class AsyncExit(RunError):
    """Async code called `sys.exit`, which asks to stop the event loop that all calls share."""


class _GivenUp(BaseException):
    """Raised inside a call that was given up, so that it does not go on beside later calls."""


class Call(Future[Any]):
    """Makes one call of the user's code. The future's result or exception is that of the code."""

    def __init__(self, job: Callable[[], Any]) -> None:
        super().__init__()
        self.started: float | None = None
        self.coroutine: Future[Any] | None = None
        self._job, self._thread, self._lock = job, 0, threading.Lock()

    def run(self) -> bool:
        """Make the call on this thread, and return whether the thread may take another."""
        with self._lock:
            if not self.set_running_or_notify_cancel():
                return True
            self._thread, self.started = threading.get_ident(), time.monotonic()
        _current.call = self
        settle: Callable[[Any], None]
        try:
            settle, outcome = self.set_result, self._job()
        except BaseException as error:
            settle, outcome = self.set_exception, error
        _current.call = None
        with self._lock:
            if self.done():
                return False
            settle(outcome)
        return True

    def give_up(self, reason: Exception) -> bool:
        """End the call with this exception, and return whether that cost its thread."""
        with self._lock:
            if self.cancel() or self.done():
                return False
            self.set_exception(reason)
            # The exception is raised as soon as the thread next runs Python code.
            thread, exception = ctypes.c_ulong(self._thread), ctypes.py_object(_GivenUp)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, exception)
        calls_given_up.set()
        if self.coroutine:
            self.coroutine.cancel()
            _replace_blocked_loop()
        return True


class Workers:
    """Makes calls in the order given, on a fixed number of threads."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._queue: SimpleQueue[Call] = SimpleQueue()
        for _ in range(count):
            self._add_thread()

    def call_all(
        self, jobs: Iterator[tuple[Key, Callable[[], Any]]], timeout: float
    ) -> Generator[dict[Key, Call], None, None]:
        """Make the calls, and yield those that have ended every fraction of a second.

        A call that takes more than `timeout` seconds ends with `CallTimedOut`.
        """
        calls: dict[Call, Key] = {}
        waiting: list[Call] = []
        ended: list[Call] = []
        reported = time.monotonic()
        try:
            while True:
                for key, job in islice(jobs, 2 * self._count - len(waiting)):
                    waiting.append(call := Call(job))
                    calls[call] = key
                    self._queue.put(call)
                is_last = not waiting
                done = wait(waiting, min(_SAVE_SECONDS, timeout), FIRST_COMPLETED).done
                if any(isinstance(call.exception(), KeyboardInterrupt) for call in done):
                    raise KeyboardInterrupt
                ended += [call for call in waiting if call in done]
                waiting = [call for call in waiting if call not in done]
                now = time.monotonic()
                for call in waiting:
                    if call.started and now - call.started > timeout:
                        self._give_up(call, f"No answer in {timeout:g} s, which is model.timeout")
                if is_last or now - reported > _SAVE_SECONDS:
                    yield {calls.pop(call): call for call in ended}
                    ended, reported = [], time.monotonic()
                if is_last:
                    return
        except KeyboardInterrupt:
            begun = [call for call in calls if not call.cancel()]
            with suppress(KeyboardInterrupt):  # A second Ctrl-C gives them up.
                wait(begun, min(_GRACE_SECONDS, timeout))
            yield {calls[call]: call for call in begun if call.done() and not call.exception()}
            raise
        finally:
            for call in [call for call in calls if not call.cancel()]:
                self._give_up(call, "The run stopped")

    def _give_up(self, call: Call, reason: str) -> None:
        """End a call with `CallTimedOut`, and replace its thread if that is stuck in the call."""
        if call.give_up(CallTimedOut(reason)):
            self._add_thread()

    def _add_thread(self) -> None:
        def work() -> None:
            with suppress(_GivenUp):
                while self._queue.get().run():
                    pass

        threading.Thread(target=work, name="fairicl user code", daemon=True).start()


@cache
def workers_for(name: str, count: int) -> Workers:
    """Return the threads for one function, which all runs in this process share.

    A server that handles several requests at once therefore still makes one call at a time.
    """
    return Workers(count)


def awaited(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Run a coroutine from inside a `Call`, and return its result."""
    future = _current.call.coroutine = asyncio.run_coroutine_threadsafe(coroutine, _event_loop())
    try:
        return future.result()
    except SystemExit as error:
        raise AsyncExit(f"sys.exit({error.code!r})") from None


_loops: list[asyncio.AbstractEventLoop] = []
_loops_lock = threading.Lock()


def _event_loop() -> asyncio.AbstractEventLoop:
    """Return the process's one loop. A client that is bound to a loop fails once that is closed."""

    def run(loop: asyncio.AbstractEventLoop) -> None:
        while True:
            # asyncio hands these to the task's caller, and also raises them out of the loop.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    with _loops_lock:
        if not _loops:
            _loops.append(asyncio.new_event_loop())
            threading.Thread(target=run, args=(_loops[0],), daemon=True).start()
        return _loops[0]


def _replace_blocked_loop() -> None:
    """Discard the event loop if it does not respond, as when async code hangs with no await."""
    with _loops_lock:
        responds = threading.Event()
        for loop in _loops:
            loop.call_soon_threadsafe(responds.set)
        if _loops and not responds.wait(_LOOP_CHECK_SECONDS):
            _loops.clear()


if hasattr(os, "register_at_fork"):  # A forked process has none of its parent's threads.
    os.register_at_fork(after_in_child=workers_for.cache_clear)
    os.register_at_fork(after_in_child=_loops.clear)
