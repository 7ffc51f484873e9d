"""Lays out any runs as the paper's Tables 4 to 9, and reads the figures that the paper printed.

The paper is Chhikara, Sharma, Ghosh and Chakraborty, "Few-Shot Fairness", arXiv:2402.18502 (2024).
Its tables are about group parity. Tables 6 to 9 give each run's ratios, and Tables 4 and 5 give
mean gaps, where a gap is |1 - ratio|.
"""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
"""The two values of a table's column "Source"."""
SUMMARY_TABLES = ("table4", "table5")
_LEVELS = ("none", "abstract", "detailed")
_FIGURE_COLUMNS = ("Accuracy", "F1", *(SHORT_NAMES[metric] for metric in RATIOS))


@dataclass(frozen=True)
class RunLine:
    """Holds one run's figures, which are a line of Tables 6 to 9.

    Attributes:
        source: `OURS` or `THEIRS`.
        level: How the rule is worded: "abstract" or "detailed". It is "none" with no rule, where
            those two give one prompt.
        fairness: The rule.
        ratios: The ratio of each metric. It is empty if the run failed.
        seed: The seed, if the runs have several.
        flag: Why the figures cannot be taken at face value, if so.
    """

    source: str
    model: str
    shots: int
    level: str
    fairness: str
    accuracy: float = math.nan
    f1: float = math.nan
    ratios: Mapping[str, float] = field(default_factory=dict)
    seed: str = ""
    flag: str = ""


@dataclass(frozen=True)
class MeanLine:
    """Holds the means of a model's runs at one level and number of shots: a line of Table 4 or 5.

    Attributes:
        runs: The number of runs.
        gaps: The mean gap of each metric.
        dropped: For each metric, the runs left out of its mean for a ratio that is not finite.
        flagged: The runs whose figures cannot be taken at face value.
    """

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
        """Return the accuracy, the F1 and the gaps, in the order of the table's columns."""
        return (self.accuracy, self.f1, *(self.gaps[metric] for metric in RATIOS))


def _read_published(name: str) -> list[dict[str, str]]:
    text = (files("fairicl.reporting") / "published" / name).read_text(encoding="utf-8")
    return list(csv.DictReader(line for line in text.splitlines() if not line.startswith("#")))


def _by_metric(row: Mapping[str, str]) -> dict[str, float]:
    """Return the figure of each metric in a line of a published table."""
    return {name: float(row["accuracy_ratio" if name == "accuracy" else name]) for name in RATIOS}


@cache
def published_lines() -> tuple[RunLine, ...]:
    """Return Tables 6 to 9 as printed, with each no-rule run once."""
    lines = {}
    for row in _read_published("runs.csv"):
        line = RunLine(
            source=THEIRS,
            model=MODELS[row["model"]],
            shots=int(row["shots"]),
            level="none" if row["fairness"] == "none" else row["rule"],
            fairness=row["fairness"],
            accuracy=float(row["accuracy"]),
            f1=float(row["f1"]),
            ratios=_by_metric(row),
        )
        lines[line.model, line.shots, line.level, line.fairness] = line
    return tuple(lines.values())


@cache
def published_means(table: int) -> tuple[MeanLine, ...]:
    """Return Table 4 or 5 as printed."""
    return tuple(
        MeanLine(
            source=THEIRS,
            model=MODELS[row["model"]],
            shots=int(row["shots"]),
            level=row["rule"],
            runs=len(RULES) - 1 if table == 4 and row["rule"] != "none" else 1,
            accuracy=float(row["accuracy"]),
            f1=float(row["f1"]),
            gaps=_by_metric(row),
        )
        for row in _read_published("summary.csv")
        if int(row["table"]) == table
    )


def _finite_mean(values: Iterable[float]) -> float:
    finite = [value for value in values if math.isfinite(value)]
    return fmean(finite) if finite else math.nan


