"""Chooses the files that go to MLflow, with people's rows or without them.

Files and columns are listed by name. So a new one stays out until it is listed here, and a file of
the user's that lies in the same folder is never sent.
"""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from fairicl.checks.built_in import ANSWER_COLUMNS, PUBLIC_COLUMNS
from fairicl.checks.finding import joined_tables
from fairicl.checks.overall_rates import BLIND_COLUMN
from fairicl.checks.parity.finding import PARITY_FILES
from fairicl.checks.stored import finding_tables
from fairicl.data.files import write_text
from fairicl.data.tables import read_csv, write_csv
from fairicl.reporting.figure_files import written_figures
from fairicl.reporting.formal import Preparer, formal_runs
from fairicl.reporting.formal.copies import formal_copy, known_answers
from fairicl.reporting.run_folder import SWEEP_FILES, table_files
from fairicl.results.best_prompt import BEST_PROMPT_FILE
from fairicl.results.record import RunInfo, RunRecord
from fairicl.results.result import Result

_FILES_WITHOUT_ROWS = ("metrics.json", "config.yaml", "explanation.csv", "alternatives.csv")
_TABLES_OF_GROUPS = (*PARITY_FILES, "calibration.csv", "amounts.csv")
_FILES_WITH_ROWS = (
    "predictions.csv",
    "run.json",
    "prompt.txt",
    BEST_PROMPT_FILE,
    "report.html",
    "gate.md",
    "junit.xml",
)
_ANSWER_COLUMNS = ("prediction", "prediction_before", *ANSWER_COLUMNS)
_PREDICTION_COLUMNS = (
    *("row_id", "group", "label", "score", "status", "positive", "label_positive", "weight"),
    *("fold", "positive_before", BLIND_COLUMN, *PUBLIC_COLUMNS),
    *_ANSWER_COLUMNS,
)
"""`row_id` is a row's position in its table. The user's own id is `person`, which is left out."""
_WITHHELD = "(withheld)"


def gather_run(record: RunRecord, target: Path, *, with_rows: bool) -> None:
    """Put the files to log for one run in the empty folder `target`."""
    if record.folder is None:
        return
    names = _FILES_WITHOUT_ROWS + _FILES_WITH_ROWS if with_rows else _FILES_WITHOUT_ROWS
    copy_files((record.folder / name for name in names), target)
    if with_rows:
        findings = record.result.findings.values() if record.result else ()
        for name in (name for finding in findings for name in finding_tables(finding)):
            copy_files([record.folder / name], (target / name).parent)
        return
    write_text(target / "report.html", formal_runs([record], Preparer()))
    if record.result is not None:
        write_csv(predictions_without_text(record.result, record.info), target / "predictions.csv")
    # A rare answer may be a sentence about its row, so these tables are made again without those.
    formal = formal_copy(record).result
    findings = formal.findings.values() if formal else ()
    for name, table in joined_tables(finding.tables() for finding in findings).items():
        if name in _TABLES_OF_GROUPS:
            write_csv(table, target / name)


def gather_sweep(
    records: Sequence[RunRecord], folder: Path, target: Path, *, with_rows: bool
) -> None:
    """Put the files to log for the sweep in `folder` in the empty folder `target`."""
    copy_files(table_files(folder / "tables"), target / "tables")
    copy_files(written_figures(folder / "figures"), target / "figures")
    if with_rows:
        copy_files((folder / name for name in SWEEP_FILES), target)
        return
    write_text(target / "report.html", formal_runs(records, Preparer()))
    copy_files([folder / "comparisons.csv"], target)
    # These two columns hold sentences, which may quote a row or a reply.
    summary = read_csv(folder / "summary.csv").drop(columns=["error", "effect_note"])
    write_csv(summary, target / "summary.csv")


def copy_files(files: Iterable[Path], target: Path) -> None:
    """Copy those of the files that exist into the folder `target`."""
    for file in filter(Path.is_file, files):
        target.mkdir(exist_ok=True)
        shutil.copyfile(file, target / file.name)


def predictions_without_text(result: Result, info: RunInfo) -> pd.DataFrame:
    """Return the predictions without the replies, the error messages and people's ids."""
    rows = result.predictions
    rows = rows[[name for name in rows if name in _PREDICTION_COLUMNS]].copy()
    if result.design.cutoff is None:  # With a cut-off, every answer is a number.
        known = {"", *result.design.classes, *known_answers(result, info)}
        for name in rows.columns.intersection(list(_ANSWER_COLUMNS)):
            rows[name] = rows[name].where(rows[name].isin(known), _WITHHELD)
    return rows
