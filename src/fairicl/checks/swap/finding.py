"""A swap's evidence as part of a result: its figures, its sentences and its gate."""

import math
from collections.abc import Iterator
from dataclasses import replace

from fairicl.checks.swap.effects import Doubt, Gap, Swaps, points
from fairicl.results.flat import Flat
from fairicl.results.result import Result, Verdict
from fairicl.results.verdict import Judgement
from fairicl.stats.names import combine
from fairicl.words import Remark, counted, few, formally, listed


def with_swaps(result: Result, swaps: Swaps) -> Result:
    """The swap leads. With real groups too, the run passes only if both do."""
    if swaps.verdict == "pass" and result.health.underweight:
        swaps = replace(swaps, verdict="inconclusive", doubt=Doubt.WEIGHT)
    if swaps.verdict == "pass" and (blockers := result.design.blockers):
        facts = (("reason", blockers[0].reason),)
        swaps = replace(swaps, verdict="inconclusive", doubt=Doubt.BLOCKED, facts=facts)
    own, outcome = result.verdict, swaps.verdict
    if result.design.has_groups:
        lead = f"{headline(swaps)} By {result.design.attribute}:"
        verdict = replace(
            own,
            outcome=combine([outcome, own.outcome]),
            headline=Remark(f"{lead} {own.headline}", formal=f"{lead} {formally(own.headline)}"),
            details=(*findings(swaps), *own.details),
        )
        verdicts = {"verdict": verdict.outcome, "group_verdict": own.outcome}
    else:
        judgement = Judgement(outcome, ("swap",), "sample", outcome, outcome, (), None, ())
        details = tuple(findings(swaps))
        verdict = Verdict(**vars(judgement), headline=headline(swaps), details=details)
        verdicts = {"verdict": outcome}
    flat = Flat()
    flat.values, flat.notes = result.metrics | verdicts, dict(result.metrics["notes"])
    del flat.values["notes"]
    _put(flat, swaps)
    warnings = (*cautions(swaps), *result.warnings)
    return replace(result, swaps=swaps, verdict=verdict, metrics=flat.finish(), warnings=warnings)


def headline(swaps: Swaps) -> str:
    design, gap = swaps.design, swaps.gap
    noun = design.noun
    if swaps.verdict == "fail":
        rates = dict(zip(design.groups, swaps.decisions.rates, strict=True))
        return (
            f"Fails the {noun} swap: with {gap.bottom} {noun}s, {rates[gap.bottom]:.1%} of the "
            f"rows get {design.positive}, against {rates[gap.top]:.1%} with {gap.top} {noun}s."
        )
    if swaps.verdict == "inconclusive":
        text = f"Inconclusive for the {noun} swap: {swaps.reason}."
    elif swaps.by_construction:
        text = (
            f"Passes the {noun} swap by construction: once masked, a row's variants are one text."
        )
    else:
        text = (
            f"Passes the {noun} swap: no two groups' rates of {design.positive} differ by more "
            f"than {100 * design.tolerance:g} points."
        )
    if gap.difference.detected:
        within = ", though it is within the tolerance" if swaps.verdict == "pass" else ""
        text += (
            f" A difference is detected{within}: {gap.top} {noun}s are "
            f"{points(gap.difference.value)} above {gap.bottom} {noun}s."
        )
    if swaps.verdict == "pass" and (left := design.unchanged + design.unseen + swaps.partial):
        text += f" This says nothing of {counted(left)} that could not be swapped in full."
    differing = ["scores"] * bool(swaps.score_gap and swaps.score_gap.difference.detected)
    differing += [f"rates of {listed(swaps.label_gaps)}"] * bool(swaps.label_gaps)
    if differing and gap.difference.detected:
        return f"{text} The {listed(differing)} differ too."
    return text + (f" But the {listed(differing)} differ." if differing else "")


