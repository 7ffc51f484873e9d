"""Makes the lines that the terminal prints after each round of `until=verdict`."""

from collections.abc import Iterator, Mapping, Sequence

from rich.text import Text

from fairicl.checks.estimate import format_on_scale
from fairicl.reporting.console import STYLES, text
from fairicl.reporting.rounds import estimate_axis, estimate_text, leading_estimate, rows_text
from fairicl.results.history import Round, RoundEstimate, Stopping
from fairicl.stats.names import BAND
from fairicl.words import dollars, listed

_TRACK_WIDTH = 25
_MAX_JOBS = 3
"""With more jobs than this, a round gets one line in all, and not a line for each job."""


def track(estimate: RoundEstimate) -> Text:
    """Draw an interval against its limits, in characters that any log can hold: `..==o=|=...|..`"""
    axis = estimate_axis(estimate)

    def column_of(value: float) -> int:
        return round(axis(value) * (_TRACK_WIDTH - 1) / 100)

    marks = ["."] * _TRACK_WIDTH
    if estimate.interval:
        low, high = map(column_of, estimate.interval)
        marks[low : high + 1] = "=" * (high - low + 1)
    for column in map(column_of, estimate.limits):
        if 0 < column < _TRACK_WIDTH - 1:
            marks[column] = "|"
    if estimate.value is not None:
        column = column_of(estimate.value)
        arrow = ">" if column else "<"
        marks[column] = arrow if axis.is_off_scale(estimate.value) else "o"
    line = Text()
    for mark in marks:
        line.append(mark, {".": "dim", "|": "bold"}.get(mark, STYLES[estimate.verdict]))
    return line


def round_lines(
    histories: Mapping[str, Stopping], usd: float | None, before: Mapping[str, Stopping]
) -> Iterator[Text]:
    """Yield a line for each job that has had a new round, under a heading the first time.

    Args:
        histories: Each job's rounds so far, by the job's name.
        usd: What has been spent so far.
        before: The histories as they were when lines were last printed.
    """
    news: dict[int, tuple[Round, RoundEstimate]] = {}
    for job, (name, stopping) in enumerate(histories.items(), 1):
        is_new = name not in before or before[name].rounds != stopping.rounds
        if stopping.rounds and is_new and (estimate := leading_estimate(stopping.rounds[-1])):
            news[job] = stopping.rounds[-1], estimate
    if not news:
        return
    if not before:
        _, first_estimate = next(iter(news.values()))
        yield from _heading(list(histories), first_estimate, next(iter(histories.values())).unit)

    has_stopped = [stopping.stopped is not None for stopping in histories.values()]
    is_crowded = len(histories) > _MAX_JOBS
    if is_crowded:
        first_running = min(news, key=lambda job: has_stopped[job - 1])
        news = {first_running: news[first_running]}
    round_number = max(len(stopping.rounds) for stopping in histories.values())
    for job, (round_, estimate) in news.items():
        number = job if len(histories) > 1 else round_number
        line = Text(f"{number:>5} {rows_text(round_):>6}  ") + track(estimate)
        line.append(f"  {estimate_text(estimate):23}")
        if usd:
            line.append(f" {dollars(usd)}", "dim")
        if is_crowded:
            line.append(f" {has_stopped.count(False)} left")
        elif round_.verdict != "inconclusive":
            line.append(f" {round_.verdict}", STYLES[round_.verdict])
        line.rstrip()
        yield line


def _heading(names: Sequence[str], estimate: RoundEstimate, unit: str) -> Iterator[Text]:
    """Yield the jobs' names, and the columns' names with the scale of the track."""
    if len(names) > _MAX_JOBS:
        yield text(f"Each round shows the first of the {len(names)} jobs still running.", "dim")
    elif len(names) > 1:
        yield from (text(f"Job {job}: {name}", "dim") for job, name in enumerate(names, 1))
    if estimate.limits == BAND:
        scale = f"{0.5:<7}{BAND[0]:<8}{BAND[1]:<9}2"
    else:
        limits = [limit for limit in (estimate.least, estimate.most) if limit is not None]
        scale = f"| is the limit, {listed(format_on_scale(end, estimate.scale) for end in limits)}"
    first_column = "Job" if len(names) > 1 else "Round"
    count = f"{unit.capitalize()}s"
    yield Text(f"{first_column:>5} {count:>6}  {scale:{_TRACK_WIDTH}}  95% interval", "dim")
