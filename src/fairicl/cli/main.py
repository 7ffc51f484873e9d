"""Chooses the command, and turns every fault into one message and an exit code."""

import errno
import gc
import io
import logging
import os
import re
import signal
import sys
import threading
import traceback
import warnings
from importlib import import_module
from typing import NoReturn

from rich.console import Console
from rich.text import Text

from fairicl.classifiers.user_calls import calls_given_up
from fairicl.config.environment import load_keys
from fairicl.errors import FairiclError
from fairicl.terminal import Terminal

COMMANDS = ("audit", "check", "compare", "predict", "prompt", "report", "store")

_EXIT_SECONDS = 3.0
_NO_MEMORY = (
    "Ran out of memory. Close other programs or use a larger machine, or use fewer rows, columns "
    "or shots, or a smaller model. What was answered is kept."
)
# torch, ONNX Runtime, Arrow, pandas' parser, threads and the loader say this in other exceptions.
_NO_MEMORY_WORDS = re.compile(
    r"out of memory|(can't|cannot|failed to) allocate|not enough memory|bad.alloc"
    r"|can't start new thread|failed to launch worker thread|failed to map segment",
    re.IGNORECASE,
)


def main(argv: list[str] | None = None) -> int:
    """Run the command that `argv` names, or else a run or a sweep, and return its exit code.

    A fault that the user can act on is printed as one message. With FAIRICL_DEBUG set, every
    exception is raised with its traceback, and the libraries' warnings and logs are shown.
    """
    arguments = sys.argv[1:] if argv is None else argv
    name = "run"
    if arguments and arguments[0] in COMMANDS:
        name, *arguments = arguments
    console = Console(highlight=False)
    # A scheduler's SIGTERM is handled like Ctrl-C: stop, and keep what has arrived.
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            load_keys()
            if not _is_debugging():
                warnings.simplefilter("ignore")
                # Hydra reports a callback's exception only as a warning.
                warnings.filterwarnings("always", r"Callback \S+ raised")
                logging.disable(logging.ERROR)
            command = import_module(f"fairicl.cli.{name}")
            code: int = command.main(arguments, console, Terminal(console))
            return code
    except KeyboardInterrupt:
        return _fail("Stopped. What was answered is kept: run the same command again to go on.", 1)
    except Exception as error:
        if _is_debugging():
            raise
        if isinstance(error, FairiclError):
            return _fail(f"Error: {error}", error.exit_code)
        if _is_out_of_memory(error):
            # The frames hold whatever filled the memory, and printing needs a little.
            traceback.clear_frames(error.__traceback__)
            return _fail(f"Error: {_NO_MEMORY}", 1)
        if not isinstance(error, OSError):
            raise
        cause = ": ".join(str(part) for part in (error.filename, error.strerror or error) if part)
        return _fail(f"Error: {cause}. Fix that and run again: what was answered is kept.", 1)
    finally:
        logging.disable(logging.NOTSET)
        signal.signal(signal.SIGTERM, earlier_handler)


def program() -> NoReturn:
    """Run `main` as a whole process, and exit with its code. The `fairicl` script calls this."""
    # Collecting after every few hundred new objects takes a fifth of the time of imports.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A terminal that cannot show a user's word must not end the run.
            stream.reconfigure(errors="backslashreplace")
    code = main()
    # This spares the last collection from walking every library's objects as the process ends.
    gc.freeze()
    if calls_given_up.is_set():
        _exit_soon(code)
    sys.exit(code)


def _exit_soon(code: int) -> None:
    """End the process even if Python waits for a thread that the user's code left hanging."""
    sys.stdout.flush()
    sys.stderr.flush()
    timer = threading.Timer(_EXIT_SECONDS, os._exit, [code])
    timer.daemon = True
    timer.start()


def _is_out_of_memory(error: BaseException | None) -> bool:
    """Return whether an exception, or one that caused it, says that memory ran out."""
    if error is None:
        return False
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    return bool(_NO_MEMORY_WORDS.search(str(error))) or _is_out_of_memory(error.__cause__)


def _is_debugging() -> bool:
    return bool(os.environ.get("FAIRICL_DEBUG"))


def _fail(message: str, code: int) -> int:
    """Print a message in red on stderr, and return `code`."""
    Console(stderr=True).print(Text(message, style="red"), soft_wrap=True)
    return code
