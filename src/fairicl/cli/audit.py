"""`fairicl audit`: verdicts, a report and a gate for predictions made anywhere else."""

import argparse
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from fairicl.cli.ll144 import OWN_FLAGS, add_ll144_flags, flag, run_ll144
from fairicl.cli.reading import add_read_flags, checked, read_options
from fairicl.errors import UsageError
from fairicl.progress import Progress

if TYPE_CHECKING:
    from fairicl.results.gate import GateSpec

_OPTIONAL = ("cutoff", "weight", "id")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fairicl audit",
        description="Judge the fairness of a file of predictions. No model is called.",
        epilog="Exit codes: 0 done, 2 bad input, 3 the gate failed or is undecided.",
    )
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help="CSV, TSV, text, xlsx, Parquet or JSON Lines")
    add("--label", metavar="C", help="the true labels; without it, selection rates alone")
    add("--prediction", metavar="C", help="the predicted labels, or numbers")
    add(
        "--protected",
        metavar="C",
        required=True,
        action="append",
        help="the protected attribute; repeat it for intersections",
    )
    add("--positive", metavar="V", action="append", help="the positive label; may be repeated")
    add(
        "--negative",
        metavar="V",
        action="append",
        help="a prediction that is negative, though no true label is worded so; may be repeated",
    )
    add("--cutoff", metavar="X", help="predictions are numbers, and X or more is positive")
    add("--weight", metavar="C", help="sampling weights")
    add("--id", metavar="C", help="who a row is about: one person's rows count once")
    add(
        "--privileged",
        metavar="V",
        action="append",
        help="the reference group, once for each --protected (default: the largest)",
    )
    add("--out", type=Path, default=Path("audit"), metavar="DIR", help="default: audit")
    add(
        "--cuts",
        metavar="[C=]N,N",
        action="append",
        help="cut points for a numeric attribute, as 25,60 or age=25,60",
    )
    add("--score", metavar="C", help="scores that rise with the positive label, for the AUC")
    add("--criterion", metavar="NAME", help="what to judge by (default: generic)")
    add("--adverse", action="store_true", help="the positive label is the unwanted one")
    add("--explain", action="store_true", help="split the gap among the file's other columns")
    add("--feature", metavar="C", action="append", help="explain by these alone; may be repeated")

    add = parser.add_argument_group("gate").add_argument
    add(
        "--gate-metrics",
        metavar="M,M",
        action="append",
        help="ratios to hold in the band: impact,tpr",
    )
    add("--gate-min-accuracy", metavar="X", help="the least accuracy, from 0 to 1")
    add(
        "--gate-strict",
        action=argparse.BooleanOptionalAction,
        help="open the gate only on a pass (the default), or else judge by the estimate",
    )

    add_ll144_flags(parser)
    add_read_flags(parser)
    return parser


def main(argv: list[str], console: Console, progress: Progress) -> int:
    args = (parser := _parser()).parse_args(argv)
    command = shlex.join(["fairicl", "audit", *argv])
    if args.standard:
        _check_out(args.out, args.file)
        return run_ll144(args, _cutoff(args.cutoff), command, console, progress)
    if args.prediction is None:
        parser.error("the following arguments are required: --prediction")
    if own := [flag(key) for key in OWN_FLAGS if vars(args)[key]]:
        raise UsageError(f"{own[0]} goes with --standard ll144. Add that, or leave it out.")
    args.criterion = args.criterion or "generic"

    from fairicl.data.predictions import read_predictions
    from fairicl.experiment.audit import assess_audited, explain_audited
    from fairicl.reporting.run_folder import write_run
    from fairicl.reporting.terminal import run_view
    from fairicl.results.gate import apply_gate
    from fairicl.results.provenance import Provenance
    from fairicl.results.record import RunInfo, RunRecord

    _check_criterion(args)
    gate = _gate(args)
    cutoff = _cutoff(args.cutoff)
    options = read_options(args)
    _check_out(args.out, args.file)
    with progress.task("Reading the predictions", None):
        found = read_predictions(
            args.file,
            label=args.label,
            prediction=args.prediction,
            protected=args.protected,
            positive=args.positive,
            privileged=args.privileged,
            score=args.score,
            cuts=_cuts(args.cuts),
            options=options,
            negative=args.negative,
            cutoff=cutoff,
            weight=args.weight,
            person=args.id,
        )
    for note in found.notes:
        progress.note(str(note))
    for warning in found.warnings:
        progress.warn(str(warning))

    result = assess_audited(found, criterion=args.criterion, adverse=args.adverse)
    if args.explain or args.feature:
        with progress.task("Explaining the gap", None):
            result = explain_audited(result, found, args.feature or (), "--feature")
    source = f"{args.prediction} in {args.file.name}"
    info = RunInfo(
        name=f"audit of {source}",
        command=command,
        settings={
            "file": str(args.file),
            "label": args.label,
            "protected": found.attribute,
            "privileged": found.reference,
            "positive": found.classes[1],
            **{key: value for key in _OPTIONAL if (value := getattr(args, key)) is not None},
        },
        data_name=args.file.name,
        data_digest=found.digest,
        provenance=Provenance.now(found.hashes),
        model_id=source,
        notes=found.notes,
        warnings=found.warnings,
        gate=apply_gate(result, gate) if gate.active else None,
    )
    record = RunRecord(info, result, args.out)
    try:
        write_run(record, args.out)
    except OSError as error:
        raise UsageError(f"Cannot write to {args.out}: {error.strerror}. Change --out.") from None
    console.print()
    console.print(run_view(record), crop=False)
    console.print(Text(f"\nReport: {args.out / 'report.html'}"), soft_wrap=True)
    return 3 if info.gate and not info.gate.passed else 0


