"""Words an explanation. The sentences go into formal reports too, so they name no setting."""

from fairicl.checks.explanation.record import (
    MIN_PEOPLE,
    MIN_PEOPLE_PER_GROUP,
    Contribution,
    Explanation,
    Subgroup,
)
from fairicl.stats.design import Design
from fairicl.words import listed

_MAX_NAMED_PARTS = 3


def summary(explanation: Explanation, design: Design) -> list[str]:
    """Return a line on the gap and its largest parts, and one on its widest subgroup, if any."""
    if explanation.declined:
        groups = listed(explanation.groups)
        lines = [f"The gap between {groups} is not explained: {why_declined(explanation)}."]
    else:
        lines = [f"{gap_sentence(explanation, design)} {_largest_parts(explanation)}"]
    if explanation.subgroups:
        lines.append(_subgroup_sentence(explanation.subgroups[0]))
    return lines


def gap_sentence(explanation: Explanation, design: Design) -> str:
    """Return a sentence with the two groups' rates and the gap between them."""
    (higher, lower), (higher_rate, lower_rate) = explanation.groups, explanation.rates
    caveat = "" if explanation.gap_detected else ", which may be chance"
    return (
        f"The rate of {design.classes[1]} is {higher_rate:.1%} for {higher} and {lower_rate:.1%} "
        f"for {lower}: a gap of {100 * explanation.gap:.1f} points{caveat}."
    )


def why_declined(explanation: Explanation) -> str:
    """Return a clause that says why the gap is not split among the columns."""
    texts, fidelity = listed(explanation.columns_left_out("text")), explanation.fidelity
    if fidelity is None:
        return {
            "text": f"the input is free text ({texts}), which cannot be split by column",
            "few_rows": f"each group needs answers for {MIN_PEOPLE_PER_GROUP} people or more",
            "one_answer": f"fewer than {MIN_PEOPLE} people got the rarer of the two answers",
        }.get(explanation.declined or "", "there is no column to explain it by")
    opening = "on held-out rows, a surrogate fitted to the columns has"
    if explanation.declined == "misses_gap":
        return (
            f"{opening} a gap of {100 * fidelity.gap:.1f} points, where the classifier's is "
            f"{100 * explanation.gap:.1f}"
        )
    beside_text = f" beside free text ({texts}), which it cannot read" if texts else ""
    return (
        f"{opening} a fidelity of {skill_text(fidelity.skill)}, and needs "
        f"{fidelity.needed}{beside_text}"
    )


def points(share: float) -> str:
    """Format a difference in rates as signed percentage points, such as "+4.2"."""
    return f"{100 * share:+.1f}" if round(share, 3) else "0.0"


def skill_text(skill: float) -> str:
    """Format a surrogate's skill, rounded down so that a near miss never reads as enough."""
    return f"{int(100 * max(skill, 0)) / 100:.2f}"


def interchangeable_sets(explanation: Explanation) -> list[list[Contribution]]:
    """Put the columns that stand in for each other into sets. Any other column is a set alone."""
    remaining = {part.column: part for part in explanation.contributions}
    sets = []
    while remaining:
        members = [remaining.pop(next(iter(remaining)))]
        # The list grows during the loop, so that the stand-ins' own stand-ins join it too.
        for member in members:
            members += [remaining.pop(name) for name in member.stand_ins if name in remaining]
        sets.append(members)
    return sets


def joint_part(columns: list[Contribution]) -> float:
    """Return the sum of some columns' parts of the gap."""
    return sum(column.value for column in columns)


def _subgroup_sentence(subgroup: Subgroup) -> str:
    return (
        f"The gap is wider where {subgroup}: {100 * subgroup.gap:.1f} points, against "
        f"{100 * subgroup.elsewhere:.1f} elsewhere."
    )


def _largest_parts(explanation: Explanation) -> str:
    """Name the largest parts. An uncertain part is left out only if no clear part is smaller."""
    sets = sorted(interchangeable_sets(explanation), key=lambda columns: -abs(joint_part(columns)))
    clear = [rank for rank, columns in enumerate(sets) if len(columns) > 1 or columns[0].detected]
    if not clear:
        return f"No column's part in that is clear. The largest is {_part_text(sets[0])}."
    named = ", ".join(map(_part_text, sets[: min(clear[-1] + 1, _MAX_NAMED_PARTS)]))
    return (
        f"The columns that account for most of it are, in points: {named}. "
        f"The unexplained part is {points(explanation.unexplained)}."
    )


def _part_text(columns: list[Contribution]) -> str:
    """Return the names of interchangeable columns and their joint part, with any caveat."""
    first = columns[0]
    text = f"{' or '.join(column.column for column in columns)} {points(joint_part(columns))}"
    if len(columns) > 1:
        return f"{text} (they cannot be told apart)"
    if not first.detected:
        return f"{text} (uncertain: {points(first.low)} to {points(first.high)})"
    return text
