"""Writes the files of a run or a sweep, and reads runs back from their folders."""

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import pandas as pd
from pydantic import BaseModel

from fairicl.checks.built_in import BUILT_IN_FILES, STANDARD_ASSESSORS
from fairicl.checks.finding import joined_tables
from fairicl.checks.prediction_set import PredictionSet
from fairicl.checks.sheets import to_frame, to_latex, to_markdown
from fairicl.checks.stored import (
    OWN_TABLES,
    CheckRecord,
    StoredFinding,
    finding_tables,
    own_table_file,
)
from fairicl.comparison.study import study_of
from fairicl.data.files import write_text
from fairicl.data.outputs import DraftPath, Outputs, recorded_files
from fairicl.data.tables import read_csv, write_csv
from fairicl.errors import UsageError
from fairicl.reporting.alternatives import alternatives_frame
from fairicl.reporting.best_prompt import best_prompt_yaml
from fairicl.reporting.earlier_folders import LAST_TO_UPGRADE, upgrade_run
from fairicl.reporting.figure_files import SWEEP_FIGURES, draft_figures, figure_files, sweep_figures
from fairicl.reporting.gate import gate_junit, gate_markdown, is_gated
from fairicl.reporting.page import run_page
from fairicl.reporting.paper_comparison import beside_paper
from fairicl.reporting.summary_csv import summary_frame
from fairicl.reporting.sweep_contrasts import contrasts_frame
from fairicl.reporting.sweep_page import sweep_page
from fairicl.results.assessment import conclude
from fairicl.results.best_prompt import BEST_PROMPT_FILE
from fairicl.results.history import Stopping
from fairicl.results.record import RunInfo, RunRecord
from fairicl.stats.design import Design

Stored = TypeVar("Stored", bound=BaseModel)
FORMAT = 6
"""The version of run.json. `earlier_folders.py` upgrades the earlier ones as they are read."""
LL144_FILE = "ll144.json"
RUN_FILES = (
    "predictions.csv",
    "metrics.json",
    "run.json",
    "report.html",
    "gate.md",
    "junit.xml",
    "alternatives.csv",
    LL144_FILE,
    "impact.csv",
    *BUILT_IN_FILES,
)
SWEEP_FILES = ("summary.csv", "comparisons.csv", "report.html", "gate.md", "junit.xml")
TABLE_FILES = tuple(f"table{n}.{suffix}" for n in range(4, 10) for suffix in ("md", "csv", "tex"))
ANOTHER_FOLDER = "choose another folder"
_PROMISED_COLUMNS = (
    "row_id",
    "group",
    "label",
    "prediction",
    "score",
    "status",
    "reply",
    "demo_ids",
)
"""The first columns of every predictions.csv, which are empty if a run has no such values."""


def run_files(
    folder: Path, own_checks: Iterable[str] = (), *, searches: bool = False
) -> list[Path]:
    """Return every file that a run may write, or that an earlier run may have left, in a folder.

    `own_checks` names the user's own checks, each of which may have a table. `searches` says that
    the run may write best_prompt.yaml. Any other run leaves a user's own file of that name alone.
    """
    own_tables = {folder / own_table_file(name) for name in own_checks}
    own_tables |= {folder / own_table_file(name) for name in _stored_own_checks(folder)}
    files = [*(folder / name for name in RUN_FILES), *sorted(own_tables)]
    if searches or folder / BEST_PROMPT_FILE in recorded_files(folder):
        files.append(folder / BEST_PROMPT_FILE)
    return files


def _stored_own_checks(folder: Path) -> list[str]:
    """Return the names of the user's own checks in the run that a folder holds, if it holds one."""
    if not (folder / OWN_TABLES).is_dir():
        return []
    try:
        entries = json.loads((folder / "run.json").read_text(encoding="utf-8"))["checks"]
        return [check.name for check in map(CheckRecord.model_validate, entries) if check.finding]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def table_files(folder: Path) -> list[Path]:
    """Return every file of the paper's tables that may be written in a folder."""
    return [folder / name for name in TABLE_FILES]


