"""`fairicl store`: look after the answers that have been paid for."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING

from rich import filesize
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fairicl.errors import UsageError
from fairicl.progress import Progress
from fairicl.words import dollars

if TYPE_CHECKING:
    from fairicl.store import RecordGroup, Store

_A_STORE = "a SQLite path or a postgresql:// URL"
_A_MODEL = "a name, an id or a fingerprint, as `info` shows them"


def _days(text: str) -> float:
    try:
        if (days := float(text.removesuffix("d"))) >= 0:
            return days
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of days, such as 90")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fairicl store", description="Show, prune, move and share the stored answers."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        usual = "FAIRICL_STORE, else answers.sqlite in the cache folder"
        sub.add_argument("--store", help=f"{_A_STORE} (default: {usual})")
        return sub

    command("info", "show the size, and the contents by model")

    prune = command("prune", "delete the answers or embeddings that meet all the conditions")
    prune.add_argument("--model", help=_A_MODEL)
    prune.add_argument("--older-than", type=_days, metavar="DAYS", help="saved this long ago")
    prune.add_argument("--embeddings", action="store_true", help="prune embeddings, not answers")
    prune.add_argument("--empty", action="store_true", help="only replies with nothing in them")
    prune.add_argument("--yes", action="store_true", help="delete; without it, only show")

    copy = command("copy", "add everything in one store to another")
    copy.add_argument("source", nargs="?", metavar="SOURCE", help="the same as --store")
    copy.add_argument("target", metavar="TARGET", help=f"{_A_STORE}; created if need be")

    export = command("export", "write whole replies and neighbour ids to one file")
    export.add_argument("file", type=Path, metavar="FILE", help="such as answers.jsonl.gz")
    export.add_argument("--model", help=f"only this model's answers: {_A_MODEL}")

    load = command("import", "add the answers in an exported file")
    load.add_argument("file", type=Path, metavar="FILE")

    forget = command("forget", "give up a lost batch job, so that its requests can be bought again")
    forget.add_argument("job", metavar="JOB", help="the provider's id for it")
    return parser


def main(argv: list[str], console: Console, progress: Progress) -> int:
    args = _parser().parse_args(argv)
    if args.command == "copy" and args.source and args.store:
        raise UsageError("Name the store to copy once: as SOURCE or with --store.")

    from fairicl.store import open_store, store_location

    url = getattr(args, "source", None) or args.store
    place = store_location(url)
    if isinstance(place, Path) and not place.exists() and args.command != "import":
        if url or args.command != "info":
            raise UsageError(f"There is no answer store at {place}. Name one with --store PATH.")
        _say(console, f"Nothing is stored yet. The first run will create {place}.")
        return 0
    actions = {
        "info": _info,
        "prune": _prune,
        "copy": _copy,
        "export": _export,
        "import": _import,
        "forget": _forget,
    }
    writes = args.command in ("import", "forget") or getattr(args, "yes", False)
    with open_store(url, progress, must_write=writes) as store:
        _say(console, actions[args.command](store, args, console, progress))
    return 0


def _info(store: "Store", args: argparse.Namespace, console: Console, progress: Progress) -> str:
    from fairicl.store import contents

    with progress.task("Reading the store", None):
        groups = contents(store)
    if groups:
        console.print(_table(groups))
    size = filesize.decimal(store.database.size())
    return f"{store.location} takes {size}{'' if groups else ' and is empty'}."


def _prune(store: "Store", args: argparse.Namespace, console: Console, progress: Progress) -> str:
    from fairicl.store import prune

    going = prune(
        store,
        model=args.model,
        older_than_days=args.older_than,
        embeddings=args.embeddings,
        empty=args.empty,
        apply=args.yes,
    )
    if not going:
        return "Nothing matches."
    console.print(_table(going))
    what = f"{sum(group.count for group in going):,} {going[0].kind}"
    if args.yes:
        return f"Deleted {what}. The store takes {filesize.decimal(store.database.size())}."
    return f"This would delete {what}. Nothing has been deleted: add --yes to do it."


def _forget(store: "Store", args: argparse.Namespace, console: Console, progress: Progress) -> str:
    from fairicl.engine.jobs import forget_job

    count = forget_job(store, args.job)
    return f"Forgot {args.job}. The next run that needs its {count:,} requests will buy them."


def _copy(store: "Store", args: argparse.Namespace, console: Console, progress: Progress) -> str:
    from fairicl.store import copy, open_store

    with open_store(args.target, progress) as target:
        added = copy(store, target, progress)
    if not any(added.values()):
        return f"{target.location} has everything already."
    counts = ", ".join(f"{count:,} {kind}" for kind, count in added.items() if count)
    return f"Added to {target.location}: {counts}. {store.location} is unchanged."


def _export(store: "Store", args: argparse.Namespace, console: Console, progress: Progress) -> str:
    from fairicl.store import export_answers

    with progress.task("Exporting", None):
        written = export_answers(store, args.file, model=args.model)
    return (
        f"Wrote {written.replies:,} answers and the neighbours of {written.neighbours:,} rows to "
        f"{args.file} ({filesize.decimal(args.file.stat().st_size)})."
    )


def _import(store: "Store", args: argparse.Namespace, console: Console, progress: Progress) -> str:
    from fairicl.store import import_answers

    with progress.task("Importing", None):
        added = import_answers(store, args.file)
    if added.other_neighbours:
        progress.warn(
            f"For {added.other_neighbours:,} rows this store has other neighbours than the file, "
            "and keeps them, so those rows' imported answers will not be used. To replay the "
            "file exactly, import it into a new store with --store PATH."
        )
    known = f" It had {added.known:,} of the answers already." if added.known else ""
    return (
        f"Added {added.replies:,} answers and the neighbours of {added.neighbours:,} rows to "
        f"{store.location}.{known}"
    )


def _table(groups: "list[RecordGroup]") -> Table:
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="dim")
    for name in ("Kind", "Model", "Fingerprint"):
        table.add_column(name, overflow="fold")
    for name in ("Count", "Size", "Paid", "Newest"):
        table.add_column(name, justify="right", no_wrap=True)
    for group in groups:
        usd = group.usd
        cells = (
            group.kind,
            f"{group.model_id} ({group.name})" if group.name else group.model_id,
            group.fingerprint[:8],
            f"{group.count:,}",
            filesize.decimal(group.bytes),
            "" if usd is None else dollars(usd),
            time.strftime("%Y-%m-%d", time.gmtime(group.newest)),
        )
        table.add_row(*map(Text, cells))
    return table


def _say(console: Console, text: str) -> None:
    console.print(Text(text), soft_wrap=True)
