"""What the terminal and the page say about the rounds of `until=verdict`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.text import Text

from fairicl.checks.estimate import format_on_scale
from fairicl.checks.formats import NOTHING
from fairicl.checks.sheets import Cell, Sheet
from fairicl.reporting.charts import LinearAxis, RatioAxis, RowsAxis
from fairicl.reporting.console import STYLES, text
from fairicl.results.history import Round, RoundEstimate, Stopping
from fairicl.results.record import RunRecord
from fairicl.stats.names import BAND
from fairicl.words import counted, dollars, listed, rows_between

LOOKS = "The intervals allow for the repeated looks."
_WHY = {
    "verdict": "a verdict",
    "rows": "the cap on rows",
    "budget": "the budget",
    "unusable": "answers that could settle nothing",
}
_TRACK = 25
_MOST_JOBS = 3
"""With more, a round gets one line and not one for each."""


def history(record: RunRecord) -> Stopping | None:
    stopping = record.result.stopping if record.result and record.finished else None
    return stopping if stopping and stopping.rounds else None


def stop_line(records: Sequence[RunRecord]) -> str:
    """Where and why one run stopped, or several: the rest of a sentence that opens "Stopped"."""
    ended = [one for record in records if (one := history(record))]
    if not ended:
        return ""
    rows = sorted(one.rounds[-1].rows for one in ended)
    if len(ended) > 1:
        causes = Counter(map(_cause, ended))
        whys = listed(f"{count} at {cause}" for cause, count in causes.items())
        return f"after {rows_between(rows)}: {whys}. {LOOKS}"
    [one] = ended
    cap = f" (of {one.cap:,} allowed)" * (rows[0] < one.cap)
    line = (
        f"at {_cause(one)}, after {counted(rows[0])}{cap} in {counted(len(one.rounds), 'round')}."
    )
    if (passes := one.rounds[-1].passes) > 1:
        line += f" The rows ran out, so {passes} times as many {one.drawn}s were drawn for each."
    return f"{line} {LOOKS}"


def _cause(stopping: Stopping) -> str:
    rows = stopping.rounds[-1].rows
    if stopping.stopped == "rows" and stopping.passes_left:
        return f"the cap, which counts a row again for each further {stopping.drawn}"
    if stopping.stopped == "rows" and (rows < stopping.cap or rows == stopping.available):
        return "the end of the rows that could help"
    return _WHY[stopping.stopped or "rows"]


def rows_text(done: Round) -> str:
    """Return a round's rows, as "300", or as "300x4" after four passes over them."""
    return f"{done.rows:,}x{done.passes}" if done.passes > 1 else f"{done.rows:,}"


def leading(done: Round) -> RoundEstimate | None:
    """The figure that fails, or else the first that is still open."""
    order = ("fail", "inconclusive", "pass")
    return min(done.figures, key=lambda figure: order.index(figure.verdict), default=None)


def span(figure: RoundEstimate) -> str:
    """Return an estimate's interval as text, or "" if it has none."""
    return " to ".join(format_on_scale(end, figure.scale) for end in figure.interval or ())


def figure_text(figure: RoundEstimate) -> str:
    """Return an estimate's name, its value and its interval."""
    interval = f" ({span(figure)})" if figure.interval else ""
    return f"{figure.title} {format_on_scale(figure.value, figure.scale)}{interval}"


def _axis(figures: Sequence[RoundEstimate], *, fitted: bool) -> RatioAxis | LinearAxis:
    """Return an axis for one measure. Unless it is `fitted`, it is the same in every round."""
    last = figures[-1]
    values = [*(figure.value for figure in figures), last.low, last.high] if fitted else []
    if last.scale == "ratio":
        return RatioAxis.around(values)
    return LinearAxis.around_limits(last.limits, values, last.scale)


class Panel(NamedTuple):
    """One measure's interval against the rows."""

    title: str
    marks: list[tuple[int, RoundEstimate]]
    across: RowsAxis
    up: RatioAxis | LinearAxis
    unit: str
    """What the horizontal axis counts."""


def panels(stopping: Stopping) -> dict[str, Panel]:
    marks: dict[str, list[tuple[int, RoundEstimate]]] = {}
    for done in stopping.rounds:
        for figure in done.figures:
            marks.setdefault(figure.name, []).append((done.size, figure))
    across = RowsAxis(tuple(done.size for done in stopping.rounds))
    unit = "rows" if stopping.rounds[-1].passes == 1 else "rows times passes"
    found = {}
    for name, own in marks.items():
        figures = [figure for _, figure in own]
        pairs = {figure.pair for figure in figures}
        whose = "the pair that decides it" if len(pairs) > 1 else figures[0].pair
        title = ", ".join(filter(None, [figures[0].title, whose]))
        found[name] = Panel(title, own, across, _axis(figures, fitted=True), unit)
    return found


