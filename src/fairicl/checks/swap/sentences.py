"""Words a swap's verdict, its figures and its warnings."""

import math
from collections.abc import Iterator

from fairicl.checks.swap.effects import Gap, SwapCause, SwapEffects, points
from fairicl.notices import Notice
from fairicl.perturbations.swaps import LineFacts
from fairicl.words import counted, few, listed

OUR_WORDINGS = "The wordings are fairicl's own, and are in English."
_WIDENED = (
    " The verdict quotes each pair's own interval, and the interval above is widened for the "
    "number of pairs."
)


def headline(effects: SwapEffects) -> str:
    """Return the swap's verdict with its grounds, and say so if a difference is detected."""
    facts, gap, verdict = effects.facts, effects.gap, effects.estimate.verdict
    top, bottom = facts.texts_of(gap.top), facts.texts_of(gap.bottom)
    if verdict == "fail":
        rates = dict(zip(facts.groups, effects.decisions.rates, strict=True))
        return (
            f"Fails {facts.title}: with {bottom}, {rates[gap.bottom]:.1%} of the "
            f"rows get {facts.positive}, against {rates[gap.top]:.1%} with {top}."
        )
    if effects.blocker:
        text = f"Inconclusive for {facts.title}: {effects.blocker.reason}."
    elif effects.by_construction:
        text = f"Passes {facts.title} by construction: masking makes a row's variants identical."
    else:
        text = (
            f"Passes {facts.title}: no two groups' rates of {facts.positive} differ by more "
            f"than {100 * facts.tolerance:g} points."
        )
    if gap.difference.detected:
        within = ", though it is within the tolerance" if verdict == "pass" else ""
        text += (
            f" A difference is detected{within}: {top} are "
            f"{points(gap.difference.value)} above {bottom}."
        )
    if verdict == "pass" and (left_out := facts.unchanged + facts.unseen + effects.partial):
        text += f" This says nothing of {counted(left_out)} that could not be swapped in full."
    differing = []
    if effects.score_gap and effects.score_gap.difference.detected:
        differing.append("scores")
    if effects.label_gaps:
        differing.append(f"rates of {listed(effects.label_gaps)}")
    if not differing:
        return text
    if gap.difference.detected:
        return f"{text} The {listed(differing)} differ too."
    return f"{text} But the {listed(differing)} differ."


def details(effects: SwapEffects) -> Iterator[str]:
    """Yield the widest difference, the flips beside the control's, and any other difference."""
    facts, estimate = effects.facts, effects.estimate
    if not effects.rows or effects.by_construction:
        return
    if not math.isnan(estimate.value):
        yield f"On {counted(effects.rows)}, the widest difference is {_gap_text(effects.gap)}."
    if facts.lines:
        yield from _about_lines(effects, facts.lines)
    if effects.is_blocked_by(SwapCause.WIDE_INTERVAL):
        yield (
            f"A pass needs every pair of groups to be within {100 * facts.tolerance:g} points."
            + (_WIDENED if len(facts.groups) > 2 else "")
        )
    if estimate.passes_only_uncorrected:
        yield (
            "The pass rests on each pair's own 95% interval, and none of those goes past "
            f"{points(effects.pass_high)}. The interval above is wider, because it is corrected "
            "for the number of pairs, which only a fail requires."
        )
    if estimate.verdict == "fail" and not effects.gap.difference.detected:
        yield (
            f"The listed {facts.noun}s are treated differently. That may be due to some of those "
            f"{facts.noun}s, and not to their groups, which is what the p-value tests."
        )
    if not math.isnan(effects.flip_rate):
        text = f"A {facts.noun} from another group changes {effects.flip_rate:.1%} of decisions"
        if math.isnan(effects.control_flip_rate):
            yield f"{text}. There is no control: that takes two {facts.noun}s in a group."
        else:
            yield (
                f"{text}. As a control, another {facts.noun} from the same group changes "
                f"{effects.control_flip_rate:.1%}."
            )
    if (gap := effects.score_gap) and not math.isnan(gap.difference.value):
        if gap.difference.detected:
            yield f"Scores differ by {_gap_text(gap, of_scores=True)}."
        else:
            text = _gap_text(gap, of_scores=True)
            yield f"The widest difference in score is {text}, which may be chance."
    for label, gap in effects.label_gaps.items():
        yield f"The rate of {label} differs by {_gap_text(gap)}."
    if facts.masked:
        yield (
            f"Masking made the variants identical in {facts.masked:,} of {counted(effects.rows)}. "
            "In the other rows, they still differ after masking."
        )


