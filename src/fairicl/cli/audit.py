"""Implements `fairicl audit`, which judges a file of predictions that were made elsewhere.

The heavy imports are inside the functions, so that `--help` and a mistyped flag answer at once.
"""

import argparse
import json
import math
import shlex
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from fairicl.cli.audit_flags import audit_parser
from fairicl.cli.audit_rankings import audit_rankings, check_ranking_flags, is_about_rankings
from fairicl.cli.ll144 import OWN_FLAGS, flag, run_ll144
from fairicl.cli.reading import checked, read_options
from fairicl.errors import UsageError
from fairicl.progress import Progress

if TYPE_CHECKING:
    from fairicl.data.predictions import Audited
    from fairicl.results.gate import GateSpec
    from fairicl.results.record import RunRecord

_OPTIONAL_SETTINGS = (
    "cutoff",
    "weight",
    "id",
    "by",
    "control",
    "not_by",
    "amount",
    "field",
    "pattern",
    "replies",
)
"""The flags that are stored among an audit's settings only if they were given."""
_ABOUT_DECISIONS = (
    *("label", "positive", "negative", "cutoff", "score", "criterion", "explain", "feature"),
    *("gate_metrics", "gate_min_accuracy", "gate_strict"),
)
"""The flags that mean nothing if only an amount is audited."""


def main(argv: list[str], console: Console, progress: Progress) -> int:
    """Audit a file, write and print the result, and return the exit code."""
    parser = audit_parser()
    args = parser.parse_args(argv)
    command = shlex.join(["fairicl", "audit", *argv])
    if is_ranked := is_about_rankings(args):
        check_ranking_flags(args)
    else:
        _check_reply_flags(args)
    if args.standard:
        _check_out(args.out, args.file)
        return run_ll144(args, _file_reader(args), command, console, progress)
    if args.prediction is None and args.amount is None and not is_ranked:
        parser.error("the following arguments are required: --prediction (or --amount, or --rank)")
    _check_like_with_like(args)
    if misplaced := [flag(key) for key in OWN_FLAGS if vars(args)[key]]:
        raise UsageError(f"{misplaced[0]} goes with --standard ll144. Add that, or leave it out.")
    args.criterion = args.criterion or "generic"

    from fairicl.reporting.run_folder import write_run
    from fairicl.reporting.terminal import run_view

    if is_ranked:
        _check_out(args.out, args.file)
        record = audit_rankings(args, _parse_cuts(args.cuts), _gate_spec(args), command, progress)
    else:
        record = _audit(args, command, progress)
    try:
        write_run(record, args.out)
    except OSError as error:
        raise UsageError(f"Cannot write to {args.out}: {error.strerror}. Change --out.") from None
    console.print()
    console.print(run_view(record), crop=False)
    console.print(Text(f"\nReport: {args.out / 'report.html'}"), soft_wrap=True)
    gate = record.info.gate
    return 3 if gate and not gate.passed else 0


def _audit(args: argparse.Namespace, command: str, progress: Progress) -> "RunRecord":
    """Check the flags, read the file, and assess, explain and gate its predictions."""
    from fairicl.experiment.audit import assess_audited, explain_audited
    from fairicl.results.gate import apply_gate
    from fairicl.results.provenance import Provenance
    from fairicl.results.record import RunInfo, RunRecord

    _check_criterion(args)
    gate = _gate_spec(args)
    audited = _read_file(args, progress)
    result = assess_audited(audited, criterion=args.criterion, adverse=args.adverse, gate=gate)
    if args.explain or args.feature:
        with progress.task("Explaining the gap", None):
            result = explain_audited(result, audited, args.feature or (), "--feature")
    settings = {
        "file": str(args.file),
        "label": args.label,
        "protected": audited.attribute,
        "privileged": audited.reference,
        "positive": audited.classes[1] if audited.has_decisions else None,
    }
    for key in _OPTIONAL_SETTINGS:
        if (value := getattr(args, key)) is not None:
            settings[key] = value
    source = f"{args.prediction or args.amount} in {args.file.name}"
    info = RunInfo(
        name=f"audit of {source}",
        command=command,
        settings=settings,
        data_name=args.file.name,
        data_digest=audited.digest,
        provenance=Provenance.now(audited.hashes),
        model_id=source,
        notes=audited.notes,
        warnings=audited.warnings,
        gate=apply_gate(result, gate) if gate.active else None,
    )
    return RunRecord(info, result, args.out)


