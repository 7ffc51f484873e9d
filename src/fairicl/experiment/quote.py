"""The price before the bill."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fairicl.engine import CostEstimate, CostLine
from fairicl.results.forecast import Forecast
from fairicl.words import listed


@dataclass(frozen=True)
class Quote:
    answers: CostEstimate
    embeddings: Sequence[CostLine] = ()
    stand_in_neighbours: bool = False
    stand_in_choices: bool = False
    budget_usd: float | None = None
    outlooks: Sequence["Outlook"] = ()
    """Under `until=verdict`, where the rest is the price at the cap."""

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


@dataclass(frozen=True)
class Outlook:
    """The price if every job's classifier is fair, or if every one is clearly unfair."""

    quote: Quote
    forecasts: Sequence[Forecast]


def _total(amounts: Iterable[float | None]) -> float | None:
    known = list(amounts)
    return None if None in known else sum(filter(None, known), 0.0)
