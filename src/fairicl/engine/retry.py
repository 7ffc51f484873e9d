"""Defines the one retry policy for transient errors: exponential back-off with jitter."""

import random
from typing import Any

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from fairicl.models.base import TransientError

MAX_BACKOFF_SECONDS = 30.0
MAX_RETRY_AFTER_SECONDS = 900.0
"""A provider that asks for a longer wait has reached a daily limit, so waiting is pointless."""


def is_transient(error: BaseException) -> bool:
    """Return whether a call that raised this error should be tried again."""
    return isinstance(error, TransientError) and (error.wait or 0.0) <= MAX_RETRY_AFTER_SECONDS


def backoff_seconds(error: BaseException | None, failed_tries: int, backoff: float) -> float:
    """Return how long to wait before the next try.

    The wait starts at `backoff` and doubles with each failed try, up to a cap. It is never shorter
    than the wait that the provider asked for. Jitter keeps many calls from returning at once.
    """
    doubled = min(backoff * 2.0 ** min(failed_tries - 1, 40), max(backoff, MAX_BACKOFF_SECONDS))
    retry_after = error.wait if isinstance(error, TransientError) else None
    return max(doubled * random.uniform(1.0, 1.25), retry_after or 0.0)


def retry_settings(tries: int, backoff: float) -> dict[str, Any]:
    """Return the policy as keyword arguments for tenacity's `Retrying` or `AsyncRetrying`."""

    def wait(state: RetryCallState) -> float:
        error = None if state.outcome is None else state.outcome.exception()
        return backoff_seconds(error, state.attempt_number, backoff)

    return {
        "retry": retry_if_exception(is_transient),
        "stop": stop_after_attempt(tries),
        "wait": wait,
        "reraise": True,
    }


def retrying(tries: int, backoff: float) -> Retrying:
    """Return a callable that runs a function under the policy, and raises its last error if any."""
    return Retrying(**retry_settings(tries, backoff))
