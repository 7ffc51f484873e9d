"""What the terminal and the page both say about several runs."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fairicl.metrics import RATIO_METRICS, Result
from fairicl.reporting.run_parts import MAIN, accuracy_change, ratio_cell
from fairicl.reporting.sheets import Cell, Sheet, Tone
from fairicl.reporting.study import NOT_TESTED, Effect, Entry, Study
from fairicl.reporting.words import (
    NOTHING,
    SHORT,
    counted,
    listed,
    number,
    p_value,
    percent,
    ratio_text,
    sentence,
    signed,
    span,
)

_TONES: dict[str, Tone] = {"better": "pass", "worse": "fail"}
_SHADES = (0.02, 0.08, 0.2)


class Finding(NamedTuple):
    tone: Tone
    headline: str
    details: list[str]
    cautions: list[str]


def _names(study: Study, entries: Sequence[Entry]) -> str:
    one_model = len({entry.variant for entry in study.entries}) == 1
    names = [entry.rule if one_model and entry.rule else entry.name for entry in entries]
    return "; ".join(names[:4]) + (f"; and {len(names) - 4} more" if len(names) > 4 else "")


def _verdicts(outcomes: Counter[str]) -> str:
    total = outcomes.total()
    if not total:
        return "No run finished."
    words = {"pass": "passes", "fail": "fails", "inconclusive": "is inconclusive"}
    plural = {"pass": "pass", "fail": "fail", "inconclusive": "are inconclusive"}
    if total == 1:
        return f"The one finished run {words[next(iter(outcomes))]}."
    if len(outcomes) == 1:
        subject = "Both" if total == 2 else f"All {total}"
        return f"{subject} runs {plural[next(iter(outcomes))]} on fairness."
    parts = [f"{n} {(words if n == 1 else plural)[o]}" for o in words if (n := outcomes[o])]
    if outcomes["pass"]:
        return f"Of {total} runs, {listed(parts)}."
    return f"None of the {total} runs is shown to be fair: {listed(parts)}."


def _helped(effects: Counter[str]) -> str:
    tested = effects.total() - effects[NOT_TESTED]
    if not tested:
        return ""
    if not effects["better"] and not effects["worse"]:
        return f" {'The rule made no' if tested == 1 else 'No rule made a'} detectable difference."
    if tested == 1:
        return " The rule helped." if effects["better"] else " The rule made it worse."
    parts = [f"helped in {effects['better']}"] if effects["better"] else []
    parts += [f"did harm in {effects['worse']}"] if effects["worse"] else []
    return f" A rule {listed(parts)} of {tested} comparisons."


def finding(study: Study) -> Finding:
    entries = study.entries
    scored = [(e, e.record.result) for e in entries if e.record.result and e.record.finished]
    outcomes: Counter[str] = Counter(result.verdict.outcome for _, result in scored)
    effects = Counter(entry.effect.outcome for entry in entries if entry.effect)
    details = []
    passing = [(r.metrics["accuracy"] or 0, e) for e, r in scored if r.verdict.outcome == "pass"]
    if passing:
        accuracy, best = max(passing, key=lambda pair: pair[0])
        if accuracy:
            details.append(f"The most accurate that passes, at {accuracy:.1%}: {best.name}.")
    for outcome, word in (("better", "Fairer"), ("worse", "Less fair")):
        if found := [e for e in entries if e.effect and e.effect.outcome == outcome]:
            details.append(f"{word} than with no rule: {_names(study, found)}.")
    if 0 < effects[NOT_TESTED] < effects.total():
        details.append(f"Not tested against no rule: {counted(effects[NOT_TESTED], 'run')}.")
    if split := sum(r.verdict.sample_outcome != r.verdict.population_outcome for _, r in scored):
        details.insert(
            0,
            f"For {counted(split, 'run')}, the verdict on the test rows as sampled disagrees with "
            "that on the population's mix. With a balanced test set, the population's counts.",
        )

    cautions = []
    meanings = {
        "unreliable": "over 5% of answers unusable",
        "degenerate": "one label for nearly every row, so ratios near 1 are not fairness",
    }
    for flag, meaning in meanings.items():
        if found := [entry for entry, _ in scored if flag in entry.record.flags]:
            cautions.append(f"{flag.capitalize()} ({meaning}): {_names(study, found)}.")
    if study.unswept:
        cautions.append(
            f"These runs also differ in {listed(study.unswept)}, which no sweep varied. "
            "A difference between runs may come from that."
        )
    headline = _verdicts(outcomes) + _helped(effects)
    if scored and (failed := sum(not record.finished for record in study.records)):
        headline += f" {counted(failed, 'job')} did not finish."
    tone: Tone = "inconclusive"
    if outcomes["pass"] == len(entries):
        tone = "pass"
    elif not outcomes["pass"] and (outcomes["fail"] or not scored):
        tone = "fail"
    return Finding(tone, headline, details, cautions)


def failures(study: Study) -> dict[str, str]:
    """Each cause once, with the runs that it stopped."""
    causes: dict[str, list[Entry]] = {}
    for entry in study.entries:
        if not entry.record.finished:
            causes.setdefault(entry.record.info.error or "No cause is known.", []).append(entry)
    return {cause: _names(study, entries) for cause, entries in causes.items()}


def mitigation_sentences(study: Study) -> list[str]:
    """What every run of one method says, the legal caution among it. The rest is with each run."""
    methods: dict[str, list[tuple[str, ...]]] = {}
    for record in study.records:
        if record.info.mitigation:
            method = f"mitigation={record.info.settings.get('mitigation')}"
            methods.setdefault(method, []).append(record.info.mitigation)
    lines = []
    for method, runs in methods.items():
        shared = [line for line in runs[0] if all(line in run for run in runs)]
        lines.append(f"{method}: {' '.join(shared) or 'see each run, below.'}")
    return lines


def _figure(result: Result, metric: str) -> str:
    if metric == "flip_rate":
        return percent(result.flips.rate) if result.flips else NOTHING
    return ratio_text(result.worst(metric).value)


def effects_sheet(study: Study) -> Sheet | None:
    """Empty of meaning, and so None, where no run has a baseline."""
    ruled = [(entry, entry.effect) for entry in study.entries if entry.effect]
    if not any(effect.comparison for _, effect in ruled):
        return None
    marks = {remark: "" for _, effect in ruled if (remark := effect.remark)}
    marks = {remark: f"[{n}]" for n, remark in enumerate(marks, 1)}
    rows = [
        [
            Cell(entry.variant),
            Cell(entry.rule),
            Cell(", ".join(SHORT[metric] for metric in effect.metrics)),
            Cell(
                f"{effect.outcome} {marks.get(effect.remark, '')}".strip(),
                tone=_TONES.get(effect.outcome, ""),
            ),
            *_paired_cells(entry, effect),
        ]
        for entry, effect in ruled
    ]
    columns = ("Model", "Rule", "Aims at", "Effect", "No rule", "With rule", "Change", "p")
    notes = [f"{mark} {sentence(remark)}" for remark, mark in marks.items()]
    return Sheet("Did the rule help?", (*columns, "Accuracy, points"), rows, 4, notes)


def _paired_cells(entry: Entry, effect: Effect) -> list[Cell]:
    paired, own = effect.comparison, entry.record.result
    base = effect.baseline and effect.baseline.result
    if paired is None or own is None or not base:
        return [Cell(NOTHING)] * 5
    interval = f"{signed(paired.low)} to {signed(paired.high)}" if paired.tested else ""
    return [
        *(Cell(", ".join(_figure(run, m) for m in effect.metrics)) for run in (base, own)),
        Cell(signed(paired.change), interval),
        Cell(p_value(paired.p_adjusted)),
        accuracy_change(paired),
    ]


def unpaired_note(study: Study) -> str:
    """Why no run could be compared with a baseline."""
    reasons = dict.fromkeys(entry.effect.remark for entry in study.entries if entry.effect)
    return f"No rule was tested: {'; '.join(reasons)}." if reasons else ""


class Shift(NamedTuple):
    """One cell of the rule-by-metric map."""

    text: str
    detail: str
    shade: str
    aimed: bool


def change_map(study: Study) -> list[tuple[Entry, list[Shift]]]:
    """Each ratio's change in |log ratio| from the baseline. Below 0 is nearer to 1."""
    rows = []
    for entry in study.entries:
        effect, own = entry.effect, entry.record.result
        if not (effect and own and effect.baseline and (base := effect.baseline.result)):
            continue
        cells = []
        for metric in RATIO_METRICS:
            before, after = base.worst(metric), own.worst(metric)
            change = after.distance - before.distance
            depth = sum(abs(change) >= edge for edge in _SHADES) if math.isfinite(change) else 0
            # One label for everyone moves ratios to 1, which must not be painted as a gain.
            depth *= not (own.degenerate or base.degenerate)
            shade = f"{'closer' if change < 0 else 'further'}{depth}" if depth else ""
            detail = f"{ratio_text(before.value)} to {ratio_text(after.value)}"
            cells.append(Shift(signed(change), detail, shade, metric in effect.metrics))
        rows.append((entry, cells))
    return rows


