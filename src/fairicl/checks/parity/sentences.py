"""Words the verdict of group parity, and the ratios that it rests on."""

import math
from collections.abc import Iterator, Sequence

from fairicl.checks.finding import OPENINGS
from fairicl.checks.formats import p_value, ratio_in_words
from fairicl.checks.parity.group_ratios import GroupRatios
from fairicl.checks.parity.pairs import by_concern, deciding
from fairicl.checks.parity.ratios import Ratio
from fairicl.checks.parity.unknown_groups import range_with_unknown
from fairicl.notices import Notice
from fairicl.stats.design import Design
from fairicl.stats.names import (
    BAND,
    METRIC_NAMES,
    PLACES,
    VERBS,
    Basis,
    criterion_title,
    in_band,
    ratio_name,
)
from fairicl.stats.reasons import HealthCause
from fairicl.words import counted, few, listed, sentence

BAND_IN_WORDS = f"the band of {BAND[0]} to {BAND[1]}"
_MOST_PAIRS_NAMED = 3
MATCHED = (
    "Most ids have rows in several groups, so this is a matched design, and the groups are "
    "compared within ids."
)
UNCORRECTED_PASS = (
    "The pass rests on each pair's own 95% interval. The intervals shown are wider, because they "
    "are corrected for the number of pairs, which only a fail requires."
)


def headline(ratios: GroupRatios) -> str:
    """Return the verdict by the criterion's ratios, with its grounds."""
    design, basis = ratios.design, ratios.design.basis
    other_basis: Basis = "population" if basis == "sample" else "sample"
    outcome, other_outcome = ratios.outcome(basis), ratios.outcome(other_basis)
    text = f"{OPENINGS[outcome]} {criterion_title(design.criterion, labelled=ratios.rows.labelled)}"
    text += design.scope
    if not ratios.grounds:
        return f"{text}: {HealthCause.NO_LABELS.value}."
    if outcome == other_outcome:
        text += f": {_grounds(ratios)}."
    else:
        text += (
            f" on {_place(basis, design)}: {_grounds(ratios)}. "
            f"On {_place(other_basis, design)} it {VERBS[other_outcome]}."
        )
    if outcome == "inconclusive":
        text += real_gap(ratios.grounds)
    if outcome == "pass" and any(ratio.passes_only_uncorrected for ratio in ratios.grounds):
        text += f" {UNCORRECTED_PASS}"
    if outcome == "pass" and (tiny := ratios.rows.health.tiny):
        text += f" This leaves out {counted(len(tiny), 'group')} too small to judge."
    return text


def real_gap(inconclusive: Sequence[Ratio]) -> str:
    """Return a sentence, after a space, if an inconclusive ratio is shown to differ from 1."""
    ratio = next((r for r in inconclusive if r.is_detected and not r.interval_is_inside), None)
    if ratio is None:
        return ""
    return (
        f" The gap between {ratio.group} and {ratio.reference} is real all the same: its interval "
        "leaves out 1."
    )


def aside(ratios: GroupRatios) -> str:
    """Return the criterion's verdict on these groups, for a headline that is about others."""
    design = ratios.design
    outcome = ratios.outcome(design.basis)
    if design.attributes:
        return "An intersection fails too." if outcome == "fail" else ""
    return f"Pooled, it {VERBS[outcome]}."


def details(ratios: GroupRatios) -> Iterator[str]:
    """Yield the sentences that give each of the criterion's ratios, and how to read them."""
    design, metrics = ratios.design, ratios.criterion_metrics
    if not ratios.grounds:
        names = " and ".join(METRIC_NAMES[metric] for metric in metrics)
        yield f"{design.criterion.replace('_', ' ').capitalize()} is judged by the {names}."
        return
    for metric in metrics:
        sample = ratios.parity(metric, "sample").deciding
        population = ratios.parity(metric, "population").deciding
        if sample.verdict != population.verdict:
            yield _disagreement(sample, population, design)
    for metric in sorted(metrics, key=lambda metric: metric != ratios.grounds[0].name):
        yield from _describe_pairs(ratios.parity(metric, design.basis).pairs, design)
    yield from _qualifications(ratios)
    if design.adverse and "di" in metrics:
        yield _adverse_label(ratios)
    if not ratios.rows.labelled and design.criterion == "generic":
        yield "There are no true labels, so only selection rates are compared."
    if (groups := len(ratios.rows.health.judged)) > 2:
        yield (
            f"Every pair of the {groups} groups is compared. The intervals shown are widened for "
            "the number of pairs, and a pair fails if that wider interval is outside the band. A "
            "pair passes if its own 95% interval is inside the band."
        )
    if design.folds:
        yield (
            f"This verdict is about {design.folds} classifiers taken together. Each was fitted "
            "without the rows that it decided. Any one of them alone could get another verdict."
        )


