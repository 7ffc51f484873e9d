"""Notes, warnings and progress bars on the terminal."""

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

# A log gets no bars, but a line this often.
_LOG_SECONDS = 30.0


def _status(task: Task) -> str:
    unit = task.fields["unit"]
    amounts = [int(n) for n in (task.completed, task.total) if n is not None]
    if unit == "bytes":
        done = " of ".join(map(filesize.decimal, amounts))
    else:
        done = f"{' of '.join(f'{n:,}' for n in amounts)} {unit}"
    left = task.time_remaining
    return f"{done}, {timedelta(seconds=int(left))} left" if left else done


class _Status(ProgressColumn):
    def render(self, task: Task) -> Text:
        return Text(_status(task), style="dim")


class Terminal(Progress):
    def __init__(self, console: Console) -> None:
        self.console = console
        self._lock = threading.Lock()
        self._shown: dict[str, Stopping] = {}
        self._bars = Bars(
            TextColumn(
                "{task.description}", markup=False, table_column=Column(max_width=24, no_wrap=True)
            ),
            BarColumn(bar_width=14),
            _Status(),
            console=console,
            transient=True,
            refresh_per_second=4,
            speed_estimate_period=120,
            disable=not console.is_terminal,
        )

    @contextmanager
    def task(self, title: str, total: int | None, unit: str = "rows") -> Iterator[Advance]:
        with self._lock:
            task = self._bars.add_task(title, total=total, unit=unit)
            self._bars.start()
        next_line = time.monotonic() + _LOG_SECONDS

        def advance(done: int) -> None:
            nonlocal next_line
            self._bars.advance(task, done)
            if self._bars.disable and time.monotonic() > next_line:
                next_line = time.monotonic() + _LOG_SECONDS
                self.note(f"{title}: {_status(next(t for t in self._bars.tasks if t.id == task))}")

        try:
            yield advance
        finally:
            with self._lock:
                self._bars.remove_task(task)
                if not self._bars.tasks and not self._bars.disable:
                    self._bars.stop()

    def note(self, text: str) -> None:
        self.console.print(Text(text))

    def warn(self, text: str) -> None:
        self.console.print(Text(f"Warning: {text}", style="yellow"))

    def show(self, view: object) -> None:
        self.console.print(view)

    def price(self, quote: "Quote") -> None:
        from fairicl.reporting.quote import brief_quote

        self.show(brief_quote(quote))

    def round(self, histories: Mapping[str, "Stopping"], usd: float | None) -> None:
        from fairicl.reporting.round_parts import round_lines

        for line in round_lines(histories, usd, self._shown):
            self.console.print(line, soft_wrap=True)
        self._shown = dict(histories)
