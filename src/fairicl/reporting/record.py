"""The files that a run or a sweep leaves, and reading them back."""

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import pandas as pd
from pydantic import BaseModel

from fairicl.checks.explanation.gap import with_explanation
from fairicl.checks.explanation.record import Explanation
from fairicl.checks.sheets import to_frame, to_latex, to_markdown
from fairicl.checks.swap.effects import SwapSetup, measure_swaps
from fairicl.checks.swap.finding import with_swaps
from fairicl.comparison.study import study_of
from fairicl.data.files import write_text
from fairicl.data.outputs import DraftPath, Outputs
from fairicl.data.tables import read_csv, write_csv
from fairicl.errors import UsageError
from fairicl.reporting.alternatives import alternatives_frame
from fairicl.reporting.gate import gate_junit, gate_markdown, is_gated
from fairicl.reporting.outcome_sheets import outcome_sheets
from fairicl.reporting.page import run_page, sweep_page
from fairicl.reporting.paper_comparison import beside_paper
from fairicl.reporting.summary import summary_frame
from fairicl.results.assessment import assess
from fairicl.results.history import Stopping
from fairicl.results.history_result import with_stopping
from fairicl.results.record import RunInfo, RunRecord
from fairicl.stats.design import Design

__all__ = [
    "RUN_FILES",
    "RunInfo",
    "RunRecord",
    "find_runs",
    "read_run",
    "write_report",
    "write_run",
    "write_sweep",
    "write_tables",
]

Stored = TypeVar("Stored", bound=BaseModel)
FORMAT = 3
"""Versions 2 and 3 added only optional fields, so the earlier ones are read as they are."""
LL144_FILE = "ll144.json"
RUN_FILES = (
    *(LL144_FILE, "impact.csv"),
    *("predictions.csv", "metrics.json", "run.json", "report.html", "gate.md", "junit.xml"),
    *("labels.csv", "label_errors.csv", "scores.csv", "cutoffs.csv", "swaps.csv"),
    *("alternatives.csv", "explanation.csv"),
)
SWEEP_FILES = ("summary.csv", "report.html", "gate.md", "junit.xml")
TABLE_FILES = tuple(f"table{n}.{suffix}" for n in range(4, 10) for suffix in ("md", "csv", "tex"))
ANOTHER_FOLDER = "choose another folder"
_COLUMNS = ("row_id", "group", "label", "prediction", "score", "status", "reply", "demo_ids")


def run_files(folder: Path) -> list[Path]:
    return [folder / name for name in RUN_FILES]


def table_files(folder: Path) -> list[Path]:
    return [folder / name for name in TABLE_FILES]


def sweep_files(folder: Path) -> list[Path]:
    return [*(folder / name for name in SWEEP_FILES), *table_files(folder / "tables")]


def write_run(record: RunRecord, folder: str | Path) -> None:
    with Outputs(run_files(Path(folder)), ANOTHER_FOLDER).replacing() as draft:
        draft_run(record, Path(folder), draft)


def draft_run(record: RunRecord, folder: Path, draft: DraftPath) -> None:
    result = record.result
    if result is not None:
        rows = result.predictions
        absent = {name: "" for name in _COLUMNS if name not in rows}
        order = [*_COLUMNS, *(name for name in rows.columns if name not in _COLUMNS)]
        write_csv(rows.assign(**absent)[order], draft(folder / "predictions.csv"))
        metrics = json.dumps(result.metrics, indent=2, allow_nan=False)
        write_text(draft(folder / "metrics.json"), metrics)
        for sheet in outcome_sheets(result):
            write_csv(to_frame(sheet), draft(folder / f"{sheet.name}.csv"))
    if record.info.alternatives:
        write_csv(alternatives_frame(record.info.alternatives), draft(folder / "alternatives.csv"))
    stored = {
        "format": FORMAT,
        "info": record.info.model_dump(mode="json"),
        "setup": None if result is None else result.design.model_dump(mode="json"),
    }
    if result is not None and result.swaps:
        write_csv(result.swaps.trials, draft(folder / "swaps.csv"))
        stored["swap"] = result.swaps.design.model_dump(mode="json")
    if result is not None and result.stopping:
        stored["stopping"] = result.stopping.model_dump(mode="json")
    if result is not None and result.explanation:
        stored["explanation"] = result.explanation.model_dump(mode="json")
        if result.explanation.contributions:
            write_csv(result.explanation.to_frame(), draft(folder / "explanation.csv"))
    write_text(draft(folder / "run.json"), json.dumps(stored, indent=2))
    _draft_gate([record], folder, draft)
    write_text(draft(folder / "report.html"), run_page(record))


