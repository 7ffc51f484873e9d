"""Lets the layers below the command line report what they are doing, without printing."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

Advance = Callable[[int], None]
"""Moves a progress bar forward by the number of units that were just done."""


class Progress:
    """Receives reports of progress, and ignores them.

    The command line passes a subclass that shows them. Any thread may call these methods.
    """

    @contextmanager
    def task(self, title: str, total: int | None, unit: str = "rows") -> Iterator[Advance]:
        """Show a progress bar for the length of the block, and yield the function that moves it.

        `total` is None if the amount of work is not known. The unit "bytes" is shown as file sizes.
        """
        yield lambda done: None

    def note(self, text: str) -> None:
        """Tell the user something that needs no action."""

    def warn(self, text: str) -> None:
        """Tell the user something that may make the results misleading or costly."""

    def show(self, view: object) -> None:
        """Show a table or a header. `view` is anything that Rich can print."""

    def price(self, quote: Any) -> None:
        """Show the `Quote` for the requests that are about to be sent."""

    def round(self, histories: Mapping[str, Any], usd: float | None) -> None:
        """Report the end of a round of `until=verdict`.

        Args:
            histories: The results of each job's rounds so far, by the job's name.
            usd: What the command has spent so far, or None if no price is known.
        """


SILENT = Progress()
