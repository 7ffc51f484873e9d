"""Implements `fairicl predict`, which labels new rows with the classifier that a run saved."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console

from fairicl.cli.reading import add_read_flags, read_options
from fairicl.data.settings import flag
from fairicl.errors import RunError, UsageError
from fairicl.progress import Progress

_ADDED_COLUMNS = ["prediction", "score", "status"]
_CLASH_PREFIX = "fairicl_"
"""Goes before the name of each added column if the user's table has a column of such a name."""
_NOT_READ = "not_read"
"""The status of a document that could not be read, and so was not asked about."""
_OTHER_TABLE_SUFFIXES = (".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".tsv")


def main(argv: list[str], console: Console, progress: Progress) -> int:
    """Label each row of a file, write a copy with the predictions added, and return the exit code.

    Raises:
        RunError: If the provider rejected any row. The output is written even then.
    """
    args = _parser().parse_args(argv)
    out = _output_path(args.file, args.out)

    # These imports are slow, so `--help` and a bad argument are answered before them.
    from fairicl.classifiers.recipe import Spending
    from fairicl.components import validate
    from fairicl.data.outputs import Outputs
    from fairicl.data.tables import read_csv, write_csv
    from fairicl.experiment.saved import SavedClassifier

    keys = ("budget_usd", "batch", "offline", "store")
    spending = validate(Spending, {key: getattr(args, key) for key in keys})
    inputs = [path for path in (args.file, args.metadata) if path]
    outputs = Outputs([out], "choose another file with --out", inputs)
    outputs.check()
    if out.is_file() and out.stat().st_size and not _has_predictions(read_csv(out).columns):
        raise UsageError(
            f"{out} holds the results of another command. Choose another file with --out."
        )
    classifier = SavedClassifier.load(args.run, trust=args.trust)
    table, rows = classifier.read(args.file, read_options(args), progress, args.metadata)
    with classifier.predicting(rows, spending, progress) as answers, outputs.replacing() as draft:
        # A document that could not be read keeps its line, with no prediction.
        decided = answers.set_axis(rows.ids).reindex(range(len(table)))
        decided["status"] = decided["status"].astype("str").fillna(_NOT_READ)
        # The user's own columns keep their names.
        names_clash = not set(decided.columns).isdisjoint(table.columns)
        added = decided.add_prefix(_CLASH_PREFIX) if names_clash else decided
        write_csv(table.reset_index(drop=True).join(added), draft(out))

    outcomes = decided["prediction"].where(decided["status"] == "ok", decided["status"])
    counts = [f"{count:,} {outcome}" for outcome, count in outcomes.value_counts().items()]
    progress.note(f"Wrote {len(decided):,} rows to {out}: {', '.join(counts)}.")
    if rejected := int((decided["status"] == "error").sum()):
        raise RunError(f"The provider rejected {rejected:,} of the rows. Their status is `error`.")
    return 0


def _parser() -> argparse.ArgumentParser:
    """Return the parser of the command's arguments."""
    parser = argparse.ArgumentParser(
        "fairicl predict",
        description="Label new rows, in their order. Answers are stored as they arrive, so the "
        "same command goes on where it stopped.",
    )
    add = parser.add_argument
    add("run", type=Path, metavar="RUN_DIR", help="the folder of a finished run")
    add(
        "file",
        type=Path,
        metavar="FILE",
        help="a table with the run's columns, or a folder of documents; no label needed",
    )
    add("--metadata", type=Path, metavar="FILE", help="for a folder: a table to join on `file`")
    add("--out", type=Path, help="a CSV file (default: FILE's name with -predicted.csv)")
    add("--budget-usd", type=float, help="spend no more than this")
    add("--batch", action="store_true", help="use the provider's batch service")
    add("--offline", action="store_true", help="use stored answers only")
    add("--store", help="the answer store's path or URL")
    add(
        "--trust",
        action="store_true",
        help="let a classifier that was saved elsewhere import its code, or send a key to its "
        "own address",
    )
    add_read_flags(parser)
    return parser


def _output_path(file: Path, out: Path | None) -> Path:
    """Return the CSV file to write, which by default lies beside the input file.

    Raises:
        UsageError: If it is the input file, has another format's suffix, or cannot be written.
    """
    if out is None:
        file = file.resolve() if file.name in ("", "..") else file
        stem = Path(file.name.removesuffix(".gz").removesuffix(".zip")).stem
        out = file.with_name(f"{stem}-predicted.csv")
    if out.exists() and file.exists() and out.samefile(file):
        raise UsageError("--out names the input file, which is never changed. Choose another.")
    if out.suffix.lower() in _OTHER_TABLE_SUFFIXES:
        as_csv = flag("--out", out.with_suffix(".csv"))
        raise UsageError(f"The output is a CSV file. Use {as_csv}.")
    if out.is_dir() or not out.absolute().parent.is_dir():
        raise UsageError(f"Cannot write {out}. Give --out a file in a folder that exists.")
    return out


def _has_predictions(columns: Iterable[str]) -> bool:
    """Return whether a table ends with the columns that this command adds."""
    names = [name.removeprefix(_CLASH_PREFIX) for name in columns]
    return names[-len(_ADDED_COLUMNS) :] == _ADDED_COLUMNS
