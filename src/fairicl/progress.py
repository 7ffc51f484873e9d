"""How the layers below the command line say what they are doing."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

Advance = Callable[[int], None]


class Progress:
    """Says nothing. The command line passes a subclass that draws; any thread may call it."""

    @contextmanager
    def task(self, title: str, total: int | None, unit: str = "rows") -> Iterator[Advance]:
        """Yield a function that takes the units just done. The unit `bytes` is shown as sizes."""
        yield lambda done: None

    def note(self, text: str) -> None:
        """Something worth knowing."""

    def warn(self, text: str) -> None:
        """Something that may make the results mislead."""

    def show(self, view: object) -> None:
        """A table or a header, as anything that Rich can print."""

    def price(self, quote: Any) -> None:
        """What is about to be bought, as a `Quote`."""

    def round(self, histories: Mapping[str, Any], usd: float | None) -> None:
        """A round of `until=verdict` has ended: each job's looks so far, and all that is spent."""


SILENT = Progress()
