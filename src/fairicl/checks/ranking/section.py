"""Lays a ranking's figures out as sections of a report."""

import math
from collections.abc import Iterator

import numpy as np

from fairicl.checks.estimate import Estimate
from fairicl.checks.formats import NOTHING, percent, ratio_text
from fairicl.checks.ranking.effects import RankEffects
from fairicl.checks.ranking.sentences import left_out, repeated
from fairicl.checks.section import Block, Paragraph, Plot, PlotPanel, PlotRow, Section, Tile
from fairicl.checks.sheets import Cell, Sheet
from fairicl.stats.names import BAND
from fairicl.words import listed

_MOST_STRATA_SHOWN = 20
_MOST_STRATA_IN_BRIEF = 6


def ranking_sections(effects: RankEffects) -> Iterator[Section]:
    """Yield the groups' rates and ratios, and then the effect of position if it is known."""
    rankings, facts = effects.rankings, effects.rankings.facts
    blocks: list[Block] = []
    brief, tiles = [], []
    if effects.overall:
        sheet = _groups_sheet(effects)
        in_strata = list(_strata_plot(effects))
        blocks = [*_ratios_plot(effects), sheet, *in_strata]
        brief = [sheet, *([_strata_sheet(effects)] if in_strata else ())]
        tiles = [Tile("Lowest ratio", ratio_text(rankings.counted_ratio), "as counted")]
    limits = []
    if facts.noun:
        limits.append(
            f"The test covers only the {facts.noun}s that were used. It does not show how real "
            "groups fare, and is no bias audit under New York City's Local Law 144."
        )
    elif not rankings.has_positions:
        limits.append("The order in which the candidates were shown is not known.")
    title = f"Who is {facts.selection}"
    method = list(_method(effects))
    yield Section("ranking", title, blocks, brief=brief, tiles=tiles, method=method, limits=limits)
    if effects.by_position:
        first = effects.by_position[0]
        aside = f"of lists, against {percent(first.by_chance)} by chance"
        tile = Tile("Won by the first shown", percent(first.value), aside)
        yield Section("position", "Position", _position_plot(effects), brief=[], tiles=[tile])


def _lowest_first(effects: RankEffects) -> list[int]:
    """Return the groups that were in a list which was read, in the order of their rates."""
    rates = effects.rankings.rates
    return [group for group in np.argsort(rates, kind="stable").tolist() if rates[group] >= 0]


def _ratios_plot(effects: RankEffects) -> Iterator[Block]:
    """Yield a plot of each group's ratio to the group with the highest rate."""
    rankings, panels = effects.rankings, []
    for compared in effects.overall:
        comparison = compared.comparison
        highest = comparison.groups[int(comparison.pairs[1][-1])]
        rows = [
            PlotRow.of(estimate, estimate.groups[0])
            for estimate in effects.with_verdicts(compared)
            if estimate.groups[1] == highest
        ]
        panels.append(PlotPanel(rows, f"Against {highest}", comparison.where))
    allowing = ", allowing for position" if rankings.has_positions else ""
    yield Paragraph(
        f"A dot is a group's rate of being {rankings.facts.selection}, divided by the highest "
        f"group's{allowing}. Each line is a 95% interval, widened for the number of pairs of "
        "groups. A pair fails if that interval is wholly outside the green band, and passes if its "
        "own, narrower interval is inside.",
        "lead",
    )
    yield Plot(panels, "ratio", BAND, axis_title="Ratio to the highest group's rate")


def _lowest_in_strata(effects: RankEffects) -> list[tuple[str, Estimate]]:
    """Return each stratum with the ratio that is surest to be low in it, the lowest first."""
    ratios: dict[str, list[Estimate]] = {}
    for comparison, estimates in effects.strata:
        ratios.setdefault(comparison.stratum, []).extend(estimates)
    lowest = [(stratum, min(own, key=lambda e: e.high)) for stratum, own in ratios.items()]
    return sorted(lowest, key=lambda line: line[1].high)


