"""Tests, on the test rows, whether a fitted mitigation has left the classifier of any use."""

from collections.abc import Iterator

import numpy as np

from fairicl.mitigation.aim import Outcomes
from fairicl.mitigation.contenders import CLEARLY
from fairicl.notices import Notice
from fairicl.results.result import Result
from fairicl.stats.counts import Floats, flags, population_totals, positions
from fairicl.stats.names import Basis
from fairicl.words import sentence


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


def drift_on_test_rows(result: Result, max_rate_change: float) -> Iterator[Notice]:
    """Yield a notice if a search's choice breaks, on the test rows, a limit that it was chosen by.

    The notice is a blocker if the break is more than chance.
    """
    table, coded = result.predictions, result.representative
    if "prediction_before" not in table or not result.design.has_decisions:
        return
    if "positive_before" in table:
        before = _as_shares(flags(table["positive_before"]))
    else:
        before = _as_shares(positions(table["prediction_before"], result.design.classes))
    after = Outcomes(
        positive=_as_shares(coded.prediction),
        score=result.scores(),
        group=coded.group,
        person=np.arange(len(table)) if coded.person is None else coded.person,
        weight=np.ones(len(table)) if coded.weight is None else coded.weight,
    )
    change, error = after.mean(after.positive - before)
    if abs(change) > max_rate_change + 1e-9:
        reason = (
            f"the alternative moves the overall positive rate by {100 * change:+.1f} points on the "
            f"test rows, and the limit is {100 * max_rate_change:g}"
        )
        fix = "More calibration rows would hold the rate better. Raise split.calibration_size."
        if abs(change) - CLEARLY * error > max_rate_change:
            yield Notice.blocker("rate_moved", reason, fix=fix)
        else:
            yield Notice("rate_moved", f"{sentence(reason)} That may be chance.")
    if "positive_blind" in table:
        blind = _as_shares(flags(table["positive_blind"]))
        loss, error = after.mean(np.abs(after.positive - blind) - np.abs(before - blind))
        if loss > CLEARLY * error:
            reason = (
                "on the test rows the alternative agrees with the blind decisions clearly less "
                "than the original does"
            )
            fix = "Search again with more calibration rows, by raising split.calibration_size."
            yield Notice.blocker("disagrees", reason, fix=fix)


def _as_shares(codes: np.ndarray) -> Floats:
    """Return 1 for a positive decision and 0 for a negative one, with NaN in place of -1."""
    return np.where(codes < 0, np.nan, codes)