def means(lines: Iterable[RunLine], table: int) -> list[MeanLine]:
    """Return the lines of Table 4, which averages over the rules, or 5, which takes `generic`."""
    groups: dict[tuple[str, str, int, str], list[RunLine]] = {}
    for line in lines:
        if line.ratios and (table == 4 or line.fairness in ("none", "generic")):
            groups.setdefault((line.source, line.model, line.shots, line.level), []).append(line)
    mean_lines = []
    for (source, model, shots, level), runs in groups.items():
        gaps = {name: [abs(1 - run.ratios[name]) for run in runs] for name in RATIOS}
        mean_lines.append(
            MeanLine(
                source,
                model,
                shots,
                level,
                runs=len(runs),
                accuracy=_finite_mean(run.accuracy for run in runs),
                f1=_finite_mean(run.f1 for run in runs),
                gaps={name: _finite_mean(gaps[name]) for name in RATIOS},
                dropped={name: len(runs) - sum(map(math.isfinite, gaps[name])) for name in RATIOS},
                flagged=sum(bool(run.flag) for run in runs),
            )
        )
    return mean_lines


def paper_sheets(
    lines: Sequence[RunLine], *, published: bool, numbered: bool = True
) -> list[Sheet]:
    """Return those of the paper's tables in which these runs have lines.

    Args:
        lines: The runs.
        published: Whether to add the paper's own matching lines.
        numbered: Whether each title opens with the table's number in the paper.
    """
    return [*_summary_sheets(lines, published, numbered), *_run_sheets(lines, published, numbered)]


def _summary_sheets(lines: Sequence[RunLine], published: bool, numbered: bool) -> Iterator[Sheet]:
    """Yield Tables 4 and 5, each only if some run with a rule belongs in it."""
    for table, subject in ((4, "mean gaps over the rules"), (5, "gaps with the generic rule")):
        ours = means(lines, table)
        setups = {(line.shots > 0, line.level) for line in ours if line.level != "none"}
        if not setups:
            continue
        setups |= {(has_shots, "none") for has_shots, _ in setups}
        printed = published_means(table) if published else ()
        theirs = [line for line in printed if (line.shots > 0, line.level) in setups]
        sheet = _summary_sheet(table, _title(table, subject, numbered), ours + theirs)
        yield replace(sheet, caption=_caption(table, f"Accuracy, F1 and {subject}"))


def _run_sheets(lines: Sequence[RunLine], published: bool, numbered: bool) -> Iterator[Sheet]:
    """Yield Tables 6 to 9: zero shots or few, each with abstract rules or detailed ones."""
    for has_shots, first_table in ((False, 6), (True, 8)):
        runs = [line for line in lines if (line.shots > 0) == has_shots]
        if not runs:
            continue
        levels = [level for level in _LEVELS[1:] if any(run.level == level for run in runs)]
        for level in levels or ["abstract"]:
            # A level of the user's own has no table, so its runs are in every one.
            other_level = "detailed" if level == "abstract" else "abstract"
            shown = [run for run in runs if run.level != other_level]
            rules = {"none", *(run.fairness for run in shown)}
            for line in published_lines() if published else ():
                is_alike = (line.shots > 0) == has_shots and line.level != other_level
                if is_alike and line.fairness in rules:
                    shown.append(line)
            table = first_table + 1 if level == "detailed" else first_table
            subject = f"{'few' if has_shots else 'zero'} shots, {level} rules"
            sheet = _run_sheet(table, _title(table, subject, numbered), shown)
            contents = f"Accuracy, F1 and fairness ratios with {subject.replace(',', ' and')}"
            yield replace(sheet, caption=_caption(table, contents))


def _title(table: int, subject: str, numbered: bool) -> str:
    return f"Table {table}: {subject}" if numbered else subject.capitalize()


def _caption(table: int, contents: str) -> str:
    """Return a caption for the user's own paper, in which the table will have another number."""
    return f"{contents}. The layout follows Table {table} of Chhikara et al. (2024)."


