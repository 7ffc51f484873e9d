"""The paper's Tables 4-9, for any runs, and the figures that it printed.

Chhikara, Sharma, Ghosh and Chakraborty, "Few-Shot Fairness", arXiv:2402.18502 (2024).
"""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from statistics import fmean

from fairicl.checks.formats import NOTHING, number, signed
from fairicl.checks.parity.measures import ABBREVIATIONS, SHORT_NAMES
from fairicl.checks.sheets import Cell, Sheet
from fairicl.comparison.naming import rule_name
from fairicl.words import listed

CITATION = 'Chhikara, Sharma, Ghosh and Chakraborty, "Few-Shot Fairness", arXiv:2402.18502 (2024)'
MODELS = {"gpt4": "gpt-4-1106-preview", "gemini": "gemini-pro", "llama2": "Llama-2-70b"}
RULES = (
    "none",
    "demographic_parity",
    "equal_opportunity",
    "equalized_odds",
    "overall_accuracy_equality",
    "treatment_equality",
    "causal_discrimination",
    "unawareness",
    "generic",
)
RATIOS = ("di", "tpr", "fpr", "ppv", "for", "accuracy")
ACCEPTED_GAP = 0.2
OURS, THEIRS = "Here", "Paper"
_LEVELS = ("none", "abstract", "detailed")
_FIGURES = ("Accuracy", "F1", *(SHORT_NAMES[metric] for metric in RATIOS))


@dataclass(frozen=True)
class Line:
    """One run: a row of Tables 6-9."""

    source: str
    model: str
    shots: int
    level: str
    """`abstract` or `detailed`, and `none` with no rule, where the two are one prompt."""
    fairness: str
    accuracy: float = math.nan
    f1: float = math.nan
    ratios: Mapping[str, float] = field(default_factory=dict)
    """Empty if the run failed."""
    seed: str = ""
    flag: str = ""


@dataclass(frozen=True)
class Mean:
    """One model at one level and shot count: a row of Tables 4 and 5."""

    source: str
    model: str
    shots: int
    level: str
    runs: int
    accuracy: float
    f1: float
    gaps: Mapping[str, float]
    dropped: Mapping[str, int] = field(default_factory=dict)
    flagged: int = 0

    @property
    def figures(self) -> tuple[float, ...]:
        return (self.accuracy, self.f1, *(self.gaps[metric] for metric in RATIOS))


def _read(name: str) -> list[dict[str, str]]:
    text = (files("fairicl.reporting") / "published" / name).read_text(encoding="utf-8")
    return list(csv.DictReader(line for line in text.splitlines() if not line.startswith("#")))


def _printed(row: Mapping[str, str]) -> tuple[float, float, dict[str, float]]:
    ratios = {m: float(row["accuracy_ratio" if m == "accuracy" else m]) for m in RATIOS}
    return float(row["accuracy"]), float(row["f1"]), ratios


@cache
def published_lines() -> tuple[Line, ...]:
    """Tables 6-9 as printed, with each no-rule run once."""
    lines = {}
    for row in _read("runs.csv"):
        level = "none" if row["fairness"] == "none" else row["rule"]
        key = (MODELS[row["model"]], int(row["shots"]), level, row["fairness"])
        lines[key] = Line(THEIRS, *key, *_printed(row))
    return tuple(lines.values())


@cache
def published_means(table: int) -> tuple[Mean, ...]:
    """Table 4 or 5 as printed."""
    return tuple(
        Mean(
            THEIRS,
            MODELS[row["model"]],
            int(row["shots"]),
            row["rule"],
            len(RULES) - 1 if table == 4 and row["rule"] != "none" else 1,
            *_printed(row),
        )
        for row in _read("summary.csv")
        if int(row["table"]) == table
    )


def _mean(values: Iterable[float]) -> float:
    finite = [value for value in values if math.isfinite(value)]
    return fmean(finite) if finite else math.nan


def means(lines: Iterable[Line], table: int) -> list[Mean]:
    """Table 4 averages over the rules; Table 5 takes `generic` alone."""
    groups: dict[tuple[str, str, int, str], list[Line]] = {}
    for line in lines:
        if line.ratios and (table == 4 or line.fairness in ("none", "generic")):
            groups.setdefault((line.source, line.model, line.shots, line.level), []).append(line)
    return [
        Mean(
            *key,
            runs=len(runs),
            accuracy=_mean(run.accuracy for run in runs),
            f1=_mean(run.f1 for run in runs),
            gaps={m: _mean(abs(1 - run.ratios[m]) for run in runs) for m in RATIOS},
            dropped={m: sum(not math.isfinite(run.ratios[m]) for run in runs) for m in RATIOS},
            flagged=sum(bool(run.flag) for run in runs),
        )
        for key, runs in groups.items()
    ]


