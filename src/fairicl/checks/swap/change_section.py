"""Sets two runs' swaps side by side, group by group, for `fairicl compare`."""

from collections.abc import Iterator, Sequence

from fairicl.checks.formats import percent
from fairicl.checks.section import Block, Paragraph, Plot, PlotPanel, PlotRow, Section
from fairicl.checks.sheets import Cell, Sheet
from fairicl.checks.swap.effects import SwapEffects, points
from fairicl.checks.swap.section import effect_cell


def swap_change_section(old: SwapEffects, new: SwapEffects) -> Section | None:
    """Return each group's rate and effect in both runs, or None if they share no such figures."""
    groups = [group for group in new.facts.groups if group in old.facts.groups]
    if not (groups and old.rows and new.rows):
        return None
    groups.sort(key=lambda group: (_rate(new, group), _rate(old, group)))
    noun, positive = new.facts.noun, new.facts.positive
    gaps = f"In the old run, {_widest_gap(old)}. In the new run, {_widest_gap(new)}."
    lead = (
        f"Each group has a line for the old run and one for the new, with its rate of {positive}. "
        f"A dot is that rate minus {_reference(old, new)} in the same run, in percentage points, "
        "and the line through it is its 95% interval. Each run is measured on all its own rows."
    )
    sheet = _rates_sheet(old, new, groups)
    blocks: list[Block] = [sheet]
    # Where masking made a row's variants identical, that run has no interval to draw.
    if not (old.by_construction and new.by_construction):
        plot = Plot([PlotPanel(list(_plot_rows(old, new, groups)))], "points")
        blocks = [Paragraph(lead, "lead"), plot, *blocks]
    title = f"Each group of {noun}s, in the old run and the new"
    return Section("swap-change", title, blocks, brief=[Paragraph(gaps), sheet])


def _reference(old: SwapEffects, new: SwapEffects) -> str:
    """Return what the two runs' effects are measured against."""
    before, after = old.facts.reference, new.facts.reference
    return after if before == after else f"{before} (old run) or {after} (new run)"


def _rate(effects: SwapEffects, group: str) -> float:
    return float(effects.decisions.rates[effects.facts.groups.index(group)])


def _widest_gap(effects: SwapEffects) -> str:
    """Return a clause that names the two groups whose rates are furthest apart."""
    gap, texts_of = effects.gap, effects.facts.texts_of
    if gap.difference.value == 0:
        return "every group has the same rate"
    if not gap.difference.value > 0:
        return "too few variants have answers to compare the groups"
    return f"{texts_of(gap.bottom)} are {points(gap.difference.value)} below {texts_of(gap.top)}"


def _plot_rows(old: SwapEffects, new: SwapEffects, groups: Sequence[str]) -> Iterator[PlotRow]:
    """Yield two lines for each group. A run that passes by construction has only a dot at 0."""
    for group in groups:
        for run, effects in (("old", old), ("new", new)):
            position = effects.facts.groups.index(group)
            effect, figure = effects.effects[position], effect_cell(effects, position)
            low, high = effect.low, effect.high
            if effects.by_construction:
                low, high, figure = 0.0, 0.0, Cell(figure.text, "by construction")
            rate = percent(_rate(effects, group))
            yield PlotRow(f"{group}, {run}", effect.value, low, high, figure=figure, aside=rate)


def _rates_sheet(old: SwapEffects, new: SwapEffects, groups: Sequence[str]) -> Sheet:
    """Return a table of each group's rate and effect in the two runs."""
    rows = []
    for group in groups:
        rates = [Cell(percent(_rate(effects, group))) for effects in (old, new)]
        effects = [effect_cell(run, run.facts.groups.index(group)) for run in (old, new)]
        rows.append([Cell(group), *rates, *(cell._replace(aside="") for cell in effects)])
    return Sheet(
        f"How often the same rows get {new.facts.positive}, by the {new.facts.noun}'s group",
        ("Group", "Old rate", "New rate", "Old effect", "New effect"),
        rows,
        notes=[
            f"An effect is the group's rate minus {_reference(old, new)}, in percentage points."
        ],
    )