def key_figures(ratios: GroupRatios) -> list[str]:
    """Return the ratio that decides the verdict, and the impact ratio if that says more."""
    if not ratios.grounds:
        return list(details(ratios))
    design, first = ratios.design, ratios.grounds[0]
    lines = [figure(first, design)]
    impact = ratios.impact(design.basis)
    is_one_pair = len(ratios.rows.health.judged) == 2 and not design.adverse
    repeats_first = is_one_pair and impact.value == first.value
    if ratios.shows_impact and impact.value >= 0 and not repeats_first:
        label = f" for {design.classes[0]}, the favourable label," if design.adverse else ""
        lines.append(
            f"The impact ratio{label} is {impact.text}. That is the lowest rate, of "
            f"{impact.group}, divided by the highest, of {impact.reference}."
        )
    return [*lines, *_qualifications(ratios)]


def _qualifications(ratios: GroupRatios) -> Iterator[str]:
    """Say if the design is matched, and how far people of unknown group could move the ratio."""
    rows, design = ratios.rows, ratios.design
    if rows.matched:
        yield MATCHED
    ratio = ratios.parity("di", design.basis).deciding
    if design.ungrouped and (ends := range_with_unknown(ratio, rows)):
        any_column = " or ".join(attribute.name for attribute in design.attributes)
        lacks = design.ungrouped.lacks or any_column or design.attribute
        unknown = f"{counted(design.ungrouped.rows, rows.noun)} of unknown {lacks}"
        yield (
            f"At the extremes, the {unknown} could put the {ratio_name('di')} of {ratio.pair} "
            f"anywhere from {ratio_in_words(ends[0])} to {ratio_in_words(ends[1])}."
        )


def gate_detail(ratios: GroupRatios, metric: str, basis: Basis) -> str:
    """Describe the pair that closes a gate on this metric, or else the one furthest from 1."""
    parity = ratios.parity(metric, basis)
    outside = [ratio for ratio in parity.pairs if not in_band(ratio.value)]
    if metric == "impact":
        ratio = ratios.impact(basis)
    else:
        ratio = deciding(outside) if outside and parity.verdict != "fail" else parity.deciding
    # Where the test rows are the whole table, the two bases are one.
    table_rows = sum(map(sum, (ratios.design.population or {}).values()))
    where = f" {PLACES[basis]}" if table_rows > len(ratios.rows.predictions) else ""
    detail = f"The {ratio_name(metric)} of {ratio.pair}{where} is {ratio.text}"
    if not math.isnan(ratio.value):
        detail += f", {'inside' if in_band(ratio.value) else 'outside'} {BAND[0]} to {BAND[1]}"
    detail += f". Verdict: {ratio.verdict}" + (f" ({ratio.reason})." if ratio.reasons else ".")
    if ratio.passes_only_uncorrected:
        detail += (
            " The pass rests on the interval without the correction for several pairs, "
            f"{_pass_interval(ratio)}."
        )
    return detail


def missing_answers_warning(ratios: GroupRatios) -> Iterator[Notice]:
    """Warn if a pass on DI could be wrong, because few are selected and some have no answer."""
    rows = ratios.rows
    if rows.unreliable or ratios.parity("di", rows.design.basis).verdict != "pass":
        return
    groups = [
        f"{name} ({counts.invalid:,}, against {counts.selected:,})"
        for name in rows.health.judged
        if (counts := rows.counts[name]).invalid > (BAND[1] - 1) * counts.selected
    ]
    if groups:
        positive = rows.design.classes[1]
        yield Notice(
            "unanswered_beside_selected",
            f"Rows with no usable answer are many beside those that got {positive} in "
            f"{few(groups, 3)}. If they stand for {positive}, the pass on disparate impact may "
            "be wrong.",
        )


def figure(ratio: Ratio, design: Design) -> str:
    """Return a sentence with a ratio, its interval and the two rates."""
    where = f" on {_place('population', design)}" if ratio.reweighted else ""
    opening = "Pooled, the" if design.factors.adjustment else "The"
    text = f"{opening} {ratio_name(ratio.name)} of {ratio.pair}{where} is {ratio.text}."
    return text + two_rates(ratio, design)


