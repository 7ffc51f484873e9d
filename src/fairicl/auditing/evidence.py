"""From the rows of an audit to estimates and verdicts."""

from fairicl.data.predictions import Audited
from fairicl.metrics import Result, Setup, assess
from fairicl.metrics.setup import Blocker, Ungrouped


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
    blockers = []
    if uneven := found.undecided:
        blockers.append(Blocker(name="decided", reason=uneven.reason, fix=found.name_undecided))
    setup = Setup(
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
    return assess(found.predictions, setup)
