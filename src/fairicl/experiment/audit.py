"""From the rows of an audit to estimates and verdicts."""

from fairicl.data.predictions import Audited
from fairicl.results.assessment import assess
from fairicl.results.result import Result
from fairicl.stats.design import Blocker, Design, Ungrouped, blockers_in

_STOPPED_EARLY = Blocker(
    name="fixed_size",
    reason="these rows come from a run that chose when to stop, and an audit cannot allow for that",
    fix="`fairicl report` on the run's folder gives the run's own verdict.",
)


def assess_audited(found: Audited, *, criterion: str, adverse: bool) -> Result:
    ungrouped = None
    if found.ungrouped:
        rows = len(found.predictions) + found.ungrouped
        ungrouped = Ungrouped(
            rows=found.ungrouped,
            of=rows,
            weight_share=found.ungrouped_weight,
            fix=found.keep_ungrouped,
        )
    blockers = [_STOPPED_EARLY] if found.from_rounds else []
    blockers += blockers_in(found.warnings)
    if uneven := found.undecided:
        blockers.append(Blocker(name="decided", reason=uneven.reason, fix=found.name_undecided))
    design = Design(
        classes=found.classes,
        cutoff=found.cutoff,
        groups=found.groups,
        reference=found.reference,
        attribute=found.attribute,
        adverse=adverse,
        criterion=criterion,
        ungrouped=ungrouped,
        blockers=tuple(blockers),
    )
    return assess(found.predictions, design)
