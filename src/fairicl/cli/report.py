"""`fairicl report`: one report from earlier runs."""

import argparse
import shlex
from pathlib import Path

from rich.console import Console
from rich.text import Text

from fairicl.errors import UsageError
from fairicl.progress import Progress

USUAL_FOLDERS = ("outputs", "multirun")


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
        default=Path("report.html"),
        metavar="FILE",
        help="the HTML file to write (default: report.html)",
    )
    parser.add_argument(
        "--tables",
        type=Path,
        metavar="DIR",
        help="also write the paper's tables here, as Markdown, CSV and LaTeX",
    )
    return parser


def main(argv: list[str], console: Console, progress: Progress) -> int:
    args = _parser().parse_intermixed_args(argv)
    if args.out.is_dir() or args.out.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--out names the page to write, as in --out report.html, not {args.out}.")

    from fairicl import reporting

    folders = args.folders or [Path(name) for name in USUAL_FOLDERS if Path(name).is_dir()]
    with progress.task("Reading runs", None, "runs"):
        records = reporting.find_runs(folders)
    if not records:
        searched = ", ".join(map(str, args.folders or USUAL_FOLDERS))
        raise UsageError(
            f"No runs were found in {searched}. Name a folder that holds a run.json, or one "
            "above it: fairicl report DIR --out FILE."
        )
    try:
        reporting.write_report(records, args.out, shlex.join(["fairicl", "report", *argv]))
        if args.tables:
            reporting.write_tables(records, args.tables)
    except OSError as error:
        raise UsageError(f"Cannot write the report: {error}. Choose another place.") from error
    alone = len(records) == 1
    console.print(reporting.run_view(records[0]) if alone else reporting.sweep_view(records))
    console.print(Text(f"\nReport: {args.out}"), soft_wrap=True)
    return 0