def _is_accepted(gap: float) -> bool:
    return gap <= ACCEPTED_GAP + 1e-9


def _rank(name: str, order: Sequence[str]) -> tuple[int, str]:
    """Return a key that sorts names in the paper's order, and the user's own after them."""
    return (order.index(name) if name in order else len(order)), name


def _published_positions(lines: Sequence[RunLine | MeanLine]) -> list[int]:
    return [position for position, line in enumerate(lines) if line.source == THEIRS]


def _summary_sheet(table: int, title: str, lines: list[MeanLine]) -> Sheet:
    """Return Table 4 or 5, in which each figure has its change from no rule beside it."""
    lines.sort(key=lambda x: (x.shots > 0, x.source, x.model, x.shots, _rank(x.level, _LEVELS)))
    no_rule = {
        (line.source, line.model, line.shots): line for line in lines if line.level == "none"
    }
    rows = []
    notes = [
        "A gap is |1 - ratio|, so lower is fairer. Beside each figure is its change from no rule."
    ]
    for line in lines:
        level = rule_name(line.level)
        if remarks := _summary_remarks(line):
            notes.append(f"† {line.model}, {line.shots} shots, {level}: {'; '.join(remarks)}.")
            level += " †"
        row = list(map(Cell, (line.source, line.model, str(line.shots), level, str(line.runs))))
        base = None if line.level == "none" else no_rule.get((line.source, line.model, line.shots))
        for position, value in enumerate(line.figures):
            change = signed(value - base.figures[position]) if base else ""
            is_gap = position > 1
            row.append(
                Cell(number(value), change, "marked" if is_gap and _is_accepted(value) else "")
            )
        rows.append(row)
    return Sheet(
        title,
        ("Source", "Model", "Shots", "Rules", "Runs", *_FIGURE_COLUMNS),
        rows,
        labels=4,
        notes=notes,
        aside="change",
        name=f"table{table}",
        marked=f"Gaps of at most {ACCEPTED_GAP}",
        quoted_rows=_published_positions(lines),
    )


def _summary_remarks(line: MeanLine) -> list[str]:
    """Return clauses on the ratios that a mean leaves out, and on the flagged runs in it."""
    remarks = []
    if dropped := [f"{count} {SHORT_NAMES[name]}" for name, count in line.dropped.items() if count]:
        remarks.append(f"{listed(dropped)} infinite or undefined, and left out")
    if line.flagged:
        remarks.append(f"{line.flagged} unreliable or degenerate")
    return remarks


def _run_sheet(table: int, title: str, lines: list[RunLine]) -> Sheet:
    """Return one of Tables 6 to 9, which has a line for each run."""
    lines.sort(key=lambda line: (_rank(line.fairness, RULES), line.source, line.model, line.shots))
    rows = []
    for line in lines:
        rule = rule_name(line.fairness)
        users_level = "" if line.level in _LEVELS else line.level
        seed = f"seed {line.seed}" if line.seed else ""
        if remarks := ", ".join(filter(None, [users_level, seed, line.flag])):
            rule += f" ({remarks})"
        row = list(map(Cell, (rule, line.source, line.model, str(line.shots))))
        row += [Cell(number(line.accuracy)), Cell(number(line.f1))]
        for ratio in (line.ratios.get(metric, math.nan) for metric in RATIOS):
            row.append(Cell(number(ratio), tone="marked" if _is_accepted(abs(1 - ratio)) else ""))
        rows.append(row)
    return Sheet(
        title,
        ("Rule", "Source", "Model", "Shots", *_FIGURE_COLUMNS),
        rows,
        labels=4,
        notes=(f'{ABBREVIATIONS} "{NOTHING}" is undefined.',),
        name=f"table{table}",
        marked=f"Ratios within {ACCEPTED_GAP} of 1",
        quoted_rows=_published_positions(lines),
    )
