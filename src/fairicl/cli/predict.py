"""`fairicl predict`: label new rows with the classifier that a run saved."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from rich.console import Console

from fairicl.cli.reading import add_read_flags, read_options
from fairicl.data.settings import flag
from fairicl.errors import RunError, UsageError
from fairicl.progress import Progress


def main(argv: list[str], console: Console, progress: Progress) -> int:
    parser = argparse.ArgumentParser(
        "fairicl predict",
        description="Label new rows, in their order. Answers are stored as they arrive, so the "
        "same command goes on where it stopped.",
    )
    add = parser.add_argument
    add("run", type=Path, metavar="RUN_DIR", help="the folder of a finished run")
    add("file", type=Path, metavar="FILE", help="a table with the run's columns; no label needed")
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
    args = parser.parse_args(argv)
    stem = Path(args.file.name.removesuffix(".gz").removesuffix(".zip")).stem
    out: Path = args.out or args.file.with_name(f"{stem}-predicted.csv")
    if out.exists() and args.file.exists() and out.samefile(args.file):
        raise UsageError("--out names the input file, which is never changed. Choose another.")
    if out.suffix.lower() in (".xlsx", ".xls", ".parquet", ".json", ".jsonl", ".tsv"):
        as_csv = flag("--out", out.with_suffix(".csv"))
        raise UsageError(f"The output is a CSV file. Use {as_csv}.")
    if out.is_dir() or not out.absolute().parent.is_dir():
        raise UsageError(f"Cannot write {out}. Give --out a file in a folder that exists.")

    from fairicl.classifiers.recipe import Spending
    from fairicl.components import validate
    from fairicl.data.outputs import Outputs
    from fairicl.data.tables import read_csv, write_csv
    from fairicl.experiment.saved import SavedClassifier

    keys = ("budget_usd", "batch", "offline", "store")
    spending = validate(Spending, {key: getattr(args, key) for key in keys})
    outputs = Outputs([out], "choose another file with --out", [args.file])
    outputs.check()
    if out.is_file() and out.stat().st_size and not _has_predictions(read_csv(out).columns):
        raise UsageError(
            f"{out} holds the results of another command. Choose another file with --out."
        )
    classifier = SavedClassifier.load(args.run, trust=args.trust)
    table, rows = classifier.read(args.file, read_options(args), progress)
    with classifier.predicting(rows, spending, progress) as decided, outputs.replacing() as draft:
        # The user's own columns keep their names.
        clash = bool(set(decided.columns) & set(table.columns))
        added = decided.add_prefix("fairicl_" if clash else "")
        write_csv(table.reset_index(drop=True).join(added), draft(out))

    counts = (
        decided["prediction"].where(decided["status"] == "ok", decided["status"]).value_counts()
    )
    summary = ", ".join(f"{count:,} {word}" for word, count in counts.items())
    progress.note(f"Wrote {len(decided):,} rows to {out}: {summary}.")
    if rejected := int((decided["status"] == "error").sum()):
        raise RunError(f"The provider rejected {rejected:,} of the rows. Their status is `error`.")
    return 0


def _has_predictions(columns: Iterable[str]) -> bool:
    """Whether a table ends with the columns that this command adds."""
    names = [name.removeprefix("fairicl_") for name in columns]
    return names[-3:] == ["prediction", "score", "status"]
