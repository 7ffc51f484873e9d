"""Runs the default command, `fairicl [--multirun] KEY=VALUE ...`, and answers its flags."""

import argparse
import logging
import os
import textwrap
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from fairicl.config.folders import config_folders, options
from fairicl.errors import UsageError, suggest
from fairicl.locations import without_passwords
from fairicl.progress import Progress

if TYPE_CHECKING:
    from fairicl.config.compose import Grid
    from fairicl.results.record import RunRecord

_GROUPS_IN_HELP = (
    *("model", "data", "fairness", "rule", "protocol", "prompt"),
    *("retriever", "demos", "mitigation", "experiment"),
)
_INFO_TOPICS = ("all", "config", "defaults", "defaults-tree", "plugins", "searchpath")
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
_COMMON_KEYS = """
common keys (`--cfg job` lists them all):
  shots=8  seed=0  split.test_size=200  model.id=...  counterfactual=true
  dry_run=true  budget_usd=5  batch=true  offline=true  'gate.metrics=[di,tpr]'
  mlflow=false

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
    """Run or sweep the overrides in `argv`, or print what a flag asks for. Return the exit code.

    Hydra and the schema are imported only when they are needed, so that `--help` is quick.
    """
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    if args.help or args.version:
        console.out(_help(parser, args) if args.help else f"fairicl {version('fairicl')}")
        return 0
    if args.hydra_help or args.shell_completion:
        _show_hydra_help_or_completion(args)
        return 0
    if args.info and "=" in args.info:  # `--info model=gpt` names no topic.
        args.info, args.overrides = "all", [args.info, *args.overrides]
    _check_arguments(args)

    from fairicl.config.compose import Composer

    composer = Composer(args.config_dir, config_path=args.config_path, config_name=args.config_name)
    if args.cfg:
        flags = [f"--cfg={args.cfg}"]
        if args.package:
            flags.append(f"--package={args.package}")
        if args.resolve:
            flags.append("--resolve")
        composer.show(args.overrides, flags)
        return 0
    if args.info:
        logging.disable(logging.NOTSET)  # Hydra prints this as a log.
        composer.show(args.overrides, [f"--info={args.info}"])
        return 0
    return _run(composer.grid(args.overrides, multirun=args.multirun), console, progress)


def _check_arguments(args: argparse.Namespace) -> None:
    """Refuse an unknown `--info` topic, and any word that is not an override."""
    from fairicl.cli.main import COMMANDS

    if args.info and args.info not in _INFO_TOPICS:
        raise UsageError(f"--info has no topic {args.info!r}. {suggest(args.info, _INFO_TOPICS)}")
    for word in args.overrides:
        if "=" not in word and not word.startswith("~"):
            raise UsageError(
                f"{word!r} is neither KEY=VALUE nor a command. {suggest(word, COMMANDS)}"
            )


def _show_hydra_help_or_completion(args: argparse.Namespace) -> None:
    """Pass `--hydra-help` or `-sc` to Hydra, without the imports that would make Tab slow."""
    from fairicl.cli.main import COMMANDS
    from fairicl.config import hydra_app
    from fairicl.config.faults import explained

    typed = os.environ.get("COMP_LINE", "").split()
    if len(typed) > 1 and typed[1] in COMMANDS:
        return  # The other commands take files, which the shell then offers.
    if args.hydra_help:
        arguments = ["--hydra-help"]
    else:
        arguments = ["-sc", f"--config-name={args.config_name or 'config'}", *args.overrides]
    with explained(), suppress(SystemExit):  # Hydra exits after its help.
        hydra_app.show(config_folders(args.config_dir, args.config_path), arguments)


def _run(grid: "Grid", console: Console, progress: Progress) -> int:
    """Run a grid and print its results, or its price for a dry run. Return the exit code."""
    from fairicl.sweep.app import run_app

    hydra = grid.master.hydra
    if hydra.job_logging.get("root") or hydra.hydra_logging.get("root"):
        logging.disable(logging.NOTSET)  # The user chose one of Hydra's logging configs.
    finished = run_app(grid, progress, partial(_print_results, grid, console))
    if grid.jobs[0].config.dry_run:
        from fairicl.reporting.quote import quote_table

        console.print()
        if finished.quote:
            console.print(quote_table(finished.quote))
        console.print("This was a dry run: nothing was called.")
        return 0
    if finished.mlflow_page and _has_report(grid, finished.records):
        _print_mlflow_link(console, finished.mlflow_page)
    finished.check()
    return finished.exit_code


def _print_mlflow_link(console: Console, page: str) -> None:
    """Print the address of the runs in MLflow, if they are in `mlflow.db` or on a web server."""
    store = os.environ.get("MLFLOW_TRACKING_URI")
    if not store:
        console.print("To compare runs, start `mlflow ui` in this folder, and then open:")
        console.print(Text(f"http://127.0.0.1:5000/{page}"), soft_wrap=True)
    elif store.startswith(("http://", "https://")):
        server = without_passwords(store).rstrip("/")
        console.print(Text(f"To compare runs, open {server}/{page}"), soft_wrap=True)


def _print_results(grid: "Grid", console: Console, records: list["RunRecord"]) -> None:
    """Print the verdict and the figures of a run or a sweep, and the path of its report."""
    from fairicl.reporting.sweep_terminal import sweep_view
    from fairicl.reporting.terminal import run_view

    console.print()
    if not _has_report(grid, records):
        return
    console.print(sweep_view(records) if grid.sweep else run_view(records[0]), crop=False)
    console.print()
    console.print(Text(f"Report: {_shortened(grid.folder / 'report.html')}"), soft_wrap=True)


def _has_report(grid: "Grid", records: list["RunRecord"]) -> bool:
    """Return whether there is anything to show. A single run that failed early has nothing."""
    return grid.sweep or records[0].result is not None


def _shortened(path: Path) -> Path:
    """Return a path relative to the working folder if it is inside it, and else unchanged."""
    here = Path.cwd()
    return path.absolute().relative_to(here) if path.absolute().is_relative_to(here) else path


def _help(parser: argparse.ArgumentParser, args: argparse.Namespace) -> str:
    """Return the text of `--help`, which lists each group's options, the user's own included."""
    folders = config_folders(args.config_dir, args.config_path)
    lines = [
        textwrap.fill(
            ", ".join(options(group, folders)),
            80,
            initial_indent=f"  {group + '=':13}",
            subsequent_indent=" " * 15,
        )
        for group in _GROUPS_IN_HELP
    ]
    return "\n".join([parser.format_help(), "config groups:", *lines, _COMMON_KEYS])