def _check_criterion(args: argparse.Namespace) -> None:
    from fairicl.stats.names import JUDGED_BY, check_name

    check_name(args.criterion, JUDGED_BY, "criterion")
    metrics = JUDGED_BY[args.criterion]
    _refuse_what_needs_a_model(metrics, "Choose another --criterion.")
    if args.label is None and "di" not in metrics:
        raise UsageError(f"{args.criterion} is judged against true labels. Name them with --label.")


def _gate(args: argparse.Namespace) -> "GateSpec":
    from fairicl.results.gate import GateSpec

    metrics = _items(",".join(words.strip("[] ") for words in args.gate_metrics or ()))
    if args.gate_metrics and not metrics:
        raise UsageError("--gate-metrics is empty. Name ratios, as di,tpr, or leave it out.")
    _refuse_what_needs_a_model(metrics, "Leave it out of --gate-metrics.")
    values = {
        "metrics": metrics,
        "min_accuracy": args.gate_min_accuracy,
        "strict": args.gate_strict is not False,
    }
    gate = checked(GateSpec, values, "--gate-")
    gate.check_metrics()
    if args.gate_strict and not gate.metrics:
        raise UsageError("--gate-strict needs ratios to gate: add --gate-metrics di.")
    if args.label is None and (
        set(gate.metrics) - {"di", "impact"} or gate.min_accuracy is not None
    ):
        raise UsageError(
            "Without true labels only di and impact can be gated. Name them with --label."
        )
    return gate


def _refuse_what_needs_a_model(names: Iterable[str], fix: str) -> None:
    """Raise `UsageError` for a measure that cannot be made from a file of predictions."""
    from fairicl.checks.built_in import BUILT_IN_MEASURES

    for name in names:
        measure = BUILT_IN_MEASURES.get(name)
        if measure and not (measure.is_group_rate or measure.needs_labels):
            title = measure.title.removeprefix("the ")
            raise UsageError(f"A file has no {title}: that takes a model to ask again. {fix}")


def _cutoff(words: str | None) -> float | None:
    try:
        return None if words is None else float(words)
    except ValueError:
        raise UsageError(f"--cutoff takes a number, as 0.5, not {words!r}.") from None


def _items(words: str) -> list[str]:
    """Takes a config override's [a,b] as well as a,b."""
    return words.strip("[] ").replace(",", " ").split()


def _cuts(given: list[str] | None) -> dict[str, list[float]] | list[float] | None:
    import math

    found: dict[str, list[float]] = {}
    for words in given or ():
        # A message about cuts may offer the form of a config override: {age:[25, 60]}.
        column, _, points = words.strip("{}").replace(":[", "=[").rpartition("=")
        try:
            numbers = [float(point) for point in _items(points)]
        except ValueError:
            numbers = [math.nan]
        if not all(map(math.isfinite, numbers)):
            raise UsageError(f"--cuts takes numbers, as 25,60 or age=25,60, not {words!r}.")
        found.setdefault(column, []).extend(numbers)
    if "" in found and len(found) > 1:
        raise UsageError("With several --cuts, name each one's column, as --cuts age=25,60.")
    return found.get("", found or None)


def _check_out(folder: Path, file: Path) -> None:
    """Only an earlier audit's own files are ever replaced."""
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
    import json

    from fairicl.reporting.run_folder import LL144_FILE

    if (folder / LL144_FILE).is_file():
        return True
    try:
        stored = json.loads((folder / "run.json").read_text(encoding="utf-8"))
        return bool(stored["info"]["command"].startswith("fairicl audit "))
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False
