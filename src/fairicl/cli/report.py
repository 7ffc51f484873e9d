"""Runs `fairicl report`, which makes one report from earlier runs."""

import argparse
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rich.console import Console, RenderableType
from rich.text import Text

from fairicl.errors import UsageError
from fairicl.progress import Progress
from fairicl.words import few

if TYPE_CHECKING:
    from fairicl.reporting.formal import Preparer
    from fairicl.results.record import RunInfo, RunRecord

USUAL_FOLDERS = ("outputs", "multirun")
_FOLDER_FLAGS = ("tables", "figures")


class _Report(NamedTuple):
    """Holds a report's HTML, its view for the terminal, and the runs that it is about."""

    page: str
    view: RenderableType
    infos: Sequence["RunInfo"]
    records: Sequence["RunRecord"] = ()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fairicl report",
        description="Combine earlier runs, sweeps and audits in one HTML report. Calls no model.",
    )
    parser.add_argument(
        "folders",
        nargs="*",
        type=Path,
        metavar="DIR",
        help="folders to search for runs, at any depth (default: outputs and multirun)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="the HTML file to write (default: report.html here or, with --formal, formal.html in "
        "the run's folder)",
    )
    parser.add_argument(
        "--tables",
        type=Path,
        metavar="DIR",
        help="also write the paper's tables here, as Markdown, CSV and LaTeX",
    )
    parser.add_argument(
        "--figures",
        type=Path,
        metavar="DIR",
        help="also write the report's charts here, as SVG and PDF",
    )
    add = parser.add_argument_group("a report to send").add_argument
    add(
        "--formal",
        action="store_true",
        help="write a printable report that has no person's data, no file paths and no advice",
    )
    add("--prepared-by", metavar="TEXT", help="who prepared it (default: a blank to fill in)")
    add("--prepared-for", metavar="TEXT", help="whom it is for")
    add("--note", metavar="TEXT", action="append", help="a note of your own; may be repeated")
    return parser


def main(argv: list[str], console: Console, progress: Progress) -> int:
    """Write the report that the arguments ask for, print its summary, and return the exit code."""
    args = _parser().parse_intermixed_args(argv)
    out = args.out or (_formal_path(args.folders) if args.formal else Path("report.html"))
    if out.is_dir() or out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out names the page to write, as in --out report.html, not {out}.")
    if args.formal and out.name == "report.html" and out.exists():
        raise UsageError(f"A formal report would overwrite {out}. Choose another name with --out.")
    if not args.formal and (args.prepared_by or args.prepared_for or args.note):
        raise UsageError("--prepared-by, --prepared-for and --note go with --formal. Add that.")

    from fairicl.data.files import write_text
    from fairicl.data.outputs import Outputs
    from fairicl.reporting.figure_files import draft_figures, figure_files, report_figures
    from fairicl.reporting.formal import Preparer, withheld
    from fairicl.reporting.formal.copies import formal_copy
    from fairicl.reporting.run_folder import draft_tables, table_files

    tables = table_files(args.tables) if args.tables else []
    flags = ["--out", *(f"--{name}" for name in _FOLDER_FLAGS if getattr(args, name))]
    elsewhere = f"choose another place with {' or '.join(flags)}"
    preparer = Preparer(args.prepared_by or "", args.prepared_for or "", args.note or ())
    command = shlex.join(["fairicl", "report", *argv])
    try:
        Outputs([out, *tables], elsewhere).check()
        with progress.task("Reading runs", None, "runs"):
            report = _make_report(args, preparer if args.formal else None, command, progress)
        # What goes with a formal report is made, as its page is, from copies that may be sent.
        records = list(map(formal_copy, report.records)) if args.formal else report.records
        figures = report_figures(records) if args.figures else {}
        drawings = figure_files(args.figures, figures) if args.figures else []
        with Outputs([out, *tables, *drawings], elsewhere).replacing() as draft:
            write_text(draft(out), report.page)
            if args.tables:
                draft_tables(records, args.tables, draft)
            if args.figures:
                draft_figures(figures, args.figures, draft)
    except OSError as error:
        raise UsageError(f"Cannot write the report: {error}. Choose another place.") from error
    console.print(report.view, crop=False)
    if args.formal:
        for notice in dict.fromkeys(notice for info in report.infos for notice in withheld(info)):
            progress.warn(
                f"Left out of the formal report; put it in your words with --note: {notice}"
            )
    console.print(Text(f"\nReport: {out}"), soft_wrap=True)
    if figures:
        console.print(Text(f"Figures in {args.figures}: {', '.join(figures)}"), soft_wrap=True)
    elif args.figures:
        progress.warn("This report has no chart, so no figure was written.")
    return 0


def _formal_path(folders: Sequence[Path]) -> Path:
    """Return where a formal report goes by default: beside the report.html of what it is about.

    That is the folder of the one run, sweep, audit or comparison under `folders`. A report on
    several of those belongs to none of them, and goes in the working folder.
    """
    from fairicl.reporting.comparison_file import COMPARISON_FILE
    from fairicl.reporting.run_folder import LL144_FILE

    markers = ("run.json", "summary.csv", LL144_FILE, COMPARISON_FILE)
    searched = folders or map(Path, USUAL_FOLDERS)
    found = {file.parent for folder in searched for name in markers for file in folder.rglob(name)}
    with_report = {folder for folder in found if (folder / "report.html").exists()}
    outermost = [folder for folder in found if with_report.isdisjoint(folder.parents)]
    return (outermost[0] if len(outermost) == 1 else Path()) / "formal.html"


def _make_report(
    args: argparse.Namespace, preparer: "Preparer | None", command: str, progress: Progress
) -> _Report:
    """Return the report on the folders' runs, or else on their one comparison or bias audit.

    With a `preparer`, the report is a formal one.
    """
    from fairicl.reporting.comparison_file import COMPARISON_FILE
    from fairicl.reporting.formal import formal_runs
    from fairicl.reporting.run_folder import LL144_FILE, find_runs, report_page
    from fairicl.reporting.sweep_terminal import sweep_view
    from fairicl.reporting.terminal import run_view

    folders = args.folders or [Path(name) for name in USUAL_FOLDERS if Path(name).is_dir()]
    records = find_runs(folders)
    reporters = {LL144_FILE: _bias_audit_report, COMPARISON_FILE: _comparison_report}
    other_files = sorted(
        {file for folder in folders for name in reporters for file in folder.rglob(name)}
    )
    if len(other_files) == 1 and not records:
        for name in _FOLDER_FLAGS:
            if getattr(args, name):
                raise UsageError(f"--{name} is for runs, and {other_files[0].parent} holds none.")
        return reporters[other_files[0].name](other_files[0], preparer)
    name_it_alone = (
        "A comparison or a Local Law 144 audit has a report of its own, so name its folder alone: "
        f"{few(file.parent for file in other_files)}."
    )
    if other_files and not records:
        raise UsageError(name_it_alone)
    if not records:
        searched = ", ".join(map(str, args.folders or USUAL_FOLDERS))
        raise UsageError(
            f"No runs were found in {searched}. Name a folder that holds a run.json, or one "
            "above it: fairicl report DIR --out FILE."
        )
    if other_files:
        progress.warn(name_it_alone)
    return _Report(
        formal_runs(records, preparer) if preparer else report_page(records, command),
        run_view(records[0]) if len(records) == 1 else sweep_view(records),
        [record.info for record in records],
        records,
    )


def _bias_audit_report(file: Path, preparer: "Preparer | None") -> _Report:
    """Return the report on a stored Local Law 144 audit."""
    from fairicl.reporting.formal import formal_bias_audit
    from fairicl.reporting.ll144 import BiasAuditRecord, bias_audit_page, bias_audit_view
    from fairicl.reporting.run_folder import read_stored

    record = read_stored(BiasAuditRecord, file)
    page = formal_bias_audit(record, preparer) if preparer else bias_audit_page(record)
    return _Report(page, bias_audit_view(record), [record.info])


def _comparison_report(file: Path, preparer: "Preparer | None") -> _Report:
    """Return the report on a stored comparison, whose two runs are read and compared again."""
    from fairicl.comparison.changes import changes_between
    from fairicl.comparison.unpaired import unpaired_changes
    from fairicl.reporting.changes import changes_page, changes_view
    from fairicl.reporting.comparison_file import ComparisonRecord
    from fairicl.reporting.formal import formal_comparison
    from fairicl.reporting.run_folder import read_stored

    stored = read_stored(ComparisonRecord, file)
    old, new = stored.read_runs(file.parent)
    assert old.result and new.result
    changes = (changes_between if stored.paired else unpaired_changes)(old.result, new.result)
    if preparer:
        page = formal_comparison(changes, old, new, stored, preparer)
    else:
        page = changes_page(changes, old, new, stored)
    return _Report(page, changes_view(changes, old, new, stored.gate), [old.info, new.info])