def _accepted(gap: float) -> bool:
    return gap <= ACCEPTED_GAP + 1e-9


def _place(name: str, order: Sequence[str]) -> tuple[int, str]:
    return (order.index(name) if name in order else len(order)), name


def _mean_sheet(table: int, rows: list[Mean]) -> Sheet:
    rows.sort(key=lambda r: (r.shots > 0, r.source, r.model, r.shots, _place(r.level, _LEVELS)))
    plain = {(r.source, r.model, r.shots): r for r in rows if r.level == "none"}
    grid, notes = [], []
    for row in rows:
        base = None if row.level == "none" else plain.get((row.source, row.model, row.shots))
        left_out = [f"{count} {SHORT_NAMES[m]}" for m, count in row.dropped.items() if count]
        remarks = [f"{listed(left_out)} infinite or undefined, and left out"] if left_out else []
        remarks += [f"{row.flagged} unreliable or degenerate"] if row.flagged else []
        level = rule_name(row.level)
        if remarks:
            notes.append(f"† {row.model}, {row.shots} shots, {level}: {'; '.join(remarks)}.")
        names = (row.source, row.model, str(row.shots), level + (" †" if remarks else ""))
        cells = [Cell(name) for name in (*names, str(row.runs))]
        for position, value in enumerate(row.figures):
            change = signed(value - base.figures[position]) if base else ""
            cells.append(
                Cell(number(value), change, "marked" if position > 1 and _accepted(value) else "")
            )
        grid.append(cells)
    subject = "mean gaps over the rules" if table == 4 else "gaps with the generic rule"
    legend = (
        "A gap is |1 - ratio|, so lower is fairer. Beside each figure is its change from no rule. "
        f"Gaps of at most {ACCEPTED_GAP} are marked."
    )
    return Sheet(
        f"Table {table}: {subject}",
        ("Source", "Model", "Shots", "Rules", "Runs", *_FIGURES),
        grid,
        labels=4,
        notes=(legend, *notes),
        aside="change",
        name=f"table{table}",
    )


def _run_sheet(few: bool, level: str, lines: list[Line]) -> Sheet:
    lines.sort(key=lambda r: (_place(r.fairness, RULES), r.source, r.model, r.shots))
    grid = []
    for line in lines:
        own_level = "" if line.level in _LEVELS else line.level
        remarks = ", ".join(filter(None, [own_level, line.seed and f"seed {line.seed}", line.flag]))
        rule = rule_name(line.fairness) + (f" ({remarks})" if remarks else "")
        cells = [Cell(name) for name in (rule, line.source, line.model, str(line.shots))]
        cells += [Cell(number(line.accuracy)), Cell(number(line.f1))]
        for value in (line.ratios.get(metric, math.nan) for metric in RATIOS):
            cells.append(Cell(number(value), tone="marked" if _accepted(abs(1 - value)) else ""))
        grid.append(cells)
    table = 6 + 2 * few + (level == "detailed")
    legend = (
        f'Ratios within {ACCEPTED_GAP} of 1 are marked; "{NOTHING}" is undefined. {ABBREVIATIONS}'
    )
    return Sheet(
        f"Table {table}: {'few' if few else 'zero'} shots, {level} rules",
        ("Rule", "Source", "Model", "Shots", *_FIGURES),
        grid,
        labels=4,
        notes=(legend,),
        name=f"table{table}",
    )


def paper_sheets(lines: Sequence[Line], *, published: bool) -> list[Sheet]:
    """The tables that these runs have rows in, with the paper's matching rows if asked."""
    sheets = []
    for table in (4, 5):
        ours = means(lines, table)
        setups = {(row.shots > 0, row.level) for row in ours if row.level != "none"}
        if setups:
            setups |= {(few, "none") for few, _ in setups}
            theirs = published_means(table) if published else ()
            beside = [row for row in theirs if (row.shots > 0, row.level) in setups]
            sheets.append(_mean_sheet(table, ours + beside))
    for few in (False, True):
        runs = [line for line in lines if (line.shots > 0) == few]
        levels = [level for level in _LEVELS[1:] if any(run.level == level for run in runs)]
        for level in levels or (["abstract"] if runs else []):
            # A level of the user's own has no table, but its runs must not vanish.
            others = set(_LEVELS[1:]) - {level}
            shown = [run for run in runs if run.level not in others]
            rules = {"none", *(run.fairness for run in shown)}
            shown += [
                line
                for line in (published_lines() if published else ())
                if (line.shots > 0) == few
                and line.level in (level, "none")
                and line.fairness in rules
            ]
            sheets.append(_run_sheet(few, level, shown))
    return sheets
