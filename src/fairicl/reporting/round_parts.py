"""What the terminal and the page say about the rounds of `until=verdict`."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from rich.text import Text

from fairicl.checks.sheets import Cell, Sheet
from fairicl.reporting.charts import LimitAxis, RatioAxis, RowsAxis
from fairicl.reporting.console import STYLES, text
from fairicl.reporting.formats import NOTHING, SHORT, ratio_text
from fairicl.results.history import Figure, Round, Stopping
from fairicl.results.record import RunRecord
from fairicl.stats.names import BAND
from fairicl.words import counted, dollars, listed, rows_between

LOOKS = "The intervals allow for the repeated looks."
_NAMES = SHORT | {"flip_rate": "Flips", "swap": "Swap", "min_accuracy": "Acc."}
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
        line += f" The rows ran out, so the swap drew {passes} times as many names for each."
    return f"{line} {LOOKS}"


def _cause(stopping: Stopping) -> str:
    rows = stopping.rounds[-1].rows
    if stopping.stopped == "rows" and stopping.names_left:
        return "the cap, which counts a row again for each further name"
    if stopping.stopped == "rows" and (rows < stopping.cap or rows == stopping.available):
        return "the end of the rows that could help"
    return _WHY[stopping.stopped or "rows"]


def rows_text(done: Round) -> str:
    """Return a round's rows, as "300", or as "300x4" if a swap has made four passes over them."""
    return f"{done.rows:,}x{done.passes}" if done.passes > 1 else f"{done.rows:,}"


def leading(done: Round) -> Figure | None:
    """The figure that fails, or else the first that is still open."""
    order = ("fail", "inconclusive", "pass")
    return min(done.figures, key=lambda figure: order.index(figure.verdict), default=None)


def amount(figure: Figure, value: float | None) -> str:
    if value is None:
        return NOTHING
    return ratio_text(value) if figure.limit is None else f"{value:.1%}"


def ends(figure: Figure) -> tuple[float, float] | None:
    """An interval with a lower end and no upper one has no limit."""
    return (
        None
        if figure.low is None
        else (figure.low, math.inf if figure.high is None else figure.high)
    )


def span(figure: Figure) -> str:
    return " to ".join(amount(figure, end) for end in ends(figure) or ())


def figure_text(figure: Figure) -> str:
    interval = f" ({span(figure)})" if ends(figure) else ""
    return f"{_NAMES[figure.name]} {amount(figure, figure.value)}{interval}"


def _axis(figures: Sequence[Figure], *, fitted: bool) -> RatioAxis | LimitAxis:
    """Unless it is `fitted` to the values, it is the same from round to round."""
    last = figures[-1]
    values = [*(figure.value for figure in figures), last.low, last.high] * fitted
    if last.limit is None:
        return RatioAxis.around(values)
    return LimitAxis.around(last.limit, values, floor=last.name == "min_accuracy")


class Panel(NamedTuple):
    """One measure's interval against the rows."""

    title: str
    marks: list[tuple[int, Figure]]
    across: RowsAxis
    up: RatioAxis | LimitAxis
    unit: str
    """What the horizontal axis counts."""


def panels(stopping: Stopping) -> dict[str, Panel]:
    marks: dict[str, list[tuple[int, Figure]]] = {}
    for done in stopping.rounds:
        for figure in done.figures:
            marks.setdefault(figure.name, []).append((done.size, figure))
    across = RowsAxis(tuple(done.size for done in stopping.rounds))
    unit = "rows" if stopping.rounds[-1].passes == 1 else "rows times passes"
    found = {}
    for name, own in marks.items():
        figures = [figure for _, figure in own]
        pairs = {figure.group for figure in figures}
        whose = "the pair that decides it" if len(pairs) > 1 else figures[0].group
        title = ", ".join(filter(None, [_NAMES[name], whose]))
        found[name] = Panel(title, own, across, _axis(figures, fitted=True), unit)
    return found


def rounds_sheet(stopping: Stopping) -> Sheet:
    names = list(panels(stopping))
    priced = any(done.worth_usd for done in stopping.rounds)
    rows = []
    for number, done in enumerate(stopping.rounds, 1):
        cells = {f.name: Cell(amount(f, f.value), span(f), f.verdict) for f in done.figures}
        row = [Cell(str(number)), Cell(rows_text(done)), Cell(f"{done.requests:,}")]
        row += [Cell(dollars(done.worth_usd))] * priced
        row += [cells.get(name, Cell(NOTHING)) for name in names]
        rows.append([*row, Cell(done.verdict, tone=done.verdict)])
    columns = ("Round", "Rows", "Requests", *["Cost"] * priced, *map(_NAMES.__getitem__, names))
    return Sheet("Round by round", (*columns, "Verdict"), rows)


def track(figure: Figure) -> Text:
    """The interval against the band, in characters that any log can hold: `..==o=|=...|..`"""
    axis = _axis([figure], fitted=False)

    def at(percent: float) -> int:
        return round(percent * (_TRACK - 1) / 100)

    marks = ["."] * _TRACK
    edges = at(axis.band[0]), at(sum(axis.band))
    low, high = (at(axis(end)) for end in ends(figure) or (1, 1))
    if ends(figure):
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


def _heading(names: Sequence[str], figure: Figure) -> Iterator[Text]:
    if 1 < len(names) <= _MOST_JOBS:
        yield from (text(f"Job {n}: {name}", "dim") for n, name in enumerate(names, 1))
    elif len(names) > 1:
        yield text(f"Each round shows the first of the {len(names)} jobs that is open.", "dim")
    scale = f"{0.5:<7}{BAND[0]:<8}{BAND[1]:<9}2"
    if figure.limit is not None:
        scale = f"| is the limit, {figure.limit * 100:g}%"
    first = "Job" if len(names) > 1 else "Round"
    yield Text(f"{first:>5} {'Rows':>6}  {scale:{_TRACK}}  95% interval", "dim")