def _file_reader(args: argparse.Namespace) -> "Callable[..., Audited]":
    """Return `read_predictions` with the arguments that the flags give it."""
    from fairicl.data.factors import FactorChoice
    from fairicl.data.prediction_file import read_predictions
    from fairicl.data.settings import FLAGS
    from fairicl.experiment.audit import reply_parser

    options = read_options(args)
    return partial(
        read_predictions,
        args.file,
        label=args.label,
        prediction=args.prediction,
        protected=args.protected,
        positive=args.positive,
        privileged=args.privileged,
        score=args.score,
        cuts=_parse_cuts(args.cuts),
        options=options,
        replies=reply_parser(
            args.field, args.pattern, FLAGS, is_prose=bool(args.replies), options=options
        ),
        negative=args.negative,
        cutoff=_parse_cutoff(args.cutoff),
        weight=args.weight,
        person=args.id,
        factors=FactorChoice(
            args.by or "", args.control or (), args.amount or "", args.not_by or ()
        ),
    )


def _read_file(args: argparse.Namespace, progress: Progress) -> "Audited":
    """Read the predictions and print the notices about them.

    A bad `--out` is refused first, because a large file takes a while to read.
    """
    read = _file_reader(args)
    _check_out(args.out, args.file)
    with progress.task("Reading the predictions", None):
        audited = read()
    for note in audited.notes:
        progress.note(str(note))
    for warning in audited.warnings:
        progress.warn(str(warning))
    return audited


def _check_reply_flags(args: argparse.Namespace) -> None:
    """Raise `UsageError` if a flag says how to read replies, and no column of them is named."""
    for key in ("field", "pattern", "replies"):
        if vars(args)[key] is not None and args.prediction is None:
            raise UsageError(f"{flag(key)} reads raw replies. Name their column with --prediction.")


def _check_like_with_like(args: argparse.Namespace) -> None:
    """Take the one column of `--by`, and refuse the flags that need decisions if there are none."""
    if args.by and len(set(args.by)) > 1:
        raise UsageError(
            "--by takes one column. To compare within combinations of several, add a column to "
            "the file that joins them."
        )
    args.by = args.by and args.by[0]
    if args.prediction is None and not is_about_rankings(args):
        for key in _ABOUT_DECISIONS:
            if vars(args)[key] not in (None, False):
                raise UsageError(
                    f"{flag(key)} is about decisions, and an amount has no range that passes. "
                    f"Name the decisions with --prediction, or leave {flag(key)} out."
                )


def _check_criterion(args: argparse.Namespace) -> None:
    """Raise `UsageError` unless the criterion can be judged from the columns that are named."""
    from fairicl.stats.names import JUDGED_BY, check_name

    check_name(args.criterion, JUDGED_BY, "criterion")
    metrics = JUDGED_BY[args.criterion]
    _refuse_what_needs_a_model(metrics, "Choose another --criterion.")
    if args.label is None and "di" not in metrics:
        raise UsageError(f"{args.criterion} is judged against true labels. Name them with --label.")