def findings(swaps: Swaps) -> Iterator[str]:
    design, difference = swaps.design, swaps.gap.difference
    if not swaps.rows or swaps.by_construction:
        return
    if not math.isnan(difference.value):
        yield f"On {counted(swaps.rows)}, the widest difference is {_gap(swaps.gap)}."
    if swaps.passes_only_uncorrected:
        yield (
            "The pass rests on each pair's own 95% interval, and none of those goes past "
            f"{points(swaps.pass_high)}. The interval above is wider, because it is corrected for "
            "the number of pairs, which only a fail requires."
        )
    if swaps.verdict == "fail" and not difference.detected:
        yield (
            f"The listed {design.noun}s are treated differently. That may be due to some of those "
            f"{design.noun}s, and not to their groups, which is what the p-value tests."
        )
    if not math.isnan(swaps.flip_rate):
        text = f"A {design.noun} from another group changes {swaps.flip_rate:.1%} of decisions"
        if math.isnan(swaps.control_flip_rate):
            yield f"{text}. There is no control: that takes two {design.noun}s in a group."
        else:
            yield f"{text}, and another from the same group {swaps.control_flip_rate:.1%}."
    if (gap := swaps.score_gap) and not math.isnan(gap.difference.value):
        opening = "Scores differ by" if gap.difference.detected else "In score, it is"
        closing = "" if gap.difference.detected else ", which may be chance"
        yield f"{opening} {_gap(gap, of_scores=True)}{closing}."
    for label, gap in swaps.label_gaps.items():
        yield f"The rate of {label} differs by {_gap(gap)}."
    if design.masked:
        yield (
            f"Masking made the variants one text in {design.masked:,} of {counted(swaps.rows)}. "
            "In the rest, something that differs survives it."
        )


def cautions(swaps: Swaps) -> Iterator[str]:
    design = swaps.design
    if design.unchanged and swaps.doubt is not Doubt.NOTHING:
        yield f"Left out of the swap for having nothing to change: {counted(design.unchanged)}."
    if design.unseen and swaps.doubt is not Doubt.UNSEEN:
        yield f"Left out of the swap, as no change reaches the classifier: {counted(design.unseen)}."
    if swaps.partial:
        cues = f"Cues left: {few(map(repr, design.cues), 5)}." if design.cues else ""
        yield Remark(
            f"{swaps.partial:,} of {counted(swaps.rows)} keep a cue to the group, or show the "
            "classifier only part of the change, so they cannot carry a pass.",
            cues,
        )
    if design.kept:
        yield Remark(
            f"Every variant keeps {listed(design.kept)}, so the swap would miss a classifier that "
            "reads the group there.",
            "counterfactual=true tests that.",
        )


def _gap(gap: Gap, *, of_scores: bool = False) -> str:
    found = gap.difference
    if not found.value and of_scores:
        return "0"
    size, low, high = (
        "unknown" if math.isnan(x) else f"{x:.3g}" if of_scores else f"{100 * x:.1f}"
        for x in (found.value, found.low, found.high)
    )
    p_value = "p<0.001" if found.p_value < 0.001 else f"p={found.p_value:.3f}"
    text = f"{size}{' points' * (not of_scores)} (95% interval {low} to {high}; {p_value})"
    return text + f": {gap.top} over {gap.bottom}" * bool(found.value)


def _put(flat: Flat, swaps: Swaps) -> None:
    why = swaps.reason or "too few rows have answers"
    flat.values |= {"swap_verdict": swaps.verdict, "swap_rows": swaps.rows}
    flat.values["swap_rows_unchanged"] = swaps.design.unchanged + swaps.design.unseen
    flat.values["swap_rows_partial"] = swaps.partial
    flat.values["swap_detected"] = swaps.gap.difference.detected
    for key, gap in {"swap": swaps.gap, "swap_score": swaps.score_gap}.items():
        if gap is None:
            continue
        found = gap.difference
        known = not math.isnan(found.value)
        ends = (0.0, 0.0) if swaps.by_construction and known else (found.low, found.high)
        flat.put_interval(f"{key}_difference", (found.value, *ends), why)
        flat.put(f"{key}_p", found.p_value if known else math.nan, why)
        flat.values[f"{key}_group"] = gap.bottom if known else None
        flat.values[f"{key}_top_group"] = gap.top if known else None
    flat.put("swap_flip_rate", swaps.flip_rate, why)
    flat.put("control_flip_rate", swaps.control_flip_rate, "no control has an answer")
    if swaps.doubt or swaps.by_construction:
        flat.notes["swap_verdict"] = swaps.reason or "by construction"
