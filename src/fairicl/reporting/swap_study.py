"""Several swap runs side by side, and whether a rule or a mitigation changed the effect."""

from typing import Any

from fairicl.checks.sheets import Cell, Sheet, Tone
from fairicl.checks.swap.effects import Swaps
from fairicl.comparison.study import Entry, Study
from fairicl.comparison.swaps import swap_effects, swaps_of
from fairicl.reporting.formats import number, percent
from fairicl.reporting.swap_parts import in_points
from fairicl.words import sentence

_TONES: dict[str, Tone] = {"better": "pass", "worse": "fail"}


def has_groups(study: Study) -> bool:
    """Not so where every run is a swap on a table with no protected column."""
    scored = [record.result for record in study.records if record.result]
    return not scored or any(result.design.has_groups for result in scored)


def swaps_sheet(study: Study) -> Sheet | None:
    effects, rows, notes = swap_effects(study.entries), [], []
    for entry in study.entries:
        if (swaps := swaps_of(entry.record)) is None:
            continue
        row = [Cell(entry.variant), Cell(entry.rule), Cell(swaps.verdict, tone=swaps.verdict)]
        row += [
            _gap(swaps),
            Cell(f"{percent(swaps.flip_rate)} / {percent(swaps.control_flip_rate)}"),
        ]
        _, effect = effects.get(entry, (None, None))
        if effect:
            change = in_points(effect.change) if effect.change else None
            aside = f"{change.text} ({change.aside})" if change else ""
            row.append(Cell(effect.outcome, aside, _TONES.get(effect.outcome, "")))
            notes += [sentence(f"not tested: {effect.note}")] * bool(effect.note)
        rows.append(row + [Cell("")] * (bool(effects) and not effect))
    legend = (
        "The gap is the highest group's rate less the lowest's, in points. Flips are the swap's, "
        "then the control's."
    )
    if effects:
        legend += (
            " The change is in the gap, paired with the run that has no rule or mitigation, and "
            "corrected for the runs that share that baseline."
        )
    sizes = sorted({effect.rows for _, effect in effects.values() if effect.change})
    if sizes and any(swaps.design.look for entry in effects if (swaps := swaps_of(entry.record))):
        paired = " to ".join(dict.fromkeys(f"{size:,}" for size in (sizes[0], sizes[-1])))
        legend += f" It allows for stopping early, which left {paired} rows to pair."
    columns = ("Model", "Rule", "Verdict", "Gap", "Flips", *["Change"] * bool(effects))
    return (
        Sheet("Does a swap change the decision?", columns, rows, 3, [legend, *dict.fromkeys(notes)])
        if rows
        else None
    )


def swap_findings(study: Study) -> list[str]:
    effects = swap_effects(study.entries)
    found = {
        word: "; ".join(entry.name for entry, (_, one) in effects.items() if one.outcome == outcome)
        for outcome, word in (("better", "A smaller"), ("worse", "A larger"))
    }
    return [
        f"{word} swap effect than its baseline: {names}." for word, names in found.items() if names
    ]


def swap_columns(study: Study) -> dict[Entry, dict[str, Any]]:
    """What summary.csv gains, for each job."""
    effects = swap_effects(study.entries)
    by_name = {entry.name: effect for entry, effect in effects.items()}
    columns = {}
    for entry in study.jobs:
        found = effects.get(entry) or (None if entry in study.entries else by_name.get(entry.name))
        baseline, effect = found or (None, None)
        change = effect.change if effect else None
        columns[entry] = (
            {
                "swap_baseline_job": baseline and baseline.number,
                "swap_effect": effect and effect.outcome,
                "swap_effect_change": change and change.value,
                **{
                    f"swap_effect_{key}": change and getattr(change, key)
                    for key in ("low", "high", "p_value")
                },
            }
            if effects
            else {}
        )
    return columns


def _gap(swaps: Swaps) -> Cell:
    found = swaps.gap.difference
    value, low, high = (number(100 * x, 1) for x in (found.value, found.low, found.high))
    return Cell(value, "by construction" if swaps.by_construction else f"{low} to {high}")
