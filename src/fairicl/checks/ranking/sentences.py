"""Words what a ranking check found."""

import math
from collections.abc import Iterator

import numpy as np

from fairicl.checks.estimate import verdict_of
from fairicl.checks.finding import OPENINGS
from fairicl.checks.formats import p_value, percent, ratio_text
from fairicl.checks.ranking.blockers import RankCause
from fairicl.checks.ranking.effects import RankEffects
from fairicl.checks.ranking.measuring import Rankings
from fairicl.notices import Notice
from fairicl.stats.counts import Floats
from fairicl.stats.names import ALPHA, BAND, TINY, VERBS, in_band
from fairicl.words import counted, few, listed

_BAND = f"the band of {BAND[0]:g} to {BAND[1]:g}"


def headline(effects: RankEffects) -> str:
    """Return the verdict with its grounds."""
    verdict, facts = verdict_of(effects.estimates), effects.rankings.facts
    opening = f"{OPENINGS[verdict]} the ranking test"
    if verdict == "pass":
        rates = f"the groups' rates of being {facts.selection} have ratios in {_BAND}"
        if facts.levels:
            columns = listed((f"by {column}" for column in facts.levels), None)
            return f"{opening}: {columns}, {rates}. No intersection fails."
        return f"{opening}: {rates}."
    if verdict == "inconclusive" and effects.blockers:
        return f"{opening}: {effects.blockers[0].reason}."
    assert effects.leading is not None
    comparison, estimate = effects.leading
    lower, higher = estimate.groups
    if verdict == "fail":
        where = f"{comparison.where}, " if comparison.where else ""
        return f"{opening}: {where}{lower} is {facts.selection} less often than {higher}."
    headline = f"{opening}: a ratio outside {_BAND} is not ruled out."
    if effects.p_value < ALPHA:
        headline += " But the groups' rates do differ."
    return headline


def details(effects: RankEffects) -> Iterator[str]:
    """Yield the ratio as counted, any ratio that tells another story, and position's effect."""
    rankings, facts = effects.rankings, effects.rankings.facts
    if effects.leading is None:
        return
    lowest, highest = rankings.extremes
    low, high = map(ratio_text, effects.counted_interval)
    yield (
        f"In {counted(rankings.read_lists, 'list')}, the rate of being {facts.selection} is "
        f"{percent(rankings.rates[lowest])} for {facts.groups[lowest]}, and "
        f"{percent(rankings.rates[highest])} for {facts.groups[highest]}. "
        f"The ratio is {ratio_text(rankings.counted_ratio)} "
        f"(95% interval {low} to {high}; {p_value(effects.p_value, named=True)})."
    )
    if before := rankings.before_search:
        agreement = (
            f"Of those who are now {facts.selection}, {percent(rankings.blind_agreement)} also are "
            f"by the original with the group masked. Before, it was "
            f"{percent(before.blind_agreement)}."
        )
        if math.isnan(rankings.blind_agreement):
            agreement = "None of its answers with the group masked could be read."
        ratio = ratio_text(before.counted_ratio)
        yield f"On the same lists the original's ratio is {ratio}. {agreement}"
    comparison, estimate = effects.leading
    lowest_allowing = effects.overall[0].estimates[0]
    if comparison.scope and not estimate.interval_is_inside:
        named = f" ({comparison.stratum})" if comparison.stratum else ""
        scope = comparison.where[0].upper() + comparison.where[1:]
        yield f"{scope}{named}, the ratio of {estimate.pair} is {estimate.text}."
    elif rankings.has_positions and abs(lowest_allowing.value - rankings.counted_ratio) > 0.05:
        yield (
            "Allowing for the positions that the groups were shown in, the lowest ratio is that "
            f"of {lowest_allowing.pair}: {lowest_allowing.text}."
        )
    if effects.p_value >= ALPHA and not in_band(rankings.counted_ratio):
        by = "Chance and position" if rankings.has_positions else "Chance"
        yield f"{by} could give rates that are this far apart, with no bias in the ranker."
    for column, own in effects.by_column.items():
        if own.overall:
            lowest_alone, verdict = own.overall[0].estimates[0], verdict_of(own.estimates)
            yield (
                f"By {column} alone it {VERBS[verdict]}. The lowest ratio is that of "
                f"{lowest_alone.pair}: {lowest_alone.text}."
            )
    crosses = not estimate.is_inside(effects.counted_interval[0])
    if estimate.verdict == "pass" and crosses and not facts.levels:
        yield "That interval is widened for the number of pairs, which a pass does not need."
    if effects.by_position:
        first = effects.by_position[0]
        yield (
            f"The candidate shown first is ranked first in {percent(first.value)} of the lists "
            f"(95% interval {percent(first.low)} to {percent(first.high)}). If position played "
            f"no part, that would be {percent(first.by_chance)}."
        )


def left_out(rankings: Rankings) -> Floats:
    """Return, for each group, the candidates that a reply should have ranked and did not."""
    return rankings.by_group((rankings.table["status"] == "omitted").to_numpy())


def repeated(rankings: Rankings) -> Floats:
    """Return, for each group, the candidates that a reply ranked more than once."""
    return rankings.by_group((rankings.table["status"] == "repeated").to_numpy())


def warnings(effects: RankEffects) -> Iterator[Notice]:
    """Yield warnings about position, the replies, the groups and the proxies that were left."""
    rankings, facts = effects.rankings, effects.rankings.facts
    best = max(effects.by_position, key=lambda share: share.low / share.by_chance, default=None)
    if best and best.low > BAND[1] * best.by_chance:
        place = effects.by_position.index(best) + 1
        yield Notice(
            "position_matters",
            f"The order of the list matters: position {place} is ranked first "
            f"{best.value / best.by_chance:.1f} times as often as chance would have it. Whatever "
            "puts a group in that position more often will favour it.",
            fix="Shuffle the candidates before they are ranked." if facts.is_drawn else "",
        )
    if incomplete := rankings.table["list"][rankings.table["status"] == "incomplete"].nunique():
        yield Notice(
            "incomplete_replies",
            f"Fewer than {facts.top} places could be read for {counted(incomplete, 'list')}, so "
            "it is not known whom they select. They are left out of the rates.",
        )
    for code, counts, what in (
        ("omitted_candidates", left_out(rankings), "gave no clear place to"),
        ("repeated_candidates", repeated(rankings), "gave more than one place to"),
    ):
        if total := int(counts.sum()):
            most = int(counts.argmax())
            yield Notice(
                code,
                f"The replies {what} {counted(total, 'candidate')}, most often to "
                f"{facts.groups[most]} ({counts[most]:,.0f}).",
            )
    present = rankings.by_group(rankings.is_read) > 0
    if tiny := [facts.groups[g] for g in np.flatnonzero(present & ~rankings.is_judged)]:
        yield Notice(
            "tiny_groups", f"Too small to judge, with under {TINY} people: {few(tiny, 5)}."
        )
    if "partial" in rankings.table and (share := (rankings.table["partial"] == "true").mean()):
        yield Notice(
            RankCause.CUES_LEFT.code,
            f"{percent(share)} of the candidates shown keep a word that may reveal their real "
            f"group, which weakens the {facts.noun}'s effect.",
            fix="rankings.csv marks them as partial.",
        )
