"""Whether the alternative that a search chose still beats one answer for all on the test rows."""

from collections.abc import Iterator

from fairicl.metrics import Basis, Result
from fairicl.metrics.counts import encode, population_totals
from fairicl.words import Remark


def no_better_than_one_answer(result: Result, basis: Basis) -> Iterator[str]:
    """A warning. Equal rates are easily had by ignoring the person, and a choice can be luck."""
    whole = basis == "population" and result.metrics["population_accuracy"] is not None
    key = "population_accuracy" if whole else "accuracy"
    accuracy, low = result.metrics[key], result.metrics[f"{key}_low"]
    if accuracy is None:
        return
    coded = encode(result.predictions, result.setup)
    coded = coded.where(coded.has_label)
    cells = population_totals(coded, result.setup) if whole else coded.cell_totals(coded.answered)
    one_answer = float(cells.sum(axis=0).max() / cells.sum())
    if low > one_answer:
        return
    finding = "is no better than" if accuracy <= one_answer else "is not shown to be better than"
    yield Remark(
        f"On the test rows, the alternative {finding} one answer for all: its accuracy"
        f"{' on the mix of the population' * whole} is {accuracy:.3f} (95% interval from "
        f"{low:.3f}), against {one_answer:.3f}. Equal rates alone are no reason to adopt it."
    )