def sweep_files(folder: Path, records: Sequence[RunRecord] = ()) -> list[Path]:
    """Return every file that a sweep may write in its own folder, apart from its jobs' files.

    The figures depend on the runs. Without `records`, those that any sweep may have are returned.
    """
    figures = sweep_figures(records) if records else {}
    return [
        *(folder / name for name in SWEEP_FILES),
        *table_files(folder / "tables"),
        *figure_files(folder / "figures", [*SWEEP_FIGURES, *figures]),
    ]


def write_run(record: RunRecord, folder: str | Path) -> None:
    """Write a run's files in a folder, replacing those of an earlier run only once all are made."""
    findings = record.result.findings.values() if record.result else ()
    own_checks = [finding.name for finding in findings if isinstance(finding, StoredFinding)]
    files = run_files(Path(folder), own_checks, searches=bool(record.info.best_prompt))
    with Outputs(files, ANOTHER_FOLDER).replacing() as draft:
        draft_run(record, Path(folder), draft)


def draft_run(record: RunRecord, folder: Path, draft: DraftPath) -> None:
    """Write each of a run's files at the temporary path that `draft` gives for it."""
    result = record.result
    if result is not None:
        rows = result.predictions
        absent = {name: "" for name in _PROMISED_COLUMNS if name not in rows}
        order = [
            *_PROMISED_COLUMNS,
            *(name for name in rows.columns if name not in _PROMISED_COLUMNS),
        ]
        write_csv(rows.assign(**absent)[order], draft(folder / "predictions.csv"))
        metrics = json.dumps(result.metrics, indent=2, allow_nan=False)
        write_text(draft(folder / "metrics.json"), metrics)
        for name, table in joined_tables(map(finding_tables, result.findings.values())).items():
            write_csv(table, draft(folder / name))
    if record.info.alternatives:
        write_csv(alternatives_frame(record.info.alternatives), draft(folder / "alternatives.csv"))
    if best := record.info.best_prompt:
        write_text(draft(folder / BEST_PROMPT_FILE), best_prompt_yaml(record, best))
    entries = map(CheckRecord.of, result.findings.values() if result else ())
    stored = {
        "format": FORMAT,
        "info": record.info.model_dump(mode="json"),
        "setup": None if result is None else result.design.model_dump(mode="json"),
        "checks": [entry.as_json() for entry in entries if entry],
    }
    if result is not None and result.stopping:
        stored["stopping"] = result.stopping.model_dump(mode="json")
    write_text(draft(folder / "run.json"), json.dumps(stored, indent=2))
    _draft_gate([record], folder, draft)
    write_text(draft(folder / "report.html"), run_page(record))


def read_run(folder: str | Path) -> RunRecord:
    """Read a run from its folder, or raise `UsageError` if that holds no readable run.

    The stored predictions are assessed again, so that old and new runs are judged alike.
    """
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
        predictions = _read_rows(folder / "predictions.csv") if stored["setup"] else None
        if stored["format"] <= LAST_TO_UPGRADE:
            upgrade_run(stored, set(() if predictions is None else predictions.columns))
        if best := stored["info"].get("best_prompt"):  # The folder may have been moved.
            best["file"] = str(folder / BEST_PROMPT_FILE)
        info = RunInfo.model_validate(stored["info"])
        if predictions is None:
            return RunRecord(info, None, folder)
        subject = info.config.get("data", {}).get("subject", "person")
        design = Design.model_validate(stored["setup"] | {"subject": subject})
        rows = PredictionSet.of(predictions, design)
        findings = [assessor(rows) for assessor in STANDARD_ASSESSORS]
        for check in map(CheckRecord.model_validate, stored["checks"]):
            findings.append(check.read(rows, lambda name: _read_rows(folder / name)))
        result = conclude(rows, findings).with_notices(info.answer_warnings)
        if "stopping" in stored:
            result = result.with_stopping(Stopping.model_validate(stored["stopping"]))
        return RunRecord(info, result, folder)
    except UsageError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise UsageError(
            f"The run in {folder} is damaged ({cause}). Run it again, or leave the folder out."
        ) from error


