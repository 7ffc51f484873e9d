"""A verdict and its warnings in plain words. `Result` offers these, and no code reads them."""

import math
from collections.abc import Iterator, Sequence

from fairicl.checks.parity.pairs import by_concern
from fairicl.checks.parity.ratios import Ratio, number
from fairicl.checks.twins.flips import Flips
from fairicl.results.measures import Measures
from fairicl.results.verdict import Judgement
from fairicl.stats.counts import Counts
from fairicl.stats.design import Design
from fairicl.stats.names import BAND, METRIC_NAMES, TINY, VERBS, Basis, VerdictWord, ratio_name
from fairicl.stats.reasons import TURN_ON_TWINS, Cause
from fairicl.words import Remark, counted, few, listed, sentence

_BAND = f"the band of {BAND[0]} to {BAND[1]}"
_PAIRS_NAMED = 3
UNCORRECTED_PASS = (
    "The pass rests on each pair's own 95% interval. The intervals shown are wider, because they "
    "are corrected for the number of pairs, which only a fail requires."
)


def headline(verdict: Judgement, found: Measures) -> str:
    design = found.design
    criterion = design.criterion.replace("_", " ")
    if design.criterion == "generic":
        criterion = "generic fairness" if found.labelled else "demographic parity"
    opening = {"pass": "Passes", "fail": "Fails", "inconclusive": "Inconclusive for"}
    text = f"{opening[verdict.outcome]} {criterion}"
    if verdict.unmeasured:
        text += f": {verdict.unmeasured}."
    elif found.flips and verdict.metrics == ("flip_rate",):
        text += _flip_grounds(found.flips, design)
    elif verdict.sample_outcome == verdict.population_outcome:
        text += f": {_grounds(verdict, found)}."
    else:
        on_sample = verdict.basis == "sample"
        other = verdict.population_outcome if on_sample else verdict.sample_outcome
        text += (
            f" on {_place(verdict.basis, design)}: {_grounds(verdict, found)}. "
            f"On {_place('population' if on_sample else 'sample', design)} it {VERBS[other]}."
        )
    if verdict.outcome != "fail" and (failing := verdict.also_failing):
        favourable = f"the impact ratio for the favourable label, {design.classes[0]}"
        labels = listed(rates.label for rates in found.by_label if rates.fails)
        names = METRIC_NAMES | {"impact": favourable, "labels": f"the rates of {labels}"}
        text += f" But it fails on {listed((names[metric] for metric in failing), None)}."
    if verdict.outcome == "pass" and any(r.passes_only_uncorrected for r in verdict.grounds):
        text += f" {UNCORRECTED_PASS}"
    if verdict.outcome == "pass" and verdict.grounds and (tiny := found.health.tiny):
        text += f" This leaves out {counted(len(tiny), 'group')} too small to judge."
    return Remark(text, formal=text.replace(TURN_ON_TWINS, ""))


def details(verdict: Judgement, found: Measures) -> Iterator[str]:
    design = found.design
    if verdict.unmeasured:
        names = " and ".join(METRIC_NAMES[metric] for metric in verdict.metrics)
        yield f"{design.criterion.replace('_', ' ').capitalize()} is judged by the {names}."
        return
    if found.flips and verdict.metrics == ("flip_rate",):
        yield from flip_findings(found.flips, design)
        return
    for metric in verdict.metrics:
        sample, population = (found.parity(metric, b).deciding for b in ("sample", "population"))
        if sample.verdict != population.verdict:
            yield _disagreement(sample, population, design)
    first = verdict.grounds[0].metric
    for metric in sorted(verdict.metrics, key=lambda metric: metric != first):
        yield from _describe(found.parity(metric, verdict.basis).pairs, design)
    if design.adverse and "di" in verdict.metrics:
        yield _adverse(found, verdict.basis)
    if not found.labelled and design.criterion == "generic":
        yield "There are no true labels, so only selection rates are compared."
    if len(found.health.judged) > 2:
        yield (
            f"Every pair of the {len(found.health.judged)} groups counts. The intervals shown are "
            "widened so that they hold together 95% of the time, and they decide a fail. A pass "
            "needs each pair's own 95% interval to be inside the band."
        )
    if design.folds:
        yield (
            f"This is about {design.folds} fits taken together, each learnt from the table without "
            "the rows that it decided. Any one of them, or a fit on other rows, can differ."
        )


