"""Tests, on the test rows, whether a fitted mitigation has left the classifier of any use."""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np

from fairicl.checks.ranking.finding import RankFinding
from fairicl.checks.ranking.measuring import RANK
from fairicl.checks.ranking.table import BEFORE_COLUMN, BLIND_COLUMN
from fairicl.mitigation.aim import Outcomes
from fairicl.mitigation.contenders import CLEARLY, may_be_arbitrary
from fairicl.mitigation.wrappers import AppliedMitigations
from fairicl.notices import Notice
from fairicl.results.result import Result
from fairicl.stats.counts import Floats, flags, population_totals, positions
from fairicl.stats.names import Basis
from fairicl.words import sentence

_ROWS_TO_SHOW_LIKENESS = 100
"""With fewer test rows or lists, a useful alternative often seems unrelated to the original."""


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


def drift_on_test_rows(
    result: Result, choice: AppliedMitigations, max_rate_change: float
) -> Iterator[Notice]:
    """Yield a notice if a search's choice breaks, on the test rows, a limit that it was chosen by.

    The notice is a blocker if the break is more than chance.
    """
    compared = _of_lists(result) if result.design.of_lists else _of_rows(result)
    if compared is None:
        return
    (after, before, blind), rows = compared, f"test {result.design.unit}s"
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
    if blind is not None:
        loss, error = after.mean(np.abs(after.positive - blind) - np.abs(before - blind))
        if loss > CLEARLY * error:
            reason = (
                f"on the {rows} the alternative agrees with the blind decisions clearly less "
                "than the original does"
            )
            fix = "Search again with a larger split.calibration_size."
            yield Notice.blocker("disagrees", reason, fix=fix)
        elif choice.fitted and may_be_arbitrary(
            after, before, None if choice.redacted is not None else blind
        ):
            reason = (
                f"on the {rows} the alternative is not shown to agree with the original more than "
                "by chance"
            )
            fix = (
                f"Check that it still reads each case. If it does, that takes more {rows} to show."
            )
            if len(np.unique(after.person)) >= _ROWS_TO_SHOW_LIKENESS:
                yield Notice.blocker("arbitrary", reason, fix=fix, rows_may_help=True)
            else:
                doubt = f"So few {rows} often cannot show it, and the calibration did."
                yield Notice("arbitrary", f"{sentence(reason)} {doubt}")


class _Compared(NamedTuple):
    """Holds the chosen alternative's outcomes, with the original's decisions and the blind ones."""

    after: Outcomes
    before: Floats
    blind: Floats | None


def _of_rows(result: Result) -> _Compared | None:
    """Return the decisions about the test rows, or None if the original's were not recorded."""
    table = result.predictions
    if "prediction_before" not in table or not result.design.has_decisions:
        return None
    if "positive_before" in table:
        before = flags(table["positive_before"])
    else:
        before = positions(table["prediction_before"], result.design.classes)
    coded = result.representative
    after = Outcomes(
        positive=_as_shares(coded.prediction),
        score=result.scores(),
        group=coded.group,
        person=np.arange(len(table)) if coded.person is None else coded.person,
        weight=np.ones(len(table)) if coded.weight is None else coded.weight,
    )
    blind = _as_shares(flags(table["positive_blind"])) if "positive_blind" in table else None
    return _Compared(after, _as_shares(before), blind)


def _of_lists(result: Result) -> _Compared:
    """Return who is selected from the test lists. Errors are clustered by list."""
    rankings = cast(RankFinding, result.findings[RANK.name]).effects.rankings
    selected = rankings.numbers("selected")
    no_scores, weight = np.full(len(selected), np.nan), np.ones(len(selected))
    after = Outcomes(selected, no_scores, rankings.group, rankings.list_number, weight)
    return _Compared(after, rankings.numbers(BEFORE_COLUMN), rankings.numbers(BLIND_COLUMN))


def _as_shares(codes: np.ndarray) -> Floats:
    """Return 1 for a positive decision and 0 for a negative one, with NaN in place of -1."""
    return np.where(codes < 0, np.nan, codes)
