"""`fairicl [--multirun] KEY=VALUE ...`"""

import argparse
import logging
import os
from contextlib import suppress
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
_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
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
  fairicl check           try a model with one tiny request
  fairicl predict RUN_DIR label new rows with a run's classifier
  fairicl prompt          print a row's prompt, calling no model
  fairicl compare OLD NEW what changed between two runs or audits
  fairicl report DIR ...  combine earlier runs in one report
  fairicl store           show, prune, export, import or move stored answers
"""
_KEYS = """
common keys (`--cfg job` lists them all):
  shots=8  seed=0  split.test_size=200  model.id=...  counterfactual=true
  dry_run=true  budget_usd=5  batch=true  offline=true  'gate.metrics=[di,tpr]'

exit codes: 0 done, 1 could not finish, 2 bad input (nothing spent), 3 gate not passed"""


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
    add("-cn", "--config-name", metavar="NAME", help="start from this file, not config.yaml")
    add("-cp", "--config-path", metavar="DIR", help="the folder that holds it")
    add("-c", "--cfg", choices=["job", "hydra", "all"], help="print the config, and stop")
    add("-p", "--package", metavar="KEY", help="with --cfg: only this part")
    add("--resolve", action="store_true", help="with --cfg: fill in interpolations")
    add("-i", "--info", nargs="?", const="all", metavar="TOPIC", help="Hydra's own diagnostics")
    add("-sc", "--shell-completion", action="store_true", help="with install=bash, zsh or fish")
    add("-r", "--run", action="store_true", help=argparse.SUPPRESS)
    add("--hydra-help", action="store_true", help="print Hydra's own help")
    add("--version", action="store_true", help="print the version")
    add("-h", "--help", action="store_true", help="print this")
    return parser


def main(argv: list[str], console: Console, progress: Progress) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    if args.help or args.version:
        console.out(_help(parser, args) if args.help else f"fairicl {version('fairicl')}")
        return 0
    if args.hydra_help or args.shell_completion:
        _ask_hydra(args)
        return 0
    if args.info and "=" in args.info:
        args.info, args.overrides = "all", [args.info, *args.overrides]
    if args.info and args.info not in _TOPICS:
        raise UsageError(f"--info has no topic {args.info!r}. {suggest(args.info, _TOPICS)}")
    for word in args.overrides:
        if "=" not in word and not word.startswith("~"):
            from fairicl.cli.main import COMMANDS

            raise UsageError(
                f"{word!r} is neither KEY=VALUE nor a command. {suggest(word, COMMANDS)}"
            )

    from fairicl.config.compose import Composer

    composer = Composer(args.config_dir, config_path=args.config_path, config_name=args.config_name)
    if args.cfg:
        part = [f"--package={args.package}"] if args.package else []
        composer.show(args.overrides, [f"--cfg={args.cfg}", *part, *["--resolve"] * args.resolve])
    elif args.info:
        logging.disable(logging.NOTSET)  # Hydra prints this as a log.
        composer.show(args.overrides, [f"--info={args.info}"])
    else:
        return _run(composer, args, console, progress)
    return 0


def _ask_hydra(args: argparse.Namespace) -> None:
    """Neither needs the schema, whose imports would make each press of Tab slow."""
    from fairicl.cli.main import COMMANDS
    from fairicl.config import hydra_app
    from fairicl.config.faults import explained

    if set(os.environ.get("COMP_LINE", "").split()[1:2]) & set(COMMANDS):
        return  # The other commands take files, which the shell then offers.
    completion = ["-sc", f"--config-name={args.config_name or 'config'}", *args.overrides]
    arguments = ["--hydra-help"] if args.hydra_help else completion
    # Hydra exits after its help.
    with explained(list), suppress(SystemExit):
        hydra_app.show(config_folders(args.config_dir, args.config_path), arguments)


def _run(
    composer: "Composer", args: argparse.Namespace, console: Console, progress: Progress
) -> int:
    grid = composer.grid(args.overrides, multirun=args.multirun)

    from fairicl.reporting.quote import quote_table
    from fairicl.reporting.terminal import run_view, sweep_view
    from fairicl.sweep.app import run_app

    hydra = grid.master.hydra
    if hydra.job_logging.get("root") or hydra.hydra_logging.get("root"):
        logging.disable(logging.NOTSET)  # The user chose one of Hydra's logging configs.
    finished = run_app(grid, progress)
    console.print()
    if grid.jobs[0].config.dry_run:
        if finished.quote:
            console.print(quote_table(finished.quote))
        console.print("This was a dry run: nothing was called.")
        return 0
    records = finished.records
    if grid.sweep or records[0].result:
        console.print(sweep_view(records) if grid.sweep else run_view(records[0]), crop=False)
        console.print()
        console.print(Text(f"Report: {_short(grid.folder / 'report.html')}"), soft_wrap=True)
        if finished.logged and not os.environ.get("MLFLOW_TRACKING_URI"):
            console.print('To compare runs: mlflow ui, then the experiment\'s "Training runs"')
    finished.check()
    return finished.exit_code


def _short(path: Path) -> Path:
    here = Path.cwd()
    return path.absolute().relative_to(here) if path.absolute().is_relative_to(here) else path


def _help(parser: argparse.ArgumentParser, args: argparse.Namespace) -> str:
    import textwrap

    folders = config_folders(args.config_dir, args.config_path)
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