def _strata_sheet(effects: RankEffects) -> Sheet:
    """Return the first few of those ratios as a table, for the terminal."""
    lowest, by = _lowest_in_strata(effects), effects.rankings.facts.by or "list"
    rows = [
        [
            *map(Cell, (stratum, ratio.pair, ratio_text(ratio.value), ratio.interval_text)),
            Cell(ratio.verdict, tone=ratio.verdict),
        ]
        for stratum, ratio in lowest[:_MOST_STRATA_IN_BRIEF]
    ]
    columns = [by.capitalize(), "Groups", "Ratio", "95% interval", "Verdict"]
    notes = [f"These are the lowest of {len(lowest):,}."] if len(lowest) > len(rows) else []
    return Sheet(f"The lowest ratio within each {by}", columns, rows, labels=2, notes=notes)


def _strata_plot(effects: RankEffects) -> Iterator[Block]:
    """Yield a plot of the lowest ratio within each of the strata where that is surest to be low."""
    if not effects.strata:
        return
    lowest = _lowest_in_strata(effects)
    rows = [
        PlotRow.of(estimate, stratum, aside=estimate.pair)
        for stratum, estimate in lowest[:_MOST_STRATA_SHOWN]
    ]
    yield Paragraph(
        f"The groups were also compared {effects.strata[0].comparison.scope} at a time, for "
        f"{len(lowest):,} of them. These need not pass, but a failure in one fails the test.",
        "lead",
    )
    yield Plot([PlotPanel(rows)], "ratio", BAND, axis_title="Lowest ratio between two groups")


def _groups_sheet(effects: RankEffects) -> Sheet:
    """Return each group's counts and rate, the lowest rate first."""
    rankings, facts = effects.rankings, effects.rankings.facts
    shown, selections = rankings.by_group(rankings.is_read), rankings.by_group(rankings.selected)
    low, high = rankings.rate_bounds(effects.look)
    highest = rankings.rates[rankings.extremes[1]]
    faults = {"Omitted": left_out(rankings), "Repeated": repeated(rankings)}
    faults = {title: counts for title, counts in faults.items() if counts.any()}
    rows = []
    for group in _lowest_first(effects):
        rate = rankings.rates[group]
        digits = 0 if math.isclose(selections[group], round(selections[group])) else 1
        texts = [facts.groups[group], f"{shown[group]:,.0f}", f"{selections[group]:,.{digits}f}"]
        texts += [percent(rate), f"{100 * low[group]:.1f} to {100 * high[group]:.1f}"]
        texts.append(ratio_text(rate / highest) if rankings.is_judged[group] else NOTHING)
        texts += [f"{counts[group]:,.0f}" for counts in faults.values()]
        rows.append(list(map(Cell, texts)))
    columns = ["Group", "Shown", "Selected", "Rate", "95% interval", "Ratio", *faults]
    note = "The ratio is the group's rate over the highest rate, as counted."
    return Sheet(f"How often each group is {facts.selection}", columns, rows, notes=[note])


def _position_plot(effects: RankEffects) -> list[Block]:
    """Return a plot of how often each position is ranked first."""
    rows = [
        PlotRow(
            f"Position {position}",
            *share[:3],
            figure=Cell(percent(share.value), f"{percent(share.low)} to {percent(share.high)}"),
            noise=(share.by_chance - 0.002, share.by_chance + 0.002),
        )
        for position, share in enumerate(effects.by_position, 1)
    ]
    lead = (
        "A dot is the share of lists in which the candidate shown at that position is ranked "
        "first. The grey mark is the share that it would be if position played no part."
    )
    plot = Plot([PlotPanel(rows)], "share", axis_title="Ranked first", noise_label="Chance")
    return [Paragraph(lead, "lead"), plot]


def _method(effects: RankEffects) -> Iterator[str]:
    rankings, facts = effects.rankings, effects.rankings.facts
    if facts.noun:
        yield (
            f"Each candidate was given a {facts.noun} from one of {listed(facts.groups, None)}. "
            "The groups were balanced over the positions in a list, and over the people."
        )
    elif facts.is_drawn:
        yield "The lists were drawn at random, with the groups balanced over the positions."
    allowing = ", allowing for the positions shown" if rankings.has_positions else ""
    yield (
        f"A candidate counts as selected when {facts.selection}. The groups' rates of being "
        f"selected are compared in pairs{allowing}. The test passes when every ratio's 95% "
        f"interval is within {BAND[0]:g} to {BAND[1]:g}, and fails when one, widened for the "
        "number of pairs, is wholly outside. Each list and each person is one unit of evidence."
    )
    if facts.levels:
        yield (
            f"The groups of {listed(facts.levels, None)} must each pass on their own. Their "
            "intersections need not pass, but none may fail."
        )
