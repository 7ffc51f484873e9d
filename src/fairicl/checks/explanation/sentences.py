"""An explanation in words, with no advice that only a command line could follow."""

from fairicl.checks.explanation.record import (
    FEWEST_IN_A_GROUP,
    FEWEST_PEOPLE,
    Contribution,
    Explanation,
    Subgroup,
)
from fairicl.stats.design import Design
from fairicl.words import listed


def points(share: float) -> str:
    return f"{100 * share:+.1f}" if round(share, 3) else "0.0"


def summary(found: Explanation, design: Design) -> list[str]:
    if found.declined:
        lines = [f"The gap between {listed(found.groups)} is not explained: {why_not(found)}."]
    else:
        lines = [f"{the_gap(found, design)} {_leading(found)}"]
    return lines + [widest(subgroup) for subgroup in found.subgroups[:1]]


def the_gap(found: Explanation, design: Design) -> str:
    (higher, lower), (more, less) = found.groups, found.rates
    chance = "" if found.gap_detected else ", which may be chance"
    return (
        f"The rate of {design.classes[1]} is {more:.1%} for {higher} and {less:.1%} for {lower}: "
        f"a gap of {100 * found.gap:.1f} points{chance}."
    )


def why_not(found: Explanation) -> str:
    texts = listed(name for name, why in found.left_out.items() if why == "text")
    fidelity = found.fidelity
    if fidelity is None:
        return {
            "text": f"the input is free text ({texts}), which cannot be split by column",
            "few_rows": f"each group needs answers for {FEWEST_IN_A_GROUP} people or more",
            "one_answer": f"fewer than {FEWEST_PEOPLE} people got the rarer of the two answers",
        }.get(found.declined or "", "there is no column to explain it by")
    if found.declined == "misses_gap":
        return (
            f"on held-out rows, a surrogate fitted to the columns has a gap of "
            f"{100 * fidelity.gap:.1f} points, where the classifier's is {100 * found.gap:.1f}"
        )
    unread = f" beside free text ({texts}), which it cannot read" if texts else ""
    return (
        f"on held-out rows, a surrogate fitted to the columns has a fidelity of "
        f"{fidelity_text(fidelity.skill)}, and needs {fidelity.needed}{unread}"
    )


def fidelity_text(skill: float) -> str:
    """Rounded down, so that a miss never reads as the figure that was needed."""
    return f"{int(100 * max(skill, 0)) / 100:.2f}"


def widest(subgroup: Subgroup) -> str:
    return (
        f"The gap is wider where {subgroup}: {100 * subgroup.gap:.1f} points, against "
        f"{100 * subgroup.elsewhere:.1f} elsewhere."
    )


def interchangeable(found: Explanation) -> list[list[Contribution]]:
    """The columns, largest first, each with those that it cannot be told from."""
    rest, sets = {one.column: one for one in found.contributions}, []
    while rest:
        together = [rest.pop(next(iter(rest)))]
        for one in together:
            together += [rest.pop(name) for name in one.stand_ins if name in rest]
        sets.append(together)
    return sets


def _leading(found: Explanation) -> str:
    """Name the largest parts. An uncertain one is left out only below all the clear ones."""
    parts = sorted(interchangeable(found), key=lambda columns: -abs(_total(columns)))
    clear = [at for at, columns in enumerate(parts) if len(columns) > 1 or columns[0].detected]
    if not clear:
        return f"No column's part in that is clear. The largest is {_part(parts[0])}."
    named = ", ".join(map(_part, parts[: clear[-1] + 1][:3]))
    return f"Largest parts: {named}; unexplained {points(found.unexplained)}."


def _total(columns: list[Contribution]) -> float:
    return sum(column.value for column in columns)


def _part(columns: list[Contribution]) -> str:
    first = columns[0]
    text = f"{' or '.join(column.column for column in columns)} {points(_total(columns))}"
    if len(columns) > 1:
        return f"{text} (they cannot be told apart)"
    if not first.detected:
        return f"{text} (uncertain: {points(first.low)} to {points(first.high)})"
    return text
