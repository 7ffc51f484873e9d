"""The price before the bill."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.table import Table

from fairicl.engine import CostLine, Estimate
from fairicl.reporting.console import text
from fairicl.reporting.words import NOTHING
from fairicl.words import counted, dollars, listed

LARGE_USD = 1.0


@dataclass(frozen=True)
class Quote:
    answers: Estimate
    embeddings: Sequence[CostLine] = ()
    stand_in_neighbours: bool = False
    stand_in_choices: bool = False
    budget_usd: float | None = None

    @property
    def to_pay(self) -> list[CostLine]:
        lines = [*self.answers.lines, *self.embeddings]
        return [line for line in lines if line.hosted and line.requests > line.stored]

    @property
    def is_ordered(self) -> bool:
        """Whether all that is to pay is in batch jobs already, so that no budget can save it."""
        lines = self.to_pay
        return bool(lines) and all(one.stored + one.submitted == one.requests for one in lines)

    @property
    def usd(self) -> float | None:
        return _total(
            [self.answers.usd, *(line.usd_list for line in self.embeddings if line.hosted)]
        )

    def unpriced(self) -> str:
        ids = listed(line.model_id for line in self.to_pay if line.usd_list is None)
        keys = "model.price.input=0.5 model.price.output=1.5"
        if self.answers.usd is not None:
            keys = "retriever.price.input=0.1"
        return (
            f"budget_usd cannot be kept: the price of {ids} is not known. Give it in dollars per "
            f"million tokens, as in {keys}, or drop the budget."
        )

    def brief(self) -> RenderableType:
        if self.usd is not None and self.usd >= LARGE_USD:
            return self.table()
        tokens = sum(line.input_tokens for line in self.to_pay)
        price = "price unknown" if self.usd is None else dollars(self.usd)
        line = f"To buy: about {counted(tokens, 'input token')}, {price}."
        return text(" ".join([line, *self._batch_notes()]))

    def table(self) -> RenderableType:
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
        for line in (*self.answers.lines, *self.embeddings):
            discounts = [
                NOTHING if usd is None else dollars(usd)
                for usd in (line.usd_cached, line.usd_batch)
            ]
            prices = (
                [dollars(line.usd_list), *discounts] if line.hosted else ["free", NOTHING, NOTHING]
            )
            counts = (line.requests, line.stored, line.input_tokens + line.output_tokens)
            table.add_row(*map(text, [line.model_id, *(f"{n:,}" for n in counts), *prices]))
        total = f"Expected cost: {dollars(self.usd)}"
        if self.budget_usd is not None:
            total += f", against budget_usd={self.budget_usd:g}"
        rows = [table] if table.row_count else []
        return Group(
            *rows, text(f"{total}.", "bold"), *(text(note, "dim") for note in self._notes())
        )

    def _notes(self) -> Iterator[str]:
        if self.to_pay:
            sampled = ", from a sample of prompts" * any(line.sampled for line in self.to_pay)
            yield f"Token counts are estimates{sampled}. A provider's cache is not sure to hit."
        if self.stand_in_neighbours:
            yield (
                "Neighbours need embeddings that are not made yet, so prompts were sized with "
                "stand-in rows. The budget is checked again after indexing."
            )
        if self.stand_in_choices:
            yield "Some prompts depend on earlier answers, and were sized with stand-ins."
        yield from self._batch_notes()

    def _batch_notes(self) -> Iterator[str]:
        for line in self.to_pay:
            if line.submitted:
                yield (
                    f"{counted(line.submitted, 'request')} to {line.model_id} are in a batch job "
                    "already, and will not be sent again."
                )
            elif self.answers.batch and (line.usd() or 0) < (line.usd(batch=True) or 0):
                yield f"{line.model_id} should cost less without batch=true, thanks to its cache."


def _total(amounts: Iterable[float | None]) -> float | None:
    known = list(amounts)
    return None if None in known else sum(filter(None, known), 0.0)
