"""Describes what a command is expected to cost, before anything is spent."""

from collections.abc import Sequence
from dataclasses import dataclass

from fairicl.engine import CostEstimate, CostLine
from fairicl.results.forecast import Forecast
from fairicl.words import listed


@dataclass(frozen=True)
class Quote:
    """The estimated cost of the answers and the embeddings that a command still needs.

    Attributes:
        answers: The estimate for each model.
        embeddings: The estimate for each embedder.
        stand_in_neighbours: Whether some prompts were priced with random demonstrations, because
            the real ones need embeddings that are not stored yet.
        stand_in_choices: Whether some requests were priced by stand-ins, because the real ones
            depend on answers that are not known yet.
        budget_usd: The command's budget, if it has one.
        outlooks: Under `until=verdict`, the likely costs. The other fields then give the cost if
            every job goes on to its largest test size.
    """

    answers: CostEstimate
    embeddings: Sequence[CostLine] = ()
    stand_in_neighbours: bool = False
    stand_in_choices: bool = False
    budget_usd: float | None = None
    outlooks: Sequence["Outlook"] = ()

    @property
    def to_pay(self) -> list[CostLine]:
        """Return the lines of the hosted models and embedders that have requests left to send."""
        lines = [*self.answers.lines, *self.embeddings]
        return [line for line in lines if line.hosted and line.requests > line.stored]

    @property
    def is_ordered(self) -> bool:
        """Return whether all that is to pay is in batch jobs already, so no budget can stop it."""
        lines = self.to_pay
        return bool(lines) and all(line.stored + line.submitted == line.requests for line in lines)

    @property
    def usd(self) -> float | None:
        """Return the expected total in US dollars, or None if any needed price is unknown."""
        amounts = [self.answers.usd, *(line.usd_list for line in self.embeddings if line.hosted)]
        return None if None in amounts else sum(filter(None, amounts), 0.0)

    def unknown_price_message(self) -> str:
        """Return the error message for a budget that cannot be kept because `usd` is None."""
        ids = listed(line.model_id for line in self.to_pay if line.usd_list is None)
        if self.answers.usd is None:
            example = "model.price.input=0.5 model.price.output=1.5"
        else:
            example = "retriever.price.input=0.1"
        return (
            f"budget_usd cannot be kept: the price of {ids} is not known. Give it in dollars per "
            f"million tokens, as in {example}, or drop the budget."
        )


@dataclass(frozen=True)
class Outlook:
    """The cost of `until=verdict` if every job's classifier is fair, or if all are clearly unfair.

    Attributes:
        quote: The cost of the rows that the jobs would then need.
        forecasts: For each job, the forecast of how many rows that is.
    """

    quote: Quote
    forecasts: Sequence[Forecast]
