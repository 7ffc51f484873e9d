"""Words the rounds of `until=verdict`: where and why they stopped, and each round's figures."""

from collections import Counter
from collections.abc import Sequence

from fairicl.checks.estimate import format_on_scale
from fairicl.checks.formats import NOTHING
from fairicl.checks.sheets import Cell, Sheet
from fairicl.reporting.axes import LinearAxis, RatioAxis, ValueAxis
from fairicl.results.history import Round, RoundEstimate, Stopping
from fairicl.results.record import RunRecord
from fairicl.words import counted, dollars, listed, rows_between

_ALLOWANCE = "The intervals are widened to allow for a test after every round."
_CAUSES = {
    "verdict": "a verdict",
    "rows": "the cap on {unit}s",
    "budget": "the budget",
    "unusable": "answers that could settle nothing",
}
_BY_CONCERN = ("fail", "inconclusive", "pass")


def stopping_of(record: RunRecord) -> Stopping | None:
    """Return the rounds of a finished run, or None if it had none."""
    stopping = record.result.stopping if record.result and record.finished else None
    return stopping if stopping and stopping.rounds else None


def stop_line(records: Sequence[RunRecord]) -> str:
    """Say where and why some runs stopped, as the rest of a sentence that opens "Stopped"."""
    stoppings = [stopping for record in records if (stopping := stopping_of(record))]
    if not stoppings:
        return ""
    if len(stoppings) > 1:
        rows = rows_between([stopping.rounds[-1].rows for stopping in stoppings], stoppings[0].unit)
        causes = Counter(map(_cause, stoppings))
        tally = listed(f"{count} at {cause}" for cause, count in causes.items())
        return f"after {rows}: {tally}. {_ALLOWANCE}"
    [stopping] = stoppings
    [noun] = (record.result.noun for record in records if record.result and stopping_of(record))
    last = stopping.rounds[-1]
    line = f"at {_cause(stopping)}, after {counted(last.rows, noun)}"
    if last.rows < stopping.cap:
        line += f" (of {stopping.cap:,} allowed)"
    line += f" in {counted(len(stopping.rounds), 'round')}."
    if last.passes > 1:
        drawn = f"{last.passes} times as many {stopping.drawn}s"
        line += f" The rows ran out, so {drawn} were drawn for each."
    return f"{line} {_ALLOWANCE}"


def _cause(stopping: Stopping) -> str:
    """Return what ended the rounds, as a phrase that follows "stopped at"."""
    rows = stopping.rounds[-1].rows
    if stopping.stopped == "rows" and stopping.passes_left:
        return f"the cap, which counts a row again for each further {stopping.drawn}"
    if stopping.stopped == "rows" and (rows < stopping.cap or rows == stopping.available):
        return "the end of the rows that could help"
    return _CAUSES[stopping.stopped or "rows"].format(unit=stopping.unit)


def rows_text(round_: Round) -> str:
    """Return a round's rows, as "300", or as "300x4" after four passes over them."""
    return f"{round_.rows:,}x{round_.passes}" if round_.passes > 1 else f"{round_.rows:,}"


def leading_estimate(round_: Round) -> RoundEstimate | None:
    """Return the first of a round's estimates that fails, or else that is inconclusive."""
    return min(round_.figures, key=lambda figure: _BY_CONCERN.index(figure.verdict), default=None)


def _interval_text(estimate: RoundEstimate) -> str:
    return " to ".join(format_on_scale(end, estimate.scale) for end in estimate.interval or ())


def estimate_text(estimate: RoundEstimate) -> str:
    """Return an estimate's title, value and interval, as in "DI 0.60 (0.50 to 0.70)"."""
    text = f"{estimate.title} {format_on_scale(estimate.value, estimate.scale)}"
    return f"{text} ({_interval_text(estimate)})" if estimate.interval else text


def estimate_axis(estimate: RoundEstimate, values: Sequence[float | None] = ()) -> ValueAxis:
    """Return an axis for an estimate's measure that holds its limits and these values."""
    if estimate.scale == "ratio":
        return RatioAxis.around(values)
    return LinearAxis.around_limits(estimate.limits, values, estimate.scale)


def rounds_sheet(stopping: Stopping) -> Sheet:
    """Return a table of the rows, the cost, the estimates and the verdict after each round."""
    titles = {figure.name: figure.title for round_ in stopping.rounds for figure in round_.figures}
    has_cost = any(round_.worth_usd for round_ in stopping.rounds)
    rows = []
    for number, round_ in enumerate(stopping.rounds, 1):
        row = [Cell(str(number)), Cell(rows_text(round_)), Cell(f"{round_.requests:,}")]
        if has_cost:
            row.append(Cell(dollars(round_.worth_usd)))
        cells = dict.fromkeys(titles, Cell(NOTHING))
        for figure in round_.figures:
            value = format_on_scale(figure.value, figure.scale)
            cells[figure.name] = Cell(value, _interval_text(figure), figure.verdict)
        rows.append([*row, *cells.values(), Cell(round_.verdict, tone=round_.verdict)])
    columns = ["Round", f"{stopping.unit.capitalize()}s", "Requests"]
    if has_cost:
        columns.append("Cost")
    return Sheet("Round by round", [*columns, *titles.values(), "Verdict"], rows)
