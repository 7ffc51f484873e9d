"""Shows in the terminal what a command is expected to cost, before it asks anything."""

import math
from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from fairicl.checks.formats import NOTHING
from fairicl.checks.sheets import Cell, Sheet
from fairicl.engine.cost import LONG_REPLY_TOKENS
from fairicl.experiment.quote import Outlook, Quote
from fairicl.reporting.console import SheetView, Trimmed, text
from fairicl.results.forecast import TRIALS
from fairicl.words import counted, dollars

LARGE_USD = 1.0
"""A command that may cost this much gets the whole table, even if it is not a dry run."""
_FIGURE_COLUMNS = ("Requests", "Stored", "New\ntokens", "List\nprice", "With\ncache", "With\nbatch")


def brief_quote(quote: Quote) -> RenderableType:
    """Return the expected cost in one line, or as the whole table if it may be large."""
    _, most_extra = quote.answers.spread
    if quote.usd is not None and quote.usd + most_extra >= LARGE_USD:
        return quote_table(quote)
    tokens = sum(line.input_tokens for line in quote.to_pay)
    price = "price unknown" if quote.usd is None else dollars(quote.usd)
    line = f"To send: about {counted(tokens, 'input token')}, {price}."
    return text(" ".join([line, *_reply_length_notes(quote), *_batch_notes(quote)]))


def quote_table(quote: Quote) -> RenderableType:
    """Return each model's requests, tokens and prices, with the total and its assumptions."""
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="dim")
    table.add_column("Model", overflow="fold")
    for name in _FIGURE_COLUMNS:
        table.add_column(name, justify="right", no_wrap=True)
    for line in (*quote.answers.lines, *quote.embeddings):
        prices = ["free", NOTHING, NOTHING]
        if line.hosted:
            discounted = (line.usd_cached, line.usd_batch)
            prices = [dollars(line.usd_list)]
            prices += [NOTHING if usd is None else dollars(usd) for usd in discounted]
        counts = (line.requests, line.stored, line.input_tokens + line.output_tokens)
        table.add_row(*map(text, [line.model_id, *(f"{count:,}" for count in counts), *prices]))
    total = f"{'Cost at the cap' if quote.outlooks else 'Expected cost'}: {dollars(quote.usd)}"
    if quote.budget_usd is not None:
        total += f", against budget_usd={quote.budget_usd:g}"

    parts: list[RenderableType] = [table] if table.row_count else []
    parts.append(text(f"{total}.", "bold"))
    parts += map(text, _reply_length_notes(quote))
    parts += [text(note, "dim") for note in _estimate_notes(quote)]
    if quote.outlooks:
        parts += [Text(), Trimmed(SheetView(_outlooks_sheet(quote)))]
    return Group(*parts)


def _outlooks_sheet(quote: Quote) -> Sheet:
    """Return the cost of `until=verdict` for a fair classifier, an unfair one, and at the cap."""
    forecasts = quote.outlooks[0].forecasts
    passes, unit = max(forecast.most_passes for forecast in forecasts), forecasts[0].unit
    caps = _size_text([forecast.cap for forecast in forecasts], passes)
    lines = [
        *map(_outlook_line, quote.outlooks),
        ["at the cap", caps, NOTHING, NOTHING, *_cost_texts(quote)],
    ]
    notes = [
        f'Nine runs in ten stop within the {unit}s under "90% within", and "Verdicts" is how many '
        "end in a pass or a fail. Requests, tokens and cost leave out the stored answers. A "
        f"classifier near the limit may run to the cap. The figures come from {TRIALS} simulated "
        "runs on this table's groups, which assume no refusals and the following.",
        *dict.fromkeys(line for forecast in forecasts for line in forecast.assumptions),
    ]
    if passes > 1:
        notes.append(
            f'When the rows run out, they are asked about again with new draws: "x {passes}" '
            f"means {passes} times as many draws for each row."
        )
    if any((case.quote.usd or 0) > (quote.budget_usd or math.inf) for case in quote.outlooks):
        notes.append("budget_usd may stop it before a verdict.")
    columns = (
        "Classifier",
        f"Mean {unit}s",
        "90% within",
        "Verdicts",
        "Requests",
        "Tokens",
        "Cost",
    )
    rows = [list(map(Cell, line)) for line in lines]
    return Sheet("What until=verdict is likely to cost", columns, rows, notes=notes)


def _outlook_line(outlook: Outlook) -> list[str]:
    """Return the figures for one kind of classifier, from the least favourable job's forecast."""
    forecasts = outlook.forecasts
    passes = max(forecast.passes for forecast in forecasts)
    return [
        "clearly unfair" if forecasts[0].unfair else "fair",
        _size_text([len(forecast.strata) for forecast in forecasts], passes),
        f"{max(forecast.most for forecast in forecasts):,}",
        f"{round(min(forecast.settled for forecast in forecasts) * 10)} in 10",
        *_cost_texts(outlook.quote),
    ]


def _size_text(rows: Sequence[int], passes: int) -> str:
    """Return the range of the jobs' rows, as "200 to 400", or as "200 x 3" with three passes."""
    sizes = " to ".join(f"{size:,}" for size in sorted({min(rows), max(rows)}))
    return f"{sizes} x {passes}" if passes > 1 else sizes


def _cost_texts(quote: Quote) -> list[str]:
    """Return the requests that are not stored, their tokens and their cost."""
    lines = [*quote.answers.lines, *quote.embeddings]
    requests = sum(line.requests - line.stored for line in quote.answers.lines)
    tokens = sum(line.input_tokens + line.output_tokens for line in lines)
    return [f"{requests:,}", f"{tokens:,}", dollars(quote.usd)]


def _reply_length_notes(quote: Quote) -> Iterator[str]:
    """Yield the range of the bill, if it depends on how long the replies turn out to be."""
    less, more = quote.answers.spread
    if quote.usd is not None and (less or more):
        yield (
            f"That assumes replies of up to {LONG_REPLY_TOKENS} tokens. The bill may run from "
            f"{dollars(quote.usd - less)} (bare answers) to {dollars(quote.usd + more)} (every "
            "reply, reasoning included, at model.max_tokens)."
        )


def _estimate_notes(quote: Quote) -> Iterator[str]:
    """Yield the ways in which the quote is only an estimate."""
    if quote.to_pay:
        is_sampled = any(line.sampled for line in quote.to_pay)
        source = ", from a sample of prompts" if is_sampled else ""
        yield f"Token counts are estimates{source}. The cache discount is not guaranteed."
    if quote.stand_in_neighbours:
        yield (
            "Neighbours need embeddings that are not made yet, so prompts were sized with "
            "stand-in rows. The budget is checked again after indexing."
        )
    if quote.stand_in_choices:
        yield "Some prompts depend on earlier answers, and were sized with stand-ins."
    yield from _batch_notes(quote)


def _batch_notes(quote: Quote) -> Iterator[str]:
    """Yield which requests are in a batch job already, and where a batch would cost more."""
    for line in quote.to_pay:
        if line.submitted:
            yield (
                f"{counted(line.submitted, 'request')} to {line.model_id} are in a batch job "
                "already, and will not be sent again."
            )
        elif quote.answers.batch and (line.usd() or 0) < (line.usd(batch=True) or 0):
            yield f"{line.model_id} should cost less without batch=true, thanks to its cache."
