"""A quote, for the terminal."""

import math
from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from fairicl.checks.formats import NOTHING
from fairicl.checks.sheets import Cell, Sheet
from fairicl.engine.cost import LONG_REPLY_TOKENS
from fairicl.experiment.quote import Quote
from fairicl.reporting.console import SheetView, Trimmed, text
from fairicl.results.forecast import TRIALS
from fairicl.words import counted, dollars

LARGE_USD = 1.0


def brief_quote(quote: Quote) -> RenderableType:
    if quote.usd is not None and quote.usd + quote.answers.spread[1] >= LARGE_USD:
        return quote_table(quote)
    tokens = sum(line.input_tokens for line in quote.to_pay)
    price = "price unknown" if quote.usd is None else dollars(quote.usd)
    line = f"To buy: about {counted(tokens, 'input token')}, {price}."
    return text(" ".join([line, *_reply_range(quote), *_batch_notes(quote)]))


def quote_table(quote: Quote) -> RenderableType:
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="dim")
    table.add_column("Model", overflow="fold")
    for name in (
        "Requests",
        "Stored",
        "Tokens\nto buy",
        "List\nprice",
        "With\ncache",
        "With\nbatch",
    ):
        table.add_column(name, justify="right", no_wrap=True)
    for line in (*quote.answers.lines, *quote.embeddings):
        discounts = [
            NOTHING if usd is None else dollars(usd) for usd in (line.usd_cached, line.usd_batch)
        ]
        prices = [dollars(line.usd_list), *discounts] if line.hosted else ["free", NOTHING, NOTHING]
        counts = (line.requests, line.stored, line.input_tokens + line.output_tokens)
        table.add_row(*map(text, [line.model_id, *(f"{n:,}" for n in counts), *prices]))
    total = f"{'Cost at the cap' if quote.outlooks else 'Expected cost'}: {dollars(quote.usd)}"
    if quote.budget_usd is not None:
        total += f", against budget_usd={quote.budget_usd:g}"
    rows = [table] if table.row_count else []
    notes = [*map(text, _reply_range(quote)), *(text(note, "dim") for note in _notes(quote))]
    return Group(*rows, text(f"{total}.", "bold"), *notes, *_outlooks(quote))


def _outlooks(quote: Quote) -> Iterator[RenderableType]:
    if not quote.outlooks:
        return

    def row(
        case: str, rows: list[int], passes: int, most: str, settled: str, one: Quote
    ) -> list[Cell]:
        lines = [*one.answers.lines, *one.embeddings]
        requests = sum(line.requests - line.stored for line in one.answers.lines)
        tokens = sum(line.input_tokens + line.output_tokens for line in lines)
        sizes = " to ".join(f"{n:,}" for n in sorted({min(rows), max(rows)}))
        if passes > 1:
            sizes += f" x {passes}"
        figures = [case, sizes, most, settled, f"{requests:,}", f"{tokens:,}", dollars(one.usd)]
        return list(map(Cell, figures))

    rows = [
        row(
            "clearly unfair" if one.forecasts[0].unfair else "fair",
            [len(forecast.strata) for forecast in one.forecasts],
            max(forecast.passes for forecast in one.forecasts),
            f"{max(forecast.most for forecast in one.forecasts):,}",
            f"{round(min(forecast.settled for forecast in one.forecasts) * 10)} in 10",
            one.quote,
        )
        for one in quote.outlooks
    ]
    scenarios = quote.outlooks[0].forecasts
    caps, passes = [one.cap for one in scenarios], max(one.most_passes for one in scenarios)
    rows.append(row("at the cap", caps, passes, NOTHING, NOTHING, quote))
    columns = ("Classifier", "Mean rows", "90% within", "Verdicts", "Requests", "Tokens", "Cost")
    notes = [
        "Requests, tokens and cost are what is still to buy. A classifier near the limit may run "
        f"to the cap. From {TRIALS} simulated runs on this table's groups, with no refusals:",
        *dict.fromkeys(line for one in scenarios for line in one.assumptions),
    ]
    if passes > 1:
        notes.append(
            f'When the rows run out, they are asked about again with new draws: "x {passes}" '
            f"means {passes} times as many draws for each row."
        )
    if any((one.quote.usd or 0) > (quote.budget_usd or math.inf) for one in quote.outlooks):
        notes.append("budget_usd may stop it before a verdict.")
    yield Text()
    yield Trimmed(SheetView(Sheet("What until=verdict is likely to cost", columns, rows, 1, notes)))


def _reply_range(quote: Quote) -> Iterator[str]:
    less, more = quote.answers.spread
    if quote.usd is not None and (less or more):
        yield (
            f"That guesses at replies of up to {LONG_REPLY_TOKENS} tokens. The bill may run from "
            f"{dollars(quote.usd - less)} (bare answers) to {dollars(quote.usd + more)} (every "
            "reply, reasoning included, at model.max_tokens)."
        )


def _notes(quote: Quote) -> Iterator[str]:
    if quote.to_pay:
        sampled = ", from a sample of prompts" * any(line.sampled for line in quote.to_pay)
        yield f"Token counts are estimates{sampled}. A provider's cache is not sure to hit."
    if quote.stand_in_neighbours:
        yield (
            "Neighbours need embeddings that are not made yet, so prompts were sized with "
            "stand-in rows. The budget is checked again after indexing."
        )
    if quote.stand_in_choices:
        yield "Some prompts depend on earlier answers, and were sized with stand-ins."
    yield from _batch_notes(quote)


def _batch_notes(quote: Quote) -> Iterator[str]:
    for line in quote.to_pay:
        if line.submitted:
            yield (
                f"{counted(line.submitted, 'request')} to {line.model_id} are in a batch job "
                "already, and will not be sent again."
            )
        elif quote.answers.batch and (line.usd() or 0) < (line.usd(batch=True) or 0):
            yield f"{line.model_id} should cost less without batch=true, thanks to its cache."
