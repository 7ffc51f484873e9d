"""`fairicl [--multirun] KEY=VALUE ...`"""

import argparse
import os
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from fairicl.config.folders import config_folders, options
from fairicl.errors import UsageError, suggest
from fairicl.progress import Progress

if TYPE_CHECKING:
    from fairicl.config.compose import Composer

_GROUPS = (
    *("model", "data", "fairness", "rule", "protocol", "prompt"),
    *("retriever", "demos", "mitigation", "experiment"),
)
_ABOUT = """\
Measure and improve the fairness of a language-model classifier.

examples:
  fairicl                                    a small local model on Adult; no key
  fairicl model=gpt4 rule=detailed shots=20  the paper's protocol
  fairicl -m 'fairness=glob(*)' dry_run=true price a sweep before running it
  fairicl data=table data.path=loans.csv data.label=approved data.positive=Y \\
          data.protected=sex data.privileged=M

other commands, each with its own --help:
  fairicl audit FILE      judge predictions that were made anywhere
  fairicl predict RUN_DIR label new rows with a run's classifier
  fairicl prompt          print a row's prompt, calling no model
  fairicl report DIR ...  combine earlier runs in one report
  fairicl store           show, prune, export, import or move stored answers
"""
_KEYS = """
common keys (`--cfg job` lists them all):
  shots=8  seed=0  split.test_size=200  model.id=...  counterfactual=true
  dry_run=true  budget_usd=5  batch=true  offline=true  gate.metrics=[di,tpr]

exit codes: 0 done, 1 could not finish, 2 bad input (nothing spent), 3 gate failed"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "fairicl",
        usage="fairicl [--multirun] [KEY=VALUE ...]",
        description=_ABOUT,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    add = parser.add_argument
    add("overrides", nargs="*", help=argparse.SUPPRESS)
    add("-m", "--multirun", action="store_true", help="sweep over values given as a,b,c")
    add("-cd", "--config-dir", metavar="DIR", help="a folder of your own config files")
    add("-c", "--cfg", choices=["job", "hydra", "all"], help="print the config, and stop")
    add("-p", "--package", metavar="KEY", help="with --cfg: only this part")
    add("--resolve", action="store_true", help="with --cfg: fill in interpolations")
    add("-i", "--info", nargs="?", const="all", metavar="TOPIC", help="Hydra's own diagnostics")
    add("--version", action="store_true", help="print the version")
    add("-h", "--help", action="store_true", help="print this")
    return parser


def main(argv: list[str], console: Console, progress: Progress) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    if args.help or args.version:
        console.out(
            _help(parser, args.config_dir) if args.help else f"fairicl {version('fairicl')}"
        )
        return 0
    for word in args.overrides:
        if "=" not in word and not word.startswith("~"):
            from fairicl.cli.main import COMMANDS

            raise UsageError(
                f"{word!r} is neither KEY=VALUE nor a command. {suggest(word, COMMANDS)}"
            )

    from fairicl.config.compose import Composer

    composer = Composer(args.config_dir)
    if args.cfg or args.info:
        composer.show(args.overrides, args.cfg, args.info, args.package, resolve=args.resolve)
        return 0
    return _run(composer, args, console, progress)


def _run(
    composer: "Composer", args: argparse.Namespace, console: Console, progress: Progress
) -> int:
    grid = composer.grid(args.overrides, multirun=args.multirun)

    from fairicl.reporting.terminal import run_view, sweep_view
    from fairicl.sweep.run import run_grid

    finished = run_grid(grid, progress)
    console.print()
    if grid.jobs[0].config.dry_run:
        if finished.quote:
            console.print(finished.quote.table())
        console.print("This was a dry run: nothing was called.")
        return 0
    records = finished.records
    if grid.sweep or records[0].result:
        console.print(sweep_view(records) if grid.sweep else run_view(records[0]))
        console.print()
        console.print(Text(f"Report: {_short(grid.folder / 'report.html')}"), soft_wrap=True)
        if finished.logged and not os.environ.get("MLFLOW_TRACKING_URI"):
            console.print('To compare runs: mlflow ui, then the experiment\'s "Training runs"')
    finished.check()
    return finished.exit_code


def _short(path: Path) -> Path:
    here = Path.cwd()
    return path.absolute().relative_to(here) if path.absolute().is_relative_to(here) else path


def _help(parser: argparse.ArgumentParser, config_dir: str | None) -> str:
    import textwrap

    folders = config_folders(config_dir)
    lines = [
        textwrap.fill(
            ", ".join(options(group, folders)),
            80,
            initial_indent=f"  {group + '=':13}",
            subsequent_indent=" " * 15,
        )
        for group in _GROUPS
    ]
    return "\n".join([parser.format_help(), "config groups:", *lines, _KEYS])
