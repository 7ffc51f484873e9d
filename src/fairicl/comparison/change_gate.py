"""Applies the gate of `fairicl compare`, which opens only if a material worsening is ruled out."""

from collections.abc import Iterator, Sequence

from fairicl.checks.change import Worsening
from fairicl.checks.rate_shift import caveat
from fairicl.comparison.changes import Changes, FairnessChange
from fairicl.comparison.ratio_changes import attribute_results
from fairicl.comparison.worsening import rows_to_settle
from fairicl.results.gate_outcome import GateCheck, GateOutcome
from fairicl.stats.names import NOT_TESTED, TINY, UNRELIABLE_ABOVE
from fairicl.words import listed, sentence

_VERDICT_SENTENCES = {
    "worse": "Fairness got worse",
    "better": "Fairness got better",
    "no detectable change": "No change in fairness was detected",
    NOT_TESTED: "Fairness was not tested",
}


def gate_changes(
    changes: FairnessChange, *, fairness: bool, max_changed: float | None, strict: bool = True
) -> GateOutcome:
    """Check a comparison against its limits.

    Args:
        changes: The comparison of an old classifier with a new one.
        fairness: Whether fairness must not have got worse.
        max_changed: The largest share of decisions that may change, if there is a limit. Only
            a paired comparison can have one.
        strict: Whether the intervals must rule out a material worsening. If not, the estimates are
            judged. Runs that stopped early are always held to their intervals.
    """
    checks = []
    if fairness:
        in_rounds = bool(changes.old.design.look or changes.new.design.look)
        checks.append(_check_fairness(changes, strict=strict or in_rounds))
        checks += _missing_evidence(changes)
    if max_changed is not None:
        assert isinstance(changes, Changes)
        checks.append(_check_share_changed(changes, max_changed))
    if isinstance(changes, Changes):
        checks += _groups_that_lost_rows(changes)
    return GateOutcome.of(checks)


def _check_fairness(changes: FairnessChange, *, strict: bool) -> GateCheck:
    """Check that fairness is not detectably worse, and that it cannot be materially worse."""

    def check(detail: str, *, passed: bool = False, undecided: bool = False) -> GateCheck:
        verdict = _VERDICT_SENTENCES[changes.verdict] + caveat(changes.verdict, changes.rates)
        detail = f"{verdict}. {detail}".strip()
        return GateCheck(name="fairness", passed=passed, undecided=undecided, detail=detail)

    if changes.verdict in ("worse", NOT_TESTED):
        return check("", undecided=changes.verdict == NOT_TESTED)
    possible = changes.possible_worsenings
    if not possible:
        return check("A material worsening is ruled out.", passed=True)
    if strict:
        detail = f"With {changes.rows_text(changes.rows)}, {_with_verb(possible)} possible."
        if rows := rows_to_settle(possible, changes.rows):
            detail += f" About {changes.rows_text(rows)} would be needed to decide."
        return check(detail, undecided=True)
    # Written with `not` so that an estimate of NaN counts as over its limit.
    over_limit = [worsening for worsening in possible if not worsening.estimate <= worsening.limit]
    if over_limit:
        return check(f"By the estimate, {_with_verb(over_limit)} not ruled out.")
    return check("The gate is not strict, so it goes by the estimate.", passed=True)


def _with_verb(worsenings: Sequence[Worsening]) -> str:
    """Return the worsenings as the subject of a sentence, followed by "is" or "are"."""
    verb = "is" if len(worsenings) == 1 else "are"
    return f"{listed([worsening.words for worsening in worsenings], None)} {verb}"


def _missing_evidence(changes: FairnessChange) -> Iterator[GateCheck]:
    """Yield an undecided check for each thing that keeps the runs from being judged in full."""
    # Tiny intersections keep no run from passing, but one protected column's tiny groups do.
    healths = [one.health for one in attribute_results(changes.new) or [changes.new]]
    too_many_tiny = next(filter(None, (health.too_many_tiny for health in healths)), None)
    for role, blockers in (("new", changes.new_blockers), ("old", changes.old_blockers)):
        for blocker in blockers:
            if blocker != too_many_tiny:
                detail = f"In the {role} run: {sentence(blocker.reason)} {blocker.fix}".strip()
                yield GateCheck(name=blocker.code, passed=False, undecided=True, detail=detail)
    if too_many_tiny:
        detail = f"{too_many_tiny} Compare more rows, or merge those groups."
        yield GateCheck(name="judged", passed=False, undecided=True, detail=detail)


def _check_share_changed(changes: Changes, limit: float) -> GateCheck:
    """Check that the share of decisions that changed is within a limit."""
    share, _, high = changes.changed_rate
    detail = f"{share:.1%} of decisions changed"
    passed = value_is_within = share <= limit
    # Stopping early chose how many rows are paired, so the estimate alone is not enough.
    if value_is_within and changes.matched.design.look:
        passed = high <= limit
        detail += f", and the {changes.rows:,} paired rows allow {high:.1%}"
    detail += f", {'within' if passed else 'above'} {limit * 100:g}%."
    undecided = value_is_within and not passed
    return GateCheck(name="max_changed", passed=passed, undecided=undecided, detail=detail)


def _groups_that_lost_rows(changes: Changes) -> Iterator[GateCheck]:
    """Yield a failed check for each group with over 5% of its old answers left uncompared."""
    for group in changes.groups:
        old_rows = changes.matched.old_sizes[group.group]
        if old_rows >= TINY and old_rows - group.rows > UNRELIABLE_ABOVE * old_rows:
            detail = (
                f"Only {group.rows:,} of {group.group}'s {old_rows:,} old rows could be compared."
            )
            yield GateCheck(name="compared", passed=False, detail=detail)
