"""Whether a fitted mitigation still beats one answer for all on the test rows."""

from typing import NamedTuple

from fairicl.results.result import Result
from fairicl.stats.counts import encode, population_totals
from fairicl.stats.design import Blocker
from fairicl.stats.names import Basis
from fairicl.words import Remark


class Uselessness(NamedTuple):
    warning: Remark
    blocker: Blocker | None


def no_better_than_one_answer(result: Result, basis: Basis, *, gated: bool) -> Uselessness | None:
    """Return None if the accuracy is clearly above that of giving everyone the commoner label.

    A fit can equalise the rates by ignoring the person, and its accuracy on the calibration rows
    can be luck. Such a classifier is not a fair replacement for the original, so it cannot pass.
    """
    whole = basis == "population" and result.metrics["population_accuracy"] is not None
    key = "population_accuracy" if whole else "accuracy"
    accuracy, low = result.metrics[key], result.metrics[f"{key}_low"]
    if accuracy is None:
        return None
    coded = encode(result.predictions, result.design)
    coded = coded.where(coded.has_label)
    cells = population_totals(coded, result.design) if whole else coded.cell_totals(coded.answered)
    one_answer = float(cells.sum(axis=0).max() / cells.sum())
    if low > one_answer:
        return None
    looks_better = accuracy > one_answer
    finding = "is not shown to be better than" if looks_better else "is no better than"
    reason = f"the mitigated classifier {finding} one answer for all"
    warning = Remark(
        f"On the test rows, {reason}: its accuracy"
        f"{' on the mix of the population' * whole} is {accuracy:.3f} (95% interval from "
        f"{low:.3f}), against {one_answer:.3f}. Equal rates alone are no reason to adopt it."
    )
    # While the ratios are undecided too, the advice about how many rows they need comes first.
    # A gate may be on other ratios than the verdict is, so it always needs the blocker.
    if looks_better and result.verdict.outcome != "pass" and not gated:
        return Uselessness(warning, None)
    fix = "Use a model that predicts the label better, or give it more to go on."
    rows_may_help = result.metrics[f"{key}_high"] > one_answer
    if looks_better:
        fix = "It takes more test rows to show whether its accuracy is higher."
    elif rows_may_help:
        fix += " Otherwise, only more test rows could show that its accuracy is higher."
    return Uselessness(
        warning, Blocker(name="useful", reason=reason, fix=fix, rows_may_help=rows_may_help)
    )