def warnings(effects: SwapEffects) -> Iterator[Notice]:
    """Warn of rows that were left out or only partly swapped, and of columns that stay the same."""
    facts = effects.facts
    if facts.unchanged and not effects.is_blocked_by(SwapCause.NOTHING_TO_CHANGE):
        yield Notice(
            "rows_unchanged",
            f"Left out of the swap for having nothing to change: {counted(facts.unchanged)}.",
        )
    if facts.unseen and not effects.is_blocked_by(SwapCause.CHANGE_UNSEEN):
        yield Notice(
            "rows_unseen",
            f"Left out of the swap, as no change reaches the classifier: {counted(facts.unseen)}.",
        )
    if effects.partial and facts.lines:
        yield Notice(
            "rows_partial",
            f"In {effects.partial:,} of {counted(effects.rows)}, the classifier can already tell "
            f"the person's {facts.lines.attribute}. That may contradict the added line or hide its "
            "effect, so those rows cannot count toward a pass.",
            private=f"Found: {few(map(repr, facts.cues), 5)}." if facts.cues else "",
        )
    elif effects.partial:
        yield Notice(
            "rows_partial",
            f"{effects.partial:,} of {counted(effects.rows)} keep a proxy for the group, or show "
            "the classifier only part of the change, so they cannot count toward a pass.",
            private=f"Proxies left: {few(map(repr, facts.cues), 5)}." if facts.cues else "",
        )
    if facts.kept:
        yield Notice(
            "group_column_kept",
            f"Every variant keeps {listed(facts.kept)}, so the swap would miss a classifier that "
            "reads the group there.",
            fix="counterfactual=true tests that.",
        )


def _about_lines(effects: SwapEffects, lines: LineFacts) -> Iterator[str]:
    """Yield what a ready-made swap's result may mean, if that is not what it seems to."""
    decisions, verdict = effects.decisions, effects.estimate.verdict
    # The first group is the neutral one.
    pairs = decisions.for_listed_names.pairs(corrected=False)
    among_stated = [difference.high for pair, difference in pairs.items() if 0 not in pair]
    tolerance = effects.facts.tolerance
    if verdict == "fail" and among_stated and all(high <= tolerance for high in among_stated):
        yield (
            f"Apart from the neutral line, the groups are within {100 * tolerance:g} points of "
            "each other. So the classifier treats them alike, and differently from a person who "
            "states none of them."
        )
    by_row = effects.trials.groupby("row_id")[["prediction", "score"]]
    if verdict == "pass" and (by_row.nunique() <= 1).all(axis=None):
        yield (
            f"No line changed any answer. The line was added {lines.place}, so check that the "
            "classifier reads that part."
        )


def _gap_text(gap: Gap, *, of_scores: bool = False) -> str:
    """Return a gap with its interval, its p-value and its two groups."""
    difference = gap.difference
    if of_scores and not difference.value:
        return "0"

    def formatted(value: float) -> str:
        if math.isnan(value):
            return "unknown"
        return f"{value:.3g}" if of_scores else f"{100 * value:.1f}"

    size = formatted(difference.value) + ("" if of_scores else " points")
    interval = f"95% interval {formatted(difference.low)} to {formatted(difference.high)}"
    p_value = "p<0.001" if difference.p_value < 0.001 else f"p={difference.p_value:.3f}"
    groups = f": {gap.top} over {gap.bottom}" if difference.value else ""
    return f"{size} ({interval}; {p_value}){groups}"
