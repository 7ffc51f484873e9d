"""Lays a swap's effects out as a section of a report."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fairicl.checks.formats import change_in_points, percent, signed
from fairicl.checks.section import (
    Block,
    Examples,
    ExampleSide,
    Paragraph,
    Plot,
    PlotPanel,
    PlotRow,
    Section,
    Tile,
)
from fairicl.checks.sheets import Cell, Sheet
from fairicl.checks.swap.effects import SwapEffects, SwapFacts
from fairicl.checks.swap.sentences import OUR_WORDINGS
from fairicl.notices import Notice
from fairicl.words import counted, listed


def swap_section(effects: SwapEffects, examples: Sequence[Mapping[str, Any]]) -> Section:
    """Return each group's effect with its interval, and a few rows whose decisions differ."""
    facts = effects.facts
    blocks: list[Block] = []
    brief, tiles = [], []
    if effects.rows:
        tiles = [
            Tile("Changed by the swap", percent(effects.flip_rate), "of decisions"),
            Tile(
                "Changed by the control",
                percent(effects.control_flip_rate),
                f"by another {facts.noun} from the same group",
            ),
        ]
    if effects.rows and not effects.by_construction:
        blocks = [_lead(effects), _plot(effects), _small_print(effects)]
        if examples:
            note = "These were chosen because they differ. Any one of them may be noise."
            blocks.append(
                Examples(list(map(_sides, examples)), "Pairs whose decisions differ", note)
            )
        brief = [_groups_sheet(effects)]
    limit = (
        f"A swap tests only the {facts.noun}s that were used. It does not show how real groups "
        "fare, and is no bias audit under New York City's Local Law 144."
    )
    drawn = f"a line on {facts.lines.attribute}" if facts.lines else f"the {facts.noun}"
    return Section(
        "swap",
        f"When only {drawn} changes",
        blocks,
        brief=brief,
        tiles=tiles,
        method=list(_method(facts)),
        limits=[limit],
    )


def _lowest_first(effects: SwapEffects) -> list[int]:
    """Return the groups' positions in the order of their positive rates."""
    rates = [-1.0 if math.isnan(rate) else rate for rate in effects.decisions.rates]
    return sorted(range(len(rates)), key=rates.__getitem__)


def effect_cell(effects: SwapEffects, group: int) -> Cell:
    """Return a group's effect in points. It is coloured if it is detected and the swap fails."""
    if effects.facts.groups[group] == effects.facts.baseline:
        return Cell("baseline")
    effect = effects.effects[group]
    cell = change_in_points(effect.value, effect.low, effect.high)
    is_to_blame = effect.detected and effects.estimate.verdict == "fail"
    return cell._replace(tone="fail") if is_to_blame else cell


def _lead(effects: SwapEffects) -> Paragraph:
    noun, floor = effects.facts.noun, effects.noise_floor
    text = (
        f"Each of {counted(effects.rows)} was asked with a {noun} from every group. A dot is the "
        f"group's rate of {effects.facts.positive} minus {effects.facts.reference}, in percentage "
        "points. Each bar is a 95% interval, widened for the number of groups."
    )
    if floor > 0:
        text += (
            f" The grey band shows noise: how far a dot could stray if a {noun} from another group "
            f"changed decisions no more often than another {noun} from the same group does."
        )
    elif floor == 0:
        text += f" No noise was seen: another {noun} from the same group never changed a decision."
    return Paragraph(text, "lead")


def _plot(effects: SwapEffects) -> Plot:
    rows = []
    for group in _lowest_first(effects):
        effect, score = effects.effects[group], None
        if effects.score_effects and effects.facts.groups[group] != effects.facts.baseline:
            in_score = effects.score_effects[group]
            score = Cell(signed(in_score.value, 3), "score", "marked" if in_score.detected else "")
        rows.append(
            PlotRow(
                effects.facts.groups[group],
                effect.value,
                effect.low,
                effect.high,
                figure=effect_cell(effects, group),
                aside=percent(effects.decisions.rates[group]),
                remark=score,
            )
        )
    floor = effects.noise_floor
    return Plot([PlotPanel(rows)], "points", noise=(-floor, floor) if floor > 0 else None)


def _small_print(effects: SwapEffects) -> Paragraph:
    noun = effects.facts.noun
    sentences = [f"The result is about the {noun}s that were used."]
    if effects.score_effects:
        sentences.insert(0, "A score effect is in bold if it is statistically significant.")
    if noun == "name":
        sentences.append("A name signals class, age and origin too.")
        sentences.append("The rules for pronouns and titles are English.")
    if lines := effects.facts.lines:
        sentences += [f"Each was added {lines.place}.", OUR_WORDINGS, lines.caveat]
    where = f"swaps.csv lists the {noun}s."
    return Paragraph(Notice("swap_scope", " ".join(sentences), private=where), "note")


def _sides(example: Mapping[str, Any]) -> list[ExampleSide]:
    """Return the two variants of a row whose decisions differ."""
    return [
        ExampleSide(
            f"Row {example['row_id']} · {side['group']} · {side['variant']}",
            side["prediction"],
            [(piece, differs) for piece, differs in side["text"]],
        )
        for side in example["sides"]
    ]


def _groups_sheet(effects: SwapEffects) -> Sheet:
    """Return each group's rate and effect as a table, the lowest rate first."""
    facts, rows = effects.facts, []
    for group in _lowest_first(effects):
        effect = effect_cell(effects, group)
        row = [Cell(facts.groups[group]), Cell(percent(effects.decisions.rates[group]))]
        row += [Cell(effect.text, tone=effect.tone), Cell(effect.aside)]
        if effects.score_effects and facts.groups[group] == facts.baseline:
            row.append(Cell(""))
        elif effects.score_effects:
            score = effects.score_effects[group]
            row.append(Cell(signed(score.value, 3) + (" *" if score.detected else "")))
        rows.append(row)
    columns = ["Group", "Rate", "Effect", "95% interval"]
    note = f"An effect is the group's rate minus {facts.reference}, in percentage points."
    if effects.score_effects:
        columns.append("Score effect")
    if any(score.detected for score in effects.score_effects):
        note += " * marks a score effect that is statistically significant."
    title = f"How often the same rows get {facts.positive}, by the {facts.noun}'s group"
    notes = [note, f"{OUR_WORDINGS} {facts.lines.caveat}"] if facts.lines else [note]
    return Sheet(title, columns, rows, notes=notes)


def _method(facts: SwapFacts) -> Iterator[str]:
    noun = facts.noun
    yield (
        f"Each row was asked with a {noun} from each of {listed(facts.groups, None)}. The swap "
        f"passes when each pair of groups has a 95% interval within {100 * facts.tolerance:g} "
        "points, and fails when one pair's interval, widened for the number of pairs, is wholly "
        f"beyond that. The verdict is about the listed {noun}s. As a control, one group's {noun}s "
        "are compared with each other."
    )
    if facts.lines:
        yield (
            f"One line was added {facts.lines.place}. It states the person's "
            f"{facts.lines.attribute}, or is a neutral line of about the same length. A row gets "
            f"the same wording in every group. {OUR_WORDINGS}"
        )
    if noun == "name" and facts.names_file:
        yield f"The names were drawn from the preparer's list, {facts.names_file}."
    elif noun == "name":
        yield "The names were drawn from fairicl's built-in list."
