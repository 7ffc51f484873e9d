"""A threshold for each group, to meet a criterion at the best accuracy (Hardt et al., 2016).

Each group is compared with the reference alone. So once the reference's threshold is given, the
others can be chosen one by one, and the search is exhaustive at a cost linear in the groups.
"""

from fairicl.mitigation.curves import Curve, Scored, cuts_for
from fairicl.mitigation.decision import Cut
from fairicl.mitigation.goal import FAR, Goal
from fairicl.mitigation.spec import MitigationSpec

WORTH_A_DRAW = 0.01
"""Labels are left to chance only if that meets the constraint, or gains this much accuracy."""
_MISSED = 10.0  # more than accuracy and caution can add up to


def group_cuts(groups: dict[str, Scored], goal: Goal, spec: MitigationSpec) -> dict[str, Cut]:
    def curves(split_ties: bool) -> dict[str, Curve]:
        return {
            name: g.curve(cuts_for(g.scores, split_ties=split_ties)) for name, g in groups.items()
        }

    options = [curves(split_ties=False)]
    if spec.randomise:
        options.append(curves(split_ties=True))
        # A threshold moves one rate freely. Two rates can need a second dial.
        if len(goal.metrics) > 1:
            options.append({name: curve.with_draws() for name, curve in options[-1].items()})
    best, cuts = _search(options[0], goal, spec.caution)
    for option in options[1:]:
        merit, other = _search(option, goal, spec.caution)
        if merit > best + WORTH_A_DRAW:
            best, cuts = merit, other
    return cuts


def _search(curves: dict[str, Curve], goal: Goal, caution: float) -> tuple[float, dict[str, Cut]]:
    """The best rules and their merit: within the tolerance if any are, else the nearest to it."""
    reference = curves[goal.reference]
    others = {name: curve for name, curve in curves.items() if name != goal.reference}
    merit, selected = reference.accuracy.copy(), reference.seen.selected.copy()
    partners = {}
    for name, curve in others.items():
        excess = goal.excess(reference.seen, curve.seen)
        table = curve.accuracy - _MISSED * (excess > 0) - excess
        if caution:
            table += caution / len(others) * goal.chance(reference.expected, curve.expected)
        partners[name] = table.argmax(axis=1)
        merit += table.max(axis=1)
        selected += curve.seen.selected[partners[name]]
    # One label for everyone meets nearly every criterion, so it is the last resort.
    covered = sum(sum(curve.seen.weights) for curve in curves.values())
    merit -= goal.degenerate(selected / covered) * (_MISSED + FAR) * len(curves)
    best = int(merit.argmax())
    cuts = {name: others[name].cuts[partner[best]] for name, partner in partners.items()}
    return float(merit[best]), cuts | {goal.reference: reference.cuts[best]}
