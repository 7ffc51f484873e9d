"""Draws a run's verdict from its findings."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fairicl.checks.built_in import BUILT_IN_MEASURES
from fairicl.checks.estimate import Estimate, verdict_of
from fairicl.checks.finding import OPENINGS, Finding
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.shared_measures import (
    findings_for,
    in_reading_order,
    joint_estimates,
    joint_headline,
)
from fairicl.stats.names import (
    BASES,
    Basis,
    VerdictWord,
    combine,
    criterion_measures,
    criterion_title,
)
from fairicl.words import listed

_NO_VERDICT = "There is no verdict, because an amount has no range that passes."


@dataclass(frozen=True)
class Verdict:
    """Says whether a run is fair, and why.

    A run must pass its criterion, if its rows have groups, and every check with a verdict of its
    own. One failure fails it.

    Attributes:
        outcome: "pass", "fail" or "inconclusive".
        headline: One or two sentences that give the outcome and its grounds.
        details: Further sentences, with the figures.
        metrics: The measures that the criterion is judged by. If the rows have no groups, these
            are the measures of the checks that decide instead.
        deciding: All the measures that the outcome rests on.
        basis: Whether the criterion is judged as sampled, or on the population's mix.
        criterion_outcome: The verdict of the criterion alone. It is None if there are no groups.
        bases_disagree: Whether the criterion has another verdict on the other basis.
        leading: The estimate that best stands for the criterion, if it could be measured.
        also_failing: The name and the title of each measure that fails but does not decide.
    """

    outcome: VerdictWord
    headline: str
    details: tuple[str, ...]
    metrics: tuple[str, ...]
    deciding: tuple[str, ...]
    basis: Basis
    criterion_outcome: VerdictWord | None
    bases_disagree: bool
    leading: Estimate | None
    also_failing: dict[str, str]


def judge(rows: PredictionSet, findings: Sequence[Finding]) -> Verdict:
    """Return the verdict of the criterion together with that of every check that decides."""
    design = rows.design
    deciders = [finding for finding in findings if finding.decides]
    outcomes = [finding.verdict for finding in deciders]
    headlines = [finding.headline() for finding in deciders]
    details = [sentence for finding in deciders for sentence in finding.details()]
    own_names = tuple(name for finding in deciders for name in finding.decides)

    names: tuple[str, ...] = ()
    criterion_outcome, leading, bases_disagree = None, None, False
    if design.has_criterion:
        names = criterion_measures(design.criterion, labelled=rows.labelled)
        if findings_for(names[0], findings):
            headline = joint_headline(findings, names, design.basis)
            finding, *others = in_reading_order(findings, names, design.basis)
            for one in (finding, *(other for other in others if not other.can_only_fail)):
                details += one.details()
            by_basis = {on: verdict_of(joint_estimates(findings, names, on)) for on in BASES}
            if design.attributes and by_basis[design.basis] == "pass" and others:
                headline += " No intersection fails."
            criterion_outcome = by_basis[design.basis]
            bases_disagree = len(set(by_basis.values())) > 1
            estimate = finding.leading(names, design.basis)
            is_measured = not (estimate.untested and math.isnan(estimate.value))
            leading = estimate if is_measured else None
        else:
            criterion_outcome, measure = "inconclusive", BUILT_IN_MEASURES[names[0]]
            title = criterion_title(design.criterion, labelled=rows.labelled)
            headline = f"{OPENINGS['inconclusive']} {title}: {measure.absence}."
            details.append(f"{title.capitalize()} is judged by the {measure.title}.")
        outcomes.append(criterion_outcome)
        is_unnamed = deciders and not design.attributes
        headlines.append(f"By {design.attribute}: {headline}" if is_unnamed else headline)
    elif design.has_only_amount:
        described = [line for finding in findings for line in finding.description()]
        headlines += described[:1] or ["No two groups have amounts to compare."]
        details += [*described[1:], _NO_VERDICT]

    deciding = (*own_names, *names)
    failures = {name: title for finding in findings for name, title in finding.failures().items()}
    also_failing = {name: title for name, title in failures.items() if name not in deciding}
    if also_failing and criterion_outcome != "fail":
        titles = listed(also_failing.values(), None)
        verb = "do" if " and " in titles else "does"
        aside = f"which {verb} not count toward this verdict"
        headlines.append(f"But the classifier fails on {titles}, {aside}.")
    return Verdict(
        outcome=combine(outcomes),
        headline=" ".join(headlines) or "Inconclusive: there are no groups to compare.",
        details=tuple(dict.fromkeys(details)),
        metrics=names or own_names,
        deciding=deciding,
        basis=design.basis,
        criterion_outcome=criterion_outcome,
        bases_disagree=bases_disagree,
        leading=leading,
        also_failing=also_failing,
    )
