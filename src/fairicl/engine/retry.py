"""The one policy for transient errors."""

import random
from typing import Any

from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from fairicl.models.base import TransientError

LONGEST_BACKOFF = 30.0
LONGEST_RETRY_AFTER = 900.0
"""A provider that asks for a longer wait has a limit for the day, which is no transient error."""


def is_transient(error: BaseException) -> bool:
    return isinstance(error, TransientError) and (error.wait or 0.0) <= LONGEST_RETRY_AFTER


def pause(error: BaseException | None, failed: int, backoff: float) -> float:
    """Seconds to wait after `failed` tries. The jitter keeps many calls from returning at once."""
    doubled = min(backoff * 2.0 ** min(failed - 1, 40), max(backoff, LONGEST_BACKOFF))
    asked = error.wait if isinstance(error, TransientError) else None
    return max(doubled * random.uniform(1.0, 1.25), asked or 0.0)


def policy(tries: int, backoff: float) -> dict[str, Any]:
    def wait(state: RetryCallState) -> float:
        error = None if state.outcome is None else state.outcome.exception()
        return pause(error, state.attempt_number, backoff)

    return {
        "retry": retry_if_exception(is_transient),
        "stop": stop_after_attempt(tries),
        "wait": wait,
        "reraise": True,
    }


def retrying(tries: int, backoff: float) -> Retrying:
    """Raises the last error itself when the tries are used up."""
    return Retrying(**policy(tries, backoff))
