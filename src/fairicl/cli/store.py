"""Implements `fairicl store`, which shows, prunes, copies, exports and imports stored answers.

The store's modules are imported inside the functions, so that `--help` does not wait for them.
"""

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

_STORE_HELP = "a SQLite path or a postgresql:// URL"
_MODEL_HELP = "a name, an id or a fingerprint, as `info` shows them"


def main(argv: list[str], console: Console, progress: Progress) -> int:
    """Run the subcommand that `argv` names, print what it did, and return the exit code."""
    args = _parser().parse_args(argv)
    if args.command == "copy" and args.source and args.store:
        raise UsageError("Name the store to copy once: as SOURCE or with --store.")

    from fairicl.store import open_store, store_location

    url = getattr(args, "source", None) or args.store
    location = store_location(url)
    if isinstance(location, Path) and not location.exists() and args.command != "import":
        if url or args.command != "info":
            raise UsageError(f"There is no answer store at {location}. Name one with --store PATH.")
        _print(console, f"Nothing is stored yet. The first run will create {location}.")
        return 0
    # Each action returns a closing sentence for the user.
    actions = {
        "info": _info,
        "prune": _prune,
        "copy": _copy,
        "export": _export,
        "import": _import,
        "forget": _forget,
    }
    must_write = args.command in ("import", "forget") or getattr(args, "yes", False)
    with open_store(url, progress, must_write=must_write) as store:
        _print(console, actions[args.command](store, args, console, progress))
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="fairicl store", description="Show, prune, move and share the stored answers."
    )
    commands = parser.add_subparsers(dest="command", required=True)

    def add_command(name: str, purpose: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=purpose, description=f"{purpose.capitalize()}.")
        default = "FAIRICL_STORE, else answers.sqlite in the cache folder"
        command.add_argument("--store", help=f"{_STORE_HELP} (default: {default})")
        return command

    add_command("info", "show the size, and the contents by model")

    prune = add_command("prune", "delete the answers or embeddings that meet all the conditions")
    prune.add_argument("--model", help=_MODEL_HELP)
    prune.add_argument("--older-than", type=_parse_days, metavar="DAYS", help="saved this long ago")
    prune.add_argument("--embeddings", action="store_true", help="prune embeddings, not answers")
    prune.add_argument("--empty", action="store_true", help="only replies with nothing in them")
    prune.add_argument("--yes", action="store_true", help="delete; without it, only show")

    copy = add_command("copy", "add everything in one store to another")
    copy.add_argument("source", nargs="?", metavar="SOURCE", help="the same as --store")
    copy.add_argument("target", metavar="TARGET", help=f"{_STORE_HELP}; created if need be")

    export = add_command("export", "write whole replies and neighbour ids to one file")
    export.add_argument("file", type=Path, metavar="FILE", help="such as answers.jsonl.gz")
    export.add_argument("--model", help=f"only this model's answers: {_MODEL_HELP}")

    import_ = add_command("import", "add the answers in an exported file")
    import_.add_argument("file", type=Path, metavar="FILE")

    forget = add_command("forget", "give up a lost batch job, so that its requests are sent again")
    forget.add_argument("job", metavar="JOB", help="the provider's id for the job")
    return parser


def _parse_days(text: str) -> float:
    """Read a number of days, written as "90" or "90d"."""
    try:
        if (days := float(text.removesuffix("d"))) >= 0:
            return days
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of days, such as 90")


def _info(store: "Store", args: argparse.Namespace, console: Console, progress: Progress) -> str:
    """Print a table of what the store holds, and return a sentence with its size."""
    from fairicl.store import contents

    with progress.task("Reading the store", None):
        groups = contents(store)
    size = filesize.decimal(store.database.size())
    if not groups:
        return f"{store.location} takes {size} and is empty."
    console.print(_contents_table(groups))
    return f"{store.location} takes {size}."


def _prune(store: "Store", args: argparse.Namespace, console: Console, progress: Progress) -> str:
    """Print a table of the records that match the options. With `--yes`, delete them too."""
    from fairicl.store import prune

    groups = prune(
        store,
        model=args.model,
        older_than_days=args.older_than,
        embeddings=args.embeddings,
        empty=args.empty,
        apply=args.yes,
    )
    if not groups:
        return "Nothing matches."
    console.print(_contents_table(groups))
    records = f"{sum(group.count for group in groups):,} {groups[0].kind}"
    if args.yes:
        return f"Deleted {records}. The store takes {filesize.decimal(store.database.size())}."
    return f"This would delete {records}. Nothing has been deleted: add --yes to do it."


def _forget(store: "Store", args: argparse.Namespace, console: Console, progress: Progress) -> str:
    """Delete the record of a lost batch job, so that runs stop waiting for it."""
    from fairicl.engine.jobs import forget_job

    count = forget_job(store, args.job)
    return f"Forgot {args.job}. The next run that needs its {count:,} requests will send them."


def _copy(store: "Store", args: argparse.Namespace, console: Console, progress: Progress) -> str:
    """Add the store's records to the target store, and return a sentence that counts them."""
    from fairicl.store import copy, open_store

    with open_store(args.target, progress) as target:
        added = copy(store, target, progress)
    if not any(added.values()):
        return f"{target.location} has everything already."
    counts = ", ".join(f"{count:,} {kind}" for kind, count in added.items() if count)
    return f"Added to {target.location}: {counts}. {store.location} is unchanged."


def _export(store: "Store", args: argparse.Namespace, console: Console, progress: Progress) -> str:
    """Write the store's answers to a file, and return a sentence that counts them."""
    from fairicl.store import export_answers

    with progress.task("Exporting", None):
        written = export_answers(store, args.file, model=args.model)
    return (
        f"Wrote {written.replies:,} answers and the neighbours of {written.neighbours:,} rows to "
        f"{args.file} ({filesize.decimal(args.file.stat().st_size)})."
    )


def _import(store: "Store", args: argparse.Namespace, console: Console, progress: Progress) -> str:
    """Add an exported file's answers to the store, and return a sentence that counts them."""
    from fairicl.store import import_answers

    with progress.task("Importing", None):
        added = import_answers(store, args.file)
    if added.conflicting_neighbours:
        progress.warn(
            f"For {added.conflicting_neighbours:,} rows this store has other neighbours than the "
            "file, and keeps them, so those rows' imported answers will not be used. To replay the "
            "file exactly, import it into a new store with --store PATH."
        )
    message = (
        f"Added {added.replies:,} answers and the neighbours of {added.neighbours:,} rows to "
        f"{store.location}."
    )
    if added.known_replies:
        message += f" It had {added.known_replies:,} of the answers already."
    return message


def _contents_table(groups: "list[RecordGroup]") -> Table:
    """Return a table with one line for each group of records."""
    table = Table(box=None, pad_edge=False, padding=(0, 1, 0, 0), header_style="dim")
    for heading in ("Kind", "Model", "Fingerprint"):
        table.add_column(heading, overflow="fold")
    for heading in ("Count", "Size", "Paid", "Newest"):
        table.add_column(heading, justify="right", no_wrap=True)
    for group in groups:
        texts = (
            group.kind,
            f"{group.model_id} ({group.name})" if group.name else group.model_id,
            group.fingerprint[:8],
            f"{group.count:,}",
            filesize.decimal(group.bytes),
            "" if group.usd is None else dollars(group.usd),
            time.strftime("%Y-%m-%d", time.gmtime(group.newest)),
        )
        table.add_row(*map(Text, texts))
    return table


def _print(console: Console, text: str) -> None:
    """Print the text as it is, with no markup and no line breaks added."""
    console.print(Text(text), soft_wrap=True)