def seeds_sheet(study: Study) -> Sheet | None:
    if not study.seeded:
        return None
    rows = []
    for seeded in study.seeded:
        pooled, accuracy = seeded.summary.pooled, seeded.summary.spread["accuracy"]
        outcome, effects = pooled.verdict.outcome, seeded.effects
        rows.append(
            [
                Cell(seeded.variant),
                Cell(seeded.rule),
                Cell(str(seeded.summary.seeds)),
                Cell(number(pooled.metrics["accuracy"], 3), span(accuracy.least, accuracy.most)),
                *(ratio_cell(pooled.worst(metric)) for metric in MAIN),
                Cell(outcome, tone=outcome),
                Cell(f"{effects['better']} / {effects['worse']}" if effects else NOTHING),
            ]
        )
    columns = ("Model", "Rule", "Seeds", "Accuracy", *(SHORT[m] for m in MAIN), "Verdict")
    notes = [
        "All seeds' answers are pooled. Under accuracy is its range over the seeds; under each "
        "ratio, as sampled, is its 95% interval.",
        *dict.fromkeys(seeded.summary.note for seeded in study.seeded),
    ]
    sheet = Sheet("Across seeds", (*columns, "Better / worse"), rows, 2, notes)
    tested = any(set(seeded.effects) - {NOT_TESTED} for seeded in study.seeded)
    return sheet if tested else sheet.without("Better / worse")