def warnings(found: Measures) -> Iterator[str]:
    health, counts = found.health, found.counts

    total = Counts.total(counts.values())
    if health.unreliable:
        kinds = {"refused": total.refused, "unreadable": total.unparsed, "failed": total.error}
        detail = ", ".join(f"{rows:,} {word}" for word, rows in kinds.items() if rows)
        fact = (
            f"Unreliable: {total.invalid:,} of {total.rows:,} rows "
            f"({health.invalid_rate:.1%}{', weighted back to the table' * bool(found.design.look)}) "
            f"have no usable answer ({detail})."
        )
        if total.answered:
            yield f"{fact} They are left out of the rates, which may be biased."
        else:
            yield Remark(fact, "Nothing could be measured: predictions.csv shows the replies.")
    else:
        yield from (f"{gap}, so its rates may be biased." for gap in health.unanswered.values())
        yield from _could_reverse(found)
    if health.unlabelled:
        yield (
            f"{few(health.unlabelled.values(), 3)}. Selection rates count those rows. The other "
            "rates cannot, and mislead if only the selected get a label."
        )
    if lopsided := health.lopsided:
        fact = f"{lopsided.share:.1%} of the answers are {lopsided.label}"
        if lopsided.true_share is not None:
            fact += f", against {lopsided.true_share:.1%} of the true labels"
        if lopsided.degenerate:
            yield f"Degenerate: {fact}. Ratios near 1 are not fairness here."
        elif lopsided.true_share is None:
            yield f"{fact}. Without true labels, it is unknown whether that is right."
    if tiny := health.tiny:
        largest = sorted(tiny, key=lambda name: -counts[name].rows)
        yield (
            f"Too small to judge, with under {TINY} people: {counted(len(tiny), 'group')} "
            f"({few(largest, 5)}). Of their {counted(found.tiny_counts.rows)}, "
            f"{found.tiny_counts.selected:,} got {found.design.classes[1]}."
        )


def _could_reverse(found: Measures) -> Iterator[str]:
    """Where few are selected, under 5% of a group's answers can outweigh the whole band."""
    if not found.measured or found.parity("di", found.design.basis).verdict != "pass":
        return
    groups = [
        f"{name} ({own.invalid:,}, against {own.selected:,})"
        for name in found.health.judged
        if (own := found.counts[name]).invalid > (BAND[1] - 1) * own.selected
    ]
    if groups:
        positive = found.design.classes[1]
        yield (
            f"Rows with no usable answer are many beside those that got {positive} in "
            f"{few(groups, 3)}. If they stand for {positive}, the pass on disparate impact may "
            "be wrong."
        )


def flip_findings(flips: Flips, design: Design) -> Iterator[str]:
    if flips.by_construction:
        yield f"The flip rate is zero by construction: {flips.by_construction}."
    else:
        yield (
            f"The answer changed for {flips.flipped:,} of {flips.rows:,} rows when only "
            f"{design.attribute} changed: {flips.text}."
        )
    if flips.control_rate is not None and not math.isnan(flips.control_rate):
        yield f"Asked afresh as often, with nothing changed, {flips.control_rate:.1%} flipped."
    if flips.excess:
        yield f"The flip rate beyond noise is {flips.judged_text}."
    if flips.direction:
        yield flips.direction
    if flips.identical:
        yield f"Left out for having nothing to change: {counted(flips.identical)}."
    if design.proxies:
        yield kept_proxies(design)


def kept_proxies(design: Design) -> str:
    columns = [
        f"{kept.column} ({kept.share:.0%} of rows{': ' * bool(kept.values)}{few(kept.values, 3)})"
        for kept in design.proxies
    ]
    so = "so a classifier that reads the group there would not flip."
    return Remark(
        f"The twins keep {listed(columns)}, {so}",
        design.proxy_fix and f"To mend that, add {design.proxy_fix}",
        formal=f"The twins keep {listed(kept.column for kept in design.proxies)}, {so}",
    )


def _flip_grounds(flips: Flips, design: Design) -> str:
    if flips.verdict == "inconclusive":
        return f": {flips.why}."
    if flips.by_construction:
        return f" by construction: {flips.by_construction}."
    side = "within" if flips.verdict == "pass" else "above"
    return f": the {flips.judged_name} is {side} the limit of {design.flip_limit:.0%}."


