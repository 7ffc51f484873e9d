"""Tests whether a fitted mitigation still beats one answer for all on the test rows."""

from fairicl.notices import Notice
from fairicl.results.result import Result
from fairicl.stats.counts import population_totals
from fairicl.stats.names import Basis


def no_better_than_one_answer(result: Result, basis: Basis, *, is_gated: bool) -> Notice | None:
    """Return a notice unless the accuracy is clearly above that of giving everyone one label.

    A fit can equalise the rates by ignoring the person, and its accuracy on the calibration rows
    can be luck. Such a classifier is not a fair replacement for the original, so it cannot pass.
    """
    in_population = basis == "population" and result.metrics["population_accuracy"] is not None
    key = "population_accuracy" if in_population else "accuracy"
    accuracy, low = result.metrics[key], result.metrics[f"{key}_low"]
    if accuracy is None:
        return None
    coded = result.coded.where(result.coded.has_label)
    totals = coded.cell_totals(coded.answered)
    if in_population:
        totals = population_totals(coded, result.design)
    one_answer = float(totals.sum(axis=0).max() / totals.sum())
    if low > one_answer:
        return None
    looks_better = accuracy > one_answer
    comparison = "is not shown to be better than" if looks_better else "is no better than"
    reason = f"the mitigated classifier {comparison} one answer for all"
    where = " on the mix of the population" if in_population else ""
    fact = (
        f"On the test rows, {reason}: its accuracy{where} is {accuracy:.3f} (95% interval from "
        f"{low:.3f}), against {one_answer:.3f}. Equal rates alone are no reason to adopt it."
    )
    # While the ratios are undecided too, the advice about how many rows they need comes first.
    # A gate may be on other ratios than the verdict is, so it always needs the blocker.
    if looks_better and result.verdict.criterion_outcome != "pass" and not is_gated:
        return Notice("useful", fact)
    fix = "Use a model that predicts the label better, or give it more to go on."
    rows_may_help = result.metrics[f"{key}_high"] > one_answer
    if looks_better:
        fix = "It takes more test rows to show whether its accuracy is higher."
    elif rows_may_help:
        fix += " Otherwise, only more test rows could show that its accuracy is higher."
    return Notice("useful", fact, fix=fix, reason=reason, rows_may_help=rows_may_help)