def read_stored(kind: type[Stored], path: Path) -> Stored:
    """Read a JSON file as a model, or raise `UsageError` if the file does not fit the model."""
    try:
        return kind.model_validate_json(path.read_bytes())
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(
            f"{path} is damaged, or from a newer fairicl. Upgrade, or make it again."
        ) from error


def _read_rows(path: Path) -> pd.DataFrame:
    """Read one of a run's tables as text, apart from its row ids, scores and weights."""
    rows = read_csv(path)
    rows["row_id"] = rows["row_id"].astype("int64")
    if "score" in rows:
        rows["score"] = pd.Series([float(text or math.nan) for text in rows["score"]], dtype=float)
    if "weight" in rows:
        rows["weight"] = rows["weight"].map(float)
    return rows


def find_runs(folders: Iterable[str | Path]) -> list[RunRecord]:
    """Read every run in or below these folders once, with a sweep's jobs in their order."""
    by_real_path: dict[Path, Path] = {}
    for folder in map(Path, folders):
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder. Name a run's or a sweep's folder.")
        runs = [path.parent for path in folder.rglob("run.json")]
        runs.sort(
            key=lambda run: [part.zfill(12) if part.isdigit() else part for part in run.parts]
        )
        for run in runs:
            by_real_path.setdefault(run.resolve(), run)
    return [read_run(run) for run in by_real_path.values()]


def write_sweep(records: Sequence[RunRecord], folder: str | Path, command: str = "") -> None:
    """Write a sweep's own files, replacing those of an earlier sweep only once all are made."""
    with Outputs(sweep_files(Path(folder), records), ANOTHER_FOLDER).replacing() as draft:
        draft_sweep(records, Path(folder), command, draft)


def draft_sweep(records: Sequence[RunRecord], folder: Path, command: str, draft: DraftPath) -> None:
    """Write each of a sweep's own files at the temporary path that `draft` gives for it."""
    study = study_of(records)
    write_csv(summary_frame(study), draft(folder / "summary.csv"))
    if study.contrasts:
        write_csv(contrasts_frame(study), draft(folder / "comparisons.csv"))
    draft_tables(records, folder / "tables", draft)
    draft_figures(sweep_figures(records), folder / "figures", draft)
    _draft_gate(records, folder, draft)
    write_text(draft(folder / "report.html"), sweep_page(study, command))


def write_tables(records: Sequence[RunRecord], folder: str | Path) -> None:
    """Write the paper's tables for these runs, each as Markdown, CSV and LaTeX."""
    with Outputs(table_files(Path(folder)), ANOTHER_FOLDER).replacing() as draft:
        draft_tables(records, Path(folder), draft)


def draft_tables(records: Sequence[RunRecord], folder: Path, draft: DraftPath) -> None:
    """Write each file of the paper's tables at the temporary path that `draft` gives for it."""
    for sheet in beside_paper(records, cite=True):
        write_text(draft(folder / f"{sheet.name}.md"), to_markdown(sheet))
        write_text(draft(folder / f"{sheet.name}.tex"), to_latex(sheet))
        write_csv(to_frame(sheet), draft(folder / f"{sheet.name}.csv"))


def write_report(records: Sequence[RunRecord], path: str | Path, command: str = "") -> None:
    """Write one HTML report on these runs. `command` is shown as the way to make it again."""
    if not records:
        raise UsageError("There are no runs to report on.")
    with Outputs([Path(path)], "choose another name").replacing() as draft:
        write_text(draft(Path(path)), report_page(records, command))


def report_page(records: Sequence[RunRecord], command: str) -> str:
    """Return the HTML of a run's report, or of a sweep's if there are several runs."""
    return run_page(records[0]) if len(records) == 1 else sweep_page(study_of(records), command)


def _draft_gate(records: Sequence[RunRecord], folder: Path, draft: DraftPath) -> None:
    """Write gate.md and junit.xml, if any of the runs has a gate."""
    if any(is_gated(record.info) for record in records):
        write_text(draft(folder / "gate.md"), gate_markdown(records))
        write_text(draft(folder / "junit.xml"), gate_junit(records))
