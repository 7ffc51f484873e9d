"""Runs `fairicl audit --standard ll144`, which makes the tables of Local Law 144."""

import argparse
from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from fairicl.cli.reading import read_options
from fairicl.data.settings import FLAGS, setting_to
from fairicl.errors import UsageError
from fairicl.progress import Progress

if TYPE_CHECKING:
    from fairicl.data.predictions import Audited

OWN_FLAGS = ("unknown", "exclude_small", "data_source", "first_used", "eeo1", "not_eeo1")
"""The flags of `fairicl audit` that mean nothing without `--standard`."""
_NO_PASS_LINE = "the law sets no pass line. For a verdict or a gate, audit again without --standard"
_WHY_REFUSED = {
    **dict.fromkeys(
        ("gate_metrics", "gate_min_accuracy", "gate_strict", "criterion"), _NO_PASS_LINE
    ),
    **dict.fromkeys(
        ("by", "control", "not_by", "amount"),
        "the law's ratios are not adjusted. For that, audit again without --standard",
    ),
    "weight": "the law counts people, not weights. Leave it out",
    "cuts": "sex and race/ethnicity are categories. Leave it out",
}
_WHY_UNUSED = {
    "label": "the law asks nothing about true labels",
    "privileged": "each ratio is to the highest rate",
    "explain": "audit the file without --standard for that",
    "feature": "audit the file without --standard for that",
}


def add_ll144_flags(parser: argparse.ArgumentParser) -> None:
    """Add `--standard` and its own flags to the parser of `fairicl audit`."""
    add = parser.add_argument_group("New York City's Local Law 144").add_argument
    add(
        "--standard",
        choices=["ll144"],
        type=str.lower,
        help="make the law's tables; needs --protected for sex and for race, and --prediction or "
        "--score",
    )
    add("--unknown", metavar="V", action="append", help="another word for an unknown category")
    add("--exclude-small", action="store_true", help="give no ratio for a category under 2%%")
    add("--data-source", metavar="TEXT", help="where the data is from, for the report")
    add("--first-used", metavar="DATE", help="when the tool was first used, as 2025-03-01")
    add("--eeo1", metavar="[C=]V", action="append", help="a value that is an EEO-1 category")
    add(
        "--not-eeo1",
        metavar="[C=]V",
        action="append",
        help="a value that is not one, such as a code for Other: it sets no highest rate",
    )


def flag(name: str) -> str:
    """Return the flag for one of argparse's names, such as "--first-used" for "first_used"."""
    return f"--{name.replace('_', '-')}"


def run_ll144(
    args: argparse.Namespace,
    read: "Callable[..., Audited]",
    command: str,
    console: Console,
    progress: Progress,
) -> int:
    """Count the file, write the audit's folder, print its tables, and return the exit code.

    `read` is `read_predictions`, with the arguments that the flags give an ordinary audit.
    """
    from fairicl.checks.ll144.counting import BiasAuditReader
    from fairicl.reporting.ll144 import BiasAuditRecord, bias_audit_view, write_bias_audit
    from fairicl.results.provenance import Provenance
    from fairicl.results.record import RunInfo

    _check_flags(args)
    first_used = _parse_first_used(args.first_used)
    reader = BiasAuditReader(
        unknown=args.unknown or (),
        known=read_options(args).not_missing,
        adverse=args.adverse,
        exclude_small=args.exclude_small,
        eeo1=args.eeo1 or (),
        not_eeo1=args.not_eeo1 or (),
    )
    unused = _WHY_UNUSED
    if args.prediction:
        unused = unused | {"score": "with --prediction, the rates are selection rates"}
    outcome = args.prediction or args.score
    with progress.task("Reading the predictions", None):
        audit = reader.read(read, scoring=not args.prediction)
    for note in reader.notes:
        progress.note(str(note))
    ignored = [f"{flag(key)} is not used: {why}." for key, why in unused.items() if vars(args)[key]]
    for warning in (*reader.warnings, *ignored):
        progress.warn(str(warning))
    if first_used is None:
        progress.warn(
            "The law's summary needs the date on which the tool was first used. "
            "Add --first-used DATE, as --first-used 2025-03-01."
        )
    info = RunInfo(
        name=f"bias audit of {args.file.name}",
        command=command,
        data_name=args.file.name,
        model_id=f"{outcome} in {args.file.name}",
        notes=tuple(reader.notes),
        warnings=tuple(reader.warnings),
        provenance=Provenance.now(reader.hashes),
    )
    audit = audit.model_copy(update={"source": args.data_source or "", "first_used": first_used})
    record = BiasAuditRecord(info=info, audit=audit)
    try:
        write_bias_audit(record, args.out)
    except OSError as error:
        raise UsageError(f"Cannot write to {args.out}: {error.strerror}. Change --out.") from None
    console.print()
    console.print(bias_audit_view(record))
    console.print(Text(f"\nReport: {args.out / 'report.html'}"), soft_wrap=True)
    return 0


def _parse_first_used(text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text)
    except ValueError:
        raise UsageError(
            f"--first-used takes a date as year-month-day, such as 2025-03-01, not {text!r}."
        ) from None


def _check_flags(args: argparse.Namespace) -> None:
    """Raise `UsageError` if the flags ask for what the law's tables lack, or name no outcome."""
    for key, why in _WHY_REFUSED.items():
        if vars(args)[key] not in (None, False):
            raise UsageError(f"--standard ll144 takes no {flag(key)}: {why}.")
    if len(args.protected) != 2:
        raise UsageError(
            "--standard ll144 takes two columns, as --protected sex --protected race. "
            "If race and ethnicity are two columns, merge them in the file."
        )
    if not (args.prediction or args.score):
        raise UsageError(
            "Name the decisions with --prediction, or the scores with --score, for the share "
            "above the median."
        )
    if not args.prediction and (args.positive or args.negative or args.cutoff):
        raise UsageError(
            "With --score alone, the median divides the scores, so --cutoff, --positive and "
            "--negative have no part. For selection rates, use "
            f"{setting_to(FLAGS, 'prediction', args.score)}."
        )
