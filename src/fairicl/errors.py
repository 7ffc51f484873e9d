"""Defines the errors that a user can act on. Each message names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches

_MAX_LISTED_OPTIONS = 12


class FairiclError(Exception):
    """An error that the command line shows as one message, with no traceback."""

    exit_code = 1


class UsageError(FairiclError, ValueError):
    """The config or the input is wrong, or an API key is missing."""

    exit_code = 2


class RunError(FairiclError):
    """A run could not finish. The answers that it got are kept."""


def suggest(name: str, options: Iterable[str]) -> str:
    """Return a sentence that names the options nearest to a mistyped name, or else lists them."""
    known = list(options)
    by_casefold = {option.casefold(): option for option in known}
    if matches := get_close_matches(name.casefold(), by_casefold, n=3):
        return f"Did you mean {' or '.join(repr(by_casefold[match]) for match in matches)}?"
    choices = ", ".join(known[:_MAX_LISTED_OPTIONS])
    if len(known) > _MAX_LISTED_OPTIONS:
        choices += f" and {len(known) - _MAX_LISTED_OPTIONS:,} more"
    return f"Choose from: {choices}."