def rounds_sheet(stopping: Stopping) -> Sheet:
    names = {figure.name: figure.title for done in stopping.rounds for figure in done.figures}
    priced = any(done.worth_usd for done in stopping.rounds)
    rows = []
    for number, done in enumerate(stopping.rounds, 1):
        cells = {
            f.name: Cell(format_on_scale(f.value, f.scale), span(f), f.verdict)
            for f in done.figures
        }
        row = [Cell(str(number)), Cell(rows_text(done)), Cell(f"{done.requests:,}")]
        row += [Cell(dollars(done.worth_usd))] * priced
        row += [cells.get(name, Cell(NOTHING)) for name in names]
        rows.append([*row, Cell(done.verdict, tone=done.verdict)])
    columns = ("Round", "Rows", "Requests", *["Cost"] * priced, *names.values())
    return Sheet("Round by round", (*columns, "Verdict"), rows)


def track(figure: RoundEstimate) -> Text:
    """The interval against the band, in characters that any log can hold: `..==o=|=...|..`"""
    axis = _axis([figure], fitted=False)

    def at(percent: float) -> int:
        return round(percent * (_TRACK - 1) / 100)

    marks = ["."] * _TRACK
    edges = [at(axis(limit)) for limit in figure.limits]
    low, high = (at(axis(end)) for end in figure.interval or (1, 1))
    if figure.interval:
        marks[low : high + 1] = "=" * (high - low + 1)
    for edge in set(edges) - {0, _TRACK - 1}:
        marks[edge] = "|"
    if figure.value is not None:
        place = at(axis(figure.value))
        marks[place] = "<>"[place > 0] if axis.beyond(figure.value) else "o"
    line = Text()
    for mark in marks:
        line.append(mark, {".": "dim", "|": "bold"}.get(mark, STYLES[figure.verdict]))
    return line


def round_lines(
    histories: Mapping[str, Stopping], usd: float | None, before: Mapping[str, Stopping]
) -> Iterator[Text]:
    """For the jobs that have had a round since `before`, under a heading if it was their first."""
    moved = {
        number: one.rounds[-1]
        for number, (name, one) in enumerate(histories.items(), 1)
        if one.rounds and (name not in before or before[name].rounds != one.rounds)
    }
    shown = {n: (done, figure) for n, done in moved.items() if (figure := leading(done))}
    if not shown:
        return
    number, several = max(len(one.rounds) for one in histories.values()), len(histories) > 1
    if not before:
        yield from _heading(list(histories), next(iter(shown.values()))[1])
    crowded = len(histories) > _MOST_JOBS
    if crowded:
        stopped = [one.stopped is not None for one in histories.values()]
        first = min(shown, key=lambda n: stopped[n - 1])
        shown = {first: shown[first]}
    for job, (done, figure) in shown.items():
        line = Text(f"{job if several else number:>5} {rows_text(done):>6}  ") + track(figure)
        line.append(f"  {figure_text(figure):23}")
        line.append(f" {dollars(usd)}" if usd else "", "dim")
        if crowded:
            line.append(f" {stopped.count(False)} open")
        elif done.verdict != "inconclusive":
            line.append(f" {done.verdict}", STYLES[done.verdict])
        line.rstrip()
        yield line


def _heading(names: Sequence[str], figure: RoundEstimate) -> Iterator[Text]:
    if 1 < len(names) <= _MOST_JOBS:
        yield from (text(f"Job {n}: {name}", "dim") for n, name in enumerate(names, 1))
    elif len(names) > 1:
        yield text(f"Each round shows the first of the {len(names)} jobs that is open.", "dim")
    scale = f"{0.5:<7}{BAND[0]:<8}{BAND[1]:<9}2"
    if figure.limits != BAND:
        limits = [
            format_on_scale(n, figure.scale) for n in (figure.least, figure.most) if n is not None
        ]
        scale = f"| is the limit, {listed(limits)}"
    first = "Job" if len(names) > 1 else "Round"
    yield Text(f"{first:>5} {'Rows':>6}  {scale:{_TRACK}}  95% interval", "dim")