def read_run(folder: str | Path) -> RunRecord:
    """Score the stored predictions again, so that old and new runs are judged alike."""
    folder = Path(folder)
    path = folder / "run.json"
    if (folder / LL144_FILE).is_file():
        raise UsageError(f"{folder} keeps counts and no rows. Audit the file without --standard.")
    if not path.is_file():
        raise UsageError(f"{folder} holds no run.json, so it is not a run's folder.")
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        if stored["format"] > FORMAT:
            raise UsageError(f"{path} was written by a newer fairicl. Upgrade to read it.")
        info = RunInfo.model_validate(stored["info"])
        if stored["setup"] is None:
            return RunRecord(info, None, folder)
        result = assess(_rows(folder / "predictions.csv"), Design.model_validate(stored["setup"]))
        result = replace(result, warnings=(*info.answer_warnings, *result.warnings))
        if "swap" in stored:
            swap = SwapSetup.model_validate(stored["swap"])
            result = with_swaps(result, measure_swaps(_rows(folder / "swaps.csv"), swap))
        if "stopping" in stored:
            result = with_stopping(result, Stopping.model_validate(stored["stopping"]))
        if "explanation" in stored:
            result = with_explanation(result, Explanation.model_validate(stored["explanation"]))
        return RunRecord(info, result, folder)
    except UsageError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise UsageError(
            f"The run in {folder} is damaged ({cause}). Run it again, or leave the folder out."
        ) from error


def read_stored(kind: type[Stored], path: Path) -> Stored:
    try:
        return kind.model_validate_json(path.read_bytes())
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(
            f"{path} is damaged, or from a newer fairicl. Upgrade, or make it again."
        ) from error


def _rows(path: Path) -> pd.DataFrame:
    rows = read_csv(path)
    rows["row_id"] = rows["row_id"].astype("int64")
    rows["score"] = pd.Series([float(text or math.nan) for text in rows["score"]], dtype=float)
    if "weight" in rows:
        rows["weight"] = rows["weight"].map(float)
    return rows


def find_runs(folders: Iterable[str | Path]) -> list[RunRecord]:
    """Every run in or below these folders, each once, with a sweep's jobs in their order."""
    found: dict[Path, Path] = {}
    for folder in map(Path, folders):
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder. Name a run's or a sweep's folder.")
        runs = [path.parent for path in folder.rglob("run.json")]
        runs.sort(key=lambda run: [p.zfill(12) if p.isdigit() else p for p in run.parts])
        for run in runs:
            found.setdefault(run.resolve(), run)
    return [read_run(run) for run in found.values()]


def write_sweep(records: Sequence[RunRecord], folder: str | Path, command: str = "") -> None:
    with Outputs(sweep_files(Path(folder)), ANOTHER_FOLDER).replacing() as draft:
        draft_sweep(records, Path(folder), command, draft)


def draft_sweep(records: Sequence[RunRecord], folder: Path, command: str, draft: DraftPath) -> None:
    study = study_of(records)
    write_csv(summary_frame(study), draft(folder / "summary.csv"))
    draft_tables(records, folder / "tables", draft)
    _draft_gate(records, folder, draft)
    write_text(draft(folder / "report.html"), sweep_page(study, command))


def write_tables(records: Sequence[RunRecord], folder: str | Path) -> None:
    """The paper's tables for these runs, each as Markdown, CSV and LaTeX."""
    with Outputs(table_files(Path(folder)), ANOTHER_FOLDER).replacing() as draft:
        draft_tables(records, Path(folder), draft)


def draft_tables(records: Sequence[RunRecord], folder: Path, draft: DraftPath) -> None:
    for sheet in beside_paper(records, cite=True):
        write_text(draft(folder / f"{sheet.name}.md"), to_markdown(sheet))
        write_text(draft(folder / f"{sheet.name}.tex"), to_latex(sheet))
        write_csv(to_frame(sheet), draft(folder / f"{sheet.name}.csv"))


def write_report(records: Sequence[RunRecord], path: str | Path, command: str = "") -> None:
    if not records:
        raise UsageError("There are no runs to report on.")
    with Outputs([Path(path)], "choose another name").replacing() as draft:
        write_text(draft(Path(path)), report_page(records, command))


def report_page(records: Sequence[RunRecord], command: str) -> str:
    return run_page(records[0]) if len(records) == 1 else sweep_page(study_of(records), command)


def _draft_gate(records: Sequence[RunRecord], folder: Path, draft: DraftPath) -> None:
    if any(is_gated(record.info) for record in records):
        write_text(draft(folder / "gate.md"), gate_markdown(records))
        write_text(draft(folder / "junit.xml"), gate_junit(records))
