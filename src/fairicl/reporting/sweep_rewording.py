"""Shows each fairness rule's effect beside the changes that rewording the prompt made alone."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from fairicl.checks.formats import percent, signed
from fairicl.checks.section import Plot, PlotPanel, PlotRow, change_tone
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.rewording import WordingSpread, apart_from_wording
from fairicl.comparison.study import Entry, Study
from fairicl.results.paired import Comparison
from fairicl.stats.names import NOT_TESTED
from fairicl.words import counted

_TITLE = "Is the rule's effect larger than that of rewording?"
REWORDING_LEAD = (
    "A rewording changes how a row is written, or the order of the labels or of the examples. It "
    "tells the model nothing new. The dot is the change that a rule made in the distance from "
    "equal treatment, with its 95% interval, and below 0 is fairer. The grey band reaches as far "
    "as any rewording moved the same measure with no rule."
)
_METHOD = (
    "A rule's effect counts as larger only if it was detected, and is further from 0 than any "
    "rewording's. The rewordings' figures are a yardstick and not a test: they include sampling "
    "noise, and they tend to grow with the number of wordings tried."
)


class _RuleLine(NamedTuple):
    """Holds one rule's effect under the first wording that it was tried with.

    `outcomes` counts the outcomes of its test under every wording.
    """

    entry: Entry
    test: Comparison
    spread: WordingSpread
    outcomes: Counter[str]

    @property
    def judgement(self) -> str:
        if self.spread.is_exceeded_by(self.test):
            return "larger"
        return {"no detectable change": "not detected", NOT_TESTED: NOT_TESTED}.get(
            self.test.label, "no larger"
        )


def _rule_lines(study: Study) -> list[_RuleLine]:
    """Return a line for each rule whose run with no rule was also made under another wording."""
    lines: dict[str, _RuleLine] = {}
    for entry in study.entries:
        effect = entry.effect
        if effect and effect.comparison and effect.spread:
            key = apart_from_wording(entry.record.info.settings_and_data)
            line = _RuleLine(entry, effect.comparison, effect.spread, Counter())
            lines.setdefault(key, line).outcomes[effect.outcome] += 1
    return list(lines.values())


def rewording_sheet(study: Study) -> Sheet | None:
    """Return a table of each rule's effect beside the spread over rewordings, if there are any."""
    lines = _rule_lines(study)
    if not lines:
        return None
    rows = [
        [
            Cell(line.entry.variant),
            Cell(line.entry.rule),
            Cell(line.judgement),
            _effect_cell(line.test),
            Cell(
                f"{signed(line.spread.low)} to {signed(line.spread.high)}",
                counted(line.spread.wordings, "wording"),
            ),
            Cell(percent(line.test.changed_rate)),
            Cell(percent(line.spread.changed_rate)),
        ]
        for line in lines
    ]
    columns = ["Model", "Rule", "Rule's effect", "Change by rule", "Change by rewording"]
    columns += ["Decisions changed by rule", "Most by rewording"]
    notes = [_METHOD, *_consistency_notes(lines)]
    return Sheet(_TITLE, columns, rows, labels=3, notes=notes)


def _effect_cell(test: Comparison) -> Cell:
    interval = f"{signed(test.low)} to {signed(test.high)}" if test.tested else ""
    return Cell(signed(test.change), interval, change_tone(test.label))


def _consistency_notes(lines: list[_RuleLine]) -> Iterator[str]:
    """Yield a sentence for each rule whose outcome is not the same under every wording."""
    for line in lines:
        if len(line.outcomes) > 1:
            tally = ", ".join(f'"{name}" under {count}' for name, count in line.outcomes.items())
            yield f"The outcome for {line.entry.name} depends on the wording: {tally}."


def rewording_plot(study: Study) -> Plot:
    """Return a plot of each rule's effect, on a band as wide as the largest change by rewording."""
    rows_by_variant: dict[str, list[PlotRow]] = {}
    for line in _rule_lines(study):
        test, reach = line.test, line.spread.reach
        rows_by_variant.setdefault(line.entry.variant, []).append(
            PlotRow(
                line.entry.rule,
                test.change if test.tested else float("nan"),
                test.low,
                test.high,
                figure=_effect_cell(test),
                remark=Cell(line.judgement),
                noise=(-reach, reach),
            )
        )
    return Plot(
        [PlotPanel(rows, variant) for variant, rows in rows_by_variant.items()],
        "change",
        axis_title="Change in the distance from equal treatment (below 0 is fairer)",
        noise_label="As far as rewording alone moved it",
    )


def rewording_sentences(study: Study) -> Iterator[str]:
    """Yield what a sweep's headline needs to say about rewording, if any was tried."""
    lines = _rule_lines(study)
    if not lines:
        return
    effects = (entry.effect for entry in study.entries if entry.effect)
    by_rule = max(effect.comparison.changed_rate for effect in effects if effect.comparison)
    by_rewording = max(line.spread.changed_rate for line in lines)
    yield (
        f"The largest share of decisions that a rule changed is {by_rule:.0%}. For a rewording of "
        f"the prompt with no rule, it is {by_rewording:.0%}."
    )
    judgements = Counter(line.judgement for line in lines)
    if detected := judgements["larger"] + judgements["no larger"]:
        yield (
            "The effect on fairness is larger than any rewording's for "
            f"{judgements['larger'] or 'none'} of the {counted(detected, 'rule')} with a detected "
            "effect."
        )
