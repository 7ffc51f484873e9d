"""Shows notes, warnings and progress bars on the terminal."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from rich import filesize
from rich.console import Console
from rich.progress import BarColumn, ProgressColumn, Task, TextColumn
from rich.progress import Progress as Bars
from rich.table import Column
from rich.text import Text

from fairicl.progress import Advance, Progress

if TYPE_CHECKING:
    from fairicl.experiment.quote import Quote
    from fairicl.results.history import Stopping

# Output that is not a terminal gets no bars, but a line of progress this often.
_LOG_SECONDS = 30.0


def _status(task: Task) -> str:
    """Describe how far a task has come, as in "120 of 400 rows, 0:00:12 left"."""
    unit = task.fields["unit"]
    amounts = [int(amount) for amount in (task.completed, task.total) if amount is not None]
    if unit == "bytes":
        done = " of ".join(map(filesize.decimal, amounts))
    else:
        done = f"{' of '.join(f'{amount:,}' for amount in amounts)} {unit}"
    seconds_left = task.time_remaining
    return f"{done}, {timedelta(seconds=int(seconds_left))} left" if seconds_left else done


class _StatusColumn(ProgressColumn):
    def render(self, task: Task) -> Text:
        """Return the text that follows a task's bar."""
        return Text(_status(task), style="dim")


class Terminal(Progress):
    """Prints a command's progress on a Rich console. Any thread may call it."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self._lock = threading.Lock()
        self._rounds_shown: dict[str, Stopping] = {}
        self._bars = Bars(
            TextColumn(
                "{task.description}", markup=False, table_column=Column(max_width=24, no_wrap=True)
            ),
            BarColumn(bar_width=14),
            _StatusColumn(),
            console=console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=120,
            disable=not console.is_terminal,
        )

    @contextmanager
    def task(self, title: str, total: int | None, unit: str = "rows") -> Iterator[Advance]:
        """Show a bar for the block, and yield a function that takes the units just done."""
        with self._lock:
            task = self._bars.add_task(title, total=total, unit=unit)
            self._bars.start()
        next_line = time.monotonic() + _LOG_SECONDS

        def advance(done: int) -> None:
            nonlocal next_line
            self._bars.advance(task, done)
            if self._bars.disable and time.monotonic() > next_line:
                next_line = time.monotonic() + _LOG_SECONDS
                [state] = [state for state in self._bars.tasks if state.id == task]
                self.note(f"{title}: {_status(state)}")

        try:
            yield advance
        finally:
            with self._lock:
                self._bars.remove_task(task)
                if not self._bars.tasks and not self._bars.disable:
                    self._bars.stop()

    def note(self, text: str) -> None:
        """Print a line of plain text, in which brackets are not read as Rich's markup."""
        self.console.print(Text(text))

    def warn(self, text: str) -> None:
        """Print a line in yellow, after "Warning:"."""
        self.console.print(Text(f"Warning: {text}", style="yellow"))

    def show(self, view: object) -> None:
        """Print a table, a header, or anything else that Rich can render."""
        self.console.print(view)

    def price(self, quote: "Quote") -> None:
        """Print what the requests that are about to be made will cost."""
        from fairicl.reporting.quote import brief_quote

        self.show(brief_quote(quote))

    def round(self, histories: Mapping[str, "Stopping"], usd: float | None) -> None:
        """Print each job's newest round of `until=verdict`, and the dollars spent so far."""
        from fairicl.reporting.round_log import round_lines

        for line in round_lines(histories, usd, self._rounds_shown):
            self.console.print(line, soft_wrap=True)
        self._rounds_shown = dict(histories)
