"""Assesses predictions that were made elsewhere. Files and arrays both come through here."""

from collections.abc import Sequence
from functools import partial

from fairicl.checks.attributes.finding import assess_attributes, assess_attributes_with
from fairicl.checks.built_in import STANDARD_ASSESSORS
from fairicl.checks.finding import Observation
from fairicl.checks.parity.finding import group_ratios
from fairicl.checks.parity.unknown_groups import positive_share
from fairicl.data.predictions import Audited
from fairicl.data.replies import ReplyParser
from fairicl.data.tables import ReadOptions
from fairicl.notices import Notice, blockers_in
from fairicl.results.assessment import assess
from fairicl.results.gate import GateSpec
from fairicl.results.hidden import hidden_failures
from fairicl.results.result import Result
from fairicl.stats.design import Design, Ungrouped

_STOPPED_EARLY = Notice.blocker(
    "fixed_size",
    "these rows come from a run that chose when to stop, and an audit cannot allow for that",
    fix="`fairicl report` on the run's folder gives the run's own verdict.",
)


def reply_parser(
    field: str | None,
    pattern: str | None,
    key_format: str,
    *,
    is_prose: bool,
    options: ReadOptions | None = None,
) -> ReplyParser | None:
    """Return what reads a column of raw replies, or None if no setting says that there is one."""
    if field is None and pattern is None and not is_prose:
        return None
    from fairicl.readers.logged import LoggedReplies

    return LoggedReplies(field, pattern, key_format, options or ReadOptions())


def assess_audited(
    audited: Audited, *, criterion: str, adverse: bool, gate: GateSpec | None = None
) -> Result:
    """Return the accuracy and the ratios of some predictions, judged by a criterion.

    The ratios that `gate` names are searched for hidden failures, as the criterion's are.
    """
    ungrouped = None
    if audited.ungrouped:
        ungrouped = Ungrouped(
            rows=audited.ungrouped,
            of=len(audited.predictions) + audited.ungrouped,
            weight_share=audited.ungrouped_weight,
            fix=audited.keep_ungrouped,
            positive_share=positive_share(audited.ungrouped_rows, audited.classes[1]),
        )
    blockers = [_STOPPED_EARLY] if audited.from_rounds else []
    blockers += blockers_in(audited.warnings)
    if undecided := audited.undecided:
        blockers.append(undecided)
    design = Design(
        classes=audited.classes,
        cutoff=audited.cutoff,
        groups=audited.groups,
        reference=audited.reference,
        attribute=audited.attribute,
        attributes=audited.attributes,
        factors=audited.factors.factors,
        has_decisions=audited.has_decisions,
        adverse=adverse,
        criterion=criterion,
        ungrouped=ungrouped,
        blockers=tuple(blockers),
    )
    assessors = list(STANDARD_ASSESSORS)
    if audited.attributes and audited.ungrouped:
        with_ungrouped = partial(assess_attributes_with, Observation(audited.ungrouped_rows))
        assessors[assessors.index(assess_attributes)] = with_ungrouped
    result = assess(audited.predictions, design, assessors)
    if hidden := hidden_failures(result, audited.factors, gate or GateSpec()):
        design = design.model_copy(update={"blockers": (*blockers, *hidden)})
        result = assess(audited.predictions, design, assessors)
    return result


def explain_audited(result: Result, audited: Audited, chosen: Sequence[str], key: str) -> Result:
    """Add an explanation of the gap by the `chosen` columns, or else by all that may be features.

    `key` is the flag or argument that chooses them, which messages name.
    """
    from fairicl.checks.explanation.audit_inputs import audited_inputs
    from fairicl.checks.explanation.gap import explain_gap

    ratios = group_ratios(result.findings)
    assert ratios is not None, "An audit always has groups."
    return result.with_finding(explain_gap(ratios, audited_inputs(audited, chosen, key)))