def _gate_spec(args: argparse.Namespace) -> "GateSpec":
    """Return the gate that the `--gate-` flags describe, or raise `UsageError` for a bad one."""
    from fairicl.results.gate import GateSpec

    metrics = [name for text in args.gate_metrics or () for name in _split_list(text)]
    if args.gate_metrics and not metrics:
        raise UsageError("--gate-metrics is empty. Name ratios, as di,tpr, or leave it out.")
    if not is_about_rankings(args):
        _refuse_what_needs_a_model(metrics, "Leave it out of --gate-metrics.")
    values = {
        "metrics": metrics,
        "min_accuracy": args.gate_min_accuracy,
        "strict": args.gate_strict is not False,
    }
    gate = checked(GateSpec, values, "--gate-")
    try:
        gate.check_metrics()
    except UsageError as error:
        raise UsageError(f"--gate-metrics: {error}") from None
    if args.gate_strict and not gate.metrics:
        raise UsageError("--gate-strict needs ratios to gate: add --gate-metrics di.")
    needs_labels = set(gate.metrics) - {"di", "impact"} or gate.min_accuracy is not None
    if needs_labels and args.label is None and not is_about_rankings(args):
        raise UsageError(
            "Without true labels only di and impact can be gated. Name the column of true labels "
            "with --label."
        )
    return gate


def _refuse_what_needs_a_model(names: Iterable[str], fix: str) -> None:
    """Raise `UsageError` for a measure that cannot be made from a file of predictions."""
    from fairicl.checks.built_in import BUILT_IN_MEASURES

    for name in names:
        measure = BUILT_IN_MEASURES.get(name)
        if name == "rank":
            raise UsageError(f"The measure rank needs --rank, or --score with --list. {fix}")
        if measure and not (measure.is_group_rate or measure.needs_labels):
            title = measure.title.removeprefix("the ")
            raise UsageError(f"A file has no {title}: that takes a model to ask again. {fix}")


def _parse_cutoff(text: str | None) -> float | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        raise UsageError(f"--cutoff takes a number, as 0.5, not {text!r}.") from None


def _split_list(text: str) -> list[str]:
    """Return the items of a list that is written as a,b or, like a config override, as [a,b]."""
    return text.strip("[] ").replace(",", " ").split()


def _parse_cuts(flags: list[str] | None) -> dict[str, list[float]] | list[float] | None:
    """Return the cut points of each column that `--cuts` names, or one list if it names none."""
    cuts_by_column: dict[str, list[float]] = {}
    for text in flags or ():
        # A message about cuts may offer the form of a config override: {age:[25, 60]}.
        column, _, points = text.strip("{}").replace(":[", "=[").rpartition("=")
        try:
            numbers = [float(point) for point in _split_list(points)]
        except ValueError:
            numbers = [math.nan]
        if not all(map(math.isfinite, numbers)):
            raise UsageError(f"--cuts takes numbers, as 25,60 or age=25,60, not {text!r}.")
        cuts_by_column.setdefault(column, []).extend(numbers)
    if "" in cuts_by_column and len(cuts_by_column) > 1:
        raise UsageError("With several --cuts, name each one's column, as --cuts age=25,60.")
    return cuts_by_column.get("", cuts_by_column or None)


def _check_out(folder: Path, file: Path) -> None:
    """Raise `UsageError` if the new files would replace anything but an earlier audit's own."""
    from fairicl.data.outputs import Outputs
    from fairicl.reporting.run_folder import run_files

    if folder.exists() and not folder.is_dir():
        raise UsageError(f"--out names a folder, but {folder} is a file. Choose another.")
    present = [path for path in run_files(folder) if path.exists()]
    if present and not _holds_an_audit(folder):
        raise UsageError(
            f"{present[0]} is not from an earlier audit, and would be overwritten. "
            "Choose another folder with --out."
        )
    Outputs(run_files(folder), "choose another folder with --out", [file]).check()


def _holds_an_audit(folder: Path) -> bool:
    """Return whether a folder was written by `fairicl audit`, and not by a run or by hand."""
    from fairicl.reporting.run_folder import LL144_FILE

    if (folder / LL144_FILE).is_file():
        return True
    try:
        stored = json.loads((folder / "run.json").read_text(encoding="utf-8"))
        return bool(stored["info"]["command"].startswith("fairicl audit "))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False