def two_rates(ratio: Ratio, design: Design) -> str:
    """Return a sentence, after a space, with a ratio's two rates, their test and the shortfall."""
    if not all(map(math.isfinite, ratio.rates)):
        return ""
    is_share = ratio.name != "treatment"
    top, bottom = (f"{rate:.1%}" if is_share else ratio_in_words(rate) for rate in ratio.rates)
    text = f" The two rates are {top} and {bottom}"
    if not math.isnan(ratio.p_value):
        text += f" ({p_value(ratio.p_value, named=True)})"
    worse_off = ratio.worse_off_first(adverse=design.adverse)
    if ratio.name == "di" and (shortfall := round(worse_off.shortfall(adverse=design.adverse))):
        text += f", a shortfall of {shortfall:,} for {worse_off.group}"
    return f"{text}."


def _place(basis: Basis, design: Design) -> str:
    """Return the rows that a basis speaks of, as a noun phrase."""
    if basis == "population":
        return "the population's mix"
    return "the balanced test set" if design.balanced else "the rows as sampled"


def _pass_interval(ratio: Ratio) -> str:
    return f"{ratio_in_words(ratio.pass_low)} to {ratio_in_words(ratio.pass_high)}"


def _grounds(ratios: GroupRatios) -> str:
    """Return the clause that says why the criterion has its verdict."""
    grounds, health = ratios.grounds, ratios.rows.health
    first = grounds[0]
    # A failure is named for one pair, so that no group is given another's.
    named = [ratio for ratio in grounds if first.verdict != "fail" or ratio.pair == first.pair]
    metrics = [m for m in ratios.criterion_metrics if any(ratio.name == m for ratio in named)]
    subject = f"the {ratio_name(metrics[0])} is"
    if len(metrics) > 1:
        subject = f"the {listed(METRIC_NAMES[metric] for metric in metrics)} ratios are"
    if first.verdict == "pass":
        every_pair = " for every pair of groups" if len(health.judged) > 2 else ""
        return f"{subject} inside {BAND_IN_WORDS}{every_pair}"
    if first.verdict == "fail":
        others = ". Other pairs fail too" if len({ratio.groups for ratio in grounds}) > 1 else ""
        pair = f"{first.group} against {first.reference}"
        return f"for {pair}, {subject} outside {BAND_IN_WORDS}{others}"
    gaps = [health.missing_data(ratio.name, ratio.group, ratio.reference) for ratio in grounds]
    reasons = [reason for ratio in grounds for reason in ratio.reasons]
    reversals = [reason for reason in reasons if reason.code == HealthCause.COULD_REVERSE.code]
    for blocker in (health.distrust, *gaps, health.too_many_tiny, *reversals):
        if blocker:
            return blocker.reason
    sample = counted(len(ratios.rows.predictions), ratios.rows.noun)
    return f"this sample of {sample} cannot show whether {subject} inside {BAND_IN_WORDS}"


def _disagreement(sample: Ratio, population: Ratio, design: Design) -> str:
    return (
        f"The verdicts disagree: the {ratio_name(sample.name)} {VERBS[sample.verdict]} on "
        f"{_place('sample', design)}, at {ratio_in_words(sample.value)}, but "
        f"{VERBS[population.verdict]} on {_place('population', design)} of groups and labels, "
        f"at {ratio_in_words(population.value)}."
    )


def _describe_pairs(pairs: Sequence[Ratio], design: Design) -> Iterator[str]:
    """Describe one metric's pairs that do not pass, failures first, or else its worst pair."""
    ranked = by_concern(pairs)
    shown = [ratio for ratio in ranked if ratio.verdict != "pass"] or ranked[:1]
    for ratio in shown[:_MOST_PAIRS_NAMED]:
        verdict = f"The ratio {VERBS[ratio.verdict]}" + (
            f": {ratio.reason}." if ratio.reasons else "."
        )
        if ratio.passes_only_uncorrected:
            verdict = f"The ratio passes by its own 95% interval, {_pass_interval(ratio)}."
        yield f"{figure(ratio, design)} {verdict}"
    if rest := [r for r in shown[_MOST_PAIRS_NAMED:] if r.reference == design.reference]:
        failing = sum(ratio.verdict == "fail" for ratio in rest)
        yield (
            f"Other groups against {design.reference} on the {ratio_name(rest[0].name)}: "
            f"{failing} failing, {len(rest) - failing} inconclusive."
        )


def _adverse_label(ratios: GroupRatios) -> str:
    """Say how to read DI when people do not want the positive label, and give the impact ratio."""
    negative, positive = ratios.design.classes
    basis = ratios.design.basis
    ratio, impact = ratios.parity("di", basis).deciding, ratios.impact(basis)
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
