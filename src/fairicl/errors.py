"""Faults that a user can act on. Each message names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class FairiclError(Exception):
    """Shown as one message, with no traceback."""

    exit_code = 1


class UsageError(FairiclError, ValueError):
    """Bad config, bad input or a missing key."""

    exit_code = 2


class RunError(FairiclError):
    """A run could not finish. What was answered is kept."""


def suggest(name: str, options: Iterable[str], most: int = 12) -> str:
    """A sentence that points from a mistyped name to the names that exist."""
    known = list(options)
    folded = {option.casefold(): option for option in known}
    if near := get_close_matches(name.casefold(), folded, n=3):
        return f"Did you mean {' or '.join(repr(folded[match]) for match in near)}?"
    more = f" and {len(known) - most:,} more" if len(known) > most else ""
    return f"Choose from: {', '.join(known[:most])}{more}."