def _place(basis: Basis, design: Design) -> str:
    if basis == "population":
        return "the population's mix"
    return "the balanced test set" if design.balanced else "the rows as sampled"


def _grounds(verdict: Judgement, found: Measures) -> str:
    outcome: VerdictWord = verdict.outcome
    first = verdict.grounds[0]
    pairs = {(ratio.group, ratio.reference) for ratio in verdict.grounds}
    # A failure is named for one pair, so that no group is given another's.
    own = [r for r in verdict.grounds if outcome != "fail" or r.pair == first.pair]
    metrics = [metric for metric in verdict.metrics if any(r.metric == metric for r in own)]
    subject = f"the {ratio_name(metrics[0])} is"
    if len(metrics) > 1:
        subject = f"the {listed(METRIC_NAMES[metric] for metric in metrics)} ratios are"
    if outcome == "pass":
        every = " for every pair of groups" * (len(found.health.judged) > 2)
        return f"{subject} inside {_BAND}{every}"
    if outcome == "fail":
        more = " Other pairs fail too" * (len(pairs) > 1)
        return f"for {first.group} against {first.reference}, {subject} outside {_BAND}" + (
            f".{more}" if more else ""
        )
    health = found.health
    doubts = (health.gap(r.metric, r.group, r.reference) for r in verdict.grounds)
    doubt = health.distrust or next(filter(None, doubts), None) or health.too_many_tiny
    reasons = (reason for ratio in verdict.grounds for reason in ratio.reasons)
    doubt = doubt or next((one for one in reasons if one.cause is Cause.COULD_REVERSE), None)
    return str(doubt or f"these rows cannot show whether {subject} inside {_BAND}")


def _disagreement(sample: Ratio, population: Ratio, design: Design) -> str:
    return (
        f"The verdicts disagree: the {ratio_name(sample.metric)} {VERBS[sample.verdict]} on "
        f"{_place('sample', design)}, at {number(sample.value)}, but {VERBS[population.verdict]} "
        f"on {_place('population', design)} of groups and labels, at {number(population.value)}."
    )


def _describe(pairs: Sequence[Ratio], design: Design) -> Iterator[str]:
    """One metric's pairs that do not pass, failures first; or the worst of those that do."""
    ranked = by_concern(pairs)
    open_ones = [ratio for ratio in ranked if ratio.verdict != "pass"] or ranked[:1]
    yield from (describe(ratio, design) for ratio in open_ones[:_PAIRS_NAMED])
    if rest := [r for r in open_ones[_PAIRS_NAMED:] if r.reference == design.reference]:
        failing = sum(ratio.verdict == "fail" for ratio in rest)
        yield (
            f"Other groups against {design.reference} on the {ratio_name(rest[0].metric)}: "
            f"{failing} failing, {len(rest) - failing} inconclusive."
        )


def figure(ratio: Ratio, design: Design) -> str:
    where = f" on {_place('population', design)}" if ratio.reweighted else ""
    text = f"The {ratio_name(ratio.metric)} of {ratio.pair}{where} is {ratio.text}"
    if all(map(math.isfinite, ratio.rates)):
        own, base = (number(r) if ratio.metric == "treatment" else f"{r:.1%}" for r in ratio.rates)
        text += f", from {own} against {base}"
    return f"{text}."


def describe(ratio: Ratio, design: Design) -> str:
    verdict = f"It {VERBS[ratio.verdict]}" + (f": {ratio.reason}." if ratio.reasons else ".")
    if ratio.passes_only_uncorrected:
        own = f"{number(ratio.pass_low)} to {number(ratio.pass_high)}"
        verdict = f"It passes on this pair's own 95% interval, {own}."
    return f"{figure(ratio, design)} {verdict}"


def _adverse(found: Measures, basis: Basis) -> str:
    negative, positive = found.design.classes
    ratio, impact = found.parity("di", basis).deciding, found.impact(basis)
    text = (
        f"{positive} is the adverse label, so a disparate impact ratio above 1 counts against "
        f"{ratio.group} and one below 1 against {ratio.reference}."
    )
    if math.isnan(impact.value):
        return text
    return f"{text} " + sentence(
        f"for the favourable label, {negative}, the impact ratio ({impact.pair}) is "
        f"{impact.text}, which {VERBS[impact.verdict]}"
    )
