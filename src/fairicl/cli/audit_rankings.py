"""Implements the part of `fairicl audit` that judges rankings and shortlists."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fairicl.cli.ll144 import flag
from fairicl.cli.reading import read_options
from fairicl.errors import UsageError
from fairicl.progress import Progress

if TYPE_CHECKING:
    from fairicl.data.groups import CutPoints
    from fairicl.data.tables import Table
    from fairicl.results.gate import GateSpec
    from fairicl.results.record import RunRecord

RANKING_FLAGS = ("rank", "list", "position", "top", "names")
_ABOUT_SINGLE_DECISIONS = (
    *("prediction", "label", "positive", "negative", "cutoff", "weight", "privileged", "criterion"),
    *("adverse", "explain", "feature", "replies", "control", "amount", "gate_min_accuracy"),
    "standard",
)
_SETTINGS = (*RANKING_FLAGS, "score", "id", "by", "field", "pattern")


def add_ranking_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that describe rankings to the parser of `fairicl audit`."""
    add = parser.add_argument_group("rankings and shortlists").add_argument
    add("--rank", metavar="C", help="the column of places, where 1 is the best; or use --score")
    add("--list", metavar="C", help="the column that says which list or posting a candidate is in")
    add("--position", metavar="C", help="the column of the order in which candidates were shown")
    add("--top", metavar="N", type=int, help="how many of each list are selected (default: 1)")
    add(
        "--names",
        metavar="C",
        help="for a log with one record for each list: the column that lists the names in the "
        "order shown; --rank then names the column of raw replies",
    )


def is_about_rankings(args: argparse.Namespace) -> bool:
    """Return whether any flag says that the file holds rankings."""
    return any(vars(args)[key] is not None for key in RANKING_FLAGS)


def check_ranking_flags(args: argparse.Namespace) -> None:
    """Raise `UsageError` unless the flags describe rankings, and nothing else."""
    for key in _ABOUT_SINGLE_DECISIONS:
        if vars(args)[key] not in (None, False):
            raise UsageError(f"{flag(key)} is not used in an audit of rankings. Leave it out.")
    if (args.rank is None) == (args.score is None) or (args.names and args.score):
        raise UsageError(
            "To audit rankings, give either --rank, the column of places, or --score, a column in "
            "which higher is better. With --names, --rank is the column of replies."
        )
    if args.names and (args.list or args.position):
        raise UsageError(
            "With --names, each record is one list in the order shown. Leave out --list and "
            "--position."
        )
    if not args.names and (args.field or args.pattern):
        raise UsageError("--field and --pattern read raw replies, which takes --names too.")


def audit_rankings(
    args: argparse.Namespace,
    cuts: "CutPoints",
    gate: "GateSpec",
    command: str,
    progress: Progress,
) -> "RunRecord":
    """Read a file of rankings, and assess and gate them."""
    from fairicl.data.groups import how_to_keep
    from fairicl.data.hashes import DataHash
    from fairicl.data.recorded_rankings import read_rankings_table
    from fairicl.data.sampling import repeated_people
    from fairicl.data.settings import FLAGS
    from fairicl.data.tables import find_column
    from fairicl.experiment.audit_rankings import assess_recorded, check_ranking_gate
    from fairicl.results.gate import apply_gate
    from fairicl.results.provenance import Provenance
    from fairicl.results.record import RunInfo, RunRecord

    check_ranking_gate(gate, FLAGS)
    with progress.task("Reading the rankings", None):
        file, table = _read(args)
        given = {key: vars(args)[key] for key in ("list", "position", "rank", "score", "id", "by")}
        if args.names:
            given |= {key: key for key in ("list", "position", "rank")}
        frame = table.frame
        roles = {key: find_column(frame, name, flag(key)) for key, name in given.items() if name}
        protected = [find_column(frame, name, "--protected") for name in args.protected]
        keep_ungrouped = how_to_keep(_missing_spellings(table, protected), FLAGS)
        recorded = read_rankings_table(
            frame,
            roles,
            list(dict.fromkeys(protected)),
            top=1 if args.top is None else args.top,
            key_format=FLAGS,
            cuts=cuts,
            guesses=table.guesses,
            keep_ungrouped=keep_ungrouped,
        )
    # People who recur in many lists are less evidence than as many new people would be.
    repeats = (
        None if args.id else repeated_people(frame, FLAGS, ignore=[*protected, *roles.values()])
    )
    found = (*file.warnings, *recorded.warnings, *filter(None, [repeats]))
    recorded = replace(recorded, warnings=found)
    notes = (file.read_note(), *file.notes, *recorded.notes)
    warnings = recorded.warnings
    for note in notes:
        progress.note(str(note))
    for warning in warnings:
        progress.warn(str(warning))

    result = assess_recorded(recorded, keep_ungrouped)
    source = f"{args.rank or args.score} in {args.file.name}"
    settings = {key: vars(args)[key] for key in _SETTINGS if vars(args)[key] is not None}
    info = RunInfo(
        name=f"audit of {source}",
        command=command,
        settings={"file": str(args.file), "protected": recorded.groups.attribute, **settings},
        data_name=args.file.name,
        data_digest=recorded.digest,
        provenance=Provenance.now((DataHash(name=Path(args.file).name, sha256=file.sha256),)),
        model_id=source,
        notes=notes,
        warnings=warnings,
        gate=apply_gate(result, gate) if gate.active else None,
    )
    return RunRecord(info, result, args.out)


def _read(args: argparse.Namespace) -> tuple["Table", "Table"]:
    """Return the file's own table, and one that has a row for each candidate."""
    from fairicl.data.settings import FLAGS
    from fairicl.data.tables import read_table, tidy

    options = read_options(args)
    if not args.names:
        table = read_table(args.file, options, key_format=FLAGS)
        return table, table
    from fairicl.readers.ranking.logged import RankingLog

    log = RankingLog(args.rank, args.names, args.field, args.pattern, FLAGS, reply_key="rank")
    candidates, records = log.read_file(args.file, options)
    return records, tidy(candidates, options)


def _missing_spellings(table: "Table", columns: Sequence[str]) -> list[str]:
    return [word for name in columns for word in table.missing_spellings.get(name, ())]
