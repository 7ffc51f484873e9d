"""Implements `fairicl compare`, which shows what changed between two runs or audits."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from fairicl.errors import UsageError
from fairicl.progress import Progress

if TYPE_CHECKING:
    from fairicl.results.record import RunRecord


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fairicl compare",
        description="Show whose decisions changed between two runs or audits of the same people, "
        "and whether fairness got better or worse. With --unpaired, the people may differ. No "
        "model is called.",
        epilog="Exit codes: 0 done, 2 bad input, 3 the gate failed or is undecided.",
    )
    add = parser.add_argument
    add("old", type=Path, metavar="OLD_DIR", help="the folder of the earlier run or audit")
    add("new", type=Path, metavar="NEW_DIR", help="the folder of the later one")
    add(
        "--out",
        type=Path,
        default=Path("comparison"),
        metavar="DIR",
        help="the folder to write to (default: comparison)",
    )
    add(
        "--unpaired",
        action="store_true",
        help="the two are about different people, such as two months of a log",
    )
    add("--gate", action="store_true", help="exit 3 unless fairness is shown not to be much worse")
    add(
        "--gate-strict",
        action=argparse.BooleanOptionalAction,
        help="judge --gate by the intervals (the default), or else by the estimates",
    )
    add(
        "--max-changed",
        type=float,
        metavar="X",
        help="exit 3 if more than this share of the decisions changed, such as 0.05",
    )
    return parser


def main(argv: list[str], console: Console, progress: Progress) -> int:
    """Compare two folders, write and print the comparison, and return the exit code."""
    args = _parser().parse_args(argv)
    if args.max_changed is not None and not 0 <= args.max_changed <= 1:
        raise UsageError("--max-changed is a share from 0 to 1, as 0.05 for 5%.")
    if args.max_changed is not None and args.unpaired:
        raise UsageError(
            "--max-changed counts the people whose decision changed, and with --unpaired nobody "
            "has two decisions. Leave one of them out."
        )
    if args.gate_strict and not args.gate:
        raise UsageError("--gate-strict needs a gate: add --gate.")

    from fairicl.comparison.change_gate import gate_changes
    from fairicl.comparison.changes import changes_between
    from fairicl.comparison.unpaired import unpaired_changes
    from fairicl.reporting.changes import changes_view, write_changes
    from fairicl.reporting.run_folder import read_run

    _check_out(args.out)
    old, new = read_run(args.old), read_run(args.new)
    _check_comparable(old, new)
    assert old.result and new.result
    changes = (unpaired_changes if args.unpaired else changes_between)(old.result, new.result)
    gate = None
    if args.gate or args.max_changed is not None:
        strict = args.gate_strict is not False
        gate = gate_changes(
            changes, fairness=args.gate, max_changed=args.max_changed, strict=strict
        )
    write_changes(changes, old, new, gate, args.out)
    console.print(changes_view(changes, old, new, gate), crop=False)
    console.print(Text(f"\nReport: {args.out / 'report.html'}"), soft_wrap=True)
    return 3 if gate and not gate.passed else 0


def _check_out(folder: Path) -> None:
    """Raise `UsageError` if the new files would replace anything but an earlier comparison's."""
    from fairicl.reporting.changes import comparison_outputs
    from fairicl.reporting.comparison_file import COMPARISON_FILE

    outputs = comparison_outputs(folder)
    outputs.check()
    has_own_file = any((folder / name).is_file() for name in ("changes.csv", COMPARISON_FILE))
    is_comparison = has_own_file and not (folder / "run.json").exists()
    if not is_comparison and any(path.exists() for path in outputs.paths):
        raise UsageError(f"{folder} holds files that would be overwritten. Choose another --out.")


def _check_comparable(*runs: "RunRecord") -> None:
    """Raise `UsageError` if a run did not finish, or if its answers came from older code."""
    for run in runs:
        if not run.finished:
            raise UsageError(f"The run in {run.folder} did not finish. Run it again first.")
    for run in runs:
        if run.result and run.result.design.has_only_amount:
            raise UsageError(
                f"The audit in {run.folder} has only an amount, and no decisions to compare. Audit "
                "the file again with --prediction."
            )
        if run.info.stale:
            raise UsageError(f"The run in {run.folder} cannot be compared: {run.info.stale}")
