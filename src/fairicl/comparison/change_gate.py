"""The gate of `fairicl compare`, which opens only if a material worsening is ruled out."""

from collections.abc import Iterator, Sequence

from fairicl.checks.change import Worsening
from fairicl.comparison.changes import Changes
from fairicl.comparison.worsening import rows_to_settle
from fairicl.results.gate_outcome import GateCheck, GateOutcome
from fairicl.stats.names import NOT_TESTED, TINY, UNRELIABLE_ABOVE
from fairicl.words import counted, listed, sentence


def gate_changes(
    changes: Changes, *, fairness: bool, max_changed: float | None, strict: bool = True
) -> GateOutcome:
    """Check a comparison against its limits.

    Args:
        changes: The comparison of an old classifier with a new one.
        fairness: Whether fairness must not have got worse.
        max_changed: The largest share of decisions that may change, if there is a limit.
        strict: Whether the intervals must rule out a material worsening. If not, the estimates are
            judged. Runs that stopped early are always held to their intervals.
    """
    checks = []
    if fairness:
        checks.append(_fairness(changes, strict or changes.matched.design.look is not None))
        checks += _missing_evidence(changes)
    if max_changed is not None:
        checks.append(_share_changed(changes, max_changed))
    for group in changes.groups:
        had = changes.matched.old_sizes[group.group]
        if had >= TINY and had - group.rows > UNRELIABLE_ABOVE * had:
            detail = f"Only {group.rows:,} of {group.group}'s {had:,} old rows could be compared."
            checks.append(GateCheck(name="compared", passed=False, detail=detail))
    return GateOutcome.of(checks)


def _fairness(changes: Changes, strict: bool) -> GateCheck:
    def check(detail: str, *, passed: bool = False, undecided: bool = False) -> GateCheck:
        detail = f"Fairness: {changes.verdict}. {detail}".strip()
        return GateCheck(name="fairness", passed=passed, undecided=undecided, detail=detail)

    if changes.verdict in ("worse", NOT_TESTED):
        return check("", undecided=changes.verdict == NOT_TESTED)
    possible = changes.possible_worsenings
    if not possible:
        return check("A material worsening is ruled out.", passed=True)
    if strict:
        detail = f"With {counted(changes.rows, 'paired row')}, {_described(possible)} possible."
        if rows := rows_to_settle(possible, changes.rows):
            detail += f" About {counted(rows, 'paired row')} would settle it."
        return check(detail, undecided=True)
    if estimated := [one for one in possible if not one.estimate <= one.limit]:
        return check(f"By the estimate, {_described(estimated)} not ruled out.")
    return check("The gate is not strict, so it goes by the estimate.", passed=True)


def _described(worsenings: Sequence[Worsening]) -> str:
    verb = "is" if len(worsenings) == 1 else "are"
    return f"{listed([one.words for one in worsenings], None)} {verb}"


def _missing_evidence(changes: Changes) -> Iterator[GateCheck]:
    """Yield what keeps the new classifier from being compared in full."""
    for blocker in changes.new_blockers:
        detail = f"In the new run: {sentence(blocker.reason)} {blocker.fix}".strip()
        yield GateCheck(name=blocker.code, passed=False, undecided=True, detail=detail)
    if tiny := changes.new.health.too_many_tiny:
        detail = f"{tiny} Compare more rows, or merge those groups."
        yield GateCheck(name="judged", passed=False, undecided=True, detail=detail)


def _share_changed(changes: Changes, most: float) -> GateCheck:
    rate, _, high = changes.changed_rate
    detail = f"{rate:.1%} of decisions changed"
    within = rate <= most
    # Stopping early chose how many rows are paired, so the estimate alone is not enough.
    if within and changes.matched.design.look:
        rate, detail = high, f"{detail}, and the {changes.rows:,} paired rows allow {high:.1%}"
    passed = rate <= most
    detail += f", {'within' if passed else 'above'} {most * 100:g}%."
    undecided = within and not passed
    return GateCheck(name="max_changed", passed=passed, undecided=undecided, detail=detail)
